import { once } from 'node:events';
import { connect, Socket } from 'node:net';
import { Readable } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { queryObjects } from 'node:v8';
import { gzipSync } from 'node:zlib';
import t from 'tap';
import { createAllocator } from '../../src/allocator/allocator.ts';
import { Pool } from '../../src/router/backend/pool.ts';
import { SessionSettings } from '../../src/router/backend/session-settings.ts';
import { buildApp } from '../../src/server/app.ts';
import { startGrpc } from '../../src/server/grpc/start-grpc.ts';
import { HttpServer } from '../../src/server/http-server.ts';
import { Budget } from '../../src/server/memory/budget.ts';
import { ClientMemory } from '../../src/server/mysql/client-memory.ts';
import { startService } from '../../src/server/service.ts';
import { dial, frame } from '../server/grpc-wire.ts';
import { bearer, newSqliteUrl } from '../server/token-service.ts';
import { ADMIN_TOKEN, call } from '../support/node.ts';
import { eventually } from '../support/processes.ts';

const MIB = 2 ** 20;
const [OK, RESOURCE_EXHAUSTED, UNAUTHENTICATED] = [0, 8, 16];
const TOKEN = `Authorization: Bearer ${ADMIN_TOKEN}`;
const head = (line, ...headers) => [`${line} HTTP/1.1`, 'Host: localhost', ...headers, '', ''].join('\r\n');
const json = (length) => `Content-Type: application/json\r\nContent-Length: ${length}`;
const BIG_DRAW = '/v1/tags/wide/ids?count=100000';

/** A node whose budget holds three answers of 100,000 IDs. Each test ends by checking that it was kept, and is all back. */
async function serve(t, timing = {}, connectionBytes = undefined) {
  const allocator = await createAllocator({ databaseUrl: newSqliteUrl() });
  await allocator.createTag('wide', { start: 10n ** 18n, step: 100_000_000 });
  await allocator.next('wide');
  const settings = { bytes: 16 * MIB, stallMs: 60_000, ...timing };
  const service = await startService(allocator, { adminTokens: [ADMIN_TOKEN], budget: settings, connectionBytes });
  const app = await buildApp(service, new HttpServer(service, { clientTimeoutMs: 60_000, isOverloaded: () => false }));
  const url = await app.listen({ host: '127.0.0.1', port: 0 });
  const grpc = await startGrpc(service, { host: '127.0.0.1', port: 0 });
  const { budget } = service;
  let peak = 0;
  const count = budget.count.bind(budget);
  budget.count = (...args) => {
    count(...args);
    peak = Math.max(peak, budget.usedBytes);
  };
  const callers = [];
  t.teardown(async () => {
    app.server.closeAllConnections();
    await Promise.all([app.close(), grpc.close()]);
    await service.close();
    await allocator.close();
  });
  return {
    service,
    budget,
    url,
    call: (...args) => call(url, ...args),
    issued: () => allocator.segments.known('wide').figures().issued,
    /** A connection that sends `text` and reads nothing. */
    send(text) {
      const socket = connect(new URL(url).port, '127.0.0.1').on('error', () => {});
      callers.push(socket);
      socket.pause().write(text);
      return socket;
    },
    dial(token = ADMIN_TOKEN) {
      const caller = dial(t, grpc.port, bearer(token));
      callers.push(caller.session);
      return caller;
    },
    async recovers() {
      for (const caller of callers) caller.destroy();
      await eventually(() => budget.claims.size === 0, 10_000);
      t.same([budget.usedBytes, budget.waiting], [0, 0], 'all of the budget is back');
      t.ok(peak <= budget.limitBytes, `at most ${peak} bytes were in flight`);
      t.equal((await call(url, 'POST', BIG_DRAW)).body.ids.length, 100_000);
    },
  };
}

const firstReply = async (socket) => String((await once(socket.resume(), 'data'))[0]);

t.test('a request with no token or route is answered before its body has come', async (t) => {
  const node = await serve(t);
  const statuses = { 'POST /nowhere': 404, 'POST /v1/tags': 404, 'PUT /v1/tags/a': 401, 'POST /v1/tags/a/ids': 401 };
  for (const [line, status] of Object.entries({ ...statuses, 'POST /api/segment/get/a': 401 }))
    t.match(await firstReply(node.send(`${head(line, json(MIB))}{`)), `HTTP/1.1 ${status}`, line);
  t.equal((await node.dial('wrong').open('Next').result()).status, UNAUTHENTICATED);
  t.match(await firstReply(node.send(head('GET /healthz', ...Array(200).fill('a: b')))), 'HTTP/1.1 413');
  await node.recovers();
});

t.test('work that holds most of what it needs does not queue behind those who wait for it', async (t) => {
  let returns = 0;
  const budget = new Budget({ onLargeReturn: () => returns++ });
  const [first, second, third] = [1, 2, 3].map(() => budget.claim(new Socket()));
  first.reserve(90 * MIB);
  const waits = [second.reserve(90 * MIB), third.reserve(MIB)];
  t.equal(budget.waiting, 2, 'a newcomer queues, though it would fit');
  t.equal(first.reserve(MIB), undefined);
  first.close();
  await Promise.all(waits);
  t.equal(returns, 1);
  budget.stop();
});

t.test('long statements whose packets have come all run, one at a time', async (t) => {
  const sql = '1,'.repeat(100_000);
  for (const packets of [[10, 10], [12, 12, 12], Array(30).fill(1)]) {
    const budget = new Budget({ stallMs: 120, waitMs: 2000 });
    let [running, mostRunning] = [0, 0];
    const run = async (mebibytes) => {
      const memory = new ClientMemory(budget, new Socket(), () => {});
      await memory.expect(mebibytes * MIB, false);
      await nextTurn();
      await memory.admit(sql, true);
      mostRunning = Math.max(mostRunning, ++running);
      await nextTurn();
      running--;
      memory.close();
    };
    const outcomes = await Promise.allSettled([...packets, 30].map(run));
    t.same(
      outcomes.filter(({ reason }) => reason),
      [],
      `packets of ${packets} MiB`,
    );
    t.same([mostRunning, budget.usedBytes], [1, 0]);
    budget.stop();
  }
});

t.test('text that takes two bytes a character leaves room for fewer tokens', async (t) => {
  const budget = new Budget();
  const memory = new ClientMemory(budget, new Socket(), () => {});
  const sql = `${'1,'.repeat(540_000)}'${'x'.repeat(18e6)}`;
  t.throws(() => memory.admit(`${sql}€'`, true), { code: 'SEGMINT_TOO_LARGE' });
  await t.resolves(memory.admit(`${sql}é'`, true));
  budget.stop();
});

t.test('of those who wait for what each other hold, only the latest is refused', async (t) => {
  const budget = new Budget({ stallMs: 120, waitMs: 2000 });
  const claims = [1, 2].map(() => budget.claim(new Socket()));
  for (const claim of claims) claim.reserve(30 * MIB);
  const waits = Promise.allSettled(claims.map((claim) => claim.reserve(60 * MIB).finally(() => claim.close())));
  await eventually(() => budget.waiting === 0);
  t.match(await waits, [{ status: 'fulfilled' }, { reason: { code: 'SEGMINT_OVERLOADED' } }]);
  budget.stop();
});

t.test("a source's connection does not keep its first borrower", async (t) => {
  const pool = new Pool(
    { connections: 1, waiting: 1, quietMs: Infinity },
    async () => ({}),
    () => {},
  );
  class Request {
    settings = new SessionSettings(0);
    take = (pooled) => pool.release(pooled);
  }
  pool.ask(new Request());
  await nextTurn();
  t.same([queryObjects(Request), pool.idle.length], [0, 1]);
});

t.test('unread answers on one port hold back large draws on all, which use no ID', async (t) => {
  const node = await serve(t, { waitMs: 200, stallMs: 6000 });
  const grpc = node.dial();
  for (let index = 0; index < 3; index++) grpc.open('Next').stream.end(frame('wide', 100_000));
  await eventually(() => node.issued() > 300_000);
  const [ours, tinyid, unary] = await Promise.all([
    node.call('POST', BIG_DRAW),
    node.call('GET', '/tinyid/id/nextId?bizType=wide&batchSize=100000'),
    grpc.next('wide', 100_000),
  ]);
  for (const refusal of [ours, tinyid]) t.has(refusal, { status: 503, body: { code: 'SEGMINT_OVERLOADED' } });
  t.has(unary, { status: RESOURCE_EXHAUSTED, metadata: { 'segmint-code': 'SEGMINT_OVERLOADED' } });
  t.equal(node.issued(), 300_001);
  t.equal((await node.call('POST', '/v1/tags/wide/ids')).status, 200, 'one ID needs no room');
  t.equal((await grpc.next('wide')).status, OK);
  t.match((await node.call('GET', '/metrics')).body, /^segmint_in_flight_bytes 1\d{7}$/m);
  await node.recovers();
});

t.test('callers that read are all served, in turn', async (t) => {
  const node = await serve(t);
  const [grpc, pipeline] = [node.dial(), node.send(head(`POST ${BIG_DRAW}`, TOKEN).repeat(11))];
  pipeline.write(head(`POST ${BIG_DRAW}`, TOKEN, 'Connection: close'));
  const stream = grpc.open('Stream');
  stream.stream.end(Buffer.concat(Array(4).fill(frame('wide', 50_000))));
  const [chunks, unary, streamed] = await Promise.all([
    pipeline.toArray(),
    grpc.next('wide', 100_000),
    stream.result(),
  ]);
  t.equal(
    Buffer.concat(chunks)
      .toString()
      .match(/200 OK/g).length,
    12,
  );
  t.same([unary.status, streamed.status, streamed.lists.length], [OK, OK, 4]);
  await node.recovers();
});

const stalls = {
  'pipelined draws': (node) => node.send(head(`POST ${BIG_DRAW}`, TOKEN).repeat(400)),
  bodies: (node) => [1, 2].map(() => node.send(`${head('PUT /v1/tags/a', TOKEN, json(MIB - MIB / 4))}{`)),
  'gRPC streams': (node) =>
    [1, 2, 3].map(() =>
      node
        .dial()
        .open('Stream')
        .stream.write(Buffer.concat(Array(50).fill(frame('wide', 100_000)))),
    ),
  'gRPC calls with no message': (node) => {
    const grpc = node.dial();
    for (let index = 0; index < 700; index++) grpc.open('Next');
  },
};
for (const [name, stall] of Object.entries(stalls)) {
  t.test(`stalled ${name} give way to others`, async (t) => {
    const node = await serve(t, { stallMs: 600 });
    stall(node);
    await eventually(() => node.budget.usedBytes > 10 * MIB);
    t.equal((await node.call('POST', BIG_DRAW)).status, 200);
    t.ok(node.issued() < 2e6, `${node.issued()} IDs were drawn`);
    await node.recovers();
  });
}

t.test('streams that hang up in the middle of an answer give everything back', async (t) => {
  const node = await serve(t, { bytes: 64 * MIB });
  const [grpc, requests] = [node.dial(), Buffer.concat(Array(4000).fill(frame('wide', 100_000)))];
  for (let index = 0; index < 60; index++) grpc.open('Stream').stream.write(requests);
  await eventually(() => node.budget.waiting > 0 && node.issued() > 1);
  await node.call('GET', '/healthz');
  await node.recovers();
});

t.test('what swells when it is parsed is counted at that size', async (t) => {
  const node = await serve(t);
  const put = (forget) => node.call('POST', '/v1/tags/wide/advance', { to: 1, forget });
  t.match(await put(Array(300_000).fill({})), { status: 413, body: { detail: /memory/ } });
  t.match(await put(JSON.parse('['.repeat(500) + ']'.repeat(500))), { status: 413, body: { detail: /nest/ } });
  t.equal((await put(['{},"['.repeat(150_000), 1])).status, 400, 'text is not structure');
  const headers = { ...bearer(ADMIN_TOKEN), 'content-type': 'application/json' };
  const body = Readable.from(['{"step"', ':5000}']);
  const chunked = await fetch(`${node.url}/v1/tags/new`, { method: 'PUT', headers, body, duplex: 'half' });
  t.has(await chunked.json(), { step: 5000 });

  const zipped = gzipSync(frame('wide').subarray(5));
  const message = Buffer.concat([Buffer.from([1, 0, 0, 0, zipped.length]), zipped]);
  const [one, many] = [1, 400].map((count) => {
    const opened = node.dial().open('Stream', { 'grpc-encoding': 'gzip' });
    opened.stream.end(Buffer.concat(Array(count).fill(message)));
    return opened.result();
  });
  t.same([(await one).lists.length, (await many).lists.length], [1, 0]);

  const pipelines = [1, 2, 3, 4].map(() => node.send(head('GET /openapi.json').repeat(1400)));
  // A paused socket learns that it was dropped only by writing.
  await eventually(() => pipelines.some((socket) => socket.destroyed || void socket.write('\r\n')), 10_000);
  await node.recovers();
});

t.test('a new connection takes the place of a quiet one', async (t) => {
  const node = await serve(t, {}, 10 * 24 * 1024);
  const busy = node.send('');
  for (let index = 0; index < 30; index++) {
    busy.write(head('GET /healthz'));
    t.match(await firstReply(busy), '200 OK');
    await once(node.send(''), 'connect');
  }
  t.equal(node.service.connections.size, 10);
  await node.recovers();
});
