import { join } from 'node:path';
import t from 'tap';
import { createClient } from '../../src/client/index.ts';
import { startGrpc } from '../../src/server/grpc/start-grpc.ts';
import { dial, frame } from '../server/grpc-wire.ts';
import { bearer, serveHere } from '../server/token-service.ts';
import { today, zone } from '../store/numbered-contract.ts';
import { ADMIN_TOKEN, segmint } from '../support/node.ts';
import { launch, root } from '../support/processes.ts';

const node = await serveHere(t);
const grpc = await startGrpc(node.service, { host: '127.0.0.1', port: 0 });
t.teardown(() => grpc.close());
const daily = { digits: 6, zone };
const cli = (line) => segmint(line.split(' '), { SEGMINT_DATABASE_URL: node.databaseUrl });
const post = async (path) => (await node.call('POST', path)).body;

function openClient(t) {
  const client = createClient({ urls: [node.url], token: ADMIN_TOKEN });
  t.teardown(() => client.close());
  return client;
}

t.test('every way of drawing gives IDs of the tag, each once', async (t) => {
  const { open, next } = dial(t, grpc.port, bearer(ADMIN_TOKEN));
  const client = openClient(t);
  for (const [tag, settings] of Object.entries({
    day: { daily },
    mix: { scrambled: true },
    both: { daily, scrambled: true },
  })) {
    t.match(await node.call('PUT', `/v1/tags/${tag}`, settings), { status: 200, body: settings });
    const stream = open('Stream');
    stream.stream.end(Buffer.concat([frame(tag, 2), frame(tag, 3)]));
    const ids = [
      ...(await post(`/v1/tags/${tag}/ids?count=3`)).ids,
      (await post(`/v1/tags/${tag}/ranges`)).ranges[0].first,
      await post(`/api/segment/get/${tag}`),
      ...(await post(`/tinyid/id/nextIdSimple?bizType=${tag}&batchSize=2`)).split(','),
      ...(await next(tag, 2)).lists.flat(),
      ...(await stream.result()).lists.flat(),
      await client.next(tag),
      ...(await client.nextMany(tag, 25_000)),
    ].map(BigInt);
    t.equal(new Set(ids).size, 25_015, tag);
    const { start, counter } = await node.allocator.getTag(tag);
    const numbering = node.allocator.store.tags.numberingOf(tag);
    const counters = [...ids.slice(0, 20), ids.at(-1)].map((id) => numbering.decode(id).counter);
    t.ok(
      counters.every((value) => value >= start && value < counter),
      'each comes from a leased counter',
    );
    t.equal(
      ids.slice(0, 15).every((id) => id < counter),
      !settings.scrambled,
    );
    t.match(await post(`/tinyid/id/nextSegmentId?bizType=${tag}`), { data: null, message: /can't be held/ });
  }
  await t.rejects(node.allocator.segments.takeRun('mix', 2), { code: 'SEGMINT_CONFLICT', message: /consecutive/ });
  t.match(await node.allocator.segments.takeRun('day', 5000), { count: 5000 });
  t.same(
    (await node.call('GET', '/v1/tags')).body.tags.map(({ tag }) => tag),
    ['both', 'day', 'mix'],
  );

  const { body: metrics } = await node.call('GET', '/metrics');
  t.match(metrics, /used_ratio\{tag="day"\} 0\.0/);
  t.notMatch(metrics, /remaining_ids\{tag="day"/, 'which would alert that the tag runs out within a week');

  const [{ scramble_key: key }] = await node.allocator.store.database.run((sql) =>
    sql.rows("SELECT * FROM segmint_numberings WHERE tag = 'mix'"),
  );
  for (const path of ['/v1/tags', '/v1/tags/mix', '/metrics', '/']) {
    t.notMatch(JSON.stringify([(await node.call('GET', path)).body, node.logs]), key, path);
  }
});

t.test("a day's ranges say when they expire, and tell callers who don't read that to keep none", async (t) => {
  await node.call('PUT', '/v1/tags/brief', { daily: { digits: 3, zone } });
  const lease = await post('/v1/tags/brief/ranges?count=900&needed=2');
  t.match(lease, { ordered: true, day: Number(today()) });
  t.ok(Math.abs(lease.expiresInMs / 3_600_000 - 11.5) < 0.7);
  t.ok(lease.ranges.reduce((sum, { count }) => sum + count, 0) < 70, 'little is granted ahead of need');
  const flags = [
    '--protocol=grpc',
    '--http2-prior-knowledge',
    '-H',
    `authorization: Bearer ${ADMIN_TOKEN}`,
    '-d',
    '{"tag":"brief"}',
  ];
  const method = `http://127.0.0.1:${grpc.port}/segmint.v1.IdService/NextRanges`;
  const { stdout } = await launch(join(root, 'node_modules/.bin/buf'), ['curl', ...flags, method]).exited;
  t.match(JSON.parse(stdout), { ordered: true, expiresInMs: Number });
});

t.test('a client issues from memory until midnight, also when it sleeps through it', async (t) => {
  await node.call('PUT', '/v1/tags/held', { daily });
  const held = await openClient(t).sequence('held');
  t.equal(held.tryNext(), today() * 1_000_000n + 1n);
  const { now } = Date;
  Date.now = () => now() + 13 * 3_600_000;
  const tried = [held.tryNext(), held.tryNextNumber()];
  Date.now = now;
  t.strictSame(tried, [undefined, undefined]);
  t.ok((await held.next()) > today() * 1_000_000n + 100n);
});

t.test('only an admin decodes', async (t) => {
  t.match(await cli(`tag create ticket --daily 4 --zone ${zone} --scrambled`), {
    code: 0,
    stdout: /4 digits, Etc.*true/,
  });
  const id = (await cli('next ticket')).stdout.trim();
  const counter = `${today()}0001`;
  t.match(await cli(`tag decode ticket ${id}`), { code: 0, stdout: `${counter}\n` });
  const date = String(today()).replace(/(....)(..)(..)/, '$1-$2-$3');
  t.same((await node.call('GET', `/v1/tags/ticket/ids/${id}`)).body, { counter, date, number: 1 });
  const { token } = await node.tokens.create({ role: 'ids' });
  t.equal(await node.status(token, 'POST', '/v1/tags/ticket/ids'), 200);
  t.equal(await node.status(token, 'GET', `/v1/tags/ticket/ids/${id}`), 403);
  t.match(await cli('tag create zoned --zone UTC'), { code: 1, stderr: /--zone needs --daily/ });
});
