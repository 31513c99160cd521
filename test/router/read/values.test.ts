import fc from 'fast-check';
import t from 'tap';
import { thresholds } from '../../../src/router/plan/select/thresholds.ts';
import { collect } from '../../conformance/judge.ts';
import { openRig } from '../../conformance/rig.ts';
import { jsonColumns, laxSession, storedSql, summerZone, valueSamples } from '../../mysql/value-samples.ts';
import { startServers } from '../../support/router.ts';

const seed = Number(process.env.SEED ?? 1);
const [server] = await startServers(t, 1);
await server.query(`${summerZone.install}; SET GLOBAL time_zone = '${summerZone.name}'`);
const count = 16;
const shards = 4;

const columns = valueSamples.map((sample, at) => ({ ...sample, name: `c${at}` }));
const samples = columns.map(({ values }) => [...fc.sample(values, { seed, numRuns: count - 1 }), 'NULL']);
const odd = ["'1980-06-00'", "'0000-00-00'", "'2020-02-30'", "'1980-06-01'", "'1980-00-00'", "'1980-06-00'"];
const rows = Array.from({ length: count }, (_, k) => [
  k,
  `'${'bca'[k % 3]}'`,
  odd[k % 6],
  ...samples.map((each) => each[k]),
]);
const ddl = [
  `CREATE TABLE t (k INT PRIMARY KEY, s VARCHAR(9), d DATE, ${columns.map(({ name, type }) => `${name} ${type} NULL`)})`,
];

/** The rows are put in past the router, under a mode that lets any of them in. */
async function open(servers) {
  const rig = await openRig(servers, { ddl, tables: {} }, { t: { shardKey: 'k', shards } });
  t.teardown(rig.close);
  const load = (database, table, some) =>
    server.query(
      `SET ${laxSession}; DROP TABLE IF EXISTS json_columns; ${jsonColumns};
      INSERT IGNORE INTO ${table} VALUES ${some.map((row) => `(${row})`)}`,
      undefined,
      database,
    );
  await load(rig.databases[1], 't', rows);
  for (let shard = 0; shard < shards; shard++) {
    const [{ source, tables }] = (await rig.db.explain('SELECT 1 FROM t WHERE k = ?', [shard])).steps;
    const own = rows.filter((_, k) => k % shards === shard);
    await load(new URL(rig.config.sources[source]).pathname.slice(1), tables[0], own);
  }
  return rig;
}
const rigs = [await open([server, server]), await open([server])];

const request = (sql) => ({ sql, rowsAsArray: true, typeCast: false });
const shown = (found) => found.map((row) => row.map((bytes) => bytes?.toString('latin1') ?? null));
const ways = {
  query: async (db, sql) => (await db.query(request(sql)))[0],
  stream: (db, sql) => collect(db.stream(request(sql))),
  async page(db, sql) {
    const found = [];
    for (let cursor; cursor !== null && found.length <= count;) {
      const page = await db.page(request(sql), [], { size: 3, cursor });
      found.push(...page.rows);
      ({ cursor } = page);
    }
    return found;
  },
};

async function agrees(t, sql, names = ['query', 'stream'], unsplitSql = sql) {
  const sorted = (found) => (sql.includes('ORDER BY') ? shown(found) : shown(found).sort());
  const wanted = sorted(await ways.query(rigs[0].unsplit, unsplitSql));
  for (const name of names) {
    const found = await Promise.all(rigs.map(({ db }) => ways[name](db, sql)));
    t.strictSame(found.map(sorted), [wanted, wanted], `${name}: ${sql.slice(0, 200)}`);
  }
}

await t.test('the statements below take the paths that they are meant for', async (t) => {
  const planOf = async (sql) => (await rigs[0].db.explain(sql)).plan;
  t.equal(await planOf('SELECT k, c0 FROM t ORDER BY k'), 'merge');
  t.equal(await planOf('SELECT k, c0 FROM t ORDER BY s, k'), 'combine');
  t.equal(await planOf('SELECT a.k FROM t a JOIN t b ON a.c0 = b.c0'), 'gather');
});

for (const { name, type, key } of columns) {
  await t.test(type.slice(0, 40), async (t) => {
    const items = `k, ${name}, ${storedSql(type, name)}`;
    await agrees(t, `SELECT ${items} FROM t ORDER BY k`);
    await agrees(t, `SELECT ${items} FROM t ORDER BY s, k`);
    await agrees(t, `SELECT k, ${name} FROM t WHERE k > 0 ORDER BY k LIMIT 14`, ['query']);
    if (!key) return;
    await agrees(t, `SELECT k, ${name} FROM t ORDER BY ${name}, k`);
    for (const way of ['ASC', 'DESC']) {
      const by = (term) => `SELECT k, ${name} FROM t ORDER BY ${term} ${way}, k ${way}`;
      await agrees(t, by(name), ['page'], by(type.startsWith('SET') ? `${name} | 0` : name));
    }
    // Which of these a server's own join calls equal depends on its plan.
    if (/^(FLOAT|DOUBLE)/.test(type)) return;
    await agrees(t, `SELECT a.k, b.k, b.${name} FROM t a JOIN t b ON a.${name} = b.${name} WHERE a.k < 9`, ['query']);
  });
}

await t.test(
  "an ENUM, a SET or JSON that is only shown takes one query of a source, and keeps one table's field",
  async (t) => {
    // So short a page would not be read by a union.
    const usual = { ...thresholds };
    t.teardown(() => void Object.assign(thresholds, usual));
    thresholds.mostRowsApart = 0;
    const names = columns.filter(({ type }) => /^(ENUM|SET|JSON)/.test(type)).map(({ name }) => name);
    const sql = `SELECT k, ${names} FROM t WHERE k > ? ORDER BY k LIMIT 14`;
    const outcome = async (db, via) => {
      const [found, fields] = await db[via]({ sql, rowsAsArray: true }, [0]);
      return [
        found,
        fields.map(({ name, columnType, flags, characterSet }) => [name, columnType, flags, characterSet]),
      ];
    };
    for (const [at, { db, unsplit }] of rigs.entries()) {
      t.equal((await db.explain(sql, [0])).steps.length, 2 - at);
      for (const via of ['query', 'execute']) t.strictSame(await outcome(db, via), await outcome(unsplit, via), via);
    }
    for (const name of names.filter((each) => columns.find((column) => column.name === each).key)) {
      await agrees(t, `SELECT k, ${name} AS e FROM t WHERE k > 0 ORDER BY e + 0, k`, ['query']);
      await agrees(t, `SELECT k, ${name} FROM t WHERE k > 0 ORDER BY 2, k`, ['query']);
    }
  },
);

await t.test('dates that the mode forbids are read as they are stored', async (t) => {
  for (const sql of [
    'SELECT k, d FROM t ORDER BY s, k LIMIT 9',
    'SELECT k, d FROM t ORDER BY d, k LIMIT 9',
    'SELECT k, d FROM t LIMIT 7',
    'SELECT a.k, a.d, b.d FROM t a JOIN t b ON a.k = b.k + 1',
    'SELECT MIN(d), MAX(d), SUM(MONTH(d)) FROM t WHERE k % 6 <> 1',
    'SELECT k, MIN(d), MAX(d) FROM t GROUP BY k ORDER BY k',
    'SELECT k, YEAR(d) FROM t WHERE k < 6 UNION ALL SELECT k, MONTH(d) FROM t WHERE k > 9',
    'SELECT k, CONCAT(d) FROM t WHERE k < 6 UNION SELECT k, CONCAT(d) FROM t WHERE k > 9',
    // The mode still judges the dates that the statement makes.
    'SELECT k, d, DATE(d), CAST(d AS DATETIME) FROM t ORDER BY k LIMIT 9',
    'SELECT k, d, DATE(d) FROM t ORDER BY s, k',
    'SELECT k, d, DATE(d) FROM t ORDER BY k',
    "SELECT k, d, YEAR(CONCAT('2020-00-0', LENGTH(s))), MONTH('2020-06-00') FROM t ORDER BY k LIMIT 9",
  ])
    await agrees(t, sql);
  await agrees(t, 'SELECT k, d, DATE(d) FROM t ORDER BY d, k', ['page']);
});
