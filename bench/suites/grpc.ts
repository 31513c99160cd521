import { writeFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { dial, frame } from '../../test/server/grpc-wire.ts';
import { startMysql } from '../../test/support/mysql.ts';
import { ADMIN_TOKEN } from '../../test/support/node.ts';
import { run, scratchFolder } from '../../test/support/processes.ts';
import { alternate, report } from '../report.ts';
import { startBuiltNode, startServer } from '../support/http.ts';

const CALLERS = 64;
/** Over one connection the load and the server would take turns, each idle half the time. */
const CONNECTIONS = 4;
const authorization = `Bearer ${ADMIN_TOKEN}`;

const database = await startMysql({ durable: true });
const [node, bare] = await Promise.all([
  startBuiltNode(await database.createDatabase(), { SEGMINT_GRPC_PORT: '0' }),
  startServer('bench/baselines/grpc.js'),
]);
await node.call('PUT', '/v1/tags/order');

async function unary({ grpcPort }, count) {
  const body = join(scratchFolder(), 'request');
  writeFileSync(body, frame('order', count));
  const headers = ['content-type: application/grpc', 'te: trailers', `authorization: ${authorization}`];
  const flags = [
    '-D1',
    `-c${CONNECTIONS}`,
    `-m${CALLERS / CONNECTIONS}`,
    '-d',
    body,
    ...headers.flatMap((header) => ['-H', header]),
  ];
  const url = `http://127.0.0.1:${grpcPort}/segmint.v1.IdService/Next`;
  const { stdout } = await run('taskset', ['-c', '1', 'h2load', ...flags, url]);
  return Number(/([\d.]+) req\/s/.exec(stdout)[1]);
}

/** Each stream sends its next request when the last is answered. */
async function streaming({ grpcPort }) {
  const connections = Array.from({ length: CONNECTIONS }, () => dial({ teardown() {} }, grpcPort, { authorization }));
  const request = frame('order');
  let [answers, running] = [0, true];
  const calls = Array.from({ length: CALLERS }, (_, index) => connections[index % CONNECTIONS].open('Stream').stream);
  for (const call of calls) call.on('data', () => running && ++answers && call.write(request)).write(request);
  const startedMs = performance.now();
  await sleep(1000);
  running = false;
  for (const { session } of connections) session.destroy();
  return (answers * 1000) / (performance.now() - startedMs);
}

async function compare(name, load, rounds, target) {
  const sides = [node, bare].map((server) => () => load(server));
  await alternate(sides, 2);
  const [value, baseline] = await alternate(sides, rounds);
  report(name, { value, baseline, unit: 'requests/s', ...target });
}

await compare('gRPC, unary, one ID', unary, 7, { atLeast: 0.9 });
// This process is the streams' load, so it keeps off the servers' core as h2load does.
const pinTo = (cores) => run('taskset', ['--all-tasks', '--cpu-list', '--pid', cores, String(process.pid)]);
await pinTo('1');
await compare(`gRPC, ${CALLERS} streams, one ID`, streaming, 11, { atLeast: 0.9 });
await pinTo(`0-${cpus().length - 1}`);
await compare('gRPC, unary, 1,000 IDs', (server) => unary(server, 1000), 3);
// To h2load a failed call is a 200 like any other.
const failures = /^segmint_request_failures_total.* [1-9]\d*$/m.exec((await node.call('GET', '/metrics')).body);
if (failures) throw new Error(`Calls failed: ${failures[0]}`);

await Promise.all([node.kill('SIGTERM'), bare.kill()]);
await database.stop();
