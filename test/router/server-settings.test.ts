import t from 'tap';
import { isMariaDb, startMysql } from '../support/mysql.ts';
import { eventually } from '../support/processes.ts';
import { afterStep, transfer } from '../support/router-steps.ts';
import { comparing, openRouter, openUnsplit } from '../support/router.ts';

// A server as it is run in production: GTIDs, a replica, safe updates and, on MySQL, primary keys required.
const gtids = isMariaDb ? ['--gtid-strict-mode'] : ['--gtid-mode=ON', '--enforce-gtid-consistency=ON'];
const [server, replica] = await Promise.all(
  [1, 2].map((id) => startMysql({ args: ['--log-bin=log', `--server-id=${id}`, ...gtids] })),
);
t.teardown(() => Promise.all([server.stop(), replica.stop()]));
await replica.query(
  isMariaDb
    ? `CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = ${server.port}, MASTER_USER = 'root',
        MASTER_USE_GTID = slave_pos; START REPLICA`
    : `CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = ${server.port}, SOURCE_USER = 'root',
        SOURCE_AUTO_POSITION = 1, SOURCE_SSL = 0, GET_SOURCE_PUBLIC_KEY = 1; START REPLICA`,
);
await server.query('SET GLOBAL sql_safe_updates = ON');
if (!isMariaDb) await server.query('SET GLOBAL sql_require_primary_key = ON');

/** Runs SQL on tables that are older than the rule about primary keys. */
const beforeTheRule = (sql) => (isMariaDb ? sql : `SET sql_require_primary_key = OFF; ${sql}`);
const split = { shardKey: 'k', shards: 4 };

t.test('an unsafe write gets the error that one table gives, and a safe one runs', async (t) => {
  const tables = { t: split, v: { ...split, shards: 3 }, o: { ...split, id: { column: 'id', tag: 'o' } } };
  const { db } = await openRouter(t, [server, server], tables);
  const unsplit = await openUnsplit(t, server);
  const rows = Array.from({ length: 60 }, (_, k) => `(${k}, ${k % 7}, ${k})`).join();
  const same = comparing(t, db, unsplit, ['t', 'v']);
  for (const sql of [
    'CREATE TABLE t (k INT PRIMARY KEY, n INT, i INT, KEY (i))',
    'CREATE TABLE v LIKE t',
    'CREATE TABLE o (id BIGINT PRIMARY KEY, k INT)',
    `INSERT INTO t VALUES ${rows}`,
    `INSERT INTO v VALUES ${rows}`,
  ])
    await Promise.all([db.query(sql), unsplit.query(sql)]);
  for (const sql of [
    'UPDATE t SET n = 1',
    'DELETE FROM t WHERE n = 3',
    'UPDATE t SET n = (SELECT MAX(n) FROM v)',
    'UPDATE t JOIN v ON t.n = v.n SET t.n = 1',
    'DELETE FROM t WHERE n IN (SELECT n FROM v)',
    'DELETE x FROM t x JOIN v ON x.n = v.i WHERE v.k = 1',
  ]) {
    await t.rejects(db.query(sql), { errno: 1175 }, sql);
    await same(sql);
  }
  for (const sql of [
    'UPDATE t SET n = 10 WHERE k IN (1, 2, 3)',
    'UPDATE t SET n = 11 WHERE i = 5',
    'UPDATE t SET n = 12 ORDER BY n, k LIMIT 50',
    'UPDATE t SET n = (SELECT MAX(n) FROM v) WHERE k < 3',
    'UPDATE t JOIN v ON t.k = v.i SET t.n = v.n WHERE v.k = 4',
    'DELETE FROM t WHERE n = 99 LIMIT 1',
    'DELETE FROM o WHERE id = 99',
  ]) {
    await same(sql);
    await t.resolves(Promise.all([db.query(sql), unsplit.query(sql)]), sql);
  }
  await same('DELETE FROM t ORDER BY k LIMIT 1');
});

t.test('a table without a primary key can be written by its rows, and given one', async (t) => {
  const before = async (direct) => {
    for (const shard of [0, 1, 2, 3])
      await direct['ab'[shard % 2]](beforeTheRule(`CREATE TABLE t_${shard} (k INT NOT NULL, n INT, KEY (k))`));
  };
  const { db } = await openRouter(t, [server, server], { t: split, v: split }, { before });
  await db.query("CREATE TABLE v (k INT PRIMARY KEY, e ENUM('😀', 'b'))");
  await db.query("INSERT INTO v VALUES (7, '😀')");
  await db.query('INSERT INTO t VALUES (1, 0), (2, 0), (3, 0)');
  t.match(await db.query('UPDATE t SET n = (SELECT MAX(k) FROM v) WHERE k IN (1, 2)'), [{ affectedRows: 2 }]);
  await db.query('ALTER TABLE t ADD PRIMARY KEY (k)');
  await t.rejects(db.query('INSERT INTO t VALUES (1, 0)'), { code: 'ER_DUP_ENTRY' });
  await db.query('DROP TABLE t');
});

t.test('transactions across sources commit, roll back and are recovered', async (t) => {
  const { db } = await openRouter(t, [server, server], { account: { shardKey: 'id', shards: 2 } });
  await db.query('CREATE TABLE account (id INT PRIMARY KEY, balance INT)');
  await db.query('INSERT INTO account VALUES (0, 0), (1, 0)');
  await transfer(db, 0, 1);
  await transfer(db, 0, 1, 0);
  afterStep('XA PREPARE', () => Promise.reject(new Error('lost')));
  await t.rejects(transfer(db, 0, 1, 10), /lost/);
  afterStep('; COMMIT', () => db.runtime.recovery.run());
  await transfer(db, 0, 1, 100);
  t.same((await db.query('SELECT balance FROM account ORDER BY id'))[0], [{ balance: -101 }, { balance: 101 }]);
});

t.test('the replica holds the same rows, and no prepared branch', async (t) => {
  await server.createDatabase('last');
  await eventually(() => replica.query('USE last'));
  const tables = await server.query(
    "SELECT CONCAT(table_schema, '.', table_name) AS name FROM information_schema.tables WHERE table_schema LIKE 'db%'",
  );
  t.ok(tables.some(({ name }) => name.endsWith('segmint_decisions')));
  const contents = (each) => each.query(tables.map(({ name }) => `SELECT * FROM ${name}`).join(';'));
  t.strictSame(await contents(replica), await contents(server));
  t.same(await replica.query('XA RECOVER'), []);
});
