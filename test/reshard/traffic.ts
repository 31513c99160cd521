import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createAllocator } from '../../src/index.ts';
import { reshardStatus } from '../../src/reshard/index.ts';
import { createRouter } from '../../src/router/index.ts';
import { segmint } from '../support/node.ts';
import { eventually, launchScript, scratchFolder } from '../support/processes.ts';
import { startServers } from '../support/router.ts';

const seeded = 1500;

/** An orders table on two servers of its own, with processes that use it and journal all that they do. */
export async function startTraffic(t, shards) {
  const servers = await startServers(t);
  const [a, b] = await Promise.all(servers.map((server) => server.createDatabase('shop')));
  const databaseUrl = await servers[0].createDatabase('ids');
  const folder = scratchFolder();
  const config = join(folder, 'shards.yaml');
  const t_order = { shards, shardKey: 'user_id', id: { column: 'id', tag: 'order' } };
  writeFileSync(config, JSON.stringify({ sources: { a, b }, tables: { t_order } }));
  const ids = await createAllocator({ databaseUrl });
  await ids.createTag('order');
  const db = await createRouter({ config, ids, onWarning: () => {} });
  await db.query(`CREATE TABLE t_order (id BIGINT PRIMARY KEY AUTO_INCREMENT, user_id INT NOT NULL,
    token VARCHAR(40) COLLATE utf8mb4_bin NOT NULL, version INT NOT NULL DEFAULT 1, touched DATETIME(6) DEFAULT NOW(6),
    KEY (user_id, token), KEY (token))`);
  const seeds = Array.from({ length: seeded }, (_, index) => [index, `seed${index}`]);
  await db.query('INSERT INTO t_order (user_id, token) VALUES ?', [seeds]);

  const env = { SEGMINT_DATABASE_URL: databaseUrl, SEGMINT_SHARD_FILE: config };
  const processes = [];
  const entries = (some = processes) =>
    some.flatMap(({ journal }) =>
      readFileSync(journal, 'utf8')
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line)),
    );
  const stop = () => Promise.all(processes.map((each) => each.kill()));
  t.teardown(async () => {
    await stop();
    await db.end();
    await ids.close();
  });

  return {
    servers,
    db,
    entries,
    async launch(role, more = {}) {
      const name = `${role}${processes.length}`;
      const journal = join(folder, name);
      writeFileSync(journal, '');
      const settings = { role, name, journal, config, sources: [a, b], databaseUrl, seeded, ...more };
      const started = { journal, ...launchScript('test/reshard/traffic-process.ts', [JSON.stringify(settings)]) };
      processes.push(started);
      await eventually(() => started.output.stdout.includes('ready') || started.output.stderr);
      return started;
    },
    /** Waits until each process has got more done. */
    async progress(...some) {
      const done = (each) => entries([each]).filter((entry) => entry.acknowledged || entry.counted).length;
      const before = some.map(done);
      await eventually(() => some.every((each, index) => done(each) > before[index] + 5));
    },
    launchCommand: (...args) => launchScript('src/cli/main.ts', ['reshard', ...args, 't_order'], { env }),
    async command(...args) {
      const result = await segmint(['reshard', ...args, 't_order'], env);
      t.equal(result.code, 0, `reshard ${args.join(' ')}`, result);
      return result;
    },
    reach: (check) => eventually(async () => [await reshardStatus(db, 't_order')].find(check)),

    /** Stops the traffic, and compares the physical tables with the journals. */
    async audit(finalShards) {
      // The driver prints this when a process wakes to MySQL's notice that its connection has timed out.
      const notice = /^Warning: got packets out of order\. Expected 1 but received 0\n/gm;
      t.same(
        processes.map(({ output }) => output.stderr.replace(notice, '')).filter(Boolean),
        [],
        'no process crashed',
      );
      await stop();
      await eventually(
        async () => (await Promise.all(servers.map((server) => server.query('XA RECOVER')))).flat().length === 0,
      );
      const stored = new Map();
      const faults = entries().filter(({ wrong }) => wrong);
      const storedIds = new Set();
      for (let shard = 0; shard < finalShards; shard++) {
        for (const row of await servers[shard % 2].query(`SELECT * FROM shop.t_order_${shard}`)) {
          if (stored.has(row.token) || storedIds.has(row.id) || row.user_id % finalShards !== shard)
            faults.push({ shard, row });
          stored.set(row.token, row.version);
          storedIds.add(row.id);
        }
      }
      const expected = new Map(seeds.map(([, token]) => [token, 1]));
      const acknowledged = new Set(entries().flatMap((entry) => (entry.acknowledged ? entry.id : [])));
      for (const { id, before, after } of entries().filter((entry) => entry.after)) {
        const versionIn = (rows, token) => rows.find((row) => row.token === token)?.version;
        const tokens = [...before, ...after].map(({ token }) => token);
        // A change with no answer may have happened, but only as a whole.
        const happened = acknowledged.has(id) || tokens.every((token) => stored.get(token) === versionIn(after, token));
        for (const token of happened ? tokens : []) expected.set(token, versionIn(after, token));
      }
      const counts = entries().filter(({ counter }) => counter);
      t.ok(counts.length > 0, 'rows were read under lock');
      const reached = new Set();
      for (const { counter, countedTo } of counts) {
        if (reached.has(`${counter} ${countedTo}`) || countedTo > stored.get(counter))
          faults.push({ counter, countedTo });
        reached.add(`${counter} ${countedTo}`);
        // A count with no answer may have happened too.
        expected.set(counter, stored.get(counter) ?? 'a version');
      }
      for (const token of new Set([...expected.keys(), ...stored.keys()])) {
        if (stored.get(token) !== expected.get(token))
          faults.push({ token, stored: stored.get(token), expected: expected.get(token) });
      }
      t.same(
        faults.slice(0, 10),
        [],
        'every acknowledged write is there once, no deleted row is back, and no read was wrong',
      );
      const failures = entries().flatMap(({ failed }) => failed?.replace(/\d+/g, 'n').slice(0, 110) ?? []);
      t.comment(
        `${acknowledged.size} acknowledged and ${failures.length} failed: ${[...new Set(failures)].join('\n')}`,
      );
    },
  };
}
