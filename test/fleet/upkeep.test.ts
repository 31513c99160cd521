import { setTimeout as sleep } from 'node:timers/promises';
import mysql from 'mysql2/promise';
import t from 'tap';
import { startMysql } from '../support/mysql.ts';
import { startNode } from '../support/node.ts';
import { eventually } from '../support/processes.ts';
import { startProxy } from '../support/proxy.ts';
import { startReplicatedPair } from '../support/replication.ts';
import { openAllocator, openStore } from '../support/stores.ts';

// RESTARTS=100 repeats the restarts for as long as test/allocator/restarts.test.ts does on virtual time.
const RESTARTS = Number(process.env.RESTARTS ?? 1);

const server = await startMysql();
t.teardown(() => server.stop());

/** Each event costs a default tag four blocks, which is logged once, and leaves snowflakes on time. */
async function costsFewBlocks(t, url, events) {
  const nodes = await Promise.all([startNode(url), startNode(url)]);
  t.teardown(() => Promise.all(nodes.map((node) => node.kill())));
  await nodes[0].call('PUT', '/v1/tags/order');
  await nodes[0].call('PUT', '/v1/tags/small', { max: '127' });
  const counterOn = (node) => eventually(async () => Number((await node.call('GET', '/v1/tags/order')).body.counter));
  let counter = 1;
  for (const [name, happen] of events) {
    await happen();
    counter += 4000;
    t.same(await Promise.all(nodes.map(counterOn)), [counter, counter], name);
  }
  const skips = () => nodes.flatMap((node) => node.logs()).filter(({ event }) => event === 'rewind');
  await eventually(() => skips().length >= events.length);
  t.same(
    skips().map(({ reason, tag }) => `${reason} ${tag}`),
    events.map(() => 'vouched order'),
  );
  t.same(await nodes[1].ids('small'), [1n]);
  const joined = await openAllocator(t, url);
  t.ok(
    Math.abs(joined.decodeSnowflake(await joined.nextSnowflake()).time - Date.now()) < 5000,
    'snowflakes keep the time',
  );
}

await t.test('restarts and rebuilds under running nodes', async (t) => {
  const url = await server.createDatabase('upkeep');
  const run = (sql) => [sql, () => server.query(sql, [], 'upkeep')];
  await costsFewBlocks(t, url, [
    ...Array(RESTARTS).fill(['a restart', () => server.restart('SIGTERM')]),
    ['a crash', () => server.restart()],
    run('OPTIMIZE TABLE segmint_store, segmint_tags, segmint_nodes, segmint_workers, segmint_epochs'),
    run('ALTER TABLE segmint_tags ENGINE = InnoDB, ALGORITHM = COPY'),
  ]);
});

await t.test('a planned switchover', async (t) => {
  const { primary, replica, stopReplication, promote, stop } = await startReplicatedPair();
  const proxy = await startProxy(primary.port);
  t.teardown(() => stop().then(proxy.close));
  async function switchOver() {
    await primary.query('SET GLOBAL read_only = 1');
    // Root may write to a read-only server, so this waits for the heartbeats that were under way.
    await sleep(300);
    await stopReplication();
    await promote();
    proxy.pointAt(replica.port);
  }
  await costsFewBlocks(t, proxy.url(await primary.createDatabase()), [['a switchover', switchOver]]);
});

await t.test('a stalled database gets no more connections', async (t) => {
  const url = await server.createDatabase('stalled');
  const tags = ['a', 'b', 'c', 'd', 'e', 'f'];
  const nodes = await Promise.all(Array.from({ length: 5 }, () => openAllocator(t, url)));
  for (const tag of tags) await nodes[0].createTag(tag);
  const locker = await mysql.createConnection(server.url());
  t.teardown(() => locker.end());
  const opened = async () => (await locker.query("SHOW GLOBAL STATUS LIKE 'Connections'"))[0][0].Value;
  await locker.query('FLUSH TABLES WITH READ LOCK');
  await sleep(1300);
  const before = await opened();
  const draws = Promise.all(nodes.flatMap((node) => tags.map((tag) => node.next(tag))));
  await sleep(2200);
  t.equal(await opened(), before);
  const [[{ held }]] = await locker.query(
    "SELECT COUNT(*) AS held FROM information_schema.processlist WHERE db = 'stalled'",
  );
  t.ok(held <= 10, `five nodes hold ${held}`);
  await locker.query('UNLOCK TABLES');
  t.equal((await draws).length, 30);

  await locker.query('BEGIN');
  await locker.query("SELECT * FROM stalled.segmint_tags WHERE tag = 'a' FOR UPDATE");
  const blocked = nodes[0].nextMany('a', 5000);
  t.equal((await nodes[0].nextMany('b', 5000)).length, 5000, "one locked row doesn't stop other tags");
  await locker.query('ROLLBACK');
  await blocked;
});

await t.test('a node whose address leads to another store is not ready', async (t) => {
  const [other, proxy] = await Promise.all([startMysql(), startProxy(server.port)]);
  const node = await startNode(proxy.url(await server.createDatabase('twin')));
  t.teardown(() => Promise.all([node.kill(), other.stop()]).then(proxy.close));
  await openStore(t, await other.createDatabase('twin'));
  const becomes = (status) => eventually(async () => (await node.call('GET', '/readyz')).status === status);
  proxy.pointAt(other.port);
  await becomes(503);
  t.match((await node.call('GET', '/readyz')).body.detail, /no longer leads to the store/);
  proxy.pointAt(server.port);
  t.ok(await becomes(200));
});

await t.test('an advance of one tag of 50,000 reads few rows', async (t) => {
  const url = await server.createDatabase('many');
  const nodes = await Promise.all([openAllocator(t, url), openAllocator(t, url)]);
  await nodes[0].createTag('order');
  const digits =
    '(SELECT 0 n UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION SELECT 8)';
  await server.query(
    `INSERT INTO many.segmint_tags SELECT CONCAT('t', a.n, b.n, c.n, d.n, e.n), 9, 1, 1, 99, 0, 9, 9, 0, 'void'
      FROM ${[...'abcde'].map((name) => `${digits} ${name}`)}`,
  );
  await nodes[1].next('order');
  const rowsRead = async () =>
    (await server.query("SHOW GLOBAL STATUS LIKE 'Handler_read%next'")).reduce(
      (sum, { Value }) => sum + Number(Value),
      0,
    );
  const costs = [];
  for (const to of [5000n, 50_000n]) {
    const before = await rowsRead();
    await nodes[0].advance('order', to);
    costs.push((await rowsRead()) - before);
    t.equal(await nodes[1].next('order'), to);
  }
  // A node that looks between the two writes that announce an advance does read them all, so one of two must do.
  t.ok(Math.min(...costs) < 5000, `${costs} rows`);
});

await t.test("a first start beside Leaf's table must say which counters to use", async (t) => {
  const url = await server.createDatabase('beside');
  await server.query(
    'CREATE TABLE beside.leaf_alloc (biz_tag VARCHAR(128) PRIMARY KEY, max_id BIGINT, step INT, update_time TIMESTAMP)',
  );
  await server.query("INSERT INTO beside.leaf_alloc VALUES ('order', 2140000000, 1000, NOW())");
  await t.rejects(openStore(t, url), { code: 'SEGMINT_BAD_CONFIG', message: /SEGMINT_TAG_TABLE=leaf/ });
  const first = await openAllocator(t, url, { tagTable: 'leaf' });
  t.equal(await first.next('order'), 2_140_000_000n);
  await first.close();
  await server.query('OPTIMIZE TABLE beside.leaf_alloc');
  const id = await (await openAllocator(t, url)).next('order');
  t.ok(id > 2_140_010_000n && id < 2 ** 31, `a skip to ${id} still fits an INT`);
});

for (const [tagTable, create] of Object.entries({
  native: 'DO 0',
  leaf: 'CREATE TABLE leaf_alloc (biz_tag VARCHAR(128) PRIMARY KEY, max_id BIGINT, step INT, update_time TIMESTAMP)',
})) {
  await t.test(`a distant node gets its turns at a busy ordered tag, in the ${tagTable} table`, async (t) => {
    const url = await server.createDatabase(`fair_${tagTable}`);
    await server.query(create, [], `fair_${tagTable}`);
    const proxy = Object.assign(await startProxy(server.port), { delayMs: 10 });
    const [near, far] = await Promise.all([url, proxy.url(url)].map((url) => openAllocator(t, url, { tagTable })));
    t.teardown(() => far.close().then(proxy.close));
    await near.createTag('invoice', { ordered: true });
    let [isBusy, highest] = [true, 0n];
    const rivals = Array.from({ length: 4 }, async () => {
      while (isBusy) highest = await near.next('invoice');
    });
    try {
      for (let turn = 0; turn < 10; turn++) t.ok(highest < (await far.next('invoice')));
      t.equal(far.store.telemetry.leaseRetries, 0);
      t.match(await far.createTag('invoice', { max: 10n ** 9n }), { max: 10n ** 9n });
      t.ok((await far.advance('invoice', 10n ** 8n)).counter >= 10n ** 8n);
    } finally {
      isBusy = false;
      await Promise.all(rivals);
    }
  });
}
