import mysql from 'mysql2/promise';
import t from 'tap';
import {
  cleanUpReshard,
  finishReshard,
  rollBackReshard,
  startMove,
  switchReads,
  verifyReshard,
} from '../../src/reshard/index.ts';
import { Gate } from '../../src/reshard/job/gate.ts';
import { loadShardFile } from '../../src/router/catalog/shard-file.ts';
import { sleep } from '../../src/waiting.ts';
import { eventually } from '../support/processes.ts';
import { openRouter, openUnsplit, startServers } from '../support/router.ts';
import { afterLastVerification, objectsOf, quick } from './support.ts';

const [server] = await startServers(t, 1);
t.jobs = 6;

const schema = [
  `CREATE TABLE country (code CHAR(2) PRIMARY KEY, name VARCHAR(20), CONSTRAINT named CHECK (name <> ''))`,
  `CREATE TABLE orders (id INT AUTO_INCREMENT PRIMARY KEY, buyer INT NOT NULL, no VARCHAR(9) UNIQUE, country CHAR(2),
    twice INT AS (buyer * 2) STORED,
    CONSTRAINT sent_to FOREIGN KEY (country) REFERENCES country (code) ON DELETE SET NULL ON UPDATE CASCADE)`,
  `CREATE TABLE line (order_id INT, n INT, tag INT UNIQUE, data JSON, PRIMARY KEY (order_id, n),
    FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE ON UPDATE CASCADE)`,
  `CREATE TABLE note (id INT PRIMARY KEY, tag INT,
    CONSTRAINT about FOREIGN KEY (tag) REFERENCES line (tag) ON DELETE CASCADE ON UPDATE CASCADE)`,
  `INSERT INTO country VALUES ${[...'abcdefgh'].map((letter) => `('${letter}1', '${letter}')`)}`,
  `INSERT INTO orders (buyer, no, country) VALUES ${range(60).map((id) => `(${id % 7}, 'no${id}', '${'abcdefgh'[id % 8]}1')`)}`,
  `INSERT INTO line VALUES ${range(60).flatMap((id) => [1, 2].map((n) => `(${id}, ${n}, ${id * 10 + n}, '[${id}]')`))}`,
  `INSERT INTO note VALUES ${range(60).map((id) => `(${id}, ${id * 10 + 1})`)}, (99, NULL)`,
  'CREATE VIEW sizes AS SELECT buyer, COUNT(*) AS size FROM orders JOIN line ON order_id = orders.id GROUP BY buyer',
];
const names = ['country', 'orders', 'line', 'note'];
const family = (orders) => ({
  country: { broadcast: true },
  orders,
  line: { parent: 'orders' },
  note: { parent: 'line' },
});

function range(count) {
  return Array.from({ length: count }, (_, at) => at + 1);
}

/** Each changes rows that no trigger of their own tells of. */
function cascades(round) {
  const [id, letter] = [round * 10, 'abcdefgh'.slice(round * 2)];
  return [
    `DELETE FROM orders WHERE id = ${id + 1}`,
    `UPDATE orders SET id = id + 100 WHERE id = ${id + 2}`,
    `UPDATE orders SET buyer = buyer + 1 WHERE id IN (${id + 3}, ${id + 4})`,
    `UPDATE line SET order_id = ${id + 6}, n = 7 WHERE order_id = ${id + 5} AND n = 1`,
    `DELETE FROM orders WHERE id = (SELECT MAX(order_id) FROM line WHERE order_id = ${id + 7})`,
    `UPDATE country SET code = '${letter[0]}2' WHERE code = '${letter[0]}1'`,
    `DELETE FROM country WHERE code = '${letter[1]}1'`,
  ];
}

async function openShop(t, tables = {}, statements = schema) {
  const before = ({ a }) => a(statements.join(';'));
  const opened = await openRouter(t, [server, server, server], tables, { before });
  const unsplit = await openUnsplit(t, server);
  for (const sql of statements) await unsplit.query(sql);
  const { db, config } = opened;
  const admin = await opened.open();
  const fileOf = (sources, tables) => ({
    sources: Object.fromEntries([...sources].map((name) => [name, config.sources[name]])),
    tables,
  });
  const wishOf = async (sources, tables, more = {}) => ({
    targets: [...(await loadShardFile(fileOf(sources, tables))).tables.values()],
    ...more,
  });
  const both = async (all) => {
    for (const sql of all) for (const pool of [unsplit, db]) await pool.query(sql);
  };
  const compare = async (message, tables = [...names, 'sizes'], router = db) => {
    const contents = (pool) =>
      Promise.all(tables.map(async (name) => (await pool.query(`SELECT * FROM ${name} ORDER BY 1, 2`))[0]));
    t.same(await contents(router), await contents(unsplit), message);
  };
  return { ...opened, admin, unsplit, wishOf, fileOf, both, compare };
}

t.test('tables with foreign keys go to more shards, to others by another key, and back to one', async (t) => {
  const { db, admin, direct, unsplit, wishOf, fileOf, both, compare, open } = await openShop(t);
  const before = await objectsOf(direct);
  const definitions = (pool) =>
    Promise.all(
      names.map(async (name) =>
        (await pool.query(`SHOW CREATE TABLE ${name}`))[0][0]['Create Table'].replace(/ AUTO_INCREMENT=\d+/, ''),
      ),
    );
  const layouts = [
    ['ab', family({ shardKey: 'buyer', shards: 3 })],
    ['cb', family({ shardKey: 'no', shards: 2 })],
    ['a', Object.fromEntries(names.map((name) => [name, { shards: 1 }]))],
  ];
  const ids = new Set();
  for (const [round, [sources, tables]] of layouts.entries()) {
    t.match(
      await startMove(admin, await wishOf(sources, tables, { first: round > 0 ? sources[0] : undefined }), quick),
      { verified: true },
    );
    await switchReads(admin, 'line', 100);
    await db.runtime.catalog.refresh();
    await both([...cascades(round), `UPDATE orders SET no = 'new${round}' WHERE id = ${round * 10 + 8}`]);
    await compare('with reads switched');
    const [{ insertId }] = await db.query("INSERT INTO orders (buyer, no) VALUES (1, 'brief')");
    await db.query('DELETE FROM orders WHERE id = ?', [insertId]);
    ids.add(Number(insertId));
    await finishReshard(admin, 'note', quick);
    await compare('finished');
    await cleanUpReshard(admin, 'country', quick);
    await compare('cleaned up');
    const fresh = await open({ config: fileOf(sources, tables) });
    await compare('by the new file alone', undefined, fresh);
    await fresh.runtime.keyUpkeep.run();
    await fresh.end();
    await t.rejects(db.query("INSERT INTO orders (buyer, no) VALUES (5, 'no60')"), { errno: 1062 });
    await t.rejects(db.query('INSERT INTO line VALUES (999, 1, 0, NULL)'), { errno: 1452 });
    t.same(await definitions(db), await definitions(unsplit));
    const keys = (await objectsOf(direct)).filter((name) => name.includes('segmint_key_'));
    t.same(
      [...new Set(keys.map(([source]) => source))].join(''),
      round < 2 ? [...sources].sort().join('') : '',
      'where the keys are',
    );
  }
  await both(cascades(3));
  await compare('the cascades are still there');
  const [{ insertId }] = await db.query('INSERT INTO orders (buyer) VALUES (1)');
  t.ok(ids.size === 3 && Number(insertId) > Math.max(...ids), 'no ID is given twice');
  const others = (objects) => objects.filter((name) => !/sizes|segmint_views/.test(name));
  t.same(others(await objectsOf(direct)), others(before));
  await t.rejects(open({ config: fileOf('cb', {}) }), /Source a now holds the recorded layouts/);
});

t.test('a child follows a parent whose key changes, and a rollback leaves a group as it was', async (t) => {
  const { db, admin, direct, unsplit, wishOf, both, compare } = await openShop(t);
  const before = await objectsOf(direct);
  await startMove(admin, await wishOf('ab', family({ shardKey: 'buyer', shards: 2 })), quick);
  await both(cascades(0));

  const [moving, adding] = ['UPDATE orders SET buyer = buyer + 1 WHERE id = 50', 'INSERT INTO note VALUES (100, 502)'];
  const connection = await db.getConnection();
  await connection.query('SET TRANSACTION ISOLATION LEVEL READ COMMITTED');
  await connection.query('BEGIN');
  await connection.query(moving);
  const added = db.query(adding);
  await Promise.race([added, sleep(300)]);
  await verifyReshard(admin, 'note', quick);
  await connection.query('COMMIT');
  connection.release();
  await Promise.all([added, unsplit.query(moving).then(() => unsplit.query(adding))]);
  t.match(await verifyReshard(admin, 'note', quick), { verified: true }, 'even one that is added meanwhile');

  await rollBackReshard(admin, 'note', quick);
  await both(cascades(1));
  await compare();
  t.same(await objectsOf(direct), before);
});

t.test('a child leaves no copy behind when it or its parent changes, with no cascade', async (t) => {
  const { admin, direct, wishOf, both } = await openShop(t, {}, [
    'CREATE TABLE box (id INT PRIMARY KEY, owner INT NOT NULL)',
    `CREATE TABLE item (id INT PRIMARY KEY, box INT, n INT, stamp TIMESTAMP(6) NULL ON UPDATE NOW(6),
      FOREIGN KEY (box) REFERENCES box (id))`,
    `INSERT INTO box VALUES ${range(8).map((id) => `(${id}, ${id})`)}`,
    `INSERT INTO item VALUES ${range(8).map((id) => `(${id}, ${id}, 0, '2020-01-01')`)}`,
  ]);
  await startMove(admin, await wishOf('ab', { box: { shardKey: 'owner', shards: 3 }, item: { parent: 'box' } }), quick);
  await both([
    'UPDATE item SET n = 1, stamp = stamp',
    'UPDATE item SET box = 2 WHERE id = 1',
    'UPDATE item SET id = 20, box = 3 WHERE id = 2',
    'UPDATE box SET owner = 5 WHERE id = 4',
    'UPDATE item SET box = NULL WHERE id = 5',
  ]);
  await direct.a('SET foreign_key_checks = 0; UPDATE box SET id = 70 WHERE id = 7');
  t.match(await verifyReshard(admin, 'item', quick), { verified: true });
});

for (const [key, rival] of [
  ['PRIMARY KEY (id)', '(1, 1, 9)'],
  ['PRIMARY KEY (id, k), UNIQUE (n)', '(9, 1, 1)'],
]) {
  t.test(`a copy never takes the place of another row, under ${key}`, async (t) => {
    const table = { shardKey: 'k', acceptUnique: ['PRIMARY', 'n'] };
    const { db, admin, wishOf } = await openShop(t, { t: { ...table, shards: 2 } }, ['DO 0']);
    await db.query(`CREATE TABLE t (id INT, k INT NOT NULL, n INT, ${key})`);
    await db.query('INSERT INTO t VALUES (1, 0, 1)');
    await startMove(admin, await wishOf('c', { t: { shards: 1 } }), quick);
    await db.query(`INSERT INTO t VALUES ${rival}`);
    const { differences } = await verifyReshard(admin, 't', quick);
    t.match(differences, [{ kind: 'missing', row: { k: '1' }, problem: /Duplicate/ }]);
  });
}

t.test('a cascade down a tree is copied', async (t) => {
  const tree = [
    'CREATE TABLE tree (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES tree (id) ON DELETE CASCADE)',
    `INSERT INTO tree VALUES (1, NULL), ${range(11).map((id) => `(${id + 1}, ${id})`)}`,
  ];
  const { admin, wishOf, both, compare } = await openShop(t, {}, tree);
  await startMove(admin, await wishOf('b', { tree: { shards: 1 } }), quick);
  await both(['DELETE FROM tree WHERE id = 3']);
  t.match(await verifyReshard(admin, 'tree', quick), { verified: true, rows: 2 });
  await finishReshard(admin, 'tree', quick);
  await compare('moved', ['tree']);
});

t.test('a direct write that cascades does not deadlock with a cutover', async (t) => {
  const { admin, direct, wishOf } = await openShop(t, {}, [
    'CREATE TABLE stem (id INT PRIMARY KEY)',
    'CREATE TABLE leaf (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES stem (id) ON DELETE CASCADE ON UPDATE CASCADE)',
    'INSERT INTO stem VALUES (1), (2)',
    'INSERT INTO leaf VALUES (1, 1), (2, 2)',
  ]);
  await startMove(admin, await wishOf('b', { stem: { shards: 1 }, leaf: { parent: 'stem' } }), quick);
  const failures = [];
  const note = (error) => (failures.push(error.errno), error);
  let writing;
  const { lock } = Gate.prototype;
  t.teardown(() => void (Gate.prototype.lock = lock));
  // The writes come just after the fence has been locked.
  Gate.prototype.lock = async function (connection, sql) {
    if (!this.versions.has('stem')) return lock.call(this, connection, sql);
    const rows = await lock.call(this, connection, sql).catch((error) => Promise.reject(note(error)));
    if (writing || !sql.includes('segmint_fences')) return rows;
    writing = ['DELETE FROM stem WHERE id = 1', 'UPDATE stem SET id = 7 WHERE id = 2'].map((write) =>
      direct.a(write).catch(note),
    );
    await sleep(50);
    return rows;
  };
  await finishReshard(admin, 'stem', quick);
  t.equal((await Promise.all(writing)).length, 2);
  t.notOk(failures.includes(1213));
});

t.test('orphans follow a parent that comes after they were copied', async (t) => {
  const orphans = ['SET foreign_key_checks = 0', 'DELETE FROM orders WHERE id IN (4, 5)', 'SET foreign_key_checks = 1'];
  const { db, admin, wishOf, both, compare } = await openShop(t, {}, [...schema, ...orphans]);
  const joined = ['line JOIN orders ON order_id = orders.id JOIN note USING (tag)'];
  await startMove(admin, await wishOf('ab', family({ shardKey: 'buyer', shards: 3 })), quick);
  await switchReads(admin, 'line', 100);
  await db.runtime.catalog.refresh();
  await both(['INSERT INTO orders (id, buyer) VALUES (4, 1)']);
  await sleep(1000);
  await compare('with reads switched', joined);
  afterLastVerification(admin, () => both(['INSERT INTO orders (id, buyer) VALUES (5, 2)']));
  await finishReshard(admin, 'note', quick);
  await compare('finished', joined);
});

t.test('AUTO_INCREMENT gives no ID again, whatever the table has been through', async (t) => {
  const { admin, wishOf, both, compare } = await openShop(t, {}, [
    'CREATE TABLE job (id INT AUTO_INCREMENT PRIMARY KEY, n INT NOT NULL CHECK (n > 0))',
    'INSERT INTO job (n) VALUES (1), (2), (3)',
    'DELETE FROM job',
  ]);
  await startMove(admin, await wishOf('ab', { job: { shardKey: 'n', shards: 2 } }), quick);
  await finishReshard(admin, 'job', quick);
  await cleanUpReshard(admin, 'job', quick);
  await startMove(admin, await wishOf('c', { job: { shards: 1 } }), quick);
  await finishReshard(admin, 'job', quick);
  await both(['INSERT INTO job (n) VALUES (4)']);
  await compare('it was empty, and no row could be made up for it', ['job']);
});

t.test('a move starts while routers amend its records', async (t) => {
  const { admin, direct, wishOf } = await openShop(t, {}, ['CREATE TABLE t (id INT PRIMARY KEY)']);
  const { catalog } = admin.runtime;
  const refresh = catalog.refresh.bind(catalog);
  let amendments = 0;
  catalog.refresh = async (options) => {
    const layout = await refresh(options);
    if (layout.tables.has('t') && ++amendments < 5) await direct.a('UPDATE segmint_layouts SET version = version + 1');
    return layout;
  };
  t.match(await startMove(admin, await wishOf('b', { t: { shards: 1 } }), quick), { verified: true });
});

t.test('a cleanup leaves alone the connections that were used since the cutover', async (t) => {
  const { db, admin, direct, wishOf } = await openShop(t, { other: { shardKey: 'id', shards: 2 } }, [
    'CREATE TABLE t (id INT PRIMARY KEY)',
  ]);
  await startMove(admin, await wishOf('ab', { t: { broadcast: true } }), quick);
  await finishReshard(admin, 't', quick);
  await direct.a('UPDATE segmint_fences SET closed_time = closed_time - INTERVAL 1 HOUR');
  await db.query('CREATE TABLE other (id INT PRIMARY KEY)');
  await db.query('INSERT INTO other VALUES (2)');
  const writers = () =>
    direct.a(`SELECT id FROM information_schema.processlist
      WHERE db = DATABASE() AND IS_USED_LOCK(CONCAT('segmint_writer_', id)) IS NOT NULL`);
  const before = await writers();
  await cleanUpReshard(admin, 't', quick);
  t.same([before.length, await writers()], [1, before]);
});

// The runner's LOCK TABLES takes a table's relatives too, and the deadlock would be taken for tampering.
t.test('the watch for rebuilt tables holds no table while it waits for another', async (t) => {
  const tables = ['t', 'u'].map((name) => `CREATE TABLE ${name} (id INT PRIMARY KEY)`);
  const { admin, config, direct, wishOf } = await openShop(t, {}, tables);
  await startMove(admin, await wishOf('b', { t: { shards: 1 }, u: { shards: 1 } }), quick);
  const waiting = `SELECT 1 FROM information_schema.processlist
    WHERE db = DATABASE() AND state LIKE 'Waiting for table%' AND info LIKE '%FROM \`u\`%LIMIT 1%'`;
  const holder = await mysql.createConnection(config.sources.a);
  let outcome;
  afterLastVerification(admin, async () => {
    await holder.query('LOCK TABLES u WRITE');
    await eventually(async () => (await direct.a(waiting)).length > 0);
    outcome = await direct.a('SET lock_wait_timeout = 3; LOCK TABLES t WRITE').catch((error) => error);
    await holder.end();
  });
  await finishReshard(admin, 't', quick);
  t.equal(outcome.errno, undefined);
});
