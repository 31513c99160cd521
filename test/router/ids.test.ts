import t from 'tap';
import { createAllocator } from '../../src/index.ts';
import { memoryIds, openRouter, refusal, startServers } from '../support/router.ts';

const servers = await startServers(t);
const byUser = { shardKey: 'user_id', shards: 4, id: { column: 'id', tag: 'order' } };
const create = 'CREATE TABLE o (id BIGINT PRIMARY KEY, user_id INT, code INT, n INT, UNIQUE (user_id, code))';
const allRows = async (direct, table, shards) => {
  const parts = Array.from({ length: shards }, (_, shard) =>
    direct['ab'[shard % 2]](`SELECT *, ${shard} AS shard FROM ${table}_${shard}`),
  );
  return (await Promise.all(parts)).flat();
};

t.test('two nodes insert at once into 16 tables on two servers', async (t) => {
  const databaseUrl = await servers[0].createDatabase();
  const allocators = [await createAllocator({ databaseUrl }), await createAllocator({ databaseUrl })];
  await allocators[0].createTag('order', { start: 2n ** 53n, step: 50 });
  const tables = {
    o: { ...byUser, shards: 16 },
    s: { shardKey: 'id', shards: 16, id: { column: 'id', snowflake: true } },
  };
  const { db, open, direct } = await openRouter(t, servers, tables, { ids: allocators[0] });
  await db.query('CREATE TABLE o (id BIGINT PRIMARY KEY, user_id BIGINT NOT NULL)');
  await db.query('CREATE TABLE s (id BIGINT PRIMARY KEY, n INT)');
  const routers = [db, await open({ ids: allocators[1] })];
  const forms = [Number, BigInt, String, (key) => `0${key}`.replace('0-', '-0'), (key) => BigInt(key) + 2n ** 60n];
  const [reported, snowflakes] = [new Map(), []];
  const insert = async (_, worker) => {
    for (let round = 0; round < 15; round++) {
      const keys = Array.from({ length: round % 3 === 0 ? 30 : 1 }, (_, row) =>
        forms[(round + row) % 5](worker * 37 + round * 5 + row - 40),
      );
      const sql = `INSERT INTO o (user_id) VALUES ${keys.map(() => '(?)')}`;
      const [{ insertIds, insertId }] = await routers[worker % 2][round % 2 ? 'query' : 'execute'](sql, keys);
      if (insertId !== insertIds[0]) t.fail('insertId is the first ID, unrounded');
      for (const [row, id] of insertIds.entries()) reported.set(id, String(BigInt(keys[row])));
      snowflakes.push(...(await routers[worker % 2].query('INSERT INTO s (n) VALUES (1), (2)'))[0].insertIds);
    }
  };
  await Promise.all(Array.from({ length: 8 }, insert));
  const rows = await allRows(direct, 'o', 16);
  t.same([rows.length, reported.size], [1280, 1280]);
  t.same(
    rows.filter(({ id, user_id, shard }) => reported.get(id) !== user_id || (BigInt(user_id) & 15n) !== BigInt(shard)),
    [],
  );
  const placed = (await allRows(direct, 's', 16)).filter(({ id, shard }) => BigInt(id) % 16n === BigInt(shard));
  t.same(placed.map(({ id }) => id).sort(), [...new Set(snowflakes)].sort());
  t.equal(placed.length, 240);
  await Promise.all(allocators.map((allocator) => allocator.close()));
});

t.test('an ID that was not stored is never reported', async (t) => {
  const { db, direct } = await openRouter(t, servers, { o: byUser });
  await db.query(create);
  const insert = async (sql) => {
    const [{ insertId, insertIds, affectedRows }] = await db.query(sql);
    return [insertId, insertIds, affectedRows];
  };
  t.strictSame(await insert('INSERT INTO o (user_id, code) VALUES (1, 1)'), [1, ['1'], 1]);
  t.strictSame(await insert('INSERT IGNORE INTO o (user_id, code) VALUES (1, 1)'), [0, [], 0]);
  t.strictSame(await insert('INSERT IGNORE INTO o (user_id, code) VALUES (1, 1), (2, 1), (1, 2)'), [4, ['4', '5'], 2]);
  t.strictSame(await insert('INSERT INTO o (user_id, code) VALUES (1, 1) ON DUPLICATE KEY UPDATE n = n'), [0, [], 1]);
  t.strictSame(
    await insert('INSERT INTO o (user_id, code) VALUES (1, 1) ON DUPLICATE KEY UPDATE id = LAST_INSERT_ID(id), n = 1'),
    [1, [], 2],
  );
  // As in one table, the insert ID is the first row's, which was stored before the second replaced it.
  t.strictSame(await insert('REPLACE INTO o (user_id, code) VALUES (3, 1), (3, 1)'), [8, ['9'], 3]);
  t.same((await allRows(direct, 'o', 4)).map(({ id }) => id).sort(), ['1', '4', '5', '9']);
  await db.transaction(async (tx) => {
    await tx.query('INSERT INTO o (id, user_id) VALUES (NULL, 6), (DEFAULT, 7)');
    t.same((await tx.query('SELECT LAST_INSERT_ID(), user_id FROM o WHERE id = last_insert_id() AND user_id = 6'))[0], [
      { 'LAST_INSERT_ID()': '10', user_id: 6 },
    ]);
  });
  await t.rejects(db.query('SELECT LAST_INSERT_ID()'), refusal(/LAST_INSERT_ID/));
});

t.test('what could misplace a row is refused', async (t) => {
  const { db, direct } = await openRouter(t, servers, {
    o: byUser,
    accepted: { ...byUser, acceptUnique: ['PRIMARY'] },
  });
  await db.query(create);
  await db.query(create.replace(' o ', ' accepted '));
  await db.query('INSERT INTO o (user_id, code) VALUES (1, 1), (2, 1)');
  const before = await allRows(direct, 'o', 4);
  for (const [sql, message] of [
    ['INSERT INTO o (user_id) VALUES (1), (NULL)', /NULL as the shard key/],
    ['INSERT INTO o (user_id) VALUES (NULLIF(1, 1))', /NULL as the shard key/],
    ['INSERT INTO o (code) VALUES (1)', /without the shard key/],
    ['INSERT INTO o (code, user_id) VALUES (1, code)', /other columns/],
    ['UPDATE o SET user_id = NULL WHERE user_id = 1', /NULL as the shard key/],
    ['INSERT INTO o (user_id, code) VALUES (1, 1) ON DUPLICATE KEY UPDATE user_id = NULL', /NULL as the shard key/],
    ['INSERT IGNORE INTO o (user_id, code) VALUES (1, 1) ON DUPLICATE KEY UPDATE user_id = 2', /with IGNORE/],
  ]) {
    await t.rejects(db.query(sql), refusal(message), sql);
  }
  await t.rejects(db.query('INSERT IGNORE INTO o (user_id) VALUES (4294967296)'), { errno: 1264 });
  t.same(await allRows(direct, 'o', 4), before);
  await db.query("INSERT IGNORE INTO o (user_id, code) VALUES ('3x', 1), (2.5, 2)");
  t.equal(
    (await db.query('SELECT * FROM o WHERE user_id = 3'))[0].length,
    2,
    'a key that MySQL converts has its shard',
  );
  await db.query('UPDATE o SET user_id = 5 WHERE user_id = 1');
  await db.query('INSERT INTO o (user_id, code) VALUES (5, 1) ON DUPLICATE KEY UPDATE user_id = VALUES(user_id)');
  t.match(await db.query('INSERT INTO accepted (id, user_id) VALUES (77, 2)'), [{ insertId: 77 }]);
  const [{ insertId }] = await db.query('INSERT INTO accepted (user_id) VALUES (2)');
  await db.query('INSERT INTO accepted (id, user_id) VALUES (?, 2)', [insertId + 1]);
  t.match(
    await db.query('REPLACE INTO accepted (user_id) VALUES (2)'),
    [{ insertId: insertId + 2, affectedRows: 1 }],
    'a new ID overwrites no row',
  );
});

t.test('MySQL numbers an unsplit AUTO_INCREMENT table', async (t) => {
  const { db, ids } = await openRouter(t, servers, { o: { ...byUser, shards: 1 } });
  await db.query('CREATE TABLE o (id BIGINT PRIMARY KEY AUTO_INCREMENT, user_id INT) AUTO_INCREMENT = 70');
  t.match(await db.query('INSERT INTO o (user_id) VALUES (1), (2)'), [{ insertId: 70, insertIds: ['70', '71'] }]);
  t.match(await db.query('INSERT INTO o VALUES (NULL, 1), (5, 2), (0, 3)'), [{ insertIds: ['72', '5', '73'] }]);
  t.equal(await ids.counter('order'), 1n);
});

t.test('at open, the tag must be above the stored IDs, and of the recorded store', async (t) => {
  const before = async (direct) => {
    for (const shard of [0, 1, 2, 3]) await direct['ab'[shard % 2]](create.replace(' o ', ` o_${shard} `));
    await direct.b('INSERT INTO o_3 (id, user_id) VALUES (500, 3)');
  };
  const low = { code: 'SEGMINT_BAD_CONFIG', message: /segmint tag advance order 501/ };
  await t.rejects(openRouter(t, servers, { o: byUser }, { before }), low);
  // Its counter is ahead, but the block that it holds is not.
  const { db, open } = await openRouter(
    t,
    servers,
    { o: byUser },
    { before, ids: { ...memoryIds(), counter: async () => 1001n } },
  );
  t.match(await db.query('INSERT INTO o (user_id) VALUES (1)'), [{ insertId: 501 }]);
  await t.rejects(open({ ids: memoryIds() }), { code: 'SEGMINT_BAD_CONFIG' });
  await t.rejects(open({ ids: memoryIds({ start: 9000n, storeId: 'other' }) }), { code: 'SEGMINT_STORE_MISMATCH' });
});

t.test('keys that MySQL calls equal are one key', async (t) => {
  const kinds = {
    general: ['VARCHAR(20) COLLATE utf8mb4_general_ci', ['resume', 'RÉSUMÉ', 'Resume  ']],
    unicode: ['VARCHAR(20) COLLATE utf8mb4_unicode_ci', ['strasse1', 'Straße１']],
    czech: ['VARCHAR(20) COLLATE utf8mb4_czech_ci', ['chata', 'CHATA ']],
    latin: ['CHAR(20) CHARSET latin1', ['élan', 'ELAN']],
    bin: ['VARCHAR(20) COLLATE utf8mb4_bin', ['订单', '订单 ']],
    bytes: ['VARBINARY(20)', ['é', Buffer.from('é')]],
    day: ['DATE', ['2024-03-01', new Date(2024, 2, 1), 20240301, '2024-3-1']],
    java: ['VARCHAR(20)', ['user_42', 'USER_42', 'User_42']],
  };
  const tables = Object.fromEntries(Object.keys(kinds).map((name) => [name, { shardKey: 'k', shards: 7 }]));
  const { db } = await openRouter(t, servers, { ...tables, java: { ...tables.java, algorithm: 'java-string' } });
  for (const [name, [type, [first, ...spellings]]] of Object.entries(kinds)) {
    await db.query(`CREATE TABLE ?? (k ${type} PRIMARY KEY, n INT)`, [name]);
    await db.query('INSERT INTO ?? VALUES (?, 0)', [name, first]);
    for (const key of spellings) {
      await t.rejects(
        db.query('INSERT INTO ?? VALUES (?, 0)', [name, key]),
        { code: 'ER_DUP_ENTRY' },
        `${name} ${key}`,
      );
      t.match(await db.query('UPDATE ?? SET n = n + 1 WHERE k = ?', [name, key]), [{ affectedRows: 1 }]);
    }
  }
  t.match(await db.explain('DELETE FROM general WHERE k = ?', ['é']), { plan: 'single shard' });
  t.match(
    await db.query('DELETE IGNORE FROM general WHERE k = 0'),
    [{ affectedRows: 1 }],
    'a number equals many strings',
  );
});

t.test("one statement's IDs are consecutive, though the tag's blocks are not", async (t) => {
  const blocks = [
    [9n, 10n, 31n],
    [32n, 33n, 34n],
  ];
  const ids = { ...memoryIds(), sequence: async () => ({ nextMany: async () => blocks.shift(), dropBelow() {} }) };
  const { db } = await openRouter(t, servers, { o: byUser }, { ids });
  await db.query(create);
  t.match(await db.query('INSERT INTO o (user_id) VALUES (1), (2), (3)'), [
    { insertId: 32, insertIds: ['32', '33', '34'] },
  ]);
});
