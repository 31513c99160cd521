import t from 'tap';
import { openRouter, openUnsplit, startServers } from '../support/router.ts';

const [server] = await startServers(t, 1);
const { db, direct } = await openRouter(t, [server, server], {
  t: { shardKey: 'k', shards: 4 },
  o: { shardKey: 'k', shards: 4, id: { column: 'id', tag: 'o' } },
  v: { shardKey: 'k', shards: 3 },
  met: { shardKey: 'k', shards: 4 },
  copied: { broadcast: true },
  numbered: { broadcast: true },
});
const unsplit = await openUnsplit(t, server);
const tables = {
  t: 'k INT PRIMARY KEY, n BIGINT UNSIGNED, m INT',
  o: 'id BIGINT AUTO_INCREMENT PRIMARY KEY, k INT, n INT',
  v: 'k INT PRIMARY KEY, n INT',
  copied: 'k INT PRIMARY KEY, n INT',
  numbered: 'id INT AUTO_INCREMENT PRIMARY KEY, k INT UNIQUE, n INT',
  whole: 'id INT AUTO_INCREMENT PRIMARY KEY, k INT UNIQUE, n INT',
};
for (const [name, columns] of Object.entries(tables))
  await Promise.all([db, unsplit].map((pool) => pool.query(`CREATE TABLE ${name} (${columns})`)));

const next = 'LAST_INSERT_ID(LAST_INSERT_ID() + 1)';
const statements = [
  `INSERT INTO t (k, n) VALUES (3, ${next}), (2, ${next}), (7, ${next}), (1, ${next}), (4, ${next})`,
  `INSERT INTO v (k, n) VALUES (100 + ${next}, LAST_INSERT_ID()), (100 + ${next}, LAST_INSERT_ID())`,
  `UPDATE t SET n = ${next}`,
  `UPDATE t SET n = ${next}, m = n + LAST_INSERT_ID() WHERE k > 1 ORDER BY k DESC`,
  `UPDATE t SET n = ${next} ORDER BY m, k LIMIT 2`,
  `UPDATE t SET n = ${next} + (SELECT COUNT(*) FROM v), m = LAST_INSERT_ID()`,
  `UPDATE t SET n = ${next} WHERE k < 0`,
  'UPDATE t SET n = LAST_INSERT_ID(k * 10)',
  'UPDATE t SET n = LAST_INSERT_ID(9007199254740993) WHERE k + 0 = 3',
  'UPDATE t SET n = LAST_INSERT_ID(0)',
  `INSERT INTO t (k) VALUES (4), (9), (1), (2) ON DUPLICATE KEY UPDATE n = ${next}`,
  `INSERT INTO v SELECT k, ${next} FROM t`,
  `INSERT INTO o (k, n) VALUES (2, ${next}), (1, ${next}), (2, ${next})`,
  `UPDATE o SET n = ${next} WHERE id IN (3, 2, 1)`,
  `INSERT INTO copied VALUES (2, ${next}), (1, ${next}), (3, ${next})`,
  `UPDATE copied SET n = ${next}`,
  `UPDATE copied SET n = ${next} WHERE k IN (SELECT k FROM t WHERE k > 1)`,
  `INSERT INTO copied (k) VALUES (3), (1) ON DUPLICATE KEY UPDATE n = ${next}`,
  `INSERT INTO numbered (k, n) VALUES (1, ${next}), (2, ${next})`,
  `INSERT INTO numbered (k) VALUES (2), (1) ON DUPLICATE KEY UPDATE n = ${next}`,
  'INSERT INTO numbered (k) VALUES (1), (2) ON DUPLICATE KEY UPDATE n = n + 1',
  'INSERT INTO numbered (id, k) VALUES (20, 20)',
  'INSERT INTO numbered (k) VALUES (1) ON DUPLICATE KEY UPDATE id = LAST_INSERT_ID(id)',
  'INSERT INTO whole (k) VALUES (1), (2)',
  'INSERT INTO whole (k) VALUES (2) ON DUPLICATE KEY UPDATE n = 1',
  'INSERT INTO whole (k) VALUES (2), (3) ON DUPLICATE KEY UPDATE n = 2',
  'INSERT INTO whole (id, k) VALUES (NULLIF(1, 1), 4)',
  'INSERT INTO whole (id, k) VALUES (0.0, 5)',
  'INSERT INTO whole (id, k) SELECT NULL, 6',
  'INSERT INTO whole (id, k) SELECT 50, 7',
  'INSERT IGNORE INTO whole (id, k) VALUES (NULL, 7), (60, 8)',
  'INSERT INTO whole (k) VALUES (1) ON DUPLICATE KEY UPDATE id = LAST_INSERT_ID(id)',
  'INSERT INTO whole (k) VALUES (1), (9) ON DUPLICATE KEY UPDATE id = LAST_INSERT_ID(id)',
  `DELETE FROM t WHERE k = 9 AND ${next}`,
];

async function outcome(connection, sql) {
  const [{ affectedRows, insertId }] = await connection.query(sql);
  const rows = {};
  for (const name of Object.keys(tables)) [rows[name]] = await connection.query(`SELECT * FROM ${name} ORDER BY 1`);
  return { affectedRows, insertId, rows };
}

async function compareAll(t, compare) {
  const plain = await unsplit.getConnection();
  t.teardown(() => plain.destroy());
  for (const sql of statements) await compare(sql, plain);
  for (const name of ['copied', 'numbered'])
    t.strictSame(await direct.b(`SELECT * FROM ${name}`), await direct.a(`SELECT * FROM ${name}`), 'the copies agree');
}

await t.test('on a connection, each row and each statement goes on from the value before it', async (t) => {
  const connection = await db.getConnection();
  t.teardown(() => connection.release());
  const withValue = async (each, sql) => [await outcome(each, sql), (await each.query('SELECT LAST_INSERT_ID() v'))[0]];
  await compareAll(t, async (sql, plain) =>
    t.strictSame(await withValue(connection, sql), await withValue(plain, sql), sql),
  );
});

await t.test('on the pool, each statement starts from 0', async (t) => {
  for (const pool of [db, unsplit]) {
    for (const name of ['t', 'v', 'copied', 'numbered', 'whole']) await pool.query(`TRUNCATE ${name}`);
  }
  await compareAll(t, async (sql, plain) => {
    await plain.query('DO LAST_INSERT_ID(0)');
    t.strictSame(await outcome(db, sql), await outcome(plain, sql), sql);
  });
});

await t.test('rows that meet others on several shards give the insert ID of one table', async (t) => {
  const [routed, plain] = [await db.getConnection(), await unsplit.getConnection()];
  t.teardown(() => [routed, plain].forEach((connection) => connection.release()));
  const run = async (connection, sql) => {
    await connection.query('DROP TABLE IF EXISTS met');
    await connection.query('CREATE TABLE met (id INT AUTO_INCREMENT PRIMARY KEY, k INT, u INT UNIQUE, n INT)');
    await connection.query('INSERT INTO met VALUES (1, 1, 1, 0), (2, 2, 2, 0), (3, 3, 3, 0), (100, 0, 0, 0)');
    const found = [];
    for (const each of sql) {
      await connection.query('DO LAST_INSERT_ID(0)');
      const [{ insertId }] = await connection.query(each);
      const [[{ last }]] = await connection.query('SELECT LAST_INSERT_ID() AS last');
      // Generated IDs differ, so they are told by their rows.
      const rowOf = async (id) => (await connection.query('SELECT u FROM met WHERE id = ?', [id]))[0];
      found.push([each, insertId > 100 ? await rowOf(insertId) : insertId, await rowOf(last)]);
    }
    return found;
  };
  const sql = [
    'INSERT INTO met (k, u) VALUES (2, 2), (1, 1), (3, 3), (2, 2) ON DUPLICATE KEY UPDATE n = n + 1',
    'INSERT INTO met (k, u) VALUES (1, 1), (2, 2) ON DUPLICATE KEY UPDATE n = n + 1',
    'INSERT INTO met (k, u) VALUES (1, 1), (2, 2) ON DUPLICATE KEY UPDATE n = n + (u = 1)',
    "INSERT INTO met (k, u) VALUES (1, 1), (0, '2' + 1) ON DUPLICATE KEY UPDATE n = n + (u = 1)",
    'INSERT INTO met (k, u) VALUES (1, 1), (2, 2) ON DUPLICATE KEY UPDATE n = n',
    'INSERT INTO met VALUES (40, 1, 40, 0), (41, 2, 2, 0) ON DUPLICATE KEY UPDATE n = n',
    'INSERT INTO met (k, u) SELECT 1, 1 UNION SELECT 1, 40 ON DUPLICATE KEY UPDATE n = n + 1',
    'INSERT IGNORE INTO met VALUES (9, 1, 9, 0), (3, 2, 8, 0)',
    'REPLACE INTO met VALUES (9, 0, 9, 1), (2, 1, 2, 1)',
    'REPLACE INTO met VALUES (1, 2, 1, 1), (NULL, 0, 7, 1)',
    'REPLACE INTO met (k, u) VALUES (0, 20), (1, 21), (0, 20)',
  ];
  t.strictSame(await run(routed, sql), await run(plain, sql));
});

await t.test('so do unsplit and broadcast tables, with rows that were read first', async (t) => {
  const connections = [await db.getConnection(), await unsplit.getConnection()];
  t.teardown(() => connections.forEach((connection) => connection.release()));
  const both = (sql) =>
    Promise.all(
      connections.map(async (connection) => {
        await connection.query('DO LAST_INSERT_ID(0)');
        const [{ insertId }] = await connection.query(sql);
        return [insertId, (await connection.query('SELECT LAST_INSERT_ID() AS id'))[0]];
      }),
    );
  await both('CREATE TABLE lone (id INT AUTO_INCREMENT PRIMARY KEY, u INT UNIQUE, n INT)');
  await both('TRUNCATE numbered');
  await both('INSERT INTO numbered (k, n) VALUES (1, 0), (2, 1)');
  const upsert = 'INSERT INTO lone (u) SELECT u FROM met WHERE u < 4 ORDER BY u ON DUPLICATE KEY UPDATE lone.n = 1';
  for (const sql of [upsert, upsert, 'INSERT INTO numbered (k) VALUES (1), (2) ON DUPLICATE KEY UPDATE n = 1'])
    t.strictSame(...(await both(sql)), sql);
});

await t.test("the last row's ID is given although its values can't be worked out twice", async (t) => {
  const connections = [await db.getConnection(), await unsplit.getConnection()];
  t.teardown(() => connections.forEach((connection) => connection.release()));
  const both = (sql) =>
    Promise.all(
      connections.map(async (connection) => {
        const [{ insertId, warningStatus }] = await connection.query(sql);
        return [insertId, warningStatus, (await connection.query('SHOW WARNINGS'))[0]];
      }),
    );
  for (const sql of [
    'DROP TABLE IF EXISTS met',
    'CREATE TABLE met (id INT AUTO_INCREMENT PRIMARY KEY, k INT, u INT, n INT, UNIQUE (k, u))',
    'INSERT INTO met VALUES (1, 1, 1, 0), (2, 2, 2, 0), (3, 2, 4, 0)',
    'TRUNCATE numbered',
    'INSERT INTO numbered VALUES (1, 1, 0), (2, 2, 0)',
    'CREATE FUNCTION twice (n INT) RETURNS INT DETERMINISTIC NO SQL RETURN n * 2',
  ])
    await both(sql);
  const lastRows = [
    '(SELECT MAX(k) FROM numbered), 0',
    '2, twice(0)',
    'twice(2), 0',
    'k, 0',
    'k + (SELECT MAX(k) FROM numbered), 0',
  ];
  for (const sql of [
    ...lastRows.map(
      (last) => `INSERT INTO met (k, u, n) VALUES (1, 1, 0), (2, ${last}) ON DUPLICATE KEY UPDATE n = n + (u = 1)`,
    ),
    'INSERT INTO met (k, u) VALUES (1, 1), (2, 2), (2, k * 2) ON DUPLICATE KEY UPDATE n = n + (u = 2) -- a comment',
    'INSERT INTO met (k, u) VALUES (1, 1), (2, k) ON DUPLICATE KEY UPDATE n = n',
    'INSERT INTO met (k, u) VALUES (1, 1), (2, k) ON DUPLICATE KEY UPDATE k = k + 0, n = n + (u = 1) # another',
    'INSERT INTO numbered (n, k) VALUES (0, 1), (1, n + 1) ON DUPLICATE KEY UPDATE n = n + (k = 1)',
  ])
    t.strictSame(...(await both(sql)), sql);
});

await t.test("an upsert of copies gives the new row's ID, whatever a duplicate before it has set", async (t) => {
  await db.query('TRUNCATE numbered');
  await db.query('INSERT INTO numbered (k, n) VALUES (1, 0), (2, 1)');
  for (const [k, assignments] of [
    [3, 'id = LAST_INSERT_ID(id)'],
    [4, 'n = LAST_INSERT_ID(n), k = VALUES(k)'],
  ]) {
    const [{ insertId }] = await db.query(
      `INSERT INTO numbered (k) VALUES (2), (?) ON DUPLICATE KEY UPDATE ${assignments}`,
      [k],
    );
    t.strictSame((await db.query('SELECT k FROM numbered WHERE id = ?', [insertId]))[0], [{ k }]);
    t.strictSame(await direct.b('SELECT * FROM numbered'), await direct.a('SELECT * FROM numbered'));
  }
});
