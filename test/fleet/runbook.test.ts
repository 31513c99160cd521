import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { clientOptions } from '../support/dump.ts';
import { Ledger } from '../support/ledger.ts';
import { programs, startMysql } from '../support/mysql.ts';
import { startNode } from '../support/node.ts';
import { startPostgres } from '../support/postgres.ts';
import { eventually, need, nodeArguments, root, run, scratchFolder } from '../support/processes.ts';

const [backingUp, restoring] = readFileSync(join(root, 'docs/backup.md'), 'utf8').split('## Restore');

/** The commands of a part of the runbook: those for any database, and those under this one's name. */
function commandsIn(text, database) {
  const blocks = [...text.matchAll(/```sh\n([^`]*)```/g)].map(([, block]) => block.trim());
  return blocks.filter((block) => !block.startsWith('#') || block.startsWith(`# ${database}`)).join('\n');
}

async function follow(t, database, { url, folder = scratchFolder(), wrappers = {}, env = {} }) {
  const segmint = [process.execPath, ...nodeArguments('src/cli/main.ts')];
  for (const [name, words] of Object.entries({ segmint, ...wrappers })) {
    writeFileSync(join(folder, name), `#!/bin/sh\nexec ${words.map((word) => `'${word}'`).join(' ')} "$@"\n`, {
      mode: 0o755,
    });
  }
  const shell = (text) =>
    run('sh', ['-ec', `PATH=.:$PATH\n${commandsIn(text, database)}`], {
      cwd: folder,
      env: { SEGMINT_DATABASE_URL: url, ...env },
    });
  const ledger = new Ledger();
  async function serve() {
    const node = await startNode(url);
    t.teardown(() => node.kill());
    await node.call('PUT', '/v1/tags/order');
    ledger.add(await node.ids('order', 100_000));
    return node;
  }

  await (await serve()).kill('SIGTERM');
  await shell(backingUp);
  const [stopped, running] = await Promise.all([serve(), serve()]);
  await stopped.kill('SIGTERM');
  const { stdout, stderr } = await shell(restoring);
  t.match(stderr, /said that the store was restored; tag "order" skipped/);
  const counter = BigInt(/^order\s.*\s(\d+)\s+[\d.]+%$/m.exec(stdout)[1]);
  t.ok(counter > 2 ** 31 / 32 && counter < 2 ** 31 / 8, `the counter is ${counter}`);
  const ids = await eventually(() => running.ids('order', 1000));
  t.ok(ids[0] > 2 ** 31 / 32, 'a node that stayed up has dropped its blocks');
  ledger.add(ids);
  t.same(ledger.duplicates(), []);
}

t.jobs = 3;
t.test('MySQL', async (t) => {
  const server = await startMysql();
  t.teardown(() => server.stop());
  const [mysql, mysqldump] = [programs.client, programs.dump].map((name) => [need(name), ...clientOptions(server)]);
  await follow(t, 'MySQL', { url: await server.createDatabase('ids'), wrappers: { mysql, mysqldump } });
});

t.test('PostgreSQL', async (t) => {
  const server = await startPostgres();
  t.teardown(() => server.stop());
  const env = { PGHOST: '127.0.0.1', PGPORT: String(server.port), PGUSER: 'postgres' };
  await follow(t, 'PostgreSQL', { url: await server.createDatabase('ids'), env });
});

t.test('SQLite', (t) => {
  const folder = scratchFolder();
  return follow(t, 'SQLite', { url: `sqlite:${folder}/data/segmint.db`, folder });
});
