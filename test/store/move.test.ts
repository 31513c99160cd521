import { copyFileSync } from 'node:fs';
import fc from 'fast-check';
import t from 'tap';
import { SegmintError } from '../../src/errors.ts';
import { moveStore } from '../../src/store/move/move.ts';
import { openDialect } from '../../src/store/dialects/open-dialect.ts';
import { Store } from '../../src/store/store.ts';
import { Tokens } from '../../src/store/tokens.ts';
import { byHand, memoryLogger, openAllocator, openStore, sqliteUrl } from '../support/stores.ts';

const lease = async (store, tag = 'order') => (await store.tags.lease(tag, { needed: 1, wanted: 0 })).ranges[0].first;
const pathOf = (url) => url.slice('sqlite:'.length);

/** A dialect that calls `before` ahead of each statement that writes. */
async function watched(url, before) {
  const dialect = await openDialect(url);
  const session = dialect.session.bind(dialect);
  dialect.session = (signal, work) =>
    session(signal, (sql) =>
      work({
        rows: sql.rows,
        async change(statement, parameters) {
          await before(statement);
          return sql.change(statement, parameters);
        },
      }),
    );
  return dialect;
}

/** A dialect that runs `meanwhile` once, just before the first statement like `pattern`. */
function pausedAt(url, pattern, meanwhile) {
  let pause;
  return watched(url, (statement) => (pattern.test(statement) ? (pause ??= meanwhile()) : undefined));
}

/** Runs a move that dies before the first write for which `isLast` is true. Says whether it died. */
async function crashingMove(from, to, isLast) {
  let dead = false;
  const before = (statement) => {
    if ((dead ||= isLast(statement))) throw new SegmintError('SEGMINT_INTERNAL', 'crash');
  };
  await moveStore(await watched(from, before), await watched(to, before)).catch((error) => {
    if (!dead) throw error;
  });
  return dead;
}

/** Read with no retries, which a closed store would use up. */
async function isOpen(url) {
  const dialect = await openDialect(url);
  const read = (sql) => sql.rows('SELECT 1 FROM segmint_store WHERE moved_to IS NULL').catch(() => []);
  return (await dialect.session(undefined, read).finally(() => dialect.close())).length > 0;
}

/** A store whose tag `order` has leased 1 to 1000. */
async function usedStore(t) {
  const url = sqliteUrl();
  const store = await openStore(t, url);
  await store.tags.put('order', {});
  await lease(store);
  return { url, store };
}

/** One attempt at a lease, as a node makes it. */
const attemptLease = ({ database, guard }) =>
  database.dialect.session(undefined, (sql) =>
    guard.change(sql, 'order', (row) => ({ swap: { counter: row.counter + 1000n } })),
  );

await t.test('everything travels, there and back, with no gap', async (t) => {
  const [a, b] = [sqliteUrl(), sqliteUrl()];
  const node = await openAllocator(t, a, { snowflakeLayout: 'js53' });
  await node.createTag('order', { start: 2n ** 62n + 1n, step: 500, max: 2n ** 62n + 10n ** 9n });
  await node.createTag('invoice', { ordered: true });
  await Promise.all([node.next('order'), node.next('invoice'), node.nextSnowflake()]);
  await node.store.tags.raiseFloor('invoice', 77n);
  const revoked = await new Tokens(node.store).create({ role: 'ids', tags: ['order'], label: 'shop' });
  await node.heartbeat.stop();
  const contents = (store) => Promise.all([store.tags.list(), store.workers.list(), new Tokens(store).list()]);
  const before = await contents(node.store);

  t.same((await moveStore(a, b)).copied, { tags: 2, workers: 1, tokens: 1, nodes: [node.heartbeat.nodeId] });
  const moved = await openAllocator(t, b);
  t.strictSame(await contents(moved.store), before);
  t.equal(moved.store.id, node.store.id);
  t.equal(String(moved.snowflakes.layout), String(node.snowflakes.layout));
  t.equal(await moved.next('invoice'), 77n);
  t.ok(moved.decodeSnowflake(await moved.nextSnowflake()).time < Date.now() + 1000, 'snowflakes keep the time');
  t.ok(
    (await moved.store.nodes.list()).some(({ id }) => id === node.heartbeat.nodeId),
    'an advance would wait for the old node',
  );
  await t.rejects(attemptLease(node.store), { message: /has moved to sqlite:/ });
  t.equal((await moveStore(a, b)).copied, null, 'once more changes nothing');

  await new Tokens(moved.store).revoke(revoked.id);
  await moved.createTag('later');
  await moved.close();
  const away = await contents(await openStore(t, b));
  await moveStore(b, a);
  t.strictSame(await contents(node.store), away);
  t.equal(await node.next('invoice'), 78n, 'a node that stayed on the old store goes on');
  t.same([await isOpen(a), await isOpen(b)], [true, false]);
});

await t.test('after a crash at any write, at most one end is open, and running again finishes', async (t) => {
  for (const way of ['out', 'back']) {
    let { url: from, store } = await usedStore(t);
    let next = 1001n;
    await new Tokens(store).create({ role: 'ids' });
    let to = sqliteUrl();
    for (let writes = 0, died = true; died; writes++) {
      let left = writes;
      died = await crashingMove(from, to, () => left-- === 0);
      const [fromOpen, toOpen] = [await isOpen(from), await isOpen(to)];
      if (fromOpen && toOpen) t.fail(`both are open after ${writes} writes`);
      if (fromOpen) next = (await lease(store)) + 1000n;
      await moveStore(from, to);
      store = await openStore(t, to);
      t.same([await lease(store), (await new Tokens(store).list()).length], [next, 1], `${way}, ${writes} writes`);
      next += 1000n;
      [from, to] = [to, way === 'back' ? from : sqliteUrl()];
    }
  }
});

await t.test('a node that read before the fence and swaps after it gets nothing', async (t) => {
  const { url } = await usedStore(t);
  const to = sqliteUrl();
  const paused = await openStore(t, await pausedAt(url, /^UPDATE segmint_tags/, () => moveStore(url, to)));
  await t.rejects(attemptLease(paused), { message: /other writers/ });
  t.equal(await lease(await openStore(t, to)), 1001n);
});

await t.test('nor does one that was skipping a rewound tag', async (t) => {
  const { url, store } = await usedStore(t);
  await byHand(store, "UPDATE segmint_tags SET stamp = 'void'");
  const paused = await openStore(t, await pausedAt(url, /^UPDATE segmint_tags/, () => moveStore(url, sqliteUrl())));
  await t.rejects(attemptLease(paused), { message: /other writers/ });
});

await t.test('a tag or a worker made behind the fence is never used', async (t) => {
  const [first, second] = [await usedStore(t), await usedStore(t)];
  const pause = ({ url }, pattern) => pausedAt(url, pattern, () => moveStore(url, sqliteUrl()));
  const creating = await openStore(t, await pause(first, /^INSERT INTO segmint_tags/));
  const claiming = await openStore(t, await pause(second, /^INSERT INTO segmint_workers/));
  const claim = async (sql) =>
    claiming.workers.raise(sql, { worker: 1 }, 'node', 5, await claiming.epochs.observe(sql));
  await t.rejects(claiming.database.dialect.session(undefined, claim), { message: /has moved/ });
  await t.rejects(creating.tags.put('late', {}), { message: /has moved/ });
});

await t.test('a run that wakes after another has finished changes nothing', async (t) => {
  for (const [end, pattern] of [
    [0, /^UPDATE segmint_store SET moved_to/],
    [1, /^INSERT INTO segmint_tags/],
    [1, /^INSERT INTO segmint_tokens/],
  ]) {
    const { url, store } = await usedStore(t);
    const { id } = await new Tokens(store).create({ role: 'ids' });
    const urls = [url, sqliteUrl()];
    let final;
    const overtake = async () => {
      await moveStore(...urls);
      final = await openStore(t, urls[1]);
      await lease(final);
      await new Tokens(final).revoke(id);
      if (end === 1) return;
      await moveStore(urls[1], url);
      final = store;
    };
    await moveStore(...urls.with(end, await pausedAt(urls[end], pattern, overtake))).catch(() => {});
    t.same([await lease(final), await new Tokens(final).list()], [2001n, []], String(pattern));
  }
});

await t.test('a rewind that no node has noticed is carried over, also through a crash', async (t) => {
  for (const crashAt of [/^never/, /^INSERT INTO segmint_tags/]) {
    const [{ url, store }, backup, to] = [await usedStore(t), sqliteUrl(), sqliteUrl()];
    copyFileSync(pathOf(url), pathOf(backup));
    await lease(store);
    await store.close();
    copyFileSync(pathOf(backup), pathOf(url));
    await crashingMove(url, to, (statement) => crashAt.test(statement));
    await moveStore(url, to);
    const node = await openAllocator(t, to);
    t.ok((await node.next('order')) > 2000n);
    t.ok(node.store.record.opened.stampedMs > 0, 'workers start past every claim that may be forgotten');
  }
});

await t.test('a counter lowered by hand skips, and one lower than the old store had it does too', async (t) => {
  const [{ url, store }, to] = [await usedStore(t), sqliteUrl()];
  await store.tags.put('other', {});
  await lease(store, 'other');
  await byHand(store, "UPDATE segmint_tags SET max_id = 1 WHERE tag = 'other'");
  await moveStore(url, to);
  const moved = await openStore(t, to);
  t.ok((await lease(moved, 'other')) > 1000n);
  await byHand(moved, "UPDATE segmint_tags SET max_id = 1, mark_id = 1 WHERE tag = 'order'");
  await moveStore(to, url);
  t.ok((await lease(await openStore(t, url))) > 2 ** 31 / 256);
});

await t.test('a target restored to the middle of the move repeats nothing when it is finished again', async (t) => {
  const [{ url }, backup, to] = [await usedStore(t), sqliteUrl(), sqliteUrl()];
  await crashingMove(url, to, (statement) => statement.includes('moved_to = NULL'));
  copyFileSync(pathOf(to), pathOf(backup));
  await moveStore(url, to);
  const store = await openStore(t, to);
  await lease(store).finally(() => store.close());
  copyFileSync(pathOf(backup), pathOf(to));
  await moveStore(url, to);
  t.ok((await lease(await openStore(t, to))) > 2000n);
});

await t.test('a target that loses rows during the copy is not opened', async (t) => {
  const [{ url }, backup, to] = [await usedStore(t), sqliteUrl(), sqliteUrl()];
  const onStep = (step) => {
    if (step.startsWith('Fencing')) copyFileSync(pathOf(to), pathOf(backup));
    if (step.startsWith('Copied')) copyFileSync(pathOf(backup), pathOf(to));
  };
  await t.rejects(moveStore(url, to, { onStep }), { message: /may have lost rows/ });
  t.notOk(await isOpen(to));
  await moveStore(url, to);
  t.ok((await lease(await openStore(t, to))) > 1000n);
});

await t.test('nor is one that goes back to a backup made during the copy', async (t) => {
  const [{ url }, backup, to] = [await usedStore(t), sqliteUrl(), sqliteUrl()];
  const target = await pausedAt(to, /^INSERT INTO segmint_tags/, async () => copyFileSync(pathOf(to), pathOf(backup)));
  const onStep = (step) => step.startsWith('Copied') && copyFileSync(pathOf(backup), pathOf(to));
  await t.rejects(moveStore(url, target, { onStep }), { message: /may have lost rows/ });
  t.notOk(await isOpen(to));
  await moveStore(url, to);
  t.ok((await lease(await openStore(t, to))) > 1000n);
});

await t.test('nor is one whose rows go with no sign of a restore', async (t) => {
  const [{ url }, to] = [await usedStore(t), sqliteUrl()];
  const target = await openDialect(to);
  const empty = () => target.session(undefined, (sql) => sql.change('DELETE FROM segmint_tags'));
  const onStep = (step) => step.startsWith('Copied') && empty();
  await t.rejects(moveStore(url, target, { onStep }), { message: /may have lost rows/ });
  t.notOk(await isOpen(to));
  await moveStore(url, to);
  t.equal(await lease(await openStore(t, to)), 1001n);
});

await t.test('nor is one whose source is restored during the copy', async (t) => {
  const [{ url }, backup, to] = [await usedStore(t), sqliteUrl(), sqliteUrl()];
  copyFileSync(pathOf(url), pathOf(backup));
  const onStep = (step) => step.startsWith('Copied') && copyFileSync(pathOf(backup), pathOf(url));
  await t.rejects(moveStore(url, to, { onStep }), { message: /was restored/ });
  t.same([await isOpen(url), await isOpen(to)], [true, false]);
  const leased = await lease(await openStore(t, url));
  await moveStore(url, to);
  t.ok((await lease(await openStore(t, to))) >= leased + 1000n);
});

await t.test('what would start a second counter is refused', async (t) => {
  const [{ url }, other, unused] = [await usedStore(t), await usedStore(t), sqliteUrl()];
  await t.rejects(moveStore(url, url), { message: /this same store/ });
  await t.rejects(moveStore(url, other.url), { message: /holds another store/ });
  await t.rejects(moveStore(sqliteUrl(), url), { message: /holds no store/ });
  t.same([await isOpen(url), await lease(other.store)], [true, 1001n]);

  await (await Store.open(unused, { logger: memoryLogger() })).close();
  await crashingMove(url, unused, (statement) => statement.startsWith('INSERT INTO segmint_tags'));
  await t.rejects(moveStore(url, sqliteUrl()), { message: /has moved to/ });
  await t.rejects(moveStore(unused, url), { message: /unfinished/ });
  await moveStore(url, unused);
  await t.rejects(moveStore(url, sqliteUrl()), { message: /has moved to/ });

  const racers = [sqliteUrl(), sqliteUrl()];
  await Promise.allSettled(racers.map((to) => moveStore(unused, to)));
  t.same((await Promise.all([unused, ...racers].map(isOpen))).filter(Boolean), [true], 'one of two racing moves wins');
});

await t.test("tinyid's table is left behind only when asked, and only with no delta", async (t) => {
  const [url, to] = [sqliteUrl(), sqliteUrl()];
  const store = await openStore(t, url, { tagTable: 'tinyid' });
  await byHand(store, 'CREATE TABLE tiny_id_info (biz_type, max_id, step, delta, remainder, update_time, version)');
  await byHand(store, "INSERT INTO tiny_id_info VALUES ('Order', 5000, 100, 1, 0, 0, 1), ('odd', 1, 100, 2, 1, 0, 1)");
  await lease(store);
  await byHand(store, "UPDATE tiny_id_info SET max_id = 9000000000000 WHERE biz_type = 'Order'");
  await t.rejects(moveStore(url, to), { message: /--to-native/ });
  await t.rejects(moveStore(url, to, { toNative: true }), { message: /"odd" has a delta of 2/ });
  t.ok(await isOpen(url));
  await byHand(store, 'UPDATE tiny_id_info SET delta = 1, remainder = 0');
  await moveStore(url, to, { toNative: true });
  const moved = await openStore(t, to);
  t.equal(moved.record.opened.tagTable, 'native');
  t.ok((await lease(moved)) > 9_000_000_000_000n);
  t.ok((await lease(moved, 'odd')) > 1n, 'also a row that Segmint had never leased from');
});

await t.test('any run of moves and crashes among three databases leaves one counter, with no gap', async (t) => {
  const step = fc.record({ from: fc.nat(2), to: fc.nat(2), writes: fc.nat(16) });
  const property = fc.asyncProperty(fc.array(step, { minLength: 8, maxLength: 12 }), async (steps) => {
    const urls = [(await usedStore(t)).url, sqliteUrl(), sqliteUrl()];
    let next = 1001n;
    for (const { from, to, writes } of steps) {
      let left = writes;
      await crashingMove(urls[from], urls[to], () => left-- === 0).catch((error) => {
        if (error.code !== 'SEGMINT_CONFLICT') throw error;
      });
      const open = await Promise.all(urls.map(isOpen));
      if (open.filter(Boolean).length > 1) return false;
      if (!open.includes(true)) continue;
      if ((await lease(await openStore(t, urls[open.indexOf(true)]))) !== next) return false;
      next += 1000n;
    }
    return true;
  });
  await t.resolves(fc.assert(property, { seed: 11, numRuns: 10 }));
});
