import t from 'tap';
import { thresholds } from '../../../src/router/plan/select/thresholds.ts';
import { judge } from '../../conformance/judge.ts';
import { isMariaDb } from '../../support/mysql.ts';
import { startServers } from '../../support/router.ts';
import { openShop } from './shop.ts';

// The shop's 240 orders get the plans of a large table, and no statement may copy half of them.
thresholds.fewRows = 10;
const servers = await startServers(t, 2);
const [shop, guarded] = await Promise.all([openShop(t, servers), openShop(t, servers, { maxGatheredRows: 120 })]);
for (const [at, server] of servers.entries()) {
  for (const { config } of [shop, guarded]) {
    const database = new URL(Object.values(config.sources)[at]).pathname.slice(1);
    const tables = (await server.query('SHOW TABLES', [], database)).map((row) => Object.values(row)[0]);
    await server.query('ANALYZE TABLE ??', [tables], database);
  }
}

const agrees = async (t, rig, sql, via = 'query') =>
  t.strictSame(await judge(rig, { sql, via }), { verdict: 'right' }, `${via}: ${sql}`);

await t.test('few rows move', async (t) => {
  const latest = 'ORDER BY o.placed DESC, o.id LIMIT';
  for (const [plan, sql] of [
    ['first rows', `SELECT o.id, s.title FROM orders o LEFT JOIN shops s USING (shop_id) ${latest} 5`],
    ['first rows', `SELECT o.id, s.title FROM orders o JOIN shops s ON s.shop_id = o.shop_id + 0 ${latest} 2, 2`],
    [
      'send',
      'SELECT s.title, o.status, SUM(o.total * s.shop_id) FROM orders o JOIN shops s USING (shop_id) GROUP BY 1, 2',
    ],
    ['send', 'SELECT status, COUNT(*) FROM orders WHERE total > (SELECT AVG(total) FROM orders) GROUP BY status'],
    ['gather', 'SELECT title FROM shops s WHERE 40 < (SELECT AVG(total) FROM orders o WHERE o.shop_id = s.shop_id)'],
    [
      'gather',
      'SELECT title, COUNT(id), MAX(total) FROM shops s LEFT JOIN orders o ON o.shop_id = s.shop_id GROUP BY 1',
    ],
    ['merge', 'SELECT id, RANK() OVER (PARTITION BY user_id ORDER BY total) FROM orders ORDER BY id'],
    ['merge', 'SELECT DISTINCT user_id, placed FROM orders'],
    ['combine', 'SELECT YEAR(placed), COUNT(DISTINCT user_id) FROM orders GROUP BY 1'],
    [
      'combine',
      `WITH ranked AS (SELECT *, ROW_NUMBER() OVER w AS nth FROM orders WINDOW w AS (PARTITION BY user_id ORDER BY id))
        SELECT u.land, SUM(r.total) AS sales FROM ranked r JOIN users u USING (user_id) WHERE nth < 9 GROUP BY 1`,
    ],
  ]) {
    t.equal((await guarded.db.explain(sql)).plan, plan, sql);
    for (const via of ['query', 'execute']) await agrees(t, guarded, sql, via);
    for (const via of ['stream', 'transaction']) await agrees(t, shop, sql, via);
  }
});

await t.test('exact sums and counts are finished without a temporary table', async (t) => {
  const made = () => Promise.all(servers.map((server) => server.query("SHOW GLOBAL STATUS LIKE 'Com_create%table'")));
  const before = await made();
  for (const sql of [
    'SELECT COUNT(*), SUM(total), SUM(-id), AVG(total), COUNT(note) / 7 FROM orders',
    'SELECT COUNT(*), SUM(total), AVG(id) FROM orders WHERE id < 0',
    'SELECT SUM(total * 1000000000000000000000000000000.000001) FROM orders WHERE id = 7 HAVING COUNT(*) = 1',
  ])
    for (const via of ['query', 'execute', 'transaction']) await agrees(t, shop, sql, via);
  t.same(await made(), before);
  await agrees(t, shop, 'SELECT COUNT(*), SUM(id + 0e0) FROM orders');
  t.notSame(await made(), before);
});

await t.test('keys narrow a table however many they are', async (t) => {
  const sql = 'SELECT o.id, u.name FROM users u JOIN orders o ON o.id = u.user_id';
  const { steps } = await guarded.db.explain(sql);
  t.match(
    steps.find(({ tables }) => tables.includes('orders_0')),
    { sql: /in batches/, rows: Number },
  );
  for (const via of ['query', 'transaction']) await agrees(t, via === 'query' ? guarded : shop, sql, via);
});

await t.test('NULLs in a copy do not pass an = that stands beside a <=>', async (t) => {
  const both = 'a.note = b.note AND a.id < 20 OR a.note <=> b.note AND b.id < 20';
  await agrees(t, shop, `SELECT COUNT(*), SUM(a.id) FROM orders a RIGHT JOIN orders b ON ${both}`);
  await agrees(
    t,
    shop,
    'SELECT a.id, b.id FROM orders a JOIN orders b ON a.note <=> b.note AND a.note = b.note WHERE a.id < 30',
  );
});

await t.test('keys pass through every side of an OR, and through tables that stay in place', async (t) => {
  const either = `SELECT i.price FROM shops s, items i
    WHERE i.order_id = s.shop_id AND s.land = 'de' OR s.shop_id = i.order_id AND s.title = 'shop 2'`;
  await agrees(t, guarded, either, 'transaction');
  await agrees(t, shop, `${either} OR s.land = 'jp' AND i.part = s.shop_id`, 'transaction');
  const chain = 'parts a JOIN parts b USING (brand) JOIN items i ON i.order_id = b.part';
  await agrees(t, guarded, `SELECT i.price FROM ${chain} WHERE a.part = 3 AND RAND() < 2`);
});

await t.test('a condition that no index serves is tried on a sample', async (t) => {
  const { steps } = await shop.db.explain(
    'SELECT SUM(price / 7) FROM items WHERE qty <> 9 AND part IN (1, 2, 3, 4, 5, 6, 7, 8) AND price <> 0',
  );
  t.ok(steps[0].rows > 150, `${steps[0].rows} rows are expected of a source, which has about 180`);
  const exists = 'SELECT title FROM shops s WHERE EXISTS (SELECT * FROM items WHERE part = s.shop_id AND RAND() < 2)';
  t.notMatch(JSON.stringify(await shop.db.explain(exists)), 'price', 'the star of an EXISTS needs no columns');
  await agrees(t, shop, exists);
});

await t.test('large copies', async (t) => {
  for (const sql of [
    // The finishing source's own rows stay there.
    'SELECT shop_id, SUM(total / 8) FROM orders WHERE total > 20 GROUP BY shop_id',
    // Many items have few keys, and only those orders are sent.
    'SELECT o.status, SUM(i.price * o.total) FROM items i JOIN orders o ON o.id = i.qty GROUP BY 1',
  ])
    for (const via of ['query', 'execute']) await agrees(t, isMariaDb ? shop : guarded, sql, via);
});

await t.test('what only looks as if it could move less', async (t) => {
  for (const sql of [
    // The first rows have no match.
    'SELECT o.id FROM orders o JOIN shops s ON s.shop_id + o.id = 243 + o.shop_id - o.shop_id ORDER BY o.id LIMIT 2',
    'SELECT o.id FROM orders o JOIN users u ON u.user_id = o.id - 6 ORDER BY o.id LIMIT 3',
    'SELECT o.id FROM orders o JOIN users u ON u.user_id = o.id - 100 OR o.id IN (3, 4) AND u.user_id = 1 ORDER BY o.id LIMIT 4',
    // The middle table is shared out among the sources, and the last is narrowed by its keys.
    'SELECT COUNT(*), SUM(c.total) FROM orders a JOIN users b ON b.boss = a.user_id JOIN orders c ON c.id = b.user_id',
    'SELECT COUNT(*) FROM orders a JOIN orders b ON a.shop_id = b.shop_id',
    'SELECT title, COUNT(*) FROM shops s LEFT JOIN orders o ON o.shop_id = s.shop_id AND total > 3 GROUP BY 1',
    'SELECT s.shop_id, SUM(s.shop_id) FROM shops s JOIN orders o USING (shop_id) GROUP BY 1',
    'SELECT status, COUNT(DISTINCT user_id) FROM orders GROUP BY status WITH ROLLUP',
    'SELECT COUNT(DISTINCT user_id), COUNT(DISTINCT shop_id) FROM orders',
    'SELECT id, SUM(total) OVER (PARTITION BY user_id), SUM(total) OVER (ORDER BY id) FROM orders',
    'SELECT COUNT(*) FROM (SELECT DISTINCT shop_id FROM orders) AS d',
    'SELECT q * 3 FROM (SELECT total / 7 AS q FROM orders) AS d',
  ])
    await agrees(t, shop, sql);
});

await t.test('INSERT ... SELECT runs on the shards when each row stays on its own', async (t) => {
  const insert = (key) => `INSERT INTO items SELECT id + 1000, id, ${key}, 1, 1, total FROM orders WHERE total > 1`;
  const sums = `REPLACE INTO users (user_id, name, land) SELECT user_id, MAX(status), 'de' FROM orders GROUP BY user_id`;
  for (const sql of [insert('user_id'), sums]) {
    t.equal((await shop.db.explain(sql)).plan, 'each shard');
    await agrees(t, shop, sql);
  }
  await shop.db.query(insert('id'));
  const [[found]] = await shop.db.query('SELECT item_id FROM items WHERE user_id = 237 OR user_id = 238 LIMIT 1');
  t.ok(found, 'a row with another key goes to its own shard');
});
