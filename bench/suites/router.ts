import mysql from 'mysql2/promise';
import { createAllocator } from '../../dist/index.js';
import { createRouter } from '../../dist/router/index.js';
import { startMysql } from '../../test/support/mysql.ts';
import { numbers } from '../../test/support/numbers.ts';
import { alternate, report } from '../report.ts';

const users = 100_000;
const rows = 1_000_000;
const workers = 8;
const servers = await Promise.all(
  [0, 1].map(() =>
    startMysql({
      args: ['--innodb-buffer-pool-size=512M', '--table-open-cache=4000'],
      redoLog: '256M',
    }),
  ),
);
const [a, b] = await Promise.all(servers.map((server) => server.createDatabase()));
const pools = [a, b].map((uri) => mysql.createPool({ uri, supportBigNumbers: true, bigNumberStrings: true }));
const ids = await createAllocator({ databaseUrl: await servers[0].createDatabase() });
await ids.createTag('order', { start: BigInt(rows + 1) });
const sequence = await ids.sequence('order');
const table = (shards) => ({ shardKey: 'user_id', shards, id: { column: 'id', tag: 'order' } });
const db = await createRouter({ config: { sources: { a, b }, tables: { t16: table(16), t128: table(128) } }, ids });

await Promise.all(
  pools.map((pool) => pool.query(`CREATE TABLE all_rows (PRIMARY KEY (seq)) SELECT seq FROM ${numbers(1, rows)}`)),
);
for (const [shards, count] of [
  [16, rows],
  [128, rows / 10],
]) {
  await db.query(
    `CREATE TABLE t${shards} (id BIGINT PRIMARY KEY, user_id INT NOT NULL, amount INT NOT NULL, note VARCHAR(40), KEY (user_id))`,
  );
  const fill = (shard) =>
    `INSERT INTO t${shards}_${shard} SELECT seq, seq % ${users}, 0, 'a short note' FROM all_rows WHERE seq <= ${count} AND seq % ${users} % ${shards} = ${shard}`;
  await Promise.all(Array.from({ length: shards }, (_, shard) => pools[shard % 2].query(fill(shard))));
}

const random = (end) => Math.floor(Math.random() * end);
const poolOf = (user) => pools[user % 2];

/** Calls a second, from `concurrency` loops. */
const rate =
  (call, { concurrency = workers, durationMs = 200 } = {}) =>
  async () => {
    const startedAtMs = performance.now();
    let calls = 0;
    const loop = async () => {
      for (; performance.now() - startedAtMs < durationMs; calls++) await call(1 + random(rows - 1));
    };
    await Promise.all(Array.from({ length: concurrency }, loop));
    return (calls * 1000) / (performance.now() - startedAtMs);
  };

async function compare(name, routed, byHand, { atLeast = undefined, scale = 1, unit = '/s', ...options } = {}) {
  const measurements = [rate(routed, options), rate(byHand, options)];
  await alternate(measurements, 3);
  const [value, baseline] = await alternate(measurements, 21);
  report(name, { value: value * scale, baseline: baseline * scale, unit, atLeast });
}

for (const method of ['query', 'execute']) {
  await compare(
    `point read, ${method}()`,
    (id) => db[method]('SELECT * FROM t16 WHERE user_id = ? AND id = ?', [id % users, id]),
    (id) => poolOf(id)[method](`SELECT * FROM t16_${id % 16} WHERE user_id = ? AND id = ?`, [id % users, id]),
    { atLeast: 0.9 },
  );
}

await compare(
  'point read, with literals',
  (id) => db.query(`SELECT * FROM t16 WHERE user_id = ${id % users} AND id = ${id}`),
  (id) => poolOf(id).query(`SELECT * FROM t16_${id % 16} WHERE user_id = ${id % users} AND id = ${id}`),
  { atLeast: 0.9 },
);

const insert = (id) =>
  db.query('INSERT INTO t16 (user_id, amount, note) VALUES (?, ?, ?)', [id % users, 5, 'a short note']);
const insertByHand = async (id) =>
  poolOf(id).query(`INSERT INTO t16_${id % 16} (id, user_id, amount, note) VALUES (?, ?, ?, ?)`, [
    sequence.tryNext() ?? (await sequence.next()),
    id % users,
    5,
    'a short note',
  ]);
await compare('single insert', insert, insertByHand, { atLeast: 0.9 });

const twoUpdates = async (connection, name, id) => {
  for (const amount of [1, -1])
    await connection.query(`UPDATE ${name} SET amount = amount + ? WHERE user_id = ? AND id = ?`, [
      amount,
      id % users,
      id,
    ]);
};
await compare(
  'transaction on one source',
  (id) => db.transaction((tx) => twoUpdates(tx, 't16', id)),
  async (id) => {
    const connection = await poolOf(id).getConnection();
    await connection.beginTransaction();
    await twoUpdates(connection, `t16_${id % 16}`, id);
    await connection.commit();
    connection.release();
  },
  { atLeast: 0.85 },
);
const transfer = (id) =>
  db.transaction(async (tx) => {
    for (const each of [id & ~1, id | 1])
      await tx.query('UPDATE t16 SET amount = amount + 1 WHERE user_id = ? AND id = ?', [each % users, each]);
  });
report('transaction on two sources', { value: (await alternate([rate(transfer)], 7))[0], unit: '/s' });

for (const shards of [16, 128]) {
  const inserts = [];
  const insertOne = (id) => db.query(`INSERT INTO t${shards} (user_id, amount) VALUES (?, 0)`, [id % users]);
  const besideInserts = (sql) => async () => {
    const byId = rate((id) => db.query(sql, [1 + (id % (rows / 10))]), { concurrency: 4 });
    const [value, inserted] = await Promise.all([byId(), rate(insertOne, { concurrency: 2 })()]);
    inserts.push(inserted);
    return value;
  };
  const [reads, updates] = await alternate([
    besideInserts(`SELECT * FROM t${shards} WHERE id = ?`),
    besideInserts(`UPDATE t${shards} SET amount = amount + 1 WHERE id = ?`),
  ]);
  report(`read by ID alone, ${shards} shards`, { value: reads, unit: '/s' });
  report(`update by ID alone, ${shards} shards`, { value: updates, unit: '/s' });
  report(`inserts beside those updates`, { value: inserts.at(-1), unit: '/s' });
}

const batch = () => Array.from({ length: 1000 }, () => [random(users), 5, 'a short note']);
const bulkByHand = async () => {
  const values = batch();
  const drawn = await sequence.nextMany(values.length);
  const groups = Array.from({ length: 16 }, () => []);
  for (const [index, row] of values.entries()) groups[row[0] % 16].push([drawn[index], ...row]);
  await Promise.all(
    groups.map((group, shard) =>
      poolOf(shard).query(`INSERT INTO t16_${shard} (id, user_id, amount, note) VALUES ?`, [group]),
    ),
  );
};
for (const concurrency of [1, 4]) {
  const bulk = () => db.query('INSERT INTO t16 (user_id, amount, note) VALUES ?', [batch()]);
  await compare(`bulk insert of 1,000 with IDs, ${concurrency} at once`, bulk, bulkByHand, {
    atLeast: 0.8,
    scale: 1000,
    unit: 'rows/s',
    concurrency,
  });
}

await Promise.all([db.end(), ids.close(), ...pools.map((pool) => pool.end())]);
await Promise.all(servers.map((server) => server.stop()));
