import { MAX_ID } from '../../src/limits.ts';
import { diagnose } from '../../src/store/diagnose.ts';
import { isRising, Ledger } from '../support/ledger.ts';
import { eventually } from '../support/processes.ts';
import { byHand, openAllocator, openStore } from '../support/stores.ts';
import { numberedContract } from './numbered-contract.ts';

const lease = async (store, tag, needed = 1) => (await store.tags.lease(tag, { needed, wanted: 0 })).ranges[0];
const times = (count, work) => Promise.all(Array.from({ length: count }, (_, index) => work(index)));

/** What every store must do. `url` names an empty database, which the cases share, each with tags of its own. */
export async function storeContract(t, url) {
  await t.test('ten nodes that start together migrate it once, and agree on its identity', async (t) => {
    const stores = await times(10, () => openStore(t, url));
    t.equal(new Set(stores.map((store) => store.id)).size, 1);
    t.same((await openStore(t, url)).migrated, []);
  });
  const store = await openStore(t, url);

  await t.test('leases follow on from start, in blocks of the step and never under 100', async (t) => {
    await store.tags.put('plain', { start: 7n, step: 500 });
    t.strictSame(await lease(store, 'plain'), { first: 7n, count: 500, increment: 1 });
    t.strictSame(await lease(store, 'plain', 2000), { first: 507n, count: 2000, increment: 1 });
    await store.tags.put('plain', { step: 1 });
    t.strictSame(await lease(store, 'plain'), { first: 2507n, count: 100, increment: 1 });
  });

  await t.test('creating a tag again never moves it', async (t) => {
    await times(8, () => store.tags.put('again', { start: 1000n, max: 1_000_000n }));
    await lease(store, 'again');
    const { counter } = await store.tags.get('again');
    t.match(await store.tags.put('again', { start: 1n }), { start: 1000n, counter, max: 1_000_000n });
    for (const settings of [{ start: 5000n }, { ordered: true }, { max: 1001n }]) {
      await t.rejects(store.tags.put('again', settings), { code: 'SEGMINT_CONFLICT' });
    }
    t.match(await store.tags.put('again', { max: 2n ** 40n }), { counter, max: 2n ** 40n });
  });

  await t.test('an unknown tag is refused and not created', async (t) => {
    await t.rejects(lease(store, 'missing'), { code: 'SEGMINT_UNKNOWN_TAG' });
    t.same(await store.tags.list(['missing']), []);
  });

  await t.test('IDs are exact past 2^53 and up to 2^63 - 2, and never wrap', async (t) => {
    for (const start of [2n ** 53n - 51n, 2n ** 62n + 1n, MAX_ID - 149n]) {
      await store.tags.put(`big-${start}`, { start, step: 100 });
      t.equal((await lease(store, `big-${start}`, 100)).first, start);
      t.equal((await lease(store, `big-${start}`, 100)).first, start + 100n);
      await store.tags.put(`ordered-${start}`, { start, ordered: true });
      for (const next of [start, start + 1n]) t.equal((await lease(store, `ordered-${start}`)).first, next);
    }
    t.match(await store.tags.get(`big-${MAX_ID - 149n}`), { counter: MAX_ID + 1n, used: 1 });
    await t.rejects(lease(store, `big-${MAX_ID - 149n}`), { code: 'SEGMINT_EXHAUSTED' });
  });

  await t.test('a block takes only a sliver of what remains', async (t) => {
    await store.tags.put('int', { max: 2n ** 31n - 1n, step: 2 ** 30 });
    const { ranges } = await store.tags.lease('int', { needed: 1, wanted: 2 ** 30 });
    t.ok(ranges[0].count > 100 && ranges[0].count < 2 ** 31 / 1000);
  });

  await t.test('64 leasers on one row all finish, with no overlap', async (t) => {
    await store.tags.put('contended', { step: 100 });
    const stores = await times(8, () => openStore(t, url));
    const ledger = new Ledger();
    await times(64, async (index) => {
      for (let round = 0; round < 2; round++) {
        const { first, count } = await lease(stores[index % 8], 'contended');
        ledger.addRange(first, count);
      }
    });
    t.equal(ledger.count, 12_800);
    t.same(ledger.duplicates(), []);
    t.equal(
      stores.reduce((sum, { telemetry }) => sum + telemetry.rewinds.counter + telemetry.rewinds.incarnation, 0),
      0,
    );
  });

  await t.test('a counter lowered by hand skips forward, even for a node that never saw it higher', async (t) => {
    await store.tags.put('lowered', {});
    const held = await lease(store, 'lowered', 5000);
    await byHand(store, "UPDATE segmint_tags SET max_id = 4000 WHERE tag = 'lowered'");
    const fresh = await openStore(t, url);
    t.ok((await lease(fresh, 'lowered')).first >= held.first + 5000n);
    t.equal(fresh.telemetry.rewinds.counter, 1);
    t.match(fresh.telemetry.log.lines, [{ event: 'rewind', tag: 'lowered', from: '4000' }]);
  });

  await t.test('a row put back as it was skips forward for a node that saw it higher', async (t) => {
    await store.tags.put('put-back', {});
    await lease(store, 'put-back', 5000);
    await byHand(store, "UPDATE segmint_tags SET max_id = 1, mark_id = 1 WHERE tag = 'put-back'");
    t.ok((await lease(store, 'put-back')).first > 5000n);
  });

  await t.test('a skip is not cut short by a max that was raised in the lost window', async (t) => {
    await store.tags.put('widened', { max: 100n });
    await store.tags.put('widened', { max: 100_000n });
    await lease(store, 'widened', 500);
    await byHand(
      store,
      "UPDATE segmint_tags SET max_id = 1, mark_id = 1, last_id = 100, stamp = 'old' WHERE tag = 'widened'",
    );
    const fresh = await openStore(t, url);
    await fresh.tags.put('widened', { max: 100_000n });
    t.ok((await lease(fresh, 'widened')).first > 500n);
  });

  await t.test('a call too large for what is left of an ordered tag takes none of it', async (t) => {
    const ids = await openAllocator(t, url);
    await ids.createTag('short', { max: 50n, ordered: true });
    const [large, small] = await Promise.allSettled([ids.nextMany('short', 51), ids.nextMany('short', 2)]);
    t.same([large.reason.code, small.value, await ids.next('short')], ['SEGMINT_EXHAUSTED', [1n, 2n], 3n]);
  });

  await t.test('a tag that the store lost does not start again from 1', async (t) => {
    await store.tags.put('lost', { max: 2n ** 31n - 1n });
    await lease(store, 'lost', 5000);
    await byHand(store, "DELETE FROM segmint_tags WHERE tag = 'lost'");
    t.equal((await store.tags.put('lost', {})).max, 2n ** 31n - 1n);
    t.ok((await lease(store, 'lost')).first > 5000n);
  });

  await t.test('ranges follow on from the IDs that the node has issued', async (t) => {
    const ids = await openAllocator(t, url);
    await ids.createTag('ranged');
    await ids.next('ranged');
    t.strictSame(await ids.nextRanges('ranged', 5), {
      ranges: [{ first: 2n, count: 5, increment: 1 }],
      ordered: false,
    });
  });

  await t.test('case never makes a second counter', async (t) => {
    const ids = await openAllocator(t, url);
    await ids.createTag('Mixed');
    await ids.createTag('mixed');
    t.same([await ids.next('MIXED'), await ids.next('mixed'), await ids.next('Mixed')], [1n, 2n, 3n]);
    t.equal((await ids.listTags()).filter(({ tag }) => /^mixed$/i.test(tag)).length, 1);
  });

  await t.test('advance returns once no node issues a lower ID', async (t) => {
    const nodes = await times(2, () => openAllocator(t, url));
    await store.tags.put('moved', {});
    for (const node of nodes) await node.next('moved');
    await store.advance('moved', 1500n);
    for (const node of nodes) t.ok((await node.next('moved')) >= 1500n);
    const { counter } = await store.advance('moved', 2n ** 60n + 1n);
    for (const node of nodes) t.ok((await node.next('moved')) > 2n ** 60n);
    t.ok((await store.advance('moved', 5n)).counter >= counter, 'never back');
  });

  await t.test('an ordered tag rises across nodes', async (t) => {
    const nodes = await times(2, () => openAllocator(t, url));
    await store.tags.put('ordered', { ordered: true });
    const ids = [];
    for (let turn = 0; turn < 6; turn++) ids.push(await nodes[turn % 2].next('ordered'));
    t.same(ids, [1n, 2n, 3n, 4n, 5n, 6n]);
  });

  await t.test('nodes take turns at a busy ordered tag, and none backs off', async (t) => {
    await store.tags.put('busy', { ordered: true });
    const stores = await times(3, () => openStore(t, url));
    const drawn = [];
    let attempts = 0;
    await times(3, async (index) => {
      for (let round = 0; round < 15; round++) {
        const { ranges } = await stores[index].tags.lease('busy', { needed: 1, wanted: 0 }, () => attempts++);
        drawn.push(ranges[0].first);
      }
    });
    t.same([new Set(drawn).size, attempts], [45, 45]);
  });

  await t.test('an ordered tag obeys what was changed since its last lease', async (t) => {
    const other = await openStore(t, url);
    await store.tags.put('guessed', { ordered: true, max: 2n });
    await lease(store, 'guessed', 2);
    await other.tags.put('guessed', { max: 100_000n });
    t.equal((await lease(store, 'guessed')).first, 3n, 'a higher max');
    await other.tags.put('guessed', { max: 4n });
    t.match(await lease(store, 'guessed', 5), { first: 4n, count: 1 }, 'a lower max');
    await other.tags.put('guessed', { max: 100_000n });
    await lease(store, 'guessed');
    await byHand(store, "UPDATE segmint_tags SET max_id = 2, mark_id = 2 WHERE tag = 'guessed'");
    t.ok((await lease(store, 'guessed')).first > 1000n, 'a row put back');
  });

  await t.test('eight nodes that start together get the eight highest workers, and free them', async (t) => {
    const nodes = await times(8, () => openAllocator(t, url));
    const drawn = await Promise.all(nodes.map((node) => node.nextSnowflakes(100)));
    const workers = drawn.map((ids) => nodes[0].decodeSnowflake(ids[0]).worker);
    t.same(workers.toSorted(), [1016, 1017, 1018, 1019, 1020, 1021, 1022, 1023]);
    t.ok(drawn.every(isRising));
    for (const node of nodes) await node.close();
    t.ok((await store.workers.list()).every(({ holder, ceilingMs }) => !holder && ceilingMs < Date.now() + 1000));
    t.same(await store.nodes.list(), []);
    await t.rejects(openAllocator(t, url, { snowflakeLayout: 'js53' }), { message: /layout is 41\/10\/12@/ });
  });

  await numberedContract(t, url);

  await t.test("one node at a time samples every lessee's use, and leaves out an advance", async (t) => {
    const other = await openStore(t, url);
    const sample = async () => {
      await byHand(store, "UPDATE segmint_history SET sampled_ms = 0 WHERE tag = '/'");
      await Promise.all([store, other].map(({ history }) => history.sampleIfDue()));
    };
    await store.tags.put('traced', { neverUsed: true });
    await sample();
    await lease(other, 'traced', 3000);
    await other.history.sampleIfDue();
    t.equal((await store.history.read()).byTag.get('traced').points.length, 1, 'no sample is due');
    await sample();
    await store.tags.raiseFloor('traced', 10n ** 9n);
    await lease(store, 'traced', 2000);
    await sample();
    const { points } = (await other.history.read()).byTag.get('traced');
    t.same(
      points.map(([, leased]) => leased),
      [0, 3000, 5000],
    );
  });

  await t.test('doctor finds nothing wrong but the exhausted tag', async (t) => {
    const failed = (await diagnose(url, {})).filter(({ status }) => status === 'failed');
    t.same(
      failed.map(({ check }) => check),
      ['headroom'],
    );
  });

  await t.test('a heartbeat that went back makes every tag skip, whichever node leases next', async (t) => {
    const witness = await openAllocator(t, url);
    await store.tags.put('unseen', {});
    await lease(store, 'unseen', 5000);
    await byHand(store, "UPDATE segmint_tags SET max_id = 1, mark_id = 1 WHERE tag = 'unseen'");
    await eventually(async () => {
      await byHand(store, 'UPDATE segmint_nodes SET beat = 0');
      return witness.store.telemetry.rewinds.heartbeat > 0;
    }, 15_000);
    t.ok((await lease(await openStore(t, url), 'unseen')).first > 5000n);
  });
}
