// SCALE=0.02 only checks that it runs. ONLY_LOADS=1 stops after the loads of a million rows.
import mysql from 'mysql2/promise';
import { createAllocator } from '../../dist/index.js';
import { createRouter } from '../../dist/router/index.js';
import { sleep } from '../../dist/waiting.js';
import { startMysql } from '../../test/support/mysql.ts';
import { alternate, report } from '../report.ts';
import { callsPerSecond } from '../support/timing.ts';

const scale = Number(process.env.SCALE ?? 1);
const rows = Math.max(100_000 * scale, 1000);
const args = ['--innodb-buffer-pool-size=512M', '--table-open-cache=4000'];
const servers = await Promise.all([0, 1].map(() => startMysql({ args, redoLog: '256M' })));
const [a, b] = await Promise.all(servers.map((server) => server.createDatabase()));
const pools = [a, b].map((uri) => mysql.createPool({ uri }));
const ids = await createAllocator({ databaseUrl: await servers[0].createDatabase() });
const tables = {};
for (const shards of [16, 128]) {
  for (const [kind, lookups] of Object.entries({ plain: [], keyed: [], looked: ['id'] })) {
    await ids.createTag(kind + shards);
    tables[kind + shards] = { shardKey: 'user_id', shards, id: { column: 'id', tag: kind + shards }, lookups };
  }
}
const loads = ['generated', 'rising', 'shuffled'];
for (const name of loads) tables[name] = { shardKey: 'user_id', shards: 16 };
const open = () => createRouter({ config: { sources: { a, b }, tables }, ids });
const db = await open();
for (const pool of pools)
  await pool.query('CREATE TABLE by_email (email VARCHAR(60) PRIMARY KEY, user_id INT NOT NULL)');

const random = (end) => Math.floor(Math.random() * end);
const emailOf = (user) => `user${(user * 7919) % 1_000_003}.${user}@example.com`;
let lastUser = 0;
const newRow = () => [++lastUser, emailOf(lastUser), 'a short note'];
const insertInto = (table, count) => () =>
  db.query(`INSERT INTO ${table} (user_id, email, note) VALUES ?`, [Array.from({ length: count }, newRow)]);

async function compare(name, measured, baseline, atLeast, { callers = 8, each = 1 } = {}) {
  const rates = [measured, baseline].map((call) => () => callsPerSecond(call, { callers, seconds: 0.2 }));
  // V8 takes over a second to compile a path that is new to it.
  await alternate(rates, Math.ceil(8 * scale));
  const [value, base] = await alternate(rates, Math.ceil(11 * scale));
  report(name, { value: value * each, baseline: base * each, unit: '/s', atLeast });
}

/** The row on one source and its entry on the other, each in an XA branch, with no record of the decision. */
async function insertByHand(shards) {
  const [user, email, note] = newRow();
  const links = await Promise.all([user, user + 1].map((at) => pools[at % 2].getConnection()));
  const onBoth = (verb) => Promise.all(links.map((link) => link.query(`XA ${verb} 'x${user}'`)));
  await onBoth('START');
  await Promise.all([
    links[0].query(`INSERT INTO by_hand${shards}_${user % shards} VALUES (?, ?, ?, ?)`, [user, user, email, note]),
    links[1].query('INSERT INTO by_email VALUES (?, ?)', [email, user]),
  ]);
  for (const verb of ['END', 'PREPARE', 'COMMIT']) await onBoth(verb);
  for (const link of links) link.release();
}

/** Rows a second, in statements the size of a dump's, while two other routers insert into the table. */
async function load(table, others) {
  const [count, atOnce] = [Math.max(1_000_000 * scale, 20_000), 10_000];
  await db.query(
    `CREATE TABLE ${table} (id BIGINT AUTO_INCREMENT PRIMARY KEY, user_id INT NOT NULL, note VARCHAR(40))`,
  );
  const idAt = { generated: () => null, rising: (at) => at + 1, shuffled: (at) => ((at * 611_953) % count) + 1 }[table];
  let isLoading = true;
  let lastId = 0;
  // An ID that they generated could be one that the dump has yet to bring.
  const insertBeside = (router) => router.query(`INSERT INTO ${table} VALUES (?, 1, 'live')`, [--lastId]);
  for (const router of others) await insertBeside(router);
  const live = others.map(async (router) => {
    while (isLoading) await insertBeside(router).then(() => sleep(100));
  });
  const began = performance.now();
  for (let first = 0; first < count; first += atOnce) {
    const some = Array.from({ length: Math.min(atOnce, count - first) }, (_, at) => [
      idAt(first + at),
      random(rows),
      'a note',
    ]);
    await db.query(`INSERT INTO ${table} VALUES ?`, [some]);
  }
  const seconds = (performance.now() - began) / 1000;
  isLoading = false;
  await Promise.all(live);
  const [[stored]] = await db.query(`SELECT COUNT(*) AS n FROM ${table} WHERE id > 0`);
  if (Number(stored.n) !== count) throw new Error(`${table} has ${stored.n} of ${count} rows`);
  return count / seconds;
}

const others = [await open(), await open()];
const baseline = await load('generated', others);
for (const table of loads.slice(1))
  report(`load with IDs, ${table}, against generated IDs`, { value: await load(table, others), baseline, unit: '/s' });
await Promise.all(others.map((router) => router.end()));

for (const shards of process.env.ONLY_LOADS ? [] : [16, 128]) {
  const [plain, keyed, looked] = ['plain', 'keyed', 'looked'].map((kind) => kind + shards);
  const columns = (unique) =>
    `(id BIGINT PRIMARY KEY, user_id INT NOT NULL, email VARCHAR(60) ${unique}, note VARCHAR(40), KEY (user_id))`;
  for (const table of [plain, keyed, looked]) {
    await db.query(`CREATE TABLE ${table} ${columns(table === keyed ? 'UNIQUE' : '')}`);
    lastUser = 0;
    while (lastUser < rows) await insertInto(table, 1000)();
  }
  for (let shard = 0; shard < shards; shard++)
    await pools[shard % 2].query(`CREATE TABLE by_hand${shards}_${shard} ${columns('UNIQUE')}`);
  const [stored] = await db.query(`SELECT id, user_id FROM ${looked} LIMIT ${rows}`);
  lastUser = shards * 10_000_000;

  const byShardKey = () => {
    const { id, user_id } = stored[random(rows)];
    return db.query(`SELECT * FROM ${looked} WHERE user_id = ? AND id = ?`, [user_id, id]);
  };
  const byEmail = () => db.query(`SELECT * FROM ${keyed} WHERE email = ?`, [emailOf(1 + random(rows))]);
  const byId = () => db.query(`SELECT * FROM ${looked} WHERE id = ?`, [stored[random(rows)].id]);
  await compare(`${shards} shards, read by a unique key`, byEmail, byShardKey, 0.4);
  await compare(`${shards} shards, read by a looked-up ID`, byId, byShardKey, 0.4);
  const insert = () => db.query(`INSERT INTO ${keyed} (user_id, email, note) VALUES (?, ?, ?)`, newRow());
  await compare(`${shards} shards, insert with a unique key`, insert, () => insertByHand(shards), 0.7);
  const bulk = [keyed, plain].map((table) => insertInto(table, 1000));
  await compare(`${shards} shards, rows of bulk inserts with one`, bulk[0], bulk[1], 0.4, { callers: 1, each: 1000 });
}

await db.end();
await Promise.all([ids.close(), ...pools.map((pool) => pool.end())]);
await Promise.all(servers.map((server) => server.stop()));
