import t from 'tap';
import { diagnose } from '../../src/store/diagnose.ts';
import { readLegacy } from '../../src/store/legacy/legacy.ts';
import { moveStore } from '../../src/store/move/move.ts';
import { Tokens } from '../../src/store/tokens.ts';
import { isMariaDb, startMysql } from '../support/mysql.ts';
import { gtidOptions } from '../support/replication.ts';
import { openAllocator, openStore } from '../support/stores.ts';

// A server with the guards that operators turn on, and accounts with only the rights that docs/stores.md lists.
const requireKeys = isMariaDb ? '--innodb-force-primary-key' : '--sql-require-primary-key';
const server = await startMysql({ args: [...gtidOptions(1), requireKeys] });
t.teardown(() => server.stop());
await server.query('SET GLOBAL sql_safe_updates = 1, GLOBAL sql_select_limit = 1, GLOBAL max_join_size = 1');

const WRITE = 'SELECT, INSERT, UPDATE, DELETE';
let accounts = 0;
async function account(database, rights, tables = ['*']) {
  const user = `user${++accounts}`;
  const grants = tables.map((table) => `GRANT ${rights} ON ${database}.${table} TO ${user}@localhost`);
  await server.query([`CREATE USER ${user}@localhost`, ...grants].join(';'));
  return `mysql://${user}@127.0.0.1:${server.port}/${database}`;
}

/** Migrates a new database as its owner, and returns the URL of an account that may only write the store's tables. */
async function narrowStore(t, database, collation) {
  await server.query(`CREATE DATABASE ${database} COLLATE ${collation}`);
  await openStore(t, await account(database, `${WRITE}, CREATE, ALTER`));
  const tables = await server.query(`SET sql_select_limit = 100, sql_big_selects = 1; SHOW TABLES FROM ${database}`);
  return account(database, WRITE, tables[1].flatMap(Object.values));
}

await t.test('a store serves, is advanced, and moves there and back', async (t) => {
  const [here, there] = await Promise.all([
    narrowStore(t, 'here', 'latin1_swedish_ci'),
    narrowStore(t, 'there', 'utf8mb4_unicode_ci'),
  ]);
  const ids = await openAllocator(t, here);
  for (const tag of ['order', 'user']) await ids.createTag(tag);
  t.equal(await ids.next('order'), 1n);
  t.ok((await ids.nextSnowflakes(1))[0] > 0n);
  await ids.store.advance('order', 5000n);
  t.equal(await ids.next('order'), 5000n);
  const tokens = new Tokens(ids.store);
  await tokens.revoke((await tokens.create({ role: 'ids' })).id);
  await tokens.create({ role: 'ids', label: '订单 🧾' });
  t.same(
    (await diagnose(here, {})).filter(({ status }) => status === 'failed'),
    [],
  );
  await ids.close();

  const before = await (await openStore(t, here)).tags.list();
  t.match(await moveStore(here, there), { copied: { tags: 2, workers: 1, tokens: 1 } });
  await moveStore(there, here);
  const back = await openStore(t, here);
  t.same([await back.tags.get('order'), await back.tags.get('user')], before);
  t.match(await new Tokens(back).list(), [{ label: '订单 🧾' }]);
});

await t.test("Leaf's table is served, in a collation other than its database's", async (t) => {
  await server.query(`CREATE DATABASE leaf COLLATE utf8mb4_unicode_ci;
    CREATE TABLE leaf.leaf_alloc (biz_tag VARCHAR(128) PRIMARY KEY, max_id BIGINT, step INT, update_time TIMESTAMP)
      COLLATE latin1_general_cs;
    INSERT INTO leaf.leaf_alloc VALUES ('Order', 700, 1000, NOW()), ('user', 1, 1000, NOW())`);
  const ids = await openAllocator(t, await account('leaf', `${WRITE}, CREATE, ALTER`), { tagTable: 'leaf' });
  t.same([await ids.next('order'), await ids.next('user')], [700n, 1n]);
});

await t.test('adopt reads the present AUTO_INCREMENT of every table, with SELECT alone', async (t) => {
  await server.query(`CREATE DATABASE shop COLLATE utf8mb4_unicode_ci; USE shop; SET sql_big_selects = 1;
    CREATE TABLE orders_0 (note TEXT, id INT AUTO_INCREMENT PRIMARY KEY) COLLATE latin1_bin;
    CREATE TABLE orders_1 LIKE orders_0; INSERT INTO orders_1 (id) VALUES (5);
    SELECT auto_increment FROM information_schema.tables WHERE table_name = 'orders_1';
    INSERT INTO orders_1 (id) VALUES (900); DELETE FROM orders_1 WHERE id = 900`);
  const url = await account('shop', 'SELECT', ['orders_0', 'orders_1']);
  t.match(await readLegacy(url, { table: 'orders_*' }), [{ next: 1n }, { next: 901n }]);
});

if (!isMariaDb) {
  await t.test('adopt passes over the invisible key that MySQL adds by itself', async (t) => {
    await server.query(`SET sql_generate_invisible_primary_key = 1;
      CREATE TABLE shop.keyless (id INT); INSERT INTO shop.keyless VALUES (4000)`);
    const counters = await readLegacy(server.url('shop'), { table: 'keyless' });
    t.match(counters, [{ name: 'keyless.id', next: 4001n }]);
  });
}
