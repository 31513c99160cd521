import { startMysql } from '../test/support/mysql.ts';
import { eventually } from '../test/support/processes.ts';
import { median, report } from './report.ts';
import { startBuiltNode, wrk } from './support/http.ts';

// Ten minutes of mixed load on one node, with its heap read after each round of ten seconds.
const database = await startMysql({ durable: true });
const probe = new URL('support/heap-probe.js', import.meta.url);
const node = await startBuiltNode(await database.createDatabase(), {}, [`--import=${probe}`]);
for (let tag = 0; tag < 100; tag++) await node.call('PUT', `/v1/tags/t${tag}`);
await node.call('PUT', '/v1/tags/ordered', { ordered: true });

/** Resident memory would show when V8 last collected, rather than what the node keeps. */
async function heapMegabytes() {
  const seen = node.output.stdout.length;
  node.child.kill('SIGUSR2');
  return Number(await eventually(() => /"heap","megabytes":([\d.]+)}/.exec(node.output.stdout.slice(seen))?.[1]));
}

const loads = [
  'tags/t{n}/ids',
  'tags/t{n}/ids?count=1000',
  'tags/t{n}/ranges?count=100000',
  'tags/ordered/ids',
  'snowflakes',
];
const megabytes = [];
let requests = 0;
for (let round = 0; round < 60; round++) {
  for (const path of loads) requests += 2 * (await wrk(`${node.url}/v1/${path}`, { variants: 100 })).perSecond;
  for (const path of ['/metrics', '/', `/v1/tags/unknown${round}`]) await node.call('GET', path);
  megabytes.push(await heapMegabytes());
}
const [second, last] = [median(megabytes.slice(6, 12)), median(megabytes.slice(-6))];
report('Requests', { value: requests, unit: 'in ten minutes' });
report('Heap after a collection in the last minute, against the second', {
  value: last,
  unit: 'MB',
  baseline: second,
  atMost: 1.1,
});
report('Peak resident memory', { value: node.peakMegabytes(), unit: 'MB' });

await node.kill('SIGTERM');
await database.stop();
