import fakeTimers from '@sinonjs/fake-timers';
import t from 'tap';
import { SegmintError } from '../../src/errors.ts';
import { LeasedSequence } from '../../src/segment/leased-sequence.ts';

/** A sequence on a fake clock, over a source that takes `leaseMs` a lease. */
function setUp(t, { ordered = false, last = 2n ** 62n, leaseMs = 10 } = {}) {
  const timers = fakeTimers.install({ toFake: ['setTimeout', 'clearTimeout', 'setImmediate'] });
  t.teardown(() => timers.uninstall());
  const source = { counter: 1n, blocks: [], down: false, hung: false };
  async function lease(_tag, { needed, wanted, least }) {
    await new Promise((resolve) => source.hung || setTimeout(resolve, leaseMs));
    if (source.down) throw new SegmintError('SEGMINT_UNAVAILABLE', 'down');
    const count = Math.min(Math.max(needed, wanted, ordered ? 0 : 100), Number(last + 1n - source.counter));
    if (count === 0 || (ordered && count < least)) throw new SegmintError('SEGMINT_EXHAUSTED', 'exhausted');
    source.blocks.push(count);
    source.counter += BigInt(count);
    return { ranges: [{ first: source.counter - BigInt(count), count, increment: 1 }], ordered };
  }
  const sequence = new LeasedSequence('order', lease, { monotonicMs: () => timers.now, wallMs: () => timers.now });
  const settle = async (promise) => {
    const outcome = promise.catch((error) => error);
    await timers.tickAsync(200);
    return outcome;
  };
  return { timers, source, sequence, settle };
}

t.test('blocks follow traffic to about ten minutes, and no caller waits on the way', async (t) => {
  const { timers, source, sequence, settle } = setUp(t);
  await settle(sequence.warm());
  for (const [perSecond, seconds] of [
    [40, 3000],
    [2, 30_000],
  ]) {
    let waits = 0;
    for (let second = 0; second < seconds; second += 1) {
      if (!sequence.tryTake(perSecond)) waits++;
      if (sequence.figures().held < perSecond * 1000) await timers.tickAsync(1000);
      else timers.tick(1000);
      await null;
    }
    const minutesHeld = sequence.figures().held / perSecond / 60;
    t.ok(minutesHeld > 4 && minutesHeld < 16, `${minutesHeld} minutes held at ${perSecond} a second`);
    t.equal(waits, 0);
  }
  t.ok(
    source.blocks.every((count, index) => index === 0 || count <= 4 * source.blocks[index - 1]),
    'growth is bounded',
  );
});

t.test('a failed prefetch is tried again with no caller to prompt it', async (t) => {
  const { timers, source, sequence, settle } = setUp(t);
  await settle(sequence.warm());
  source.down = true;
  sequence.tryTake(60);
  await timers.tickAsync(5000);
  t.equal(sequence.figures().held, 40);
  source.down = false;
  await timers.tickAsync(2100);
  t.ok(sequence.figures().held > 100);
});

t.test('a call that cannot be met takes nothing, and holds up no smaller one', async (t) => {
  const { source, sequence, settle } = setUp(t, { last: 150n });
  await settle(sequence.warm());
  source.down = true;
  const large = sequence.nextMany(500);
  t.equal(sequence.tryNext(), 1n);
  t.match(await settle(large), { code: 'SEGMINT_UNAVAILABLE' });
  source.down = false;
  t.match(await settle(sequence.nextMany(150)), { code: 'SEGMINT_EXHAUSTED' });
  t.equal((await settle(sequence.nextMany(149))).at(-1), 150n);
  t.match(await settle(sequence.next()), { code: 'SEGMINT_EXHAUSTED' });
});

t.test("near an ordered tag's end, a call is not refused for a larger one that came first", async (t) => {
  const { timers, sequence, settle } = setUp(t, { ordered: true, last: 6n });
  await settle(sequence.next());
  const large = sequence.nextMany(10).catch((error) => error);
  await timers.tickAsync(5);
  t.equal(await settle(sequence.next()), 2n);
  t.match(await large, { code: 'SEGMINT_EXHAUSTED' });
});

t.test('waiting is bounded in time and number, and can be aborted', async (t) => {
  const { timers, source, sequence } = setUp(t);
  source.hung = true;
  const controller = new AbortController();
  const aborted = sequence.next({ signal: controller.signal }).catch((error) => error);
  controller.abort('enough');
  t.equal(await aborted, 'enough');
  const late = sequence.next().catch((error) => error);
  await timers.tickAsync(4000);
  const later = sequence.next().catch((error) => error);
  await timers.tickAsync(6000);
  t.match(await late, { code: 'SEGMINT_UNAVAILABLE' });
  t.equal(sequence.figures().waiting, 1, 'each has its own deadline');
  await timers.tickAsync(4000);
  t.match(await later, { code: 'SEGMINT_UNAVAILABLE' });

  timers.uninstall();
  const waiting = Array.from({ length: 100_000 }, () => sequence.next().catch(({ code }) => code));
  await t.rejects(sequence.next(), { code: 'SEGMINT_OVERLOADED' });
  sequence.close();
  t.same(new Set(await Promise.all(waiting)), new Set(['SEGMINT_CLOSED']));
});

t.test('ordered callers share a lease, but never one that began before they asked', async (t) => {
  const { timers, source, sequence, settle } = setUp(t, { ordered: true });
  const controller = new AbortController();
  const together = Promise.all([
    sequence.next(),
    sequence.nextMany(2),
    sequence.next({ signal: controller.signal }).catch(() => {}),
  ]);
  await timers.tickAsync(5);
  controller.abort();
  const later = sequence.next();
  t.same(await settle(together), [1n, [2n, 3n], undefined]);
  t.equal(await later, 5n);
  t.same(source.blocks, [4, 1]);
  t.equal(sequence.tryNext(), undefined);
});

t.test('an ordered lease waits for callers who are coming back, but not for long', async (t) => {
  const { source, sequence, settle } = setUp(t, { ordered: true });
  const callMany = (count) => Promise.all(Array.from({ length: count }, () => sequence.next()));
  async function callEachTurn(count) {
    const calls = [];
    while (calls.length < count) await new Promise((resolve) => (setImmediate(resolve), calls.push(sequence.next())));
    return Promise.all(calls);
  }
  await settle(callMany(3));
  await settle(callEachTurn(3));
  t.same(source.blocks.splice(0), [3, 3]);

  await settle(callMany(50));
  await settle(callEachTurn(50));
  t.ok(source.blocks[1] <= 5, 'a steady trickle does not hold up the first caller');
});

t.test('while leases are quick, half of the callers are enough to start one', async (t) => {
  const { source, sequence, settle } = setUp(t, { ordered: true, leaseMs: 1 });
  const callMany = (count) => Promise.all(Array.from({ length: count }, () => sequence.next()));
  await settle(callMany(8));
  await settle(callMany(8));
  t.same(source.blocks.splice(0), [8, 8], 'callers who come at once still share one');

  // As requests arrive: each in a callback of its own, within one turn of the event loop.
  const calls = [];
  while (calls.length < 8) {
    calls.push(sequence.next());
    await new Promise((resolve) => process.nextTick(resolve));
  }
  t.same(await settle(Promise.all(calls)), [17n, 18n, 19n, 20n, 21n, 22n, 23n, 24n]);
  t.same(source.blocks, [4, 4]);
});

t.test('a floor also drops a block that was on its way', async (t) => {
  const { timers, sequence, settle } = setUp(t);
  const id = sequence.next();
  await timers.tickAsync(5);
  sequence.dropBelow(250n);
  t.equal(await settle(id), 250n);
});
