import { readFileSync } from 'node:fs';
import { startMysql } from '../../test/support/mysql.ts';
import { ADMIN_TOKEN } from '../../test/support/node.ts';
import { launch, need, run } from '../../test/support/processes.ts';
import { startRedisServer } from '../../test/support/redis.ts';
import { median, report } from '../report.ts';
import { startBuiltNode } from '../support/http.ts';

// Both servers ask for a password and run on the first core. redis-benchmark runs on the second.
const database = await startMysql({ durable: true });
const node = await startBuiltNode(await database.createDatabase(), { SEGMINT_REDIS_PORT: '0' });
const onFirstCore = (program, args) => launch('taskset', ['-c', '0', need(program), ...args]);
const redis = await startRedisServer(['--requirepass', ADMIN_TOKEN], onFirstCore);
await node.call('PUT', '/v1/tags/order');

const cpuNanoseconds = ({ child }) => Number(readFileSync(`/proc/${child.pid}/schedstat`, 'utf8').split(' ')[0]);

async function load(server, requests, pipeline) {
  const flags = ['-p', server.redisPort ?? server.port, '-a', ADMIN_TOKEN, '-n', requests, '-P', pipeline, '--csv'];
  const before = cpuNanoseconds(server);
  // It exits with an error at the first error reply.
  const { stdout } = await run('taskset', ['-c', '1', 'redis-benchmark', ...flags.map(String), 'INCR', 'order']);
  const perSecond = Number(/^"INCR order","([\d.]+)"/m.exec(stdout)[1]);
  return { perSecond, nanoseconds: (cpuNanoseconds(server) - before) / requests };
}

for (const [name, requests, pipeline, atLeast] of [
  ['INCR', 200_000, 1, 0.95],
  ['INCR in pipelines of 32', 3_200_000, 32, 0.7],
]) {
  const samples = [[], []];
  for (let round = -1; round < Number(process.env.ROUNDS ?? 7); round++) {
    for (const [side, server] of [node, redis].entries()) {
      const sample = await load(server, requests, pipeline);
      if (round >= 0) samples[side].push(sample);
    }
  }
  const figure = (field) => {
    const [value, baseline] = samples.map((side) => median(side.map((sample) => sample[field])));
    return { value, baseline };
  };
  report(`${name}, against Redis`, { ...figure('perSecond'), unit: 'requests/s', atLeast });
  report(`${name}, the main thread's CPU time`, { ...figure('nanoseconds'), unit: 'ns a request' });
}

await Promise.all([node.kill('SIGTERM'), redis.kill()]);
await database.stop();
