import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { createClient } from '../../src/client/index.ts';
import { isRising, Ledger } from '../support/ledger.ts';
import { startMysql } from '../support/mysql.ts';
import { ADMIN_TOKEN, startNode } from '../support/node.ts';
import { eventually } from '../support/processes.ts';

t.test('with one of three nodes hung, then one killed, callers see no error and no duplicate', async (t) => {
  const server = await startMysql();
  const databaseUrl = await server.createDatabase();
  const nodes = await Promise.all([0, 1, 2].map(() => startNode(databaseUrl)));
  t.teardown(() => Promise.all([server.stop(), ...nodes.map((node) => node.kill())]));
  await nodes[0].call('PUT', '/v1/tags/order', { step: 100, start: String(2 ** 53 - 50_000) });
  await nodes[0].call('PUT', '/v1/tags/strict', { ordered: true });

  const connect = () => createClient({ urls: nodes.map(({ url }) => url), token: ADMIN_TOKEN });
  const clients = [connect(), connect()];
  const drawers = clients.flatMap((ids) => [
    ['order', () => ids.nextMany('order', 200)],
    ['strict', () => ids.nextMany('strict', 1)],
    ['snowflakes', () => ids.nextSnowflakes(3)],
  ]);
  // A client soon holds minutes of IDs. New ones keep leases coming.
  drawers.push([
    'order',
    async () => {
      const ids = connect();
      return ids.nextMany('order', 10).finally(() => ids.close());
    },
  ]);

  const ledgers = { order: new Ledger(), strict: new Ledger(), snowflakes: new Ledger() };
  const drawn = drawers.map(() => []);
  const errors = [];
  let running = true;
  const load = drawers.map(async ([kind, draw], index) => {
    while (running) {
      const ids = await draw().catch((error) => void errors.push(error));
      if (ids) ledgers[kind].add(ids, String(index));
      if (ids) drawn[index].push(ids[0]);
      await sleep(10);
    }
  });
  async function everyoneDraws(times) {
    const before = drawn.map(({ length }) => length);
    await eventually(() => drawn.every(({ length }, index) => length >= before[index] + times));
  }

  await everyoneDraws(9);
  for (const node of nodes)
    t.ok((await node.metric('segmint_requests_total{route="snowflakes"}')) > 0, 'load is spread');
  nodes[0].child.kill('SIGSTOP');
  await everyoneDraws(5);
  nodes[0].child.kill('SIGCONT');
  await nodes[1].kill();
  await everyoneDraws(9);
  await nodes[2].kill();
  await everyoneDraws(3);
  running = false;
  await Promise.all(load);
  for (const ids of clients) await ids.close();

  t.same(errors, []);
  for (const [kind, ledger] of Object.entries(ledgers)) t.same(ledger.duplicates(), [], `${ledger.count} of ${kind}`);
  for (const [index, [kind]] of drawers.entries()) if (kind === 'strict') t.ok(isRising(drawn[index]));
});
