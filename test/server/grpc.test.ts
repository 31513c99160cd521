import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import t from 'tap';
import { listIds } from '../../src/range.ts';
import { serviceDefinition } from '../../src/server/grpc/definition.ts';
import { rememberRequests } from '../../src/server/grpc/known-requests.ts';
import { startGrpc } from '../../src/server/grpc/start-grpc.ts';
import { ADMIN_TOKEN, startNode } from '../support/node.ts';
import { eventually, launch, root, run, scratchFolder } from '../support/processes.ts';
import { dial, frame, readIdLists } from './grpc-wire.ts';
import { bearer, holdLeases, newSqliteUrl, serveHere } from './token-service.ts';

const [OK, INVALID, DEADLINE, NOT_FOUND, DENIED, TOO_LARGE, OUT_OF_RANGE, UNAVAILABLE, UNAUTHENTICATED] = [
  0, 3, 4, 5, 7, 8, 11, 14, 16,
];

const buf = (...args) => launch(join(root, 'node_modules/.bin/buf'), args, { cwd: root }).exited;

/** Calls through buf's client, which is written in Go and learns the messages by reflection. */
async function bufCurl(origin, method, data, flags = ['--http2-prior-knowledge']) {
  const token = ['-H', `authorization: Bearer ${ADMIN_TOKEN}`];
  const { code, stdout, stderr } = await buf(
    'curl',
    '--protocol=grpc',
    ...flags,
    ...token,
    '-d',
    data,
    `${origin}/${method}`,
  );
  if (code !== 0) throw new Error(stderr);
  return JSON.parse(`[${stdout.replaceAll('}\n{', '},{')}]`);
}

async function serveGrpc(t, options = {}) {
  const node = await serveHere(t);
  await node.allocator.createTag('order');
  const server = await startGrpc(node.service, { host: '127.0.0.1', port: 0, ...options });
  t.teardown(() => server.close());
  const figures = () => node.allocator.segments.known('order')?.figures();
  return { ...node, server, figures, ...dial(t, server.port, bearer(ADMIN_TOKEN)) };
}

t.test('the .proto passes its lint', async (t) => {
  t.match(await buf('lint'), { code: 0, stdout: '' });
});

t.test('a real node serves a foreign client by reflection', async (t) => {
  const node = await startNode(newSqliteUrl(), { SEGMINT_GRPC_PORT: '0' });
  t.teardown(() => node.kill());
  await node.call('PUT', '/v1/tags/big', { start: '9007199254740992' });
  const call = (method, data) => bufCurl(`http://127.0.0.1:${node.listening.grpcPort}`, method, data);
  const ids = (method, data) => call(`segmint.v1.IdService/${method}`, data);

  t.same(await ids('Next', '{"tag":"big","count":2}'), [{ ids: ['9007199254740992', '9007199254740993'] }]);
  t.same(await node.ids('big'), [9007199254740994n], 'HTTP draws from the same buffer');
  t.same(await ids('NextRanges', '{"tag":"big","count":5}'), [
    { ranges: [{ first: '9007199254740995', count: 5, increment: 1 }] },
  ]);
  t.same(await ids('Stream', '{"tag":"default"} {"tag":"default","count":2}'), [{ ids: ['1'] }, { ids: ['2', '3'] }]);
  await t.rejects(ids('Next', '{"tag":"big","count":0}'), /invalid_argument/);
  const [snowflakes] = await ids('NextSnowflakes', '{"count":3}');
  t.equal(new Set(snowflakes.ids).size, 3);
  t.match(await node.call('GET', `/v1/snowflakes/${snowflakes.ids[0]}`), { body: { worker: 1023 } });
  t.same(await call('grpc.health.v1.Health/Check', '{}'), [{ status: 'SERVING' }]);
  t.equal(await node.metric('segmint_requests_total{route="grpc_stream"}'), 2);
});

t.test('TLS', async (t) => {
  const [cert, key] = ['cert', 'key'].map((name) => join(scratchFolder(), name));
  const request =
    'req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=node -addext subjectAltName=IP:127.0.0.1';
  await run('openssl', [...request.split(' '), '-out', cert, '-keyout', key]);
  const { server } = await serveGrpc(t, { tls: { cert: readFileSync(cert), key: readFileSync(key) } });
  const origin = `https://127.0.0.1:${server.port}`;
  t.same(await bufCurl(origin, 'segmint.v1.IdService/Next', '{"tag":"order"}', ['--cacert', cert]), [{ ids: ['1'] }]);
  await t.rejects(bufCurl(origin.replace('https', 'http'), 'segmint.v1.IdService/Next', '{}'), 'cleartext is refused');
});

t.test('IDs are encoded exactly at every magnitude', async (t) => {
  const nearCarry = fc
    .tuple(fc.bigInt(1n, 2n ** 31n - 2n), fc.bigInt(-50n, 0n))
    .map(([high, low]) => (high << 32n) + low);
  const first = fc.oneof(
    nearCarry,
    fc.bigInt(0n, 2n ** 62n),
    fc.bigInt(0n, 300n),
    fc.bigInt(2n ** 53n - 60n, 2n ** 53n),
  );
  const range = fc.record({ first, count: fc.integer({ min: 1, max: 60 }), increment: fc.constantFrom(1, 3, 2 ** 25) });
  const roundTrips = (ranges) => {
    const message = serviceDefinition.Next.responseSerialize(ranges);
    const header = Buffer.alloc(5);
    header.writeUInt32BE(message.length, 1);
    return String(readIdLists(Buffer.concat([header, message]))) === String(listIds(ranges));
  };
  t.doesNotThrow(() =>
    fc.assert(fc.property(fc.array(range, { minLength: 1 }), roundTrips), { seed: 5, numRuns: 300 }),
  );
});

t.test('a request is never taken for another that was remembered', async (t) => {
  const decode = rememberRequests(String);
  // Several to each slot, some the start of others, and all in one buffer that is used again.
  const texts = Array.from({ length: 10_000 }, (_, index) => String(index % 5000 || ''));
  const buffer = Buffer.alloc(8);
  t.same(
    texts.filter((text) => decode(buffer.subarray(0, buffer.write(text))) !== text),
    [],
  );
});

t.test('failures have their status, and use no ID', async (t) => {
  let overloaded = false;
  const node = await serveGrpc(t, { isOverloaded: () => overloaded });
  await node.allocator.createTag('tiny', { max: 2 });
  const { token } = await node.tokens.create({ role: 'ids', tags: ['tiny'] });
  const status = async (...args) => (await node.next(...args)).status;

  t.equal(await status('order', 1, bearer(token)), DENIED, 'a token made a moment ago');
  t.equal(await status('', 1, bearer(token)), DENIED);
  t.equal(await status('order', 1, bearer('wrong')), UNAUTHENTICATED);
  t.equal((await dial(t, node.server.port, {}).next('order')).status, UNAUTHENTICATED);
  for (const count of [0, -1, 100_001]) t.equal(await status('order', count), INVALID);
  t.equal(await status('no spaces'), INVALID);
  t.equal(await status('x'.repeat(5000)), TOO_LARGE);
  t.match(await node.next('absent'), { status: NOT_FOUND, metadata: { 'segmint-code': 'SEGMINT_UNKNOWN_TAG' } });
  t.equal(await status('tiny', 3, bearer(token)), OUT_OF_RANGE);
  overloaded = true;
  t.equal(await status('order'), UNAVAILABLE);
  overloaded = false;
  t.match(await node.next('order'), {
    status: OK,
    lists: [[1n]],
  });
  t.equal((await node.next('order', 100_000)).lists[0].at(-1), 100_001n);
  await t.rejects(startGrpc(node.service, { host: '127.0.0.1', port: node.server.port }), /can't listen on 127.0.0.1/);
});

t.test('a call past its deadline leaves the queue', async (t) => {
  const node = await serveGrpc(t);
  const release = holdLeases(node);
  t.equal((await node.next('order', 1, { 'grpc-timeout': '200m' })).status, DEADLINE);
  await eventually(() => node.figures()?.waiting === 0, 5000);
  release();
  t.same((await node.next('order')).lists, [[1n]]);
  t.same(
    node.logs.filter((line) => line.includes('failed')),
    [],
  );
});

t.test('a stream answers in order, up to its first failure', async (t) => {
  const node = await serveGrpc(t);
  await node.allocator.createTag('strict', { ordered: true, start: 501 });
  const whole = node.open('Stream');
  whole.stream.end(Buffer.concat([frame('order'), frame('strict', 2), frame('order'), frame('strict')]));
  t.has(await whole.result(), {
    status: OK,
    metadata: { 'segmint-store': node.allocator.store.id },
    lists: [[1n], [501n, 502n], [2n], [503n]],
  });

  const failing = node.open('Stream');
  failing.stream.write(Buffer.concat([frame('order'), frame('absent'), frame('order')]));
  t.has(await failing.result(), { status: NOT_FOUND, lists: [[3n]] });
  const invalid = node.open('Stream');
  invalid.stream.write(Buffer.concat([frame('order', 0), frame('order')]));
  t.equal((await invalid.result()).status, INVALID);
  t.same((await node.next('order')).lists, [[4n]]);
});

t.test('a caller that stops reading stops being served', async (t) => {
  const node = await serveGrpc(t);
  const [requests, count] = [400, 2000];
  const call = node.open('Stream');
  call.stream.end(Buffer.concat(Array(requests).fill(frame('order', count))));
  await eventually(async () => {
    const before = node.figures().issued;
    await sleep(300);
    return before > 0 && node.figures().issued === before;
  });
  t.ok(node.figures().issued < (requests * count) / 4, `${node.figures().issued} issued`);
  const { status, lists } = await call.result();
  t.equal(status, OK);
  t.equal(lists.length, requests);
  t.ok(lists.flat().every((id, index) => id === BigInt(index + 1)));
});

t.test('revoking a token ends its stream', async (t) => {
  const node = await serveGrpc(t);
  const { id, token } = await node.tokens.create({ role: 'ids' });
  const call = node.open('Stream', bearer(token));
  const asking = setInterval(() => call.stream.write(frame('order')), 20);
  t.teardown(() => clearInterval(asking));
  await eventually(() => node.figures()?.issued > 0);
  await node.tokens.revoke(id);
  t.equal((await call.result()).status, UNAUTHENTICATED);
});

t.test('a call that a proxy forwarded is not the local admin', async (t) => {
  const node = await serveHere(t, { adminTokens: [] });
  await node.allocator.createTag('order');
  const server = await startGrpc(node.service, { host: '127.0.0.1', port: 0 });
  const { next, open } = dial(t, server.port, {});
  t.teardown(() => server.close());
  for (const name of ['x-forwarded-for', 'forwarded', 'x-real-ip', 'x-envoy-internal']) {
    t.equal((await next('order', 1, { [name]: '192.0.2.1' })).status, DENIED, name);
    t.equal((await open('Stream', { [name]: '192.0.2.1' }).result()).status, DENIED);
  }
  t.same((await next('order')).lists, [[1n]]);
});

t.test('connections and streams age out', async (t) => {
  const node = await serveGrpc(t, { maxConnectionAgeMs: 150 });
  const call = node.open('Stream');
  call.stream.write(frame('order'));
  await once(node.session, 'goaway');
  t.has(await call.result(), { status: UNAVAILABLE, lists: [[1n]] });
});

t.test('a drain shows in health, and close answers the calls under way', async (t) => {
  const node = await serveGrpc(t);
  node.service.draining = true;
  const check = () =>
    bufCurl(
      `http://127.0.0.1:${node.server.port}`,
      'grpc.health.v1.Health/Check',
      '{"service":"segmint.v1.IdService"}',
    );
  await eventually(async () => (await check())[0].status === 'NOT_SERVING', 20_000);

  const release = holdLeases(node);
  const [unary, busy, idle] = [node.next('order'), node.open('Stream'), node.open('Stream')];
  busy.stream.write(frame('order'));
  await eventually(() => node.figures()?.waiting === 2);
  const closed = node.server.close();
  t.equal((await idle.result()).status, UNAVAILABLE);
  release();
  t.match(await unary, { status: OK, lists: { length: 1 } });
  t.match(await busy.result(), { status: UNAVAILABLE, lists: { length: 1 } });
  await closed;
});
