import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { dump } from '../support/dump.ts';
import { Ledger } from '../support/ledger.ts';
import { startMysql } from '../support/mysql.ts';
import { startNode } from '../support/node.ts';
import { eventually } from '../support/processes.ts';
import { startProxy } from '../support/proxy.ts';
import { openAllocator, openStore } from '../support/stores.ts';

const server = await startMysql();
t.teardown(() => server.stop());

await t.test('a crash of the database, which may lose commits, skips the counter', async (t) => {
  const url = await server.createDatabase();
  await (await openStore(t, url)).tags.put('order', {});
  await server.restart();
  t.ok((await (await openStore(t, url)).tags.get('order')).counter > 100_000n);
});

await t.test('a dump restored under running nodes', async (t) => {
  const url = await server.createDatabase('live');
  const nodes = await Promise.all([startNode(url), startNode(url)]);
  t.teardown(() => Promise.all(nodes.map((node) => node.kill())));
  await nodes[0].call('PUT', '/v1/tags/order', { step: 100, max: '2147483647' });
  const restore = await dump(server, 'live');
  await nodes[0].call('PUT', '/v1/tags/late');
  const ledger = new Ledger();
  const draw = async (node) => ledger.add(await eventually(() => node.ids('order', 30_000)));
  await nodes[0].ids('late');
  for (const node of [...nodes, ...nodes]) await draw(node);

  await nodes[1].kill();
  await Promise.all([restore(), draw(nodes[0])]);
  nodes[1] = await startNode(url);
  for (let round = 0; round < 12; round++) for (const node of nodes.toReversed()) await draw(node);
  t.same(ledger.duplicates(), []);
  await nodes[1].call('PUT', '/v1/tags/late');
  t.ok((await nodes[1].ids('late'))[0] > 1000n, 'a tag that the dump lacks does not start again');
});

await t.test('an advance straight after a restore waits for a node that the dump lacks', async (t) => {
  const url = await server.createDatabase('advanced');
  const store = await openStore(t, url);
  await store.tags.put('order', {});
  const restore = await dump(server, 'advanced');
  const node = await startNode(url);
  t.teardown(() => node.kill());
  await node.ids('order');
  node.child.kill('SIGSTOP');
  await restore();
  await store.tags.get('order');
  const advanced = store.advance('order', 5_000_000n).then(() => store.nodes.list());
  setTimeout(() => node.child.kill('SIGCONT'), 500);
  t.match(await advanced, [{ id: node.nodeId }]);
  t.ok((await node.ids('order'))[0] >= 5_000_000n);
});

await t.test("a row of Leaf's whose first lease is lost is skipped, but not past an INT", async (t) => {
  const url = await server.createDatabase('leaf');
  await server.query(
    'CREATE TABLE leaf.leaf_alloc (biz_tag VARCHAR(128) PRIMARY KEY, max_id BIGINT, step INT, update_time TIMESTAMP)',
  );
  const first = await openAllocator(t, url, { tagTable: 'leaf' });
  await first.heartbeat.stop();
  await server.query("INSERT INTO leaf.leaf_alloc VALUES ('order', 1, 1000, NOW())");
  const restore = await dump(server, 'leaf');
  t.equal(await first.next('order'), 1n);
  await first.close();
  await restore();
  const id = await (await openAllocator(t, url)).next('order');
  t.ok(id > 1000n && id < 2 ** 31 / 100, `${id}`);
});

await t.test("Leaf's table, restored alone under a node, is skipped past what Leaf's own nodes leased", async (t) => {
  const url = await server.createDatabase('beside');
  await server.query(
    'CREATE TABLE beside.leaf_alloc (biz_tag VARCHAR(128) PRIMARY KEY, max_id BIGINT, step INT, update_time TIMESTAMP)',
  );
  await server.query("INSERT INTO beside.leaf_alloc VALUES ('order', 1, 1000, NOW())");
  const node = await openAllocator(t, url, { tagTable: 'leaf' });
  const restore = await dump(server, 'beside', 'leaf_alloc');
  await server.query('UPDATE beside.leaf_alloc SET max_id = max_id + 50000');
  for (let beats = 0; beats < 3; beats++) await node.heartbeat.beatNow().then(() => sleep(200));
  await restore();
  const id = await node.next('order');
  t.ok(id > 50_000n, `${id}`);

  await server.query('OPTIMIZE TABLE beside.leaf_alloc');
  const skipped = (await node.getTag('order')).counter - id;
  t.ok(skipped < 10_000n, `a rebuild that loses nothing costs ${skipped}`);
});

await t.test(
  'a proxy that flaps between two writable servers repeats no ID, and does not burn the range',
  async (t) => {
    const url = await server.createDatabase('flap');
    const [other, proxy] = await Promise.all([startMysql(), startProxy(server.port)]);
    t.teardown(() => other.stop().then(proxy.close));
    const store = await openStore(t, proxy.url(url));
    await store.tags.put('order', { max: 2n ** 31n - 1n });
    await other.createDatabase('flap');
    await (
      await dump(server, 'flap')
    )(other);

    let flaps = 0;
    const flapping = setInterval(() => proxy.pointAt([other.port, server.port][flaps++ % 2]), 50);
    t.teardown(() => clearInterval(flapping));
    const ledger = new Ledger();
    let highest;
    while (flaps < 100) {
      const lease = await store.tags.lease('order', { needed: 1, wanted: 0 }).catch(() => {});
      if (lease) ledger.addRange((highest = lease.ranges[0].first), lease.ranges[0].count);
    }
    t.same(ledger.duplicates(), []);
    t.ok(highest < 2 ** 31 * 0.05, `reached ${highest}`);
  },
);
