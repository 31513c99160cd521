import fc from 'fast-check';
import t from 'tap';
import { cleanUpReshard, finishReshard, startReshard, verifyReshard } from '../../src/reshard/index.ts';
import { seeded } from '../conformance/random.ts';
import { jsonColumns, laxSession, storedSql, valueSamples } from '../mysql/value-samples.ts';
import { quick, shardRows } from '../reshard/support.ts';
import { comparing, openRouter, openUnsplit, refusal, startServers } from '../support/router.ts';

const servers = await startServers(t);
t.jobs = 3;
const split = { shardKey: 'k', shards: 4 };
const raceMs = Number(process.env.SEGMINT_RACE_MS ?? 2500);

/** Runs statements on split and unsplit tables, and checks on the shards themselves that every row is in its place. */
async function openComparing(t, names, shards = 4) {
  const opened = await openRouter(t, servers, Object.fromEntries(names.map((name) => [name, { ...split, shards }])));
  const unsplit = await openUnsplit(t, servers[0]);
  const same = comparing(t, opened.db, unsplit, names);
  const setUp = async (statements) => {
    for (const sql of statements) for (const pool of [opened.db, unsplit]) await pool.query(sql);
  };
  const run = async (statements) => {
    for (const sql of statements) await same(sql);
    for (const name of names) t.same(await misplaced(opened.direct, name, shards), [], `${name} is placed right`);
  };
  return { ...opened, unsplit, same, setUp, run };
}

async function misplaced(direct, table, shards) {
  const rows = await shardRows(direct, table, shards, 'k');
  return rows.flatMap((here, shard) => here.filter(({ k }) => ((k % shards) + shards) % shards !== shard));
}

t.test('an UPDATE of the shard key or the ID does what it does to one table', async (t) => {
  const { db, direct, setUp, run } = await openComparing(t, ['t', 'u', 'bag']);
  await setUp([
    'CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL DEFAULT 9, v INT, twice INT AS (k * 2) STORED)',
    'CREATE TABLE u (k INT PRIMARY KEY, v INT CHECK (v < 100))',
    'CREATE TABLE bag (k INT NOT NULL, v INT)',
    'INSERT INTO t (k, v) VALUES (1, 1), (2, 2), (3, 3), (4, 4), (1, 5), (2, 6)',
    'INSERT INTO u VALUES (1, 1), (2, 2), (3, 3), (5, 5), (6, 6)',
    'INSERT INTO bag VALUES (1, 1), (1, 1), (2, 1), (5, 1), (3, NULL)',
  ]);
  await run([
    'UPDATE t SET k = 2 WHERE id = 1',
    'UPDATE t SET k = 3, v = k WHERE k = 2',
    'UPDATE t SET v = k, k = k + id',
    'UPDATE t SET k = 6 WHERE id IN (1, 2, 3)',
    'UPDATE t SET k = k - 1 ORDER BY id DESC LIMIT 2',
    'UPDATE t SET k = DEFAULT WHERE id = 2',
    "UPDATE t SET k = '7.6' WHERE id = 3",
    'UPDATE t SET k = NULL WHERE id = 3',
    'UPDATE t SET k = 1e12 WHERE id = 3',
    'UPDATE t SET k = 1e12 WHERE id = 99',
    'UPDATE t JOIN u ON u.k = t.id SET t.k = u.v + 1, u.v = u.v + 1',
    'UPDATE t SET k = (SELECT MAX(k) FROM u) + 1 WHERE v > 3',
    'UPDATE t SET id = 2 WHERE id = 1',
    'UPDATE IGNORE t SET id = id + 1, k = k + 1',
    'UPDATE t SET id = id + 1',
    'UPDATE t SET id = id + 1 ORDER BY id DESC',
    'UPDATE t SET id = 50 WHERE id < 5',
    'UPDATE t SET id = id + 100, k = k + 1 WHERE id < 5',
    'UPDATE u SET k = 2 WHERE k = 1',
    'UPDATE u SET k = k + 1',
    'UPDATE IGNORE u SET k = k + 1',
    'UPDATE u SET k = k + 1 ORDER BY k DESC',
    'UPDATE u SET k = k - 1',
    'UPDATE u SET k = k + 21, v = v * 20',
    'UPDATE bag SET k = k + 4',
    'UPDATE bag SET k = k + 1 WHERE v = 1',
    'UPDATE bag SET k = 0',
    'INSERT INTO u VALUES (1, 0), (2, 0), (30, 0) ON DUPLICATE KEY UPDATE k = k + 41',
    'INSERT INTO u VALUES (30, 0), (31, 7) ON DUPLICATE KEY UPDATE k = 31, v = VALUES(v)',
    'INSERT INTO u VALUES (31, 0) ON DUPLICATE KEY UPDATE k = 4',
    'INSERT INTO t (id, k) VALUES (102, 1) ON DUPLICATE KEY UPDATE k = IF(v > 0, k + 1, VALUES(k))',
    'INSERT INTO t (id, k) VALUES (102, 2) ON DUPLICATE KEY UPDATE id = 103',
    'INSERT INTO t (id, k) VALUES (102, 3) ON DUPLICATE KEY UPDATE id = id + 100, k = 0',
    'INSERT INTO t (k) VALUES (1)',
  ]);
  await t.rejects(db.query('UPDATE t SET v = v + 1, k = v'), refusal(/a column set before it/));
  await db.query('UPDATE u SET k = FLOOR(RAND() * 1e9)');
  t.same(await misplaced(direct, 'u', 4), []);
});

t.test('children follow where their foreign keys cascade, and restrict otherwise', async (t) => {
  const { setUp, run } = await openComparing(t, ['p', 'c', 'g', 'r']);
  const refers = (column, parent, rule) => `FOREIGN KEY (k, ${column}) REFERENCES ${parent} (k, id) ${rule}`;
  const cascade = 'ON UPDATE CASCADE ON DELETE CASCADE';
  await setUp([
    'CREATE TABLE p (id INT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL, v INT, UNIQUE (k, id))',
    `CREATE TABLE c (id INT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL, p INT, UNIQUE (k, id), ${refers('p', 'p', cascade)})`,
    `CREATE TABLE g (k INT NOT NULL, c INT, ${refers('c', 'c', cascade)})`,
    `CREATE TABLE r (k INT NOT NULL, n INT, p INT, PRIMARY KEY (k, n), ${refers('p', 'p', '')})`,
    'INSERT INTO p (k) VALUES (1), (1), (2), (3)',
    'INSERT INTO c (k, p) VALUES (1, 1), (1, 1), (1, 2), (2, 3), (1, NULL)',
    'INSERT INTO g VALUES (1, 1), (1, 1), (1, 3), (2, 4)',
    'INSERT INTO r VALUES (2, 1, 3)',
  ]);
  await run([
    'UPDATE p SET k = 2 WHERE id = 1',
    'UPDATE p SET k = 0 WHERE id = 3',
    'UPDATE IGNORE p SET k = k + 1',
    'UPDATE c SET k = 7 WHERE id = 3',
    'UPDATE c SET k = 4, p = 4 WHERE id = 3',
    'UPDATE r SET k = 4, p = 4',
    'UPDATE p JOIN c ON c.p = p.id SET p.k = p.k + 2, p.v = c.id WHERE c.id = 4',
    'INSERT INTO p (id, k) VALUES (1, 0) ON DUPLICATE KEY UPDATE v = 1',
    'INSERT INTO p (id, k) VALUES (1, 0) ON DUPLICATE KEY UPDATE k = VALUES(k)',
    'INSERT INTO p (id, k) VALUES (1, 0) ON DUPLICATE KEY UPDATE k = k + 5',
    'REPLACE INTO p (id, k) VALUES (4, 1)',
    'REPLACE INTO p (id, k) VALUES (1, 2)',
  ]);
});

t.test('a move fires only UPDATE triggers, and stamps the row as an UPDATE does', async (t) => {
  const { db, direct, setUp, run } = await openComparing(t, ['t']);
  await setUp([
    'CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL, inserts INT DEFAULT 0, updates INT DEFAULT 0)',
    'CREATE TRIGGER i BEFORE INSERT ON t FOR EACH ROW SET NEW.inserts = NEW.inserts + 1',
    'CREATE TRIGGER u BEFORE UPDATE ON t FOR EACH ROW SET NEW.updates = OLD.updates + NEW.k - OLD.k',
    "CREATE TRIGGER d BEFORE DELETE ON t FOR EACH ROW SIGNAL SQLSTATE '45000'",
    'INSERT INTO t (k) VALUES (1), (2)',
  ]);
  await run(['UPDATE t SET k = k + 3', 'DELETE FROM t']);
  await db.query("ALTER TABLE t ADD stamp DATETIME DEFAULT '2001-01-01' ON UPDATE CURRENT_TIMESTAMP");
  await db.query('UPDATE t SET k = 5');
  t.same(
    (await db.query('SELECT YEAR(stamp) > 2001 AS stamped FROM t ORDER BY id'))[0].map(({ stamped }) =>
      Number(stamped),
    ),
    [1, 0],
  );
  await direct.b('CREATE TRIGGER own AFTER DELETE ON t_1 FOR EACH ROW DO 1');
  await t.rejects(db.query('UPDATE t SET k = 6'), refusal(/would fire own/));
});

t.test('saving a whole row with the key that it has is one write', async (t) => {
  const { db, setUp } = await openComparing(t, ['t']);
  await setUp([
    'CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL, v INT)',
    'INSERT INTO t (k) VALUES (1)',
  ]);
  const planOf = async (sql, params) => (await db.explain(sql, params)).plan;
  t.equal(
    await planOf('UPDATE t SET id = ?, k = ?, v = 2 WHERE id = ?', [1, 1, 1]),
    await planOf('UPDATE t SET v = 2 WHERE id = 1'),
  );
  t.equal(await planOf('UPDATE t SET k = 5, v = 2 WHERE k = 1'), await planOf('UPDATE t SET v = 2 WHERE k = 1'));
});

t.test('a move by ID holds up no insert into other shards', async (t) => {
  const { db, setUp } = await openComparing(t, ['t']);
  await setUp(['CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL)', 'INSERT INTO t (k) VALUES (1)']);
  await db.transaction(async (tx) => {
    await tx.query('UPDATE t SET k = k + 1 WHERE id = 1');
    t.match(await db.query('INSERT INTO t (k) VALUES (0), (2), (3)'), [{ affectedRows: 3 }]);
  });
});

t.test('every value arrives as it was stored', async (t) => {
  const { db, direct } = await openRouter(t, servers, { t: { shardKey: 'k', shards: 2 } });
  await direct.a(`SET ${laxSession}; ${jsonColumns}`);
  const bundle = 12;
  for (let start = 0; start < valueSamples.length; start += bundle) {
    const samples = valueSamples.slice(start, start + bundle);
    const columns = samples.map(({ type }, at) => `c${at} ${type} NULL`);
    await db.query(`CREATE TABLE t (n INT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL, ${columns})`);
    const rows = fc.sample(fc.tuple(...samples.map(({ values }) => values)), { seed: start, numRuns: 25 });
    for (const [n, row] of rows.entries())
      await direct.a(`SET ${laxSession}; INSERT IGNORE INTO t_0 VALUES (${n + 1}, 0, ${row})`).catch(() => {});
    const read = `SELECT n, ${samples.map(({ type }, at) => `${storedSql(type, `c${at}`)} AS c${at}`)} FROM`;
    const before = await direct.a(`${read} t_0 ORDER BY n`);
    await db.query('UPDATE t SET k = 1');
    t.ok(before.length > 15);
    t.strictSame(await direct.b(`${read} t_1 ORDER BY n`), before, samples.map(({ type }) => type.slice(0, 12)).join());
    await db.query('DROP TABLE t');
  }
});

t.test('rows move in every phase of a reshard', async (t) => {
  const { db, direct, setUp, same } = await openComparing(t, ['t'], 2);
  await setUp([
    'CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL, v INT)',
    `INSERT INTO t (k) VALUES ${Array.from({ length: 16 }, (_, k) => `(${k})`)}`,
  ]);
  const moveAll = async () => {
    for (const sql of [
      'UPDATE t SET k = k + 2',
      'UPDATE IGNORE t SET k = k + 1 WHERE id % 3 = 0',
      'INSERT INTO t (id, k) SELECT id, k + 2 FROM t ON DUPLICATE KEY UPDATE v = 1',
      'REPLACE INTO t SELECT id, k - 1, 2 FROM t WHERE id < 9',
    ])
      await same(sql);
  };
  await startReshard(db, 't', { shards: 4, ...quick });
  await moveAll();
  t.match(await verifyReshard(db, 't', quick), { verified: true });
  await finishReshard(db, 't', quick);
  await moveAll();
  await cleanUpReshard(db, 't', quick);
  await moveAll();
  t.same(await misplaced(direct, 't', 4), []);
});

t.test('a trigger that uses other rows of its shard is not run on another', async (t) => {
  const { db, setUp, run } = await openComparing(t, ['t', 'log']);
  await setUp([
    'CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL, v INT)',
    'CREATE TABLE log (k INT NOT NULL)',
    'CREATE TRIGGER u AFTER UPDATE ON t FOR EACH ROW INSERT INTO log (k) VALUES (OLD.k)',
    'CREATE TRIGGER d AFTER DELETE ON t FOR EACH ROW INSERT INTO log (k) VALUES (OLD.k)',
    'INSERT INTO t (k) VALUES (1)',
  ]);
  for (const sql of [
    'UPDATE t SET k = 2',
    'INSERT INTO t VALUES (1, 2, 0) ON DUPLICATE KEY UPDATE v = 1',
    'REPLACE INTO t VALUES (1, 2, 0)',
  ])
    await t.rejects(db.query(sql), { message: /uses other rows of its shard/ }, sql);
  await run(['UPDATE t SET v = 5', 'DELETE FROM t']);
});

t.test('racing moves, updates and supplied IDs lose and double nothing', async (t) => {
  const { db, open, direct } = await openRouter(t, servers, { t: split, c: split });
  await db.query(
    'CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL, v INT NOT NULL DEFAULT 0, UNIQUE (k, id))',
  );
  await db.query(
    'CREATE TABLE c (k INT NOT NULL, t INT NOT NULL, FOREIGN KEY (k, t) REFERENCES t (k, id) ON UPDATE CASCADE)',
  );
  await db.query('INSERT INTO t (k) VALUES (0), (1), (2)');
  await db.query('INSERT INTO c SELECT k, id FROM t');
  const routers = [db, await open()];
  const expected = new Map([1, 2, 3].map((id) => [id, 0]));
  const add = (id) => expected.set(id, expected.get(id) + 1);
  const note = (id) => (expected.has(id) ? t.fail(`${id} was inserted twice`) : expected.set(id, 0));
  const actions = [
    (to, { id, k }) => to.query('UPDATE t SET k = ? WHERE id = ?', [k, id]).then(() => {}),
    (to, { id }) => to.query('UPDATE t SET v = v + 1 WHERE id = ?', [id]).then(() => () => add(id)),
    (to) => to.query('UPDATE t SET v = v + 1 WHERE id IN (1, 2)').then(() => () => [1, 2].forEach(add)),
    (to, { id, k }) =>
      to
        .query('INSERT INTO t (id, k) VALUES (?, ?) ON DUPLICATE KEY UPDATE k = VALUES(k), v = v + 1', [id, k])
        .then(() => () => add(id)),
    (to, { id, k }) => to.query('INSERT INTO t (id, k) VALUES (?, ?)', [id, k]).then(() => () => note(id)),
    (to, { next, k }) => to.query('INSERT INTO t (id, k) VALUES (?, ?)', [next, k]).then(() => () => note(next)),
    (to, { k }) =>
      to.query('INSERT INTO t (k) VALUES (?)', [k]).then(
        ([{ insertId }]) =>
          () =>
            note(insertId),
      ),
  ];
  const done = actions.map(() => 0);
  const endMs = performance.now() + raceMs;
  const race = async (seed) => {
    const { below } = seeded(seed);
    for (let turn = seed; turn < seed + actions.length || performance.now() < endMs; turn++) {
      const at = turn % actions.length;
      const act = (to) =>
        actions[at](to, { id: 1 + below(3), k: below(8), next: Math.max(...expected.keys()) + 1 + below(2) });
      const router = routers[seed % 2];
      await (below(3) ? act(router) : router.transaction(act)).then(
        (count) => (done[at]++, count?.()),
        (error) =>
          [1205, 1213].includes(error.errno) || (error.errno === 1062 && (at === 4 || at === 5)) || t.error(error),
      );
    }
  };
  await Promise.all([1, 2, 3, 4, 5, 6].map(race));
  t.comment(`done: ${done}`);
  t.ok(done[0] > 0 && done[1] > 0 && done[6] > 0);
  const rows = (await shardRows(direct, 't', 4)).flat().sort((a, b) => a.id - b.id);
  t.same(
    rows.map(({ id, v }) => [id, v]),
    [...expected].sort(([a], [b]) => a - b),
  );
  const children = (await shardRows(direct, 'c', 4)).flat().sort((a, b) => a.t - b.t);
  t.same(
    children.map(({ t: id, k }) => [id, k]),
    rows.slice(0, 3).map(({ id, k }) => [id, k]),
  );
  t.same([...(await misplaced(direct, 't', 4)), ...(await misplaced(direct, 'c', 4))], []);
});
