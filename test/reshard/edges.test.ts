import t from 'tap';
import { finishReshard, reshardStatuses, rollBackReshard, startReshard, switchReads } from '../../src/reshard/index.ts';
import { changeStates, currentMove } from '../../src/reshard/job/state.ts';
import { cutOver } from '../../src/reshard/cutover/cutover.ts';
import { Runner } from '../../src/reshard/job/runner.ts';
import { createTriggers, guards } from '../../src/reshard/copy/triggers.ts';
import { again } from '../../src/retry.ts';
import { shardIoOf } from '../../src/router/shard-io.ts';
import { sleep } from '../../src/waiting.ts';
import { isMariaDb } from '../support/mysql.ts';
import { startProxy } from '../support/proxy.ts';
import { openRouter, startServers } from '../support/router.ts';
import { afterLastVerification, objectsOf, openOrders, ordersDefinition, quick, shardRows } from './support.ts';

const servers = await startServers(t);
t.jobs = 20;

/** Leaves what a finish does when it is killed just before its cutover. */
async function interruptFinish(router) {
  await changeStates(await currentMove(shardIoOf(router), 't_order'), () => ({ phase: 'finishing' }));
  await Runner.run(shardIoOf(router), 't_order', quick, async (runner) =>
    createTriggers(runner, await runner.move(), guards),
  );
}

/** Starts a finish. `told` gives its first word on the cutover: that it waits, or that it is done. */
function finishing(admin) {
  let tell;
  const told = new Promise((resolve) => (tell = resolve));
  const onProgress = (line) => /^Waiting|authority/.test(line) && tell(line);
  const finished = finishReshard(admin, 't_order', { ...quick, onProgress });
  return { told, finished };
}

for (const [shards, begin, lock] of [
  [1, [], 'FOR UPDATE'],
  [2, [], 'LOCK IN SHARE MODE'],
  [2, ['SET TRANSACTION ISOLATION LEVEL SERIALIZABLE'], ''],
]) {
  t.test(`a row read ${lock || 'under SERIALIZABLE'} stays locked until its transaction ends`, async (t) => {
    const { db, admin } = await openOrders(t, servers, { shards });
    await startReshard(admin, 't_order', { shards: 4, ...quick });
    await interruptFinish(admin);
    await db.runtime.catalog.refresh();
    const connection = await db.getConnection();
    for (const sql of [...begin, 'BEGIN']) await connection.query(sql);
    const [[{ amount }]] = await connection.query(`SELECT amount FROM t_order WHERE user_id = 2 ${lock}`);

    const { told, finished } = finishing(admin);
    t.match(await told, /^Waiting/);
    const addTen = () => db.query('UPDATE t_order SET amount = amount + 10 WHERE user_id = 2');
    const overtaken = (await reshardStatuses(admin))[0].phase === 'finished' && (await addTen());
    await connection.query('UPDATE t_order SET amount = ? WHERE user_id = 2', [amount + 1]);
    await connection.query('COMMIT');
    connection.release();
    await finished;
    if (!overtaken) await addTen();
    t.same((await db.query('SELECT amount FROM t_order WHERE user_id = 2'))[0], [{ amount: 11 }]);
  });
}

t.test('a TRUNCATE past the routers is rejected, and if it is forced, a finish that resumes sees it', async (t) => {
  const { admin, direct } = await openOrders(t, servers);
  await startReshard(admin, 't_order', { shards: 2, ...quick });
  await interruptFinish(admin);
  for (const verb of ['TRUNCATE', 'DROP'])
    await t.rejects(direct.a(`${verb} TABLE t_order`), { message: /foreign key/ }, verb);
  await direct.a('SET foreign_key_checks = 0; TRUNCATE t_order');
  await t.rejects(finishReshard(admin, 't_order', quick), { message: /100 rows of t_order differ/ });
});

for (const [what, partitioning, source, sql, laterMs] of [
  ['an old table', '', 'a', 'SET foreign_key_checks = 0; TRUNCATE t_order_0', 0],
  ['a new table, some time before the cutover', '', 'b', 'TRUNCATE t_order_3', 3500],
  ['a partition', 'PARTITION BY HASH (id) PARTITIONS 3', 'b', 'ALTER TABLE t_order_1 TRUNCATE PARTITION p2', 0],
  [
    'a subpartition',
    'PARTITION BY RANGE (id) SUBPARTITION BY KEY (id) SUBPARTITIONS 2 (PARTITION low VALUES LESS THAN (9), PARTITION high VALUES LESS THAN MAXVALUE)',
    'a',
    `ALTER TABLE t_order_2 TRUNCATE PARTITION ${isMariaDb ? 'high' : 'highsp1'}`,
    0,
  ],
]) {
  t.test(`a finish stops for a TRUNCATE that follows its verification, of ${what}`, async (t) => {
    const { db, direct } = await openRouter(t, servers, { t_order: { shardKey: 'id', shards: 2 } });
    await db.query(`${ordersDefinition} ${partitioning}`);
    await db.query('INSERT INTO t_order (id, user_id) VALUES ?', [Array.from({ length: 24 }, (_, id) => [id, id])]);
    await startReshard(db, 't_order', { shards: 4, ...quick });
    await switchReads(db, 't_order', 100);
    afterLastVerification(db, () => direct[source](sql).then(() => sleep(laterMs)));
    await t.rejects(finishReshard(db, 't_order', quick), { message: `on source ${source} was truncated` });
    t.match(await reshardStatuses(db), [{ phase: 'verifying', readPercent: 0 }]);
    await t.resolves(db.query('UPDATE t_order SET amount = 1'));
  });
}

t.test('a finish that fails after closing the fences opens them again, with no router to help', async (t) => {
  const { db, admin, direct } = await openOrders(t, servers, { shards: 2 });
  await startReshard(admin, 't_order', { shards: 4, ...quick });
  for (const router of [db, admin]) router.runtime.fencing.close();
  await direct.a(`CREATE TRIGGER fails BEFORE UPDATE ON segmint_layouts FOR EACH ROW
    IF NEW.record LIKE '%"finished"%' THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'not published'; END IF`);
  await t.rejects(finishReshard(admin, 't_order', quick), { message: 'not published' });
  for (const query of Object.values(direct)) {
    const fences = await query('SELECT DISTINCT closed_at, closed_time IS NOT NULL AS was_closed FROM segmint_fences');
    t.same(fences, [{ closed_at: '0', was_closed: 1 }]);
  }
  t.match(await reshardStatuses(admin), [{ phase: 'verified' }]);
  await direct.a('UPDATE t_order_0 SET amount = 7 WHERE id = 2; DROP TRIGGER fails');
  await finishReshard(admin, 't_order', quick);
  t.same((await db.query('SELECT amount FROM t_order WHERE user_id = 2'))[0], [{ amount: 7 }]);
});

for (const listed of [true, false]) {
  t.test(`a rollback ends without a target that is ${listed ? 'gone' : 'no longer in the shard file'}`, async (t) => {
    const { db, direct, config, open } = await openOrders(t, servers, { shards: 2 });
    const before = await objectsOf(direct);
    const [c, proxy] = [await servers[1].createDatabase(), await startProxy(servers[1].port)];
    const openWith = (c) => open({ config: { ...config, sources: { ...config.sources, c } } });
    const wish = { shards: 4, sources: ['c'], ...quick };
    await startReshard(await openWith(proxy.url(c)), 't_order', wish);
    const returned = await openWith(c);
    const stale = await currentMove(shardIoOf(returned), 't_order');
    proxy.close();

    await db.query('UPDATE t_order SET amount = 1');
    const admin = listed ? await openWith(proxy.url(c)) : db;
    t.same(await rollBackReshard(admin, 't_order', { patienceMs: 3000 }), {
      leftBehind: ['c.t_order_2', 'c.t_order_3'],
    });
    t.same([await reshardStatuses(db), await objectsOf(direct)], [[], before]);
    t.same((await db.query('SELECT SUM(amount) n FROM t_order'))[0], [{ n: '100' }]);
    if (listed) return;

    await t.rejects(startReshard(returned, 't_order', wish), { message: /c.t_order_2 already holds rows/ });
    await returned.runtime.sources.get('c').control('DROP TABLE t_order_2, t_order_3');
    t.match(await startReshard(returned, 't_order', wish), { verified: true });
    await t.rejects(
      stale.first.withCopyLock(async () => {}),
      { message: /has ended/ },
      "the first job's copiers stay out",
    );
  });
}

t.test('a write that matched nothing keeps its gap locked until its transaction ends', async (t) => {
  const { db, admin } = await openOrders(t, servers, { shards: 2 });
  await startReshard(admin, 't_order', { shards: 4, ...quick });
  await interruptFinish(admin);
  await db.runtime.catalog.refresh();
  const connection = await db.getConnection();
  await connection.query('BEGIN');
  await connection.query('UPDATE t_order SET amount = 1 WHERE user_id = 202');
  const { told, finished } = finishing(admin);
  t.match(await told, /^Waiting/);
  await connection.query('COMMIT');
  connection.release();
  await finished;
});

t.test('a slow batch keeps its hold on a target that it has nothing for', async (t) => {
  const { admin } = await openOrders(t, servers);
  await startReshard(admin, 't_order', { shards: 2, ...quick });
  const image = { identity: '2,2', shard: 0, home: 0, literals: "2,2,0,'order 2'" };
  const batch = (await currentMove(shardIoOf(admin), 't_order')).first.withCopyLock(async (lock) => {
    for (let row = 0; row < 26; row++) await Promise.all([lock.put([image]), sleep(250)]);
  });
  await t.resolves(batch);
});

t.test('a runner that was replaced closes no fence', async (t) => {
  const { admin, direct } = await openOrders(t, servers);
  await startReshard(admin, 't_order', { shards: 2, ...quick });
  await interruptFinish(admin);
  const stale = await currentMove(shardIoOf(admin), 't_order');
  await changeStates(stale, () => ({ phase: 'verified' }));
  t.equal(await cutOver(stale, 40, [{}]), again);
  t.same(await direct.a('SELECT part FROM segmint_fences WHERE closed_time IS NOT NULL'), []);
});

t.test('a write from an old snapshot does not read a moved row twice', async (t) => {
  const { db, admin, direct } = await openOrders(t, servers, { shards: 2, rows: 0, algorithm: 'jump' });
  await db.query('CREATE TABLE t_log (id BIGINT)');
  await db.query('CREATE TABLE t_other (id BIGINT)');
  await startReshard(admin, 't_order', { shards: 3, ...quick });
  const connection = await db.getConnection();
  await connection.query('BEGIN');
  await connection.query('SELECT * FROM t_other');
  await db.query('INSERT INTO t_order (id, user_id) VALUES ?', [Array.from({ length: 60 }, (_, id) => [id, id])]);
  await finishReshard(admin, 't_order', quick);
  await db.runtime.catalog.refresh();
  t.ok((await shardRows(direct, 't_order', 3))[2].length > 0);
  const copy = 'INSERT INTO t_log SELECT id FROM t_order';
  await t.rejects(
    connection.query(copy).then(([header]) => t.equal(header.affectedRows, 60)),
    { errno: 1213 },
  );
  await connection.query('ROLLBACK');
  connection.release();
  t.match((await db.transaction((tx) => tx.query(copy)))[0], { affectedRows: 60 });
});

t.test('a locking read from an old snapshot does not miss a row in its subquery', async (t) => {
  const { db, admin } = await openOrders(t, servers, { shards: 2 });
  await db.query('CREATE TABLE t_other (id BIGINT)');
  await startReshard(admin, 't_order', { shards: 4, ...quick });
  for (const router of [db, admin]) router.runtime.fencing.close();
  await db.query('INSERT INTO t_order (id, user_id) VALUES (202, 202)');
  const connection = await db.getConnection();
  await connection.query('BEGIN');
  await connection.query('SELECT * FROM t_other');
  await finishReshard(admin, 't_order', quick);
  await db.runtime.catalog.refresh();
  const sql = 'SELECT (SELECT COUNT(*) FROM t_order WHERE user_id = 202) n FROM t_order WHERE user_id = 2 FOR UPDATE';
  await t.rejects(
    connection.query(sql).then(([rows]) => t.same(rows, [{ n: '1' }])),
    { errno: 1213 },
  );
  await connection.end();
});

t.test('a transaction streams a table that is being resharded', async (t) => {
  const { db } = await openOrders(t, servers, { shards: 2, rows: 5000 });
  await startReshard(db, 't_order', { shards: 4, ...quick });
  let count = 0;
  await db.transaction(async (tx) => {
    for await (const row of tx.stream('SELECT * FROM t_order')) if (row) count++;
  });
  t.equal(count, 5000);
});

t.test('a transaction whose snapshot is older than the job uses the table', async (t) => {
  const { db, admin } = await openOrders(t, servers);
  await db.query('CREATE TABLE t_other (id BIGINT)');
  const connection = await db.getConnection();
  await connection.query('BEGIN');
  await connection.query('SELECT * FROM t_other');
  await startReshard(admin, 't_order', { shards: 2, ...quick });
  await db.runtime.catalog.refresh();
  for (const sql of ['SELECT * FROM t_order', 'UPDATE t_order SET amount = 1'])
    await t.resolves(connection.query(sql), sql);
  await t.rejects(connection.query('SELECT * FROM t_order FOR UPDATE'), { errno: 1213 }, 'but keeps no read lock');
  await connection.query('ROLLBACK');
  connection.release();
});
