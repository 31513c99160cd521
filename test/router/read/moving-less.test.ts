import t from 'tap';
import { thresholds } from '../../../src/router/plan/select/thresholds.ts';
import { collect, judge } from '../../conformance/judge.ts';
import { openRig } from '../../conformance/rig.ts';
import { isMariaDb } from '../../support/mysql.ts';
import { eventually } from '../../support/processes.ts';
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
    for (const via of ['query', 'execute', 'transaction']) await agrees(t, guarded, sql, via);
    await agrees(t, shop, sql, 'stream');
  }
});

await t.test('a subquery of few rows narrows the table that is compared with it', async (t) => {
  for (const condition of [
    'user_id = (SELECT user_id FROM users ORDER BY name DESC LIMIT 1, 1)',
    '(SELECT shop_id FROM shops WHERE shop_id = 3) = user_id',
    'id = (SELECT shop_id FROM shops WHERE title = 0x00 LIMIT 1)',
    'id IN (SELECT id FROM (SELECT id FROM orders ORDER BY total, id LIMIT 2) t)',
    'id IN (SELECT * FROM (SELECT id AS last FROM orders ORDER BY id DESC LIMIT 2) t)',
  ]) {
    const sql = `SELECT id, total FROM orders WHERE ${condition} ORDER BY id`;
    for (const via of ['query', 'execute', 'transaction']) await agrees(t, guarded, sql, via);
  }
  const several = 'SELECT id FROM orders WHERE user_id = (SELECT user_id FROM users ORDER BY user_id DESC LIMIT 2)';
  await t.rejects(shop.db.query(several), { code: 'ER_SUBQUERY_NO_1_ROW' });
});

await t.test('a join with the first rows of a derived table or a CTE fetches only their matches', async (t) => {
  const first = 'SELECT id FROM orders ORDER BY total DESC, id LIMIT 1, 3';
  for (const sql of [
    `SELECT * FROM orders o JOIN (${first}) page USING (id) ORDER BY id`,
    `SELECT id, note FROM (${first}) page LEFT JOIN orders USING (id) ORDER BY id`,
    `WITH page AS (${first}) SELECT o.id, o.note FROM page JOIN orders o ON o.id = page.id ORDER BY 1`,
    `WITH page AS (${first}) SELECT o.id, o.note FROM page p JOIN orders o ON o.id = p.id ORDER BY 1`,
  ])
    for (const via of ['query', 'execute', 'transaction']) await agrees(t, guarded, sql, via);
  for (const sql of [
    `SELECT id, note FROM orders LEFT JOIN (${first}) page USING (id) ORDER BY id`,
    `SELECT id, note FROM (${first}) page RIGHT JOIN orders USING (id) ORDER BY id`,
  ])
    await agrees(t, shop, sql);

  const deep = 'SELECT user_id FROM users ORDER BY name, user_id LIMIT 9, 2';
  await agrees(t, guarded, `SELECT id, total FROM orders JOIN (${deep}) page USING (user_id) ORDER BY id`);
});

await t.test(
  'a join that is grouped by the key of the table that it is sorted by begins with its first rows',
  async (t) => {
    const joined = 'FROM users u LEFT JOIN orders o ON o.shop_id = u.user_id';
    for (const [plan, sql] of [
      [true, `SELECT u.name, COUNT(o.id) ${joined} GROUP BY u.user_id ORDER BY u.user_id DESC LIMIT 3`],
      [true, `SELECT u.user_id, o.status, SUM(o.total) ${joined} GROUP BY 1, 2 ORDER BY 1, 2 LIMIT 2, 3`],
      [true, `SELECT u.name, MAX(o.total) m ${joined} GROUP BY u.user_id HAVING m > 1 ORDER BY u.name DESC LIMIT 2`],
      [true, `SELECT DISTINCT u.user_id, u.name ${joined} WHERE o.total > 5 OR u.boss > 3 ORDER BY u.name LIMIT 4`],
      [false, `SELECT u.land, COUNT(o.id) ${joined} GROUP BY u.land ORDER BY u.land LIMIT 2`],
      ...(isMariaDb
        ? []
        : [[false, `SELECT u.user_id, COUNT(*) ${joined} GROUP BY 1 WITH ROLLUP ORDER BY u.user_id LIMIT 2`]]),
      [false, `SELECT DISTINCT u.land, COUNT(o.id) > 0 ${joined} GROUP BY u.user_id ORDER BY u.land, 2 LIMIT 3`],
    ]) {
      t.equal((await shop.db.explain(sql)).plan === 'first rows', plan, sql);
      for (const via of ['query', 'execute', 'transaction']) await agrees(t, shop, sql, via);
    }
  },
);

await t.test('a condition around a union chooses the shards of each side', async (t) => {
  const around = (sides, condition = 'who = 3') => `SELECT * FROM (${sides}) feed WHERE ${condition} ORDER BY 1, 2`;
  const orders = 'SELECT id, user_id AS who FROM orders';
  for (const [isOneShard, sql] of [
    [true, around(`${orders} UNION ALL SELECT item_id, user_id FROM items`)],
    [true, around(`(${orders}) UNION (SELECT COUNT(*), user_id FROM items GROUP BY user_id)`, 'feed.who IN (3, 7)')],
    [true, around(`${orders} EXCEPT SELECT order_id, user_id FROM items`)],
    [false, around(`${orders} UNION ALL SELECT user_id, part FROM items`)],
    [false, around(`${orders} UNION ALL SELECT user_id AS who, user_id FROM items`, 'id = 3')],
    [false, around(`${orders} UNION ALL (SELECT item_id, user_id FROM items ORDER BY item_id LIMIT 99)`)],
    [false, around(`${orders} UNION ALL SELECT item_id, user_id FROM items ORDER BY 1, 2 LIMIT 99`)],
    [false, around(`${orders} UNION ALL SELECT COUNT(*) OVER (), user_id FROM items`)],
    [false, around(`${orders} UNION ALL SELECT 1, '3' FROM users`)],
  ]) {
    t.equal((await shop.db.explain(sql)).plan === 'single shard', isOneShard, sql);
    await agrees(t, shop, sql);
  }
});

await t.test('a condition around a set operation compares as its column does', async (t) => {
  const rig = await openShop(t, [servers[0]]);
  const notes = 'SELECT note FROM orders';
  for (const sql of [
    `SELECT COUNT(*) FROM (${notes} UNION ALL SELECT title COLLATE utf8mb4_bin FROM shops) n WHERE note = 'Gift'`,
    `WITH n AS (${notes} EXCEPT ALL SELECT title COLLATE utf8mb4_bin FROM shops) SELECT COUNT(*) FROM n WHERE note = 'Gift'`,
    `SELECT /*+ SET_VAR(optimizer_switch = 'mrr=off') */ COUNT(*) FROM (${notes} UNION ALL SELECT title COLLATE utf8mb4_bin FROM shops) n WHERE note = 'Gift'`,
    `SELECT COUNT(*) FROM (SELECT note FROM (${notes}) o UNION ALL VALUES ${isMariaDb ? '' : 'ROW'}('' COLLATE utf8mb4_bin)) n WHERE note = 'Gift'`,
    `SELECT * FROM (SELECT shop_id, 0 FROM shops EXCEPT SELECT shop_id, COUNT(*) FROM orders GROUP BY shop_id WITH ROLLUP) s WHERE shop_id = 4`,
  ])
    for (const via of ['query', 'execute']) await agrees(t, rig, sql, via);
});

await t.test('a read lists the warnings of each table that it gathers, and those of its text once', async (t) => {
  const connection = await shop.db.getConnection();
  t.teardown(() => connection.release());
  const codesOf = async (sql) => {
    await connection.query(sql);
    return (await connection.query('SHOW WARNINGS'))[0].map(({ Code }) => Code).sort();
  };
  const sides =
    'SELECT title FROM shops WHERE title + 0 = 0 UNION ALL SELECT name FROM users WHERE user_id / 0 IS NULL';
  t.same(await codesOf(sides), [...Array(7).fill(1292), ...Array(30).fill(1365)]);
  t.same(await codesOf("SELECT id FROM orders WHERE note = N'zoo'"), isMariaDb ? [] : [3720]);
});

await t.test('the first rows of a join are found although a key in acceptUnique repeats', async (t) => {
  const connection = await shop.db.getConnection();
  t.teardown(() => connection.release());
  await connection.query('BEGIN');
  const rows = [1, 2, 3, 4].map((user) => [0, user, user, 'new', 1, '2020-01-01']);
  await connection.query('INSERT INTO orders (id, user_id, shop_id, status, total, placed) VALUES ?', [rows]);
  for (const way of ['ASC', 'DESC']) {
    const sql = `SELECT o.id, s.title FROM orders o LEFT JOIN shops s USING (shop_id) ORDER BY o.id, s.title ${way} LIMIT 1`;
    t.strictSame((await connection.query(sql))[0], [{ id: 0, title: way === 'ASC' ? 'shop 1' : 'shop 4' }]);
  }
  await connection.query('ROLLBACK');
});

await t.test('a source gives only the first rows of all its shards', async (t) => {
  // Four shards have 50 rows each for it, and the guard allows 120.
  for (const sql of [
    'SELECT id, note FROM orders ORDER BY note DESC, placed, id LIMIT 45, 5',
    'SELECT COUNT(*) FROM (SELECT 1 FROM orders WHERE total > 1 LIMIT 50) some',
  ])
    for (const via of ['query', 'execute', 'transaction']) await agrees(t, guarded, sql, via);
});

await t.test('a LATERAL table is narrowed like a correlated subquery', { skip: isMariaDb }, async (t) => {
  const top = 'LATERAL (SELECT id FROM orders o WHERE o.user_id = u.user_id ORDER BY total, id LIMIT 2) top';
  const ofOne = `SELECT name, top.id FROM users u, ${top} WHERE u.user_id = 3 ORDER BY 2`;
  t.equal((await guarded.db.explain(ofOne)).plan, 'single shard');
  for (const sql of [
    ofOne,
    `SELECT name, top.id FROM users u LEFT JOIN ${top} ON TRUE WHERE u.name IN ('user 4', 'user 29') ORDER BY 1, 2`,
  ])
    for (const via of ['query', 'execute', 'transaction']) await agrees(t, guarded, sql, via);
  // The RIGHT JOIN hides the inner `u`.
  const hidden = `SELECT MAX(top.id) FROM users u RIGHT JOIN ${top} ON u.user_id = 1`;
  await agrees(t, shop, `SELECT u.name, (${hidden} WHERE u.user_id = 1) FROM users u ORDER BY 1`);
});

await t.test('a shard groups the first distinct rows in their order, which an index may have', async (t) => {
  const sql = `SELECT DISTINCT o.id, o.note, o.placed FROM orders o JOIN items i ON i.order_id = o.id AND i.user_id = o.user_id
    ORDER BY o.placed, o.id LIMIT 5`;
  t.match((await shop.db.explain(sql)).steps[0].sql, 'GROUP BY `o`.`placed`, `o`.`id`, `o`.`note` ORDER BY');
  await agrees(t, shop, sql);
  const keyed = 'SELECT DISTINCT shop_id, land, title FROM shops ORDER BY title LIMIT 2';
  t.match((await shop.db.explain(keyed)).steps[0].sql, 'GROUP BY `shops`.`title`, `shops`.`shop_id` ORDER BY');
  await agrees(t, shop, keyed);
});

await t.test('the LIMIT of a UNION ALL cuts its sides', async (t) => {
  for (const via of ['query', 'execute', 'transaction'])
    await agrees(t, guarded, 'SELECT id > 0 FROM orders UNION ALL SELECT qty > 0 FROM items LIMIT 2, 3', via);
  for (const sql of [
    'SELECT shop_id > 0 FROM shops UNION ALL SELECT id < 0 FROM orders LIMIT 5, 4',
    'SELECT id FROM orders UNION ALL SELECT qty FROM items ORDER BY 1 DESC LIMIT 3',
    'SELECT id > 239 FROM orders UNION SELECT 1 FROM shops WHERE shop_id = 0 UNION ALL SELECT 5 FROM shops LIMIT 3',
  ])
    await agrees(t, shop, sql);
});

await t.test('in a transaction', async (t) => {
  const sent = `SELECT s.title, SUM(o.total * s.shop_id) AS sales FROM orders o JOIN shops s USING (shop_id)
    GROUP BY 1 ORDER BY 1`;
  const folded = `SELECT title, COUNT(id) AS made FROM shops s LEFT JOIN orders o ON o.shop_id = s.shop_id
    GROUP BY 1 ORDER BY 1`;
  const change = (sign, ids) => [
    `UPDATE shops SET title = REVERSE(title) WHERE shop_id IN (${ids})`,
    `UPDATE orders SET total = total ${sign} 1 WHERE id IN (${ids}) OR id - 100 IN (${ids})`,
  ];
  const onAll = async (dbs, sqls) => {
    for (const sql of sqls) await Promise.all(dbs.map((db) => db.query(sql)));
  };
  const pools = [guarded.db, guarded.unsplit];
  const both = await Promise.all(pools.map((pool) => pool.getConnection()));
  t.teardown(() => both.forEach((connection) => connection.destroy()));
  const agree = async (when, sqls = [sent, folded]) => {
    for (const sql of sqls) {
      const [[found], [wanted]] = await Promise.all(both.map((connection) => connection.query(sql)));
      t.same(found, wanted, when);
    }
  };
  for (const level of ['REPEATABLE READ', 'READ COMMITTED', 'READ UNCOMMITTED', 'SERIALIZABLE']) {
    for (const access of ['READ WRITE', 'READ ONLY']) {
      await onAll(both, [`SET TRANSACTION ISOLATION LEVEL ${level}`, `START TRANSACTION ${access}`]);
      await agree(`${level}, ${access}`);
      if (level !== 'SERIALIZABLE') {
        await onAll(pools, change('+', '1, 2'));
        await agree('after a commit of another');
      }
      if (access === 'READ WRITE') {
        await onAll(both, change('-', '3, 4'));
        // Without a snapshot nothing is sent, and the orders are too many for the guard.
        await agree('after its own writes', level === 'READ COMMITTED' ? [folded] : undefined);
      }
      await onAll(both, ['ROLLBACK']);
    }
  }

  await t.test('a table that turns out too large is not sent', async (t) => {
    const { maxLiteralBytes } = thresholds;
    t.teardown(() => void (thresholds.maxLiteralBytes = maxLiteralBytes));
    await shop.db.transaction(async (tx) => {
      const [wanted] = await tx.query(sent);
      // The plan is kept for a while.
      thresholds.maxLiteralBytes = 20;
      t.same((await tx.query(sent))[0], wanted);
      t.same(await collect(tx.stream(sent)), wanted);
    });
  });

  await t.test('sizes are not waited for behind DDL that waits for the transaction', async (t) => {
    const database = shop.databases[0];
    let altering;
    await shop.db.transaction(async (tx) => {
      await tx.query('SELECT COUNT(*) FROM items');
      altering = servers[0].query("ALTER TABLE items_0 COMMENT 'altered'", [], database);
      const waiting = "SELECT 1 FROM information_schema.processlist WHERE state LIKE '%metadata lock'";
      await eventually(async () => (await servers[0].query(waiting)).length > 0);
      const [rows] = await tx.query('SELECT 1 FROM items a JOIN items b ON a.item_id = b.order_id WHERE a.qty > 99');
      t.same(rows, []);
    });
    await altering;
  });
});

await t.test('values that a transaction sends keep their types and collations', async (t) => {
  const odd = {
    'BIGINT UNSIGNED': ['18446744073709551615', '9223372036854775808', 0],
    BIGINT: ['-9223372036854775808', '9007199254740993', -1],
    'DECIMAL(65,30)': [`${'9'.repeat(35)}.${'9'.repeat(30)}`, '-0.1', 0],
    DOUBLE: [1.7976931348623157e308, 5e-324, 0.1 + 0.2],
    'DATETIME(6)': ['9999-12-31 23:59:59.999999', '1000-01-01', '2020-02-29 01:02:03.000004'],
    DATE: ['2020-02-29', '0001-01-01', '9999-12-31'],
    'VARCHAR(20) COLLATE utf8mb4_bin': ['\'"\\u0041\\\0\n\x1a?', '😀\u2028é ', '', 'A'],
    'CHAR(4) COLLATE utf8mb3_general_ci': ['null', 'É', ' a'],
    'VARCHAR(4) COLLATE latin1_general_cs': ['a', 'A', '[1]'],
    // Its rows are not sent after all.
    'VARCHAR(4) COLLATE latin1_swedish_ci': ['é', '€', 'A'],
  };
  const names = Object.keys(odd).map((_, at) => `v${at}`);
  const values = (id) => Object.values(odd).map((some) => some[id] ?? null);
  const fixture = {
    ddl: [
      `CREATE TABLE small (id INT PRIMARY KEY, ${Object.keys(odd).map((type, at) => `v${at} ${type}`)})`,
      'CREATE TABLE large (id INT PRIMARY KEY, small_id INT, word VARCHAR(4) COLLATE utf8mb4_general_ci)',
    ],
    tables: {
      small: { columns: ['id', ...names], rows: [0, 1, 2, 3, 4].map((id) => [id, ...values(id)]) },
      large: { columns: ['id', 'small_id', 'word'], rows: Array.from({ length: 200 }, (_, id) => [id, id % 6, 'a']) },
    },
  };
  const rule = { shardKey: 'id', shards: 2 };
  const rig = await openRig(servers, fixture, { small: rule, large: rule });
  t.teardown(rig.close);
  for (const name of names) {
    const sql = `SELECT s.${name}, SUM(l.id * s.id), SUM(l.word = CONCAT(s.${name})), SUM(l.id * (CONCAT(s.${name}) > 'B')),
      SUM(LENGTH(s.${name}) + l.id)
      FROM large l LEFT JOIN small s ON s.id = l.small_id GROUP BY s.id, s.${name}`;
    t.equal((await rig.db.transaction((tx) => tx.explain(sql))).plan, 'send');
    await agrees(t, rig, sql, 'transaction');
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
  const kept = () =>
    Promise.all(servers.map((server) => server.query("SHOW GLOBAL STATUS LIKE 'Prepared_stmt_count'")));
  const total = async () => (await kept()).reduce((sum, [{ Value }]) => sum + Number(Value), 0);
  const first = await total();
  for (let id = 0; id < 40; id++) await shop.db.execute('SELECT COUNT(*) FROM orders WHERE id > ?', [id]);
  t.ok((await total()) < first + 20, 'and the statements that hold them are not kept');
  await agrees(t, shop, 'SELECT COUNT(*), SUM(id + 0e0) FROM orders');
  t.notSame(await made(), before);
});

await t.test('MIN and MAX look only at the ends of an index', async (t) => {
  for (const sql of [
    'SELECT MIN(id), COALESCE(MAX(id), 0) + 1 FROM orders',
    'SELECT MIN(note), MAX(total), MAX(id + 1) FROM orders WHERE id < 0',
    'SELECT MAX(placed) FROM orders WHERE id < 0 GROUP BY 1 + 1',
    'SELECT MAX(id) FROM orders WHERE id = 7 HAVING MIN(id) > 0',
  ])
    await agrees(t, shop, sql);
  const { steps } = await shop.db.explain('SELECT MAX(id) FROM orders');
  const database = new URL(Object.values(shop.config.sources)[0]).pathname.slice(1);
  const plan = await servers[0].query(`EXPLAIN FORMAT = TRADITIONAL ${steps[0].sql}`, [], database);
  t.same(new Set(plan.map(({ Extra }) => Extra)), new Set(['Select tables optimized away']));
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

await t.test('only the keys that pass a HAVING or a LIMIT narrow a table', async (t) => {
  // There are about 80 groups, and the guard has no room for as many orders.
  const groups = 'SELECT order_id, SUM(qty) AS lots FROM items WHERE item_id <= 100 GROUP BY order_id';
  for (const cut of ['HAVING lots > 99', 'HAVING lots > 4', 'ORDER BY lots DESC, 1 LIMIT 2, 5']) {
    const sql = `SELECT o.note, d.* FROM (${groups} ${cut}) AS d LEFT JOIN orders o ON o.id = d.order_id`;
    for (const via of ['query', 'execute', 'transaction']) await agrees(t, guarded, sql, via);
  }
  for (const sql of [
    'SELECT id FROM orders WHERE id IN (SELECT order_id FROM items GROUP BY order_id, part HAVING SUM(qty) > 7)',
    'SELECT id FROM orders WHERE id IN (SELECT order_id FROM items GROUP BY order_id HAVING SUM(qty) > shop_id + 9)',
    `SELECT order_id FROM items i GROUP BY order_id
      HAVING SUM(qty) > 14 OR EXISTS (SELECT 1 FROM orders o WHERE o.id = i.order_id AND total > 80)`,
  ])
    await agrees(t, shop, sql);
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
