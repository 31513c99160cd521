import t from 'tap';
import { reshardFully } from '../../reshard/support.ts';
import { isMariaDb } from '../../support/mysql.ts';
import { openRouter, refusal } from '../../support/router.ts';
import { openPair } from './support.ts';

const tables = {
  users: { shardKey: 'id', shards: 4 },
  orders: { shardKey: 'user_id', shards: 4 },
  far: { nodes: ['b.far_away'] },
};
const schema = [
  "CREATE TABLE users (id INT PRIMARY KEY, name VARCHAR(20), age INT, secret VARCHAR(9) DEFAULT 's')",
  'CREATE TABLE orders (user_id INT, n INT, total INT, PRIMARY KEY (user_id, n))',
  'CREATE TABLE far (id INT PRIMARY KEY, label VARCHAR(9))',
  'CREATE TABLE notes (id INT PRIMARY KEY, secret VARCHAR(9))',
  "INSERT INTO users (id, name, age) VALUES (1, 'a', 10), (2, 'b', 20), (3, 'c', 30), (4, 'b', 40), (5, NULL, 50)",
  'INSERT INTO orders VALUES (1, 1, 5), (2, 1, 7), (2, 2, 8), (3, 1, 9), (4, 1, 1), (9, 1, 1)',
  "INSERT INTO far VALUES (2, 'two')",
  "INSERT INTO notes VALUES (1, 'x'), (3, 'y')",
  'CREATE VIEW adults AS SELECT id, name AS Who, age, age * 2 AS twice FROM users WHERE age >= 18',
  'CREATE VIEW short (k, years) AS SELECT id, age FROM users',
  'CREATE VIEW bought AS SELECT u.id, u.name, o.n, o.total FROM users u JOIN orders o ON o.user_id = u.id WHERE total > 1',
  'CREATE VIEW totals AS SELECT user_id, SUM(total) AS spent, COUNT(*) FROM orders GROUP BY user_id',
  "CREATE VIEW seniors AS SELECT *, '😀' AS mood FROM adults WHERE age > 25 AND EXISTS (SELECT 1 FROM orders WHERE user_id = id)",
  'CREATE VIEW labelled AS SELECT id, label, name FROM far JOIN users USING (id)',
  'CREATE VIEW ids AS SELECT id FROM users UNION SELECT user_id FROM orders',
  'CREATE VIEW oldest AS WITH c AS (SELECT id, age FROM users) SELECT * FROM c ORDER BY age DESC LIMIT 2',
  'CREATE VIEW plain AS SELECT * FROM notes WHERE id < 9 WITH CHECK OPTION',
  'CREATE VIEW listing AS SELECT table_name AS name FROM information_schema.tables WHERE table_schema = DATABASE()',
];
const views = ['adults', 'short', 'bought', 'totals', 'seniors', 'labelled', 'ids', 'oldest', 'plain'];

export function testViews(server) {
  t.test('WITH CHECK OPTION, and DROP DATABASE', async (t) => {
    const split = { shardKey: 'k', shards: 4 };
    const { db, database, same, both } = await openPair(t, server, { t: split, named: split });
    await both(
      'CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, k INT, n INT DEFAULT 0, twice INT AS (n * 2), note INT)',
      'CREATE TABLE named (k INT, name VARCHAR(9), n INT, PRIMARY KEY (k, name))',
      'CREATE VIEW positive AS SELECT id, k, n AS amount, note FROM t WHERE twice > 0',
      'CREATE VIEW small AS SELECT * FROM positive WHERE amount < 10 WITH CHECK OPTION',
      'CREATE VIEW odd AS SELECT * FROM small WHERE amount % 2',
      'CREATE VIEW known AS SELECT * FROM named WHERE n IN (SELECT n FROM t) WITH LOCAL CHECK OPTION',
    );
    for (const sql of [
      'INSERT INTO small (k, amount) VALUES (1, 1), (2, 2), (3, 3)',
      'INSERT INTO small (id, k, amount) VALUES (10, 1, 1), (11, 2, 10)',
      'INSERT INTO small (id, k) VALUES (12, 1)',
      'REPLACE INTO small (id, k, amount) VALUES (1, 2, NULL)',
      'INSERT INTO small (id, k, amount) SELECT id + 20, k, n * 4 FROM t',
      'UPDATE small SET amount = amount * 4',
      'UPDATE small s SET s.amount = amount + 1, k = k + 1 WHERE id < 3',
      'UPDATE small SET note = 1',
      'UPDATE odd SET amount = 4 ORDER BY id LIMIT 1',
      "INSERT INTO known VALUES (1, 'a', 2), (2, 'b', 3)",
      "INSERT INTO known SET k = 3, name = 'c', n = 99",
      'UPDATE known SET n = n + 2',
    ]) {
      await same(sql);
      for (const table of ['t', 'named']) await same(`SELECT * FROM ${table}`, { sorted: true });
    }
    await t.rejects(db.query('UPDATE odd SET amount = 11'), { errno: 1369 });
    await t.rejects(db.query('UPDATE IGNORE small SET amount = 11'), refusal(/CHECK OPTION/));

    await db.query('CREATE TABLE whole (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES whole (id))');
    await db.query('CREATE PROCEDURE nothing() DO 1');
    await db.query(`DROP SCHEMA IF EXISTS ${database}`);
    await db.query(`CREATE SCHEMA ${database} CHARACTER SET latin1`);
    t.same((await db.query('SHOW TABLES'))[0], []);
    await db.query('CREATE PROCEDURE nothing() DO 1');
    for (const name of ['t', 'whole']) {
      await db.query(`CREATE TABLE ${name} (k INT, name TEXT)`);
      t.match((await db.query(`SHOW CREATE TABLE ${name}`))[0][0]['Create Table'], /latin1/);
    }
  });

  t.test('views', async (t) => {
    const { db, direct, database, same, both, open } = await openPair(t, server, tables);
    const other = await open({ refreshIntervalMs: 3_600_000 });
    await both(...schema);
    for (const view of views) {
      await same(`SELECT * FROM ${view}`, { sorted: true });
      await same(`SHOW CREATE VIEW ${view}`);
      await same(`SHOW FULL COLUMNS FROM ${view}`);
    }
    for (const table of ['TABLES', 'COLUMNS', 'VIEWS']) {
      const sql = `SELECT * FROM information_schema.${table} WHERE table_schema = DATABASE() AND table_name IN (?)`;
      await same(sql, { params: [views.slice(0, 4)], sorted: true, without: ['CREATE_TIME', 'VIEW_DEFINITION'] });
    }
    for (const sql of [
      "SELECT view_definition FROM information_schema.views WHERE table_schema = DATABASE() AND table_name = 'adults'",
      'SHOW FULL TABLES',
      'SELECT * FROM listing',
      'SELECT who, twice + 1, a.age FROM adults a WHERE id IN (1, 2, 3) OR twice = 100 ORDER BY twice DESC',
      `SELECT ${database}.adults.id, ${database}.totals.spent FROM ${database}.adults JOIN ${database}.totals ON user_id = id`,
      'SELECT secret FROM adults',
      'CREATE TABLE copied AS WITH c AS (SELECT id, who, DATABASE() AS db FROM adults) SELECT * FROM c',
      'SELECT * FROM copied',
      'CREATE TABLE IF NOT EXISTS adults (a INT)',
      "SELECT 'id', age FROM adults ORDER BY id, age DESC LIMIT 1",
      'CREATE VIEW nested AS SELECT n FROM (SELECT COUNT(*) AS n FROM users) d',
      'SELECT * FROM nested',
      'CREATE VIEW long_name AS SELECT (SELECT MAX(total) FROM orders WHERE orders.user_id = users.id AND n > 0) FROM users',
      'SELECT * FROM long_name',
      ...(isMariaDb ? [] : ['SELECT * FROM adults a JOIN users USING (id) FOR UPDATE OF a']),
      'SELECT * FROM totals WHERE user_id = 2 OR user_id IN (3, 9)',
      'SELECT * FROM oldest WHERE id = 3',
      'SELECT * FROM (SELECT id FROM users ORDER BY age LIMIT 2) d WHERE id = 3',
      'SELECT * FROM (SELECT id, SUM(age) OVER () FROM users) d WHERE id = 3',
      'SELECT * FROM (SELECT id AS age, age AS id FROM users) d WHERE id = 30',
      'SELECT * FROM notes LEFT JOIN totals t ON t.user_id = id WHERE t.user_id = 3 OR t.user_id IS NULL',
      'SELECT adults.secret FROM adults',
      'SELECT secret, who FROM adults JOIN notes ON notes.id = adults.id',
      'SELECT id FROM adults, notes',
      'SELECT id, (SELECT COUNT(*) FROM short WHERE k < id AND secret = secret) FROM notes',
      'SELECT * FROM notes LEFT JOIN adults ON adults.id = notes.id',
      'SELECT o.n, a.who FROM orders o LEFT JOIN adults a ON a.id = o.user_id',
      'SELECT o.n, s.mood FROM seniors s RIGHT JOIN orders o ON s.id = o.user_id',
      'SELECT * FROM adults NATURAL JOIN bought',
      'SELECT a.id, b.id FROM adults a JOIN adults b ON a.who = b.who',
      'SELECT UPPER(who) AS name, COUNT(*) FROM adults GROUP BY name',
      'SELECT twice + 1, COUNT(*) FROM adults GROUP BY twice HAVING twice > 40',
      'SELECT name, SUM(total) FROM bought GROUP BY name HAVING name > "a"',
      'SELECT mood FROM seniors ORDER BY mood',
      'SELECT (SELECT MAX(years) FROM short) FROM users WHERE id = 1',
      'WITH adults AS (SELECT 1 AS id) SELECT * FROM adults',
      'SELECT * FROM adults WHERE id = 2 FOR UPDATE',
      'UPDATE adults SET who = CONCAT(who, twice) WHERE id < 4',
      'UPDATE seniors s SET s.age = age + 1',
      'UPDATE bought SET total = total + 1 WHERE id = 2',
      'UPDATE totals SET spent = 0',
      'UPDATE adults SET secret = 1',
      'INSERT INTO short VALUES (6, 60), (7, 7)',
      'INSERT INTO short (years, k) VALUES (61, 6) ON DUPLICATE KEY UPDATE years = VALUES(years) + years',
      'INSERT INTO short SELECT id + 20, age FROM adults',
      'INSERT INTO plain VALUES (10, NULL)',
      'DELETE FROM adults WHERE id IN (1, 5, 7)',
      'SELECT * FROM users',
      'SELECT * FROM orders',
      'CREATE VIEW adults AS SELECT 1',
      'CREATE OR REPLACE VIEW users AS SELECT 1',
      'CREATE TABLE adults (a INT)',
      'CREATE VIEW wrong AS SELECT nope FROM users',
      'ALTER VIEW nothing AS SELECT * FROM users',
      'ALTER VIEW short AS SELECT id AS k FROM users WHERE id > 20',
      'RENAME TABLE short TO brief',
      'SELECT * FROM brief',
      'CREATE OR REPLACE VIEW brief AS SELECT * FROM notes',
      'SELECT * FROM brief',
      'DROP VIEW brief, ids',
      'SELECT * FROM ids',
      'ALTER TABLE far MODIFY label TEXT',
      'DESCRIBE labelled',
      'DROP TABLE far',
      'SELECT * FROM labelled',
      'SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = DATABASE()',
      'DROP VIEW IF EXISTS labelled, nothing',
    ])
      await same(sql, { sorted: true });

    for (const sql of [
      'SELECT * FROM adults WHERE id = 3',
      'SELECT total FROM bought b JOIN seniors s ON s.id = b.id WHERE b.id = 3',
      'UPDATE adults SET age = 1 WHERE id = 3',
      'SELECT * FROM totals WHERE user_id = 3',
    ])
      t.equal((await db.explain(sql)).plan, 'single shard', sql);
    t.equal((await db.explain('SELECT * FROM adults ORDER BY id LIMIT 1')).plan, 'merge');
    await same('SELECT * FROM adults WHERE id = ? LIMIT ?', { params: [2, '1'], method: 'execute' });

    await db.query('CREATE VIEW checked AS SELECT id, age FROM users WHERE age > 5 WITH CHECK OPTION');
    await t.rejects(db.query('CREATE OR REPLACE VIEW adults AS SELECT * FROM seniors'));
    t.same(
      await other.query('SELECT * FROM checked WHERE id = 2').then(([rows]) => rows),
      [{ id: 2, age: 20 }],
      'another router sees it at once',
    );

    // A dump makes stand-ins first, and then the views in order of name.
    await both(
      'CREATE VIEW z AS SELECT 1 AS id',
      'CREATE ALGORITHM=UNDEFINED DEFINER=`root`@`localhost` SQL SECURITY DEFINER VIEW a AS select `z`.`id` AS `id` from `z`',
      'DROP VIEW IF EXISTS z',
      'CREATE ALGORITHM=MERGE DEFINER=root@localhost SQL SECURITY INVOKER VIEW z AS select `users`.`id` AS `id` from `users`',
    );
    for (const sql of [
      'SELECT * FROM a',
      'SHOW CREATE VIEW a',
      'SHOW CREATE TABLE z',
      'DROP VIEW a',
      'SHOW FULL TABLES LIKE "a%"',
    ])
      await same(sql, { sorted: true });
    t.same(await direct.a("SHOW TABLES LIKE 'segmint\\_probe%'"), []);
  });

  t.test('views survive a reshard, also those made before the router', async (t) => {
    const before = ({ a }) =>
      a(`CREATE TABLE t (k INT PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3), (4);
        CREATE VIEW old AS SELECT k FROM t WHERE k > 1; CREATE VIEW older AS SELECT SUM(k) AS total FROM old`);
    const { db, open } = await openRouter(t, [server, server], { t: { shardKey: 'k', shards: 1 } }, { before });
    await db.query('CREATE VIEW new AS SELECT k * 2 AS k FROM old');
    const seen = async (db) => {
      const statements = [
        'SELECT * FROM older',
        'SELECT * FROM new ORDER BY k',
        'SHOW FULL TABLES',
        'DESCRIBE older',
        'SHOW CREATE VIEW old',
      ];
      return Promise.all(statements.map(async (sql) => (await db.query(sql))[0]));
    };
    const wanted = await seen(db);
    t.same(wanted.slice(0, 2), [[{ total: 9 }], [{ k: 4 }, { k: 6 }, { k: 8 }]]);
    await reshardFully(db, 't', { shards: 4 });
    t.same([await seen(db), await seen(await open())], [wanted, wanted]);
  });
}
