import t from 'tap';
import { Allocator } from '../../src/allocator/allocator.ts';
import { FakeDatabase } from '../simulation/fake-database.ts';
import { VirtualTime } from '../simulation/virtual-time.ts';
import { isRising } from '../support/ledger.ts';
import { memoryLogger } from '../support/stores.ts';

const NOW = Date.UTC(2027, 0, 1);
const YEAR_MS = 365 * 86_400_000;

/** Real allocators on a fake clock, so that minutes and years can pass. */
function setUp(t) {
  const timers = new VirtualTime();
  t.teardown(() => timers.uninstall());
  const database = new FakeDatabase(() => timers.nowMs, NOW);
  const settle = async (promise, ms = 100) => {
    const outcome = promise.catch((error) => error);
    await timers.pass(ms);
    return outcome;
  };
  async function start(options = {}, wallOffsetMs = 0) {
    const node = { wallOffsetMs, logger: memoryLogger() };
    const clock = { wallMs: () => NOW + timers.nowMs + node.wallOffsetMs, monotonicMs: () => timers.nowMs };
    node.ids = await timers.settle(
      Allocator.open(database.dialectFor(node), { ...options, clock, logger: node.logger }),
    );
    node.draw = (ms) =>
      timers.settle(
        node.ids.nextSnowflake().catch((error) => error),
        ms,
      );
    node.leadMs = async () => node.ids.decodeSnowflake(await node.draw()).time - NOW - timers.nowMs;
    return node;
  }
  return { timers, database, settle, start };
}

t.test('a node rides out a ten-minute outage, then refuses, then recovers', async (t) => {
  const { timers, database, start } = setUp(t);
  const node = await start();
  await node.draw();
  await timers.pass(9000);
  database.up = false;
  await timers.pass(600_000);
  t.ok(Math.abs(await node.leadMs()) < 200);
  await timers.pass(60_000);
  t.match(await node.draw(12_000), { code: 'SEGMINT_UNAVAILABLE' });
  database.up = true;
  t.type(await node.draw(1000), 'bigint');
});

t.test('a node that a late claim has named on two slots keeps only one', async (t) => {
  const { database, start } = setUp(t);
  const first = await start({ workers: '1-2' });
  await first.draw();
  database.change('INSERT INTO segmint_workers (worker, holder, ceiling_ms) VALUES (?, ?, ?)', [
    1,
    first.ids.heartbeat.nodeId,
    NOW,
  ]);
  const second = await start({ workers: '1-2' });
  const ids = [await second.draw(12_000), await first.draw()];
  t.same(
    ids.map((id) => first.ids.decodeSnowflake(id).worker),
    [1, 2],
  );
});

t.test("steps of the node's clock are reported and change nothing", async (t) => {
  const { timers, start } = setUp(t);
  const node = await start();
  const ids = [await node.draw()];
  for (const offsetMs of [-3_600_000, 5 * YEAR_MS]) {
    node.wallOffsetMs = offsetMs;
    await timers.pass(20_000);
    ids.push(await node.draw());
    t.ok(Math.abs(await node.leadMs()) < 200);
    t.ok(Math.abs(node.ids.snowflakes.figures().skewMs - offsetMs) < 10);
  }
  t.ok(isRising(ids));
  t.ok(node.logger.lines.some(({ event }) => event === 'clock-skew'));
  t.ok(Math.abs(await (await start({}, 5 * YEAR_MS)).leadMs()) < 200, 'nor does a start with a wrong clock');
});

t.test("a leap of the database's clock by years ruins no slot, even with a restart in it", async (t) => {
  const { timers, database, settle, start } = setUp(t);
  const node = await start({ workers: '7' });
  await node.draw();
  database.clockOffsetMs = 5 * YEAR_MS;
  await timers.pass(30_000);
  t.ok(Math.abs(await node.leadMs()) < 200);
  t.ok(Math.abs(node.ids.snowflakes.figures().skewMs + 5 * YEAR_MS) < 10, 'and is reported');
  database.reboot();
  await timers.pass(30_000);
  database.clockOffsetMs = 0;
  await timers.pass(800_000);
  await settle(node.ids.close());
  t.ok(Math.abs(await (await start({ workers: '7' })).leadMs()) < 200);
});

t.test("nodes follow the database's clock when it is set right after being years behind", async (t) => {
  const { timers, database, start } = setUp(t);
  const running = await start();
  await running.draw();
  database.clockOffsetMs = -5 * YEAR_MS;
  const started = await start();
  await timers.pass(3000);
  database.clockOffsetMs = 0;
  await timers.pass(3000);
  for (const node of [running, started]) t.ok(Math.abs(await node.leadMs()) < 200);
});

t.test("a node that died while the database's clock was ahead can be dismissed", async (t) => {
  const { timers, database, settle, start } = setUp(t);
  const [live, dead] = [await start(), await start()];
  database.clockOffsetMs = YEAR_MS;
  await timers.pass(2000);
  await settle(dead.ids.heartbeat.stop());
  database.clockOffsetMs = 0;
  await timers.pass(2000);
  const forget = ({ ids }) => settle(live.ids.store.nodes.forget([ids.heartbeat.nodeId]));
  t.equal(await forget(dead), undefined);
  t.match(await forget(live), { code: 'SEGMINT_CONFLICT' });
});

t.test('a batch that would take over seven seconds is refused, and holds up nobody', async (t) => {
  const { settle, start } = setUp(t);
  const node = await start({ snowflakeLayout: '41/10/1@2025-01-01' });
  t.match(await settle(node.ids.nextSnowflakes(100_000), 60_000), { code: 'SEGMINT_OVERLOADED' });
  t.equal((await settle(node.ids.nextSnowflakes(10_000), 5100)).length, 10_000);
});

t.test('a node catches up after a long suspend, and after a start with its clock decades behind', async (t) => {
  const { timers, database, start } = setUp(t);
  const node = await start({}, -30 * YEAR_MS);
  node.wallOffsetMs = 0;
  await timers.pass(2000);
  t.ok(Math.abs(await node.leadMs()) < 200);
  node.wallOffsetMs = database.clockOffsetMs = YEAR_MS / 100;
  await timers.pass(2000);
  t.ok(Math.abs((await node.leadMs()) - YEAR_MS / 100) < 200);
  node.wallOffsetMs = database.clockOffsetMs = 5 * YEAR_MS;
  await timers.pass(2000);
  t.ok(Math.abs((await node.leadMs()) - YEAR_MS / 100) < 200, 'but years are not believed');
});

t.test('coming back to a server that never restarted counts as a rewind', async (t) => {
  const { timers, database, start } = setUp(t);
  await (await start()).draw();
  const comeBack = database.switchAway();
  await timers.pass(3000);
  comeBack();
  await timers.pass(3000);
  t.ok((await (await start()).leadMs()) > 700_000);
});

t.test('time claimed just after a restore, on a read from before it, is not used', async (t) => {
  const { database, start } = setUp(t);
  const [slow, quick] = [await start({ workers: '7' }), await start({ workers: '7' })];
  const { workers } = slow.ids.store;
  workers.raise = async (...claim) => {
    delete workers.raise;
    const backup = database.snapshot();
    await quick.ids.nextSnowflake();
    void quick.ids.store.close();
    database.restore(backup);
    return workers.raise(...claim);
  };
  t.ok((await slow.leadMs()) > 700_000, 'it starts past the time that the other node holds');
});

t.test('the end of the time range is a figure, then a refusal', async (t) => {
  const { timers, start } = setUp(t);
  const node = await start({ snowflakeLayout: `16/2/4@${NOW}` });
  t.type(await node.draw(), 'bigint');
  t.ok(Math.abs(node.ids.snowflakes.figures().remainingMs - 65_500) < 200);
  await timers.pass(66_000);
  t.match(await node.draw(), { code: 'SEGMINT_EXHAUSTED' });
});

t.test('a node with no free slot says so, and takes one when it is freed', async (t) => {
  const { settle, start } = setUp(t);
  const [first, second] = [await start({ workers: '7' }), await start({ workers: '7' })];
  const id = await first.draw();
  t.match(await second.draw(8000), { code: 'SEGMINT_UNAVAILABLE', message: /workers 7-7 are all held/ });
  await settle(first.ids.close());
  t.ok((await second.draw()) > id);
  t.ok(Math.abs(await second.leadMs()) < 200, 'the unused time came back');
});

t.test('snowflakes keep the true time through a restart that a node vouches for', async (t) => {
  const { timers, database, start } = setUp(t);
  const running = await start();
  await running.draw();
  database.reboot();
  const joined = await start();
  for (let minute = 0; minute < 13; minute++) {
    for (const node of [running, joined]) t.ok(Math.abs(await node.leadMs()) < 200);
    await timers.pass(60_000);
  }
});
