import { readFileSync, existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { ADMIN_TOKEN, segmint } from '../support/node.ts';
import { eventually } from '../support/processes.ts';
import { bearer, serveHere } from './token-service.ts';

const DRAW = '/v1/tags/order/ids';

t.test('each role may do its own work and no other', async (t) => {
  const node = await serveHere(t, { anonymousIds: true });
  for (const tag of ['order', 'user']) await node.allocator.createTag(tag);
  const make = async (settings) => (await node.tokens.create(settings)).token;
  const callers = [
    ADMIN_TOKEN,
    await make({ role: 'ids' }),
    await make({ role: 'ids', tags: ['ORDER'] }),
    await make({ role: 'data' }),
    undefined,
    'wrong',
  ];
  const expected = {
    'POST /v1/tags/order/ids': [200, 200, 200, 403, 200, 401],
    'POST /v1/tags/Order/ranges': [200, 200, 200, 403, 200, 401],
    'POST /v1/tags/user/ids': [200, 200, 403, 403, 200, 401],
    'POST /v1/tags/user/ranges': [200, 200, 403, 403, 200, 401],
    'POST /v1/tags/absent/ids': [404, 404, 403, 403, 404, 401],
    'POST /v1/snowflakes': [200, 200, 200, 403, 200, 401],
    // There a token that is not ours may be a gateway's own.
    'GET /api/segment/get/user': [200, 200, 403, 403, 200, 200],
    'GET /v1/tags/order': [200, 200, 200, 403, 401, 401],
    'GET /v1/tags/user': [200, 200, 403, 403, 401, 401],
    'GET /v1/tags': [200, 403, 403, 403, 401, 401],
    'PUT /v1/tags/order': [200, 403, 403, 403, 401, 401],
    'POST /v1/tags/order/advance': [400, 403, 403, 403, 401, 401],
  };
  for (const [request, statuses] of Object.entries(expected)) {
    t.same(await Promise.all(callers.map((token) => node.status(token, ...request.split(' ')))), statuses, request);
  }

  const check = (authorization, right) => () => node.service.access.check({ headers: { authorization } }, right);
  const basic = (token) => `Basic ${btoa(`anyone:${token}`)}`;
  t.doesNotThrow(check(`Bearer ${callers[3]}`, 'data'));
  t.throws(check(`Bearer ${callers[1]}`, 'data'), { code: 'SEGMINT_FORBIDDEN' });
  t.throws(check(undefined, 'data'), { code: 'SEGMINT_UNAUTHENTICATED' });
  t.doesNotThrow(check(basic(ADMIN_TOKEN), 'status'));
  t.throws(check(basic(callers[1]), 'status'), { code: 'SEGMINT_FORBIDDEN' });
  t.throws(check(basic(ADMIN_TOKEN), 'admin'), { code: 'SEGMINT_UNAUTHENTICATED' }, 'a browser resends Basic unasked');
});

t.test('a new token works on its first request, and a revoked one stops', async (t) => {
  const node = await serveHere(t);
  await node.allocator.createTag('order');
  const requests = [`POST ${DRAW}`, 'GET /v1/tags/order', 'GET /api/segment/get/order', 'GET /decodeSnowflakeId'];
  for (const request of requests) {
    const { token } = await node.tokens.create({ role: 'ids' });
    t.equal(await node.status(token, ...request.split(' ')), 200, request);
  }
  const { token, id } = await node.tokens.create({ role: 'ids' });
  t.equal(await node.status(token, 'POST', DRAW), 200);
  for (const near of [
    `${ADMIN_TOKEN.slice(0, -1)}!`,
    `${ADMIN_TOKEN}!`,
    token.slice(0, -1),
    `${token}0`,
    token.toUpperCase(),
    id,
  ]) {
    t.equal(await node.status(near, 'POST', DRAW), 401);
  }
  await node.tokens.revoke(id);
  t.ok(await eventually(async () => (await node.status(token, 'POST', DRAW)) === 401, 15_000));
});

t.test('known tokens outlast an outage, and bad ones barely reach the store', async (t) => {
  const node = await serveHere(t);
  await node.allocator.createTag('order');
  const { token } = await node.tokens.create({ role: 'ids' });
  await node.status(token, 'POST', DRAW);

  const { dialect } = node.allocator.store.database;
  const session = dialect.session.bind(dialect);
  let [reads, down] = [0, false];
  dialect.session = (signal, work) =>
    session(signal, (sql) =>
      work({
        change: (...args) => sql.change(...args),
        rows(text, parameters) {
          if (!text.includes('segmint_tokens')) return sql.rows(text, parameters);
          reads++;
          return down ? Promise.reject(new Error('down')) : sql.rows(text, parameters);
        },
      }),
    );

  const startedMs = performance.now();
  const flood = Array.from({ length: 300 }, async (_, index) => {
    await sleep(index * 2);
    return node.call('POST', DRAW, undefined, bearer(`sgm_guess_${index}`));
  });
  const answers = await Promise.all(flood);
  t.same(new Set(answers.map(({ status }) => status)), new Set([401]));
  t.ok(reads <= 2 + (performance.now() - startedMs) / 240, `${reads} reads`);

  down = true;
  await eventually(() => node.logs.some((line) => line.includes('tokens-stale')));
  t.equal(await node.status(token, 'POST', DRAW), 200);
  t.equal(await node.status('sgm_guess', 'POST', DRAW), 401);
  down = false;
  t.notMatch(JSON.stringify([node.logs, answers]), /sgm_/);
});

t.test('the token command', async (t) => {
  const node = await serveHere(t);
  await node.allocator.createTag('order');
  const run = (...args) => segmint(['token', ...args], { SEGMINT_DATABASE_URL: node.databaseUrl });

  const made = await run('create', '--tag', 'Order, user', '--tags', 'cart', '--label', 'shop');
  const token = made.stdout.trim();
  t.equal(await node.status(token, 'POST', DRAW), 200);
  const file = node.databaseUrl.slice('sqlite:'.length);
  for (const path of [file, `${file}-wal`].filter(existsSync)) t.notOk(readFileSync(path).includes(token.slice(-40)));

  const [listed, unknown] = await Promise.all([run('list', '--json'), run('revoke', 'sgm_0_secret')]);
  t.match(JSON.parse(listed.stdout).tokens, [{ role: 'ids', tags: ['order', 'user', 'cart'], label: 'shop' }]);
  t.notMatch(listed.stdout + made.stderr, token);
  t.match(unknown, { code: 1, stderr: /no such token/ });
  t.notMatch(unknown.stderr, 'secret');
  t.equal((await run('revoke', token)).code, 0);
  t.same(await node.tokens.list(), []);

  const refused = [
    { role: 'admin' },
    { role: 'data', tags: ['order'] },
    { role: 'ids', tags: [] },
    { role: 'ids', tags: ['a,b'] },
    { role: 'ids', tags: Array.from({ length: 1000 }, (_, index) => `tag${index}`) },
    { role: 'ids', label: 'two\nlines' },
  ];
  for (const settings of refused) await t.rejects(node.tokens.create(settings), { code: 'SEGMINT_INVALID_ARGUMENT' });
});
