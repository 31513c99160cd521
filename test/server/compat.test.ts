import t from 'tap';
import { SegmintError } from '../../src/errors.ts';
import { ADMIN_TOKEN, startNode } from '../support/node.ts';
import { bearer, newSqliteUrl, serveHere } from './token-service.ts';

const FORM = { 'content-type': 'application/x-www-form-urlencoded' };
const TOKEN_ERROR = '{"data":null,"code":5,"message":"token is error"}';

async function send({ url }, path, init = {}) {
  const response = await fetch(url + path, init);
  return { status: response.status, text: await response.text(), ...Object.fromEntries(response.headers) };
}

t.test("Leaf's routes", async (t) => {
  const node = await serveHere(t, { anonymousIds: true });
  await node.allocator.createTag('leaf-test', { start: 2n ** 53n + 1n, max: 2n ** 53n + 5n });
  const path = '/api/segment/get/Leaf-Test';
  t.match(await send(node, path), {
    status: 200,
    text: /^9007199254740993$/,
    'content-type': /^text\/plain/,
    'cache-control': 'no-store',
    'segmint-store': node.allocator.store.id,
  });
  const others = [
    { method: 'POST' },
    { method: 'POST', headers: FORM, body: '' },
    { method: 'PUT', headers: { 'content-type': 'application/json' }, body: '{broken' },
    { method: 'DELETE' },
  ];
  for (const [index, init] of others.entries())
    t.equal((await send(node, path, init)).text, `900719925474099${4 + index}`);

  t.match(await send(node, path), { status: 500, text: 'SEGMINT_EXHAUSTED', 'cache-control': 'no-store' });
  for (const key of ['absent', 'no%20spaces']) t.equal((await send(node, `/api/segment/get/${key}`)).status, 500);
  await node.allocator.createTag('order');
  const headers = bearer('token-of-a-gateway');
  t.equal((await send(node, '/api/segment/get/order', { headers })).text, '1');
  t.equal((await send(node, '/tinyid/id/nextIdSimple?bizType=order', { headers })).text, '2');
  t.equal((await send(node, '/api/snowflake/get/order/', { headers })).status, 200);
  t.equal((await send(node, '/v1/tags/order/ids', { method: 'POST', headers })).status, 401);

  for (const [index, key] of ['order/', 'order.json', 'order;jsessionid=a.b', 'order.json;a=1'].entries())
    t.equal((await send(node, `/api/segment/get/${key}`)).text, String(3 + index), key);
  t.equal((await send(node, '/api/segment/get/order.item')).status, 500, 'a tag not yet made is no extension');
  await node.allocator.createTag('order.item', { start: 70 });
  t.equal((await send(node, '/api/segment/get/order.item')).text, '70');
  for (const [index, name] of ['nextIdSimple/', 'nextIdSimple.do', 'nextIdSimple;a=1'].entries())
    t.equal((await send(node, `/tinyid/id/${name}?bizType=order`)).text, String(7 + index), name);
  t.equal((await send(node, '/tinyid/id/nextIdSimple/?bizType=absent')).text, '');

  const { text: snowflake } = await send(node, '/api/snowflake/get/any%20key');
  t.equal((BigInt(snowflake) >> 12n) & 1023n, 1023n);
  t.match(JSON.parse((await send(node, '/decodeSnowflakeId?snowflakeId=x')).text), { errorMsg: String });
  t.match(await send(node, '/decodeSnowflakeId'), { status: 200, text: 'errorMsg' });
});

t.test("tinyid's routes", async (t) => {
  const node = await serveHere(t);
  await node.allocator.createTag('test', { start: 2, step: 100_000 });
  await node.allocator.createTag('big', { start: 2n ** 62n + 1n });
  await node.allocator.createTag('strict', { ordered: true });
  const { token } = await node.tokens.create({ role: 'ids', tags: ['test', 'big', 'strict', 'absent'] });
  const text = async (route, query, init) => {
    const response = await send(node, `/tinyid/id/${route}?${query}`, init);
    t.match(response, { status: 200, 'cache-control': 'no-store' }, route);
    return response.text;
  };
  const query = `bizType=test&token=${token}`;

  t.equal(await text('nextSegmentIdSimple', query, { method: 'POST', headers: FORM, body: '' }), '1,20001,100001,1,0');
  t.equal(await text('nextId', query), '{"data":[100002],"code":200,"message":""}');
  t.equal(await text('nextIdSimple', `${query}&batchSize=3`), '100003,100004,100005');
  t.equal(await text('nextIdSimple', 'batchSize=2', { method: 'POST', headers: FORM, body: query }), '100006,100007');
  t.equal(await text('nextIdSimple', 'bizType=test&batchSize=', { headers: bearer(token) }), '100008');
  t.equal((await text('nextIdSimple', `${query}&batchSize=2000000`)).split(',').length, 100_000);
  t.equal(
    await text('nextSegmentId', `bizType=big&token=${token}`),
    '{"data":{"currentId":4611686018427387904,"loadingId":4611686018427388104,"maxId":4611686018427388904,' +
      '"delta":1,"remainder":0},"code":200,"message":""}',
  );
  t.match(await text('nextId', `bizType=big&token=${token}`), '[4611686018427388905]');

  for (const refused of ['bizType=test', 'bizType=test&token=x', `bizType=other&token=${token}`, `token=${token}`]) {
    for (const route of ['nextId', 'nextSegmentId']) {
      t.equal(await text(route, refused), TOKEN_ERROR);
      t.equal(await text(`${route}Simple`, refused), '');
    }
  }
  const failure = async (route, more) => JSON.parse(await text(route, `token=${token}&${more}`));
  t.match(await failure('nextId', 'bizType=absent'), { data: null, code: 6, message: 'no tag "absent"' });
  t.match(await failure('nextSegmentId', 'bizType=strict'), { data: null, code: 6, message: 'is ordered' });
  for (const size of ['0', '-1', '1.5', 'x', '1&batchSize=2']) {
    t.match(await failure('nextId', `bizType=strict&batchSize=${size}`), { code: 6, message: 'batchSize' });
  }
  t.same((await failure('nextId', 'bizType=strict')).data, [1], 'a failure used no ID');

  node.allocator.store.tags.lease = () => Promise.reject(new SegmintError('SEGMINT_UNAVAILABLE', 'down'));
  t.match(await failure('nextId', 'bizType=strict'), { code: 6, message: 'down' });
  t.equal((await send(node, '/api/segment/get/strict', { headers: bearer(token) })).status, 500);
});

t.test('an open node serves local programs, but no web page', async (t) => {
  const node = await serveHere(t, { adminTokens: [] });
  await node.allocator.createTag('test');
  const headers = { 'sec-fetch-site': 'cross-site' };
  t.equal((await send(node, '/api/segment/get/test', { headers })).status, 403);
  t.equal((await send(node, '/tinyid/id/nextId?bizType=test&token=any', { headers })).text, TOKEN_ERROR);
  t.equal((await send(node, '/tinyid/id/nextIdSimple?bizType=test&token=any')).text, '1');
});

t.test('a request that a proxy forwarded is not the local admin', async (t) => {
  const [node, anonymous] = await Promise.all(
    [false, true].map((anonymousIds) => serveHere(t, { adminTokens: [], anonymousIds })),
  );
  for (const { allocator } of [node, anonymous]) await allocator.createTag('test');
  const names =
    'X-Forwarded-For Forwarded X-Real-IP X-Forwarded-Host Via True-Client-IP CF-Connecting-IP X-Envoy-Internal';
  for (const name of names.split(' ')) {
    const headers = { [name]: '127.0.0.1' };
    for (const each of [node, anonymous])
      t.equal((await send(each, '/v1/tags/new', { method: 'PUT', headers })).status, 403, name);
    for (const path of ['/segmint', '/v1/tags', '/api/segment/get/test'])
      t.equal((await send(node, path, { headers })).status, 403);
    t.equal((await send(node, '/tinyid/id/nextId?bizType=test&token=any', { headers })).text, TOKEN_ERROR);
    t.equal((await send(anonymous, '/api/segment/get/test', { headers })).status, 200);
  }
  const { token } = await node.tokens.create({ role: 'ids' });
  const headers = { forwarded: 'for=192.0.2.1', ...bearer(token) };
  t.equal((await send(node, '/api/segment/get/test', { headers })).text, '1', 'a stored token keeps its rights');
  t.equal((await send(node, '/v1/tags', { headers })).status, 403);
});

t.test("Leaf's pages", async (t) => {
  const [node, closed] = await Promise.all(
    ['true', 'false'].map((SEGMINT_ANONYMOUS_IDS) => startNode(newSqliteUrl(), { SEGMINT_ANONYMOUS_IDS })),
  );
  t.teardown(() => Promise.all([node.kill(), closed.kill()]));
  await node.call('PUT', '/v1/tags/订单', { step: 2000 });
  await node.ids('订单', 5);
  // Its counter would give away its volume, so neither page has it.
  t.equal((await node.call('PUT', '/v1/tags/hushed', { scrambled: true })).status, 200);
  const rows = async (path) =>
    [...(await send(node, path)).text.matchAll(/<tr>(.*?)<\/tr>/gs)].map(([, row]) =>
      row.replace(/(<.*?>|\s)+/g, ' ').trim(),
    );
  t.same(await rows('/cache'), [
    'name init next pos value0 max0 step0 value1 max1 step1',
    'default false false 0 0 0 0 0 0 0',
    '订单 true false 0 6 2001 1995 0 0 0',
  ]);
  t.same(await rows('/db/'), ['tag max step update', 'default 1 1000', '订单 2001 2000']);
  t.same(await node.ids('订单'), [6n]);
  for (const path of ['/cache', '/db']) {
    t.equal((await send(closed, path)).status, 401);
    t.equal((await closed.call('GET', path)).status, 200);
  }
});

t.test("a real node decodes in its own zone, and never repeats a query's token", async (t) => {
  const node = await startNode(newSqliteUrl(), { TZ: 'Asia/Shanghai' });
  const snowflake = ((1567733700834n - 1288834974657n) << 22n) + (39n << 12n) + 3448n;
  t.same((await node.call('GET', `/decodeSnowflakeId?snowflakeId=${snowflake}`)).body, {
    timestamp: '1567733700834(2019-09-06 09:35:00.834)',
    workerId: '39',
    sequenceId: '3448',
  });
  t.equal((await send(node, '/api/segment/get/default')).status, 401);
  for (const start of ['nextId?bizType=absent&', 'nextId?bizType=default?', 'absent?', '%zz?', 'nextId?bizType=%zz&']) {
    t.notMatch((await send(node, `/tinyid/id/${start}token=${ADMIN_TOKEN}`)).text, ADMIN_TOKEN, start);
  }
  t.notMatch((await send(node, '/metrics')).text + JSON.stringify(await node.kill('SIGTERM')), ADMIN_TOKEN);
});
