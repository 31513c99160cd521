import t from 'tap';
import { StatementCache } from '../../../src/router/sql/statement-cache.ts';
import { columnTypes, generateValue } from '../../conformance/generate-tables.ts';
import { seeded } from '../../conformance/random.ts';
import { openRig } from '../../conformance/rig.ts';
import { refusal, startServers } from '../../support/router.ts';
import { openShop } from './shop.ts';

const servers = await startServers(t, 2);
const random = seeded('page');
const shop = await openShop(t, servers);
const invalid = { code: 'SEGMINT_INVALID_ARGUMENT' };

async function allPages(db, sql, params, size, between = undefined) {
  const rows = [];
  let cursor;
  do {
    const page = await db.page(sql, params, { size, cursor });
    if ((page.cursor !== null && page.rows.length !== size) || rows.length > 5000)
      throw new Error(`Bad paging of ${sql}`);
    rows.push(...page.rows);
    ({ cursor } = page);
    await between?.();
  } while (cursor !== null);
  return rows;
}

async function open(t, ddl, columns, rows, rule, some = servers) {
  const rig = await openRig(
    some,
    { ddl: [ddl], tables: { t: { columns, rows } } },
    { t: { shardKey: 'k', shards: 4, ...rule } },
  );
  t.teardown(rig.close);
  return rig;
}

const agrees = async (t, { db, unsplit }, sql, tieBreak, { params = [], size = 7 } = {}) =>
  t.strictSame(await allPages(db, sql, params, size), (await unsplit.query(`${sql}${tieBreak}`, params))[0], sql);

async function examinedByPage(db, sql, params, skipped, size) {
  const examined = async () => {
    const counters = await Promise.all(
      servers.map((server) => server.query("SHOW GLOBAL STATUS LIKE 'Handler_read%'")),
    );
    return counters.flat().reduce((sum, { Value }) => sum + Number(Value), 0);
  };
  const { cursor } = await db.page(sql, params, { size: skipped });
  // The least of three, since the router's polling is counted too, as are the counting and the snapshot's check.
  const counts = [];
  while (counts.length < 3) {
    const idle = await examined();
    await db.query('SELECT k FROM t WHERE FALSE');
    const before = await examined();
    await db.page(sql, params, { size, cursor });
    counts.push({ used: (await examined()) - before, idle: before - idle });
  }
  const least = (part) => Math.min(...counts.map((count) => count[part]));
  return least('used') - least('idle');
}

await t.test('pages follow every type, with NULLs and mixed directions', async (t) => {
  const columns = columnTypes
    .filter(({ family }) => family !== 'opaque')
    .map((type, at) => ({ ...type, name: `c${at}`, nullable: true }));
  const rows = random.times(30, 30, (at) => [
    at,
    random.below(9),
    ...columns.map((column) => generateValue(random, column)),
  ]);
  const ddl = `CREATE TABLE t (id INT PRIMARY KEY, k INT NOT NULL, ${columns.map(({ name, type }) => `${name} ${type} NULL`)})`;
  const rigs = await Promise.all(
    [servers, [servers[0]]].map((some) =>
      open(t, ddl, ['id', 'k', ...columns.map(({ name }) => name)], rows, { acceptUnique: ['PRIMARY'] }, some),
    ),
  );
  for (const { name } of columns) {
    await Promise.all(
      rigs.map(async (rig, at) => {
        const [first, last] = at === 0 ? ['ASC', 'DESC'] : ['DESC', 'ASC'];
        await agrees(
          t,
          rig,
          `SELECT id FROM t ORDER BY ${name} ${last}, ${random.pick(columns).name} ${first}`,
          `, id ${first}`,
        );
        await agrees(t, rig, `SELECT id, ${name} FROM t ORDER BY ${name} ${first}`, `, id ${first}`);
      }),
    );
  }
});

await t.test('pages follow joins, aliases and expressions', async (t) => {
  const size = 50;
  await agrees(t, shop, 'SELECT * FROM orders', ' ORDER BY id', { size });
  await agrees(
    t,
    shop,
    'SELECT id, total * 2 AS twice FROM orders WHERE id < ? OR id > ? ORDER BY twice DESC',
    ', id DESC',
    { size, params: [90, 130] },
  );
  await agrees(
    t,
    shop,
    "SELECT id FROM orders ORDER BY COALESCE(note, 'ö'), placed + INTERVAL 1 DAY DESC",
    ', id DESC',
    { size },
  );
  await agrees(
    t,
    shop,
    'SELECT name, id FROM users LEFT JOIN orders USING (user_id) ORDER BY placed DESC',
    ', users.user_id DESC, id DESC',
    { size },
  );
  await agrees(t, shop, 'SELECT id, title FROM orders JOIN shops USING (shop_id) ORDER BY 2', ', id', { size });
  await agrees(t, shop, 'SELECT id FROM orders WHERE user_id = 3 ORDER BY placed', ', id', { size: 2 });
  const { rows, fields, cursor } = await shop.db.page('SELECT id FROM orders WHERE id < 0', [], { size });
  t.strictSame([rows, fields.map(({ name }) => name), cursor], [[], ['id'], null]);
  t.equal((await shop.db.page('SELECT id FROM orders', [], { size: 240 })).cursor, null, 'no empty last page');
});

await t.test('pages do not fill the cache of statements', async (t) => {
  const parsed = t.capture(StatementCache.prototype, 'parse', StatementCache.prototype.parse);
  for (const key of ['total', 'note', 'placed', 'id * 1e20']) {
    await allPages(shop.db, `SELECT id FROM orders WHERE note IS NOT NULL ORDER BY ${key}`, [], 10);
    t.ok(new Set(parsed().map(({ args }) => args[0])).size <= 5, key);
  }
});

await t.test('a cursor from an earlier release still works', async (t) => {
  const ddl =
    "CREATE TABLE t (k INT PRIMARY KEY, ts TIMESTAMP NULL, d DATE, f FLOAT, e ENUM('b', 'a'), s VARCHAR(9) CHARSET latin1)";
  const rows = [1, 2, 3, 4].map((k) => [k, '2020-01-02 03:04:05', '2020-01-02', 0.1, 'a', 'é']);
  const { db } = await open(t, ddl, ['k', 'ts', 'd', 'f', 'e', 's'], rows);
  const cursor =
    'ARoYidR8Ro7JmJ_Cv1tbInRpbWUiLCIyMDIwLTAxLTAyIDAzOjA0OjA1Il0sWyJ0aW1lIiwiMjAyMC0wMS0wMiJdLFsibnVtYmVyIiwiMC4xMDAwMDAwMDE0OTAxMTYxMiJdLFsibnVtYmVyIiwiMiJdLFsibGF0aW4xIiwiw6kiXSxbInV0ZjhtYjQiLCLDg8KpIl0sWyJudW1iZXIiLCIwLjIwMDAwMDAwMjk4MDIzMjI0Il0sWyJ0aW1lIiwiMjAyMC0wMS0wMiJdLFsibnVtYmVyIiwiMiJdXQ';
  const sql = 'SELECT k FROM t ORDER BY ts, d, f, e, s, LOWER(s), f * 2, DATE(ts), k';
  t.strictSame((await db.page(sql, [], { size: 9, cursor })).rows, [{ k: 3 }, { k: 4 }]);
});

await t.test('pages work when the shards name an index differently', async (t) => {
  const rows = random.times(20, 20, (k) => [k, random.below(5)]);
  const rig = await open(t, 'CREATE TABLE t (k INT PRIMARY KEY, n INT, KEY by_n (n))', ['k', 'n'], rows, {});
  await agrees(t, rig, 'SELECT k FROM t ORDER BY n DESC', ', k DESC');
  await servers[1].query(
    'ALTER TABLE t_3 RENAME INDEX by_n TO by_n_3',
    [],
    new URL(rig.config.sources.b).pathname.slice(1),
  );
  await agrees(t, rig, 'SELECT k FROM t ORDER BY n DESC', ', k DESC');
});

await t.test('a primary key that repeats across shards loses no row', async (t) => {
  const { db } = await open(t, 'CREATE TABLE t (id INT PRIMARY KEY, k INT NOT NULL)', [], [], {
    acceptUnique: ['PRIMARY'],
  });
  await db.query('INSERT INTO t VALUES (1, 0), (1, 1), (1, 2), (2, 0)');
  t.same(
    (await allPages(db, 'SELECT * FROM t', [], 1)).map(({ k }) => k),
    [0, 1, 2, 0],
  );
});

await t.test('a list of keys is read key by key', async (t) => {
  const ddl =
    'CREATE TABLE t (id INT, k VARCHAR(9), g INT NOT NULL, at DATETIME(6), PRIMARY KEY (id, k), KEY (k, at), KEY (g, at))';
  const rows = random.times(6000, 6000, (id) => [
    id,
    `key${id % 50}`,
    id % 40,
    id % 97 ? `2024-01-01 00:00:00.${random.below(3000)}` : null,
  ]);
  const rig = await open(t, ddl, ['id', 'k', 'g', 'at'], rows, {});
  const keys = random.times(40, 40, (at) => `key${at}`);
  const few = 'AND id < 300 ORDER BY at';
  for (const size of [9, 60]) {
    await agrees(t, rig, `SELECT id FROM t WHERE k IN (?) ${few} DESC`, ', id DESC', {
      size,
      params: [[...keys, 'KEY1', 'key2 ', 'none']],
    });
  }
  await agrees(t, rig, `SELECT id FROM t WHERE g IN (?) ${few}`, ', id', {
    size: 5,
    params: [[1, '01', 2, 3, 4, 5, 6, 7, 8]],
  });

  // By `g`, each of four shards gives two rows, which are read again from the union and after the sort.
  // MySQL also counts the read that finds the end.
  for (const [column, list, skipped, size, most] of [
    ['k', keys, 2000, 20, keys.length * 21],
    ['g', [7], 120, 1, 4 * 2 * 3 + 1],
  ]) {
    const sql = `SELECT * FROM t WHERE ${column} IN (?) ORDER BY at DESC`;
    const rows = await examinedByPage(rig.db, sql, [list], skipped, size);
    t.ok(rows <= most, `a deep page by ${column} examines ${rows} rows`);
  }
});

await t.test('a shard reads its index in order, though the shard key breaks ties between shards', async (t) => {
  const ddl = 'CREATE TABLE t (id INT PRIMARY KEY, k INT NOT NULL, at INT NOT NULL, note TEXT, KEY (at))';
  const rows = random.times(4000, 4000, (id) => [id, id % 50, random.below(3000)]);
  const rig = await open(t, ddl, ['id', 'k', 'at'], rows, { acceptUnique: ['PRIMARY'] });
  const sql = 'SELECT * FROM t ORDER BY at DESC';
  const examined = await examinedByPage(rig.db, sql, [], 1000, 10);
  t.ok(examined < 200, `a deep page examines ${examined} rows`);
  await agrees(t, rig, sql, ', id DESC', { size: 700 });
});

await t.test('rows that stay put come exactly once while others change', async (t) => {
  const rows = random.times(200, 200, (id) => [id, id % 20, random.below(30)]);
  const { db } = await open(
    t,
    'CREATE TABLE t (id INT, k INT, n INT, PRIMARY KEY (id, k), KEY (k, n))',
    ['id', 'k', 'n'],
    rows,
    {},
  );
  let next = 1000;
  const churn = async () => {
    await db.query('INSERT INTO t VALUES (?)', [[next++, random.below(20), random.below(30)]]);
    await db.query('DELETE FROM t WHERE id = ?', [100 + random.below(100)]);
  };
  for (const where of ['', `WHERE k IN (${[...Array(20).keys()]})`]) {
    const ids = (await allPages(db, `SELECT id FROM t ${where} ORDER BY n DESC`, [], 6, churn)).map(({ id }) => id);
    t.equal(new Set(ids).size, ids.length);
    t.equal(ids.filter((id) => id < 100).length, 100);
  }
});

await t.test('a damaged cursor, or one from another query, is refused', async (t) => {
  const { db } = shop;
  const sql = 'SELECT id FROM orders WHERE id > ? ORDER BY note DESC';
  const { cursor } = await db.page(sql, [1], { size: 3 });
  const flips = [...cursor].map(
    (letter, at) => cursor.slice(0, at) + (letter === 'A' ? 'B' : 'A') + cursor.slice(at + 1),
  );
  for (const damaged of [...flips, cursor.slice(0, -1), `${cursor}=`, '', 7, {}])
    await t.rejects(db.page(sql, [1], { size: 3, cursor: damaged }), invalid);
  await t.rejects(db.page(sql, [2], { size: 3, cursor }), invalid);
  await t.rejects(db.page(sql.replace('DESC', 'ASC'), [1], { size: 3, cursor }), invalid);
  for (const size of [0, 1.5, '3', 10_001, undefined]) await t.rejects(db.page(sql, [1], { size }), invalid);
});

await t.test('what has no strict order is refused', async (t) => {
  for (const [sql, message] of [
    ['SELECT id FROM orders LIMIT 3', /LIMIT/],
    ['SELECT note FROM orders GROUP BY note', /GROUP BY/],
    ['SELECT DISTINCT note FROM orders', /DISTINCT/],
    ['SELECT id FROM orders ORDER BY RAND()', /function/],
    ['SELECT id FROM orders ORDER BY total / 3', /quotient/],
    ['SELECT id FROM orders UNION SELECT 1', /UNION/],
    ["SELECT id FROM orders ORDER BY CONCAT(REPEAT('x', 2000), id)", /255 characters/],
  ]) {
    await t.rejects(shop.db.page(sql, [], { size: 3 }), refusal(message));
  }
  await t.rejects(shop.db.page('SELECT id FROM orders ORDER BY nothing', [], { size: 3 }), {
    code: 'ER_BAD_FIELD_ERROR',
  });
  const { db } = await open(t, 'CREATE TABLE t (k INT NOT NULL)', [], [], {});
  await t.rejects(db.page('SELECT k FROM t', [], { size: 3 }), refusal(/no primary key/));
});

await t.test('the hour that comes twice when clocks go back keeps its order', async (t) => {
  const [autumn, zone] = [1_730_000_000, 'Shifting'];
  for (const server of servers) {
    const sql = `INSERT INTO time_zone VALUES (1, 'N'); INSERT INTO time_zone_name VALUES ('${zone}', 1);
      INSERT INTO time_zone_transition_type VALUES (1, 0, 7200, 1, 'S'), (1, 1, 3600, 0, 'W');
      INSERT INTO time_zone_transition VALUES (1, 1, 0), (1, ${autumn}, 1); SET GLOBAL time_zone = '${zone}'`;
    await server.query(sql, [], 'mysql');
  }
  const keys = [...Array(32).keys()];
  const instantOf = (k) => autumn + (16 - k) * 700;
  for (const some of [servers, [servers[0]]]) {
    const ddl = 'CREATE TABLE t (k INT PRIMARY KEY, at TIMESTAMP NULL, note CHAR(1), KEY (note, at))';
    const { db, config } = await open(t, ddl, [], [], {}, some);
    for (const k of keys) {
      const insert = `SET time_zone = '+00:00'; INSERT INTO t_${k % 4} VALUES (${k}, FROM_UNIXTIME(${instantOf(k)}), 'x')`;
      const at = k % some.length;
      await some[at].query(insert, [], new URL(config.sources['ab'[at]]).pathname.slice(1));
    }
    for (const sql of ['SELECT k FROM t ORDER BY at DESC', 'SELECT k FROM t ORDER BY note, at DESC']) {
      t.strictSame(
        (await allPages(db, sql, [], 1)).map(({ k }) => k),
        keys,
        sql,
      );
    }

    const column = async (sql, from = db) => (await from.query({ sql, rowsAsArray: true }))[0].map(([n]) => Number(n));
    for (const [sql, wanted] of [
      ['SELECT k FROM t ORDER BY at DESC', keys],
      ['SELECT k, at AS latest FROM t ORDER BY latest DESC LIMIT 14', keys.slice(0, 14)],
      ['SELECT * FROM t ORDER BY note, 2 DESC LIMIT 12, 4', keys.slice(12, 16)],
      ["SELECT k FROM t WHERE note = 'x' ORDER BY at DESC LIMIT 14", keys.slice(0, 14)],
      ['SELECT k FROM (SELECT * FROM t) d ORDER BY at DESC', keys],
      ['SELECT t.k FROM t JOIN t u ON u.k = t.k + 0 ORDER BY t.at DESC LIMIT 14', keys.slice(0, 14)],
      ['SELECT ROW_NUMBER() OVER (ORDER BY at DESC) - 1 FROM t ORDER BY k', keys],
      ['SELECT UNIX_TIMESTAMP(at) FROM t ORDER BY note, k', keys.map(instantOf)],
    ])
      t.strictSame(await column(sql), wanted, sql);

    const session = await db.getConnection();
    for (const own of ['+08:00', zone]) {
      await session.query('SET time_zone = ?', [own]);
      t.strictSame(await column('SELECT k FROM t ORDER BY at DESC', session), keys, `in the session's zone ${own}`);
    }
    session.release();
  }
});
