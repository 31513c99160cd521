import t from 'tap';
import { Link } from '../../../src/router/backend/link.ts';
import { collect } from '../../conformance/judge.ts';
import { comparing, openRouter, openUnsplit, startServers } from '../../support/router.ts';

const servers = await startServers(t);
const { db } = await openRouter(t, servers, { u: { shardKey: 'k', shards: 8, lookups: ['id', 'coupon'] } });
const unsplit = await openUnsplit(t, servers[0]);
const same = comparing(t, db, unsplit, ['u']);
for (const pool of [db, unsplit]) {
  await pool.query(`CREATE TABLE u (id BIGINT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL, n INT NOT NULL DEFAULT 0, coupon INT,
    email VARCHAR(20) COLLATE utf8mb4_general_ci UNIQUE, size ENUM('s', 'm'), no INT, note TEXT, UNIQUE (size, no), UNIQUE (note(2)))`);
  const rows = Array.from({ length: 16 }, (_, k) => [
    k,
    k % 4 === 1 ? 7 : null,
    `é${k}`,
    'm',
    k,
    `${k.toString(16)}-note`,
  ]);
  await pool.query('INSERT INTO u (k, coupon, email, size, no, note) VALUES ?', [rows]);
}

await t.test('entries are looked for where earlier releases have put them', async (t) => {
  const placeOf = async (where) => {
    const { steps } = await db.explain(`SELECT * FROM u WHERE ${where}`);
    return steps.flatMap(({ tables }) => tables).flatMap((name) => /^segmint_key_.+_(\d)$/.exec(name)?.[1] ?? []);
  };
  const places = async (where) =>
    (await Promise.all(Array.from({ length: 24 }, (_, n) => placeOf(where.replaceAll('#', n * 37))))).join('');
  t.equal(await places("email = 'Ann.#@x.org '"), '001011101010011000011101');
  t.equal(await places("email = 'é#中'"), '000000010110100101100110');
  t.equal(await places('id = #'), '000011110000001111101001');
  t.equal(await places("size = 'm' AND no = #"), '010001010001010110011000');
});

await t.test('a statement that names a key goes only to the shards that hold it', async (t) => {
  const cases = {
    "email = 'E3 '": [3],
    "email IN ('e1', 'É2', 'e10', 'none')": [1, 2],
    "(email = 'e1' OR email = 'e4') AND n = 0": [1, 4],
    'id = 6': [5],
    "id IN (1, '3')": [0, 2],
    'coupon = 7': [1, 5],
    "size = 'm' AND no IN (6, 7)": [6, 7],
    "(size, no) = ('M', 12)": [4],
    "note = 'a-note'": [2],
    "email = 'e3' AND n = 99": [3],
    "email = 'e3' OR n = 0": [0, 1, 2, 3, 4, 5, 6, 7],
    'email = 0': [0, 1, 2, 3, 4, 5, 6, 7],
  };
  for (const [where, shards] of Object.entries(cases)) {
    for (const sql of [`SELECT * FROM u WHERE ${where}`, `UPDATE u SET n = n WHERE ${where}`]) {
      const used = (await db.explain(sql)).steps
        .flatMap(({ tables }) => tables)
        .filter((name) => name.startsWith('u_'));
      t.strictSame(
        [...new Set(used)].sort(),
        shards.map((shard) => `u_${shard}`),
        sql,
      );
      await same(sql.startsWith('SELECT') ? `${sql} ORDER BY id` : sql);
    }
    await same(`SELECT COUNT(*) FROM u WHERE ${where} FOR UPDATE`);
  }
  for (const sql of [
    "SELECT * FROM u WHERE email = 'none'",
    "SELECT COUNT(*) FROM u WHERE email = 'none'",
    'SELECT id FROM u WHERE coupon <=> NULL ORDER BY id',
    "SELECT a.id, b.id AS other FROM u a LEFT JOIN u b ON b.email = 'e2' WHERE a.coupon = 7 ORDER BY 1",
    "SELECT id FROM u WHERE n < (SELECT COUNT(*) FROM u WHERE email = 'e2') ORDER BY id",
    "UPDATE u SET k = k + 1, n = n + 1 WHERE email IN ('e14', 'e15')",
    "DELETE FROM u WHERE email = 'none'",
    'DELETE FROM u WHERE id = 16',
  ])
    await same(sql);
});

await t.test('so do streams and pages', async (t) => {
  const touched = new Set();
  const { query } = Link.prototype;
  t.teardown(() => (Link.prototype.query = query));
  Link.prototype.query = function (text, ...rest) {
    for (const [name] of text.includes('LIMIT 0') ? [] : text.matchAll(/\bu_\d/g)) touched.add(name);
    return query.call(this, text, ...rest);
  };
  const sql = 'SELECT id, k FROM u WHERE coupon = 7 ORDER BY id';
  const [wanted] = await unsplit.query(sql);
  t.strictSame(await collect(db.stream(sql)), wanted);
  const first = await db.page(sql, [], { size: 3 });
  const second = await db.page(sql, [], { size: 3, cursor: first.cursor });
  t.strictSame([...first.rows, ...second.rows], wanted);
  t.strictSame([...touched].sort(), ['u_1', 'u_5']);

  const long = "SELECT id, REPEAT('x', 2000000) AS text FROM u WHERE coupon = 7 ORDER BY id";
  const lengths = (rows) => rows.map(({ id, text }) => [id, text.length]);
  t.strictSame(lengths(await collect(db.stream(long))), lengths((await unsplit.query(long))[0]), 'a long result');
});

await t.test('a transaction finds a row where its snapshot has it, and its own changes', async (t) => {
  const story = async (pool) => {
    const connection = await pool.getConnection();
    const seen = [];
    const look = async (where) => seen.push((await connection.query(`SELECT k, email FROM u WHERE ${where}`))[0]);
    await connection.query('START TRANSACTION WITH CONSISTENT SNAPSHOT');
    await pool.query("UPDATE u SET k = 22 WHERE email = 'e1'");
    await pool.query("UPDATE u SET email = 'new' WHERE email = 'e2'");
    await pool.query("DELETE FROM u WHERE email = 'e3'");
    for (const email of ['e1', 'e2', 'new', 'e3']) await look(`email = '${email}'`);
    await look("email = 'e1' FOR UPDATE");
    await connection.query('UPDATE u SET n = 5 WHERE k = 2');
    await connection.query("INSERT INTO u (id, k, email) VALUES (100, 5, 'own')");
    await look("email IN ('new', 'own') ORDER BY k");
    await look("email = 'own'");
    await connection.rollback();
    connection.release();
    return seen;
  };
  t.strictSame(await story(db), await story(unsplit));
});

await t.test('a row that keeps moving is always found, once', async (t) => {
  const counts = new Set();
  let isMoving = true;
  const move = async () => {
    for (let round = 0; round < 40; round++) await db.query("UPDATE u SET k = k + 1 WHERE email = 'e5'");
    isMoving = false;
  };
  const read = async (where, wanted) => {
    while (isMoving) counts.add((await db.query(`SELECT id FROM u WHERE ${where}`))[0].length - wanted);
  };
  const [[{ coupons }]] = await db.query('SELECT COUNT(*) AS coupons FROM u WHERE coupon + 0 = 7');
  await Promise.all([move(), read("email = 'e5'", 1), read('id = 6', 1), read('coupon = 7', Number(coupons))]);
  t.strictSame([...counts], [0]);
});
