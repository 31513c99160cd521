import t from 'tap';
import { isRising, Ledger } from '../support/ledger.ts';
import { startMysql } from '../support/mysql.ts';
import { startNode } from '../support/node.ts';
import { eventually } from '../support/processes.ts';
import { openAllocator } from '../support/stores.ts';

const server = await startMysql();
t.teardown(() => server.stop());

// Two slots, and so few IDs to a millisecond that two holders of one would soon collide.
const url = await server.createDatabase();
const start = () => startNode(url, { SEGMINT_SNOWFLAKE_LAYOUT: '41/1/3@2025-01-01' });
const ledger = new Ledger();
const draw = async (node) => {
  const ids = await eventually(() => node.snowflakes(2000));
  ledger.add(ids, node.nodeId);
  return ids;
};

await t.test(
  'more crashes than slots, with a paused node whose slot is taken, repeat nothing and strand no node',
  async (t) => {
    const [paused, crashed] = await Promise.all([start(), start()]);
    const [before] = await Promise.all([draw(paused), draw(crashed)]);
    paused.child.kill('SIGSTOP');
    await crashed.kill();

    let heirs = await Promise.all([start(), start()]);
    await Promise.all(heirs.map(draw));
    paused.child.kill('SIGCONT');
    const [after] = await Promise.all([paused, ...heirs].map(draw));
    t.ok(isRising([...before, ...after]));

    await Promise.all([paused, ...heirs].map((node) => node.kill()));
    heirs = await Promise.all([start(), start()]);
    await Promise.all(heirs.map(draw));
    for (const node of heirs) await node.kill('SIGTERM');
    t.same([ledger.count, ledger.duplicates()], [18_000, []]);
  },
);

await t.test('a node restarted with its clock an hour back issues above its own past', async (t) => {
  const url = await server.createDatabase();
  const first = await openAllocator(t, url, { workers: '5' });
  const before = await first.nextSnowflakes(10_000);
  await first.close();
  const clock = { wallMs: () => Date.now() - 3_600_000, monotonicMs: () => performance.now() };
  const second = await openAllocator(t, url, { workers: '5', clock });
  t.ok(isRising([...before, ...(await second.nextSnowflakes(10_000))]));
});

await t.test('a node that disagrees with the stored layout refuses to start', async (t) => {
  await t.rejects(startNode(url, { SEGMINT_SNOWFLAKE_LAYOUT: 'twitter' }), { message: /layout is 41\/1\/3@/ });
});
