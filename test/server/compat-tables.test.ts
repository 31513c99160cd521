import { setTimeout as sleep } from 'node:timers/promises';
import mysql from 'mysql2/promise';
import t from 'tap';
import { createAllocator } from '../../src/allocator/allocator.ts';
import { listIds } from '../../src/range.ts';
import { Ledger } from '../support/ledger.ts';
import { startMysql } from '../support/mysql.ts';
import { eventually } from '../support/processes.ts';
import { serveHere } from './token-service.ts';

const LEAF_TABLE = `CREATE TABLE leaf_alloc (
  biz_tag VARCHAR(128) NOT NULL DEFAULT '' PRIMARY KEY, max_id BIGINT NOT NULL DEFAULT 1, step INT NOT NULL,
  description VARCHAR(256), update_time TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP)`;
const TIMES = ['create_time', 'update_time'].map((name) => `${name} TIMESTAMP NOT NULL DEFAULT '2010-01-01'`).join();
const TINYID_TABLES = `CREATE TABLE tiny_id_info (
  id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, biz_type VARCHAR(63) NOT NULL DEFAULT '' UNIQUE,
  begin_id BIGINT NOT NULL DEFAULT 0, max_id BIGINT NOT NULL DEFAULT 0, step INT DEFAULT 0, delta INT NOT NULL DEFAULT 1,
  remainder INT NOT NULL DEFAULT 0, ${TIMES}, version BIGINT NOT NULL DEFAULT 0) CHARSET = utf8;
CREATE TABLE tiny_id_token (
  id INT UNSIGNED AUTO_INCREMENT PRIMARY KEY, token VARCHAR(255) NOT NULL DEFAULT '',
  biz_type VARCHAR(63) NOT NULL DEFAULT '', remark VARCHAR(255) NOT NULL DEFAULT '', ${TIMES}) CHARSET = utf8`;

const server = await startMysql();
t.teardown(() => server.stop());
t.jobs = 2;

async function openSystem(t, tagTable, schema, name = tagTable) {
  const databaseUrl = await server.createDatabase(name);
  const query = (sql, params) => server.query(sql, params, name);
  await query(schema);
  const connection = await mysql.createConnection({
    uri: databaseUrl,
    supportBigNumbers: true,
    bigNumberStrings: true,
  });
  t.teardown(() => connection.end());
  const rival = async (sql, params) => (await connection.query(sql, params))[0];
  return { options: { databaseUrl, tagTable }, query, rival };
}

/** What a Leaf node does for a block: add, then read back, in one transaction. */
async function leafBlock(rival, key) {
  await rival('BEGIN');
  await rival('UPDATE leaf_alloc SET max_id = max_id + step WHERE biz_tag = ?', [key]);
  const [{ max_id: end, step }] = await rival('SELECT max_id, step FROM leaf_alloc WHERE biz_tag = ?', [key]);
  await rival('COMMIT');
  return listIds([{ first: BigInt(end) - BigInt(step), count: step, increment: 1 }]);
}

/** What tinyid's nodes and its client issue from a segment. */
function segmentIds([currentId, , maxId, delta, remainder]) {
  const span = listIds([{ first: currentId + 1n, count: Number(maxId - currentId), increment: 1 }]);
  return span.filter((id) => id % delta === remainder);
}

/** What a tinyid node does for a block. It has none if another writer came first. */
async function tinyidBlock(rival, key) {
  const [row] = await rival('SELECT * FROM tiny_id_info WHERE biz_type = ?', [key]);
  const [old, next] = [BigInt(row.max_id), BigInt(row.max_id) + BigInt(row.step)];
  const { affectedRows } = await rival(
    `UPDATE tiny_id_info SET max_id = ?, update_time = NOW(), version = version + 1
      WHERE id = ? AND max_id = ? AND version = ? AND biz_type = ?`,
    [next, row.id, old, BigInt(row.version), key],
  );
  return affectedRows ? segmentIds([old, old, next, BigInt(row.delta), BigInt(row.remainder)]) : [];
}

/** Runs every drawer until each has drawn `rounds` times, and checks all that they got. */
async function race(t, drawers, rounds = 25) {
  const ledger = new Ledger();
  const wins = Object.fromEntries(Object.keys(drawers).map((name) => [name, 0]));
  const all = [];
  const drawing = Object.entries(drawers).map(async ([name, draw]) => {
    while (Math.min(...Object.values(wins)) < rounds) {
      const ids = await draw();
      ledger.add(ids, name);
      all.push(ids);
      if (ids.length > 0) wins[name]++;
      await sleep(Math.random() * 20);
    }
  });
  await Promise.all(drawing);
  t.same(ledger.duplicates(), [], `${ledger.count} IDs`);
  return all.flat();
}

/** Draws all that the node holds and one more, so that each call leases, and block boundaries are issued. */
const drainer = (allocator, tag) => async () => {
  const { held } = allocator.segments.known(tag)?.figures() ?? { held: 0 };
  return allocator.nextMany(tag, Math.min(held + 1, 2000));
};

/** Leases straight from the store, the least that it grants, so that each call meets the rival on the row. */
const leaser = (allocator, tag) => async () =>
  listIds((await allocator.store.tags.lease(tag, { needed: 1, wanted: 0 })).ranges);

const text = async ({ url }, path) => (await fetch(url + path)).text();

t.test("on Leaf's table", async (t) => {
  const { options, query, rival } = await openSystem(t, 'leaf', LEAF_TABLE);
  const add = (key, maxId, step) =>
    query('INSERT INTO leaf_alloc (biz_tag, max_id, step) VALUES (?, ?, ?)', [key, maxId, step]);
  await add('Order', 1, 2000);
  const columns = await query('SHOW CREATE TABLE leaf_alloc');
  const node = await serveHere(t, { ...options, anonymousIds: true });

  t.equal((await leafBlock(rival, 'Order')).at(-1), 2000n);
  t.equal(await text(node, '/api/segment/get/Order'), '2001', 'it starts where Leaf stopped');
  t.match(await query('SELECT max_id, step FROM leaf_alloc'), [{ max_id: '4001', step: 2000 }]);
  t.equal((await leafBlock(rival, 'order'))[0], 4001n, 'and Leaf where it stopped');

  await add('added', 2n ** 53n - 3000n, 100);
  const other = await createAllocator({ databaseUrl: options.databaseUrl });
  await race(t, {
    leaf: () => leafBlock(rival, 'added'),
    leaser: leaser(other, 'added'),
    node: drainer(node.allocator, 'added'),
  });
  await other.close();

  await node.allocator.createTag('made', { start: 7, step: 100 });
  t.equal((await leafBlock(rival, 'made'))[0], 7n, 'a tag made here works in Leaf');
  await node.allocator.advance('made', 5000);
  t.equal((await leafBlock(rival, 'made'))[0], 5000n);
  t.same(await query('SHOW CREATE TABLE leaf_alloc'), columns);
  t.notMatch(node.logs.join(), 'skipped', "a rival's leases are not taken for a rewind");

  await query("UPDATE leaf_alloc SET max_id = 1 WHERE biz_tag = 'Order'");
  t.ok((await leaser(node.allocator, 'order')())[0] > 6000n, 'a counter that is set back skips forward');
});

t.test("keys of every kind on Leaf's table", async (t) => {
  const { options, query } = await openSystem(t, 'leaf', `${LEAF_TABLE} CHARSET = utf8mb3`, 'scripts');
  const keys = ['订单', 'Заказ', 'Café', 'pay.v1', 'user', 'both', 'both.x'];
  await query('INSERT INTO leaf_alloc (biz_tag, max_id, step) VALUES ?', [
    keys.map((key, at) => [key, (at + 1) * 1e4, 100]),
  ]);
  const node = await serveHere(t, { ...options, anonymousIds: true });
  const get = (key) => text(node, `/api/segment/get/${key}`);
  const answers = { 订单: 10_000, заказ: 20_000, ЗАКАЗ: 20_001, Café: 30_000, 'CAFE\u0301': 30_001 };
  Object.assign(answers, { 'pay.v1': 40_000, 'pay.v1/': 40_001, 'pay.v1.json': 40_002, 'user.any': 50_000 });
  Object.assign(answers, { both: 60_000, 'both.x/': 70_000 });
  for (const [key, id] of Object.entries(answers)) t.equal(await get(key), String(id), key);
  t.match(await get('both.x'), /SEGMINT_CONFLICT.*both\.x\//, 'Leaf takes it for one row and Segmint for another');
  for (const key of ['cafe', 'cafè', '😀']) t.match(await get(key), 'SEGMINT_UNKNOWN_TAG', key);
  await t.rejects(node.allocator.createTag('cafe'), 'the table takes it for the same key');
  t.match(await get('cafe'), 'SEGMINT_UNKNOWN_TAG');
  t.equal(await get('café'), '30002');
});

t.test("on tinyid's table", async (t) => {
  const { options, query, rival } = await openSystem(t, 'tinyid', TINYID_TABLES);
  const add = (...row) =>
    query(
      `INSERT INTO tiny_id_info (biz_type, max_id, step, delta, remainder) VALUES (?, ?, ?, ?, ?);
      INSERT INTO tiny_id_token (token, biz_type) VALUES ('shared', ?)`,
      [...row, row[0]],
    );
  await add('test', 1, 100_000, 1, 0);
  await add('Odd', 1, 100_000, 2, 1);
  await query("INSERT INTO tiny_id_token (token, biz_type) VALUES ('', 'test')");
  const columns = await query('SHOW COLUMNS FROM tiny_id_info');
  const node = await serveHere(t, options);
  const ask = (route, key, more = 'token=shared') => text(node, `/tinyid/id/${route}Simple?bizType=${key}&${more}`);

  t.equal(await ask('nextId', 'test'), '2');
  t.match(await query("SELECT * FROM tiny_id_info WHERE biz_type = 'test'"), [{ max_id: '100001', version: '1' }]);
  t.equal((await tinyidBlock(rival, 'test'))[0], 100_002n, 'tinyid starts where it stopped');
  t.equal(await ask('nextSegmentId', 'Odd'), '1,20001,100001,2,1');
  t.equal(await ask('nextId', 'odd', 'token=shared&batchSize=3'), '100003,100005,100007');

  await t.rejects(node.allocator.segments.takeConsecutive('odd', 2), { code: 'SEGMINT_CONFLICT' });
  t.equal(await ask('nextId', 'odd'), '100009', 'a refused run uses no ID');

  await add('long', 0, 2_000_000, 3, 1);
  await eventually(() => ask('nextId', 'long'));
  for (const key of ['long', 'test', 'long', 'test']) {
    await ask('nextId', key, 'token=shared&batchSize=50000');
    await tinyidBlock(rival, 'test');
    const [currentId, , maxId] = (await ask('nextSegmentId', key)).split(',').map(Number);
    t.equal(maxId - currentId, key === 'long' ? 2_000_001 : 100_000, 'a segment spans the whole step');
  }

  for (const [key, maxId, delta, remainder] of [
    ['plain', 0n, 1n, 0n],
    ['third', 2n ** 53n - 3000n, 3n, 2n],
  ]) {
    await add(key, maxId, 100, delta, remainder);
    await eventually(() => ask('nextId', key));
    const ids = await race(t, {
      tinyid: () => tinyidBlock(rival, key),
      leaser: leaser(node.allocator, key),
      node: drainer(node.allocator, key),
      segments: async () => segmentIds((await ask('nextSegmentId', key)).split(',').map(BigInt)),
    });
    t.ok(ids.every((id) => id > maxId && id % delta === remainder));
  }
  t.notMatch(node.logs.join(), 'skipped', "a rival's leases are not taken for a rewind");

  await node.allocator.createTag('made', { start: 7, step: 100 });
  t.equal((await tinyidBlock(rival, 'made'))[0], 7n, 'a tag made here works in tinyid');
  t.same(await query('SHOW COLUMNS FROM tiny_id_info'), columns);

  t.equal(await ask('nextId', 'made'), '', 'a token is for its own rows');
  t.equal(await ask('nextId', 'test', 'token=SHARED'), '');
  await t.rejects(async () => node.service.access.admitToken('', 'ids', 'test'), { code: 'SEGMINT_UNAUTHENTICATED' });
  t.equal(await node.status('shared', 'POST', '/v1/tags/test/ids'), 200);
  t.equal(await node.status('shared', 'PUT', '/v1/tags/test'), 403);
  await query("INSERT INTO tiny_id_token (token, biz_type) VALUES ('fresh', 'made')");
  t.equal(await ask('nextId', 'made', 'token=fresh'), '107', 'a token added by SQL works at once');
  await query("DELETE FROM tiny_id_token WHERE token = 'fresh'");
  t.ok(await eventually(async () => (await ask('nextId', 'made', 'token=fresh')) === '', 15_000));

  const open = await serveHere(t, { ...options, adminTokens: [] });
  t.equal(await text(open, '/tinyid/id/nextIdSimple?bizType=test&token=wrong'), '');
  t.match(await text(open, '/tinyid/id/nextIdSimple?bizType=test&token=shared'), /^\d+$/);
});
