import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { Ledger } from '../support/ledger.ts';
import { startMysql } from '../support/mysql.ts';
import { segmint, startNode } from '../support/node.ts';
import { startPostgres } from '../support/postgres.ts';
import { eventually } from '../support/processes.ts';
import { sqliteUrl } from '../support/stores.ts';

const servers = await Promise.all([startMysql(), startPostgres()]);
t.teardown(() => Promise.all(servers.map((server) => server.stop())));

await t.test('SQLite to MySQL to PostgreSQL and back, with every old node still under load', async (t) => {
  const [sqlite, mysql, postgres] = [sqliteUrl(), ...(await Promise.all(servers.map((one) => one.createDatabase())))];
  const tags = {
    wide: { start: String(2n ** 53n - 5000n), step: 100 },
    int: { max: '2147483647' },
    ordered: { ordered: true },
  };
  const ledgers = Object.fromEntries([...Object.keys(tags), 'snowflakes'].map((name) => [name, new Ledger()]));
  const [nodes, clients, served] = [new Map(), [], new Set()];
  let running = true;
  t.teardown(async () => {
    running = false;
    await Promise.all([...nodes.values()].map((node) => node.kill()));
    await Promise.all(clients);
  });

  async function client(node, name) {
    while (running) {
      const ids = await (name === 'snowflakes' ? node.snowflakes(500) : node.ids(name, 500)).catch(() => []);
      ledgers[name].add(ids, node.nodeId);
      if (ids.length > 0) served.add(`${node.nodeId} ${name}`);
      await sleep(20);
    }
  }
  async function serveFrom(url) {
    if (!nodes.has(url)) {
      const node = nodes.set(url, await startNode(url)).get(url);
      if (url === sqlite)
        for (const [tag, settings] of Object.entries(tags)) await node.call('PUT', `/v1/tags/${tag}`, settings);
      clients.push(...Object.keys(ledgers).map((name) => client(node, name)));
    }
    served.clear();
    await eventually(() => Object.keys(ledgers).every((name) => served.has(`${nodes.get(url).nodeId} ${name}`)));
    return nodes.get(url).call('POST', '/v1/tags/ordered/ids');
  }

  let last = await serveFrom(sqlite);
  const route = [sqlite, mysql, postgres, mysql, sqlite];
  for (const [index, to] of route.slice(1).entries()) {
    const { code, stdout, stderr } = await segmint(['store', 'move', '--to', to, '--json'], {
      SEGMINT_DATABASE_URL: route[index],
    });
    t.equal(code, 0, stderr.split('\n')[0]);
    t.equal(JSON.parse(stdout).copied.tags, 4, 'these three, and "default"');
    const next = await serveFrom(to);
    t.equal(next.headers.get('segmint-store'), last.headers.get('segmint-store'), 'clients see one store');
    t.ok(BigInt(next.body.ids[0]) > BigInt(last.body.ids[0]), 'an ordered tag still rises');
    last = next;
  }
  t.ok(BigInt(last.body.ids[0]) < 2n ** 39n, 'no move cost a skip');
  for (const [name, ledger] of Object.entries(ledgers)) t.same(ledger.duplicates(), [], `${ledger.count} of ${name}`);
});
