import { join } from 'node:path';
import { createAllocator } from '../../dist/index.js';
import { startMysql } from '../../test/support/mysql.ts';
import { root, run } from '../../test/support/processes.ts';
import { alternate, report } from '../report.ts';
import { startBuiltNode } from '../support/http.ts';
import { callsPerSecond, timeMs } from '../support/timing.ts';

const database = await startMysql({ durable: true });
const databaseUrl = await database.createDatabase();
const ids = await createAllocator({ databaseUrl });
await ids.createTag('order');

let counter = 0n;
const bareCall = async () => ++counter;
const [next, baseline, snowflake] = await alternate(
  [() => ids.next('order'), bareCall, () => ids.nextSnowflake()].map(
    (call) => () => callsPerSecond(call, { batch: 1000 }),
  ),
);
report('Allocator, awaited next, against an awaited counter', { value: next, unit: 'IDs/s', baseline });
report('Allocator, awaited nextSnowflake', { value: snowflake, unit: 'IDs/s' });

for (const count of [1000, 100_000]) {
  const idsPerSecond = (draw) => async () => count * (await callsPerSecond(draw));
  const [many, snowflakes] = await alternate([
    idsPerSecond(() => ids.nextMany('order', count)),
    idsPerSecond(() => ids.nextSnowflakes(count)),
  ]);
  const size = count.toLocaleString('en');
  report(`Allocator, nextMany of ${size}`, { value: many, unit: 'IDs/s' });
  report(`Allocator, nextSnowflakes of ${size}`, {
    value: snowflakes,
    unit: 'IDs/s',
    baseline: 4_096_000,
    atLeast: 0.95,
  });
}
await ids.close();

const env = { SEGMINT_DATABASE_URL: databaseUrl };
const command =
  (...args) =>
  () =>
    timeMs(() => run(process.execPath, [join(root, 'dist/cli/main.js'), ...args], { env }));
async function startAndStop() {
  const started = performance.now();
  const node = await startBuiltNode(databaseUrl);
  await node.call('GET', '/readyz');
  const readyMs = performance.now() - started;
  await node.kill('SIGTERM');
  return readyMs;
}
const emptyNode = () => timeMs(() => run(process.execPath, ['-e', '']));
const [empty, help, one, most, ready] = await alternate(
  [emptyNode, command('--help'), command('next', 'order'), command('next', 'order', '--count', '100000'), startAndStop],
  5,
);
report('segmint --help, against an empty Node program', { value: help, unit: 'ms', baseline: empty, atMost: 3 });
report('segmint next', { value: one, unit: 'ms' });
report('segmint next --count 100000', { value: most, unit: 'ms' });
report('segmint serve, until ready', { value: ready, unit: 'ms', atMost: 1000 });

await database.stop();
