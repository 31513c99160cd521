import t from 'tap';
import { isMariaDb } from '../../support/mysql.ts';
import { comparing, openRouter, openUnsplit, refusal, startServers } from '../../support/router.ts';
import { keyFaults } from './check-keys.ts';

const servers = await startServers(t);
const split = { shardKey: 'k', shards: 4 };

/** Runs each statement through the router and on unsplit tables, and then checks the hidden tables too. */
async function agree(t, tables, definitions, statements) {
  const { db, direct } = await openRouter(t, servers, tables);
  const unsplit = await openUnsplit(t, servers[0]);
  for (const sql of definitions) for (const pool of [db, unsplit]) await pool.query(sql);
  const same = comparing(t, db, unsplit, Object.keys(tables));
  for (const sql of statements.trim().split(/\s*\n\s*/)) {
    await same(sql);
    t.strictSame(await keyFaults(direct), [], `entries after ${sql}`);
  }
  return { db, unsplit, direct, same };
}

await t.test('a unique key holds across shards through every kind of write', async (t) => {
  const { db, unsplit } = await agree(
    t,
    { u: { ...split, lookups: ['n'] } },
    [
      `CREATE TABLE u (k INT NOT NULL, no INT NOT NULL, email VARCHAR(20) COLLATE utf8mb4_general_ci, a INT, b DATE, n INT DEFAULT 0,
        PRIMARY KEY (k, no), UNIQUE KEY by_email (email), UNIQUE KEY ab (a, b))`,
    ],
    `INSERT INTO u (k, no, email) VALUES (1, 1, 'ann'), (2, 1, 'bob'), (3, 1, NULL), (4, 1, NULL)
    INSERT INTO u (k, no, email) VALUES (5, 2, 'cy'), (2, 2, 'ÄNN ')
    INSERT INTO u (k, no, email) VALUES (2, 2, 'dee'), (3, 2, 'DEE')
    INSERT INTO u (k, no, email) VALUES (2, NULL, 'ann')
    INSERT INTO u (k, no, email, a, b) VALUES (1, 3, CONCAT('e', 've'), 1, '2020-01-02'), (2, 3, 7, 1, NULL), (3, 3, NULL, 1, NULL)
    INSERT INTO u (k, no, a, b) VALUES (2, 4, 1.2, '2020-1-2')
    INSERT IGNORE INTO u (k, no, email) VALUES (2, 5, 'ANN'), (3, 5, 'fay'), (4, 5, 'Fay'), (1, 1, 'gus'), (2, 6, 'gus')
    INSERT INTO u (k, no, email) VALUES (4, 7, 'bob') ON DUPLICATE KEY UPDATE n = n + 1
    INSERT INTO u (k, no, email) VALUES (4, 7, 'bob') ON DUPLICATE KEY UPDATE n = n
    INSERT INTO u (k, no, email) VALUES (1, 1, 'bob') ON DUPLICATE KEY UPDATE n = 5
    INSERT INTO u (k, no, email) VALUES (1, 1, 'bob') ON DUPLICATE KEY UPDATE email = VALUES(email)
    INSERT IGNORE INTO u (k, no, email) VALUES (1, 1, 'x') ON DUPLICATE KEY UPDATE email = 'bob'
    INSERT INTO u (k, no, email) VALUES (1, 1, 'hal'), (2, 8, 'ann'), (3, 8, 'hal') ON DUPLICATE KEY UPDATE email = VALUES(email), n = n + 1
    INSERT INTO u (k, no, email) VALUES (3, 9, 'bob') ON DUPLICATE KEY UPDATE k = VALUES(k), no = VALUES(no)
    INSERT INTO u (k, no, email) VALUES (4, 9, 'bob'), (1, 9, 'bob') ON DUPLICATE KEY UPDATE email = CONCAT(email, '2')
    REPLACE INTO u (k, no, email, a, b) VALUES (4, 1, 'hal', 1, '2020-01-02')
    REPLACE INTO u (k, no, email) VALUES (1, 10, 'ivy'), (2, 10, 'IVY'), (3, 1, 'jo'), (3, 1, 'kim')
    REPLACE INTO u (k, no, email) VALUES (3, 1, 'kim')
    UPDATE u SET email = 'kim' WHERE k = 2 AND no = 10
    UPDATE u SET email = 'KIM' WHERE k = 3 AND no = 1
    UPDATE IGNORE u SET email = 'lee' WHERE no > 5 ORDER BY no, k
    UPDATE u SET a = k * 100 + no, b = '2021-01-01'
    UPDATE u SET a = k, b = '2022-01-01' WHERE no = 3 OR no = 1 AND k = 4
    UPDATE u SET a = a + 1 WHERE b = '2022-01-01' ORDER BY a
    UPDATE u SET a = a + 1 WHERE b = '2022-01-01' ORDER BY a DESC
    UPDATE u SET no = no + 100 WHERE k = 2
    UPDATE u SET k = k + 5 WHERE email = 'kim'
    UPDATE u x JOIN u y ON y.email = 'kim' SET x.email = CONCAT(y.email, x.no) WHERE x.k = 1
    INSERT INTO u (k, no, email) SELECT k + 1, no + 200, CONCAT(email, '+') FROM u
    INSERT IGNORE INTO u (k, no, email) SELECT k + 1, no + 400, email FROM u
    DELETE FROM u WHERE email IN ('kim', 'lee')
    DELETE x FROM u x JOIN u y ON x.email = CONCAT(y.email, '+')
    DELETE FROM u ORDER BY k, no LIMIT 2
    ALTER TABLE u RENAME INDEX ab TO ba
    TRUNCATE TABLE u
    INSERT INTO u (k, no, email) VALUES (1, 1, 'fay')`,
  );
  const messageFrom = (pool) =>
    pool.query("INSERT INTO u (k, no, email) VALUES (2, 1, 'FAY')").catch(({ message }) => message);
  t.equal(await messageFrom(db), await messageFrom(unsplit));
});

await t.test('a key agrees with a value that is copied into a FLOAT(M,D) or DOUBLE(M,D) unrounded', async (t) => {
  const { db, direct, same } = await agree(
    t,
    { o: split, u: split, v: split },
    [
      'CREATE TABLE o (k INT PRIMARY KEY, f FLOAT, d DOUBLE)',
      'CREATE TABLE u (k INT PRIMARY KEY, f FLOAT(6, 2) UNIQUE, d DOUBLE(6, 2) UNIQUE, g FLOAT, e DOUBLE)',
      'CREATE TABLE v (k INT PRIMARY KEY, f FLOAT(6, 2), cents INT AS (f * 100) STORED UNIQUE)',
    ],
    `INSERT INTO o VALUES (1, 0.123, 1.14), (2, 4.561, -4.561)
    INSERT IGNORE INTO v (k, f) SELECT k + 1, f FROM o
    INSERT INTO u (k, f, d) SELECT k + 1, f, d FROM o
    INSERT IGNORE INTO u (k, f) SELECT k + 4, f FROM o
    INSERT IGNORE INTO u (k, f, d) VALUES (4, 0.12, 1.14)
    INSERT INTO u (k, d) SELECT k + 8, d FROM o ON DUPLICATE KEY UPDATE g = 1
    SELECT k, f * 1e0, d * 1e0 FROM u ORDER BY k
    DELETE FROM u
    INSERT INTO u (k, g, e) VALUES (1, 0.123, 0.123), (2, 0.124, 0.124), (3, 0.123, 7)
    UPDATE u SET f = g, d = e WHERE k = 1
    UPDATE u SET f = g, d = e WHERE k = 2
    UPDATE u SET f = g WHERE k = 3
    UPDATE u SET k = k + 5
    SELECT k, f * 1e0, d * 1e0 FROM u ORDER BY k
    DELETE FROM u
    INSERT INTO u (k, f, d) VALUES (4, 0.12, 0.12)`,
  );
  // Both servers keep the digits that an ALTER takes from the type.
  await same('UPDATE u SET f = 0.14');
  await same('ALTER TABLE u DROP INDEX f, MODIFY f FLOAT(6, 1)');
  await same('ALTER TABLE u ADD UNIQUE (f)');
  await same('INSERT INTO u (k, f) VALUES (1, 0.1)');
  const move = 'UPDATE u SET k = 7 WHERE k = 4';
  await (isMariaDb ? t.rejects(db.query(move), refusal(/ROUND/)) : same(move));
  await same('SELECT k, f * 1e0 FROM u ORDER BY k');
  await same('DELETE FROM u');
  t.strictSame(await keyFaults(direct), []);
});

await t.test('a temporary copy keeps such a value', { skip: isMariaDb && 'MariaDB rounds it' }, (t) =>
  agree(
    t,
    { o: split, keyless: split, keyed: split },
    [
      'CREATE TABLE o (k INT PRIMARY KEY, f FLOAT, d DOUBLE)',
      'CREATE TABLE keyless (k INT, f FLOAT(6, 2), d DOUBLE(6, 2))',
      'CREATE TABLE keyed (k INT, f FLOAT(6, 2) NOT NULL, d DOUBLE(6, 2), PRIMARY KEY (k, d))',
    ],
    `INSERT INTO o VALUES (1, 0.123, 1.141), (2, 4.561, -4.561), (3, 3.562, 2.142), (4, 0.123, 1.141)
    INSERT INTO keyless SELECT * FROM o
    INSERT INTO keyed SELECT * FROM o
    UPDATE keyless SET k = k + 1001
    UPDATE keyed SET k = k + 1001
    SELECT k, f * 1e0, d * 1e0 FROM keyless ORDER BY k
    SELECT k, f * 1e0, d * 1e0 FROM keyed ORDER BY k
    SELECT MAX(f) * 1e0, MAX(d) * 1e0 FROM keyed
    SELECT a.k, b.d * 1e0 FROM o a JOIN keyed b ON b.k = a.k + 1002 ORDER BY a.k`,
  ),
);

await t.test('a temporary copy takes more such columns than half of what a table may have', async (t) => {
  const columns = Array.from({ length: 520 }, (_, at) => `f${at} FLOAT(6, 2) DEFAULT 1.5`);
  const ranked = 'SELECT *, RANK() OVER (ORDER BY k) n FROM wide ORDER BY k';
  const { db } = await agree(
    t,
    { wide: split },
    [`CREATE TABLE wide (k INT PRIMARY KEY, plain FLOAT DEFAULT 0.123, ${columns})`],
    `INSERT INTO wide (k) VALUES (1), (2), (3), (4)
    ${ranked}`,
  );
  if (isMariaDb) return;
  await db.query('UPDATE wide SET f519 = plain');
  await t.rejects(db.query(ranked), refusal(/f519/));
});

await t.test('prefixes, generated columns, expressions, defaults and any type', (t) =>
  agree(
    t,
    { u: split },
    [
      `CREATE TABLE u (k INT PRIMARY KEY, note TEXT, name VARCHAR(9), gone INT NOT NULL DEFAULT 0,
        live VARCHAR(9) AS (IF(gone = 0, name, NULL)) VIRTUAL, size ENUM('s', 'm'), price DECIMAL(6, 2), f FLOAT, at TIMESTAMP(1) NULL,
        raw BINARY(2), latin VARCHAR(4) CHARSET latin1, code VARCHAR(9) COLLATE utf8mb4_bin,
        UNIQUE (note(3)), UNIQUE (live), UNIQUE (size, price), UNIQUE (f), UNIQUE (at), UNIQUE (raw), UNIQUE (latin, gone)
        ${isMariaDb ? ', UNIQUE whole (note)' : ', UNIQUE lowered ((LOWER(code)))'})`,
    ],
    `INSERT INTO u (k, note, name, size, price, f, at, raw, latin, code) VALUES (1, 'abcd', 'x', 's', 1.5, 0.1, '2020-01-01 10:00:00.5', 'a', 'é', 'Aa')
    INSERT INTO u (k, note) VALUES (2, 'ABCx')
    INSERT INTO u (k, note) VALUES (2, 'abx')
    INSERT INTO u (k, name) VALUES (3, 'x')
    INSERT INTO u (k, name, gone) VALUES (3, 'x', 1)
    UPDATE u SET gone = 0 WHERE k = 3
    INSERT INTO u (k, size, price) VALUES (4, 1, 1.499)
    INSERT INTO u (k, f) VALUES (4, 0.1)
    INSERT INTO u (k, at) VALUES (4, '2020-01-01 10:00:00.51')
    INSERT INTO u (k, raw) VALUES (4, x'6100')
    INSERT INTO u (k, latin) VALUES (4, 'É')
    INSERT INTO u (k, code) VALUES (14, 'aA')
    INSERT IGNORE INTO u (k, code) VALUES (18, 'AA')
    INSERT INTO u (k, name) VALUES (6, 'x') ON DUPLICATE KEY UPDATE gone = 2
    INSERT INTO u (k, size, price) VALUES (6, 's', 1.5) ON DUPLICATE KEY UPDATE price = 2
    INSERT IGNORE INTO u (k, f, at, raw) VALUES (6, 0.1, NULL, NULL), (7, NULL, '2020-01-01 10:00:00.5', NULL), (8, 2, NULL, 'a'), (10, 2, NULL, 'b')
    REPLACE INTO u (k, note, f) VALUES (11, 'abcz', 2)
    DELETE FROM u`,
  ),
);

await t.test('cascades, and upserts of rows with parents and children', (t) =>
  agree(
    t,
    { kind: { broadcast: true }, p: split, c: split },
    [
      'CREATE TABLE kind (id INT PRIMARY KEY)',
      'CREATE TABLE p (k INT PRIMARY KEY, name VARCHAR(9) UNIQUE)',
      `CREATE TABLE c (code VARCHAR(9) PRIMARY KEY, k INT NOT NULL, kind INT UNIQUE, n INT,
        FOREIGN KEY (k) REFERENCES p (k) ON DELETE CASCADE ON UPDATE CASCADE,
        FOREIGN KEY (kind) REFERENCES kind (id) ON DELETE SET NULL ON UPDATE CASCADE)`,
    ],
    `INSERT INTO kind VALUES (1), (2), (3), (4)
    INSERT INTO p VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd')
    INSERT INTO c (code, k, kind) VALUES ('w', 1, 1), ('x', 2, 2), ('y', 3, 3), ('z', 4, 4)
    INSERT INTO c (code, k) VALUES ('w', 2) ON DUPLICATE KEY UPDATE n = 1
    UPDATE c SET code = CONCAT(code, '2') WHERE k = 2
    UPDATE kind SET id = 9 WHERE id = 1
    DELETE FROM kind WHERE id = 2
    REPLACE INTO kind VALUES (3)
    UPDATE p SET k = 6 WHERE k = 1
    REPLACE INTO p VALUES (7, 'd')
    INSERT INTO p VALUES (8, 'c') ON DUPLICATE KEY UPDATE k = VALUES(k)
    DELETE FROM p WHERE name = 'b'
    DELETE FROM p`,
  ),
);

await t.test('generated IDs: upserts report the row that they met, and a lookup follows its ID', async (t) => {
  const { db, unsplit, same } = await agree(
    t,
    { u: { ...split, lookups: ['id'] } },
    ['CREATE TABLE u (id BIGINT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL, email VARCHAR(9) UNIQUE, n INT)'],
    `INSERT INTO u (k, email) VALUES (1, 'a'), (2, 'b'), (3, 'c')
    INSERT INTO u (id, k, email) VALUES (1, 2, 'd')
    INSERT INTO u (id, k, email) VALUES (1, 2, 'd') ON DUPLICATE KEY UPDATE id = VALUES(id), k = VALUES(k), email = VALUES(email)
    INSERT INTO u (id, k, email) VALUES (2, 4, 'c') ON DUPLICATE KEY UPDATE n = 1
    REPLACE INTO u (id, k, email) VALUES (2, 5, 'c')
    UPDATE u SET id = 50 WHERE id = 2
    INSERT INTO u (id, k, email) VALUES (60, 3, 'd') ON DUPLICATE KEY UPDATE id = VALUES(id)
    INSERT INTO u (id, k, email) VALUES (1, 3, 'd'), (60, 4, 'e') ON DUPLICATE KEY UPDATE id = VALUES(id), k = VALUES(k)
    REPLACE INTO u (id, k, email) VALUES (70, 2, 'e'), (60, 3, 'f')`,
  );
  for (const set of ['n = 7', 'n = 7', 'id = LAST_INSERT_ID(id)']) {
    const sql = `INSERT INTO u (k, email) VALUES (4, 'c') ON DUPLICATE KEY UPDATE ${set}`;
    const [[found], [wanted]] = [await db.query(sql), await unsplit.query(sql)];
    t.strictSame([found.affectedRows, found.insertId], [wanted.affectedRows, wanted.insertId], sql);
  }
  await same('SELECT * FROM u WHERE id IN (1, 50) ORDER BY id');
});

await t.test('an upsert with IGNORE changes rows that it meets by their primary key', (t) =>
  agree(
    t,
    { u: split },
    ['CREATE TABLE u (k INT, no INT, email VARCHAR(9) UNIQUE, PRIMARY KEY (k, no))'],
    `INSERT INTO u VALUES (1, 1, 'a'), (1, 2, 'b')
    INSERT IGNORE INTO u VALUES (1, 1, 'c'), (1, 3, 'd') ON DUPLICATE KEY UPDATE email = VALUES(email)
    INSERT INTO u VALUES (2, 1, 'a')`,
  ),
);

await t.test('a key is generated from a later column that the server stamps', (t) =>
  agree(
    t,
    { u: split },
    [
      `CREATE TABLE u (k INT PRIMARY KEY, n INT, is_old INT AS (at < '2002-01-01') STORED UNIQUE,
        at DATETIME INVISIBLE DEFAULT '2001-01-01' ON UPDATE CURRENT_TIMESTAMP)`,
    ],
    `INSERT INTO u (k, n) VALUES (1, 1)
    UPDATE u SET n = 2 WHERE k = 1
    INSERT INTO u (k, n) VALUES (2, 1)`,
  ),
);

await t.test('an ENUM that is left out takes its first member', (t) =>
  agree(
    t,
    { u: split },
    [`CREATE TABLE u (k INT, kind ENUM('it''s', 'b') NOT NULL, email VARCHAR(9) UNIQUE, PRIMARY KEY (k, kind))`],
    `INSERT IGNORE INTO u (k, email) VALUES (1, 'a')
    REPLACE INTO u (k, email) VALUES (2, 'a')
    INSERT INTO u (k, email) VALUES (3, 'b')`,
  ),
);

await t.test('text that is not UTF-8, as a shard key and as a key', async (t) => {
  const { db } = await openRouter(t, servers, { u: split });
  const unsplit = await openUnsplit(t, servers[0]);
  for (const pool of [db, unsplit])
    await pool.query(`CREATE TABLE u (k VARCHAR(9) CHARSET latin1 PRIMARY KEY, n INT UNIQUE,
      code VARCHAR(9) CHARSET latin1 UNIQUE)`);
  const same = comparing(t, db, unsplit, ['u']);
  await same("INSERT INTO u (k, n) VALUES (CONCAT('caf', 'é'), 1), (CONCAT('ü', 'ber'), 2), (CONCAT('ñ', 'u'), 3)");
  await same('INSERT INTO u (k, n) SELECT CONCAT(k, 2), n + 3 FROM u');
  for (let n = 1; n <= 6; n++) await same(`SELECT k FROM u WHERE n = ${n}`);
  await same('DELETE FROM u');
  await same("INSERT INTO u VALUES ('a', 1, '5'), ('b', 4, NULL)");
  const found = await db.transaction(async (tx) => {
    await tx.query("INSERT INTO u (k, code) VALUES ('c', '05'), ('d', '005'), ('e', '5.0'), ('f', '5.')");
    return (await tx.query('SELECT k FROM u WHERE code = 5'))[0];
  });
  t.equal(found.length, 5, 'a number equals many texts');
});

await t.test('an upsert finds its new row although a trigger has set its primary key', (t) =>
  agree(
    t,
    { u: split },
    [
      'CREATE TABLE u (k INT, no INT DEFAULT 0, email VARCHAR(9) UNIQUE, PRIMARY KEY (k, no))',
      'CREATE TRIGGER numbers BEFORE INSERT ON u FOR EACH ROW SET NEW.no = ASCII(NEW.email)',
    ],
    `INSERT IGNORE INTO u (k, email) VALUES (1, 'a'), (1, 'b')
    REPLACE INTO u (k, email) VALUES (2, 'a')
    INSERT INTO u (k, email) VALUES (3, 'b'), (3, 'c') ON DUPLICATE KEY UPDATE email = 'd'`,
  ),
);

await t.test('a row keeps its entry when an upsert changes only its primary key', (t) =>
  agree(
    t,
    { u: split },
    ['CREATE TABLE u (k INT, no INT, email VARCHAR(9) UNIQUE, PRIMARY KEY (k, no))'],
    `INSERT INTO u VALUES (1, 1, 'a')
    INSERT INTO u VALUES (1, 2, 'a'), (1, 3, 'b') ON DUPLICATE KEY UPDATE no = no + 100
    INSERT INTO u VALUES (2, 4, 'b') ON DUPLICATE KEY UPDATE no = no + 100
    INSERT INTO u VALUES (1, 5, 'a'), (1, 103, 'c') ON DUPLICATE KEY UPDATE no = VALUES(no)
    INSERT INTO u VALUES (2, 1, 'a')`,
  ),
);
