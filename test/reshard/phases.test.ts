import t from 'tap';
import {
  cleanUpReshard,
  dryRunReshard,
  finishReshard,
  reshardStatuses,
  rollBackReshard,
  startReshard,
  switchReads,
  verifyReshard,
} from '../../src/reshard/index.ts';
import { numbers } from '../support/numbers.ts';
import { eventually } from '../support/processes.ts';
import { openRouter, refusal, startServers } from '../support/router.ts';
import { objectsOf, openOrders, ordersDefinition, quick, shardRows } from './support.ts';

const servers = await startServers(t);
t.jobs = 8;

const count = async (db, where = 'TRUE') =>
  Number((await db.query(`SELECT COUNT(*) n FROM t_order WHERE ${where}`))[0][0].n);
const tablesRead = async (db, sql) => (await db.explain(sql)).steps.flatMap(({ tables }) => tables);

t.test('an AUTO_INCREMENT table is split, and its numbering goes to the tag', async (t) => {
  const { db, direct, open, ids } = await openRouter(
    t,
    servers,
    { t_order: { shards: 1, id: { column: 'id', tag: 'order' } } },
    {
      before: ({ a }) =>
        a(`CREATE TABLE t_order (id INT PRIMARY KEY AUTO_INCREMENT, user_id INT NOT NULL, amount INT) TABLESPACE innodb_file_per_table;
      INSERT INTO t_order (user_id) SELECT seq FROM ${numbers(1, 50)}; INSERT INTO t_order VALUES (900000, 1, 1); DELETE FROM t_order WHERE id = 900000`),
    },
  );
  const admin = await open();
  const wish = { shards: 4, shardKey: 'user_id' };
  t.match(await dryRunReshard(admin, 't_order', wish), { rows: 50, rowsToMove: 50, moves: { length: 4 } });
  t.same(await objectsOf(direct), ['a.t_order'], 'a dry run makes nothing');
  t.match(await startReshard(admin, 't_order', { ...wish, ...quick }), { verified: true, rows: 50 });

  const [{ insertId }] = await db.query('INSERT INTO t_order (user_id) VALUES (6)');
  t.equal(insertId, 900001, "the trigger's own insert leaves the ID alone");
  await direct.a('UPDATE t_order SET user_id = 7 WHERE id = 4; DELETE FROM t_order WHERE id = 8');
  await eventually(async () => (await reshardStatuses(admin))[0].queuedRepairs === 0);
  const copied = await shardRows(direct, 't_order', 4, 'id');
  t.same(
    [4, 8, 900001].map((id) => copied.findIndex((rows) => rows.some((row) => row.id === id))),
    [3, -1, 2],
  );

  await t.rejects(finishReshard(admin, 't_order', quick), { message: /needs the store/ });
  t.match(await reshardStatuses(admin), [{ table: 't_order', phase: 'verified', rowsCopied: 50, rowsTotal: 50 }]);
  // The first reservation is overtaken before the cutover.
  const floors = [];
  const raise = async (tag, floor) => {
    if (floors.push(floor) === 1) await direct.a(`INSERT INTO t_order VALUES (${floor + 5n}, 1, 1)`);
    return floor;
  };
  await finishReshard(admin, 't_order', {
    ...quick,
    tags: { id: await ids.storeId(), find: async () => undefined, raise },
  });
  const [header] = await db.query('INSERT INTO t_order (user_id) VALUES (6)');
  t.ok(header.insertId > floors[0] + 5n, 'the router drops what its tag had below the floor');
  await t.rejects(direct.a('INSERT INTO t_order (user_id) VALUES (1)'), { code: 'ER_NO_SUCH_TABLE' });
  await t.rejects(rollBackReshard(admin, 't_order'), { message: /can't be undone/ });
  t.match(await objectsOf(direct), { length: 13 }, 'the old table is kept, with its queue, pin and triggers');

  await cleanUpReshard(admin, 't_order', quick);
  t.same(await objectsOf(direct), ['a.t_order_0', 'a.t_order_2', 'b.t_order_1', 'b.t_order_3']);
  t.equal(await count(db), 52);
  t.same(await reshardStatuses(admin), []);
});

for (const [algorithm, from, to, share] of [
  ['mod', 4, 8, 1 / 2],
  ['jump', 8, 9, 1 / 9],
  ['java-long', 2, 6, 2 / 3],
]) {
  t.test(`${from} to ${to} under ${algorithm} moves only what it must, and counts no row twice`, async (t) => {
    const rows = 1800;
    const { db, admin, direct } = await openOrders(t, servers, { shards: from, rows, algorithm });
    await db.query('INSERT INTO t_order (id, user_id) VALUES (-3, -3), (-4, -4), (-13, -13)');
    const total = rows + 3;
    const { rowsToMove, diskBytes } = await dryRunReshard(admin, 't_order', { shards: to });
    t.ok(Math.abs(rowsToMove / total - share) < 0.03 && diskBytes.a > 0);
    await startReshard(admin, 't_order', { shards: to, ...quick });
    const moved = (await shardRows(direct, 't_order', to)).slice(from).flat();
    t.equal(moved.length, rowsToMove);

    await switchReads(admin, 't_order', 100);
    await eventually(async () => (await tablesRead(db, 'SELECT * FROM t_order')).includes(`t_order_${to - 1}`));
    t.equal(await count(db), total);
    const pageOf = (size, cursor) => db.page('SELECT id FROM t_order ORDER BY note', [], { size, cursor });
    const before = await pageOf(500);
    await finishReshard(admin, 't_order', quick);
    const paged = [...before.rows, ...(await pageOf(total, before.cursor)).rows].map(({ id }) => id);
    t.same([paged.length, new Set(paged).size], [total, total], 'a cursor works across the cutover');
    let streamed = 0;
    for await (const row of db.stream('SELECT id FROM t_order ORDER BY id')) if (row) streamed++;
    t.equal(streamed, total);
    t.equal(await count(db), total, 'the old rows are hidden');
    t.equal((await shardRows(direct, 't_order', from)).flat().length, total, 'but kept');
    t.match((await db.query('UPDATE t_order SET amount = amount + 1'))[0], { affectedRows: total });
    await db.query('DELETE FROM t_order WHERE user_id = ?', [moved[0].user_id]);
    t.equal(await count(db, 'amount = 1'), total - 1);
    await t.rejects(direct.a('SELECT * FROM t_order_0'), { errno: 1146 }, 'no program reads the rows that left');
    await t.rejects(db.query('ALTER TABLE t_order ADD x INT'), refusal(/during its reshard/));

    const [stays] = (await shardRows(direct, 't_order', 1))[0].filter(({ id }) => !moved.some((row) => row.id === id));
    const [left] = (await shardRows(direct, 't_order', 1))[0].filter(({ id }) => moved.some((row) => row.id === id));
    const upsert = `INSERT INTO t_order (id, user_id) VALUES (${left.id}, ${stays.user_id}) ON DUPLICATE KEY UPDATE amount = 9`;
    await t.rejects(db.query(upsert), { message: /moved row/ }, 'an upsert does not vanish into an old row');

    await cleanUpReshard(admin, 't_order', quick);
    t.equal((await shardRows(direct, 't_order', to)).flat().length, total - 1);
    t.equal(await count(db, 'amount = 1'), total - 1);
    t.equal((await objectsOf(direct)).length, to);
    await db.query('ALTER TABLE t_order ADD x INT');
  });
}

t.test('IDs that callers supplied to an unsplit table are not generated again', async (t) => {
  const t_order = { shards: 1, shardKey: 'user_id', id: { column: 'id', tag: 'order' } };
  const { db, ids } = await openRouter(t, servers, { t_order });
  await db.query(ordersDefinition);
  await db.query('INSERT INTO t_order (id, user_id) VALUES (NULL, 1), (2, 1)');
  await startReshard(db, 't_order', { shards: 2, ...quick });
  await finishReshard(db, 't_order', {
    ...quick,
    tags: { id: await ids.storeId(), find: async () => undefined, raise: async (_, floor) => floor },
  });
  t.ok((await db.query('INSERT INTO t_order (user_id) VALUES (2)'))[0].insertId > 2);
});

t.test('verification names what differs, blocks the switch and the finish, and repairs', async (t) => {
  const { admin, direct } = await openOrders(t, servers);
  await startReshard(admin, 't_order', { shards: 4, ...quick });
  await switchReads(admin, 't_order', 50);
  await direct.a(`UPDATE t_order_0 SET note = 'Order 4' WHERE id = 4; DELETE FROM t_order_0 WHERE id = 8;
    INSERT INTO t_order_2 VALUES (1002, 2, 0, NULL), (5, 5, 0, 'order 5')`);
  await t.rejects(finishReshard(admin, 't_order', quick), { message: /4 rows of t_order differ/ });
  const { verified, differences } = await verifyReshard(admin, 't_order', quick);
  t.notOk(verified);
  t.same(differences.map(({ kind, table, row }) => `${kind} ${table} ${row.id}`).sort(), [
    'changed a.t_order_0 4',
    'extra a.t_order_2 1002',
    'misplaced a.t_order_2 5',
    'missing a.t_order_0 8',
  ]);
  t.match(await reshardStatuses(admin), [{ phase: 'verifying', readPercent: 0 }]);
  await t.rejects(switchReads(admin, 't_order', 1), { message: /has not passed verification/ });
  t.match(await verifyReshard(admin, 't_order', { ...quick, repair: true }), { verified: true, repaired: 4 });
  await switchReads(admin, 't_order', 1);
});

t.test('a row that has no place in the new layout blocks the finish until it is put right', async (t) => {
  const { admin, direct, db } = await openOrders(t, servers, { shards: 2, algorithm: 'jump' });
  await startReshard(admin, 't_order', { shards: 3, ...quick });
  // Two old shards may each have an order 5000, but the shard that both give rows to may not.
  const [, , moved] = await shardRows(direct, 't_order', 3);
  const old = await shardRows(direct, 't_order', 2);
  const users = old.map((rows) => rows.find(({ id }) => moved.some((row) => row.id === id)).user_id);
  for (const user of users) await db.query('INSERT INTO t_order (id, user_id) VALUES (5000, ?)', [user]);
  await direct.a(`INSERT INTO t_order_0 (id, user_id) VALUES (6000, ${users[1]})`);
  const { differences } = await verifyReshard(admin, 't_order', { ...quick, repair: true });
  t.match(
    differences.toSorted((a, b) => a.row.id - b.row.id),
    [
      { kind: 'missing', row: { id: '5000' }, problem: /Duplicate entry/ },
      { kind: 'misplaced', table: 'a.t_order_0', row: { id: '6000' } },
    ],
  );
  await t.rejects(finishReshard(admin, 't_order', quick), { code: 'SEGMINT_CONFLICT' });
  await db.query('UPDATE t_order SET id = 5001 WHERE id = 5000 AND user_id = ?', [users[0]]);
  await direct.a('DELETE FROM t_order_0 WHERE id = 6000');
  t.match(await verifyReshard(admin, 't_order', quick), { verified: true, rows: 102 });
});

t.test('a rollback stops a running backfill, and the table can be resharded again', async (t) => {
  const { db, admin, direct, open } = await openOrders(t, servers, { shards: 2, rows: 1000 });
  const before = await objectsOf(direct);
  const stopped = t.rejects(startReshard(admin, 't_order', { shards: 4, rate: 20 }), {
    message: /rolled back|ended by another/,
  });
  await eventually(async () => (await reshardStatuses(db))[0]?.rowsCopied > 0);
  t.match(await reshardStatuses(db), [{ phase: 'backfill', rowsTotal: 1000, secondsLeft: Number }]);
  await t.rejects(switchReads(db, 't_order', 1), { message: /not been copied/ });
  await db.query('UPDATE t_order SET amount = 5');
  await rollBackReshard(await open(), 't_order', quick);
  await stopped;
  t.same(await objectsOf(direct), before);
  t.equal(await count(db, 'amount = 5'), 1000);
  t.match(await startReshard(admin, 't_order', { shards: 8, ...quick }), { verified: true });
  await t.rejects(startReshard(admin, 't_order', { shards: 4 }), { message: /another layout/ });
});

t.test('tables joined on their shard key give right answers while one moves', async (t) => {
  const table = { shardKey: 'user_id', shards: 2 };
  const { db, open } = await openRouter(t, servers, { t_order: table, t_item: table });
  const users = Array.from({ length: 40 }, (_, user) => [user, user]);
  for (const name of ['t_order', 't_item']) {
    await db.query(`CREATE TABLE ${name} (user_id INT PRIMARY KEY, n INT)`);
    await db.query(`INSERT INTO ${name} VALUES ?`, [users]);
  }
  const admin = await open();
  const check = async (phase) => {
    await db.runtime.catalog.refresh();
    const join = 'SELECT COUNT(*) n, SUM(i.n) total FROM t_order o JOIN t_item i ON i.user_id = o.user_id';
    t.same((await db.query(join))[0], [{ n: '40', total: '780' }], phase);
    t.same((await db.query(`${join} WHERE o.user_id = 6`))[0], [{ n: '1', total: '6' }], phase);
  };
  await startReshard(admin, 't_order', { shards: 4, ...quick });
  await switchReads(admin, 't_order', 100);
  await check('switched');
  await finishReshard(admin, 't_order', quick);
  await check('finished');
  await cleanUpReshard(admin, 't_order', quick);
  await check('cleaned');
});
