import fc from 'fast-check';
import mysql from 'mysql2/promise';
import t from 'tap';
import { jsonColumns, laxSession, storedSql, summerZone, valueSamples } from '../mysql/value-samples.ts';
import { isMariaDb } from '../support/mysql.ts';
import { openRouter, startServers } from '../support/router.ts';

// Values of every type go through each write that reads first, and must be stored as in unsplit tables.
// SEED picks other values, and TARGETS=50 tries every pair of types.
const seed = Number(process.env.SEED ?? 1);
const otherTargets = Number(process.env.TARGETS ?? 1);
const rowCount = 10;

const [server] = await startServers(t, 1);
await server.query(summerZone.install);
// In strict mode on MariaDB, the router can't write an ENUM's number 0.
const canBeWritten = (type) => (value) => !(isMariaDb && type.startsWith('ENUM') && value === 0);
const columns = valueSamples.map((sample, at) => ({
  ...sample,
  name: `c${at}`,
  samples: [
    ...fc.sample(sample.values.filter(canBeWritten(sample.type)), { seed: seed + at, numRuns: rowCount - 1 }),
    'NULL',
  ],
}));
const keys = columns.filter(({ key }) => key);
const everyType = columns.map(({ name, type }) => `${name} ${type} NULL`).join();
const definitions = {
  src: `k INT PRIMARY KEY, ${everyType}`,
  dst: `k INT PRIMARY KEY, ${everyType}`,
  bare: `k INT, n INT, ${everyType}`,
  ...Object.fromEntries(keys.map(({ name, type }) => [`by_${name}`, `k INT, n INT, v ${type}, PRIMARY KEY (v, k)`])),
};

await server.createDatabase('one');
const admin = await mysql.createConnection({ uri: server.url('one'), multipleStatements: true, rowsAsArray: true });
t.teardown(() => admin.end());
await admin.query(`SET ${laxSession}; ${jsonColumns}`);
for (const [table, definition] of Object.entries(definitions))
  await admin.query(`CREATE TABLE ${table} (${definition})`);
for (let k = 0; k < rowCount; k++)
  await admin.query(`INSERT IGNORE INTO src VALUES (${k}, ${columns.map(({ samples }) => samples[k])})`);
for (const { name, key } of columns) {
  await admin.query(`INSERT INTO bare (k, ${name}) SELECT k % 2, ${name} FROM src WHERE ${name} IS NOT NULL`);
  if (key)
    await admin.query(`INSERT IGNORE INTO by_${name} SELECT k % 2, k, ${name} FROM src WHERE k < ${rowCount - 1}`);
}
await admin.query('CREATE TABLE home LIKE src; INSERT INTO home SELECT * FROM src');

// The sources are the server's second and third databases.
const shardsOf = (table) => [`db1.${table}_0`, `db2.${table}_1`];
const rules = Object.fromEntries(Object.keys(definitions).map((table) => [table, { shardKey: 'k', shards: 2 }]));
const before = async () => {
  for (const table of Object.keys(definitions)) {
    for (const [shard, name] of shardsOf(table).entries())
      await admin.query(
        `CREATE TABLE ${name} LIKE ${table}; INSERT INTO ${name} SELECT * FROM ${table} WHERE k % 2 = ${shard}`,
      );
  }
};
const { open } = await openRouter(t, [server, server], rules, { before });

/** A router and a plain connection, both with these settings. */
async function under(settings) {
  const db = (await open()).on('connection', (connection) => connection.query(`SET ${settings}`));
  const unsplit = await mysql.createConnection(server.url('one'));
  t.teardown(() => unsplit.end());
  await unsplit.query(`SET ${settings}`);
  return { db, unsplit };
}
const inZone = async (zone) => ({
  strict: await under(`time_zone = '${zone}'`),
  lax: await under(`time_zone = '${zone}', sql_mode = ''`),
});
const [local, utc] = [await inZone(summerZone.name), await inZone('+00:00')];

const outcome = (promise) =>
  promise.then(
    ([{ affectedRows }]) => affectedRows,
    (error) => `error ${error.errno ?? error.message}`,
  );

/** Runs a write both ways, and compares its outcome and what the table then holds in `list`. */
async function same(t, { db, unsplit }, sql, table, list, note = '') {
  const [found, wanted] = await Promise.all([outcome(db.query(sql)), outcome(unsplit.query(sql))]);
  const read = (names) => names.map((name) => `SELECT CONCAT_WS(' ', ${list}) FROM ${name}`).join(' UNION ALL ');
  const [stored] = await admin.query(`${read(shardsOf(table))}; ${read([table])}`);
  const [split, whole] = stored.map((rows) => rows.map(String).sort());
  t.strictSame([found, split], [wanted, whole], `${sql} ${note}`);
}

/** Leaves in `dst` an empty row for each key. */
async function reset() {
  const fill = (name, keep) => `DELETE FROM ${name}; INSERT INTO ${name} (k) SELECT k FROM src WHERE ${keep}`;
  await admin.query([fill('dst', 'TRUE'), ...shardsOf('dst').map((name, at) => fill(name, `k % 2 = ${at}`))].join(';'));
}

/** Its first source is the second, which puts the first source in an XA branch. */
const inLaterBranch = (db) => ({
  query: (sql) =>
    db.transaction(async (tx) => {
      await tx.query('SELECT k FROM dst WHERE k = 1');
      return tx.query(sql);
    }),
});

await t.test('a value is stored as one table stores it, in its own type and in others', async (t) => {
  for (const [at, from] of columns.entries()) {
    const others = fc.sample(fc.shuffledSubarray(columns, { minLength: columns.length }), {
      seed: seed + at,
      numRuns: 1,
    });
    for (const [turn, to] of [from, ...others[0].slice(0, otherTargets)].entries()) {
      // MySQL copies it unrounded, which an UPDATE by key can't.
      if (!isMariaDb && from.type === 'FLOAT' && to.type.startsWith('FLOAT(')) continue;
      // A document's TIMESTAMP that the zone skips can't be written there.
      const { strict, lax } = from.type === 'JSON' ? utc : local;
      const [a, b] = [from.name, to.name];
      const k = (seed + at + turn) % (rowCount - 1);
      const note = `(${from.type.slice(0, 30)} to ${to.type.slice(0, 30)})`;
      const check = (session, sql) => same(t, session, sql, 'dst', `k, ${storedSql(to.type, b)}`, note);
      const forms = [
        (ignore, rows) => `INSERT ${ignore} INTO dst (k, ${b}) SELECT k + 21, ${a} FROM src WHERE ${rows}`,
        (ignore, rows) =>
          `UPDATE ${ignore} dst STRAIGHT_JOIN src ON dst.k = 9 - src.k SET dst.${b} = src.${a} WHERE ${rows}`,
      ];
      await reset();
      for (const form of forms) await check(strict, form('', `src.k + 0 = ${k}`));
      await check(strict, `INSERT INTO dst (k, ${b}) VALUES (40, (SELECT ${a} FROM src WHERE k + 0 = ${k}))`);
      await reset();
      for (const form of forms)
        await ((at + turn) % 2 ? check(lax, form('', 'TRUE')) : check(strict, form('IGNORE', 'TRUE')));
      await check(lax, `INSERT INTO dst (k) SELECT k FROM src ON DUPLICATE KEY UPDATE dst.${b} = src.${a}`);
      await check({ ...lax, db: inLaterBranch(lax.db) }, `INSERT INTO dst (k, ${b}) SELECT k + 50, ${a} FROM one.home`);
      if (to === from) await check(strict, `REPLACE INTO dst (k, ${b}) SELECT k, ${a} FROM src`);
    }
  }
});

await t.test('a quotient keeps its hidden decimals when it is read in an XA branch', async (t) => {
  const { name } = columns.find(({ type }) => type === 'DOUBLE');
  const session = { ...utc.strict, db: inLaterBranch(utc.strict.db) };
  await reset();
  for (const select of [
    'k + 50, k / 7 AS part FROM one.home ORDER BY part',
    'k + 110, k / 700000 AS part FROM one.home ORDER BY part, k DESC LIMIT 2',
    'k + 130, k / 700000 FROM one.home ORDER BY 2, k DESC LIMIT 2',
    'k + 150, k / 7 FROM one.home ORDER BY RAND()',
    'k + 170, SUM(k) OVER (ORDER BY k) / 7 AS part FROM one.home ORDER BY part',
    'k + 70, k / 7 FROM one.home ORDER BY k',
    'k + 90, 1 + k / 3 FROM one.home',
    '49, AVG(k % 4 = 0) FROM one.home WHERE k < 7',
  ])
    await same(t, session, `INSERT INTO dst (k, ${name}) SELECT ${select}`, 'dst', `k, ${name}`);
});

await t.test('a row is found by a key of any type, or by its content', async (t) => {
  for (const { name, type } of keys) {
    const check = (sql) =>
      same(t, local.strict, sql, `by_${name}`, `k, n, ${storedSql(type, 'v')}`, `(${type.slice(0, 30)})`);
    await check(`UPDATE by_${name} SET n = n + 100 WHERE n IN (SELECT k FROM src WHERE k > 1)`);
    // MySQL puts the 64th member of a SET last in an index, but first in a sort.
    if (!type.startsWith("SET('64'")) await check(`UPDATE by_${name} SET n = -n ORDER BY v, k LIMIT 4`);
    await check(`DELETE FROM by_${name} ORDER BY n LIMIT 6`);
  }
  for (const [at, { name, type }] of columns.entries()) {
    const stored = storedSql(type, name);
    const some = `CRC32(${type === 'JSON' ? name : stored}) % 2`;
    const sql = `UPDATE bare SET n = ${at} WHERE ${name} IS NOT NULL AND ${some} IN (SELECT k FROM src WHERE k + 0 = 1)`;
    await same(t, local.strict, sql, 'bare', `k, n <=> ${at}, ${stored}`, `(${type.slice(0, 30)})`);
  }
});
