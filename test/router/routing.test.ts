import t from 'tap';
import { openRouter, openUnsplit, refusal, startServers } from '../support/router.ts';

const servers = await startServers(t);
const orders = { shardKey: 'user_id', shards: 4, id: { column: 'order_id', tag: 'order' } };
const createOrders = `CREATE TABLE t_order (
  order_id BIGINT PRIMARY KEY AUTO_INCREMENT, user_id INT NOT NULL, note VARCHAR(50), KEY (user_id))`;
const tablesOf = async (db, sql, params) =>
  [...new Set((await db.explain(sql, params)).steps.flatMap(({ tables }) => tables))].sort();

t.test('a statement on one shard gives what an unsplit table gives', async (t) => {
  const { db } = await openRouter(t, servers, { t_order: orders, t_item: { shardKey: 'user_id', shards: 4 } });
  const unsplit = await openUnsplit(t, servers[0]);
  const statements = [
    [createOrders],
    ['CREATE TABLE t_item (user_id BIGINT, n INT, PRIMARY KEY (user_id, n))'],
    ['CREATE TABLE plain (id INT PRIMARY KEY AUTO_INCREMENT, t_order TEXT)'],
    ['INSERT INTO t_order (user_id, note) VALUES (?, ?), (5, "t_order"), (?, NULL), (8, DEFAULT)', [1, "it's ?", '2']],
    ['INSERT INTO t_order SET ?', [{ user_id: 5, note: 'set' }]],
    [
      'INSERT t_order (??) VALUE ?',
      [
        ['note', 'user_id'],
        [
          ['x', 3n],
          ['y', 4],
        ],
      ],
    ],
    ['INSERT INTO t_item VALUES (5, 1), (5, 2), (1 + 1, 1), (-3, 1), (6.7, 1), (0x31, 1)'],
    ['INSERT INTO plain (t_order) VALUES ("a"), ("b")'],
    ['SELECT * FROM t_order WHERE user_id = ? ORDER BY 1', ['05']],
    ['SELECT * FROM t_order WHERE user_id IN (?) ORDER BY 1 LIMIT ?, ?', [[1, 5], 1, 2]],
    [
      "SELECT 't_order', t_order.note AS t_order /* t_order */ FROM `t_order` -- t_order\n WHERE 5 = user_id # t_order\n ORDER BY 2;",
    ],
    ['SELECT t_item.note FROM t_order t_item USE INDEX (user_id) WHERE (t_item.user_id = 1) AND note IS NOT NULL'],
    [
      'SELECT o.order_id, i.n FROM t_order o LEFT JOIN t_item i ON i.user_id = o.user_id WHERE o.user_id = 5 ORDER BY 1, 2',
    ],
    ['SELECT COUNT(*) FROM t_order JOIN t_item USING (user_id) WHERE user_id = 5'],
    ['SELECT (SELECT MAX(n) FROM t_item i WHERE i.user_id = o.user_id) FROM t_order o WHERE user_id = 2'],
    ['WITH t_item AS (SELECT 7 AS n) SELECT * FROM t_item'],
    ['SELECT * FROM t_item WHERE user_id = 49'],
    ['SELECT /*!40001 SQL_NO_CACHE */ n FROM t_item WHERE user_id = 2 /*! OR user_id = 6 */'],
    ['SELECT * FROM t_item WHERE user_id = -3 LOCK IN SHARE MODE'],
    ['SELECT * FROM t_item WHERE (user_id, n) IN ((7, 1), (3, 1))'],
    ['SELECT t_order, note FROM plain, t_order WHERE user_id = 4 ORDER BY id'],
    ['SELECT COUNT(*) FROM t_order WHERE user_id = 1 AND user_id = 2'],
    ['UPDATE t_order SET t_order.note = ?, user_id = user_id WHERE user_id = ? ORDER BY order_id LIMIT 1', ['new', 5]],
    ['UPDATE t_order o, t_item i SET o.note = i.n WHERE o.user_id = 2 AND i.user_id = o.user_id'],
    ['DELETE FROM t_order WHERE `t_order`.`user_id` = 1'],
    ['DELETE i FROM t_item i JOIN t_order USING (user_id) WHERE user_id = 5 AND n = 2'],
    ['SELECT * FROM t_order WHERE user_id = 1 OR user_id = 5 ORDER BY 1'],
  ];
  const outcome = ([rows, fields]) =>
    fields
      ? { rows, fields: fields.map(({ name, columnType }) => [name, columnType]) }
      : [rows.affectedRows, rows.changedRows, rows.insertId];
  for (const [sql, params] of statements)
    t.strictSame(outcome(await db.query(sql, params)), outcome(await unsplit.query(sql, params)), sql);
  const prepared = ['SELECT note, ? AS echo FROM t_order WHERE user_id = ? ORDER BY order_id', [{ a: [1] }, 5n]];
  t.strictSame(outcome(await db.execute(...prepared)), outcome(await unsplit.execute(...prepared)));
  await t.rejects(db.query('SELECT nope FROM t_order WHERE user_id = 1'), { code: 'ER_BAD_FIELD_ERROR', errno: 1054 });
  await t.rejects(db.query('SELEC 1'), { code: 'ER_PARSE_ERROR' });
  await t.rejects(db.query('SELECT 1; SELECT 2'), refusal(/several statements/));
  await db.query('SELECT @n := 1');
  t.same((await db.query('SELECT @n AS n /*!99999 , 2 */'))[0], [{ n: null }], 'the pool keeps no variable');
  t.same(await tablesOf(db, 'UPDATE t_order SET note = 1 WHERE user_id = ?', [7]), ['t_order_3']);
});

t.test('a transaction on two sources commits or rolls back on both', async (t) => {
  const { db, direct } = await openRouter(t, servers, { t_order: orders });
  await db.query(createOrders);
  const insert = (tx) => tx.query('INSERT INTO t_order (user_id) VALUES (0), (1), (2)');
  await t.rejects(
    db.transaction(async (tx) => (await insert(tx), Promise.reject(new Error('no')))),
    { message: 'no' },
  );
  const [{ insertId, insertIds }] = await db.transaction(insert);
  t.strictSame([insertId, insertIds], [4, ['4', '5', '6']]);
  t.same(await direct.a('SELECT order_id FROM t_order_0'), [{ order_id: '4' }]);
  t.same(await direct.b('SELECT order_id FROM t_order_1'), [{ order_id: '5' }]);
  await db.query('ALTER TABLE t_order ADD extra INT DEFAULT 3');
  t.same((await db.query('SELECT extra FROM t_order WHERE user_id = 1'))[0], [{ extra: 3 }]);
  await db.query('DROP TABLE t_order');
  t.same(await direct.a('SELECT * FROM segmint_layouts'), []);
});
