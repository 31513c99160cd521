import mysql from 'mysql2/promise';
import { createAllocator } from '../../dist/index.js';
import { startMysql } from '../../test/support/mysql.ts';
import { alternate, report } from '../report.ts';
import { startBuiltNode, wrk } from '../support/http.ts';
import { callsPerSecond, inParallel, timeMs } from '../support/timing.ts';

const TAGS = 10_000;
const database = await startMysql({ durable: true });
const databaseUrl = await database.createDatabase('ids');
const [node, ids] = await Promise.all([startBuiltNode(databaseUrl), createAllocator({ databaseUrl })]);

// The best that one CAS for each ID can do: a single writer that never loses, and so never has to read.
await database.query('CREATE TABLE ids.plain (id INT PRIMARY KEY, max_id BIGINT); INSERT INTO ids.plain VALUES (1, 0)');
const connection = await mysql.createConnection(databaseUrl);
let counter = 0;
const swap = () =>
  connection.query('UPDATE plain SET max_id = ? WHERE id = 1 AND max_id = ?', [counter + 1, counter++]);
await ids.createTag('ordered', { ordered: true });
await ids.createTag('plain');
const ordered = [
  () => callsPerSecond(swap),
  () => callsPerSecond(() => ids.next('ordered'), { callers: 64 }),
  async () => (await wrk(`${node.url}/v1/tags/ordered/ids`)).perSecond,
  async () => (await wrk(`${node.url}/v1/tags/plain/ids`)).perSecond,
];
await alternate(ordered, 3);
const [baseline, inProcess, overHttp, plainOverHttp] = await alternate(ordered);
report('Ordered tag, 64 callers in process', { value: inProcess, unit: 'IDs/s', baseline, atLeast: 10 });
report('Ordered tag, 64 clients over HTTP, against a plain tag', {
  value: overHttp,
  unit: 'IDs/s',
  baseline: plainOverHttp,
  atLeast: 0.6,
});

// The same, where a write takes as long as on a network disk or with a replica's acknowledgement.
for (const table of ['plain', 'segmint_tags']) {
  await connection.query(`CREATE TRIGGER slow_${table} BEFORE UPDATE ON ${table} FOR EACH ROW DO SLEEP(0.002)`);
}
const [slowBaseline, slowOverHttp] = await alternate([ordered[0], ordered[2]]);
report('Ordered tag over HTTP, with writes of 2 ms', {
  value: slowOverHttp,
  unit: 'IDs/s',
  baseline: slowBaseline,
  atLeast: 10,
});
await connection.query('DROP TRIGGER slow_segmint_tags');
await connection.end();

const everyTag = async (work) => (TAGS * 1000) / (await timeMs(() => inParallel(TAGS, 64, work)));
report('Creating 10,000 tags', {
  value: await everyTag((n) => ids.createTag(`t${n}`, { step: 10_000 })),
  unit: 'tags/s',
});
report('First draw from each, over HTTP', {
  value: await everyTag((n) => node.call('POST', `/v1/tags/t${n}/ids`)),
  unit: 'tags/s',
});
const overTags = (variants) => async () =>
  (await wrk(`${node.url}/v1/tags/t{n}/ids`, { variants, seconds: 1 })).perSecond;
const [many, few] = await alternate([overTags(TAGS), overTags(10)]);
report('HTTP, one ID, over 10,000 tags against 10', { value: many, unit: 'requests/s', baseline: few });
for (const path of ['/v1/tags', '/metrics', '/']) {
  const [value] = await alternate([() => timeMs(() => node.call('GET', path))]);
  report(`GET ${path} with 10,000 tags`, { value, unit: 'ms' });
}
report('Peak memory with 10,000 tags', { value: node.peakMegabytes(), unit: 'MB' });

await Promise.all([node.kill('SIGTERM'), ids.close()]);
await database.stop();
