import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { loadShardFile } from '../../../src/router/catalog/shard-file.ts';
import { checkFamilies } from '../../../src/router/execute/family/family-upkeep.ts';
import { Runtime } from '../../../src/router/session/runtime.ts';
import { clientOptions } from '../../support/dump.ts';
import { programs } from '../../support/mysql.ts';
import { eventually, run } from '../../support/processes.ts';
import { comparing, openRouter, openUnsplit, refusal, startServers } from '../../support/router.ts';
import { keyFaults } from '../keys/check-keys.ts';

const servers = await startServers(t);
const rules = {
  orders: { shardKey: 'user_id', shards: 4 },
  order_lines: { parent: 'orders' },
  notes: { parent: 'order_lines' },
};
const names = Object.keys(rules);
const orders =
  'CREATE TABLE orders (id INT AUTO_INCREMENT PRIMARY KEY, user_id INT NOT NULL, total INT, KEY (user_id))';
const lineColumns = 'id INT AUTO_INCREMENT PRIMARY KEY, order_id INT, sku VARCHAR(9), UNIQUE KEY (sku)';
const toOrders = 'CONSTRAINT of_order FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE';
const schema = [
  orders,
  `CREATE TABLE order_lines (${lineColumns}, ${toOrders})`,
  'CREATE TABLE notes (line_id INT, n INT, PRIMARY KEY (line_id, n), FOREIGN KEY (line_id) REFERENCES order_lines (id) ON DELETE CASCADE)',
];
const rows = [
  'INSERT INTO orders VALUES (1, 1, 0), (2, 2, 0), (3, 3, 0)',
  "INSERT INTO order_lines VALUES (1, 1, 'a'), (2, 1, 'b'), (3, 2, 'c'), (4, 3, 'd'), (5, NULL, 'e')",
  'INSERT INTO notes VALUES (1, 1), (3, 1), (3, 2), (5, 1)',
];
const joined =
  'SELECT o.id, l.sku, n.n FROM orders o JOIN order_lines l ON l.order_id = o.id LEFT JOIN notes n ON n.line_id = l.id';
const onShard = (direct, shard) => direct[shard % 2 ? 'b' : 'a'];

/** `same` runs a statement in one session on each side, and compares the outcomes and the tables. */
async function openBoth(t, statements, compared = names, tables = rules) {
  const router = await openRouter(t, servers, tables);
  const unsplit = await openUnsplit(t, servers[0]);
  const sessions = await Promise.all([router.db.getConnection(), unsplit.getConnection()]);
  t.teardown(() => sessions.forEach((session) => session.release()));
  const both = (sql) => Promise.all(sessions.map((session) => session.query(sql)));
  for (const sql of statements) await both(sql);
  const compare = comparing(t, ...sessions, compared);
  const same = async (...list) => {
    for (const sql of list) await compare(sql);
  };
  return { ...router, unsplit, sessions, both, same };
}

/** Read past the router: the rows whose parent is on another shard, and what is wrong with the keys. */
async function faults(direct) {
  const found = await keyFaults(direct);
  const all = async (table, column) =>
    (
      await Promise.all(
        [0, 1, 2, 3].map((shard) =>
          onShard(direct, shard)(`SELECT ${column} AS id, ${shard} AS shard FROM ${table}_${shard}`),
        ),
      )
    ).flat();
  for (const [child, column, parent] of [
    ['order_lines', 'order_id', 'orders'],
    ['notes', 'line_id', 'order_lines'],
  ]) {
    const homes = new Map((await all(parent, 'id')).map(({ id, shard }) => [id, shard]));
    for (const { id, shard } of await all(child, column))
      if ((homes.get(id) ?? shard) !== shard) found.push(`${child} of ${id} are on shard ${shard}`);
  }
  return found;
}

async function doctor(config, mend) {
  const runtime = await Runtime.open({ config, onWarning: () => {} }, { serves: false });
  return checkFamilies(runtime, { mend }).finally(() => runtime.close());
}

const recordOf = async (direct, name) =>
  JSON.parse((await direct.a('SELECT record FROM segmint_layouts WHERE name = ?', [name]))[0].record);

t.jobs = 5;

t.test('the shard file names what is wrong with a parent', async (t) => {
  const load = (tables) => loadShardFile({ sources: { a: 'mysql://u@127.0.0.1/shop' }, tables });
  await t.rejects(load({ a: { parent: 'b' } }), /tables.a.parent is b, which the file does not list/);
  await t.rejects(load({ a: { parent: 'b' }, b: { parent: 'a' } }), /leads back to/);
  await t.rejects(load({ a: { parent: 'b' }, b: { broadcast: true } }), /which is broadcast/);
  await t.rejects(load({ ...rules, a: { parent: 'orders', shards: 4 } }), /tables.a.shards does not go with parent/);
  t.same((await load({ a: { parent: 'b' }, b: { shards: 1 } })).tables.get('a').nodes, [{ source: 'a', table: 'a' }]);
});

t.test('a child looks and acts like one table', async (t) => {
  const { db, direct, sessions, both, same } = await openBoth(t, [...schema, ...rows]);
  t.equal((await recordOf(direct, 'order_lines')).format, 3, 'which older routers refuse');

  const shardsOf = async (sql) => {
    const { plan, steps } = await db.explain(sql);
    return [plan, ...new Set(steps.flatMap((step) => step.sql.match(/(?<=(orders|order_lines|notes)_)\d/g) ?? []))];
  };
  t.match(await shardsOf('SELECT * FROM order_lines WHERE order_id = 2'), [/^look up PRIMARY/, '2']);
  for (const sql of [
    'SELECT * FROM order_lines WHERE order_id = 2',
    'DELETE FROM notes WHERE line_id = 3',
    'INSERT INTO order_lines (order_id) VALUES (2)',
    `${joined} WHERE o.user_id = 2`,
    `${joined} WHERE o.id = 2`,
    `${joined} WHERE l.sku = 'c'`,
    'SELECT * FROM order_lines l WHERE EXISTS (SELECT 1 FROM orders o WHERE o.id = l.order_id AND o.user_id = 2) AND order_id = 2',
  ])
    t.same((await shardsOf(sql)).slice(1), ['2'], sql);
  for (const sql of [
    joined,
    'SELECT id FROM orders WHERE id IN (SELECT order_id FROM order_lines)',
    'SELECT o.id, l.sku FROM orders o LEFT JOIN (SELECT order_id AS o, sku FROM order_lines) l ON l.o = o.id',
  ]) {
    const { steps } = await db.explain(sql);
    t.ok(
      steps.every((step) => /orders_/.test(step.sql) === /order_lines_/.test(step.sql)),
      `on their shards: ${sql}`,
    );
  }

  await both('ALTER TABLE order_lines ADD qty INT DEFAULT 1, ALGORITHM = INSTANT');
  await same(
    'DESCRIBE order_lines',
    'SHOW CREATE TABLE notes',
    "SELECT column_name c, ordinal_position p FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 'order_lines' ORDER BY 2",
    "INSERT INTO order_lines VALUES (9, 77, 'x', 1)",
    "INSERT INTO order_lines VALUES (1, 3, 'x', 1)",
    "INSERT INTO order_lines VALUES (9, 3, 'a', 1)",
    'BEGIN',
    'INSERT INTO orders VALUES (4, 7, 0)',
    "INSERT INTO order_lines VALUES (6, 2 + 2, 'f', 1), (7, '2', 'g', 1)",
    'UPDATE orders SET user_id = 4 WHERE id = 4',
    'INSERT INTO notes VALUES (6, 1)',
    'SELECT sku FROM order_lines WHERE order_id = 4',
    'COMMIT',
    'UPDATE order_lines SET order_id = (SELECT MAX(id) FROM orders) WHERE id IN (3, 5)',
    'UPDATE orders o JOIN order_lines l ON l.id = 1 SET o.user_id = 2, l.order_id = 3 WHERE o.id = 1',
    "INSERT INTO order_lines VALUES (3, 1, 'z', 1) ON DUPLICATE KEY UPDATE qty = qty + 1",
    "INSERT INTO order_lines VALUES (3, 1, 'z', 1) ON DUPLICATE KEY UPDATE order_id = 1",
    'TRUNCATE orders',
  );
  await t.rejects(db.query('INSERT INTO order_lines (order_id) VALUES (77)'), {
    errno: 1452,
    message: /`order_lines`, CONSTRAINT `of_order` FOREIGN KEY \(`order_id`\) REFERENCES `orders` /,
  });
  await t.rejects(
    db.query("INSERT INTO order_lines VALUES (3, 1, 'z', 1) ON DUPLICATE KEY UPDATE order_id = 3"),
    refusal(/another parent/),
  );
  await servers[0].query('SET GLOBAL local_infile = 1');
  for (const session of sessions) {
    const sql = "LOAD DATA LOCAL INFILE 'lines' INTO TABLE order_lines (id, order_id)";
    await session.query({
      sql,
      infileStreamFactory: () => Readable.from([Buffer.from('20\t1\n21\t3\n22\t99\n23\t\\N\n')]),
    });
  }
  await both(
    'CREATE TRIGGER counting AFTER INSERT ON order_lines FOR EACH ROW UPDATE orders SET total = total + NEW.qty WHERE id = NEW.order_id',
  );
  await both('CREATE TRIGGER doubling BEFORE INSERT ON order_lines FOR EACH ROW SET NEW.qty = 2 * NEW.qty');
  await same(
    "INSERT INTO order_lines VALUES (30, 3, 'p', 5), (31, 1, 'q', 2)",
    'UPDATE orders SET user_id = user_id + 1',
    `${joined} ORDER BY 1, 2, 3`,
  );
  await t.rejects(
    db.query('CREATE TRIGGER moving BEFORE INSERT ON order_lines FOR EACH ROW SET NEW.order_id = 1'),
    refusal(/sets order_id/),
  );
  await t.rejects(
    db.query('ALTER TABLE order_lines ADD gift_for INT, ADD FOREIGN KEY (gift_for) REFERENCES orders (id)'),
    refusal(),
  );
  t.same(await faults(direct), []);
});

t.test('a row with NULL in part of its key is found by the other part', async (t) => {
  const { same } = await openBoth(t, [
    'CREATE TABLE orders (user_id INT, id INT, PRIMARY KEY (user_id, id))',
    `CREATE TABLE order_lines (id INT PRIMARY KEY, user_id INT, order_id INT, UNIQUE (user_id, id),
      FOREIGN KEY (user_id, order_id) REFERENCES orders (user_id, id))`,
    `CREATE TABLE notes (user_id INT NOT NULL, line_id INT NOT NULL,
      FOREIGN KEY (user_id, line_id) REFERENCES order_lines (user_id, id))`,
    'INSERT INTO order_lines VALUES (1, 1, NULL), (2, 1, NULL)',
    'INSERT INTO notes VALUES (1, 1), (1, 2)',
  ]);
  await same(
    'SELECT id FROM order_lines WHERE user_id = 1 ORDER BY id',
    'DELETE FROM notes WHERE user_id = 1',
    'DELETE FROM order_lines WHERE user_id = 1',
  );
});

t.test('a child may refer to a broadcast table, and is told so when it refers to another', async (t) => {
  const { db, same } = await openBoth(
    t,
    [
      orders,
      rows[0],
      'CREATE TABLE products (id INT PRIMARY KEY)',
      'CREATE TABLE makers (id INT PRIMARY KEY)',
      `CREATE TABLE order_lines (${lineColumns}, product INT, ${toOrders}, FOREIGN KEY (product) REFERENCES products (id) ON DELETE CASCADE)`,
      'INSERT INTO products VALUES (1), (2)',
    ],
    ['order_lines'],
    { ...rules, products: { broadcast: true } },
  );
  await same(
    "INSERT INTO order_lines VALUES (1, 1, 'a', 1), (2, 2, 'b', 2)",
    "INSERT INTO order_lines VALUES (3, 1, 'c', 3)",
    'DELETE FROM products WHERE id = 2',
    "INSERT INTO order_lines VALUES (2, 3, 'b', 1)",
  );
  await t.rejects(
    db.query('ALTER TABLE order_lines ADD FOREIGN KEY (product) REFERENCES makers (id)'),
    refusal(/`makers: { broadcast: true }` in the shard file, or drop the key/),
  );
});

t.test('a dump loads children before their parents, which may come through any router', async (t) => {
  const { db, direct, config, open, unsplit, sessions, same } = await openBoth(t, []);
  for (const sql of [...schema, ...rows]) await unsplit.query(sql);
  await sessions[1].query('SET foreign_key_checks = 0');
  await sessions[1].query("INSERT INTO order_lines VALUES (6, 8, 'f'), (7, 9, 'g')");
  await sessions[1].query('SET foreign_key_checks = 1');
  const [[{ database }]] = await unsplit.query('SELECT DATABASE() AS `database`');
  const { stdout } = await run(programs.dump, [...clientOptions(servers[0]), '--skip-comments', database]);
  for (const sql of stdout
    .replace(/^.*sandbox.*/, '')
    .split(';\n')
    .filter((each) => each.trim()))
    await sessions[0].query(sql);
  await same(
    `${joined} ORDER BY 1, 2, 3`,
    'SELECT sku FROM order_lines WHERE order_id = 8',
    'SELECT sku FROM order_lines WHERE order_id IN (1, 8) ORDER BY 1',
  );
  t.same(await faults(direct), []);

  const other = await open();
  for (const pool of [other, unsplit]) await pool.query('INSERT INTO orders VALUES (8, 3, 0), (10, 1, 0)');
  await same('UPDATE orders SET id = 9 WHERE id = 10', `${joined} ORDER BY 1, 2, 3`);
  await same(
    'SET foreign_key_checks = 0',
    'DELETE FROM orders WHERE id = 2',
    "INSERT INTO order_lines VALUES (8, 2, 'h')",
    'INSERT INTO notes VALUES (3, 1)',
  );
  await same(
    'UPDATE orders SET id = 12, user_id = 2 WHERE id = 1',
    'SET foreign_key_checks = 1',
    'SELECT sku FROM order_lines WHERE order_id = 2 ORDER BY 1',
  );
  await same('INSERT INTO orders VALUES (2, 1, 0), (1, 3, 0)', `${joined} ORDER BY 1, 2, 3`);
  t.same(await faults(direct), []);

  await direct.a('SET foreign_key_checks = 0; INSERT INTO notes_0 VALUES (1, 9); SET foreign_key_checks = 1');
  t.same(
    (await doctor(config, false)).map(({ isRight }) => isRight),
    [true, false],
    'doctor finds a row that is astray',
  );
  const mending = doctor(config, true);
  // As a router's own look does, if it begins while the doctor waits.
  await eventually(async () => {
    const { orphans } = await recordOf(direct, 'order_lines');
    return !orphans || orphans === 'unconfirmed';
  });
  await direct.a("UPDATE segmint_layouts SET version = version + 1 WHERE name = 'order_lines'");
  await mending;
  t.same(await faults(direct), [], 'and mends it');
  t.notOk((await recordOf(direct, 'order_lines')).orphans, 'parents no longer look for orphans');
  t.same((await db.query('SELECT n FROM notes WHERE line_id = 1 ORDER BY n'))[0], [{ n: 1 }, { n: 9 }]);
});

t.test('a migration adds the foreign key later, drops it and renames what it names', async (t) => {
  const { direct, both, same } = await openBoth(t, [
    `CREATE TABLE order_lines (${lineColumns})`,
    orders,
    schema[2],
    ...rows,
  ]);
  await same(`${joined} ORDER BY 1, 2, 3`);
  await both(`ALTER TABLE order_lines ADD ${toOrders}`);
  t.same(await faults(direct), []);
  await both('ALTER TABLE order_lines DROP FOREIGN KEY of_order');
  await same(
    "INSERT INTO order_lines VALUES (6, 3, 'f'), (7, 4, 'g')",
    'UPDATE orders SET user_id = 2 WHERE id = 3',
    'INSERT INTO orders VALUES (4, 1, 0)',
  );
  await both(`ALTER TABLE order_lines ADD ${toOrders}`);
  t.same(await faults(direct), []);
  await both('ALTER TABLE orders RENAME COLUMN id TO number');
  await both('ALTER TABLE order_lines RENAME COLUMN order_id TO sale');
  await both('RENAME TABLE orders TO sales, order_lines TO items');
  await both("INSERT INTO items VALUES (8, 1, 'h'), (9, 2, 'i')");
  await both('INSERT INTO notes VALUES (8, 1), (9, 1)');
  const [[found], [wanted]] = await both(
    'SELECT sku, n FROM sales JOIN items i ON sale = number JOIN notes ON line_id = i.id ORDER BY 1, 2',
  );
  t.same(found, wanted);
});

t.test('without the foreign key, an ALTER may give its columns other values', async (t) => {
  const check = async (...changes) => {
    const unkeyed = [...schema.slice(0, 2), ...rows.slice(0, 2), 'ALTER TABLE order_lines DROP FOREIGN KEY of_order'];
    const { direct, both, same } = await openBoth(t, [...unkeyed, schema[2], ...changes]);
    await same(`${joined} ORDER BY 1, 2`, 'SELECT sku FROM order_lines WHERE order_id = 2 ORDER BY 1');
    await both(`ALTER TABLE order_lines ADD ${toOrders}`);
    t.same(await faults(direct), []);
  };
  await Promise.all([
    check('ALTER TABLE order_lines DROP order_id, ADD order_id INT DEFAULT 2'),
    check(
      'UPDATE orders SET total = 4 - id',
      'ALTER TABLE orders CHANGE id old INT, CHANGE total id INT, ADD UNIQUE (id)',
    ),
  ]);
});

t.test('children are added while their parents move and go', async (t) => {
  const { db, direct, open } = await openRouter(t, servers, rules, { crossSourceLockWaitSeconds: 1 });
  for (const sql of [...schema, ...rows]) await db.query(sql);
  const other = await open();
  /** Runs a statement that has to wait for a change to its parent, which then commits. */
  const behind = async (change, sql) => {
    let outcome;
    await other.transaction(async (tx) => {
      await tx.query(change);
      outcome = db.query(sql).then(
        () => 'done',
        (error) => error.errno,
      );
      await Promise.race([outcome, sleep(300)]);
    });
    return outcome;
  };
  const moving = 'UPDATE orders SET user_id = user_id + 1 WHERE id = 3';
  t.equal(await behind(moving, "INSERT INTO order_lines VALUES (10, 3, 'x')"), 'done');
  t.equal(await behind(moving, 'INSERT IGNORE INTO notes VALUES (10, 1)'), 'done');
  t.equal((await db.query('SELECT n FROM notes WHERE line_id = 10'))[0].length, 1);
  t.equal(await behind(moving, 'UPDATE order_lines SET order_id = 3 WHERE id = 2'), 'done');
  t.equal(await behind('DELETE FROM orders WHERE id = 2', 'INSERT INTO order_lines (order_id) VALUES (2)'), 1452);

  const rounds = Number(process.env.SEGMINT_CHAOS_ROUNDS ?? 1) * 6;
  const errors = [];
  let added = 0;
  const isDeadlock = ({ errno }) => errno === 1213 || errno === 1205;
  const repeat = async (work) => {
    for (let round = 0; round < rounds; round++)
      await work(round).catch((error) => isDeadlock(error) || errors.push(error.message));
  };
  const insert = (pool, order) => pool.query('INSERT INTO order_lines (order_id) VALUES (?)', [order]);
  const mayBeGone = (error) => (error.errno === 1452 ? undefined : Promise.reject(error));
  await Promise.all([
    repeat(() => other.query('UPDATE orders SET user_id = user_id + 1 WHERE id = 1')),
    repeat(() => insert(db, 1).then(() => added++)),
    repeat(() => db.transaction((tx) => insert(tx, 1)).then(() => added++)),
    repeat((round) => db.query('UPDATE order_lines SET order_id = ? WHERE id = 4', [round % 2 ? 1 : 3])),
    repeat(async () => {
      const [found] = await db.query('SELECT id FROM order_lines WHERE order_id = 1');
      if (!found.some(({ id }) => id === 1)) errors.push('a read missed a line');
    }),
    repeat(async (round) => {
      await other.query('DELETE FROM orders WHERE id = 2');
      await other.query('INSERT INTO orders VALUES (2, ?, 0)', [round]);
    }),
    repeat(() => insert(db, 2).catch(mayBeGone)),
  ]);
  t.same(errors, []);
  t.same(await faults(direct), []);
  const [[{ count }]] = await db.query('SELECT COUNT(*) AS count FROM order_lines WHERE order_id = 1 AND sku IS NULL');
  t.equal(Number(count), added);
  t.same((await db.query('SELECT id FROM order_lines WHERE order_id NOT IN (SELECT id FROM orders)'))[0], []);
});
