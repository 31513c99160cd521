import t from 'tap';
import { withFleet } from '../simulation/fleet.ts';
import { memoryLogger } from '../support/stores.ts';

// What each event costs, with real allocators on virtual time. test/fleet has the same on real servers.

const INT_END = 2 ** 31;
const MINUTE_MS = 60_000;

function scenario(name, work) {
  t.test(name, (t) =>
    withFleet(1, (fleet) => {
      const { time, database } = fleet;
      const settle = (promise) => time.settle(promise);
      async function start() {
        const logger = memoryLogger();
        const node = await settle(fleet.start({ logger }));
        return Object.assign(node, {
          create: (tag, settings) => settle(node.allocator.createTag(tag, settings)),
          next: (tag) => settle(node.allocator.next(tag)),
          counter: async (tag) => (await settle(node.allocator.getTag(tag))).counter,
          stop: () => settle(fleet.stop(node)),
          skips: () => logger.lines.filter(({ event, tag }) => event === 'rewind' && tag),
        });
      }
      async function restart(downMs = 3000) {
        database.up = false;
        await time.pass(downMs);
        database.reboot();
        database.up = true;
      }
      return work(t, { fleet, time, database, settle, start, restart });
    }),
  );
}

scenario(
  '100 restarts under running nodes cost a few blocks each, and each is logged once',
  async (t, { start, restart }) => {
    const nodes = [await start(), await start()];
    await nodes[0].create('order');
    for (let round = 0; round < 100; round++) {
      await restart();
      for (const node of nodes) await node.counter('order');
    }
    t.equal(await nodes[0].counter('order'), 1n + 100n * 4000n);
    t.same(
      nodes.flatMap((node) => node.skips()).map(({ reason }) => reason),
      Array(100).fill('vouched'),
    );
  },
);

scenario('30 restarts with every node stopped leave a tag far below 2^31', async (t, { start, restart }) => {
  let last = 0n;
  for (let round = 0; round <= 30; round++) {
    const node = await start();
    await node.create('order');
    last = await node.next('order');
    t.match(node.skips(), round > 0 ? [{ reason: 'restart', to: String(last) }] : { length: 0 });
    await node.stop();
    await restart(10_000);
  }
  t.ok(last < INT_END * 0.04, `reached ${last}`);
});

scenario(
  "a restart is sized by the store's last heartbeat, not by the tag's last lease",
  async (t, { fleet, time, start, restart }) => {
    const node = await start();
    await node.create('order', { max: INT_END - 1 });
    fleet.freeze(24 * 60 * MINUTE_MS);
    await time.pass(2000);
    await node.stop();
    await restart(10_000);
    const id = await (await start()).next('order');
    t.ok(id > INT_END * 0.0009 && id < INT_END * 0.0012, `${id}`);
  },
);

scenario('a tag with max 127 survives restarts, watched or not', async (t, { start, restart }) => {
  const first = await start();
  await first.create('small', { max: 127 });
  t.equal(await first.next('small'), 1n);
  const counter = await first.counter('small');
  await restart();
  t.equal(await first.counter('small'), counter, 'at no cost while a node vouches');
  await first.stop();
  await restart();
  const id = await (await start()).next('small');
  t.ok(id > counter && id < 64n, `${id}`);
});

scenario('a max that is given after a restore applies before the skip', async (t, { database, start }) => {
  const first = await start();
  await first.create('order');
  await first.stop();
  database.rebuild();
  const second = await start();
  t.match(await second.create('order', { max: 30_000 }), { max: 30_000n });
  t.ok((await second.next('order')) < 3000n);
});

scenario('a tag just below the end of a column stays below it', async (t, { database, start }) => {
  const starts = { int: 2_140_000_000n, unsigned: 3_000_000_000n };
  const first = await start();
  for (const [tag, start] of Object.entries(starts)) await first.create(tag, { start }).then(() => first.next(tag));
  await first.stop();
  database.rebuild();
  const second = await start();
  const [int, unsigned] = [await second.next('int'), await second.next('unsigned')];
  t.ok(int > starts.int + 20_000n && int < INT_END, `${int}`);
  t.ok(unsigned > starts.unsigned + 5_000_000n && unsigned < 2 * INT_END, `${unsigned}`);
});

scenario(
  'a new tag skips soon after a restore, unless it is said to be unused',
  async (t, { fleet, database, start }) => {
    await (await start()).stop();
    database.rebuild();
    const node = await start();
    t.ok((await node.create('again')).counter > INT_END / 256);
    t.equal((await node.create('new', { neverUsed: true })).counter, 1n);
    fleet.freeze(25 * 60 * MINUTE_MS);
    t.equal((await node.create('later')).counter, 1n);
  },
);

scenario('a node that joined, leased and died is not vouched over', async (t, { fleet, database, start }) => {
  const witness = await start();
  await witness.create('order');
  const backup = database.snapshot();
  const doomed = await start();
  const [{ first, count }] = await fleet.time.settle(doomed.allocator.segments.take('order', 100_000));
  void fleet.stop(doomed, { dead: true });
  database.switchAway();
  database.putRows(backup);
  t.ok((await witness.next('order')) >= first + BigInt(count));
});

scenario('nor does a node vouch for time that it slept through', async (t, { fleet, database, start }) => {
  const node = await start();
  await node.create('order');
  fleet.freeze(5000);
  database.rebuild();
  t.ok((await node.counter('order')) > INT_END / 256);
});

scenario(
  'nor for a loss whose epoch the rest of the restore took back',
  async (t, { time, settle, database, start }) => {
    const node = await start();
    await node.create('order');
    const { segmint_nodes, ...rest } = database.snapshot();
    const other = await start();
    const last = (await settle(other.allocator.nextMany('order', 50_000))).at(-1);
    await other.stop();
    await time.pass(1500);
    database.putRows({ segmint_nodes });
    await time.pass(1100);
    database.putRows(rest);
    await time.pass(7000);
    const id = await node.next('order');
    t.ok(id > last, `${id}`);
  },
);

scenario('nor for a node that came back from a long silence, leased and died', async (t, world) => {
  const { fleet, time, settle, database, start } = world;
  const [witness, doomed] = [await start(), await start()];
  await witness.create('order');
  const beat = witness.beat;
  await time.pass(2000, () => witness.beat > beat);
  doomed.cutOffUntilMs = time.nowMs + 8100;
  await time.pass(8050);
  const backup = database.snapshot();
  const last = (await settle(doomed.allocator.nextMany('order', 50_000))).at(-1);
  void fleet.stop(doomed, { dead: true });
  database.switchAway();
  database.putRows(backup);
  const id = await witness.next('order');
  t.ok(id > last, `${id}`);
});

scenario('a node that wakes looks for rows put back while it was away', async (t, world) => {
  const { time, settle, database, start } = world;
  const away = await start();
  await away.create('order');
  away.cutOffUntilMs = time.nowMs + MINUTE_MS;
  await time.pass(10_000);
  const backup = database.snapshot();
  const other = await start();
  const last = (await settle(other.allocator.nextMany('order', 50_000))).at(-1);
  await other.stop();
  await time.pass(5000);
  database.putRows(backup);
  await time.pass(MINUTE_MS);
  const id = await away.next('order');
  t.ok(id > last, `${id}`);
});

for (const [when, idleMinutes] of Object.entries({ 'at once': 0, 'hours later': 120 })) {
  scenario(`a day's numbers after a data folder was put back, drawn ${when}`, async (t, world) => {
    const { fleet, time, settle, database, start, restart } = world;
    const first = await start();
    await first.create('receipt', { daily: { digits: 5 } });
    await first.stop();
    const backup = database.snapshot();
    await restart(10_000);
    await (await start()).stop();
    fleet.freeze((24 * 60 + 60) * MINUTE_MS - (database.nowMs() % (24 * 60 * MINUTE_MS)));
    const second = await start();
    // The most that the docs advise for a day.
    const last = (await settle(second.allocator.nextMany('receipt', 9000))).at(-1);
    await second.stop();
    fleet.freeze(8 * 60 * MINUTE_MS);
    database.putRows(backup);
    await restart();
    const third = await start();
    fleet.freeze(idleMinutes * MINUTE_MS);
    await time.pass(3000);
    const id = await third.next('receipt');
    t.ok(id > last && id - last < 50_000n, `${id} after ${last}`);
  });
}

scenario('saying "restored" again costs little', async (t, { fleet, settle, start }) => {
  const node = await start();
  await node.create('order');
  await node.next('order');
  const restored = () => settle(fleet.command((store) => store.declareRestored()));
  t.same(await restored(), []);
  const first = await node.next('order');
  t.ok(first > INT_END / 32, 'the node dropped its block');
  for (let again = 0; again < 10; again++) await restored();
  t.ok((await node.next('order')) - first < INT_END * 0.01);
});

scenario(
  'a long-dead node stops blocking an advance, and issues nothing old if it wakes',
  async (t, { fleet, time, settle, start }) => {
    const [live, asleep] = [await start(), await start()];
    await live.create('order');
    const sequence = await settle(asleep.allocator.sequence('order'));
    asleep.cutOffUntilMs = time.nowMs + MINUTE_MS;
    fleet.freeze(28 * MINUTE_MS);
    t.equal(sequence.tryNext(), 1n, 'it serves through an outage');
    await t.rejects(settle(live.allocator.advance('order', 5000)), { code: 'SEGMINT_UNCONFIRMED' });
    fleet.freeze(8 * MINUTE_MS);
    t.same([sequence.tryNext(), sequence.tryNextNumber()], [undefined, undefined], 'before any timer has run');
    await settle(live.allocator.advance('order', 5000));
    await t.rejects(asleep.next('order'), { code: 'SEGMINT_UNAVAILABLE' });
    await time.pass(MINUTE_MS);
    t.equal(await asleep.next('order'), 5000n, 'and its return costs no skip');
  },
);

scenario('a silent node of the release before is never given up', async (t, { fleet, database, settle, start }) => {
  const live = await start();
  await live.create('order');
  database.change("INSERT INTO segmint_nodes VALUES ('old', 0, ?, 1, 0)", [database.nowMs()]);
  fleet.freeze(60 * MINUTE_MS);
  await t.rejects(settle(live.allocator.advance('order', 5000)), { message: /--forget old/ });
});

scenario('rows put back one table at a time under a node are noticed', async (t, { time, database, start }) => {
  const [node, other] = [await start(), await start()];
  await node.create('order');
  const { segmint_nodes, segmint_epochs, ...rest } = database.snapshot();
  await other.next('order');
  await other.stop();
  await time.pass(1500);
  database.putRows({ segmint_nodes });
  await time.pass(7000);
  database.putRows({ segmint_epochs, ...rest });
  t.ok((await node.next('order')) > 1000n);
});

scenario(
  'one node that finds its own leases does not vouch for another that is not heard',
  async (t, { fleet, database, settle, start }) => {
    const [witness, doomed] = [await start(), await start()];
    await witness.create('order');
    const backup = database.snapshot();
    const [{ first, count }] = await settle(doomed.allocator.segments.take('order', 100_000));
    void fleet.stop(doomed, { dead: true });
    database.switchAway();
    database.putRows(backup);
    await fleet.time.pass(1500);
    t.ok((await witness.next('order')) >= first + BigInt(count));
  },
);

scenario(
  'a backup made while an epoch was being settled does not bring back its skip',
  async (t, { time, database, start }) => {
    const [node, other] = [await start(), await start()];
    await node.create('order');
    database.change('DELETE FROM segmint_nodes');
    await time.pass(2000, () => database.rows('SELECT * FROM segmint_epochs').length > 1);
    const backup = database.snapshot();
    const id = await other.next('order');
    await other.stop();
    await time.pass(2000);
    database.putRows(backup);
    t.ok((await node.next('order')) >= id + 1000n);
  },
);

scenario(
  'a node that was cut off while rows were put back looks for signs, as a new one would',
  async (t, { time, database, start }) => {
    const [away, other] = [await start(), await start()];
    await other.create('order');
    away.cutOffUntilMs = time.nowMs + 40_000;
    await time.pass(2000);
    const backup = database.snapshot();
    await other.next('order');
    await other.stop();
    await time.pass(2000);
    database.putRows(backup);
    await time.pass(36_000);
    t.ok((await away.next('order')) > 1000n);
  },
);

scenario(
  'nodes agree on a failover to a lagging server whose clock is behind',
  async (t, { time, database, start }) => {
    const nodes = [await start(), await start()];
    await nodes[0].create('order');
    const backup = database.snapshot();
    for (const node of nodes) await node.next('order');
    await time.pass(2000);
    database.switchAway();
    database.putRows(backup);
    database.clockOffsetMs = -50_000;
    await time.pass(2000);
    for (const node of nodes) t.ok((await node.counter('order')) > INT_END / 256);
    t.equal(nodes.flatMap((node) => node.skips()).length, 1);
  },
);
