import t from 'tap';
import { isMariaDb } from '../support/mysql.ts';
import { comparing, openRouter, openUnsplit, refusal, startServers } from '../support/router.ts';

// The writes that read their rows or values first, and then write literals by key.
const [server] = await startServers(t, 1);
const tables = {
  child: { shardKey: 'k', shards: 4 },
  a: { shardKey: 'k', shards: 4 },
  c: { shardKey: 'k', shards: 3 },
  copied: { broadcast: true },
};

async function setUp(t, statements, compared = ['a', 'c']) {
  const { db, open, direct } = await openRouter(t, [server, server], tables);
  const unsplit = await openUnsplit(t, server);
  for (const sql of statements) await Promise.all([db.query(sql), unsplit.query(sql)]);
  const same = comparing(t, db, unsplit, compared);
  const refused = (sql, message) => t.rejects(db.query(sql), refusal(message), sql);
  return { db, open, direct, unsplit, same, refused };
}

t.test('a condition that a strict mode refuses changes no row', async (t) => {
  const { same } = await setUp(t, [
    'CREATE TABLE a (k INT PRIMARY KEY, s VARCHAR(9), n INT)',
    'CREATE TABLE c (k INT PRIMARY KEY, n INT)',
    "INSERT INTO a (k, s) VALUES (1, 'p'), (2, 'q'), (3, 'r'), (4, 's'), (5, 't'), (6, 'u')",
    'INSERT INTO c VALUES (1, 0)',
  ]);
  await same('UPDATE a SET n = 1 WHERE s = 0 ORDER BY k LIMIT 2');
  await same('UPDATE a JOIN c ON a.s = c.n SET a.n = 2');
  await same('UPDATE IGNORE a SET n = 3 WHERE s = 0 ORDER BY k LIMIT 2');
  await same('DELETE FROM a WHERE s = 0 ORDER BY k LIMIT 2');
  await same('DELETE IGNORE FROM a WHERE s = 0 ORDER BY k LIMIT 1');
  await same('DELETE a FROM a JOIN c ON a.s = c.n');
});

t.test('a value is stored in a column of another type as MySQL would', async (t) => {
  const columns = `(k INT PRIMARY KEY, n BIGINT UNSIGNED, s VARCHAR(30), tx TEXT, v VARBINARY(30), b BIT(64), f FLOAT,
    e ENUM('5', '1'), l CHAR(1) CHARSET latin1, at DATETIME, tm TIME, ip ${isMariaDb ? 'INET6' : 'VARCHAR(39)'}, bin CHAR(1) COLLATE utf8mb4_bin)`;
  const { db, same, refused } = await setUp(t, [
    `CREATE TABLE a ${columns}`,
    `CREATE TABLE c ${columns}`,
    "INSERT INTO a (k, b, f, e, l, at, tm, ip, bin) VALUES (1, ~0, 1.1, '5', 'é', '2020-01-02', '10:11:12', '::1', 'A')",
    "INSERT IGNORE INTO a (k, b, at) VALUES (2, 1, '0000-00-00')",
    'INSERT IGNORE INTO c SELECT * FROM a',
  ]);
  const forms = (from, to) => [
    `REPLACE INTO c (k, ${to}) SELECT k, ${from} FROM a WHERE k + 0 = 1`,
    `UPDATE c JOIN a ON a.k + 0 = c.k SET c.${to} = ${from} WHERE a.k + 0 = 1`,
    `REPLACE INTO c (k, ${to}) VALUES (1, (SELECT ${from} FROM a WHERE k + 0 = 1))`,
    `INSERT INTO c (k) SELECT k FROM a WHERE k + 0 = 1 ON DUPLICATE KEY UPDATE c.${to} = ${from}`,
  ];
  for (const [from, to] of [
    ['a.b', 'b'],
    ['a.b', 'n'],
    ['a.b', 's'],
    ['a.at', 'n'],
    ['a.tm', 'n'],
    ['a.e', 's'],
    ['a.e', 'n'],
    ['a.l', 'v'],
    ['a.ip', 'v'],
    ['a.f', 'tx'],
  ])
    for (const sql of forms(from, to)) await same(sql);
  await same('REPLACE INTO c (k, n) SELECT k, 0x31 FROM a');
  await t.rejects(db.query("INSERT INTO c (k, n) SELECT k + 5, CONCAT('x', k) FROM a"), {
    message: isMariaDb ? /'x\d' for column `\w+`.`c`.`n`/ : /'x\d' for column 'n'/,
  });
  await same('REPLACE INTO c (k, n, bin) SELECT k, e + 0, bin FROM a');

  const upsert = 'INSERT INTO c (k) SELECT k FROM a WHERE k + 0 = 1 ON DUPLICATE KEY UPDATE';
  await same(`${upsert} c.n = a.at > '2020-1-1', c.s = IF(c.k, CONCAT(c.bin, a.bin), '')`);
  await same(`${upsert} c.n = a.bin = 'a'`);
  await same(
    `${upsert} c.n = c.bin = a.l, c.s = CONCAT(c.s, a.e), c.tx = c.n + a.b DIV 2 + a.f, c.v = CONCAT(a.l, a.ip)`,
  );
  await same('INSERT INTO c (k) VALUES (1) ON DUPLICATE KEY UPDATE n = s = (SELECT MAX(bin) FROM a)');
  for (const k of ['k + 50', 'k'])
    await same(`INSERT INTO c (k) SELECT ${k} FROM a WHERE k + 0 = 1 ON DUPLICATE KEY UPDATE c.n = a.bin`);
  await refused(`${upsert} c.n = c.n + a.e`, /ENUM or SET/);
});

t.test('a value that only warns in a SELECT is not stored by a strict write', async (t) => {
  const { db, open, unsplit, same } = await setUp(t, [
    'CREATE TABLE a (k INT PRIMARY KEY, n INT, s TEXT)',
    'CREATE TABLE c (k INT PRIMARY KEY, n INT, s MEDIUMTEXT)',
    "INSERT INTO a VALUES (1, 0, '1x'), (2, 1, '2'), (3, 1, '3 ')",
    'INSERT INTO c (k) VALUES (1), (2)',
  ]);
  for (const sql of [
    'INSERT INTO c (k, n) SELECT k + 10, 5 DIV n FROM a',
    `INSERT INTO c (k, n) SELECT 20, SUM(${isMariaDb ? 's' : 'CAST(s AS SIGNED)'}) FROM a`,
    "INSERT INTO c (k, s) SELECT 21, GROUP_CONCAT(REPEAT('x', 400000)) FROM a",
    "INSERT INTO c (k) VALUES (CAST('22x' AS SIGNED))",
    'UPDATE c JOIN a ON a.k + 0 = c.k SET c.n = 5 DIV a.n',
  ]) {
    await t.rejects(unsplit.query(sql));
    await same(sql);
    await same(sql.replace(/^\w+/, '$& IGNORE'));
    await same('DELETE FROM c WHERE k > 20');
  }
  await db.query("SELECT 'x' + 0");
  await same('INSERT INTO c (k) VALUES (30 + 1)');
  await same('INSERT INTO c (k, n) SELECT 32, s + 0 FROM a WHERE k = 3');
  const lax = (await open()).on('connection', (connection) => connection.query("SET sql_mode = ''"));
  t.match(await lax.query('INSERT INTO c (k, n) SELECT 33, SUM(s) FROM a'), [{ affectedRows: 1 }]);
});

t.test('rows change in the order that was asked for, or the write is refused', async (t) => {
  const { same, refused } = await setUp(t, [
    'CREATE TABLE a (k INT, n INT, odd INT, PRIMARY KEY (k, n))',
    'CREATE TABLE c (k INT, n INT)',
    'INSERT INTO a (k, n) VALUES (1, 1), (1, 2), (1, 3), (2, 1)',
    'INSERT INTO c VALUES (1, 1), (2, 2)',
  ]);
  await same('UPDATE IGNORE a SET odd = (SELECT k FROM c WHERE k % 2 = a.n % 2), n = n + 1 ORDER BY n DESC');
  await same('UPDATE a SET n = n + 1 ORDER BY n * (SELECT MAX(k) FROM c) DESC');
  await refused('UPDATE a SET odd = RAND(3) * 100 ORDER BY k, n', /seeded RAND/);
  await refused('UPDATE c x JOIN c y ON x.n = y.k + 1 SET x.n = 5, y.n = 8', /under two names/);
  await refused('INSERT INTO c VALUES (3, 0), (4, (SELECT COUNT(*) FROM c x))', /earlier rows/);
  await same('INSERT INTO c VALUES (4, (SELECT COUNT(*) FROM c x))');
});

t.test("IGNORE can't make copies skip different rows", async (t) => {
  const { same, refused } = await setUp(
    t,
    [
      'CREATE TABLE copied (id INT PRIMARY KEY)',
      'CREATE TABLE a (k INT PRIMARY KEY, id INT, FOREIGN KEY (id) REFERENCES copied (id))',
      'INSERT INTO copied VALUES (1), (2)',
      'INSERT INTO a VALUES (0, 1), (1, 2)',
    ],
    ['copied'],
  );
  await refused('DELETE IGNORE FROM copied', /IGNORE/);
  await refused('UPDATE IGNORE copied SET id = id + 10', /IGNORE/);
  await refused('INSERT IGNORE INTO copied VALUES (1), (2) ON DUPLICATE KEY UPDATE id = id + 10', /IGNORE/);
  await same('INSERT IGNORE INTO copied VALUES (1), (3)');
});

t.test('a TIMESTAMP keeps its instant in the hour when clocks go back', async (t) => {
  const change = 1_000_000_800;
  await server.query(
    `INSERT INTO time_zone VALUES (1, 'N'); INSERT INTO time_zone_name VALUES ('Autumn', 1);
    INSERT INTO time_zone_transition_type VALUES (1, 0, 3600, 1, 'S'), (1, 1, 0, 0, 'W');
    INSERT INTO time_zone_transition VALUES (1, 0, 0), (1, ${change}, 1)`,
    [],
    'mysql',
  );
  const columns = '(k INT PRIMARY KEY, at TIMESTAMP DEFAULT NOW())';
  const { db, open } = await setUp(t, [`CREATE TABLE a ${columns}`, `CREATE TABLE c ${columns}`]);
  const local = (await open()).on('connection', (connection) =>
    connection.query(`SET time_zone = 'Autumn', timestamp = ${change + 100}`),
  );
  const instants = async (table) =>
    (await db.query(`SELECT UNIX_TIMESTAMP(at) AS at FROM ${table} ORDER BY k`))[0].map(({ at }) => at - change);
  await local.query('INSERT INTO a (k) VALUES (1), (2)');
  t.same(await instants('a'), [100, 100]);
  await db.query(`UPDATE a SET at = FROM_UNIXTIME(${change - 3500}) WHERE k = 1`);
  await local.query('INSERT INTO c SELECT * FROM a');
  t.same(await instants('c'), [-3500, 100]);
  await local.query('UPDATE c JOIN a ON a.k = 3 - c.k SET c.at = a.at');
  t.same(await instants('c'), [100, -3500]);
});

t.test('what one table would read once is not read again for each shard', async (t) => {
  const { db, same } = await setUp(
    t,
    ['CREATE TABLE a (k INT PRIMARY KEY, s CHAR(36))', 'INSERT INTO a (k) VALUES (0), (1), (2), (3)'],
    ['a'],
  );
  await db.query('UPDATE a JOIN (SELECT UUID() AS token) x SET s = token');
  t.same((await db.query('SELECT COUNT(DISTINCT s) AS n FROM a'))[0], [{ n: '1' }]);
  await db.query('UPDATE a SET s = NULL');
  await same('CREATE TABLE child (k INT PRIMARY KEY, FOREIGN KEY (k) REFERENCES a (k) ON DELETE CASCADE)');
  await same('INSERT INTO child VALUES (0)');
  await same('DELETE FROM a WHERE k IN (0, 2) AND (SELECT COUNT(*) FROM child WHERE child.k = 0) > 0');
});

t.test('a key is found by its own bytes, where Unicode has one character for two', async (t) => {
  const { same } = await setUp(
    t,
    [
      'CREATE TABLE a (k INT, name CHAR(1) CHARSET cp932, n INT, PRIMARY KEY (k, name))',
      'INSERT INTO a VALUES (1, _cp932 0x8790, 1), (1, _cp932 0x81e0, 2)',
    ],
    ['a'],
  );
  await same('DELETE FROM a ORDER BY n LIMIT 1');
});

t.test('a statement that one table refuses gets the same error', async (t) => {
  const columns = '(k INT PRIMARY KEY, n INT, twice INT AS (n * 2))';
  const { same } = await setUp(t, [
    `CREATE TABLE a ${columns}`,
    `CREATE TABLE c ${columns}`,
    'INSERT INTO a (k, n) VALUES (1, 1), (2, 2), (3, 3), (4, 4)',
    'INSERT INTO c (k, n) VALUES (1, 1), (2, 2)',
  ]);
  for (const sql of [
    'UPDATE a SET n = 2 WHERE k IN (SELECT k + 1 FROM a)',
    'UPDATE a SET n = (SELECT n FROM a WHERE k = 3) WHERE k = 1',
    'UPDATE a SET n = 7 WHERE k IN (SELECT * FROM (SELECT k + 1 FROM a) x)',
    'UPDATE a JOIN c ON a.n = c.n SET a.n = (SELECT MAX(n) FROM a)',
    'UPDATE a JOIN c ON a.n = c.n SET a.n = MAX(c.n)',
    'UPDATE a JOIN c ON a.k = c.n SET a.n = 9 ORDER BY a.k',
    'DELETE a FROM a JOIN c ON a.n = c.n WHERE a.k > (SELECT MAX(k) FROM a)',
    'DELETE FROM a WHERE k = (SELECT MAX(k) FROM a)',
    'INSERT INTO a (k, n) VALUES (9, (SELECT MAX(n) FROM a))',
    'INSERT INTO a (k, n) VALUES (10, (SELECT MAX(n) FROM (SELECT n FROM a) x))',
    'INSERT INTO a (k, n) VALUES (11, (SELECT MAX(n) FROM a AS a))',
    'INSERT INTO a (k) VALUES (1) ON DUPLICATE KEY UPDATE n = (SELECT MAX(k) FROM a)',
    'INSERT INTO a (k) SELECT k FROM c ON DUPLICATE KEY UPDATE n = n + 1',
    'INSERT INTO a (k, k) SELECT k, n FROM c WHERE n > 99',
    'INSERT INTO a (k, twice) SELECT k, n FROM c WHERE n > 99',
    'INSERT INTO a (k) SELECT k FROM c WHERE n > 99 ON DUPLICATE KEY UPDATE missing = 1',
    'INSERT INTO a (k) SELECT k FROM c WHERE n > 99 RETURNING k',
  ])
    await same(sql);
});

t.test('a warning about the statement, not about a value, stops no write', async (t) => {
  const { open, unsplit } = await setUp(t, [
    'CREATE TABLE a (k INT PRIMARY KEY, n INT)',
    'CREATE TABLE c (k INT PRIMARY KEY, n INT)',
    'INSERT INTO a VALUES (1, 1), (2, 1), (3, 2)',
  ]);
  const strict = (await open()).on('connection', (connection) =>
    connection.query("SET sql_mode = 'STRICT_TRANS_TABLES,ONLY_FULL_GROUP_BY'"),
  );
  const same = comparing(t, strict, unsplit, ['c']);
  await same('INSERT INTO c SELECT * FROM a');
  await same('REPLACE INTO c SELECT n, COUNT(*) FROM a GROUP BY n');
  await same("REPLACE INTO c SELECT k, !n FROM a WHERE BINARY 'a' = CONVERT('a' USING utf8) && n > 0");
});

t.test('a shard key that is left out takes its default, however that is spelled', async (t) => {
  const constants = [
    "VARCHAR(20) DEFAULT 'none (yet)'",
    "VARCHAR(20) DEFAULT 'it''s \\\\ `now()`?'",
    "VARCHAR(20) DEFAULT 'NULL'",
    "VARCHAR(20) DEFAULT '😀'",
    "VARCHAR(20) DEFAULT (CONCAT('it''s \\\\ é', '😀'))",
    'BINARY(4) DEFAULT 0x00ff61',
    "VARBINARY(4) DEFAULT 'ab'",
    "INT DEFAULT b'101'",
    'INT DEFAULT (1 - 4)',
    "DATE DEFAULT '2020-01-02'",
  ];
  const changing = [
    'DATETIME DEFAULT CURRENT_TIMESTAMP',
    'DATETIME(3) DEFAULT NOW(3)',
    'DATE DEFAULT (CURRENT_DATE)',
    "BINARY(16) DEFAULT (UNHEX(REPLACE(UUID(), '-', '')))",
  ];
  const keys = [...constants, ...changing];
  const rules = Object.fromEntries(keys.map((_, at) => [`t${at}`, { shardKey: 'k', shards: 3 }]));
  const { db } = await openRouter(t, [server, server], rules, { driver: { dateStrings: true } });
  const unsplit = await openUnsplit(t, server, { dateStrings: true });
  for (const [at, key] of keys.entries()) {
    for (const sql of [`CREATE TABLE t${at} (k ${key}, n INT)`, `INSERT INTO t${at} (n) VALUES (1), (2)`])
      await Promise.all([db.query(sql), unsplit.query(sql)]);
    const [rows] = await db.query(`SELECT * FROM t${at} ORDER BY n`);
    if (constants.includes(key)) t.strictSame(rows, (await unsplit.query(`SELECT * FROM t${at}`))[0], key);
    const [found] = await db.query(`SELECT * FROM t${at} WHERE k = ? AND n = 2`, [rows[1].k]);
    t.strictSame(found, [rows[1]], `${key} is on its shard`);
  }
});

t.test('a row alias names the columns that were written', async (t) => {
  const id = { column: 'id', tag: 'o' };
  const { db } = await openRouter(t, [server, server], { o: { shardKey: 'k', shards: 4, id } });
  const unsplit = await openUnsplit(t, server);
  const same = comparing(t, db, unsplit, ['(SELECT k, s FROM o) x']);
  const create = 'CREATE TABLE o (id BIGINT AUTO_INCREMENT PRIMARY KEY, k INT DEFAULT 1 UNIQUE, s INT)';
  for (const sql of [create, 'CREATE TABLE one (n INT)', 'INSERT INTO one VALUES (1)'])
    await Promise.all([db.query(sql), unsplit.query(sql)]);
  // MariaDB has no row aliases, and both give its syntax error.
  for (const sql of [
    'INSERT INTO o (s, k) VALUES (1, 1), (2, 2) AS new(a, b) ON DUPLICATE KEY UPDATE s = a',
    'INSERT INTO o (s, k) VALUES (3, 1), (4, 2) AS new(a, b) ON DUPLICATE KEY UPDATE s = new.a + s, k = b',
    'INSERT INTO o SET s = 5 AS new(a) ON DUPLICATE KEY UPDATE s = a, id = LAST_INSERT_ID(id)',
    'INSERT INTO o (s) VALUES (6) AS new ON DUPLICATE KEY UPDATE s = new.s + k',
    'INSERT INTO o (k, s) VALUES (1, (SELECT n FROM one)) AS new(a, b) ON DUPLICATE KEY UPDATE s = b',
    'INSERT INTO o (k, s) VALUES (1, 42) AS new(s, k) ON DUPLICATE KEY UPDATE k = new.k',
    'INSERT INTO o (k, s) VALUES (1, 7) AS new(a) ON DUPLICATE KEY UPDATE s = a',
  ])
    await same(sql);
  await t.rejects(db.query('INSERT INTO o (k, s) VALUES (1, 7) AS o ON DUPLICATE KEY UPDATE s = 8'), { errno: 1066 });
  for (const [tail, message] of [
    ['AS new ON DUPLICATE KEY UPDATE s = (SELECT n FROM one WHERE n = new.k)', /uses the row being inserted/],
  ])
    await t.rejects(db.query(`INSERT INTO o (k, s) VALUES (1, 2) ${tail}`), refusal(message), tail);
});

t.test(
  'NULL, defaults and warnings are judged as for several rows, even for one that is alone on its shard',
  async (t) => {
    const { open, unsplit } = await setUp(t, [
      'CREATE TABLE a (k INT PRIMARY KEY, n INT, s VARCHAR(9))',
      "CREATE TABLE c (k INT PRIMARY KEY, n INT NOT NULL, s VARCHAR(2) DEFAULT 'd')",
      "INSERT INTO a VALUES (1, NULL, 'long'), (2, 2, '7x'), (3, 3, NULL)",
    ]);
    for (const mode of ['', 'STRICT_ALL_TABLES']) {
      const db = (await open()).on('connection', (connection) => connection.query(`SET sql_mode = '${mode}'`));
      const plain = await unsplit.getConnection();
      await plain.query(`SET sql_mode = '${mode}'`);
      for (const sql of [
        'INSERT INTO c (k, n) SELECT k, n FROM a',
        'INSERT IGNORE INTO c SELECT k + 10, n, s FROM a',
        'INSERT INTO c (k, n) SELECT k + 20, s FROM a WHERE k = 2',
        'UPDATE c JOIN a ON a.k + 10 = c.k SET c.s = CONCAT(a.s, a.k), c.n = a.n',
        'INSERT INTO c (k, n) SELECT k, 1 FROM a WHERE n > 9',
        'SELECT * FROM c ORDER BY k',
        'DELETE FROM c',
      ]) {
        const outcome = (each) =>
          each.query(sql).then(
            ([result]) => (Array.isArray(result) ? result : [result.affectedRows, result.warningStatus]),
            ({ errno }) => errno,
          );
        t.strictSame(await outcome(db), await outcome(plain), `${sql} under '${mode}'`);
      }
      plain.destroy();
    }
  },
);

t.test('any SELECT can be inserted, whichever source a transaction began on', async (t) => {
  const { db, direct, unsplit } = await setUp(t, [
    'CREATE TABLE a (k INT PRIMARY KEY, n INT)',
    'CREATE TABLE c (k INT PRIMARY KEY, n DECIMAL(9, 2), s VARCHAR(9))',
    "CREATE TABLE plain (k INT PRIMARY KEY, e ENUM('7', '8'), n INT)",
    'CREATE TABLE counter (n INT)',
    "INSERT INTO plain VALUES (1, '8', 0), (2, '7', 3)",
    'INSERT INTO counter VALUES (100)',
  ]);
  await server.query(`CREATE DATABASE elsewhere; CREATE TABLE elsewhere.t (k INT PRIMARY KEY, s VARCHAR(9));
    INSERT INTO elsewhere.t VALUES (21, 'x'), (22, '5')`);
  const bump =
    'CREATE FUNCTION bump() RETURNS INT BEGIN UPDATE counter SET n = n + 1; RETURN (SELECT n FROM counter); END';
  await Promise.all([direct.a(bump), unsplit.query(bump)]);
  for (const first of [0, 1]) {
    const connections = [await db.getConnection(), await unsplit.getConnection()];
    const same = comparing(t, ...connections, ['counter', '(SELECT * FROM c) x']);
    for (const sql of [
      'BEGIN',
      `INSERT INTO a VALUES (${first}, 1)`,
      "INSERT INTO plain VALUES (3, '8', 6)",
      'INSERT INTO c SELECT k, e, e FROM plain',
      'INSERT INTO c (k, n) SELECT k + 10, 1 / n FROM plain',
      'INSERT INTO c (k, s) SELECT k, UPPER(s) FROM elsewhere.t',
      'REPLACE INTO c (k, n) SELECT k, s FROM elsewhere.t',
      'INSERT INTO c (k, n) SELECT k + 10, 1 DIV (k - 21) FROM elsewhere.t',
      'INSERT INTO c (k) SELECT k FROM elsewhere.t ON DUPLICATE KEY UPDATE c.s = CONCAT(c.s, t.s)',
      'INSERT INTO c (k, n) SELECT 40 + k, bump() FROM plain',
      'INSERT INTO c (k, s) SELECT 50, s FROM elsewhere.t ORDER BY s ON DUPLICATE KEY UPDATE c.s = CONCAT(c.s, VALUES(s))',
      'INSERT INTO c (k) VALUES (bump()), (bump())',
      first ? 'COMMIT' : 'ROLLBACK',
    ])
      await same(sql);
    for (const connection of connections) connection.release();
  }
});
