import t from 'tap';
import { createAllocator } from '../../src/index.ts';
import { Link } from '../../src/router/backend/link.ts';
import { shardRows } from '../reshard/support.ts';
import { isMariaDb } from '../support/mysql.ts';
import { eventually } from '../support/processes.ts';
import { comparing, openRouter, openUnsplit, startServers } from '../support/router.ts';

// This zone is ahead of UTC, and repeats the hour from 02:00 on 25 October 2020.
const [server] = await startServers(t, 1, { env: { TZ: 'Europe/Berlin' }, args: ['--default-time-zone=SYSTEM'] });
const servers = [server, server];

const split = { shardKey: 'k', shards: 2 };
const runAll = async (pools, statements) => {
  for (const sql of statements) for (const pool of pools) await pool.query(sql);
};

/** Keeps a router in the second before it hears of other routers' DDL. */
function keepStale({ runtime: { catalog } }) {
  const refresh = catalog.refresh.bind(catalog);
  catalog.refresh = async (how) => (how?.thorough ? refresh(how) : catalog.layout);
}

t.test('a row moves with the columns and children that another router has just added', async (t) => {
  const { db, open, direct } = await openRouter(t, servers, { p: split, c: split });
  await db.query('CREATE TABLE p (n INT, k INT, PRIMARY KEY (k, n))');
  await db.query('INSERT INTO p VALUES (1, 0)');
  const other = await open();
  keepStale(db);

  await runAll([other], ['ALTER TABLE p ADD note TEXT', "UPDATE p SET note = 'kept'"]);
  await db.query('UPDATE p SET k = 1');
  t.same(await shardRows(direct, 'p', 2), [[], [{ n: 1, k: 1, note: 'kept' }]]);

  await other.query('CREATE TABLE c (k INT NOT NULL, n INT, FOREIGN KEY (k, n) REFERENCES p (k, n) ON UPDATE CASCADE)');
  await other.query('INSERT INTO c VALUES (1, 1)');
  await db.query('UPDATE p SET k = 2');
  t.same(await shardRows(direct, 'c', 2), [[{ k: 2, n: 1 }], []]);
});

t.test('no value is cut by a move to a shard that an ALTER has yet to reach', async (t) => {
  const { db, direct } = await openRouter(t, servers, { t: split });
  await db.query('CREATE TABLE t (k INT PRIMARY KEY, v VARCHAR(2))');
  await direct.b('ALTER TABLE t_1 MODIFY v VARCHAR(9)');
  await db.query("INSERT INTO t VALUES (1, 'longer')");
  await t.rejects(db.query('UPDATE t SET k = 2'), { errno: 1412 });
  t.same(await shardRows(direct, 't', 2), [[], [{ k: 1, v: 'longer' }]]);
});

t.test('a visiting row goes home when its primary key has changed without being assigned', async (t) => {
  const { db, direct } = await openRouter(t, servers, { p: split, c: split });
  await runAll(
    [db],
    [
      'CREATE TABLE p (id INT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL, code INT NOT NULL, UNIQUE (k, code))',
      `CREATE TABLE c (k INT, parent INT, PRIMARY KEY (k, parent),
        FOREIGN KEY (k, parent) REFERENCES p (k, code) ON UPDATE CASCADE)`,
      'INSERT INTO p VALUES (1, 0, 5)',
      'INSERT INTO c VALUES (0, 5)',
      'INSERT INTO p VALUES (1, 1, 6) ON DUPLICATE KEY UPDATE code = VALUES(code)',
    ],
  );
  t.same(await shardRows(direct, 'c', 2), [[{ k: 0, parent: 6 }], []]);
});

t.test('a move that fails leaves its transaction able to fire triggers', async (t) => {
  const { db } = await openRouter(t, servers, { t: split, log: split });
  await runAll(
    [db],
    [
      'CREATE TABLE t (k INT PRIMARY KEY, v INT CHECK (v < 9))',
      'CREATE TABLE log (k INT NOT NULL)',
      'CREATE TRIGGER d AFTER DELETE ON t FOR EACH ROW INSERT INTO log (k) VALUES (OLD.k)',
      'INSERT INTO t VALUES (0, 0), (1, 0)',
    ],
  );
  await db.transaction(async (tx) => {
    await t.rejects(tx.query('UPDATE t SET k = 3, v = 9 WHERE k = 0'));
    await t.resolves(tx.query('DELETE FROM t WHERE k = 1'));
  });
});

t.test('a new unique key on the ID finds a duplicate on another shard', async (t) => {
  const { db } = await openRouter(t, servers, { t: split });
  const unsplit = await openUnsplit(t, server);
  const same = comparing(t, db, unsplit, ['t']);
  for (const sql of [
    'CREATE TABLE t (id INT NOT NULL AUTO_INCREMENT, k INT NOT NULL, KEY (id))',
    'INSERT INTO t VALUES (1, 0), (1, 1)',
    'ALTER TABLE t ADD PRIMARY KEY (id)',
    'UPDATE t SET id = 2 WHERE k = 1',
    'ALTER TABLE t ADD PRIMARY KEY (id)',
    'INSERT INTO t VALUES (2, 0)',
  ])
    await same(sql);
  t.same(db.runtime.catalog.layout.tables.get('t').keyTables ?? [], [], 'no hidden table is kept for it');
});

t.test('without the ALTER right, TRUNCATE is whole, and nothing is left to empty the table later', async (t) => {
  const { db, open, direct, config } = await openRouter(t, servers, { t: split });
  await db.query('CREATE TABLE t (k INT PRIMARY KEY, code INT UNIQUE)');
  await db.query('INSERT INTO t VALUES (0, 0), (1, 1)');
  const rights = 'SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, CREATE TEMPORARY TABLES';
  await server.query(`CREATE USER narrow@'127.0.0.1'; GRANT ${rights} ON *.* TO narrow@'127.0.0.1'`);
  if (!isMariaDb) await server.query("GRANT XA_RECOVER_ADMIN ON *.* TO narrow@'127.0.0.1'");
  const [a, b] = Object.values(config.sources).map((url) => url.replace('root', 'narrow'));
  const [dying, narrow] = await Promise.all([0, 1].map(() => open({ config: { ...config, sources: { a, b } } })));
  db.runtime.catalog.journal = narrow.runtime.catalog.journal = async () => [];

  const { query } = Link.prototype;
  const { sources } = dying.runtime;
  t.teardown(() => (Link.prototype.query = query));
  Link.prototype.query = async function (sql, ...rest) {
    const answer = await query.call(this, sql, ...rest);
    if (/(TRUNCATE|DELETE)[^;]*`t_0`/.test(sql) && !sql.includes('segmint_ddl')) await sources.close();
    return answer;
  };
  await t.rejects(dying.query('TRUNCATE t'));
  Link.prototype.query = query;
  await db.query('INSERT INTO t VALUES (2, 2), (3, 3)');
  delete db.runtime.catalog.journal;
  await eventually(async () => (await direct.a('SELECT id FROM segmint_ddl')).length === 0);
  t.equal((await db.query('SELECT k FROM t'))[0].length, 4);

  await narrow.query('TRUNCATE t');
  t.same(await shardRows(direct, 't', 2), [[], []]);
  await t.resolves(db.query('INSERT INTO t VALUES (5, 0), (4, 1)'), 'its keys are free again');
});

/** Two routers, each with blocks of its own. */
async function openWithBlocks(t, tables) {
  const databaseUrl = await server.createDatabase();
  const [ids, otherIds] = await Promise.all([0, 1].map(() => createAllocator({ databaseUrl })));
  t.teardown(() => Promise.all([ids.close(), otherIds.close()]));
  await ids.createTag('named');
  const { db, open } = await openRouter(t, servers, tables, { ids });
  return { db, other: await open({ ids: otherIds }) };
}

t.test('a block from before a table was restored gives no ID that it now holds', async (t) => {
  const { db } = await openWithBlocks(t, { t: split });
  await runAll(
    [db],
    [
      'CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL)',
      'INSERT INTO t (k) VALUES (0)',
      'DROP TABLE t',
      'CREATE TABLE t (id INT PRIMARY KEY, k INT NOT NULL)',
      'INSERT INTO t VALUES (1, 0), (2, 0), (3, 0), (4, 0), (5, 0)',
      'ALTER TABLE t MODIFY id INT AUTO_INCREMENT',
    ],
  );
  t.match(await db.query('INSERT INTO t (k) VALUES (1)'), [{ insertId: 6 }]);
  t.match(await db.query('INSERT INTO t (k) VALUES (1), (1)'), [{ insertId: 7 }]);
});

t.test('a renamed table knows its supplied IDs from its first moment', async (t) => {
  const rule = { ...split, id: { column: 'id', tag: 'named' } };
  const { db, other } = await openWithBlocks(t, { t: rule, u: rule });
  await db.query('CREATE TABLE t (id INT PRIMARY KEY, k INT NOT NULL)');
  await other.runtime.catalog.refresh();
  const [{ insertId }] = await other.query('INSERT INTO t (k) VALUES (0)');
  await db.query('INSERT INTO t VALUES (?, 0)', [insertId + 1]);
  const { ids } = db.runtime;
  const follow = ids.follow.bind(ids);
  ids.follow = async (...given) => {
    await other.runtime.catalog.refresh();
    await other.query('INSERT INTO u (k) VALUES (1)');
    return follow(...given);
  };
  await db.query('RENAME TABLE t TO u');
  t.same((await db.query('SELECT COUNT(DISTINCT id) AS n FROM u'))[0], [{ n: '3' }]);
});

t.test("what depends on the time zone is worked out in the session's, however a row gets to its shard", async (t) => {
  const { db, direct } = await openRouter(t, servers, { t: split });
  const index = isMariaDb ? 'hour INT AS (HOUR(ts)) VIRTUAL, KEY by_hour (hour)' : 'KEY by_hour ((HOUR(ts)))';
  await db.query(`CREATE TABLE t (k INT, n INT, ts TIMESTAMP NOT NULL, doc JSON, day DATE AS (DATE(ts)) STORED,
    ${index}, PRIMARY KEY (k, n))`);
  const instants = [Date.UTC(2020, 5, 1, 23), Date.UTC(2020, 9, 25, 0, 30), Date.UTC(2020, 9, 25, 1, 30)].map(
    (ms) => ms / 1000,
  );
  await direct.a(`SET time_zone = '+00:00'; CREATE TABLE instants (n INT PRIMARY KEY, ts TIMESTAMP NOT NULL);
    INSERT INTO instants VALUES ${instants.map((at, n) => `(${n}, FROM_UNIXTIME(${at}))`)}; SET time_zone = DEFAULT, sql_mode = '';
    INSERT INTO t_0 (k, n, ts, doc) SELECT 0, n, ts, JSON_ARRAY(ts) FROM instants; SET sql_mode = DEFAULT`);
  await direct.a('CREATE TABLE unsplit LIKE t_0');
  await direct.a(`SET sql_mode = ''; INSERT INTO unsplit (k, n, ts, doc) SELECT k, n, ts, doc FROM t_0;
    SET sql_mode = DEFAULT`);
  const look = (table) => `SELECT CONCAT_WS(' ', k, n, UNIX_TIMESTAMP(ts), day) AS line FROM ${table}
    FORCE INDEX (by_hour) WHERE ${isMariaDb ? 'hour' : 'HOUR(ts)'} IN (1, 2) ORDER BY k, n`;
  for (const sqlOn of [
    (table) => `UPDATE ${table} SET k = 1 WHERE k = 0`,
    (table) => `INSERT INTO ${table} (k, n, ts, doc) SELECT 2, n, ts, doc FROM ${table} WHERE k = 1`,
    (table) => `UPDATE ${table} a JOIN ${table} b ON b.k = a.k - 1 AND b.n = 0 SET a.ts = b.ts WHERE a.k = 2`,
  ]) {
    await Promise.all([db.query(sqlOn('t')), direct.a(sqlOn('unsplit'))]);
    const wanted = await direct.a(look('unsplit'));
    t.match(wanted[0], { line: `1 0 ${instants[0]} 2020-06-02` });
    t.same((await db.query(look('t')))[0], wanted, sqlOn('t'));
  }
  await db.query('ALTER TABLE t ADD CHECK (HOUR(ts) < 5)');
  t.match(await db.query('UPDATE t SET k = 0 WHERE k = 1'), [{ affectedRows: 3 }]);
});
