import { join } from 'node:path';
import mysql from 'mysql2/promise';
import { createRouter } from '../../dist/router/index.js';
import { startMysql } from '../../test/support/mysql.ts';
import { releasedFolder } from '../../test/support/released.ts';
import { alternate, median, report } from '../report.ts';

const rounds = Number(process.env.SEGMINT_BENCH_ROUNDS ?? 15);
const accounts = 4000;
const durationMs = 300;

const released = await import(join(await releasedFolder(), 'src/router/index.ts'));
const servers = await Promise.all([0, 1].map(() => startMysql({ redoLog: '256M' })));
/** Each release has databases of its own, since the two can't share a table. */
async function openTwice(create) {
  const [a, b] = await Promise.all(servers.map((server) => server.createDatabase()));
  const config = { sources: { a, b }, tables: { account: { shardKey: 'id', shards: 4 } } };
  const db = await create({ config });
  await db.query('CREATE TABLE account (id INT PRIMARY KEY, balance INT NOT NULL DEFAULT 0)');
  await db.query('INSERT INTO account (id) VALUES ?', [Array.from({ length: accounts }, (_, id) => [id])]);
  return [db, await create({ config }), [a, b]];
}
const [before, beforeToo] = await openTwice(released.createRouter);
const [now, nowToo, urls] = await openTwice(createRouter);
const pools = urls.map((uri) => mysql.createPool({ uri, supportBigNumbers: true, bigNumberStrings: true }));

/** Calls a second, and the longest call, from `concurrency` loops. */
async function measure(call, concurrency) {
  const startedAtMs = performance.now();
  let [calls, longestMs] = [0, 0];
  const loop = async () => {
    for (let atMs; (atMs = performance.now()) - startedAtMs < durationMs; calls++) {
      await call(Math.floor(Math.random() * accounts));
      longestMs = Math.max(longestMs, performance.now() - atMs);
    }
  };
  await Promise.all(Array.from({ length: concurrency }, loop));
  return { rate: (calls * 1000) / (performance.now() - startedAtMs), longestMs };
}

async function compare(name, routed, other, atLeast) {
  const measurements = [routed, other].map((call) => async () => (await measure(call, 8)).rate);
  await alternate(measurements, Math.min(rounds, 3));
  const [value, baseline] = await alternate(measurements, rounds);
  report(name, { value, baseline, unit: '/s', atLeast });
}

const readOne = (db, id, table = 'account') => db.query(`SELECT balance FROM ${table} WHERE id = ?`, [id]);
const add = (db, id, table = 'account') => db.query(`UPDATE ${table} SET balance = balance + 1 WHERE id = ?`, [id]);
const transfer = (db, id) => db.transaction(async (tx) => (await add(tx, id & ~1), add(tx, id | 1)));
const reads = {
  sum: (db) => db.query('SELECT SUM(balance) FROM account'),
  merge: (db, id) => db.query('SELECT * FROM account WHERE id > ? ORDER BY id LIMIT 10', [id]),
};
const againstReleased = (name, call, atLeast) =>
  compare(
    name,
    (id) => call(now, id),
    (id) => call(before, id),
    atLeast,
  );

await againstReleased('point read', readOne, 0.97);
await againstReleased('single update', add, 0.97);
for (const [name, first] of Object.entries({ 'two updates': add, 'a read and an update': readOne })) {
  const work = async (connection, id, table) => (await first(connection, id, table), add(connection, id, table));
  const byHand = async (id) => {
    const connection = await pools[id % 2].getConnection();
    await connection.beginTransaction();
    await work(connection, id, `account_${id % 4}`);
    await connection.commit();
    connection.release();
  };
  await compare(`${name} on one source, against mysql2`, (id) => now.transaction((tx) => work(tx, id)), byHand, 0.85);
}
await againstReleased('commit on two sources', transfer, 0.8);
for (const [name, read] of Object.entries(reads)) await againstReleased(`${name} across sources`, read, 0.7);

for (const [name, read] of Object.entries(reads)) {
  const pairs = {
    'one router': [
      [now, now],
      [before, before],
    ],
    'two routers': [
      [now, nowToo],
      [before, beforeToo],
    ],
  };
  for (const [where, sides] of Object.entries(pairs)) {
    const samples = sides.map(() => []);
    for (let round = 0; round < rounds; round++) {
      for (const [side, [writer, reader]] of sides.entries())
        samples[side].push(
          await Promise.all([measure((id) => transfer(writer, id), 4), measure((id) => read(reader, id), 4)]),
        );
    }
    for (const [at, what, atLeast] of [
      [0, `commit beside ${name}s`, 0.8],
      [1, `${name} beside commits`, 0.7],
    ]) {
      const [value, baseline] = samples.map((list) => median(list.map((both) => both[at].rate)));
      report(`${what}, ${where}`, { value, baseline, unit: '/s', atLeast });
    }
    const longestMs = Math.max(...samples[0].map(([, reading]) => reading.longestMs));
    report(`the slowest of those reads`, { value: longestMs, unit: 'ms', atMost: 1000 });
  }
}

await Promise.all([before, beforeToo, now, nowToo, ...pools].map((each) => each.end()));
await Promise.all(servers.map((server) => server.stop()));
