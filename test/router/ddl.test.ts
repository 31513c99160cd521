import t from 'tap';
import { isMariaDb, isMysqlFrom } from '../support/mysql.ts';
import { eventually } from '../support/processes.ts';
import { openRouter, refusal, startServers } from '../support/router.ts';

const servers = await startServers(t);
const split = { shardKey: 'k', shards: 4 };
const tablesOn = async (query) =>
  (await query('SHOW TABLES')).flatMap(Object.values).filter((name) => !/^segmint_(?!probe)/.test(name));
const definitions = (direct, table) =>
  Promise.all(
    [0, 1, 2, 3].map(async (shard) =>
      (await direct['ab'[shard % 2]](`SHOW CREATE TABLE ${table}_${shard}`))[0]['Create Table'].replace(/_\d`/g, '`'),
    ),
  );

t.test('DDL reaches every shard, and keeps those that were made by hand', async (t) => {
  const { db, direct, open } = await openRouter(t, servers, { t: split });
  const other = await open();
  const create = 'CREATE TABLE t (k INT PRIMARY KEY, a INT, b INT)';
  await direct.b(create.replace(' t ', ' t_3 '));
  await t.rejects(db.query('CREATE TABLE t (k INT PRIMARY KEY)'), { code: 'ER_TABLE_EXISTS_ERROR' });
  await t.rejects(db.query('SELECT * FROM t WHERE k = 3'), { code: 'ER_NO_SUCH_TABLE' });
  await db.query(create);
  await t.rejects(db.query(create), { code: 'ER_TABLE_EXISTS_ERROR' });
  await db.query(create.replace('TABLE', 'TABLE IF NOT EXISTS'));
  await other.query('INSERT INTO t VALUES (0, 1, 1), (1, NULL, 1), (2, 1, 1), (3, 1, 1)');

  const alter = 'ALTER TABLE t MODIFY a INT NOT NULL, ADD INDEX (b), ADD c INT';
  await t.rejects(db.query(alter), { errno: isMariaDb ? 1265 : 1138 });
  t.equal(new Set(await definitions(direct, 't')).size, 1);
  await db.query('UPDATE t SET a = 0 WHERE k = 1');
  await db.query(alter);
  await t.rejects(db.query(alter), { code: 'ER_DUP_FIELDNAME' });
  await db.query('CREATE INDEX by_a ON t (a)');
  await db.query('DROP INDEX b ON t');
  const all = await definitions(direct, 't');
  t.same([new Set(all).size, all[0].match(/KEY `\w+`/g)], [1, ['KEY `by_a`']]);
  t.match(
    await other.query('INSERT INTO t VALUES (5, 1, 1, 1)'),
    [{ affectedRows: 1 }],
    'another router learns of it at once',
  );

  t.same((await db.query('SHOW TABLES'))[0].flatMap(Object.values), ['t']);
  t.match(await db.query('SHOW CREATE TABLE t'), [[{ Table: 't', 'Create Table': /^CREATE TABLE `t` / }]]);
  t.equal((await db.query('DESCRIBE t'))[0].length, 4);
  await db.query('TRUNCATE t');
  t.same(await direct.b('SELECT * FROM t_1'), []);
  await direct.b('DROP TABLE t_3');
  await db.query('DROP TABLE t');
  t.same(
    [await tablesOn(direct.a), await tablesOn(direct.b), await direct.a('SELECT * FROM segmint_layouts')],
    [[], [], []],
  );
  await t.rejects(db.query('DROP TABLE t'), { errno: 1051 });
  await db.query('DROP TABLE IF EXISTS t, absent');
});

t.test("what shards can't enforce is refused by name", async (t) => {
  const tables = {
    t: split,
    parent: split,
    few: { ...split, shards: 2 },
    ref: { broadcast: true },
    ok: { ...split, acceptUnique: ['uk'] },
  };
  const { db, direct, open } = await openRouter(t, servers, tables);
  // Otherwise MySQL itself refuses a foreign key to columns that are not a unique key.
  if (await isMysqlFrom(8, 4))
    db.on('connection', (connection) => connection.query('SET restrict_fk_on_non_standard_key = OFF'));
  await db.query('CREATE TABLE parent (k INT, id INT, PRIMARY KEY (k, id), KEY (id))');
  await db.query('CREATE TABLE few (k INT PRIMARY KEY)');
  await db.query('CREATE TABLE ref (id INT PRIMARY KEY)');
  await db.query('INSERT INTO ref VALUES (1)');
  await db.query('CREATE TABLE plain (id INT PRIMARY KEY)');
  const before = [await tablesOn(direct.a), await tablesOn(direct.b), await definitions(direct, 'parent')];
  for (const [sql, message] of [
    ['CREATE TABLE t (k DOUBLE)', /of type double/],
    ['CREATE TABLE t (k INT) ENGINE = MyISAM', /MyISAM/],
    ['CREATE TABLE t (k INT, p INT, CONSTRAINT fk FOREIGN KEY (p) REFERENCES parent (id))', /foreign key fk/],
    ['CREATE TABLE t (k INT, FOREIGN KEY (k) REFERENCES few (k))', /foreign key/],
    ['CREATE TABLE t (k INT, FOREIGN KEY (k) REFERENCES plain (id))', /foreign key/],
    ['CREATE TABLE t (k INT, FOREIGN KEY (k) REFERENCES ref (id) ON UPDATE CASCADE)', /foreign key/],
    ['CREATE TABLE child (k INT, FOREIGN KEY (k) REFERENCES parent (k))', /foreign key/],
    ['ALTER TABLE ref ADD token SERIAL', /fill differently/],
  ]) {
    await t.rejects(db.query(sql), refusal(message), sql);
  }
  t.same([await tablesOn(direct.a), await tablesOn(direct.b), await definitions(direct, 'parent')], before);

  await db.query('CREATE TABLE ok (k INT, email CHAR(9), CONSTRAINT uk UNIQUE (email))');
  await db.query(`CREATE TABLE t (k INT, p INT, r INT, FOREIGN KEY (r) REFERENCES ref (id), CONSTRAINT positive CHECK (k > 0),
    CONSTRAINT fk FOREIGN KEY (k, p) REFERENCES parent (k, id) ON DELETE CASCADE)`);
  await db.query('INSERT INTO parent VALUES (3, 1)');
  await db.query('INSERT INTO t (k, p) VALUES (3, 1)');
  await t.rejects(db.query('INSERT INTO t (k, p) VALUES (3, 2)'), { errno: 1452 });
  await db.query('ALTER TABLE t ADD x INT');
  await db.query('ALTER TABLE t DROP FOREIGN KEY fk, DROP CONSTRAINT positive');
  await db.query('INSERT INTO t (k, p) VALUES (-3, 2)');
  await db.query('ALTER TABLE t DROP INDEX fk');
  await direct.a('ALTER TABLE t_0 ADD CONSTRAINT sneaked FOREIGN KEY (p) REFERENCES plain (id)');
  await t.rejects(open(), refusal(/foreign key sneaked/), 'and at open');
});

t.test('a new AUTO_INCREMENT column numbers the rows that are there', async (t) => {
  const { db } = await openRouter(t, servers, { t: split });
  await db.query('CREATE TABLE t (k INT)');
  await db.query('INSERT INTO t VALUES (0), (0), (0), (1), (3), (3)');
  await t.rejects(db.query('ALTER TABLE t ADD id TINYINT AUTO_INCREMENT PRIMARY KEY, AUTO_INCREMENT = 124'), {
    errno: 1264,
  });
  await db.query('ALTER TABLE t ADD id INT AUTO_INCREMENT PRIMARY KEY FIRST, AUTO_INCREMENT = 10');
  const [{ insertId }] = await db.query('INSERT INTO t (k) VALUES (2)');
  const [rows] = await db.query('SELECT id FROM t ORDER BY id');
  t.same(
    rows.map(({ id }) => id),
    [10, 11, 12, 13, 14, 15, insertId],
  );
});

t.test('the record decides where rows go', async (t) => {
  const { db, direct, open, config } = await openRouter(t, servers, { t: split }, { refreshIntervalMs: 50 });
  await db.query('CREATE TABLE t (k INT PRIMARY KEY)');
  const stale = await open({ config: { ...config, tables: { t: { ...split, shards: 2 } } } });
  t.match(stale.warnings, [/disagrees with the recorded layout of t on its shards \(2 in the file, 4 recorded\)/]);
  await stale.query('INSERT INTO t VALUES (3)');
  await (await open({ config: { sources: config.sources } })).query('INSERT INTO t VALUES (7)');
  t.same(await direct.b('SELECT k FROM t_3'), [{ k: 3 }, { k: 7 }]);

  await stale.query('DROP TABLE t');
  await stale.query('CREATE TABLE t (k INT PRIMARY KEY)');
  await eventually(async () => (await db.explain('DELETE FROM t WHERE k = 3')).steps[0].tables[0] === 't_1');

  await direct.a('CREATE TABLE legacy (k INT PRIMARY KEY); INSERT INTO legacy VALUES (1)');
  await t.rejects(open({ config: { ...config, tables: { legacy: split } } }), {
    code: 'SEGMINT_BAD_CONFIG',
    message: /a.legacy holds rows/,
  });
});

t.test('no router puts a row where a dropped table would have had it', async (t) => {
  const tables = { t: { ...split, shards: 2 } };
  const { db, direct, open, config } = await openRouter(t, servers, tables, { refreshIntervalMs: 3_600_000 });
  const create = 'CREATE TABLE t (k INT PRIMARY KEY)';
  await db.query(create);
  // Before a table's first row, every INSERT reads the layout afresh.
  await db.query('INSERT INTO t VALUES (1)');
  const other = await open({ config: { ...config, tables: { t: split } } });
  const uses = [
    (router) => router.query('INSERT INTO t VALUES (3)'),
    (router) => router.query('INSERT INTO t VALUES (6), (7)'),
    (router) =>
      t.rejects(
        router.transaction((tx) => tx.query('INSERT INTO t VALUES (11)')),
        { errno: 1213 },
      ),
    async (router) => t.same((await router.query('SELECT k FROM t WHERE k = 3'))[0], [{ k: 3 }]),
  ];
  const stale = await Promise.all(uses.map(() => open()));
  // As on a machine that is suspended, only the wall clock shows that time passes.
  const now = performance.now();
  performance.now = () => now;
  t.teardown(() => delete performance.now);
  await other.query('DROP TABLE t');
  await other.query(create);
  for (const [index, use] of uses.entries()) await use(stale[index]);
  const keys = (shard) => direct['ab'[shard % 2]](`SELECT k FROM t_${shard}`);
  t.same(await Promise.all([0, 1, 2, 3].map(keys)), [[], [], [{ k: 6 }], [{ k: 3 }, { k: 7 }]]);
});

t.test('a shard that is down gives an error naming it, and the others go on', async (t) => {
  const { db, open } = await openRouter(t, servers, { t: split, later: split });
  await db.query('CREATE TABLE t (k INT PRIMARY KEY)');
  await servers[1].stop();
  const down = { code: 'SEGMINT_UNAVAILABLE', message: /Source b .*b\.(t|later)_[13]/ };
  for (const sql of [
    'SELECT * FROM t WHERE k = 1',
    'INSERT INTO t VALUES (0), (1)',
    'DELETE FROM t',
    'ALTER TABLE t ADD n INT',
    'CREATE TABLE later (k INT)',
  ]) {
    await t.rejects(db.query(sql), down, sql);
  }
  t.match(await (await open()).query('INSERT INTO t VALUES (0)'), [{ affectedRows: 1 }]);
  await servers[1].start();
  await db.query('CREATE TABLE later (k INT)');
  t.match(await db.query('INSERT INTO t VALUES (1)'), [{ affectedRows: 1 }]);
});

t.test("DDL can be run again on a table whose collation is not its database's", async (t) => {
  const { db, direct } = await openRouter(t, servers, { t: split, u: split });
  await db.query(`CREATE TABLE t (k INT PRIMARY KEY, a VARCHAR(9), b TEXT COLLATE utf8mb4_bin, c CHAR(1) CHARSET latin1,
    d VARCHAR(9) DEFAULT (CONCAT('😀', 'é'))) COLLATE utf8mb4_unicode_ci`);
  for (const change of ['ADD e VARCHAR(9)', 'ADD f INT, CONVERT TO CHARACTER SET utf8mb4']) {
    await direct.b(`ALTER TABLE t_3 ${change}`);
    await t.resolves(db.query(`ALTER TABLE t ${change}`), change);
    t.equal(new Set(await definitions(direct, 't')).size, 1);
  }
  await db.query('CREATE TABLE u LIKE t');
  await db.query('INSERT INTO u (k) VALUES (1)');
  t.same((await db.query('SELECT d FROM u'))[0], [{ d: '😀é' }]);
});
