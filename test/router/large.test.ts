import t from 'tap';
import { eventually } from '../support/processes.ts';
import { openRouter, openUnsplit, startServers } from '../support/router.ts';

// Enough rows for several parts of a write, and with `pad` for more than the spools keep in memory.
const count = 9000;
const servers = await startServers(t, 2);
const split = (shardKey) => ({ shardKey, shards: 4 });
const { db } = await openRouter(t, servers, {
  src: split('id'),
  copy: split('id'),
  numbered: { ...split('k'), id: { column: 'id', tag: 'numbered' } },
  people: split('id'),
  bare: split('k'),
});
const unsplit = await openUnsplit(t, servers[0]);
const rows = Array.from({ length: count }, (_, at) => [at + 1, (at * 7) % 3001, `it's \\ é${at % 500}`]);
for (const pool of [db, unsplit]) {
  await pool.query('CREATE TABLE src (id INT PRIMARY KEY, k INT NOT NULL, name VARCHAR(20), KEY (k))');
  await pool.query('CREATE TABLE copy (id INT PRIMARY KEY, k INT NOT NULL, name TEXT)');
  await pool.query('CREATE TABLE numbered (id BIGINT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL, old INT)');
  await pool.query('CREATE TABLE people (id INT PRIMARY KEY, badge INT NOT NULL, UNIQUE (badge))');
  await pool.query('CREATE TABLE bare (k INT NOT NULL, n INT)');
  await pool.query('INSERT INTO src VALUES ?', [rows]);
}

const onBoth = (run) => Promise.all([db, unsplit].map(run));
async function agree(t, sql, ...checks) {
  const outcome = (pool, text) =>
    pool.query(text).then(
      ([result]) => (Array.isArray(result) ? result : [result.affectedRows, result.changedRows]),
      (error) => error.code,
    );
  for (const text of [sql, ...checks]) t.strictSame(...(await onBoth((pool) => outcome(pool, text))), text);
}
const digest = (table, columns) => `SELECT COUNT(*) n, BIT_XOR(CRC32(CONCAT_WS(',', ${columns}))) sum FROM ${table}`;
const copied = digest('copy', 'id, k, name');

await t.test('INSERT ... SELECT goes in parts, all or none', async (t) => {
  await agree(t, `INSERT INTO copy SELECT IF(id = ${count}, 1, id) + 1, k, name FROM src ORDER BY id`, copied);
  await agree(t, 'INSERT INTO copy SELECT id + 1, k, RPAD(name, 2500, id) FROM src', copied);
  await agree(t, 'SELECT SUM(CRC32(a.name)) s FROM copy a JOIN copy b ON a.id = b.k + 1 AND a.name <> b.name');
  await agree(t, 'UPDATE copy SET name = LEFT(name, 9)');
  await agree(
    t,
    'INSERT INTO copy SELECT k + 2, id, name FROM src ORDER BY id ON DUPLICATE KEY UPDATE k = VALUES(k)',
    copied,
  );

  const [{ insertId, insertIds, info }] = await db.query('INSERT INTO numbered (k, old) SELECT k, id FROM src');
  const [stored] = await db.query('SELECT id FROM numbered ORDER BY old');
  t.equal(insertIds.join(), stored.map(({ id }) => id).join());
  t.equal(String(insertId), insertIds[0]);
  t.equal(info, `Records: ${count}  Duplicates: 0  Warnings: 0`);
  await agree(t, 'CREATE TABLE made SELECT k, name FROM src', digest('made', 'k, name'));
});

await t.test('a row that a join gives in several parts is changed once', async (t) => {
  await agree(t, 'UPDATE src STRAIGHT_JOIN copy ON copy.id = src.k SET copy.k = copy.k + 1', copied);
  await agree(t, 'INSERT INTO bare SELECT k, id FROM src');
  await agree(t, 'UPDATE bare SET n = n + 1 WHERE k IN (SELECT id FROM src)', digest('bare', 'k, n'));
  await agree(
    t,
    'DELETE copy, bare FROM copy JOIN bare ON copy.id = bare.n WHERE n > 99',
    copied,
    digest('bare', 'k, n'),
  );
});

await t.test('keys across shards follow a write in parts', async (t) => {
  const people = digest('people', 'id, badge');
  const byBadge = 'SELECT id FROM people WHERE badge IN (1, 2, 5000, 9000, 9001) ORDER BY id';
  await agree(t, 'INSERT INTO people SELECT id, id FROM src', people);
  await agree(t, `UPDATE people SET badge = IF(id = ${count}, 0, badge - 1)`, people, byBadge);
  await agree(t, 'UPDATE people SET badge = badge + 1 ORDER BY id DESC', people, byBadge);
  await agree(t, 'DELETE FROM people WHERE id > 1', people, byBadge, 'INSERT INTO people VALUES (7, 5000)');
});

await t.test('no connection that kept rows is left behind', async (t) => {
  const open = "SELECT COUNT(*) n FROM information_schema.processlist WHERE command = 'Sleep'";
  const sleeping = async () => Number((await servers[0].query(open))[0].n);
  const before = await sleeping();
  for (const _ of [1, 2, 3]) await t.rejects(db.query("INSERT INTO copy SELECT 1, k, REPEAT('x', 2500) FROM src"));
  await eventually(async () => (await sleeping()) <= before + 1);
});
