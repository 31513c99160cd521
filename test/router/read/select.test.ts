import { readFileSync } from 'node:fs';
import t from 'tap';
import { createRouter } from '../../../src/router/index.ts';
import { collect, judge } from '../../conformance/judge.ts';
import { seeded } from '../../conformance/random.ts';
import { openRig } from '../../conformance/rig.ts';
import { isMariaDb } from '../../support/mysql.ts';
import { memoryIds, refusal, startServers } from '../../support/router.ts';
import { openShop } from './shop.ts';

const servers = await startServers(t, 2);
// A line that starts with a server's name is for that server alone.
const statements = readFileSync(new URL('statements.sql', import.meta.url), 'utf8')
  .trim()
  .split('\n')
  .filter((line) => !line.startsWith(isMariaDb ? 'mysql: ' : 'mariadb: '))
  .map((line) => line.replace(/^\w+: /, ''));
const shop = await openShop(t, servers);
const { db, unsplit } = shop;
const lockRefused = { errno: isMariaDb ? 1205 : 3572 };

const agrees = async (t, rig, sql, more = {}) =>
  t.strictSame(await judge(rig, { sql, ...more }), { verdict: 'right' }, `${more.via ?? 'query'}: ${sql}`);

await t.test('every kind of SELECT agrees with unsplit tables', async (t) => {
  const oneSource = await openShop(t, [servers[0]]);
  for (const [at, sql] of statements.entries()) {
    const via = sql.includes('information_schema') ? 'stream' : ['execute', 'transaction', 'stream'][at % 3];
    await Promise.all([agrees(t, shop, sql), agrees(t, oneSource, sql)]);
    // Beside the first, it would skip the rows that that one locks.
    await agrees(t, shop, sql, { via });
  }
});

await t.test('rows that are fetched by their primary keys come in that order', async (t) => {
  for (const sql of [
    'SELECT id, note FROM orders WHERE id IN (40, 3, 17, 99, 8, 21)',
    'SELECT total AS id FROM orders o WHERE (o.id = 9) OR (o.id = 2) OR (o.id = 30) OR (o.id = 5) FOR UPDATE',
    'SELECT * FROM users WHERE user_id IN (7, 6, 5, 4, 3, 2, 1) -- all shards',
  ]) {
    const [wanted] = await unsplit.query(sql);
    t.strictSame((await db.query(sql))[0], wanted, sql);
    t.strictSame(await collect(db.stream(sql)), wanted, `stream: ${sql}`);
  }
});

await t.test('parameters and mistakes act as on one table', async (t) => {
  for (const via of ['query', 'execute']) {
    const sql = 'SELECT id, ? AS tag FROM orders WHERE total > ? AND note <> ? ORDER BY note, id LIMIT ?, ?';
    await agrees(t, shop, sql, { via, params: ["it's ?", 10, 'zoo', 2, 3] });
    await agrees(t, shop, 'SELECT SUM(IF(id > ?, 1, 0)) FROM orders GROUP BY shop_id HAVING COUNT(*) > ?', {
      via,
      params: [100, 30],
    });
  }
  await agrees(t, shop, 'SELECT note, id FROM orders ORDER BY ? DESC LIMIT 3', { params: [2] });
  for (const sql of [
    'SELECT nothing FROM orders',
    'SELECT id FROM orders ORDER BY 9 LIMIT 1',
    'SELECT id FROM orders WHERE SUM(total) > 1',
    'SELECT COUNT(*) FROM orders GROUP BY 1',
    'SELECT SUM(COUNT(*)) FROM orders',
    'SELECT shop_id FROM orders, shops',
    'SELECT o.user_id FROM orders o JOIN items i ON i.user_id = o.user_id ORDER BY user_id + 1',
    'SELECT (SELECT id FROM orders)',
    'SELECT * FROM orders, missing',
  ]) {
    const code = await unsplit.query(sql).catch((error) => error.code);
    await t.rejects(db.query(sql), { code }, sql);
  }
  for (const ranking of [
    "SELECT id, MATCH (note) AGAINST ('rush') FROM orders",
    "SELECT id FROM orders WHERE MATCH (note) AGAINST ('rush') LIMIT 3",
    "SELECT id FROM orders WHERE MATCH (note) AGAINST ('rush' WITH QUERY EXPANSION) ORDER BY id",
  ])
    await t.rejects(db.query(ranking), refusal(/MATCH that ranks rows/), ranking);
  await t.rejects(db.query('SELECT DEFAULT(secret) FROM orders'), refusal(/DEFAULT/));
  await t.rejects(db.query('VALUES ((SELECT COUNT(*) FROM orders), 2)'), refusal(/first row of a VALUES/));
});

await t.test('execute takes a date as a DATETIME', async (t) => {
  for (const date of [new Date(2021, 1, 2), new Date(2021, 1, 2, 3, 4, 5, 60)]) {
    await agrees(t, shop, 'SELECT ?', { via: 'execute', params: [date] });
    const sql = 'SELECT ?, MAX(GREATEST(placed, ?)), COUNT(*) FROM orders WHERE placed < ? AND LENGTH(?) = 19';
    await agrees(t, shop, sql, { via: 'execute', params: Array(4).fill(date) });
  }
  const rows = ['2021-02-02', '2021-2-2', '20210202', '2021/02/02', '2021-02-02 00:00:00'].map((day) => [day]);
  const fixture = { ddl: ['CREATE TABLE t (day VARCHAR(20) PRIMARY KEY)'], tables: { t: { columns: ['day'], rows } } };
  const rig = await openRig(servers, fixture, { t: { shardKey: 'day', shards: 4 } });
  t.teardown(rig.close);
  await agrees(t, rig, 'SELECT COUNT(*) FROM t WHERE day = ?', { via: 'execute', params: [new Date(2021, 1, 2)] });
});

await t.test('a sum keeps the digits that its terms do not show', async (t) => {
  const rows = [1, 2, 3, 4, 5].map((id) => [id, 9999.999, id + 0.25]);
  const ddl = ['CREATE TABLE t (id INT PRIMARY KEY, f FLOAT(7,3), d DOUBLE(8,2))'];
  const fixture = { ddl, tables: { t: { columns: ['id', 'f', 'd'], rows } } };
  const rig = await openRig(servers, fixture, { t: { shardKey: 'id', shards: 4 } });
  t.teardown(rig.close);
  for (const term of ['f', 'd * d', 'd * 1.37', 'd * id']) await agrees(t, rig, `SELECT AVG(${term}) FROM t`);
});

await t.test('times act as the same numbers', async (t) => {
  const rows = [1, 2, 3, 4, 5].map((id) => [id, `${id % 2 ? '-' : ''}0${id}:11:21`, `0${id}:00:00.125`]);
  const ddl = ['CREATE TABLE t (id INT PRIMARY KEY, whole TIME, fine TIME(3))'];
  const fixture = { ddl, tables: { t: { columns: ['id', 'whole', 'fine'], rows } } };
  const rig = await openRig([servers[0]], fixture, { t: { shardKey: 'id', shards: 4 } });
  t.teardown(rig.close);
  await agrees(t, rig, 'SELECT STD(whole), SUM(SIGN(whole)) FROM t');
  await agrees(t, rig, 'SELECT whole + 0e0 FROM t ORDER BY id');
  await agrees(t, rig, "SELECT SUM(fine) FROM t UNION ALL SELECT 'text'");
});

await t.test('a star treats an invisible shared column as the server does', async (t) => {
  const ddl = ['CREATE TABLE a (k INT INVISIBLE, x INT)', 'CREATE TABLE b (k INT, y INT)'];
  const rule = { shardKey: 'k', shards: 2 };
  const rig = await openRig(servers, { ddl, tables: {} }, { a: rule, b: rule });
  t.teardown(rig.close);
  for (const join of ['JOIN', 'RIGHT JOIN']) await agrees(t, rig, `SELECT * FROM a ${join} b USING (k)`);
});

await t.test('a statement reads the clock once', async (t) => {
  const [rows] = await db.query('SELECT NOW(6) AS now FROM orders');
  t.equal(new Set(rows.map(({ now }) => now)).size, 1);
});

// Written with RIGHT JOIN, one MariaDB table gives NULL for the list of all.
await t.test('a ROLLUP lists the rows of an outer join', async (t) => {
  const sql = (join) =>
    `SELECT s.shop_id, GROUP_CONCAT(id ORDER BY id) FROM orders ${join} shops s ON id = s.shop_id WHERE total > 0 GROUP BY 1 WITH ROLLUP`;
  const byId = (join) => sql(join).replace('s.shop_id', 'id');
  for (const form of [sql, byId])
    t.strictSame((await db.query(form('RIGHT JOIN')))[0], (await unsplit.query(form('JOIN')))[0]);
});

await t.test('a merge is limited in bytes', async (t) => {
  const small = await openShop(t, servers, { maxGatheredBytes: 5000 });
  const tooLong = refusal(/5000 bytes.*maxGatheredBytes/);
  for (const typeCast of [true, false, (_, next) => next()]) {
    for (const method of ['query', 'execute']) {
      const run = (pool, sql) => pool[method]({ sql, typeCast }).then(([rows]) => rows);
      await t.rejects(run(small.db, 'SELECT id FROM orders'), tooLong);
      await t.rejects(run(small.db, "SELECT REPEAT('x', 3000) FROM orders WHERE id < 3 ORDER BY id"), tooLong);
      const fits = 'SELECT id, placed FROM orders WHERE id < 40 ORDER BY id';
      t.strictSame(await run(small.db, fits), await run(unsplit, fits));
    }
  }
  await t.rejects(small.db.query("SELECT JSON_ARRAY(REPEAT('x', 3000)) FROM orders WHERE id < 3"), tooLong);
  await agrees(t, small, 'SELECT id FROM orders', { via: 'stream' });
});

await t.test('rows take the shape that the caller asks for', async (t) => {
  const typeCast = (field, next) => (field.type === 'NEWDECIMAL' ? `$${field.string()}` : next());
  for (const options of [
    {},
    { nestTables: true },
    { nestTables: '_' },
    { typeCast },
    { typeCast: false },
    { dateStrings: false },
  ]) {
    for (const sql of [
      'SELECT id, total, placed, 1 + 1 FROM orders o ORDER BY placed, id LIMIT 3',
      'SELECT id, total, placed FROM orders ORDER BY note, id LIMIT 3',
      'SELECT * FROM orders o JOIN users u ON u.user_id = o.user_id ORDER BY id LIMIT 3',
    ]) {
      const [wanted] = await unsplit.query({ sql, ...options });
      t.strictSame((await db.query({ sql, ...options }))[0], wanted);
      t.strictSame(await collect(db.stream({ sql, ...options })), wanted);
      t.strictSame((await db.page({ sql: sql.replace(' LIMIT 3', ''), ...options }, [], { size: 3 })).rows, wanted);
    }
  }
});

await t.test('work is pushed down, and gathering past the limit is refused', async (t) => {
  const small = await openShop(t, servers, { maxGatheredRows: 60 });
  for (const [plan, sql] of [
    ['merge', 'SELECT * FROM orders'],
    ['merge', 'SELECT * FROM orders JOIN users USING (user_id) JOIN lands USING (land) ORDER BY total'],
    ['merge', 'SELECT id FROM orders o WHERE EXISTS (SELECT 1 FROM items i WHERE i.user_id = o.user_id)'],
    ['merge', 'SELECT id FROM orders WHERE user_id IN (SELECT user_id FROM items WHERE qty > 1)'],
    ['merge', 'SELECT user_id, STD(total) FROM orders GROUP BY user_id'],
    ['combine', 'SELECT id FROM orders ORDER BY note, id LIMIT 5, 5'],
    ['combine', 'SELECT YEAR(placed), AVG(total), MAX(note), COUNT(DISTINCT status) FROM orders GROUP BY 1'],
    ['combine', 'SELECT DISTINCT status FROM orders'],
    ['combine', 'SELECT placed, AVG(total) FROM orders GROUP BY placed ORDER BY placed DESC LIMIT 2, 3'],
    ['combine', 'SELECT COUNT(*), SUM(t) FROM (SELECT total AS t, 1 AS one FROM orders WHERE total > 3) sub'],
    [
      'combine',
      'SELECT DISTINCT d.o_id, total FROM (SELECT id o_id, total, qty FROM orders LEFT JOIN items USING (user_id)) d ORDER BY total, o_id LIMIT 5',
    ],
    ['merge', 'SELECT * FROM (SELECT id, status FROM orders) t WHERE id > 9 ORDER BY status, id LIMIT 4'],
    ['gather', 'SELECT EXISTS (SELECT * FROM orders WHERE total > 3)'],
    ['gather', 'SELECT item_id FROM items WHERE order_id IN (SELECT id FROM orders WHERE total > 88)'],
    ['gather', 'SELECT item_id FROM items WHERE EXISTS (SELECT 1 FROM orders WHERE id = order_id AND total > 88)'],
    ['gather', 'SELECT * FROM (SELECT id FROM orders ORDER BY total, id LIMIT 3) o LEFT JOIN items ON o.id = order_id'],
    ['gather', 'SELECT id FROM orders WHERE total > 85 AND total > (SELECT AVG(total) FROM orders)'],
    ['gather', 'SELECT * FROM orders o LEFT JOIN items i ON i.order_id = o.id WHERE o.user_id = 3'],
    ['gather', 'SELECT id, (SELECT SUM(qty) FROM items WHERE order_id = id) FROM orders ORDER BY total, id LIMIT 2'],
  ]) {
    t.equal((await small.db.explain(sql)).plan, plan, sql);
    await agrees(t, small, sql);
  }
  const ranked = 'SELECT id, RANK() OVER (ORDER BY total) FROM orders';
  await t.rejects(small.db.query(ranked), refusal(/more than 60 rows/));
  await agrees(t, small, `${ranked} WHERE id <= 60`);
  await t.rejects(small.db.query(`${ranked} WHERE id <= 61`), refusal(/more than 60 rows/));
  await agrees(t, small, ranked, { via: 'stream' });
});

await t.test('a transaction reads its own writes, and locks what it selects', async (t) => {
  const connection = await db.getConnection();
  await connection.beginTransaction();
  await connection.query("UPDATE orders SET total = 1000, note = 'aaa' WHERE id IN (1, 2, 3, 4, 5)");
  await connection.query("UPDATE parts SET brand = 'new'");
  const sql = "SELECT SUM(total = 1000 AND brand = 'new') AS n FROM orders JOIN parts ON part = id";
  t.same((await connection.query(sql))[0], [{ n: 5 }]);
  t.same(await collect(connection.stream(sql)), [{ n: 5 }]);
  t.same((await connection.page('SELECT note FROM orders WHERE note > ? ORDER BY note', [''], { size: 1 })).rows, [
    { note: 'aaa' },
  ]);
  t.same((await db.query(sql))[0], [{ n: 0 }]);
  const [locked] = await connection.query('SELECT user_id FROM users ORDER BY name LIMIT 4 FOR UPDATE');
  for (const { user_id } of locked) {
    await t.rejects(db.query('SELECT 1 FROM users WHERE user_id = ? FOR UPDATE NOWAIT', [user_id]), lockRefused);
  }
  await connection.end();
});

await t.test('a CTE that is used twice has the same rows each time', async (t) => {
  const sql = 'WITH c AS (SELECT id, RAND() r FROM orders) SELECT COUNT(*) FROM c JOIN c d USING (id, r)';
  if (!isMariaDb) await t.rejects(db.query(sql), refusal(/CTE used twice.*RAND/));
  const twice =
    'WITH c AS (SELECT id, ? AS n FROM orders WHERE id < ?) SELECT * FROM c JOIN c d USING (id) WHERE id > ?';
  for (const via of ['query', 'execute']) await agrees(t, shop, twice, { via, params: ['x', 9, 4] });
});

await t.test('large documents are sorted, and columns keep their types', async (t) => {
  const rows = [1, 2, 3, 4, 5].map((k) => [k, k % 2, 'a', JSON.stringify(`${k}`.repeat(400_000)), '2020-01-02']);
  const ddl = ['CREATE TABLE t (k INT PRIMARY KEY, paid BOOLEAN, s VARCHAR(600), j JSON, ts TIMESTAMP NULL)'];
  const fixture = { ddl, tables: { t: { columns: ['k', 'paid', 's', 'j', 'ts'], rows } } };
  const rig = await openRig(servers, fixture, { t: { shardKey: 'k', shards: 4 } });
  t.teardown(rig.close);
  for (const via of ['query', 'stream']) await agrees(t, rig, 'SELECT j FROM t ORDER BY k LIMIT 2', { via });
  await agrees(t, rig, 'SELECT j FROM t WHERE k IN (SELECT paid + 1 FROM t) LIMIT 9');
  await agrees(t, rig, 'SELECT j FROM t LIMIT 2');
  await agrees(t, rig, 'SELECT s FROM t');
  if (!isMariaDb) await agrees(t, rig, "SELECT CAST(ts AT TIME ZONE '+00:00' AS DATETIME) FROM t ORDER BY s");
  for (const rest of ['', 'ORDER BY k', 'GROUP BY paid'])
    t.equal((await rig.db.query(`SELECT paid FROM t ${rest}`))[1][0].columnLength, 1, 'drivers see a boolean');
});

await t.test('columns are defined as one table defines them', async (t) => {
  const rows = [1, 2, 3, 4, 5].map((k) => [k, k % 2, `text ${k}`, k]);
  const ddl = ['CREATE TABLE t (k INT PRIMARY KEY, paid BOOLEAN NOT NULL, s VARCHAR(600), n INT(5))'];
  const fixture = { ddl, tables: { t: { columns: ['k', 'paid', 's', 'n'], rows } } };
  const rig = await openRig(servers, fixture, { t: { shardKey: 'k', shards: 4 } });
  t.teardown(rig.close);
  const names = ['name', 'orgName', 'table', 'orgTable', 'columnType', 'columnLength', 'flags', 'decimals'];
  const definitions = (fields) => fields.map((field) => names.map((name) => field[name]));
  const typeCast = (field, next) => `${field.table}.${field.name} ${field.type}(${field.length}) ${next()}`;
  for (const sql of [
    'SELECT * FROM t ORDER BY k',
    'SELECT x.*, CONCAT(s, k) AS paid FROM t x ORDER BY s',
    'SELECT a.paid, b.n, b.s FROM t a JOIN t b ON a.k = b.n + 1 WHERE a.k = 2',
    'SELECT COUNT(*), SUM(n), AVG(n) * 100, MAX(n) FROM t',
  ]) {
    for (const method of ['query', 'execute']) {
      const [[found, fields], [wanted, own]] = await Promise.all(
        [rig.db, rig.unsplit].map((pool) => pool[method]({ sql, typeCast })),
      );
      t.strictSame([found, definitions(fields)], [wanted, definitions(own)], `${method}: ${sql}`);
    }
  }
  const sql = 'SELECT * FROM t ORDER BY k';
  const [wanted, fields] = await rig.unsplit.query({ sql, typeCast });
  const page = await rig.db.page({ sql, typeCast }, [], { size: 9 });
  t.strictSame([page.rows, definitions(page.fields)], [wanted, definitions(fields)]);
  t.strictSame(await collect(rig.db.stream({ sql, typeCast })), wanted);
  t.equal((await rig.db.explain(sql)).steps.length, 2, 'one query for each source');
  for (const rest of ['WHERE k = 9', 'WHERE k > 9', 'WHERE k > 9 ORDER BY k', 'ORDER BY k', 'ORDER BY s']) {
    const batches = [];
    const rows = (_, columns) => void batches.push(columns.map(({ facts }) => facts.name));
    await rig.db.sessions.borrow(({ session }) =>
      session.stream({ sql: `SELECT s, n FROM t ${rest}` }, { format: 'text packets', rows, end() {} }),
    );
    t.strictSame(batches[0], ['s', 'n'], `a stream has its fields: ${rest}`);
  }
});

await t.test('LAST_INSERT_ID with a value is evaluated once for each row, in order', async (t) => {
  const connections = await Promise.all([db.getConnection(), unsplit.getConnection()]);
  const next = 'LAST_INSERT_ID(LAST_INSERT_ID() + 1)';
  for (const sql of [
    'SELECT LAST_INSERT_ID(5)',
    `SELECT shop_id, ${next} FROM shops`,
    `SELECT shop_id, ${next} FROM shops ORDER BY shop_id DESC LIMIT 3`,
    `SELECT shop_id FROM shops WHERE ${next} % 2`,
    `SELECT ${next} FROM orders WHERE user_id = 3`,
    'SELECT LAST_INSERT_ID(COUNT(*)) FROM orders',
    'SELECT LAST_INSERT_ID(shop_id) FROM shops',
  ]) {
    const last = async (connection) => (await connection.query('SELECT LAST_INSERT_ID() AS id'))[0];
    const [ours, theirs] = connections;
    const wanted = async () => [(await theirs.query(sql))[0], await last(theirs)];
    t.strictSame([(await ours.query(sql))[0], await last(ours)], await wanted(), sql);
    t.strictSame([await collect(ours.stream(sql)), await last(ours)], await wanted(), `stream: ${sql}`);
  }
  for (const connection of connections) connection.release();
});

if (!isMariaDb) {
  await t.test('hints reach the shards', async (t) => {
    const slow = 'FROM orders WHERE LENGTH(SHA2(REPEAT(note, 1000000), 512)) > 0';
    for (const rest of [`id ${slow}`, `COUNT(*) ${slow}`, `RANK() OVER (ORDER BY id) ${slow}`])
      await t.rejects(db.query(`SELECT /*+ MAX_EXECUTION_TIME(20) */ ${rest}`), { code: 'ER_QUERY_TIMEOUT' });
    const { steps } = await db.explain('SELECT /*+ NO_INDEX(o by_user) */ COUNT(*) FROM orders o');
    t.match(steps[0].sql, /NO_INDEX\(o by_user\)/);
  });

  await t.test('FOR UPDATE OF locks the tables that it names', async (t) => {
    for (const other of ['users x USING (user_id)', 'shops x USING (shop_id)']) {
      await db.transaction(async (tx) => {
        await tx.query(`SELECT id FROM orders o JOIN ${other} FOR UPDATE OF o`);
        await t.rejects(db.query('SELECT total FROM orders FOR SHARE NOWAIT'), lockRefused);
        await t.resolves(db.query(`SELECT * FROM ${other.split(' ')[0]} FOR UPDATE NOWAIT`));
      });
    }
  });
}

await t.test('servers that demand keys can gather', async (t) => {
  const demand = (on) =>
    Promise.all(servers.map((server) => server.query(`SET GLOBAL sql_safe_updates = ${on}, GLOBAL ${keyed} = ${on}`)));
  const keyed = isMariaDb ? 'innodb_force_primary_key' : 'sql_require_primary_key';
  await demand('ON');
  t.teardown(() => demand('OFF'));
  const strict = { ...shop, db: await createRouter({ config: shop.config, ids: memoryIds() }) };
  t.teardown(() => strict.db.end());
  await agrees(t, strict, 'SELECT COUNT(*) FROM orders');
  await agrees(t, strict, 'SELECT GROUP_CONCAT(id) FROM orders WHERE total > 70 AND RAND() < 2');
  await t.rejects(strict.db.query('SELECT _rowid FROM orders ORDER BY note'), { code: 'ER_BAD_FIELD_ERROR' });
});

await t.test('many wide reads at once share two connections', async (t) => {
  const narrow = await openShop(t, servers, { driver: { connectionLimit: 2 } });
  const sql = 'SELECT COUNT(DISTINCT note, title) AS n FROM orders JOIN shops USING (shop_id)';
  const ways = [
    async () => (await narrow.db.query(sql))[0],
    () => collect(narrow.db.stream(sql)),
    () => narrow.db.transaction(async (tx) => (await tx.query(sql))[0]),
    () => narrow.db.transaction((tx) => collect(tx.stream(sql))),
  ];
  const answers = await Promise.all(Array.from({ length: 80 }, (_, at) => ways[at % 4]()));
  t.strictSame(answers, Array(80).fill((await unsplit.query(sql))[0]));
});

await t.test("a statement's plan serves its other values", async (t) => {
  const statements = [
    'SELECT id, total FROM orders WHERE total > ? AND status <> ? ORDER BY id LIMIT ?',
    'SELECT status, SUM(total) FROM orders WHERE total > ? AND note <> ? GROUP BY status ORDER BY 1 LIMIT ?',
    'SELECT id, note FROM orders WHERE id BETWEEN ? AND 200 AND note LIKE ? ORDER BY note, id LIMIT ?',
    'SELECT id, ? FROM orders WHERE placed > ? ORDER BY id LIMIT ?',
  ];
  const calls = [
    [10, 'new', 5],
    [70, "$& it's $1", 5],
    [30.5, '%', 5],
    [null, '2024-00-00', 5],
    [20, '2024-01-05', 9],
    [10, 'new', 5],
  ];
  for (const sql of statements)
    for (const via of ['query', 'execute'])
      for (const [first, second, count] of calls) {
        if (sql.includes('placed') && !second.startsWith('2024-01')) continue;
        await agrees(t, shop, sql, { via, params: [first, second, via === 'query' ? count : String(count)] });
      }
});

await t.test('a LIMIT asks many shards for a share each, and for all if they hold its rows unevenly', async (t) => {
  const random = seeded('shares');
  // The rows from 2,000 to 2,100 are all one user's.
  const rows = random.times(3000, 3000, (id) => [id, id >= 2000 && id < 2100 ? 7 : random.below(500), id * 3, 'x']);
  const ddl = ['CREATE TABLE t (id INT, k INT, at INT, s CHAR(1), PRIMARY KEY (id, k), KEY (at))'];
  const fixture = { ddl, tables: { t: { columns: ['id', 'k', 'at', 's'], rows } } };
  for (const some of [servers, [servers[0]]]) {
    const rig = await openRig(some, fixture, { t: { shardKey: 'k', shards: 16 } });
    t.teardown(rig.close);
    let aliases = 0;
    // Another alias makes another statement, which has no failed try behind it.
    const from = (id, limit) => `SELECT * FROM t t${aliases++} WHERE at >= ${id * 3} ORDER BY at LIMIT ${limit}`;
    for (const sql of [from(0, 40), from(0, '900, 40'), from(2990, 40), from(5000, 40), from(2050, 40)])
      for (const via of ['query', 'execute', 'transaction']) await agrees(t, rig, sql, { via });
    for (let id = 1955; id < 1985; id++) await agrees(t, rig, from(id, 40));

    const nextRows = async () => {
      const counters = await Promise.all(
        some.map((server) => server.query("SHOW GLOBAL STATUS LIKE 'Handler_read_next'")),
      );
      return counters.flat().reduce((sum, { Value }) => sum + Number(Value), 0);
    };
    const sql = from(0, '500, 20');
    await rig.db.query(sql);
    const before = await nextRows();
    await rig.db.query(sql);
    t.ok((await nextRows()) - before < 1500, 'the shards read under three rows for each that counts, not all 3,000');

    const warned = await rig.db.getConnection();
    const warning = (id) =>
      `SELECT id FROM t t${aliases++} WHERE at >= ${id * 3} AND (id <> ${id} OR s = 0) ORDER BY at LIMIT 40`;
    for (const id of [0, 2000]) {
      await warned.query(warning(id));
      t.equal((await warned.query('SHOW WARNINGS'))[0].length, 1, 'a row that is read again warns once');
    }
    warned.release();
  }
});

await t.test('servers under ONLY_FULL_GROUP_BY answer alike', async (t) => {
  for (const server of servers) await server.query("SET GLOBAL sql_mode = CONCAT(@@sql_mode, ',ONLY_FULL_GROUP_BY')");
  const strict = await openShop(t, servers);
  for (const via of ['query', 'execute', 'stream']) {
    await agrees(t, strict, 'SELECT YEAR(placed) y, COUNT(DISTINCT LOWER(note)), AVG(total) FROM orders GROUP BY y', {
      via,
    });
    await agrees(t, strict, 'SELECT user_id, COUNT(DISTINCT id % 3) FROM orders GROUP BY user_id', { via });
  }
});

await t.test('a source that is down gives an error, never a part', async (t) => {
  await servers[1].stop();
  const down = { code: 'SEGMINT_UNAVAILABLE', message: /Source b/ };
  for (const sql of [
    'SELECT id FROM orders',
    'SELECT id FROM orders ORDER BY note',
    'SELECT id FROM orders JOIN shops USING (shop_id)',
  ]) {
    await t.rejects(db.query(sql), down);
    await t.rejects(db.page(sql, [], { size: 2 }), down);
    await t.rejects(collect(db.stream(sql)), down);
  }
});
