import t from 'tap';
import { cleanUpReshard, finishReshard, startReshard } from '../../src/reshard/index.ts';
import { isMariaDb } from '../support/mysql.ts';
import { comparing, openRouter, openUnsplit, startServers } from '../support/router.ts';
import { openOrders, quick, shardName, shardRows } from './support.ts';

// With one cache, every connection runs the same parsed copy of a trigger.
const [server] = await startServers(t, 1, { args: ['--table-open-cache-instances=1'] });
const servers = [server, server];
t.jobs = 8;

for (const algorithm of ['mod', 'jump']) {
  t.test(`under ${algorithm}, statements on tables that hide moved rows do what they would unsplit`, async (t) => {
    const table = { shardKey: 'u', shards: 2, algorithm };
    const { db } = await openRouter(t, servers, { o: table, i: table });
    const unsplit = await openUnsplit(t, servers[0]);
    const users = Array.from({ length: 40 }, (_, user) => [user, user, `word${user} text`]);
    for (const pool of [db, unsplit]) {
      for (const name of ['o', 'i']) {
        await pool.query(`CREATE TABLE ${name} (u INT PRIMARY KEY, n INT, s VARCHAR(40), FULLTEXT (s))`);
        await pool.query(`INSERT INTO ${name} VALUES ?`, [users.filter(([user]) => name === 'o' || user % 3)]);
      }
    }
    const reshard = async (name) => {
      await startReshard(db, name, { shards: 4, ...quick });
      await finishReshard(db, name, quick);
    };
    await Promise.all([reshard('o'), reshard('i')]);
    const same = comparing(t, db, unsplit, ['o', 'i']);
    for (const sql of [
      "SELECT u FROM o WHERE u = 4 AND MATCH (s) AGAINST ('word4' IN BOOLEAN MODE)",
      "SELECT u FROM o WHERE MATCH (s) AGAINST ('word4' IN BOOLEAN MODE)",
      'SELECT o.u, i.n FROM o LEFT JOIN i USING (u) ORDER BY o.u',
      'SELECT COUNT(*) FROM o WHERE NOT EXISTS (SELECT 1 FROM i WHERE i.u = o.u)',
      'UPDATE o JOIN i ON i.u = o.u SET o.n = o.n + 1, i.n = i.n + 2',
      'UPDATE o LEFT JOIN i ON i.u = o.u SET o.n = o.n + 1, i.n = i.n + 2 WHERE o.u < 30',
      'UPDATE o LEFT JOIN i ON i.u = o.u SET o.n = 0 WHERE i.u IS NULL',
      'UPDATE o SET n = n + 1 WHERE u = 1 OR n > 20',
      'UPDATE o SET n = n + 1 ORDER BY u DESC LIMIT 7',
      'UPDATE o SET n = (SELECT COUNT(*) FROM i) WHERE u < 9',
      'INSERT INTO i (u, n) SELECT u + 100, n FROM o',
      'INSERT INTO i (u, n) SELECT u, n FROM o WHERE u > 30 ON DUPLICATE KEY UPDATE n = -1',
      'DELETE o, i FROM o LEFT JOIN i ON i.u = o.u WHERE o.u < 13',
      'DELETE FROM o WHERE u NOT IN (SELECT u FROM i)',
      'DELETE o, i FROM o JOIN i ON i.u = o.u',
      'DELETE FROM i',
    ])
      await same(sql);
  });
}

t.test('a locking read of a table that hides moved rows takes its locks', async (t) => {
  const { db, direct } = await openOrders(t, servers, { shards: 2 });
  await startReshard(db, 't_order', { shards: 4, ...quick });
  await finishReshard(db, 't_order', quick);
  for (const sql of [
    'SELECT * FROM t_order WHERE user_id = 4 FOR UPDATE',
    'SELECT * FROM t_order WHERE id < 9 FOR UPDATE',
    'SELECT * FROM (SELECT * FROM t_order WHERE user_id = 4 FOR UPDATE) AS one',
    'SELECT (SELECT amount FROM t_order WHERE user_id = 4 FOR UPDATE)',
    '(SELECT * FROM t_order WHERE user_id = 4 FOR UPDATE)',
  ]) {
    await db.transaction(async (tx) => {
      await tx.query(sql);
      await t.rejects(
        direct.a(`SELECT 1 FROM ${await shardName(direct, 't_order', 0)} WHERE id = 4 FOR UPDATE NOWAIT`),
        { errno: isMariaDb ? 1205 : 3572 },
        sql,
      );
    });
  }
});

for (const algorithm of ['mod', 'jump']) {
  t.test(`under ${algorithm}, IGNORE drops no write for the sake of a row that has moved`, async (t) => {
    const { db, direct } = await openRouter(t, servers, {
      t: { shardKey: 'k', shards: 2, algorithm, acceptUnique: ['email'] },
    });
    await db.query('CREATE TABLE t (k INT, email VARCHAR(20), PRIMARY KEY (k DESC), UNIQUE KEY email (email))');
    await db.query('INSERT INTO t VALUES ?', [Array.from({ length: 40 }, (_, k) => [k, `user${k}`])]);
    await startReshard(db, 't', { shards: 4, ...quick });
    await finishReshard(db, 't', quick);
    const [old, , ...added] = await shardRows(direct, 't', 4);
    const hasMoved = (row) => added.flat().some(({ k }) => k === row.k);
    const [left, [stays, other]] = [old.find(hasMoved), old.filter((row) => !hasMoved(row))];
    await db.query('DELETE FROM t WHERE k IN (?)', [[left.k, other.k]]);
    const taking = [
      `INSERT IGNORE INTO t VALUES (${other.k}, '${left.email}')`,
      `UPDATE IGNORE t SET email = '${left.email}' WHERE k = ${stays.k}`,
    ];
    for (const sql of taking) await t.rejects(db.query(sql), { message: /moved row/ }, sql);
    const insert = async (email) =>
      (await db.query('INSERT IGNORE INTO t VALUES (?, ?)', [other.k, email]))[0].affectedRows;
    t.same([await insert(stays.email), await insert('new')], [0, 1], 'a true duplicate is ignored');
    const kept = await shardName(direct, 't', 0);
    await t.rejects(direct.a(`INSERT IGNORE INTO ${kept} VALUES (400, 'stray')`), { message: /has been resharded/ });
    await t.rejects(direct.a(`DELETE IGNORE FROM ${kept}`), { message: /has been resharded/ });
    await cleanUpReshard(db, 't', quick);
    const byOldLayout = direct.a(`INSERT IGNORE INTO t_0 VALUES (${left.k}, 'stray')`);
    await t.rejects(byOldLayout, { message: /has been resharded/ }, 'nor after the cleanup');
    await db.query('INSERT INTO t VALUES ?', [Array.from({ length: 20 }, (_, k) => [k + 500, `late${k}`])]);
  });
}

t.test("a router's write does not open an old table to the writers that follow it", async (t) => {
  const { db, direct } = await openOrders(t, servers, { shards: 2 });
  await startReshard(db, 't_order', { shards: 4, ...quick });
  await finishReshard(db, 't_order', quick);
  for (const write of [
    (table, id) => `INSERT INTO ${table} (id, user_id) VALUES (${1000 + id}, 4)`,
    (table, id) => `UPDATE ${table} SET amount = 1 WHERE user_id = ${id}`,
    (table, id) => `DELETE FROM ${table} WHERE user_id = ${id}`,
  ]) {
    for (const id of [8, 16]) {
      t.match(await db.query(write('t_order', id)), [{ affectedRows: 1 }]);
      const sql = write(await shardName(direct, 't_order', 0), id + 4);
      await t.rejects(direct.a(sql), { message: /has been resharded/ }, sql);
    }
  }
});

t.test('a cleanup leaves valid the layout that the finish published, so it ends no transaction', async (t) => {
  const { db, direct } = await openOrders(t, servers, { shards: 2 });
  const lowestValid = () => direct.a('SELECT MAX(closed_at) AS version FROM segmint_fences');
  await startReshard(db, 't_order', { shards: 4, ...quick });
  await finishReshard(db, 't_order', quick);
  const before = await lowestValid();
  await cleanUpReshard(db, 't_order', quick);
  t.same(await lowestValid(), before);
});
