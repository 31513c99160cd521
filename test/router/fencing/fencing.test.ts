import mysql from 'mysql2/promise';
import t from 'tap';
import {
  cleanUpReshard,
  finishReshard,
  reshardStatuses,
  rollBackReshard,
  startReshard,
  switchReads,
} from '../../../src/reshard/index.ts';
import { currentMove } from '../../../src/reshard/job/state.ts';
import { Runner } from '../../../src/reshard/job/runner.ts';
import { createTriggers, guards } from '../../../src/reshard/copy/triggers.ts';
import { shardIoOf } from '../../../src/router/shard-io.ts';
import { sleep } from '../../../src/waiting.ts';
import { openOrders, quick, reshardFully, shardRows } from '../../reshard/support.ts';
import { eventually } from '../../support/processes.ts';
import { startServers } from '../../support/router.ts';

const servers = await startServers(t);
t.jobs = 12;

/** A router that learns of a new layout only when something makes it look. */
const asleep = { refreshIntervalMs: 3_600_000 };
const amountOf = async (db, user) =>
  (await db.query('SELECT amount FROM t_order WHERE user_id = ?', [user]))[0][0]?.amount;
const jobIn = async (router) => (await currentMove(shardIoOf(router), 't_order')).first;
const addGuards = (router) =>
  Runner.run(shardIoOf(router), 't_order', {}, async (runner) => createTriggers(runner, await runner.move(), guards));

/** Runs a command that must wait for something, and gives its promise once it has said so. */
async function waiting(command) {
  let said = false;
  const done = command({ ...quick, onProgress: (line) => (said ||= line.startsWith('Waiting')) });
  const ended = done.then(() => Promise.reject(new Error('It did not wait')));
  await Promise.race([eventually(() => said), ended]);
  return { done };
}

async function prepareAndVanish(url, xid, sql) {
  const connection = await mysql.createConnection({ uri: url, multipleStatements: true });
  await connection.query(`XA START '${xid}'; ${sql}; XA END '${xid}'; XA PREPARE '${xid}'`);
  connection.destroy();
}

for (const [shards, last] of [
  [1, 'finish'],
  [2, 'finish'],
  [2, 'cleanup'],
]) {
  t.test(
    `routers that slept from before the start of ${shards} to 4 until after the ${last} use the new layout`,
    async (t) => {
      const { db, admin, open, direct } = await openOrders(t, servers, { shards });
      const [reader, updater, inserter, transactor, scatterer] = await Promise.all(
        Array.from({ length: 5 }, () => open(asleep)),
      );
      await startReshard(admin, 't_order', { shards: 4, ...quick });
      await finishReshard(admin, 't_order', quick);
      if (last === 'cleanup') await cleanUpReshard(admin, 't_order', quick);
      await db.query('UPDATE t_order SET amount = 1 WHERE user_id = 2');
      await db.query('INSERT INTO t_order (id, user_id) VALUES (202, 202), (206, 206), (210, 210)');

      t.equal(await amountOf(reader, 2), 1);
      t.match((await updater.query('UPDATE t_order SET amount = 2 WHERE user_id = 202'))[0], { affectedRows: 1 });
      await inserter.query('INSERT INTO t_order (id, user_id, amount) VALUES (302, 302, 3)');
      await transactor.transaction((tx) => tx.query('UPDATE t_order SET amount = 4 WHERE user_id = 206'));
      t.match((await scatterer.query('UPDATE t_order SET amount = 5 WHERE user_id IN (1, 4, 210)'))[0], {
        affectedRows: 3,
      });
      t.same(
        (await direct.a('SELECT amount FROM t_order_2 WHERE id > 200 ORDER BY id')).map(({ amount }) => amount),
        [2, 4, 5, 3],
      );
    },
  );
}

for (const last of ['finish', 'cleanup']) {
  t.test(`a write that was paused just before it was sent, until after the ${last}, is not lost`, async (t) => {
    const { admin, open, direct } = await openOrders(t, servers, { shards: 2 });
    const writer = await open(asleep);
    const { fencing } = writer.runtime;
    const { makeReady } = fencing;
    let wake;
    fencing.makeReady = async (...args) => {
      await makeReady.apply(fencing, args);
      if (!wake) await new Promise((resolve) => (wake = resolve));
    };
    const acknowledged = writer.query('INSERT INTO t_order (id, user_id) VALUES (302, 302)').then(
      () => true,
      () => false,
    );
    await eventually(() => wake);
    await startReshard(admin, 't_order', { shards: 4, ...quick });
    await finishReshard(admin, 't_order', quick);
    if (last === 'cleanup') await cleanUpReshard(admin, 't_order', quick);
    wake();
    t.equal(await acknowledged, last === 'finish', 'a trigger turns it back, or its connection is gone');
    const holders = (await shardRows(direct, 't_order', 4, 'id')).flatMap((rows, shard) =>
      rows.at(-1).id === '302' ? shard : [],
    );
    t.same(holders, last === 'finish' ? [2] : []);
  });
}

t.test(
  'open transactions and orphaned prepared branches hold up the start and the finish, and keep their writes',
  async (t) => {
    const { db, admin, direct, config } = await openOrders(t, servers, { shards: 2 });
    const commands = [
      (options) => startReshard(admin, 't_order', { shards: 4, ...options }),
      (options) => finishReshard(admin, 't_order', options),
    ];
    for (const [index, command] of commands.entries()) {
      // With the guards in place already, it is the cutover itself that must wait.
      if (index > 0) await addGuards(admin);
      const open = await db.getConnection();
      await open.beginTransaction();
      await open.query('UPDATE t_order SET amount = amount + 1 WHERE user_id = 2');
      await prepareAndVanish(
        config.sources.b,
        `orphan${index}`,
        'UPDATE t_order_1 SET amount = amount + 1 WHERE id = 3',
      );
      const { done } = await waiting(command);
      await db.query('UPDATE t_order SET amount = amount + 1 WHERE user_id = 6');
      await open.commit();
      open.release();
      t.equal(await Promise.race([done, sleep(2000).then(() => 'waits')]), 'waits');
      await direct.b(`XA COMMIT 'orphan${index}'`);
      await done;
    }
    t.same(await Promise.all([2, 3, 6].map((user) => amountOf(db, user))), [2, 2, 2]);
  },
);

t.test('a snapshot from before the cutover neither reads the new layout nor writes the old', async (t) => {
  const { db, admin, config } = await openOrders(t, servers, { shards: 2 });
  await db.query('CREATE TABLE other (id INT PRIMARY KEY)');
  await startReshard(admin, 't_order', { shards: 4, ...quick });
  const [reads, writes, cleaned] = [await db.getConnection(), await db.getConnection(), await db.getConnection()];
  const plain = await mysql.createConnection(config.sources.a);
  t.teardown(() => plain.destroy());
  const begin = async (connection) => {
    await connection.beginTransaction();
    await connection.query('SELECT * FROM other');
  };
  await Promise.all([reads, writes, plain].map(begin));
  const stream = db.stream('SELECT id FROM t_order WHERE user_id = 2');
  await stream.next();
  await finishReshard(admin, 't_order', quick);
  await t.rejects(stream.next(), { code: 'SEGMINT_CONFLICT' }, 'a stream says that its layout changed');
  await t.rejects(amountOf(reads, 2), { errno: 1213, message: /resharded during the transaction/ });
  await t.rejects(plain.query('UPDATE t_order_0 SET amount = 7 WHERE id = 2'), { errno: 1146 });
  await writes.query('UPDATE t_order SET amount = 8 WHERE user_id = 2');
  await writes.commit();
  await plain.rollback();
  t.equal(await amountOf(db, 2), 8);

  await begin(cleaned);
  await cleanUpReshard(admin, 't_order', quick);
  await db.runtime.catalog.refresh();
  t.same((await cleaned.query('SELECT COUNT(*) n FROM t_order'))[0], [{ n: '100' }], 'nor counts the old rows twice');
  for (const connection of [reads, writes, cleaned]) await connection.end();
});

t.test('a copier that stalls with an old image can no longer write it', async (t) => {
  const { db, admin, direct } = await openOrders(t, servers);
  await startReshard(admin, 't_order', { shards: 2, ...quick });
  const job = await jobIn(admin);
  const image = { identity: '2,2', shard: 0, home: 0, literals: "2,2,0,'old'" };
  const stalled = job.withCopyLock(async (lock) => {
    await db.query('DELETE FROM t_order WHERE id = 2');
    await eventually(async () => (await direct.a('SELECT 1 FROM t_order_0 WHERE id = 2')).length === 0);
    await lock.put([image]);
  });
  await t.rejects(stalled, { code: 'SEGMINT_UNAVAILABLE' });
  await finishReshard(admin, 't_order', quick);
  await t.rejects(
    job.withCopyLock((lock) => lock.put([image])),
    { message: /has ended/ },
  );
  t.equal(await amountOf(db, 2), undefined);
});

t.test('routers open the fences of a runner that died before it published', async (t) => {
  const { db, admin, direct } = await openOrders(t, servers, { shards: 2 });
  await startReshard(admin, 't_order', { shards: 4, ...quick });
  await addGuards(admin);
  const dieAfterClosing = async () => {
    const { table, state } = await jobIn(admin);
    await admin.runtime.catalog.records.replace({ ...table, reshard: { ...state, phase: 'finishing' } });
    const announced = (await jobIn(admin)).table;
    await direct.a(`UPDATE segmint_fences SET closed_at = ${announced.version + 1}`);
    return announced;
  };
  const add = (on) => on.query('UPDATE t_order SET amount = amount + 1 WHERE user_id = 2');
  const announced = await dieAfterClosing();
  await add(db);
  t.notOk(await admin.runtime.catalog.records.replace(announced), 'that runner can no longer publish');
  for (const router of [db, admin]) router.runtime.fencing.close();
  await dieAfterClosing();
  await t.rejects(db.transaction(add), { errno: 1213 }, 'a transaction gives up its lock on the fence');
  await db.transaction(add);
  await finishReshard(admin, 't_order', quick);
  t.equal(await amountOf(db, 2), 2);
});

t.test('switched reads use the new layout, but never miss a write', async (t) => {
  const { db, admin, direct, open, config } = await openOrders(t, servers);
  await startReshard(admin, 't_order', { shards: 2, ...quick });
  // A mark in the copies shows which layout answered.
  await direct.a('UPDATE t_order_0 SET amount = -1');
  const share = async (percent) => {
    await switchReads(admin, 't_order', percent);
    await db.runtime.catalog.refresh();
    const amounts = await Promise.all(Array.from({ length: 200 }, () => amountOf(db, 4)));
    return amounts.filter((amount) => amount === -1).length / 2;
  };
  t.equal(await share(0), 0);
  t.ok(Math.abs((await share(50)) - 50) < 20);
  t.equal(await share(100), 100);
  t.equal(await db.transaction((tx) => amountOf(tx, 4)), 0, 'a transaction reads the authority');
  t.same((await db.query('SELECT amount FROM t_order WHERE user_id = 4 FOR UPDATE'))[0], [{ amount: 0 }]);
  await direct.a('CREATE FUNCTION same (n INT) RETURNS INT RETURN n');
  const [called] = await db.query('SELECT same(amount) n FROM t_order WHERE user_id = 4');
  t.same(called, [{ n: 0 }], 'a stored function may write, and so runs once, on the authority');

  await (
    await jobIn(admin)
  ).withCopyLock(async () => {
    await direct.a('UPDATE t_order SET amount = 5 WHERE id = 2');
    t.equal(await amountOf(db, 2), 5, 'a row that awaits repair is read from the old layout');
    t.same((await db.query('SELECT SUM(amount) n FROM t_order'))[0], [{ n: '5' }]);
    t.equal(await amountOf(db, 4), -1, 'and other keys still from the new');
  });
  await eventually(async () => (await reshardStatuses(admin))[0].queuedRepairs === 0);

  // A repair that is made during a read could move a row from a shard that was read to one that was not.
  const blocker = await mysql.createConnection(config.sources.a);
  await blocker.query('LOCK TABLES t_order_0 WRITE');
  const slow = db.query('SELECT amount AS held_up FROM t_order WHERE user_id = 4');
  await eventually(async () => (await direct.a('SHOW PROCESSLIST')).some(({ Info }) => Info?.includes('held_up')));
  await direct.a("UPDATE segmint_fences SET counter = counter + 1 WHERE part = 'drains'");
  await blocker.end();
  t.same((await slow)[0], [{ held_up: 0 }]);

  const sleeper = await open(asleep);
  t.equal(await amountOf(sleeper, 4), -1);
  await rollBackReshard(admin, 't_order', quick);
  t.equal(await amountOf(sleeper, 4), 0);
});

t.test('a router that lacks a new source keeps working, and holds up the finish', async (t) => {
  const { db, config, open } = await openOrders(t, servers, { shards: 2 });
  const c = await servers[1].createDatabase();
  const admin = await open({ config: { ...config, sources: { ...config.sources, c } } });
  await startReshard(admin, 't_order', { shards: 4, sources: ['c'], ...quick });
  await db.query('UPDATE t_order SET amount = 1 WHERE user_id = 2');
  await eventually(async () => (await reshardStatuses(admin))[0].objection);
  await t.rejects(finishReshard(admin, 't_order', quick), { message: /lacks source c/ });
  Object.assign(config.sources, { c });
  await finishReshard(admin, 't_order', quick);
  t.equal(await amountOf(db, 2), 1);
  await cleanUpReshard(admin, 't_order', quick);
  await reshardFully(admin, 't_order', { shards: 8 });
  t.equal(await amountOf(db, 2), 1);
});
