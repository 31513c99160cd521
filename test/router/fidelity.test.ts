import t from 'tap';
import { isMariaDb } from '../support/mysql.ts';
import { comparing, openRouter, openUnsplit, refusal, startServers } from '../support/router.ts';

const [server] = await startServers(t, 1);

/** The same rows and stored functions behind a router on two sources, and in unsplit tables. */
async function setUp(t, driver = {}, options = {}) {
  const tables = {
    o: { shardKey: 'u', shards: 4, id: { column: 'id', tag: 'o' } },
    p: { shardKey: 'id', shards: 4, id: { column: 'id', tag: 'p' } },
    copied: { broadcast: true },
  };
  const { db, direct } = await openRouter(t, [server, server], tables, { driver, ...options });
  const unsplit = await openUnsplit(t, server, driver);
  for (const sql of [
    'CREATE TABLE o (id BIGINT AUTO_INCREMENT PRIMARY KEY, u INT NOT NULL, n INT, d DECIMAL(18,8), s VARCHAR(20), at DATETIME)',
    'CREATE TABLE p (id BIGINT PRIMARY KEY, n INT, d DECIMAL(18,8), f DOUBLE)',
    'CREATE TABLE copied (id INT PRIMARY KEY, n INT)',
    'CREATE TABLE counter (n INT)',
    "INSERT INTO o (u, n, s, at) VALUES (1, 1, 'b', '2020-01-01'), (2, 2, 'é', '2020-01-02'), (3, 7, 'a', NULL), (1, 3, 'c', NULL), (1, 3, 'd', NULL)",
    'INSERT INTO p (id, n) VALUES (1, 3), (2, 7), (3, 9)',
    'INSERT INTO counter VALUES (0)',
  ]) {
    await Promise.all([db.query(sql), unsplit.query(sql)]);
  }
  for (const sql of [
    'CREATE FUNCTION bump() RETURNS INT BEGIN UPDATE counter SET n = n + 1; RETURN (SELECT n FROM counter); END',
    'CREATE FUNCTION twice(n INT) RETURNS INT NO SQL RETURN n * 2',
  ]) {
    await Promise.all([direct.a(sql), unsplit.query(sql)]);
  }
  return { db, unsplit, direct, same: comparing(t, db, unsplit, ['o', 'p', 'copied', 'counter']) };
}

t.test('SELECT ... INTO keeps the first of several rows from a stored function', async (t) => {
  const { db, unsplit } = await setUp(t);
  const connections = [await db.getConnection(), await unsplit.getConnection()];
  const same = comparing(t, ...connections);
  await same('SELECT twice(n), s INTO @n, @s FROM o ORDER BY o.n DESC');
  await same('SELECT @n, @s');
  for (const connection of connections) connection.release();
});

t.test('a sum that a shard cannot hold is an error, and a NULL passes no = beside a <=>', async (t) => {
  const { db, same } = await setUp(t);
  await same('ALTER TABLE p ADD wide DECIMAL(65, 30), ADD KEY (f)');
  await same('INSERT INTO p (id, n, wide) VALUES (4, 1, 9e34), (8, 1, 9e34), (6, 1, -9e34), (5, 2, 1.5)');
  await same('SELECT SUM(wide), AVG(wide) FROM p WHERE id <> 8');
  for (const sql of [
    'SELECT SUM(wide) FROM p',
    'SELECT n, AVG(wide) FROM p GROUP BY n',
    `SELECT SUM(n * 9${'0'.repeat(64)}) FROM p WHERE n = 1`,
    "SELECT SUM(CAST(RPAD(n + 8, 65, '0') AS DECIMAL(65))) FROM p WHERE n = 1",
  ])
    await t.rejects(db.query(sql), { errno: 1690 }, sql);
  await same('SELECT COUNT(*) FROM p ORDER BY MAX(CAST(n AS UNSIGNED) - 5)');
  const join =
    'SELECT a.id FROM p a JOIN p b FORCE INDEX (f) ON a.f = b.f AND a.f <=> b.f WHERE a.id IN (4, 8) AND b.id IN (4, 8)';
  t.same((await db.query(join))[0], []);
});

t.test('SQL_CALC_FOUND_ROWS with no snapshot gives the effects and the count of one read', async (t) => {
  const { db, unsplit } = await setUp(t);
  const connections = [await db.getConnection(), await unsplit.getConnection()];
  const same = comparing(t, ...connections);
  for (const sql of ['SET TRANSACTION ISOLATION LEVEL READ COMMITTED', 'BEGIN', 'UPDATE p SET d = 1']) await same(sql);
  for (const sql of [
    'SELECT SQL_CALC_FOUND_ROWS bump() FROM p WHERE id = 2 LIMIT 1',
    'SELECT SQL_CALC_FOUND_ROWS bump() FROM p WHERE id = 2 LIMIT 1, 1',
    `WITH counter AS (SELECT n + 1 AS n FROM counter)
      SELECT SQL_CALC_FOUND_ROWS id FROM p JOIN counter c ON id > c.n ORDER BY id LIMIT 1`,
    `WITH counter AS (SELECT n + 1 AS n FROM counter)
      SELECT SQL_CALC_FOUND_ROWS DISTINCT id FROM p JOIN counter c ON id > c.n ORDER BY id LIMIT 1`,
    'SELECT SQL_CALC_FOUND_ROWS id, RANK() OVER w FROM p WINDOW w AS (ORDER BY n) ORDER BY id LIMIT 1',
  ])
    for (const each of [sql, 'SELECT FOUND_ROWS()', 'SELECT n FROM counter']) await same(each);
  await connections[0].query('SELECT SQL_CALC_FOUND_ROWS s + 0 FROM o WHERE u = 2 LIMIT 1');
  const [warnings] = await connections[0].query('SHOW WARNINGS');
  t.equal(warnings.filter(({ Code }) => Code === 1292).length, 1);
  await same('ROLLBACK');
  for (const connection of connections) connection.release();
});

t.test(
  "several shards of one source are read with a CTE that has its table's name, or a temporary table",
  async (t) => {
    const { db, unsplit } = await setUp(t);
    const connections = [await db.getConnection(), await unsplit.getConnection()];
    const same = comparing(t, ...connections);
    await same('INSERT INTO p (id, n) VALUES (4, 0)');
    await same('WITH counter AS (SELECT n FROM counter) SELECT id FROM p JOIN counter USING (n) WHERE id IN (2, 4)');
    await same('CREATE TEMPORARY TABLE mine (n INT)');
    await same('INSERT INTO mine VALUES (0), (7)');
    await same('SELECT id FROM p WHERE id IN (2, 4) AND n IN (SELECT n FROM mine) ORDER BY id');
    await same('SELECT COUNT(*) FROM p JOIN mine USING (n) WHERE id IN (2, 4)');
    await same('DROP TEMPORARY TABLE mine');
    for (const connection of connections) connection.release();
  },
);

t.test('a FLOAT goes into a FLOAT(M,D) as the server copies it', async (t) => {
  const { db, same } = await setUp(t);
  await same('ALTER TABLE o ADD f FLOAT');
  await same('ALTER TABLE p MODIFY f FLOAT(6, 2)');
  await same('UPDATE o SET f = n / 7');
  await same('INSERT INTO p (id, f) SELECT id + 2, o.f FROM o ON DUPLICATE KEY UPDATE p.f = o.f');
  await same('SELECT id, f * 1e0 FROM p WHERE id = 3');
  await same('SELECT id, f * 1e0 FROM p WHERE id = 4');
  const update = 'UPDATE p JOIN o ON o.n = p.n SET p.f = o.f';
  await (isMariaDb ? same(update) : t.rejects(db.query(update), refusal(/ROUND/)));
});

t.test("a stored function's writes belong to the transaction", async (t) => {
  const { db, unsplit, same, direct } = await setUp(t);
  const connections = [await db.getConnection(), await unsplit.getConnection()];
  const inTransaction = comparing(t, ...connections, ['counter']);
  for (const sql of [
    'BEGIN',
    'SELECT bump()',
    'COMMIT',
    'BEGIN',
    'UPDATE o SET n = 4 WHERE u = 3',
    'SELECT bump() FROM o WHERE u IN (2, 4)',
    'COMMIT',
    'BEGIN',
    'SELECT bump()',
    'SELECT twice(n) FROM o ORDER BY id',
    'ROLLBACK',
    'START TRANSACTION READ ONLY',
    ...[1, 2].map((u) => `SELECT JSON_SET('{}', '$.u', u) FROM o WHERE u = ${u}`),
    'COMMIT',
  ]) {
    await inTransaction(sql);
  }
  for (const connection of connections) connection.release();
  await t.rejects(
    db.transaction((tx) => tx.query('SELECT bump() FROM o')),
    refusal(/stored function bump/),
  );
  await same('INSERT INTO copied VALUES (1, bump())');
  await same('UPDATE copied SET n = twice(n)');
  t.strictSame(await direct.b('SELECT * FROM copied'), await direct.a('SELECT * FROM copied'));
});

t.test('a quotient from other shards is stored with all its digits', async (t) => {
  const { same } = await setUp(t);
  await same('UPDATE o JOIN p ON p.id = o.id SET o.d = o.n / p.n');
  await same('INSERT INTO p (id, d, f) SELECT 100 + id, n / 3, -n / 3 FROM o');
  await same('INSERT INTO p (id, d) SELECT DISTINCT 300 + id, n / 3 FROM o');
  await same('INSERT INTO p (id, d) VALUES (400, (SELECT SUM(n) FROM o) / 3)');
  await same('INSERT INTO p (id, d) SELECT * FROM (SELECT 500 + u, AVG(n) FROM o GROUP BY u) x');
  await same('INSERT INTO p (id, f) SELECT 600, STD(n) FROM o WHERE id < 4');
  await same('UPDATE o JOIN p ON p.id = o.id SET o.s = ROUND(p.n / 3, 2), o.n = p.n / 2');

  await same(`ALTER TABLE p ADD big DECIMAL(65,20), ADD fine DECIMAL(65,${isMariaDb ? 38 : 30})`);
  await same(`UPDATE p JOIN o ON o.id = p.id + 1 SET big = ${'7'.repeat(35)} / (o.n + 1)`);
  await same('UPDATE p JOIN o ON o.id = p.id + 1 SET fine = CAST(o.n AS DECIMAL(65,30)) / 3');
  await same(`UPDATE p JOIN o ON o.id = p.id + 1 SET big = ${'7'.repeat(37)} / (o.n + 1)`);
});

t.test('a long TIME in a document from other shards is read as it is stored', { skip: isMariaDb }, async (t) => {
  const { same } = await setUp(t);
  await same('ALTER TABLE o ADD j JSON');
  await same('ALTER TABLE p ADD s TEXT');
  await same('UPDATE o SET j = JSON_ARRAY(MAKETIME(55 * n, 0, 0), MAKETIME(-831, 59, 59), MAKETIME(40, 0, 0))');
  await same('INSERT INTO p (id) SELECT id FROM o ON DUPLICATE KEY UPDATE p.s = CONCAT(p.id, o.j)');
});

t.test('an average from other shards is stored with all its digits', async (t) => {
  const { same } = await setUp(t);
  await same('INSERT INTO p (id, d, f) SELECT 200 + u, AVG(n), AVG(n) FROM o GROUP BY u');
  await same('UPDATE p SET d = (SELECT AVG(n) FROM o WHERE id < 4)');
  await same('INSERT INTO p (id, d, f) SELECT 300, AVG(n) * 100, AVG(n) * 1e0 FROM o WHERE id < 4');
  await same('INSERT INTO p (id, d, f) SELECT 400, v, s FROM (SELECT VARIANCE(n) v, STD(n) s FROM o) x');
});

t.test('a quotient keeps its digits through a derived table', async (t) => {
  const { same } = await setUp(t);
  await same('INSERT INTO p (id, d, f) SELECT 100 + id, q, q FROM (SELECT id, n / 3 AS q FROM o) x');
  await same('INSERT INTO p (id, d) WITH x (a, b) AS (SELECT id, n / 3 FROM o) SELECT 200 + a, b * 2 FROM x');
  await same('INSERT INTO p (id, d) SELECT 300 + id, r FROM (SELECT id, q AS r FROM (SELECT id, n / 7 q FROM o) x) y');
  await same('INSERT INTO p (id, d) SELECT 400 + id, q FROM (SELECT id, n / 3 AS q FROM o ORDER BY id LIMIT 3) x');
  await same('INSERT INTO p (id, d) WITH x AS (SELECT u, AVG(n) a FROM o GROUP BY u) SELECT 500 + u, a FROM x');
  await same('INSERT INTO p (id, d) VALUES (600, (SELECT q FROM (SELECT id, n / 3 AS q FROM o) x WHERE id = 1))');
  await same('UPDATE p JOIN (SELECT u, AVG(n) a FROM o GROUP BY u) x ON x.u = p.id SET p.d = x.a');
  for (const sql of [
    'INSERT INTO p (id, d) SELECT 4000 + id, n / 7 FROM p',
    'INSERT INTO p (id, d) SELECT 6000 + n, n / 7 FROM o GROUP BY n',
    'INSERT INTO p (id, d) SELECT 7000 + o.id, o.n / 7 FROM o JOIN p USING (id) ORDER BY o.s, p.n',
    'UPDATE p JOIN (SELECT id, n / 3 AS q FROM o) x USING (id) SET p.d = x.q',
    'INSERT INTO p (id, d) SELECT * FROM (SELECT 700 + id, n / 3 FROM o) x',
    'INSERT INTO p (id) SELECT k FROM (SELECT id k, n / 3 q FROM o) x ON DUPLICATE KEY UPDATE d = q',
  ]) {
    await same(sql);
  }
  await same('INSERT INTO p (id, d) SELECT 10000 + id, n / 2 FROM p');
  await same('INSERT INTO p (id, d) SELECT 3000 + u, SUM(n) / 3 FROM o GROUP BY u');
  await same('UPDATE p JOIN (SELECT id, ROUND(n / 3, 6) AS q FROM o) x USING (id) SET p.f = x.q');
});

t.test('a quotient is stored as text with the digits that MySQL worked with', async (t) => {
  const { same, unsplit } = await setUp(t);
  for (const sql of [
    'UPDATE o JOIN p ON p.id = o.id SET o.s = o.n / p.n',
    'INSERT INTO o (u, s) SELECT 1, n / 3 FROM p',
    'INSERT INTO o (u, s) SELECT 1, q FROM (SELECT id, n / 3 AS q FROM p) x ORDER BY id',
    'INSERT INTO o (u, s) VALUES (1, (SELECT SUM(n) / 3 FROM p)), (1, (SELECT AVG(n) FROM p))',
    'INSERT INTO p (id) VALUES (1) ON DUPLICATE KEY UPDATE d = id + (SELECT SUM(n) / 3 FROM o)',
  ]) {
    await same(sql);
  }
  await same("UPDATE o JOIN p ON p.id = o.id SET o.s = CONCAT(p.n / 3, '/')");
  await same('UPDATE o JOIN p ON p.id = o.id SET o.s = p.n / 4e0');
  await same('INSERT INTO o (u, s, d) SELECT 1, ROUND(n / 7, 3), n / 7 FROM p ORDER BY id');

  const { db: named } = await openRouter(t, [server, server], { k: { shardKey: 's', shards: 2 } });
  const sameKeys = comparing(t, named, unsplit, ['k']);
  await sameKeys('CREATE TABLE k (s VARCHAR(20) PRIMARY KEY)');
  await sameKeys("INSERT INTO k VALUES (1 / 3), (CONCAT('a/', 1 / 4))");
});

t.test('ONLY_FULL_GROUP_BY holds across shards', async (t) => {
  await server.query("SET GLOBAL sql_mode = CONCAT(@@sql_mode, ',ONLY_FULL_GROUP_BY')");
  t.teardown(() => server.query('SET GLOBAL sql_mode = DEFAULT'));
  const { db, same } = await setUp(t);
  const loose = 'SELECT s, COUNT(*) FROM o GROUP BY n';
  for (const sql of [
    loose,
    loose,
    'SELECT s, COUNT(*) FROM o',
    'SELECT s FROM o GROUP BY u',
    'SELECT * FROM (SELECT o.s FROM o JOIN p USING (n) GROUP BY p.id) x',
    'SELECT o.s FROM o, counter c GROUP BY c.n',
    'INSERT INTO p (id, n) SELECT 100 + u, n FROM o GROUP BY u',
    'SELECT n, COUNT(DISTINCT s), AVG(u) FROM o GROUP BY n ORDER BY n',
    'SELECT COUNT(*), bump() FROM o',
    'SELECT missing FROM o GROUP BY n',
  ]) {
    await same(sql);
  }
  for (const added of [1, 2]) await same('SELECT n + ? AS m FROM o GROUP BY n + ? ORDER BY m', [1, added]);
  const error = { code: 'ER_WRONG_FIELD_WITH_GROUP' };
  await t.rejects(db.execute(`${loose} LIMIT ?`, [5]), error);
  await t.rejects(db.stream(loose)[Symbol.asyncIterator]().next(), error);
  await t.rejects(
    db.transaction((tx) => tx.query(loose)),
    error,
  );
});

t.test('gathering is limited in bytes', async (t) => {
  const { db, unsplit } = await setUp(t, {}, { maxGatheredBytes: 20_000 });
  const same = comparing(t, db, unsplit);
  for (const pool of [db, unsplit]) await pool.query('ALTER TABLE o ADD body TEXT');
  await same('UPDATE o SET body = REPEAT(s, 5000)');
  const sql = 'SELECT body FROM o ORDER BY s';
  const tooLong = refusal(/20000 bytes.*maxGatheredBytes/);
  await t.rejects(db.query(sql), tooLong);
  await t.rejects(db.query('INSERT INTO o (u, body) SELECT u, body FROM o'), tooLong);
  await same('SELECT id, SHA2(body, 256) FROM o ORDER BY id');
  await same(`SELECT body FROM o WHERE id < 3 ORDER BY s`);
  await t.rejects(db.query('SELECT body FROM o ORDER BY id'), tooLong);
  await db.transaction(async (tx) => {
    await t.rejects(tx.query(sql), tooLong);
    t.strictSame((await tx.query('SELECT COUNT(*) AS n FROM o'))[0], [{ n: '5' }], 'the transaction goes on');
  });
  const joined = 'SELECT o.body FROM o JOIN p ON p.n = o.n WHERE o.id > 0 ORDER BY o.s';
  const streamed = [];
  for await (const row of db.stream(joined)) streamed.push(row);
  t.strictSame(streamed, (await unsplit.query(joined))[0]);
});

t.test('execute computes with a parameter as a prepared statement does', async (t) => {
  const { db, unsplit } = await setUp(t);
  for (const sql of [
    'SELECT SUM(n * ?) FROM o',
    'SELECT n, AVG(u + ?), SUM(IF(u > 1, ?, 0)) FROM o GROUP BY n ORDER BY n',
    'SELECT u, SUM(n * ?) AS total FROM o GROUP BY u ORDER BY total, u LIMIT 2',
    'SELECT id FROM o WHERE n * ? = 0.3 ORDER BY id',
  ]) {
    for (const value of [2, -0.5, 0.1, 3n, '4']) {
      const params = sql.match(/\?/g).map(() => value);
      // Once a prepared statement has been given a DOUBLE, MySQL keeps that type for it. So each value has its own.
      const answers = await Promise.all([db, unsplit].map((pool) => pool.execute(`/* ${value} */ ${sql}`, params)));
      const [found, wanted] = answers.map(([rows, fields]) => [
        // Doubles are added in another order.
        JSON.stringify(rows, (_, each) => (typeof each === 'number' ? Number(each.toPrecision(12)) : each)),
        fields.map(({ columnType }) => columnType),
      ]);
      t.strictSame(found, wanted, `${sql} with ${value}`);
    }
  }
});

t.test('execute stores a parameter as a prepared statement does', async (t) => {
  const { db, unsplit } = await setUp(t);
  const executing = (pool) => ({ query: (sql, params) => pool.execute(sql, params) });
  const same = comparing(t, executing(db), executing(unsplit), ['o', 'p', 'copied']);
  await same('INSERT INTO p (id, d, f) VALUES (10, ? / 3, ? / 3), (? + 1, 0, ? + 1)', [1, 1, 10, 2n ** 53n + 1n]);
  await same('INSERT INTO o (u, n, s) VALUES (1, ?, ?), (2, ?, ? / 3)', [2.5, 1e20, -0.5, 1]);
  await same('INSERT INTO p (id) VALUES (1), (2) ON DUPLICATE KEY UPDATE f = ? / 3, n = ?', [2, 4.5]);
  await same('INSERT INTO copied VALUES (1, ?)', [0.5]);
  await same('UPDATE o SET n = ?, s = ? ORDER BY id LIMIT 3', [6.5, 1e-7]);
});

t.test('execute gives bytes, dates and members of documents the types that they are sent with', async (t) => {
  const { db } = await openRouter(t, [server, server], { e: { shardKey: 'k', shards: 4 } });
  const unsplit = await openUnsplit(t, server);
  let count = 0;
  // A prepared statement keeps the types of its first values, so each call has its own.
  const executing = (pool) => ({ query: (sql, params) => pool.execute(`/* ${count++} */ ${sql}`, params) });
  const same = comparing(t, executing(db), executing(unsplit), ['e']);
  await same('CREATE TABLE e (k INT PRIMARY KEY, n INT, s VARCHAR(40), at DATETIME(3), j JSON, b BIT(16))');
  await same('INSERT INTO e (k, n) VALUES (?, ?), (50, 50)', [Buffer.from('2'), Buffer.from('3')]);
  await same('UPDATE e SET n = 0 WHERE k = ?', [Buffer.from('2')]);
  await same('REPLACE INTO e (k, j, b) VALUES (3, ?, ?)', [5n, 5n]);
  for (const date of [new Date('2020-01-02T03:04:05.678Z'), new Date('2021-01-02T03:04:05Z')]) {
    await same('REPLACE INTO e (k, s, at) VALUES (4, ?, ?)', [date, date]);
    await same('REPLACE INTO e (k, s) SELECT 5, ?', [date]);
    await same('INSERT INTO e (k) VALUES (2) ON DUPLICATE KEY UPDATE s = ?', [date]);
    await same('UPDATE e SET s = ?, at = ?', [date, date]);
    await same("UPDATE e SET s = CONCAT(?, '')", [date]);
  }
  for (const value of [5, 5n, true]) {
    await same("REPLACE INTO e (k, s) VALUES (6, JSON_OBJECT('a', ?))", [value]);
    await same("UPDATE e SET s = JSON_OBJECT('b', ?)", [value]);
  }
});

t.test('execute adds to a BIGINT or a DECIMAL as exactly as on one table', async (t) => {
  const { db } = await openRouter(t, [server, server], { big: { shardKey: 'k', shards: 4 } });
  const unsplit = await openUnsplit(t, server);
  const executing = (pool) => ({ query: (sql, params) => pool.execute(sql, params) });
  const same = comparing(t, executing(db), executing(unsplit), ['big']);
  await same('CREATE TABLE big (k INT PRIMARY KEY, n BIGINT, d DECIMAL(30, 2))');
  await same(
    'INSERT INTO big SELECT k, 9007199254740993, 9007199254740993.25 FROM (SELECT 1 k UNION SELECT 2 UNION SELECT 3) x',
  );
  for (const value of [2, 2n, '2']) {
    const fresh = `/* ${typeof value} */`;
    await same(`${fresh} UPDATE big SET n = n + ?`, [value]);
    await same(`${fresh} UPDATE big SET d = d + ?`, [value]);
    await same(`${fresh} UPDATE big SET n = ? + n ORDER BY k LIMIT 2`, [value]);
    await same(`${fresh} SELECT k FROM big WHERE n + ? > 9007199254740996 ORDER BY k`, [value]);
    await same(`${fresh} SELECT SUM(n + ?) AS a, MAX(n - ?) AS b, SUM(d + ?) AS c FROM big`, [value, value, value]);
  }
});

t.test('execute finds a long ID, and none of its neighbours, as a bigint or a string', async (t) => {
  const { db } = await openRouter(t, [server, server], { s: { shardKey: 'k', shards: 4 } });
  const unsplit = await openUnsplit(t, server);
  const id = 2n ** 60n;
  const outcomes = async (pool) => {
    await pool.query('CREATE TABLE s (k INT PRIMARY KEY, n BIGINT, code VARCHAR(20))');
    await pool.query('INSERT INTO s VALUES ?', [[0n, 1n, 2n, 3n].map((k) => [k, id + k, String(id + k)])]);
    const rows = async (sql, value) => (await pool.execute(sql, [value]))[0];
    return {
      byText: await rows('SELECT k FROM s WHERE code = ? ORDER BY k', id + 1n),
      inList: await rows('SELECT k FROM s WHERE n IN (?, 1) ORDER BY k', String(id + 1n)),
      sum: await rows('SELECT SUM(n + ?) AS total FROM s', '0.5'),
      deleted: (await rows('DELETE FROM s WHERE code = ?', id + 2n)).affectedRows,
    };
  };
  const found = await outcomes(db);
  t.match(found, { byText: { length: 1 }, deleted: 1 });
  t.strictSame(found, await outcomes(unsplit));
});

t.test("gathered rows are not touched by the pool's typeCast", async (t) => {
  const typeCast = (field, next) => (field.type === 'LONG' ? `#${field.string()}` : next());
  const { db, unsplit, same } = await setUp(t, { typeCast });
  const sql = 'SELECT n, s, at FROM o ORDER BY s';
  await same(sql);
  await same({ sql: 'SELECT n FROM o ORDER BY id', typeCast: true });
  const streamed = [];
  for await (const row of db.stream(sql)) streamed.push(row);
  t.strictSame(streamed, (await unsplit.query(sql))[0]);
});

t.test('a whole row can be saved under its own ID', async (t) => {
  const { db, same } = await setUp(t);
  const save = 'UPDATE o SET id = ?, u = ?, n = 50 WHERE id = ?';
  await same(save, [1, 1, '1']);
  await same(save, [999, 1, 999]);
  await same('UPDATE o SET u = 1 WHERE n = 999 LIMIT 1');
  await same(save, [2, 1, 1]);
  await same(save, [1, 2, 1]);
  await same('UPDATE o SET id = 1 WHERE id IN (1, 2)');
  await same('UPDATE o SET id = 1 WHERE id = 1 OR n = 2');
  await same('INSERT INTO p (id) VALUES (10), (11) RETURNING p.id + 1, id + 2');
  await same('DELETE FROM p ORDER BY id DESC LIMIT 2 RETURNING p.id, p.id + 1');
  await same('DELETE FROM p WHERE id = 1 RETURNING p.n + 1');
  await same("SELECT n 'total', N'x' AS x FROM o ORDER BY s");

  const [{ affectedRows }] = await db.execute('DELETE FROM o ORDER BY id LIMIT ?', ['2']);
  t.equal(affectedRows, 2, 'execute takes a string as LIMIT');
  const [{ insertIds }] = await db.query('INSERT IGNORE INTO p (id) VALUES (2), (77)');
  t.strictSame(insertIds, ['77'], 'a supplied ID that was there already is not reported');
  for (const verb of ['INSERT IGNORE', 'REPLACE'])
    t.strictSame((await db.query(`${verb} INTO p (id) VALUES ('088'), (88)`))[0].insertIds, ['88'], 'nor is one twice');
});

t.test("another connection's state, and a swap of the shard key, are refused", async (t) => {
  const { db, same } = await setUp(t);
  for (const sql of [
    'SHOW WARNINGS',
    'SHOW COUNT(*) ERRORS',
    'SELECT @@identity',
    'SELECT @@session.warning_count',
    'CREATE OR REPLACE TEMPORARY TABLE mine (a INT)',
  ]) {
    await t.rejects(db.query(sql), refusal(/another connection/), sql);
  }
  for (const change of [
    'DROP u, ADD u INT',
    'CHANGE u old INT, CHANGE n u INT',
    'RENAME COLUMN `U` TO old, ADD u INT',
  ]) {
    await t.rejects(db.query(`ALTER TABLE o ${change}`), refusal(/in place of the shard key/), change);
  }
  await db.query('ALTER TABLE o CHANGE u u INT NULL');
  await t.rejects(
    db.query('ALTER TABLE o MODIFY u BIGINT NULL, ADD FOREIGN KEY (u) REFERENCES p (id) ON DELETE SET NULL'),
    refusal(/foreign key/),
  );
  await same('SELECT id FROM o WHERE u = 1 ORDER BY id');
});
