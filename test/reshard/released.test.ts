import { join } from 'node:path';
import t from 'tap';
import { cleanUpReshard, finishReshard, rollBackReshard, startReshard } from '../../src/reshard/index.ts';
import { createRouter } from '../../src/router/index.ts';
import { releasedFolder } from '../support/released.ts';
import { memoryIds, startServers } from '../support/router.ts';
import { objectsOf, ordersDefinition, quick, shardRows } from './support.ts';

const [folder, [server]] = await Promise.all([releasedFolder(), startServers(t, 1)]);
const old = {
  ...(await import(join(folder, 'src/reshard/index.ts'))),
  ...(await import(join(folder, 'src/router/index.ts'))),
};
t.jobs = 16;

const phases = ['preparing', 'backfill', 'verifying', 'verified', 'finishing', 'finished', 'cleaning'];

/** Takes a reshard of the release as far as a phase, where its command dies. */
async function beginWithRelease(router, phase) {
  const { records } = router.runtime.catalog;
  const replace = records.replace.bind(records);
  const death = new Error('killed');
  let isDead = false;
  records.replace = async (record) => {
    const next = record.reshard?.phase;
    if (isDead || (phase === 'rolling-back' ? !next : phases.indexOf(next ?? '') > phases.indexOf(phase))) throw death;
    if (!next) throw death;
    const stored = await replace(record);
    if (next === phase && (phase === 'finishing' || phase === 'cleaning')) {
      isDead = true;
      throw death;
    }
    return stored;
  };
  const steps = [() => old.startReshard(router, 't_order', { shards: 4, ...quick })];
  if (phase === 'rolling-back') steps.push(() => old.rollBackReshard(router, 't_order', quick));
  if (phases.indexOf(phase) > 3) steps.push(() => old.finishReshard(router, 't_order', quick));
  if (phase === 'cleaning') steps.push(() => old.cleanUpReshard(router, 't_order', quick));
  try {
    for (const step of steps) await step();
  } catch (error) {
    if (error !== death) throw error;
  }
}

const cases = [
  [1, 'preparing', 'finish'],
  [2, 'backfill', 'finish'],
  [1, 'verifying', 'rollback'],
  [2, 'verified', 'finish'],
  [2, 'finishing', 'rollback'],
  [1, 'finishing', 'finish'],
  [1, 'finished', 'finish'],
  [2, 'finished', 'finish'],
  [2, 'cleaning', 'finish'],
  [2, 'rolling-back', 'rollback'],
];
for (const [shards, phase, end] of cases) {
  t.test(`a reshard from ${shards} that the release left in ${phase} ends by a ${end}`, async (t) => {
    const sources = { a: await server.createDatabase(), b: await server.createDatabase() };
    const direct = Object.fromEntries(
      Object.entries(sources).map(([name, url]) => [
        name,
        (sql, params) => server.query(sql, params, new URL(url).pathname.slice(1)),
      ]),
    );
    const config = { sources, tables: { t_order: { shardKey: 'user_id', shards, acceptUnique: ['PRIMARY'] } } };
    const options = { config, ids: memoryIds(), onWarning: () => {} };
    const released = await old.createRouter(options);
    await released.query(ordersDefinition);
    await released.query('INSERT INTO t_order (id, user_id) VALUES ?', [
      Array.from({ length: 40 }, (_, id) => [id, id]),
    ]);
    const before = await objectsOf(direct);
    await beginWithRelease(released, phase);
    await released.query('UPDATE t_order SET amount = 1');
    await released.end();

    const db = await createRouter(options);
    t.teardown(() => db.end());
    t.equal(db.runtime.catalog.layout.tables.get('t_order').reshard.phase, phase);
    await db.query('UPDATE t_order SET amount = amount + 1');
    await db.query('DELETE FROM t_order WHERE id >= 36');
    if (end === 'rollback') {
      await rollBackReshard(db, 't_order', quick);
      t.same(await objectsOf(direct), before);
    } else {
      if (phases.indexOf(phase) < 3) await startReshard(db, 't_order', { shards: 4, ...quick });
      if (phase !== 'cleaning') await finishReshard(db, 't_order', quick);
      await cleanUpReshard(db, 't_order', quick);
      t.same(await objectsOf(direct), ['a.t_order_0', 'a.t_order_2', 'b.t_order_1', 'b.t_order_3']);
      const counts = (await shardRows(direct, 't_order', 4)).map(({ length }) => length);
      t.same(counts, [9, 9, 9, 9]);
    }
    t.same((await db.query('SELECT COUNT(*) AS n, SUM(amount) AS total FROM t_order'))[0], [{ n: '36', total: '72' }]);
  });
}
