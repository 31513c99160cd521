import t from 'tap';
import { Ledger } from '../support/ledger.ts';
import { startMysql } from '../support/mysql.ts';
import { startNode } from '../support/node.ts';
import { eventually } from '../support/processes.ts';
import { startProxy } from '../support/proxy.ts';
import { openAllocator, openStore } from '../support/stores.ts';

const server = await startMysql();
const url = await server.createDatabase('ids');
const proxy = await startProxy(server.port);
const node = await startNode(proxy.url(url));
t.teardown(async () => {
  await node.kill();
  proxy.close();
  await server.stop();
});
const counterOf = async (tag) =>
  BigInt((await server.query('SELECT max_id FROM ids.segmint_tags WHERE tag = ?', [tag]))[0].max_id);

await t.test('64 clients on a cold tag at step 100 see no failure', async (t) => {
  await node.call('PUT', '/v1/tags/cold', { step: 100 });
  const ledger = new Ledger();
  const client = async () => {
    for (let turn = 0; turn < 30; turn++) ledger.add(await node.ids('cold', 1 + (turn % 3) * 50));
  };
  await Promise.all(Array.from({ length: 64 }, client));
  t.same([ledger.count, ledger.duplicates()], [64 * 1530, []]);
});

await t.test('a block whose UPDATE committed but got no reply is abandoned', async (t) => {
  await node.call('PUT', '/v1/tags/unsure', { step: 100 });
  let drops = 3;
  proxy.dropReplyTo = (sent) => /UPDATE segmint_tags SET max_id.*'unsure'/s.test(sent) && drops-- > 0;
  t.same(await node.ids('unsure'), [301n]);
});

await t.test(
  'with the database silent, a node serves what it holds, stays ready, answers 503, and recovers',
  async (t) => {
    await node.call('PUT', '/v1/tags/held', { step: 100 });
    const ledger = new Ledger();
    ledger.add(await node.ids('held'));
    proxy.silent = true;
    ledger.add(await node.ids('held', 99));
    const [refused, unmet] = await Promise.all(
      ['held', 'never-met'].map((tag) => node.call('POST', `/v1/tags/${tag}/ids`)),
    );
    t.match([refused.status, refused.headers.get('retry-after'), refused.body.code], [503, '1', 'SEGMINT_UNAVAILABLE']);
    t.equal(unmet.status, 503, 'not 404: the tag may exist');
    t.equal((await node.call('GET', '/readyz')).status, 200);
    t.equal((await node.snowflakes()).length, 1);
    await eventually(async () => (await node.metric('segmint_store_up')) === 0);

    proxy.silent = false;
    ledger.add(await eventually(() => node.ids('held', 500)));
    t.same(ledger.duplicates(), []);
    t.equal(await node.metric('segmint_rewinds_total'), 0, 'an outage alone skips nothing');
  },
);

await t.test('when only the pooled connections go silent, no call fails', async (t) => {
  const store = await openStore(t, proxy.url(url));
  await Promise.all(Array.from({ length: 8 }, (_, index) => store.tags.put(`pooled${index}`, {})));
  proxy.silenceOpenConnections();
  t.equal((await store.tags.lease('pooled0', { needed: 1, wanted: 0 })).ranges[0].first, 1n);
  proxy.cut();
});

await t.test('a stall of the process past every deadline fails no call', async (t) => {
  const ids = await openAllocator(t, url);
  await ids.createTag('stalled');
  await ids.next('stalled');
  const waiting = ids.nextMany('stalled', 5000);
  // Lets the lease begin, with no turn of the event loop in which it could end.
  for (let turn = 0; turn < 50; turn++) await null;
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 4500);
  t.equal((await waiting).length, 5000);
});

await t.test('nothing is leased from a read-only server, though root could write to it', async (t) => {
  const store = await openStore(t, url);
  await store.tags.put('demoted', {});
  await server.query('SET GLOBAL read_only = 1');
  await t.rejects(store.tags.lease('demoted', { needed: 1, wanted: 0 }), { message: /read-only/ });
  t.equal(await counterOf('demoted'), 1n);
  await server.query('SET GLOBAL read_only = 0');
  t.equal((await store.tags.lease('demoted', { needed: 1, wanted: 0 })).ranges[0].first, 1n);
});

await t.test('concurrent calls for an ordered tag share round trips, and later calls get larger IDs', async (t) => {
  const nodes = [await openAllocator(t, url), await openAllocator(t, url)];
  await nodes[0].createTag('ordered', { ordered: true });
  let [highest, fell] = [0n, 0];
  const client = async (_, index) => {
    for (let turn = 0; turn < 20; turn++) {
      const returned = highest;
      const id = await nodes[index % 2].next('ordered');
      if (id <= returned) fell++;
      if (id > highest) highest = id;
    }
  };
  await Promise.all(Array.from({ length: 64 }, client));
  t.equal(fell, 0);
  t.ok(nodes.every(({ store }) => store.telemetry.leases <= 41));
});

await t.test('on SIGTERM a node answers the request under way, then leaves', async (t) => {
  await node.call('PUT', '/v1/tags/last');
  const leasing = new Promise((resolve) => (proxy.dropReplyTo = (sent) => /'last'/.test(sent) && (resolve(), true)));
  const answer = node.ids('last');
  await leasing;
  const exit = node.kill('SIGTERM');
  await eventually(() => node.logs().some(({ signal }) => signal === 'SIGTERM'));
  proxy.dropReplyTo = () => false;
  t.same([await answer, (await exit).code], [[1n], 0]);
  t.same(await server.query('SELECT node_id FROM ids.segmint_nodes'), []);
});
