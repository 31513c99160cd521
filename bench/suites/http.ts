import { startMysql } from '../../test/support/mysql.ts';
import { median, report } from '../report.ts';
import { startBareFastify, startBuiltNode, wrk } from '../support/http.ts';

const database = await startMysql({ durable: true });
const [node, bare] = await Promise.all([startBuiltNode(await database.createDatabase()), startBareFastify()]);
await node.call('PUT', '/v1/tags/order');
await node.call('PUT', '/v1/tags/daily', { daily: { digits: 10 } });
await node.call('PUT', '/v1/tags/scrambled', { scrambled: true });

/** Warms both, then loads them in turn. Gives the medians of ours and of the baseline, by default bare Fastify. */
async function compare(path, options = {}, rounds = 5, baselineUrl = bare.url + path) {
  const samples = [[], []];
  for (let round = -1; round < rounds; round++) {
    for (const [side, url] of [node.url + path, baselineUrl].entries()) {
      const sample = await wrk(url, { seconds: 1, ...options });
      if (round >= 0) samples[side].push(sample);
    }
  }
  const figure = (name) => ({
    value: median(samples[0].map((s) => s[name])),
    baseline: median(samples[1].map((s) => s[name])),
  });
  return { rate: { ...figure('perSecond'), unit: 'requests/s' }, p99: { ...figure('p99Ms'), unit: 'ms' } };
}

const single = await compare('/v1/tags/order/ids', {}, 7);
report('HTTP, one ID', { ...single.rate, atLeast: 0.9 });
report('HTTP, one ID, p99', { ...single.p99, atMost: 1.5 });
report('HTTP, one snowflake', { ...(await compare('/v1/snowflakes', {}, 7)).rate, atLeast: 0.9 });
report('HTTP, 1,000 IDs', { ...(await compare('/v1/tags/order/ids?count=1000', {}, 3)).rate, atLeast: 1 });
report('Peak memory under those loads', { value: node.peakMegabytes(), unit: 'MB', atMost: 128 });
report('Peak memory of bare Fastify', { value: bare.peakMegabytes(), unit: 'MB' });

for (const [tag, atLeast] of Object.entries({ daily: 0.95, scrambled: 0.8 })) {
  const { rate } = await compare(`/v1/tags/${tag}/ids`, {}, 7, `${node.url}/v1/tags/order/ids`);
  report(`HTTP, one ${tag} ID, against a plain tag`, { ...rate, atLeast });
}

const large = await compare('/v1/tags/order/ids?count=100000', { connections: 8 }, 3);
report('HTTP, 100,000 IDs', { ...large.rate, atLeast: 1 });
report(
  'HTTP, one ID, 1,000 connections',
  (await compare('/v1/tags/order/ids', { connections: 1000, seconds: 2 }, 2)).rate,
);

await Promise.all([node.kill('SIGTERM'), bare.kill()]);
await database.stop();
