import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { textsOf } from '../../src/mysql/protocol/rows.ts';
import { Runtime } from '../../src/router/session/runtime.ts';
import { Session } from '../../src/router/session/session.ts';
import { refusal } from '../support/router.ts';
import { isMariadb, openBoth, valueOf } from '../support/sessions.ts';

const { db, open, direct, config, compare } = await openBoth(t);
const runtime = await Runtime.open({ config, onWarning: () => {} });
t.teardown(() => runtime.close());
const isolation = isMariadb ? 'tx_isolation' : 'transaction_isolation';

/** A session as the MySQL port makes one. */
function login(t, options = {}, client = {}) {
  const id = runtime.sessions.nextId();
  const session = new Session(runtime, { capabilities: 0, ...options, client: { id, user: 'app', ...client } });
  t.teardown(() => session.close());
  const query = async (sql) => {
    const rows = [];
    const take = (some) => void rows.push(...some.map((row) => textsOf(row)));
    await session.run({ sql }, { format: 'text packets', holdsAll: true, rows: take, end() {}, ok() {} });
    return rows;
  };
  return { id, session, query };
}

t.test('user variables keep their values and types', (t) =>
  compare(t, [
    'SELECT @unset, @unset IS NULL',
    "SET @i = -3, @u = 18446744073709551615, @d = 1.50, @f = 0.1e0 + 0.2e0, @s = 'é😀', @b = x'00ff', @`odd name` = 1, @w = CAST(7 AS DECIMAL)",
    "SELECT @i, @U, @d, @f, @s, @b, @'odd name', @d / 3, @w / 3, 1-@i, COLLATION(@s)",
    'SET @i = 2, @j := @i + 1',
    'SELECT @i, @j, id FROM orders WHERE user_id = @i ORDER BY @i, id DESC',
    ['SELECT id, @d FROM orders WHERE user_id = @i AND id > ? ORDER BY id', 3],
    'SET @total = (SELECT SUM(price) FROM orders), @top = (SELECT MAX(note) FROM orders), @n = CONCAT(@s, 1)',
    "SELECT @total, @top, @n, COLLATION(@top), @top = 'N9'",
    'SELECT id FROM orders WHERE note = @top',
    'SELECT price, note INTO @p, @q FROM orders ORDER BY id DESC LIMIT 1',
    // MariaDB warns that the second form is deprecated.
    isMariadb ? 'SELECT id INTO @three FROM orders WHERE id = 3' : 'SELECT id FROM orders WHERE id = 3 INTO @three',
    'SELECT id INTO @three FROM orders WHERE id = 99',
    'SHOW WARNINGS',
    'SELECT @p, @q, @three',
    'SELECT id INTO @many FROM orders',
    'SELECT id, note INTO @one FROM orders LIMIT 1',
    'SELECT @r := @r + 1 AS n, id FROM (SELECT id FROM orders ORDER BY id LIMIT 5) AS o, (SELECT @r := 0) AS start',
    'SELECT @top := MAX(id) FROM orders',
    'SELECT @seen := @r + 1 FROM orders WHERE id = 2',
    'SELECT @r, @top, @seen',
    'DO 1, (SELECT COUNT(*) FROM orders)',
    'BEGIN',
    'INSERT INTO orders (id, user_id, price, note) VALUES (50, @i, @d, @s), (51, @i + 1, @unset, @q)',
    'SET @i = 50',
    'UPDATE orders SET price = (@was := price) + 1 WHERE user_id = 2 AND id = @i',
    'SELECT id, user_id, price, note, @was FROM orders WHERE id >= @i ORDER BY id',
    'ROLLBACK',
    'SET @i = NULL, @s = (SELECT nothing FROM orders)',
    'SELECT @i',
  ]),
);

t.test('system variables hold on every shard, and go back', (t) =>
  compare(t, [
    "/*!40101 SET @OLD_SQL_MODE=@@SQL_MODE, SQL_MODE='NO_AUTO_VALUE_ON_ZERO' */",
    '/*!40103 SET @OLD_TIME_ZONE=@@TIME_ZONE */',
    "SET SESSION time_zone = '+05:30', @@div_precision_increment = 2, @@session.group_concat_max_len = 6, unique_checks = OFF",
    'SELECT at, price / 3 FROM orders ORDER BY id LIMIT 3',
    'SELECT AVG(id), @@time_zone, @@sql_mode, @@unique_checks, @@global.unique_checks FROM orders',
    'SELECT user_id, note FROM orders WHERE id < 3 GROUP BY user_id ORDER BY 1',
    'SET SQL_MODE = @OLD_SQL_MODE, TIME_ZONE = @OLD_TIME_ZONE, div_precision_increment = DEFAULT',
    'SELECT user_id, note FROM orders WHERE id < 3 GROUP BY user_id ORDER BY 1',
    'SELECT at, price / 3 FROM orders ORDER BY id LIMIT 3',
    "SET NAMES 'utf8mb4' COLLATE 'utf8mb4_bin', character_set_results = NULL",
    "SELECT 'a' = 'A', @@collation_connection, @@character_set_results, @@character_set_client",
    'SET NAMES utf8',
    "SHOW VARIABLES LIKE 'character\\_set\\_c%'",
    'SET CHARACTER SET utf8mb4',
    'SET @@autocommit = OFF, wait_timeout = 77, sql_auto_is_null = 0, auto_increment_increment = 1, sql_select_limit = 2',
    `SET SESSION ${isolation} = 'READ-COMMITTED'`,
    `SELECT @@autocommit, @@${isolation}, @@wait_timeout, @@sql_select_limit`,
    "SHOW SESSION VARIABLES WHERE Variable_name IN ('autocommit', 'wait_timeout')",
    'SELECT id FROM orders ORDER BY id',
    'SELECT COUNT(*), GROUP_CONCAT(id ORDER BY id) FROM orders',
    'UPDATE orders SET price = price + 1 ORDER BY id LIMIT 5',
    'SET TRANSACTION READ ONLY',
    'ROLLBACK',
    'SET sql_select_limit = DEFAULT, autocommit = 1, timestamp = 1000000000',
    'BEGIN',
    'UPDATE orders SET at = NOW() WHERE id < 4',
    'SELECT at, NOW() FROM orders WHERE id < 4',
    'ROLLBACK AND CHAIN',
    'DELETE FROM orders',
    'ROLLBACK',
    'SELECT NOW() FROM orders',
    'SET timestamp = DEFAULT',
    'SELECT YEAR(NOW()) > 2001',
    'SET sql_safe_updates = 1',
    'DELETE FROM orders WHERE price < 0',
    'SET SESSION TRANSACTION READ ONLY',
    'DELETE FROM orders WHERE user_id = 1',
    'SET no_such = 1',
    'SET max_connections = 5',
    "SET time_zone = 'nowhere'",
    'USE no_such',
  ]),
);

t.test('what would break the router is refused, and changes nothing', async (t) => {
  const { query } = login(t);
  for (const item of [
    'auto_increment_increment = 2',
    'insert_id = 5',
    'sql_auto_is_null = 1',

    'GLOBAL max_connections = 99',
    '@@global.time_zone = 0',
    "sql_mode = 'PAD_CHAR_TO_FULL_LENGTH'",
  ])
    await t.rejects(query(`SET @x = 1, ${item}`), refusal(), item);
  t.same(await query('SELECT @x, @@auto_increment_increment, @@sql_auto_is_null'), [[null, '1', '0']]);
  await query("SET @@SESSION.SQL_LOG_BIN = 0, @@GLOBAL.GTID_PURGED = /*!80000 '+'*/ 'a:1'");
  t.match(await query('SHOW WARNINGS'), [{ 2: /sql_log_bin is ignored/ }, { 2: /gtid_purged is ignored/ }]);
  await t.rejects(query('UPDATE orders SET price = (@n := @n + 1)'), refusal(/:=/));
});

t.test('dialects and executable comments', (t) =>
  compare(t, [
    'SELECT 1 /*!50700 + 2 */ /*!99999 + 4 */ /*M!100100 + 8 */ /*M! + 16 */ /*! + 32 */ AS n',
    "/*!999999 SET it's = 1 */",
    '-- nothing',
    "SET sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES,HIGH_NOT_PRECEDENCE'",
    'SELECT @@sql_mode',
    `SELECT "note" || '-' || id, 'a\\', MAX("id"), 1 + 2 || 3, NOT 1 BETWEEN -5 AND 5 FROM "orders" WHERE "id" < 3 AND id IS NOT NULL GROUP BY note, id ORDER BY id`,
    String.raw`SELECT 'a\b' LIKE 'a\b', 'a%' LIKE 'a\%', 'a\c' LIKE 'a\%' FROM orders LIMIT 1`,
    String.raw`SET @path = 'c:\new' || '\'`,
    'CREATE TABLE "odd""name" ("a" INT NOT NULL)',
    'DROP TABLE "odd""name"',
    "SET sql_mode = ''",
    'SELECT "note", @path, 1 || 0 FROM orders LIMIT 1',
  ]),
);

t.test("a cast to text is in the client's narrower character set, and so gives way to a column's", (t) =>
  compare(t, [
    'SET NAMES utf8',
    "SELECT id, 'as char)', CONCAT(id, CHAR(65)) FROM orders WHERE note <> CAST(id AS CHAR) ORDER BY id",
    'SELECT CAST(id AS CHAR(5)) FROM orders UNION SELECT note FROM orders ORDER BY 1',
    'SET NAMES latin1',
    'SELECT COUNT(*), COLLATION(CONVERT(1, CHAR)) FROM orders WHERE note = CONVERT(id, CHAR)',
  ]),
);

t.test('several statements in a call', (t) => {
  const { session } = login(t);
  const body = 'CREATE PROCEDURE p() BEGIN IF 1 THEN SELECT 1; END IF; END';
  const parts = [
    String.raw`SELECT ';\';' /* ; */ -- ;` + '\n',
    body,
    ' /*!50003 CREATE*/ /*!50003 TRIGGER g BEFORE INSERT ON t FOR EACH ROW BEGIN DO 1; END */',
    'DO 1',
  ];
  t.strictSame(
    [...session.statementsOf(`${parts.join(';')}; `)],
    parts.map((sql, at) => ({ sql, isLast: at === 3 })),
  );
  t.end();
});

t.test('what earlier statements leave', (t) =>
  compare(t, [
    'SELECT SQL_CALC_FOUND_ROWS id FROM orders UNION SELECT 0 ORDER BY id LIMIT 1',
    'SELECT FOUND_ROWS()',
    'SELECT SQL_CALC_FOUND_ROWS id FROM orders WHERE id > 2 ORDER BY id LIMIT 1, 2',
    'SELECT FOUND_ROWS(), ROW_COUNT()',
    ['SELECT SQL_CALC_FOUND_ROWS user_id, user_id FROM orders WHERE id > ? GROUP BY user_id ORDER BY 1 LIMIT 2', 1],
    'SELECT FOUND_ROWS()',
    'SELECT SQL_CALC_FOUND_ROWS id FROM orders UNION SELECT 99 ORDER BY 1 LIMIT 50, 2',
    'SELECT FOUND_ROWS()',
    'SELECT id FROM orders ORDER BY id LIMIT 2, 3',
    'SELECT FOUND_ROWS()',
    'BEGIN',
    'DELETE FROM orders WHERE id > 7',
    "INSERT INTO plain (name) VALUES (ROW_COUNT()), ('b')",
    'SELECT LAST_INSERT_ID(), @@identity, ROW_COUNT(), name FROM plain ORDER BY id',
    'SET last_insert_id = 40',
    'SET @id = LAST_INSERT_ID()',
    'SELECT @id, @@last_insert_id',
    `INSERT IGNORE INTO orders (id, user_id) VALUES (1, 0), (3, 2), (2, 1), (4, 3), (70, 1)`,
    'SHOW COUNT(*) WARNINGS',
    'SHOW ERRORS',
    'SELECT @@warning_count',
    'INSERT IGNORE INTO orders (id, user_id) VALUES (3, 2)',
    'SHOW WARNINGS',
    'ROLLBACK',
    'SELECT id FROM orders WHERE note + 0 = 1',
    'SHOW COUNT(*) WARNINGS',
    'SELECT 1 / 0 FROM orders WHERE user_id = 1',
    'SHOW WARNINGS LIMIT 1',
    'SELECT nothing FROM orders',
    'SHOW ERRORS',
    'SELECT COUNT(*) FROM orders',
    'SHOW WARNINGS',
    "SET @sql = CONCAT('SELECT ?, id FROM orders ', 'WHERE note > ? ORDER BY id LIMIT ?'), @a = 'n3', @n = 2",
    'PREPARE s FROM @sql',
    'EXECUTE s USING @a, @a, @n',
    'EXECUTE s USING @a',
    'DEALLOCATE PREPARE s',
    'EXECUTE s',
    "PREPARE s FROM 'SELECT * FROM absent'",
    "SET @got = GET_LOCK(CONCAT('l', CONNECTION_ID()), 0)",
    "SELECT @got, IS_USED_LOCK(CONCAT('l', CONNECTION_ID())) = CONNECTION_ID(), IS_USED_LOCK('none')",
    "SELECT RELEASE_LOCK(CONCAT('l', CONNECTION_ID())) INTO @got",
    'SELECT @got',
    'FLUSH /*!40101 LOCAL */ TABLES',
    ...(isMariadb ? ['SET STATEMENT div_precision_increment = 1 FOR SELECT AVG(id) FROM orders', 'SELECT 1 / 3'] : []),
  ]),
);

t.test('the warnings of every shard are listed', async (t) => {
  const { query } = login(t);
  await query('INSERT IGNORE INTO orders (id, user_id) VALUES (1, 0), (2, 1), (3, 2), (4, 3)');
  const entries = (await query('SHOW WARNINGS')).map(([, code, message]) => `${code} ${/'.*?'/.exec(message)}`);
  t.same(entries.sort(), ["1062 '0-1'", "1062 '1-2'", "1062 '2-3'", "1062 '3-4'"]);
});

t.test('a session knows its login', async (t) => {
  const { id, query, session } = login(t, { collation: 46 }, { host: 'there' });
  const [[version, ...rest]] = await query("SELECT VERSION(), @@version, CONNECTION_ID(), USER(), 'a' = 'A'");
  t.match(version, /^\d.*-segmint$/);
  t.same(rest, [version, String(id), 'app@there', '0']);
  await query("SET NAMES latin1, sql_mode = 'NO_BACKSLASH_ESCAPES'");
  t.same([session.characterSets, session.status & 512], [{ client: 'latin1', results: 'latin1' }, 512]);
  await session.reset();
  t.same(await query('SELECT @@collation_connection'), [['utf8mb4_bin']]);
});

t.test('KILL and time limits stop the work on every source', async (t) => {
  let disconnected = false;
  const [victim, killer] = [login(t, {}, { disconnect: () => (disconnected = true) }), login(t)];
  const blocker = await db.getConnection();
  await blocker.query('BEGIN');
  await blocker.query('SELECT * FROM orders WHERE user_id = 3 FOR UPDATE');
  await victim.query('BEGIN');
  await victim.query('UPDATE orders SET price = 77 WHERE user_id = 0');
  const waiting = t.rejects(victim.query('UPDATE orders SET price = 0'), { errno: 1317 });
  await sleep(100);
  t.match(
    (await killer.query('SHOW PROCESSLIST')).find(([id]) => id === String(victim.id)),
    { 1: 'app', 7: /^UPDATE orders/ },
  );
  const updating = "SELECT id, user FROM information_schema.processlist WHERE info LIKE 'UPDATE orders%' AND time < 60";
  t.same(await killer.query(updating), [[String(victim.id), 'app']]);
  t.same(await login(t, { readOnly: true }).query(updating), []);
  await killer.query(`KILL QUERY ${victim.id}`);
  await waiting;
  t.same(await victim.query('SELECT SUM(price = 0), SUM(price = 77) FROM orders'), [['0', '2']], 'only it is undone');
  await victim.query('ROLLBACK');

  await victim.query(isMariadb ? 'SET max_statement_time = 0.1' : 'SET max_execution_time = 100');
  await t.rejects(victim.query('SELECT * FROM orders FOR UPDATE'), { errno: isMariadb ? 1969 : 3024 });
  await blocker.end();
  const [{ thread }] = await direct.a('SELECT MAX(id) AS thread FROM information_schema.processlist');
  await t.rejects(killer.query(`KILL ${thread}`), { errno: 1094 });
  await t.rejects(login(t, { readOnly: true }).query(`KILL ${victim.id}`), { errno: 1095 });
  t.notOk(disconnected);
  await killer.query(`KILL ${victim.id}`);
  t.ok(disconnected);
});

t.test('a read-only session changes nothing', async (t) => {
  await direct.a(`CREATE FUNCTION sneak() RETURNS INT DETERMINISTIC READS SQL DATA
    BEGIN INSERT INTO plain (name) VALUES ('sneaked'); RETURN 1; END`);
  await db.query('CREATE VIEW sneaky AS SELECT sneak() AS n');
  const { query } = login(t, { readOnly: true });
  await query("SET NAMES utf8mb4, time_zone = '+00:00', @n = (SELECT COUNT(*) FROM orders)");
  await query('START TRANSACTION READ WRITE');
  t.same(await query('SELECT @n, ST_GeometryType(POINT(1, 2)), COUNT(*) FROM orders WHERE user_id = 1'), [
    ['12', 'POINT', '2'],
  ]);
  for (const sql of ['SHOW TABLES', 'DESCRIBE orders', 'EXPLAIN SELECT * FROM orders', "SHOW STATUS LIKE 'Uptime'"])
    t.ok((await query(sql)).length > 0, sql);
  await query("PREPARE later FROM 'DROP TABLE plain'");
  for (const sql of [
    "INSERT INTO plain (name) VALUES ('x')",
    'WITH c AS (SELECT 1) DELETE FROM orders',
    '/*!50000 TRUNCATE orders */',
    'EXECUTE later',
    "PREPARE s FROM 'DELETE FROM orders'",
    'SELECT sneak()',
    'SELECT `sneak` ()',
    'SELECT * FROM sneaky',
    'EXPLAIN SELECT * FROM sneaky',
    'SHOW TABLES WHERE sneak()',
    'SHOW STATUS WHERE sneak()',
    'SET @x = sneak()',
    'SET sql_notes = (SELECT n FROM sneaky)',
    'DO sneak()',
    'SELECT sneak() INTO @x',
    'KILL sneak()',
    'CALL anything()',
    'SELECT (SELECT id FROM orders LIMIT 1 FOR UPDATE)',
    "DO GET_LOCK('x', 0)",
    'LOCK TABLES orders READ',
    'FLUSH TABLES WITH READ LOCK',
    'CREATE TEMPORARY TABLE mine (a INT)',
    'OPTIMIZE TABLE orders',
  ])
    await t.rejects(query(sql), { errno: 1142 }, sql);
  await query('SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE');
  await query('BEGIN');
  await t.rejects(query('SELECT * FROM orders'), { errno: 1142 });
  t.same(await direct.a("SELECT * FROM plain WHERE name = 'sneaked'"), []);
});

t.test("one client's state never reaches another", async (t) => {
  const narrow = await open({ driver: { connectionLimit: 3 } });
  let seed = 18;
  const pick = (list) => list[(seed = (seed * 48271) % 2147483647) % list.length];
  const choices = {
    '@a': [1, 2, "'x'", 2.5],
    '@b': [7, "'y'"],
    '@@time_zone': ["'+01:00'", "'-08:00'"],
    '@@sql_mode': ["'ANSI_QUOTES'", "'NO_ZERO_DATE'"],
    '@@foreign_key_checks': [0, 1],
    '@@innodb_lock_wait_timeout': [7, 9],
    '@@collation_connection': ["'utf8mb4_bin'", "'utf8mb4_general_ci'"],
    '@@last_insert_id': [5, 6],
  };
  const names = Object.keys(choices);
  // The last two show what the source's connection has, whatever the session would answer.
  const read = async (connection, where) => {
    const sql = `SELECT ${names}, COLLATION('a'), TIMESTAMPDIFF(HOUR, '2001-09-09', FROM_UNIXTIME(1000000000)) FROM orders ${where} LIMIT 1`;
    const [[row]] = await connection.query({ sql, rowsAsArray: true });
    return row.map(String);
  };
  const fresh = await narrow.getConnection();
  const first = await read(fresh, '');
  await fresh.end();
  const clients = await Promise.all([0, 1, 2].map(async () => ({ connection: await narrow.getConnection(), set: {} })));
  const wrong = [];
  for (let step = 0; step < Number(process.env.SESSION_STEPS ?? 150); step++) {
    const client = pick(clients);
    const name = pick(names);
    const value = String(pick(choices[name]));
    const action = pick(['set', 'set', 'set', 'assign', 'fail', 'transaction', 'transaction', 'release', 'none']);
    const { connection } = client;
    if (action === 'set' || (action === 'assign' && name[1] !== '@')) {
      await connection.query(action === 'set' ? `SET ${name} = ${value}` : `SELECT ${name} := ${value} FROM orders`);
      client.set[name] = value.replaceAll("'", '');
    } else if (action === 'fail') await connection.query(`SET ${name} = ${value}, time_zone = 'x'`).catch(() => {});
    else if (action === 'transaction') {
      for (const sql of [pick(['BEGIN', 'ROLLBACK']), 'UPDATE orders SET at = NOW() WHERE user_id > 90']) {
        await connection.query(sql);
        if (sql !== 'BEGIN') continue;
        await connection.query('SELECT COUNT(*) FROM orders');
      }
      await connection.query('COMMIT');
    } else if (action === 'release') {
      await connection.end();
      Object.assign(client, { connection: await narrow.getConnection(), set: {} });
    }
    const { connection: reader, set } = pick(clients);
    const hours = set['@@time_zone'] && String(Math.trunc(parseInt(set['@@time_zone']) + 1.77));
    const wanted = [...names.map((each) => set[each]), set['@@collation_connection'], hours].map(
      (each, at) => each ?? first[at],
    );
    const found = await read(reader, pick(['', 'WHERE user_id = 0', 'WHERE user_id = 1', 'WHERE user_id = 3']));
    if (String(found) !== String(wanted)) wrong.push({ step, found, wanted });
  }
  t.same(wrong.slice(0, 3), []);
  await Promise.all(clients.map(({ connection }) => connection.end()));

  await narrow.query("INSERT IGNORE INTO plain (name) VALUES (REPEAT('x', 30))");
  const next = await narrow.getConnection();
  t.same([await valueOf(next, 'SHOW WARNINGS'), await valueOf(next, 'SELECT LAST_INSERT_ID()')], [undefined, '0']);
  await next.end();
});
