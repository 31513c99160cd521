import t from 'tap';
import { createClient } from '../../src/client/index.ts';
import { createAllocator } from '../../src/index.ts';
import { sleep } from '../../src/waiting.ts';
import { reshardFully } from '../reshard/support.ts';
import { serveHere } from '../server/token-service.ts';
import { startProxy } from '../support/proxy.ts';
import { comparing, openRouter, openUnsplit, startServers } from '../support/router.ts';

const servers = await startServers(t);
const databaseUrl = await servers[0].createDatabase();
const allocators = await Promise.all([0, 1].map(() => createAllocator({ databaseUrl })));
t.teardown(() => Promise.all(allocators.map((each) => each.close())));
const [ids, otherIds] = allocators;

t.jobs = 3;
const split = { shardKey: 'k', shards: 4 };
const create = (type = 'INT', more = '') =>
  `CREATE TABLE t (id ${type} NOT NULL AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL, v INT NOT NULL DEFAULT 0) ${more}`;
const insert = async (db, k = 1) => (await db.query('INSERT INTO t (k) VALUES (?)', [k]))[0].insertId;

/** Two routers, each with an allocator of its own. */
async function openTwo(t, rule = {}, ddl = create()) {
  const opened = await openRouter(t, servers, { t: { ...split, ...rule } }, { ids });
  await opened.db.query(ddl);
  const stored = async () => {
    const shards = [0, 1, 2, 3].map((shard) => opened.direct[shard % 2 ? 'b' : 'a'](`SELECT id FROM t_${shard}`));
    return (await Promise.all(shards)).flat().map(({ id }) => String(id));
  };
  return { ...opened, other: await opened.open({ ids: otherIds }), stored };
}

t.test('AUTO_INCREMENT with no setting numbers rows as one table does', async (t) => {
  const { db } = await openRouter(t, servers, { t: split }, { ids });
  const same = comparing(t, db, await openUnsplit(t, servers[0]), ['t']);
  for (const sql of [
    create('INT', 'AUTO_INCREMENT = 40'),
    'INSERT INTO t (k) VALUES (1), (2), (3)',
    'INSERT INTO t (id, k) VALUES (0, 2), (NULL, 3), (DEFAULT, 0)',
    'INSERT INTO t (id, k) VALUES (100, 1), (7, 2), (-3, 0)',
    'INSERT INTO t (k) VALUES (2)',
    "INSERT INTO t (id, k) VALUES (100 + 100, 1), ('201', 2), (202.4, 3)",
    'INSERT INTO t (k) VALUES (2)',
    'INSERT INTO t (id, k) VALUES (100, 2)',
    'INSERT INTO t (id, k) VALUES (100, 0)',
    'INSERT INTO t (id, k) VALUES (8, 1), (8, 2)',
    'INSERT INTO t (id, k) VALUES (1e12, 1)',
    'INSERT IGNORE INTO t (id, k) VALUES (100, 3), (9, 1), (9, 2), (7, 0)',
    'INSERT INTO t (id, k, v) VALUES (100, 3, 5), (10, 1, 1), (10, 2, 2) ON DUPLICATE KEY UPDATE v = v + VALUES(v)',
    'INSERT INTO t (id, k) VALUES (100, 2) ON DUPLICATE KEY UPDATE k = VALUES(k), id = VALUES(id)',
    'REPLACE INTO t (id, k, v) VALUES (100, 3, 9), (11, 0, 1), (11, 1, 2)',
    'INSERT INTO t (id, k) SELECT id + 1, k + 1 FROM t WHERE id = 40',
    'REPLACE INTO t (id, k) SELECT id, k + 1 FROM t WHERE id BETWEEN 40 AND 45',
    'ALTER TABLE t AUTO_INCREMENT = 500',
    'INSERT INTO t (k) VALUES (1), (2)',
    'TRUNCATE TABLE t',
    'INSERT INTO t (k) VALUES (3)',
  ])
    await same(sql);
  await db.query('DROP TABLE t');
  await db.query(create());
  t.equal(await insert(db), 1, 'a table that is made again starts again');
});

t.test('a small type is used to its end, and further once it is widened', async (t) => {
  const { db, other, stored } = await openTwo(t, {}, create('TINYINT'));
  t.same([await insert(db), await insert(other), await insert(db)], [1, 2, 3]);
  await db.query(`INSERT INTO t (k) VALUES ${Array.from({ length: 124 }, (_, k) => `(${k})`)}`);
  await t.rejects(insert(other), { code: 'SEGMINT_EXHAUSTED' });
  await db.query('ALTER TABLE t MODIFY id INT NOT NULL AUTO_INCREMENT');
  t.equal(await insert(db), 128);
  t.equal(new Set(await stored()).size, 128);
});

t.test('rows that were there first, and a router with nowhere to draw IDs', async (t) => {
  const before = async ({ a, b }) => {
    for (const shard of [0, 1, 2, 3]) await (shard % 2 ? b : a)(create().replace(' t ', ` t_${shard} `));
    await b('INSERT INTO t_1 (id, k) VALUES (900, 1)');
  };
  const { db, open } = await openRouter(t, servers, { t: split }, { ids, before });
  const bare = await open({ ids: undefined });
  t.equal(await insert(db), 901);
  await bare.query('INSERT INTO t (id, k) VALUES (902, 2), (5000, 3)');
  await t.rejects(insert(bare), { code: 'SEGMINT_BAD_CONFIG' });
  t.equal(await insert(db), 5001);
});

t.test('a table that is split goes on from its AUTO_INCREMENT, until it is emptied', async (t) => {
  const { db } = await openRouter(t, servers, { t: { ...split, shards: 1 } }, { ids });
  await db.query(create('INT', 'AUTO_INCREMENT = 700'));
  await db.query('INSERT INTO t (id, k) VALUES (1, 1)');
  await reshardFully(db, 't', { shards: 2 });
  t.ok((await insert(db)) >= 700);
  await db.query('TRUNCATE TABLE t');
  t.equal(await insert(db), 1);
  await db.query('INSERT INTO t (id, k) VALUES (30, 1)');
  await db.query('RENAME TABLE t TO u');
  t.match(await db.query('INSERT INTO u (k) VALUES (2)'), [{ insertId: 31 }]);
});

t.test("one INSERT's IDs are consecutive across the ends of blocks", async (t) => {
  const { db } = await openRouter(t, servers, { runs: split }, { ids });
  await db.query(create().replace(' t ', ' runs '));
  const sizes = Array.from({ length: 12 }, (_, n) => 37 + 11 * n);
  const sql = (size) => `INSERT INTO runs (k) VALUES ${Array(size).fill('(1)')}`;
  await db.query(sql(1));
  const { tag } = (await ids.listTags()).find((each) => each.tag.startsWith('auto:runs:'));
  for (const size of sizes) {
    // Another node leases in between, so that no two of this one's blocks adjoin.
    await otherIds.store.tags.lease(tag, { needed: 1, wanted: 0 });
    const [{ insertId, insertIds }] = await db.query(sql(size));
    t.same(
      insertIds.map(Number),
      Array.from({ length: size }, (_, n) => insertId + n),
    );
  }
});

t.test('an ID in the block of another router is never generated afterwards', async (t) => {
  const { db, other, stored } = await openTwo(t);
  const first = await insert(other, 1);
  await db.query('INSERT INTO t (id, k) VALUES (?, 2)', [first + 1]);
  t.equal(await insert(other, 1), first + 2);
  t.equal((await stored()).length, 3);
});

t.test('an ID that another router is inserting is a duplicate', async (t) => {
  const { db, other, direct, stored } = await openTwo(t);
  const first = await insert(other, 1);
  const blocker = await other.getConnection();
  await blocker.query('BEGIN');
  await blocker.query('SELECT * FROM t WHERE k = 1 FOR UPDATE');
  const generated = insert(other, 1);
  while (
    (
      await direct.b(
        "SELECT 1 FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'INSERT INTO `t_1`%'",
      )
    ).length === 0
  )
    await sleep(10);
  const supplied = db.query('INSERT INTO t (id, k) VALUES (?, 2)', [first + 1]).catch((error) => error);
  await sleep(500);
  await blocker.query('COMMIT');
  blocker.release();
  t.equal(await generated, first + 1);
  t.match(await supplied, { errno: 1062, message: /PRIMARY/ });
  t.equal((await stored()).length, 2);
});

t.test('a router that has gone silent is passed over, and its late INSERT never runs', async (t) => {
  const { db, open, config, stored } = await openTwo(t);
  const proxies = await Promise.all(servers.map(({ port }) => startProxy(port)));
  t.teardown(() => proxies.forEach((proxy) => proxy.close()));
  const sources = { a: proxies[0].url(config.sources.a), b: proxies[1].url(config.sources.b) };
  const far = await open({ ids: otherIds, config: { ...config, sources } });
  const first = await insert(far, 1);
  for (const proxy of proxies) proxy.delayMs = 3000;
  const late = insert(far, 1).catch((error) => error);
  await db.query('INSERT INTO t (id, k) VALUES (?, 2)', [first + 1]);
  for (const proxy of proxies) proxy.delayMs = 0;
  t.match(await late, { code: 'SEGMINT_UNAVAILABLE' });
  t.same((await stored()).sort(), [first, first + 1].map(String));
});

t.test('a router that is cut off from the first source goes on, and learns of supplied IDs from its own', async (t) => {
  const { db, open, config } = await openTwo(t);
  const proxy = await startProxy(servers[0].port);
  const sources = { ...config.sources, a: proxy.url(config.sources.a) };
  const far = await open({ ids: otherIds, config: { ...config, sources } });
  const first = await insert(far, 1);
  proxy.pointAt(servers[0].port);
  proxy.dropReplyTo = () => true;
  t.teardown(() => proxy.close());
  await db.query('INSERT INTO t (id, k) VALUES (?, 2)', [first + 2]);
  // It may first meet the connection that was closed for it.
  const attempt = () =>
    insert(far, 1).catch((error) => (error.code === 'SEGMINT_UNAVAILABLE' ? insert(far, 1) : error));
  t.ok((await attempt()) > first + 2);
});

t.test('0 is an ID under NO_AUTO_VALUE_ON_ZERO', async (t) => {
  const { other, stored } = await openTwo(t);
  const connection = await other.getConnection();
  await connection.query("SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO'");
  await connection.query('INSERT INTO t (id, k) VALUES (0, 1), (NULL, 1)');
  await t.rejects(connection.query('INSERT INTO t (id, k) VALUES (1 - 1, 2)'), { errno: 1062 });
  connection.release();
  await other.query('INSERT INTO t (id, k) VALUES (0, 1)');
  t.same(await stored(), ['0', '1', '2']);
});

t.test('of routers that supply one ID at once, one wins', async (t) => {
  const { db, other, stored } = await openTwo(t);
  for (let id = 1; id <= 15; id++) {
    const supply = (router, k) => {
      const send = (to) => to.query('INSERT INTO t (id, k) VALUES (?, ?)', [id, k]);
      return (id % 2 ? send(router) : router.transaction(send)).then(
        () => 0,
        ({ errno }) => errno,
      );
    };
    t.same((await Promise.all([supply(db, 0), supply(other, 1), supply(other, 2)])).sort(), [0, 1062, 1062]);
  }
  t.equal((await stored()).length, 15);
});

t.test('a load row by row seldom moves the marks, and locks no gap', async (t) => {
  const { db, other, direct } = await openTwo(t);
  const floors = new Set();
  await db.transaction(async (tx) => {
    for (let id = 1; id <= 200; id++) {
      await tx.query('INSERT INTO t (id, k) VALUES (?, 0)', [id]);
      if (id > 180) floors.add((await direct.a('SELECT floor FROM segmint_id_marks'))[0].floor);
    }
    t.ok((await insert(other, 1)) > 200, 'an insert goes on beside it');
  });
  t.ok(floors.size <= 2);
  const rows = (from) => Array.from({ length: 300 }, (_, n) => [from + n, n]);
  await db.query('INSERT INTO t (id, k) VALUES ?', [rows(1000)]);
  await t.rejects(db.query('INSERT INTO t (id, k) VALUES ?', [rows(1299)]), { errno: 1062, message: /'1299'/ });
});

for (const [kind, settings] of Object.entries({
  scrambled: { scrambled: true, max: 60 },
  daily: { daily: { digits: 4 } },
})) {
  t.test(`a ${kind} tag passes over supplied IDs, and is not moved`, async (t) => {
    const { start } = await ids.createTag(kind, settings);
    const { db, other, stored } = await openTwo(t, { id: { column: 'id', tag: kind } }, create('BIGINT'));
    const first = String(await insert(other, 1));
    const supplied = Array.from({ length: 12 }, (_, n) => String(start + BigInt(4 * n + 1))).filter(
      (id) => id !== first,
    );
    await db.query('INSERT INTO t (id, k) VALUES ?', [supplied.map((id) => [id, 2])]);
    for (let n = 0; n < 20; n++) await insert(other, 1);
    t.equal(new Set(await stored()).size, 21 + supplied.length);
  });
}

t.test('tables that swap their names each keep their own marks', async (t) => {
  const tags = { t: 'swap_t', u: 'swap_u' };
  for (const tag of Object.values(tags)) await ids.createTag(tag);
  const rule = (tag) => ({ ...split, id: { column: 'id', tag } });
  const { db, open } = await openRouter(t, servers, { t: rule(tags.t), u: rule(tags.u) }, { ids });
  const other = await open({ ids: otherIds });
  for (const name of ['t', 'u']) await db.query(`CREATE TABLE ${name} (id BIGINT PRIMARY KEY, k INT)`);
  const first = await insert(other);
  await db.query('INSERT INTO t VALUES (?, 2)', [first + 1]);
  await db.query('INSERT INTO u VALUES (5000000000, 1)');
  await db.query('RENAME TABLE t TO old, u TO t, old TO u');
  const [{ insertId }] = await other.query('INSERT INTO u (k) VALUES (1)');
  t.ok(insertId > first + 1 && insertId < 5e9, String(insertId));
  t.ok((await insert(other)) > 5e9);
});

t.test('a supplied snowflake is not generated when its time comes', async (t) => {
  const { db, ids: counted } = await openRouter(t, servers, { t: { ...split, id: { column: 'id', snowflake: true } } });
  await db.query(create('BIGINT'));
  const coming = (await counted.nextSnowflake()) + 4n;
  await db.query('INSERT INTO t (id, k) VALUES (?, 2), (5, 3)', [coming]);
  for (let n = 0; n < 6; n++) t.not(await insert(db, 1), String(coming));
});

t.test('through a client, a token may raise automatic tags, and named ones only a little', async (t) => {
  const { url, allocator, tokens } = await serveHere(t);
  await allocator.createTag('named');
  const clientWith = async (tags) => {
    const client = createClient({ urls: [url], token: (await tokens.create({ role: 'ids', tags })).token });
    t.teardown(() => client.close());
    return client;
  };
  const tables = { t: split, u: { ...split, id: { column: 'id', tag: 'named' } } };
  const { db, open } = await openRouter(t, servers, tables, { ids: await clientWith(undefined) });
  await db.query(create('MEDIUMINT UNSIGNED'));
  await db.query(create().replace(' t ', ' u '));
  t.equal(await insert(db), 1);
  await db.query('INSERT INTO t (id, k) VALUES (3000000, 1)');
  t.equal(await insert(db), 3000001);
  t.match(await allocator.listTags(), [{ tag: /^auto:t:/, max: 16777215n }, { tag: 'named' }]);
  await db.query('INSERT INTO u (id, k) VALUES (5000, 1)');
  t.equal((await db.query('INSERT INTO u (k) VALUES (1)'))[0].insertId, 5001);
  const forbidden = { code: 'SEGMINT_FORBIDDEN', message: /router must create the tag/ };
  await t.rejects(db.query('INSERT INTO u (id, k) VALUES (3000000, 1)'), forbidden);
  await t.rejects(insert(await open({ ids: await clientWith(['named']) })), forbidden);
});
