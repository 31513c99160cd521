import { startMysql } from '../test/support/mysql.ts';
import { median, report } from './report.ts';
import { startBuiltNode, wrk } from './support/http.ts';

// Ten minutes of mixed load on one node, with its resident memory read after each round of ten seconds.
const database = await startMysql({ durable: true });
const node = await startBuiltNode(await database.createDatabase());
for (let tag = 0; tag < 100; tag++) await node.call('PUT', `/v1/tags/t${tag}`);
await node.call('PUT', '/v1/tags/ordered', { ordered: true });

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
  megabytes.push(node.residentMegabytes());
}
const [second, last] = [median(megabytes.slice(6, 12)), median(megabytes.slice(-6))];
report('Requests', { value: requests, unit: 'in ten minutes' });
report('Memory in the last minute, against the second', { value: last, unit: 'MB', baseline: second, atMost: 1.1 });

await node.kill('SIGTERM');
await database.stop();
