import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { collect } from '../../conformance/judge.ts';
import { eventually } from '../../support/processes.ts';
import { openRouter, startServers } from '../../support/router.ts';

const servers = await startServers(t, 2);
const count = 12_000;
const { db, direct } = await openRouter(
  t,
  servers,
  { t: { shardKey: 'id', shards: 4 } },
  { driver: { connectionLimit: 2 }, maxGatheredRows: 100 },
);
await db.query('CREATE TABLE t (id INT PRIMARY KEY, n INT NOT NULL, name VARCHAR(10) NOT NULL)');
for (const shard of [0, 1, 2, 3]) {
  const ids = Array.from({ length: count / 4 }, (_, at) => at * 4 + shard);
  await direct['ab'[shard % 2]](`INSERT INTO t_${shard} VALUES ?`, [
    ids.map((id) => [id, count - id, String(id).padStart(6, '0')]),
  ]);
}
/** Far more than the sockets' buffers hold. */
const wide = ['', 'ORDER BY n', 'ORDER BY name'].map((order) => `SELECT id, REPEAT('x', 16000) FROM t ${order}`);
const sum = async (sql, column) =>
  (await Promise.all(servers.map((server) => server.query(sql))))
    .flat()
    .reduce((total, row) => total + Number(row[column]), 0);

await t.test('every row comes, in order, past the limit on gathered rows', async (t) => {
  const all = [...Array(count).keys()];
  const ids = async (sql) => (await collect(db.stream(sql))).map(({ id }) => id).join();
  t.equal(
    (await ids('SELECT id FROM t'))
      .split(',')
      .sort((a, b) => a - b)
      .join(),
    all.join(),
  );
  t.equal(await ids('SELECT id FROM t ORDER BY n'), all.toReversed().join());
  t.equal(await ids('SELECT id FROM t ORDER BY name'), all.join());
  t.equal(await ids('SELECT id FROM t ORDER BY id LIMIT 3000, 6000'), all.slice(3000, 9000).join());
});

await t.test('a slow reader holds the servers back, and stopping frees the connections', async (t) => {
  const sent = () => sum("SHOW GLOBAL STATUS LIKE 'Bytes_sent'", 'Value');
  for (const sql of wide) {
    const before = await sent();
    const rows = db.stream(sql);
    await rows.next();
    await eventually(async () => {
      const earlier = await sent();
      await sleep(300);
      return (await sent()) - earlier < 50_000;
    });
    t.ok((await sent()) - before < (count * 16_000) / 4, sql);
    await rows.return();
  }
  const busy =
    "SELECT COUNT(*) AS n FROM information_schema.processlist WHERE info LIKE '%REPEAT%' AND id <> CONNECTION_ID()";
  await eventually(async () => (await sum(busy, 'n')) === 0);
  t.same((await db.transaction((tx) => tx.query('SELECT COUNT(*) AS n FROM t')))[0], [{ n: count }]);
});

await t.test('a transaction can write while it streams, and go on after stopping', async (t) => {
  await db.transaction(async (tx) => {
    for await (const { id } of tx.stream('SELECT id FROM t ORDER BY n')) {
      await tx.query("UPDATE t SET name = 'seen' WHERE id = ?", [id]);
      if (id === count - 3) break;
    }
  });
  t.same((await db.query("SELECT COUNT(*) AS n FROM t WHERE name = 'seen'"))[0], [{ n: 3 }]);
});

await t.test('an error part way reaches the reader', async (t) => {
  await t.rejects(collect(db.stream('SELECT IF(id < 9000, 1, ~0 + id) FROM t')), { code: 'ER_DATA_OUT_OF_RANGE' });
  const streams = wide.slice(0, 2).map((sql) => db.stream(sql));
  for (const rows of streams) await rows.next();
  await servers[1].stop();
  for (const rows of streams) {
    await t.rejects(
      async () => {
        while (!(await rows.next()).done);
      },
      { code: 'SEGMINT_UNAVAILABLE', message: /Source b/ },
    );
  }
});
