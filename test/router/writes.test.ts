import t from 'tap';
import { isMariaDb } from '../support/mysql.ts';
import { eventually } from '../support/processes.ts';
import { comparing, openRouter, openUnsplit, refusal, startServers } from '../support/router.ts';

const servers = [
  ...(await startServers(t, 1)),
  ...(await startServers(t, 1, { args: ['--default-time-zone=+05:30'] })),
];
const orders = { shardKey: 'user_id', shards: 4, id: { column: 'id', tag: 'order' } };
const createOrders = `CREATE TABLE o (
  id BIGINT PRIMARY KEY AUTO_INCREMENT, user_id INT NOT NULL, n INT, note VARCHAR(20), KEY (n), CHECK (n < 1000))`;
const someOrders = [
  'INSERT INTO o (user_id, n) VALUES ?',
  [Array.from({ length: 40 }, (_, index) => [index % 7, (index * 17) % 40])],
];
const rowsOf = async (db, sql, params) => (await db.query({ sql, rowsAsArray: true }, params))[0];

t.test('writes across shards do what they do to unsplit tables', async (t) => {
  const { db } = await openRouter(t, servers, {
    o: orders,
    item: { shardKey: 'user_id', shards: 4 },
    tag: { shardKey: 'name', shards: 3 },
    log: { shardKey: 'k', shards: 2 },
    ref: { broadcast: true },
  });
  const unsplit = await openUnsplit(t, servers[0]);
  for (const sql of [
    createOrders,
    'CREATE TABLE item (user_id INT, line INT, qty DECIMAL(6,2), PRIMARY KEY (user_id, line))',
    'CREATE TABLE tag (name VARCHAR(20) PRIMARY KEY, n INT)',
    'CREATE TABLE log (k INT, text VARCHAR(9))',
    'CREATE TABLE ref (code INT PRIMARY KEY, label VARCHAR(20))',
    'CREATE TABLE plain (a INT PRIMARY KEY, b INT)',
  ]) {
    await Promise.all([db.query(sql), unsplit.query(sql)]);
  }
  const same = comparing(t, db, unsplit, ['o', 'item', 'tag', 'log', 'ref', 'plain']);
  await same(...someOrders);
  for (const [sql, params] of [
    ["INSERT INTO ref VALUES (1, 'one'), (2, 'two'), (3, 'three')"],
    ['INSERT INTO item SELECT user_id, id, n / 4 FROM o WHERE n < 20'],
    ["INSERT INTO tag SELECT CONCAT('T', user_id), SUM(n) FROM o GROUP BY user_id"],
    ["INSERT INTO tag (name, n) SELECT CONCAT('t', code), 1 FROM ref ON DUPLICATE KEY UPDATE n = n + VALUES(n)"],
    ['INSERT INTO plain SELECT id, user_id FROM o ORDER BY n LIMIT 6'],
    ['INSERT INTO plain SELECT id, user_id FROM o WHERE n < 0'],
    ['INSERT INTO plain SELECT id FROM o WHERE n < 0'],
    ["INSERT INTO tag SELECT CONCAT('t', user_id), 0 FROM o WHERE id < 9 ON DUPLICATE KEY UPDATE tag.n = tag.n - o.id"],
    ['INSERT INTO plain VALUES (100, (SELECT COUNT(*) FROM o))'],
    ['INSERT INTO item VALUES ((SELECT MAX(user_id) FROM o), 99, 1 + (SELECT AVG(n) FROM o))'],
    ["INSERT INTO log VALUES (1, 'a'), (1, 'a'), (1, 'A'), (2, NULL), (2, 'b'), (9, 'c')"],
    ["UPDATE o SET note = 'all'"],
    ["UPDATE o SET note = 'top' ORDER BY n DESC LIMIT 10"],
    ['UPDATE o x SET x.n = x.n + 100, note = n WHERE n > ? ORDER BY n LIMIT ?', [5, 3]],
    ["UPDATE o SET note = 'top' ORDER BY n DESC LIMIT 12"],
    ['UPDATE o SET n = 0 ORDER BY n LIMIT 0'],
    ['UPDATE o SET nope = 0 WHERE n < 0 LIMIT 1'],
    ['UPDATE o SET n = n * 50'],
    ['UPDATE o SET n = n * 50 ORDER BY n LIMIT 30'],
    ['UPDATE item SET qty = 0 ORDER BY qty DESC, line LIMIT 4'],
    ["UPDATE o SET note = 'above' WHERE n > (SELECT AVG(n) FROM o)"],
    ["UPDATE o SET note = 'below' WHERE n < (SELECT mean FROM (SELECT AVG(n) AS mean FROM o) x)"],
    ["UPDATE o SET note = 'tagged' WHERE CONCAT('t', user_id) IN (SELECT name FROM tag WHERE n > 110)"],
    ['UPDATE o SET n = (SELECT COUNT(*) FROM item WHERE item.user_id = o.user_id) WHERE id < 5'],
    ['UPDATE tag SET n = (SELECT MAX(id) FROM o WHERE o.n < tag.n / 10)'],
    ['UPDATE o JOIN ref ON ref.code = o.user_id SET note = label'],
    ['UPDATE o JOIN item USING (user_id) SET note = line, qty = 7 WHERE line = id'],
    ['UPDATE o JOIN plain p ON p.a = o.id SET o.n = p.b, p.b = -1'],
    ['UPDATE ref SET label = (SELECT COUNT(*) FROM o WHERE user_id = code)'],
    ['UPDATE ref SET label = CONCAT(label, "!") ORDER BY code DESC LIMIT 2'],
    ['UPDATE plain SET b = 5 WHERE a IN (SELECT id FROM o WHERE user_id < 3)'],
    ["UPDATE log SET text = 'z' WHERE BINARY text <> 'A' AND k IN (SELECT user_id FROM o)"],
    ["UPDATE o SET note = 'by id' WHERE id = ?", [17]],
    ["UPDATE o SET note = 'by ids' WHERE id IN (1, 2, 999) OR id = 3"],
    ["UPDATE o SET note = 'nowhere' WHERE id = 999"],
    ['UPDATE o SET user_id = 4 WHERE id = 1'],
    ['DELETE FROM o WHERE id = 2 LIMIT 1'],
    ['DELETE FROM o WHERE o.n > 10 ORDER BY o.n, id LIMIT 3'],
    ['DELETE FROM o ORDER BY id DESC LIMIT 5 RETURNING id, n'],
    ['DELETE FROM o ORDER BY id DESC LIMIT 2'],
    ['DELETE FROM item WHERE NOT EXISTS (SELECT 1 FROM o WHERE o.id = item.line)'],
    ['DELETE o, p FROM o LEFT JOIN plain p ON p.a = o.id WHERE o.id < 9'],
    ['DELETE FROM log WHERE k NOT IN (SELECT user_id FROM o)'],
    ['DELETE FROM ref WHERE code = 2'],
    ['REPLACE INTO ref SELECT user_id, MAX(note) FROM o GROUP BY 1'],
    ['DELETE FROM item'],
  ]) {
    await same(sql, params);
  }
  await t.rejects(db.query('DELETE FROM o WHERE ROWNUM() <= 2'), refusal(/ROWNUM/));
  await same("INSERT INTO log VALUES (0, 'l'), (0, 'l'), (1, 'l'), (1, 'l'), (1, 'l')");
  const counting = comparing(t, db, unsplit);
  await counting("UPDATE log SET text = 'l' WHERE text = 'l' LIMIT 3");
  await counting("UPDATE log SET text = 'm' WHERE text = 'l' LIMIT ? -- some", [3]);
  await counting("DELETE FROM log WHERE text IN ('l', 'm') LIMIT 0");
  await counting("DELETE FROM log WHERE text IN ('l', 'm') /*!40000 LIMIT 4 */");
  t.match(await db.execute("DELETE FROM log WHERE text IN ('l', 'm') LIMIT ?", [9]), [{ affectedRows: 1 }]);
  await t.rejects(db.query('DELETE FROM log ORDER BY k LIMIT 1'), refusal(/log, which has no primary key/));
  t.match(await db.explain('DELETE FROM o ORDER BY n LIMIT 1'), { plan: /by key/, steps: [{ sql: /FOR UPDATE/ }] });
});

t.test('INSERT ... SELECT carries every type exactly', async (t) => {
  const { db } = await openRouter(t, servers, { src: { shardKey: 'k', shards: 2 }, dst: { shardKey: 'k', shards: 3 } });
  const columns = `(k BIGINT UNSIGNED PRIMARY KEY, f FLOAT, d DOUBLE, m DECIMAL(40,20), b BIT(9), v VARBINARY(9), s TEXT,
    l CHAR(3) CHARSET latin1, e ENUM('y','x'), j JSON, at DATETIME(6), ts TIMESTAMP(3) NULL, tm TIME(2), y YEAR, g POINT)`;
  await db.query(`CREATE TABLE src ${columns}`);
  await db.query('CREATE TABLE dst LIKE src');
  await db.query(
    `INSERT INTO src VALUES (18446744073709551615, 1234567, 0.1e0 + 0.2e0, 1.00000000000000000001, b'100000001', 0xff005c27, ?,
      'é', 'x', '{"a": "\\\\\\\\"}', '2024-02-29 01:02:03.000456', '2024-01-01 00:00:00.5', '-12:00:00.25', 1999, POINT(1, 2))`,
    ["😀 \\ ' \0"],
  );
  await db.query('INSERT INTO src (k) VALUES (2)');
  await db.query('INSERT INTO dst SELECT * FROM src');
  const read = (table) => rowsOf(db, `SELECT *, f + 0e0, CONCAT(at) FROM ${table} ORDER BY k`);
  t.strictSame(await read('dst'), await read('src'));
  t.equal((await read('dst'))[1].at(-2), 1234567);
});

t.test('every copy of a broadcast table gets the same values', async (t) => {
  const { db, direct } = await openRouter(t, servers, { b: { broadcast: true }, s: { shardKey: 'k', shards: 4 } });
  await db.query(`CREATE TABLE b (id INT PRIMARY KEY AUTO_INCREMENT, code INT UNIQUE, r DOUBLE, u CHAR(36) DEFAULT (UUID()),
    at DATETIME(6), stamp DATETIME(6) DEFAULT NOW(6) ON UPDATE NOW(6))`);
  await direct.b('ALTER TABLE b AUTO_INCREMENT = 500');
  const [{ insertIds }] = await db.query(
    'INSERT INTO b (code, r, at) VALUES (1, RAND(), NOW(6)), (2, RAND(), SYSDATE(6))',
  );
  t.same(insertIds, ['1', '2']);
  for (const sql of [
    'INSERT IGNORE INTO b (code) VALUES (1), (3), (2), (4)',
    'INSERT INTO b (id, code) VALUES (NULL, 5), (90, 6), (NULL, 1) ON DUPLICATE KEY UPDATE r = RAND() + code',
    'REPLACE INTO b SET code = 4, u = UUID()',
    'INSERT INTO b (code, r) SELECT code + 10, RAND() FROM b',
    'UPDATE b SET at = NOW(6) WHERE code > 2',
    'UPDATE b SET r = RAND(), u = UUID() WHERE code > 1',
    'DELETE FROM b ORDER BY RAND() LIMIT 3',
    'UPDATE b SET code = code + 100 WHERE RAND() < 0.5',
  ]) {
    await db.query(sql);
    t.same(await direct.b('SELECT * FROM b ORDER BY id'), await direct.a('SELECT * FROM b ORDER BY id'), sql);
  }
  t.same(await rowsOf(db, 'SELECT COUNT(*), COUNT(DISTINCT r), COUNT(DISTINCT u) FROM b'), [['9', '9', '9']]);
  for (const id of ['NULLIF(1, 1)', '0.2', "'0.2'"])
    await t.rejects(db.query(`INSERT INTO b (id) VALUES (${id})`), refusal(/AUTO_INCREMENT column b.id/));
  await direct.b('DELETE FROM b LIMIT 1');
  await t.rejects(db.query('DELETE FROM b'), { code: 'SEGMINT_CONFLICT', message: /copies of b differ/ });
  t.equal((await direct.a('SELECT * FROM b')).length, 9);

  await db.query('CREATE TABLE s (k INT PRIMARY KEY, made DATETIME(6) DEFAULT NOW(6), at DATETIME(6))');
  await db.query('INSERT INTO s (k) VALUES (0), (1), (2), (3)');
  await db.transaction(async (tx) => {
    await tx.query('UPDATE s SET at = NOW(6)');
    t.same(await rowsOf(tx, 'SELECT NOW(6) > at FROM s WHERE k = 1'), [[1]], 'the clock runs again');
  });
  t.same(
    await rowsOf(db, 'SELECT COUNT(DISTINCT made), COUNT(DISTINCT at) FROM s'),
    [['1', '1']],
    'one statement has one NOW()',
  );
});

t.test('the steps of a statement share one NOW()', async (t) => {
  const { db } = await openRouter(t, servers, { e: { shardKey: 'day', shards: 4 } });
  await db.query('CREATE TABLE e (day DATETIME(6) DEFAULT NOW(6), at DATETIME(6) DEFAULT NOW(6), n INT)');
  await db.query('INSERT INTO e (n) VALUES (1)');
  await db.query('INSERT INTO e (day) VALUES (NOW(6))');
  await db.query('CREATE TABLE one AS SELECT 1 AS n');
  await db.query('INSERT INTO e (at) VALUES ((SELECT NOW(6) FROM one))');
  t.same(await rowsOf(db, 'SELECT day = at FROM e'), [[1], [1], [1]]);
});

t.test('a connection listener sets up the sessions of every source', async (t) => {
  const { db, open } = await openRouter(t, servers, { e: { shardKey: 'k', shards: 2 } });
  let inUse = 0;
  db.on('acquire', () => inUse++).on('release', () => inUse--);
  const names = 'SET NAMES utf8mb4 COLLATE utf8mb4_bin';
  db.pool.on('connection', (connection) => connection.query(`${names}, time_zone = '-03:00'`));
  await t.rejects(db.query(names), refusal(/SET on the pool/));
  await db.query('CREATE TABLE e (k INT, at DATETIME, same INT)');
  await db.query("INSERT INTO e VALUES (0, FROM_UNIXTIME(86400), 'a' = 'A'), (1, FROM_UNIXTIME(86400), 'a' = 'A')");
  t.same(await rowsOf(db, 'SELECT HOUR(at), same, HOUR(FROM_UNIXTIME(86400)) FROM e ORDER BY k'), [
    [21, 0, 21],
    [21, 0, 21],
  ]);
  await eventually(() => inUse === 0);
  await db.transaction(async (tx) => t.equal(await tx.query('SELECT 1').then(() => inUse), 1));
  const other = (await open()).on('connection', (connection) =>
    connection.query("SET autocommit = 0, sql_mode = 'ANSI_QUOTES'"),
  );
  await other.query('DELETE FROM "e"');
  t.same(await rowsOf(db, 'SELECT k FROM e'), [], 'a pool commits each statement, whatever its listener says');
});

t.test('a write by ID alone touches one shard, and blocks no inserts', async (t) => {
  const { db, direct } = await openRouter(t, servers, { o: orders });
  await db.query(createOrders);
  await db.query(...someOrders);
  const xaStarts = async () =>
    Promise.all(servers.map((server) => server.query("SHOW GLOBAL STATUS LIKE 'Com_xa_start'")));
  const before = await xaStarts();
  await db.transaction(async (tx) => {
    t.match(await tx.query('UPDATE o SET n = 1 WHERE id = 40'), [{ affectedRows: 1 }]);
    t.match(await tx.query('DELETE FROM o WHERE id = 5000'), [{ affectedRows: 0 }]);
    for (const shard of [0, 1, 2, 3]) {
      await direct['ab'[shard % 2]](
        `SET innodb_lock_wait_timeout = 0; INSERT INTO o_${shard} (id, user_id) VALUES (${900 + shard}, ${shard})`,
      );
    }
  });
  t.same(await xaStarts(), before);
  await db.transaction(async (tx) => {
    await tx.query('SELECT COUNT(*) FROM o');
    const [[mine], [later]] = [
      await tx.query('INSERT INTO o (user_id) VALUES (1)'),
      await db.query('INSERT INTO o (user_id) VALUES (2)'),
    ];
    const [{ affectedRows }] = await tx.query('UPDATE o SET n = 2 WHERE id IN (?, ?)', [mine.insertId, later.insertId]);
    t.equal(affectedRows, 2, "it finds the transaction's own row, and one newer than its snapshot");
  });
});

t.test('a bulk insert that one source rejects leaves nothing on the other', async (t) => {
  const { db, direct } = await openRouter(t, servers, { o: orders });
  await db.query(createOrders);
  for (const bad of [0, 1]) {
    const rows = Array.from({ length: 8 }, (_, user) => [user, user === 6 + bad ? 1000 : 0]);
    await t.rejects(db.query('INSERT INTO o (user_id, n) VALUES ?', [rows]), { errno: isMariaDb ? 4025 : 3819 });
  }
  await db.query(...someOrders);
  t.same(await rowsOf(db, 'SELECT COUNT(*) FROM o'), [['40']]);
  t.same(await direct.a('SELECT sources FROM segmint_decisions'), [{ sources: '["b"]' }]);
});

t.test('eight workers claim every row exactly once', async (t) => {
  const { db, open } = await openRouter(t, servers, { job: orders });
  await db.query(
    'CREATE TABLE job (id BIGINT PRIMARY KEY, user_id INT, state INT DEFAULT 0, claims INT DEFAULT 0, age INT, KEY (state, age))',
  );
  await db.query('INSERT INTO job (user_id, age) VALUES ?', [
    Array.from({ length: 405 }, (_, index) => [index % 11, (index * 7) % 405]),
  ]);
  const routers = [db, await open()];
  let batches = 0;
  const work = async (_, worker) => {
    for (let claimed = 0; ;) {
      const claim = 'UPDATE job SET state = ?, claims = claims + 1 WHERE state = 0 ORDER BY age LIMIT 10';
      const [{ affectedRows }] = await routers[worker % 2].query(claim, [++batches]);
      if (affectedRows === 0) return claimed;
      claimed += affectedRows;
    }
  };
  t.equal(
    (await Promise.all(Array.from({ length: 8 }, work))).reduce((a, b) => a + b),
    405,
  );
  t.same(await rowsOf(db, 'SELECT MIN(claims), MAX(claims) FROM job'), [[1, 1]]);
  t.same(
    await rowsOf(db, 'SELECT state FROM job GROUP BY state HAVING MIN(age) DIV 10 <> MAX(age) DIV 10'),
    [],
    'each took the oldest ten',
  );
});
