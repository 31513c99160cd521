import { once } from 'node:events';
import { connect } from 'node:net';
import t from 'tap';
import { startRedis } from '../../src/server/redis/start-redis.ts';
import { today, zone } from '../store/numbered-contract.ts';
import { Ledger } from '../support/ledger.ts';
import { ADMIN_TOKEN } from '../support/node.ts';
import { eventually } from '../support/processes.ts';
import { holdLeases, serveHere } from './token-service.ts';

const LOGIN = `AUTH ${ADMIN_TOKEN}`;

async function serveRedis(t, options = {}, listener = {}) {
  const node = await serveHere(t, options);
  await node.allocator.createTag('order');
  const fixed = { host: '127.0.0.1', port: 0, clientTimeoutMs: 60_000, isOverloaded: () => false };
  const server = await startRedis(node.service, { ...fixed, ...listener });
  const sockets = [];
  t.teardown(() => (sockets.forEach((socket) => socket.destroy()), server.close()));

  function dial() {
    const socket = connect(server.port, '127.0.0.1').on('error', () => {});
    sockets.push(socket.setEncoding('utf8'));
    const send = (...commands) => socket.write(commands.map((command) => `${command}\r\n`).join(''));
    return {
      socket,
      send,
      /** For a command whose reply is short. */
      ask: async (command) => (send(command), (await once(socket, 'data'))[0].trim()),
      /** Every line until the node closes the connection. */
      rest: async () => (await socket.toArray()).join('').split('\r\n').slice(0, -1),
    };
  }
  /** Sends the commands at once, hangs up its own side, and gives the replies' lines. */
  function talk(...commands) {
    const caller = dial();
    caller.send(...commands);
    caller.socket.end();
    return caller.rest();
  }
  return { ...node, server, dial, talk };
}

t.test('IDs, in the order of their commands', async (t) => {
  const { allocator, talk, call } = await serveRedis(t, { adminTokens: [] });
  await allocator.createTag('strict', { ordered: true, start: 501 });
  await allocator.createTag('订单', { start: 2n ** 63n - 4n });
  t.same(await talk('INCR order', 'incr strict', 'INCR strict', 'INCR strict', 'INCRBY ORDER 5000', 'INCR order'), [
    ...[':1', ':501', ':502', ':503', ':5001', ':5002'],
  ]);
  t.match(await talk(...Array(5).fill('INCR 订单'), 'PING'), [
    ...[4n, 3n, 2n].map((left) => new RegExp(`^:${2n ** 63n - left}$`)),
    ...[/^-ERR .*订单.*SEGMINT_EXHAUSTED/, /SEGMINT_EXHAUSTED/, '+PONG'],
  ]);
  const [first, second] = (await talk('SNOWFLAKE', 'SNOWFLAKE')).map((line) => BigInt(line.slice(1)));
  t.ok(second > first);
  t.equal(allocator.decodeSnowflake(first).worker, 1023);

  const refusals = {
    'INCR absent': 'no tag "absent"',
    'INCR "no spaces"': 'A tag is',
    INCR: "wrong number of arguments for 'incr'",
    'SET order 1': "unknown command 'SET'",
    '*1\r\n$6\r\na\r\n:1 ': "unknown command 'a  :1 '",
    'CONFIG SET save x': "unknown subcommand 'CONFIG SET'",
    'SELECT 1': 'only database 0',
    ...Object.fromEntries(['0', '-1', '1.5', '100001'].map((n) => [`INCRBY order ${n}`, 'from 1 to 100000'])),
  };
  const lines = await talk(...Object.keys(refusals), 'INCR order');
  t.match(lines, [...Object.values(refusals), ':5003']);
  t.equal(lines.filter((line) => line.startsWith('-ERR ')).length, lines.length - 1);
  t.match((await call('GET', '/metrics')).body, /segmint_requests_total{route="redis"} [1-9]\d/);
});

t.test("INCRBY's IDs are all the caller's, though nodes' blocks alternate", async (t) => {
  const one = await serveRedis(t);
  const other = await serveRedis(t, { databaseUrl: one.databaseUrl });
  const ledger = new Ledger();
  const drawing = [one, other, one, other].map(async (node, index) => {
    const caller = node.dial();
    await caller.ask(LOGIN);
    for (let round = 0; round < 60; round++) {
      const count = 1 + ((round * 7919 + index) % 1500);
      const last = BigInt((await caller.ask(`INCRBY order ${count}`)).slice(1));
      ledger.add(
        Array.from({ length: count }, (_, back) => last - BigInt(back)),
        index,
      );
      ledger.add(
        (await node.allocator.store.tags.lease('order', { needed: 1, wanted: 0 })).ranges.map(({ first }) => first),
        'rival',
      );
      ledger.add(await node.allocator.nextMany('order', 3), 'library');
    }
  });
  await Promise.all(drawing);
  t.same(ledger.duplicates(), [], `${ledger.count} IDs`);
});

t.test('daily and scrambled tags', async (t) => {
  const { allocator, talk } = await serveRedis(t, { adminTokens: [] });
  await allocator.createTag('day', { daily: { digits: 6 } });
  await allocator.createTag('hidden', { scrambled: true, max: 999_999 });
  t.match(await talk('INCR day', 'INCR day', 'INCRBY day 10'), [/^:\d{8}000001$/, /^:\d{8}000002$/, /^:\d{8}000012$/]);
  const lines = await talk('INCRBY hidden 2', 'INCRBY hidden 1', ...Array(600).fill('INCR hidden'));
  t.match(lines.shift(), /^-ERR .*SEGMINT_CONFLICT/);
  t.equal(new Set(lines.filter((line) => /^:\d{1,6}$/.test(line))).size, 601);
});

t.test('what clients send when they connect', async (t) => {
  const { talk } = await serveRedis(t);
  const text = async (...commands) => (await talk(...commands)).join(' ');
  t.match(await text(`HELLO 3 AUTH default ${ADMIN_TOKEN} SETNAME app`, 'CLIENT GETNAME'), /^%7 .* proto :3 .* app$/);
  t.match(await text(LOGIN, 'HELLO', 'CLIENT GETNAME'), /^\+OK \*14 .* proto :2 .* \$-1$/);
  t.match(await text(LOGIN, 'HELLO 4', 'HELLO 3 AUTH x'), /-NOPROTO .* -ERR Syntax/);
  t.equal(
    await text(LOGIN, 'CLIENT SETINFO LIB-NAME x', 'SELECT 0', 'PING a', 'QUIT', 'INCR order'),
    '+OK +OK +OK $1 a +OK',
  );
  t.equal(await text(LOGIN, 'CONFIG GET save', 'CONFIG GET other', 'COMMAND DOCS'), '+OK *2 $4 save $0  *0 *0');
  t.match(await text(LOGIN, 'INFO', 'COMMAND'), /loading:0 .* \*13 \*6 \$4 incr :2 /);
});

t.test('access', async (t) => {
  const node = await serveRedis(t);
  await node.allocator.createTag('other');
  const strangers = ['INCR order', 'INCRBY order 2', 'SNOWFLAKE', 'PING', 'INFO', 'HELLO 3'];
  t.match(await node.talk('AUTH wrong', 'HELLO 3 AUTH a wrong', ...strangers), [
    ...[/^-WRONGPASS/, /^-WRONGPASS/],
    ...strangers.map(() => /^-NOAUTH/),
  ]);
  const data = await node.tokens.create({ role: 'data' });
  t.match(await node.talk(`AUTH ${data.token}`, 'INCR order'), [/^-NOPERM/, /^-NOAUTH/]);

  const { id, token } = await node.tokens.create({ role: 'ids', tags: ['order'] });
  const caller = node.dial();
  t.equal(await caller.ask(`AUTH anyone ${token}`), '+OK');
  t.equal(await caller.ask('INCR Order'), ':1');
  for (const command of ['INCR other', 'INCRBY other 2']) t.match(await caller.ask(command), /^-NOPERM/);
  await node.tokens.revoke(id);
  t.ok(await eventually(async () => (await caller.ask('INCR order')).startsWith('-NOAUTH')), 'revoked while connected');

  const anonymous = await serveRedis(t, { anonymousIds: true });
  t.match(await anonymous.talk('PING', 'INCR order', 'AUTH wrong'), ['+PONG', ':1', /^-WRONGPASS/]);
});

t.test("a browser's request does nothing, even on an open node", async (t) => {
  const node = await serveRedis(t, { adminTokens: [] });
  for (const scheme of ['http', 'https'])
    await t.rejects(
      fetch(`${scheme}://127.0.0.1:${node.server.port}/`, { method: 'POST', body: '\r\nINCR order\r\n' }),
    );
  t.same(await node.talk('AUTH anything', 'INCR order'), ['+OK', ':1']);
});

t.test('a long pipeline may be sent whole before any of it is read', async (t) => {
  const node = await serveRedis(t, { adminTokens: [] });
  const caller = node.dial();
  await new Promise((resolve) => caller.socket.end('INCR order\r\n'.repeat(300_000), resolve));
  const lines = await caller.rest();
  t.equal(lines.length, 300_000);
  t.ok(lines.every((line, index) => line === `:${index + 1}`));
});

t.test('callers that stall stay within the budget, and are cut off', async (t) => {
  const node = await serveRedis(t, { adminTokens: [], budget: { bytes: 2 ** 22 } }, { clientTimeoutMs: 1000 });
  const { budget, connections } = node.service;
  const [idle, halfway, ...deaf] = Array.from({ length: 6 }, node.dial);
  halfway.socket.write('*2\r\n$4\r\nINCR');
  for (const { socket } of deaf) socket.write('COMMAND\r\n'.repeat(200_000));
  let peak = 0;
  const count = budget.count.bind(budget);
  budget.count = (...args) => {
    count(...args);
    peak = Math.max(peak, budget.usedBytes);
  };
  await eventually(() => peak > 0 && connections.size === 1, 30_000);
  t.ok(peak > 2 ** 20 && peak <= budget.limitBytes, `at most ${peak} bytes were in flight`);
  await eventually(() => budget.usedBytes === 0, 5000);
  t.equal(await idle.ask('INCR order'), ':1', 'an idle connection is not a slow one');
});

t.test('overload is refused, and a stop answers what was read', async (t) => {
  let overloaded = true;
  const node = await serveRedis(t, { adminTokens: [] }, { isOverloaded: () => overloaded });
  t.match(await node.talk('INCR order', 'PING'), [/SEGMINT_OVERLOADED/, '+PONG']);
  overloaded = false;
  const release = holdLeases(node);
  const [busy, idle] = [node.dial(), node.dial()];
  await idle.ask('PING');
  busy.send('INCR order', 'INCRBY order 2');
  await eventually(() => node.allocator.segments.known('order')?.figures().waiting);
  const closed = node.server.close();
  t.same(await idle.rest(), []);
  release();
  t.same(await busy.rest(), [':1', ':3']);
  await closed;
});

t.test('daily and scrambled tags answer INCR, and INCRBY where IDs can be consecutive', async (t) => {
  const { allocator, talk } = await serveRedis(t);
  await allocator.createTag('day', { daily: { digits: 4, zone } });
  await allocator.createTag('mix', { scrambled: true });
  t.same(await talk(LOGIN, 'INCR day', 'INCRBY day 500'), ['+OK', `:${today()}0001`, `:${today()}0501`]);
  const [, refusal, ...drawn] = await talk(LOGIN, 'INCRBY mix 2', 'INCR mix', 'INCR mix', 'INCRBY mix 1');
  t.match(refusal, /^-.*scrambled, so its IDs can't be consecutive/);
  const decoded = await Promise.all(drawn.map((line) => allocator.decode('mix', line.slice(1))));
  t.same(decoded, [{ counter: 1n }, { counter: 2n }, { counter: 3n }]);
});
