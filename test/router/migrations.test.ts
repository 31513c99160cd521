import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { readSchema } from '../../src/mysql/schema.ts';
import { Link } from '../../src/router/backend/link.ts';
import { definitionsOf, tablesOn } from '../support/ddl.ts';
import { isMariaDb } from '../support/mysql.ts';
import { afterStep } from '../support/router-steps.ts';
import { comparing, openRouter, openUnsplit, refusal, startServers } from '../support/router.ts';

const [server] = await startServers(t, 1);
const servers = [server, server];
const split = { shardKey: 'k', shards: 4 };
const rowsOf = async (db, sql) => (await db.query(sql))[0];

/** Runs statements on split and on unsplit tables, which must agree on each one's rows or error. */
async function twins(t, tables, setUp = '') {
  const opened = await openRouter(t, servers, tables);
  const unsplit = await openUnsplit(t, server);
  for (const pool of setUp ? [opened.db, unsplit] : []) pool.on('connection', (connection) => connection.query(setUp));
  const outcome = (pool, sql) =>
    pool.query(sql).then(
      ([rows, fields]) => (fields ? rows : 'done'),
      (error) => error.errno ?? error.message,
    );
  const same = async (script) => {
    for (const sql of script.split(/;\n\s*/))
      t.strictSame(await outcome(opened.db, sql), await outcome(unsplit, sql), sql);
  };
  return { ...opened, unsplit, same };
}

t.test('a renamed table keeps its layout, and an unlisted one takes that of its new name', async (t) => {
  const { same, direct, db, open } = await twins(t, {
    t: split,
    two: { ...split, shards: 2 },
    ref: { broadcast: true },
  });
  await same(`CREATE TABLE t (k INT PRIMARY KEY, a INT, CHECK (a > 0));
    INSERT INTO t VALUES (0, 1), (1, 2), (2, 3), (3, 4);
    CREATE TABLE two (k INT PRIMARY KEY);
    INSERT INTO two VALUES (2), (3);
    RENAME TABLE t TO two;
    RENAME TABLE t TO u, absent TO v;
    RENAME TABLE t TO u;
    SELECT * FROM t;
    SELECT * FROM u ORDER BY k;
    ALTER TABLE u RENAME TO t, ADD b INT DEFAULT 5;
    RENAME TABLE t TO swap, two TO t, swap TO two;
    SELECT * FROM t WHERE k = 3;
    SELECT * FROM two WHERE k = 3;
    DROP TABLE t;
    CREATE TABLE fresh LIKE two;
    INSERT INTO fresh SELECT * FROM two;
    INSERT INTO fresh VALUES (9, 0, 0);
    RENAME TABLE two TO old, fresh TO t;
    INSERT INTO t VALUES (9, 0, 0);
    SELECT * FROM t ORDER BY k;
    SELECT * FROM fresh;
    CREATE TABLE plain (k INT PRIMARY KEY, CONSTRAINT small CHECK (k < 5));
    INSERT INTO plain VALUES (1);
    ALTER TABLE plain RENAME ref;
    ALTER TABLE ref DROP CONSTRAINT small;
    DROP TABLE ref, ref`);
  t.same(await direct.b('SELECT k FROM t_3 UNION ALL SELECT k FROM old_1 UNION ALL SELECT k FROM ref'), [
    { k: 3 },
    { k: 1 },
    { k: 1 },
  ]);
  t.same(await rowsOf(await open(), 'SELECT a FROM old WHERE k = 2'), [{ a: 3 }]);
  await t.rejects(db.query('DROP TABLE t, absent, old'), { errno: 1051, message: /\.absent'$/ });
  await db.query('DROP TABLE t, old, ref');
  t.same(await tablesOn(direct), []);
});

t.test('DDL reads the definitions of its own tables, and not of all the others', async (t) => {
  const tables = { parent: split, t: split, other: split };
  const { db } = await openRouter(t, servers, tables, { refreshIntervalMs: 3_600_000 });
  for (const name of ['parent', 't', 'plain']) await db.query(`CREATE TABLE ${name} (k INT PRIMARY KEY)`);
  await db.query('CREATE TABLE other (k INT PRIMARY KEY, FOREIGN KEY (k) REFERENCES parent (k))');
  const sent = t.capture(Link.prototype, 'query', Link.prototype.query);
  for (const [sql, wanted] of [
    ['ALTER TABLE t ADD a INT', ['t_0']],
    ['ALTER TABLE t ADD FOREIGN KEY (k) REFERENCES parent (k)', ['parent_0', 't_0']],
    ['ALTER TABLE parent ADD a INT', ['other_0', 'parent_0', 't_0']],
    ['CREATE VIEW v AS SELECT k FROM t', ['t_0']],
    ['CREATE PROCEDURE p() DO 1', []],
  ]) {
    await db.query('SELECT * FROM plain');
    sent();
    await db.query(sql);
    const asked = sent.args().map(([each]) => /information_schema\.columns WHERE .*/.exec(each)?.[0]);
    t.strictSame([...new Set(asked.join().match(/(?<=')(plain|[a-z]+_0)(?=')/g))].sort(), wanted, sql);
  }
});

t.test('definitions that are read together are those that are read alone', async (t) => {
  const { db, direct } = await openRouter(t, [server], {});
  await direct.a(`CREATE TABLE p (k INT PRIMARY KEY, n INT, UNIQUE KEY one (n, k));
    CREATE TABLE P (n TEXT, k INT, KEY one (n(3)), FOREIGN KEY (k) REFERENCES p (k) ON DELETE SET NULL);
    CREATE TRIGGER fill BEFORE INSERT ON P FOR EACH ROW SET NEW.n = ''; CREATE VIEW v AS SELECT n FROM p`);
  const read = (name) => readSchema(db.runtime.sources.first, name);
  const [names, alone] = [['p', 'P', 'v', 'V', 'absent'], []];
  for (const name of names) alone.push(await read(name));
  const sent = t.capture(Link.prototype, 'query', Link.prototype.query);
  t.strictSame(await Promise.all(names.map(read)), alone);
  const queries = sent.args().filter(([sql]) => /information_schema\.columns/.test(sql));
  t.equal(queries.length, isMariaDb ? names.length : 2, 'V is asked for again, since it might be v');
});

t.test('CREATE TABLE ... SELECT', async (t) => {
  const { same, direct, db, unsplit, open } = await twins(t, { t: split, u: split, v: { ...split, shards: 2 } });
  await same(`CREATE TABLE t (k INT PRIMARY KEY, s VARCHAR(9) NOT NULL DEFAULT 'x', price DECIMAL(6, 2));
    INSERT INTO t VALUES (0, 'a', 1.5), (1, 'a', 2.25), (2, 'b', NULL), (3, 'c', 4);
    CREATE TABLE totals AS SELECT s, SUM(price), COUNT(*) AS n FROM t GROUP BY s ORDER BY s LIMIT 2;
    SELECT * FROM totals ORDER BY s;
    CREATE TABLE u (extra INT DEFAULT 7, PRIMARY KEY (k)) (SELECT k + 1 AS k, s FROM t);
    SELECT * FROM u WHERE k = 4;
    CREATE TABLE IF NOT EXISTS u SELECT 9 AS k;
    CREATE TABLE v (PRIMARY KEY (k)) SELECT k DIV 2 AS k FROM t;
    SELECT * FROM v;
    CREATE TABLE v SELECT nothing FROM t`);
  // MariaDB itself leaves such a table empty.
  await (
    await open({ driver: { connectionLimit: 1 } })
  ).query('CREATE TABLE v (PRIMARY KEY (k)) IGNORE SELECT k DIV 2 AS k FROM t');
  t.same(await rowsOf(db, 'SELECT k FROM v ORDER BY k'), [{ k: 0 }, { k: 1 }]);
  for (const table of ['totals', 'u'])
    t.same(await rowsOf(db, `DESCRIBE ${table}`), await rowsOf(unsplit, `DESCRIBE ${table}`));
  t.equal((await tablesOn(direct)).length, 11);
});

t.test('constraints go by their logical names', async (t) => {
  const { same, direct } = await twins(t, { parent: split, child: split, ref: { broadcast: true } });
  const long = 'a_name_of_sixty_four_characters_as_django_and_prisma_make_them_';
  await same(
    `CREATE TABLE ref (id INT PRIMARY KEY);
    CREATE TABLE parent (k INT PRIMARY KEY);
    CREATE TABLE plain (r INT, FOREIGN KEY (r) REFERENCES ref (id));
    CREATE TABLE child (k INT, r INT, q INT, FOREIGN KEY (k) REFERENCES parent (k), CHECK (k >= 0));
    ALTER TABLE child ADD CONSTRAINT ${long}1 FOREIGN KEY (r) REFERENCES ref (id),
      ADD CONSTRAINT ${long}2 FOREIGN KEY (q) REFERENCES ref (id) ON DELETE SET NULL;
    INSERT INTO child VALUES (1, NULL, NULL);
    DROP TABLE parent;
    TRUNCATE parent;
    TRUNCATE ref;
    RENAME TABLE parent TO elder, child TO kid;
    INSERT INTO kid VALUES (1, NULL, NULL);
    ALTER TABLE kid DROP FOREIGN KEY kid_ibfk_1, DROP CONSTRAINT ${isMariaDb ? 'CONSTRAINT_1' : 'kid_chk_1'};
    ALTER TABLE kid DROP FOREIGN KEY ${long}1;
    ALTER TABLE kid DROP FOREIGN KEY ${long}1;
    ALTER TABLE kid RENAME INDEX ${long}1 TO by_r;
    INSERT INTO kid VALUES (-1, 5, NULL);
    INSERT INTO kid VALUES (2, NULL, 5);
    ALTER TABLE kid DISABLE KEYS;
    CREATE TABLE child LIKE kid`,
  );
  t.equal((await definitionsOf(direct, 'kid')).length, 1);
});

t.test('a dump makes children before their parents', async (t) => {
  const tables = { child: split, parent: split, stray: split, other: { ...split, algorithm: 'jump' } };
  const { db, open, direct } = await openRouter(t, servers, tables);
  const loader = await open();
  loader.on('connection', (connection) => connection.query('SET foreign_key_checks = 0'));
  const child = (name, parent) =>
    `CREATE TABLE ${name} (k INT, CONSTRAINT ${name}_ibfk_1 FOREIGN KEY (k) REFERENCES ${parent} (k))`;
  await t.rejects(db.query(child('child', 'parent')), { errno: isMariaDb ? 1005 : 1824 });
  await loader.query(child('child', 'parent'));
  await loader.query('ALTER TABLE child ADD n INT');
  await open();
  for (let load = 0; load < 2; load++) {
    await loader.query('DROP TABLE IF EXISTS parent');
    await loader.query('CREATE TABLE parent (k INT PRIMARY KEY)');
  }
  await db.query('INSERT INTO parent VALUES (1)');
  await loader.query('TRUNCATE parent');
  await t.rejects(db.query('INSERT INTO child (k) VALUES (1)'), { errno: 1452 });
  await db.query('INSERT INTO parent VALUES (1)');
  await db.query('INSERT INTO child (k) VALUES (1)');
  await loader.query(child('stray', 'other'));
  await t.rejects(loader.query('CREATE TABLE other (k INT PRIMARY KEY)'), refusal(/foreign key stray_ibfk_1/));
  t.equal((await tablesOn(direct)).length, 12);
});

t.test('the shard key may come late, and be renamed or widened', async (t) => {
  const { same, db, direct, open } = await twins(t, { t: split, parent: split });
  await same(`CREATE TABLE t (a INT);
    CREATE TABLE parent (k BIGINT PRIMARY KEY);
    SELECT * FROM t;
    UPDATE t SET a = 1`);
  await t.rejects((await open()).query('INSERT INTO t VALUES (1)'), refusal(/before it has its shard key column k/));
  await same(`ALTER TABLE t ADD k VARCHAR(9);
    ALTER TABLE t DROP k, ADD k INT NOT NULL;
    INSERT INTO t VALUES (1, 1), (2, 2), (3, 70003);
    ALTER TABLE t MODIFY k SMALLINT;
    ALTER TABLE t CHANGE k owner BIGINT NOT NULL;
    INSERT INTO parent VALUES (1), (2), (70003), (5000000003);
    ALTER TABLE t ADD FOREIGN KEY (owner) REFERENCES parent (k);
    INSERT INTO t VALUES (4, 5000000003);
    SELECT * FROM t WHERE owner IN (1, 70003) ORDER BY a`);
  t.same(await direct.b('SELECT a FROM t_3 ORDER BY a'), [{ a: 3 }, { a: 4 }]);
  await db.query('ALTER TABLE t DROP FOREIGN KEY t_ibfk_1, DROP INDEX owner');
  for (const change of ['MODIFY owner VARCHAR(20)', 'DROP owner', 'DROP owner, ADD owner INT'])
    await t.rejects(db.query(`ALTER TABLE t ${change}`), refusal(/shard key t.owner while the table holds rows/));
});

t.test('numbering and triggers follow their table', async (t) => {
  const { same, db } = await twins(t, { t: split, log: split, other: { ...split, shards: 2 } });
  await same(`CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, k INT) AUTO_INCREMENT = 50;
    CREATE TABLE log (k INT);
    CREATE TABLE other (k INT);
    CREATE TRIGGER noted AFTER INSERT ON t FOR EACH ROW INSERT INTO log (k) VALUES (NEW.k);
    INSERT INTO t (k) VALUES (1);
    SELECT * FROM t;
    TRUNCATE t;
    INSERT INTO t (k) VALUES (2);
    SELECT * FROM t;
    ALTER TABLE t RENAME u, MODIFY k SMALLINT, AUTO_INCREMENT = 1000000;
    INSERT INTO u (k) VALUES (3), (4);
    SELECT k, id >= 1000000 FROM u ORDER BY id;
    SELECT * FROM log ORDER BY k;
    CREATE TABLE plain (id INT AUTO_INCREMENT PRIMARY KEY, k INT) SELECT k FROM log;
    DELETE FROM plain WHERE id = 4;
    RENAME TABLE plain TO t;
    INSERT INTO t (k) VALUES (5);
    SELECT COUNT(DISTINCT id), MAX(id) > 4 FROM t`);
  let meanwhile;
  afterStep('^TRUNCATE', () => Promise.race([(meanwhile = db.query('INSERT INTO u (k) VALUES (6)')), sleep(100)]));
  await db.query('TRUNCATE log');
  await meanwhile;
  t.same(await rowsOf(db, 'SELECT k FROM log'), [{ k: 6 }], 'a trigger waits for a table that is held');
  await t.rejects(db.query('RENAME TABLE log TO old, other TO log'), refusal(/trigger noted uses it/));
});

t.test('an ALTER that fails on the rows of any shard changes none', async (t) => {
  const { db, unsplit, direct, same } = await twins(t, { t: split, ref: { broadcast: true } });
  await same(`CREATE TABLE ref (id INT PRIMARY KEY);
    INSERT INTO ref VALUES (1);
    CREATE TABLE t (k INT, n INT, price DECIMAL(6, 2), s VARCHAR(9), r INT, extra INT, PRIMARY KEY (k, n), KEY (s));
    INSERT INTO t VALUES (0, 1, 1.25, 'a', 1, 0), (1, 1, 1.25, 'b', 1, 0), (2, 1, 1.25, 'c', 1, 0), (3, 1, 1.25, 'd', 1, 0)`);
  const compare = comparing(t, db, unsplit, ['t']);
  const before = await definitionsOf(direct, 't');
  const failures = [
    ["1.25, 'x', 1, 0", 'ADD UNIQUE (k, price), ADD c INT, DROP INDEX s'],
    ["1.25, 'x', 1, 0", 'ADD UNIQUE pair (k, price), DROP extra'],
    ["1.26, 'x', 1, 0", 'MODIFY price DECIMAL(5, 1), DROP extra, ADD UNIQUE (k, price)'],
    ["2, 'x', 1, 0", 'DROP PRIMARY KEY, ADD PRIMARY KEY (k)'],
    ['2, NULL, 1, 0', 'MODIFY s VARCHAR(9) NOT NULL'],
    ['2, NULL, 1, 0', 'CHANGE s title VARCHAR(20) NOT NULL'],
    ["2, 'long', 1, 0", 'MODIFY s VARCHAR(2)'],
    ["2, 'x', 7, 0", 'ADD CONSTRAINT fk FOREIGN KEY (r) REFERENCES ref (id)'],
    ["2, 'x', 7, 0", 'ADD FOREIGN KEY (r) REFERENCES ref (id) ON DELETE CASCADE, DROP extra'],
    ["2, 'x', 1, -1", 'ADD CHECK (extra >= 0)'],
  ];
  for (const [at, [row, change]] of failures.entries()) {
    await compare(`INSERT INTO t VALUES (${at % 3}, 2, ${row})`);
    await t.rejects(db.query(`ALTER TABLE t ${change}`), { message: /^(?!.*segmint)/ });
    await compare(`ALTER TABLE t ${change}`);
    t.same(await definitionsOf(direct, 't'), before);
    await compare('DELETE FROM t WHERE n = 2');
  }
  await same(`ALTER TABLE t ADD UNIQUE pair (k, price), CHANGE s title VARCHAR(20) NOT NULL;
    ALTER TABLE t MODIFY price DECIMAL(5, 1), ADD FOREIGN KEY (r) REFERENCES ref (id);
    ALTER TABLE t CHANGE n extra INT NOT NULL, CHANGE extra n INT;
    ALTER TABLE ref ADD at DATETIME(6) DEFAULT NOW(6);
    SELECT * FROM t ORDER BY k`);
  t.notMatch(await definitionsOf(direct, 't'), [/segmint/]);
  t.equal((await definitionsOf(direct, 't')).length, 1);
  t.same(await direct.a('SELECT * FROM ref'), await direct.b('SELECT * FROM ref'));
  t.equal((await tablesOn(direct)).length, 6);
});

t.test('a unique key without the shard key follows its table', async (t) => {
  const { same } = await twins(t, { t: split, u: split, late: split });
  await same(`CREATE TABLE t (k INT, mail VARCHAR(20) UNIQUE);
    INSERT INTO t VALUES (0, 'a');
    RENAME TABLE t TO v;
    INSERT INTO v VALUES (1, 'A');
    CREATE TABLE u (UNIQUE (mail)) SELECT * FROM v;
    INSERT INTO u VALUES (1, 'A');
    CREATE TABLE late (id INT AUTO_INCREMENT PRIMARY KEY, slug CHAR(3) UNIQUE);
    ALTER TABLE late ADD k INT NOT NULL;
    INSERT INTO late (slug, k) VALUES ('x', 0);
    INSERT INTO late (slug, k) VALUES ('x', 1);
    SELECT * FROM late WHERE slug = 'x'`);
});

t.test('partitions', async (t) => {
  const { same, direct } = await twins(t, { t: split });
  await same(`CREATE TABLE t (k INT, n INT) PARTITION BY LIST (n) (PARTITION p VALUES IN (1, 2), PARTITION q VALUES IN (3));
    INSERT INTO t VALUES (0, 1), (1, 2), (2, 3), (3, 3), (4, 2);
    ALTER TABLE t PARTITION BY LIST (n) (PARTITION p VALUES IN (2, 3));
    ALTER TABLE t TRUNCATE PARTITION q;
    SELECT * FROM t ORDER BY k;
    ALTER TABLE t DROP PARTITION p;
    ALTER TABLE t REMOVE PARTITIONING;
    SELECT * FROM t`);
  t.equal((await definitionsOf(direct, 't')).length, 1);
});

t.test('old rows that a rebuild would reject do not leave a shard behind', async (t) => {
  const { db, direct } = await twins(t, { t: split }, "SET sql_mode = 'TRADITIONAL'");
  await db.query('CREATE TABLE t (k INT PRIMARY KEY, n INT, day DATE)');
  await direct.a("SET sql_mode = ''; INSERT INTO t_0 VALUES (0, 1, '0000-00-00')");
  await db.query('ALTER TABLE t MODIFY n BIGINT');
  t.equal((await definitionsOf(direct, 't')).length, 1);
  t.same(await direct.a('SELECT day FROM t_0'), [{ day: '0000-00-00' }]);
});

/** A column's type, values for it, and the types that it may be given. */
const retypings = [
  ['INT', [0, 1, -1, 300, 70000], ['BIGINT', 'SMALLINT', 'INT UNSIGNED', 'BIGINT UNSIGNED', 'VARCHAR(3)', 'INT']],
  [
    'DECIMAL(6, 2)',
    [1.25, 1.26, -3, 9999],
    ['DECIMAL(7, 3)', 'DECIMAL(6, 3)', 'DECIMAL(5, 1)', 'INT', 'DECIMAL(6, 2)'],
  ],
  [
    'VARCHAR(6) COLLATE utf8mb4_bin',
    ['a', 'A', 'a ', 'é😀', 'longer'],
    ['VARCHAR(9) COLLATE utf8mb4_bin', 'VARCHAR(9)', 'VARCHAR(2)', 'CHAR(6)', 'VARCHAR(6) CHARSET latin1', 'TINYTEXT'],
  ],
  ["ENUM('a', 'b')", ['a', 'b'], ["ENUM('a', 'c', 'b')", "ENUM('a', 'c')", "ENUM('a', 'b')", 'CHAR(1)']],
  [
    'DATETIME(1)',
    ['2020-01-01 00:00:00.1', '2020-01-01', '1950-01-01'],
    ['DATETIME(3)', 'DATETIME', 'TIMESTAMP', 'DATE'],
  ],
];
const otherClauses = [
  ...['ADD UNIQUE (k, a)', 'ADD UNIQUE (k, a, b)', 'ADD PRIMARY KEY (k, a)', 'ADD INDEX (a)', 'DROP b', 'DROP INDEX k'],
  ...['ADD c DATE NOT NULL', 'ADD d INT, ADD UNIQUE (k, d)', 'ADD e INT DEFAULT 1, ADD UNIQUE (k, e)', 'ADD j JSON'],
  ...[
    'ADD g TINYINT AS (k * 100) STORED',
    'ADD CHECK (k < 2)',
    'MODIFY b INT NOT NULL',
    'RENAME COLUMN b TO z',
    'ADD f INT DEFAULT 1, ADD UNIQUE (k, f, a)',
    'DROP INDEX old',
  ],
];

t.test('any ALTER does to the shards what it does to one table', async (t) => {
  let seed = Number(process.env.SEGMINT_SEED ?? 1);
  const pick = (items) => items[(seed = (seed * 48271) % 2147483647) % items.length];
  for (const mode of ['STRICT_TRANS_TABLES,NO_ZERO_DATE', '']) {
    const { db, unsplit, direct } = await twins(t, { t: { ...split, shards: 3 } }, `SET sql_mode = '${mode}'`);
    for (let round = 0; round < Number(process.env.SEGMINT_DDL_ROUNDS ?? 2); round++) {
      const [type, values, types] = pick(retypings);
      const unique = pick(['', '', ', UNIQUE old (k, a, b)']);
      const rows = [0, 0, 1, 2].map((k, at) => [k, pick([...values, null]), pick([at, at, at, null])]);
      const clauses = [
        `MODIFY a ${pick(types)} ${pick(['NULL', 'NULL', 'NOT NULL'])}`,
        pick(otherClauses),
        pick(otherClauses),
      ];
      const sql = `ALTER TABLE t ${clauses.slice(pick([0, 0, 1]), pick([2, 3])).join(', ')}`;
      const outcomes = [];
      for (const pool of [db, unsplit]) {
        await pool.query('DROP TABLE IF EXISTS t');
        await pool.query(`CREATE TABLE t (k INT NOT NULL, a ${type}, b INT, KEY (k) ${unique})`);
        await pool.query('INSERT INTO t VALUES ?', [rows]);
        // Which of several bad rows is met first may differ.
        const ran = await pool.query(sql).then(
          () => true,
          (error) => (error.errno ? false : error.message),
        );
        outcomes.push([ran, (await rowsOf(pool, 'SELECT * FROM t')).map((row) => JSON.stringify(row)).sort()]);
      }
      const left = [(await definitionsOf(direct, 't', 3)).length, await direct.a('SELECT id FROM segmint_ddl')];
      t.strictSame([outcomes[0], left], [outcomes[1], [1, []]], `${sql} on ${type}${unique}: ${JSON.stringify(rows)}`);
    }
  }
});
