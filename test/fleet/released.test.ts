import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { createRouter } from '../../src/router/index.ts';
import { Ledger } from '../support/ledger.ts';
import { startMysql } from '../support/mysql.ts';
import { segmint, startNode } from '../support/node.ts';
import { startPostgres } from '../support/postgres.ts';
import { eventually, launchScript, scratchFolder } from '../support/processes.ts';
import { releasedFolder } from '../support/released.ts';
import { memoryIds } from '../support/router.ts';
import { transfer } from '../support/router-steps.ts';
import { sqliteUrl } from '../support/stores.ts';

const folder = await releasedFolder();
const script = join(folder, 'src/cli/main.ts');
const startOldNode = (url) => startNode(url, {}, { script });

const TAGS = { plain: {}, int: { max: '2147483647' }, ordered: { ordered: true } };

async function upgrade(t, url, restart) {
  const ledgers = Object.fromEntries([...Object.keys(TAGS), 'snowflakes'].map((name) => [name, new Ledger()]));
  const highest = {};
  async function draw(node) {
    const firsts = {};
    for (const tag of Object.keys(TAGS)) {
      const ids = await eventually(() => node.ids(tag, 20_000));
      ledgers[tag].add(ids, node.nodeId);
      firsts[tag] = ids[0];
      if (!(highest[tag] > ids.at(-1))) highest[tag] = ids.at(-1);
    }
    ledgers.snowflakes.add(await eventually(() => node.snowflakes(5000)), node.nodeId);
    return firsts;
  }
  const old = await startOldNode(url);
  t.teardown(() => old.kill());
  for (const [tag, settings] of Object.entries(TAGS)) await old.call('PUT', `/v1/tags/${tag}`, settings);
  await draw(old);
  const making = ['token', 'create', '--tags', 'plain', '--label', 'old', '--database-url', url];
  const token = (await launchScript(script, making).exited).stdout.trim();
  const settingsOn = async (node) =>
    (await node.call('GET', '/v1/tags')).body.tags.map(({ tag, start, step, max, ordered }) => [
      tag,
      start,
      step,
      max,
      ordered,
    ]);
  const settings = await settingsOn(old);

  const issued = { ...highest };
  const fresh = await startNode(url);
  t.teardown(() => fresh.kill());
  t.same(await settingsOn(fresh), settings, 'the tags keep their settings');
  const withToken = async (node, tag) =>
    (await node.call('POST', `/v1/tags/${tag}/ids`, undefined, { authorization: `Bearer ${token}` })).status;
  for (const node of [old, fresh])
    t.same([await withToken(node, 'plain'), await withToken(node, 'int')], [200, 403], 'the token keeps its reach');
  const workers = await Promise.all([old, fresh].map((node) => node.metric('segmint_snowflake_worker')));
  t.not(workers[0], workers[1], 'the old node keeps its worker slot');
  for (const [tag, first] of Object.entries(await draw(fresh)))
    t.ok(first > issued[tag], `${tag} goes on from ${first}`);
  for (let round = 0; round < 4; round++) await Promise.all([draw(old), draw(fresh)]);
  t.same(
    [await old.metric('segmint_rewinds_total'), await fresh.metric('segmint_rewinds_total')],
    [0, 0],
    'with no skip',
  );

  for (const [by, other, to] of [
    [old, fresh, 100_000_000n],
    [fresh, old, 200_000_000n],
  ]) {
    t.has(await by.call('POST', '/v1/tags/plain/advance', { to: String(to) }), { status: 200 });
    t.ok((await draw(other)).plain >= to, "each obeys the other's advance");
  }
  if (restart) {
    await restart();
    for (let round = 0; round < 4; round++) await Promise.all([draw(old), draw(fresh)]);
    t.ok(highest.ordered < 2n ** 43n, 'after a restart the two agree on the stamp, and skip no further');
  }
  await old.kill();
  await eventually(async () => (await withToken(fresh, 'plain')) === 200);
  await draw(fresh);
  for (const [name, ledger] of Object.entries(ledgers)) t.same(ledger.duplicates(), [], `${ledger.count} of ${name}`);
}

t.jobs = 4;
t.test('on SQLite', (t) => upgrade(t, sqliteUrl()));
for (const [name, start] of Object.entries({ MySQL: startMysql, PostgreSQL: startPostgres })) {
  t.test(`on ${name}`, async (t) => {
    const server = await start();
    t.teardown(() => server.stop());
    await upgrade(t, await server.createDatabase(), server.restart);
  });
}

t.test('a store that was restarted after its last old node had stopped', async (t) => {
  const server = await startMysql();
  t.teardown(() => server.stop());
  const url = await server.createDatabase();
  const old = await startOldNode(url);
  await old.call('PUT', '/v1/tags/order');
  const issued = (await old.ids('order', 50_000)).at(-1);
  await old.kill();
  await server.restart();
  const fresh = await startNode(url);
  t.teardown(() => fresh.kill());
  const [id] = await fresh.ids('order');
  t.ok(id > issued && id < 2 ** 31 / 50, `${id}`);
});

t.test('a layout, its rows and its prepared branches are taken over, and the old routers refused', async (t) => {
  const released = (file) => import(join(folder, 'src/router', file));
  const [{ createRouter: createOldRouter }, { Link }] = [await released('index.ts'), await released('pool/link.ts')];
  const server = await startMysql();
  t.teardown(() => server.stop());
  const sources = { a: await server.createDatabase('a'), b: await server.createDatabase('b') };
  const tables = {
    account: { shardKey: 'id', shards: 2 },
    orders: { shardKey: 'k', shards: 4, id: { column: 'id', tag: 'order' } },
    region: { broadcast: true },
  };
  const options = { config: { sources, tables }, ids: memoryIds(), onWarning: () => {} };
  async function open(create, more = {}) {
    const router = await create({ ...options, refreshIntervalMs: 3_600_000, ...more });
    t.teardown(() => router.end());
    return router;
  }
  const old = await open(createOldRouter);
  await old.query('CREATE TABLE account (id INT PRIMARY KEY, balance INT NOT NULL DEFAULT 0)');
  await old.query('CREATE TABLE orders (id BIGINT PRIMARY KEY, k INT NOT NULL, note TEXT)');
  await old.query('CREATE TABLE region (name VARCHAR(9) PRIMARY KEY)');
  await old.query('INSERT INTO account (id) VALUES (0), (1), (2), (3), (4), (5)');
  await old.query('INSERT INTO orders (k, note) VALUES ?', [Array.from({ length: 50 }, (_, k) => [k, `订单 ${k}`])]);
  await old.query("INSERT INTO region VALUES ('north'), ('south')");
  await transfer(old, 0, 1, 7);
  const contents = async (db) => [
    (await db.query('SELECT * FROM orders ORDER BY id'))[0],
    (await db.query('SELECT * FROM region ORDER BY name'))[0],
  ];
  const written = await contents(old);

  const file = join(scratchFolder(), 'shards.yaml');
  writeFileSync(file, JSON.stringify(options.config));
  t.has(await segmint(['doctor', '--shard-file', file]), { code: 0 });
  await server.query("CREATE USER reader@'127.0.0.1'; GRANT SELECT ON *.* TO reader@'127.0.0.1'");
  const readOnly = Object.fromEntries(
    Object.entries(sources).map(([name, url]) => [name, url.replace('root', 'reader')]),
  );
  t.same(await contents(await open(createRouter, { config: { sources: readOnly, tables } })), written);
  const deaf = await open(createOldRouter);
  t.same(await contents(deaf), written, 'doctor and a reader leave the old routers at work');

  // Two commits stop short, one before its decision and one after, and the server crashes.
  const { query } = Link.prototype;
  for (const [step, from] of [
    [/XA PREPARE/, 2],
    [/^COMMIT/, 4],
  ]) {
    const stalling = await createOldRouter({ ...options, refreshIntervalMs: 3_600_000 });
    await new Promise((reached) => {
      Link.prototype.query = async function (sql, ...rest) {
        const answer = await query.call(this, sql, ...rest);
        return step.test(sql) ? new Promise(() => reached()) : answer;
      };
      void transfer(stalling, from, from + 1);
    });
    Link.prototype.query = query;
  }
  await server.restart();
  t.equal((await server.query('XA RECOVER')).length, 2);

  const [db] = await Promise.all([open(createRouter), open(createRouter)]);
  const refusal = { message: /recorded by a newer Segmint/ };
  for (const sql of [
    'UPDATE account SET balance = 9 WHERE id = 1',
    'UPDATE account SET balance = 9',
    'INSERT INTO orders (k) VALUES (1)',
    "INSERT INTO region VALUES ('east')",
    'SELECT * FROM orders',
    'ALTER TABLE orders DROP note',
    'TRUNCATE orders',
    'DROP TABLE orders',
  ])
    for (const router of [old, deaf]) await t.rejects(router.query(sql), refusal, sql);
  await t.rejects(transfer(old, 0, 1), { code: 'ER_LOCK_DEADLOCK' }, 'a transaction is rolled back');
  await t.rejects(createOldRouter(options), refusal);

  t.same(await contents(db), written);
  const [balances] = await db.query('SELECT balance FROM account ORDER BY id');
  t.same(
    balances.map(({ balance }) => balance),
    [-7, 7, 0, 0, -1, 1],
  );
  t.same(await server.query('XA RECOVER'), []);
  t.ok(Number((await db.query('INSERT INTO orders (k) VALUES (1)'))[0].insertId) > 50);
  await db.runtime.snapshots.lostHalves.check();
  t.same(db.runtime.snapshots.lostHalves.losses, [], 'old commits raise no alarm');
});
