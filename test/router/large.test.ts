import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import mysql from 'mysql2/promise';
import t from 'tap';
import { thresholds } from '../../src/router/plan/select/thresholds.ts';
import { eventually, run } from '../support/processes.ts';
import { openRouter, openUnsplit, startServers } from '../support/router.ts';

// Enough rows for several parts of a write, and with `pad` for more than the spools keep in memory.
const count = 4000;
const servers = await startServers(t, 2);
const split = (shardKey) => ({ shardKey, shards: 4 });
const { db, open, config } = await openRouter(t, servers, {
  src: split('id'),
  copy: split('id'),
  numbered: { ...split('k'), id: { column: 'id', tag: 'numbered' } },
  people: split('id'),
  bare: split('k'),
});
const unsplit = await openUnsplit(t, servers[0]);
const rows = Array.from({ length: count }, (_, at) => [at + 1, (at * 7) % 1501, `it's \\ é${at % 500}`]);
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
  await agree(t, 'INSERT INTO copy SELECT id + 1, k, RPAD(name, 3000, id) FROM src', copied);
  await agree(t, 'SELECT SUM(CRC32(a.name)) s FROM copy a JOIN copy b ON a.id = b.k + 1 AND a.name <> b.name');
  await agree(t, 'UPDATE copy SET name = LEFT(name, 9)');
  await agree(
    t,
    'INSERT INTO copy SELECT k + 2, id, name FROM src ORDER BY id ON DUPLICATE KEY UPDATE k = VALUES(k)',
    copied,
  );

  let isDone = false;
  const inserting = db.query('INSERT INTO numbered SELECT NULL, k, id FROM src').finally(() => (isDone = true));
  while (!isDone) await db.query('INSERT INTO numbered (k) VALUES (1)');
  const [{ insertId, insertIds, info }] = await inserting;
  const [stored] = await db.query('SELECT id FROM numbered WHERE old > 0 ORDER BY old');
  t.equal(insertIds.at(-1) - insertIds[0], count - 1, 'they are consecutive');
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
  const byBadge = 'SELECT id FROM people WHERE badge IN (1, 2, 3000, 4000, 4001) ORDER BY id';
  await agree(t, 'INSERT INTO people SELECT id, id FROM src', people);
  await agree(t, `UPDATE people SET badge = IF(id = ${count}, 0, badge - 1)`, people, byBadge);
  await agree(t, 'UPDATE people SET badge = badge + 1 ORDER BY id DESC', people, byBadge);
  await agree(t, 'DELETE FROM people WHERE id > 1', people, byBadge, 'INSERT INTO people VALUES (7, 3000)');
});

await t.test('the limit on copies counts only the text that each shard is sent', async (t) => {
  const limited = await open({ maxCopiedBytes: 2 ** 20 });
  const keys = Array.from({ length: 400 }, (_, at) => `${at * 3}${' '.repeat(1000)}`).join();
  const long = 'x'.repeat(300_000);
  const same = async (sql, values, via = 'query') => {
    const [[found], [wanted]] = await Promise.all([limited, unsplit].map((pool) => pool[via](sql, values)));
    t.strictSame(found.affectedRows ?? found, wanted.affectedRows ?? wanted, sql.replace(keys, '...').slice(0, 80));
  };
  await same('DELETE FROM copy');
  for (const sql of [
    `SELECT SUM(k) FROM src JOIN copy USING (id, k) WHERE src.id IN (${keys})`,
    `SELECT SUM(k) FROM src WHERE id IN (${keys}) AND RAND() < 2`,
    `INSERT INTO copy SELECT * FROM src WHERE id IN (${keys}) AND k < 900`,
    `UPDATE copy SET k = k + 1 WHERE id IN (${keys}) ORDER BY k, id LIMIT 9`,
    `INSERT INTO copy VALUES (1, (SELECT MAX(k) FROM src), ''), (2, LENGTH('${long}'), '')`,
    copied,
  ])
    await same(sql);
  const { steps } = await limited.explain(`SELECT k FROM src WHERE id IN (${keys}) AND RAND() < 2`);
  t.ok(steps.map(({ sql }) => sql).join().length < 2 * keys.length, 'the shards share one list');
  await t.rejects(limited.query(`SELECT id FROM src WHERE k IN (${keys})`), { code: 'SEGMINT_TOO_LARGE' });

  await same('ALTER TABLE copy MODIFY name MEDIUMBLOB');
  for (const value of [`é'\\${long}`, Buffer.alloc(300_000, Buffer.of(0, 0x27, 0x5c, 0xff))]) {
    await same('UPDATE copy SET name = ? WHERE k = ?', [value, 300_000], 'execute');
    await same(copied);
  }

  await servers[0].query('SET GLOBAL local_infile = 1');
  const lines = Array.from({ length: 300 }, (_, at) => `${at}\t${'n'.repeat(1000)}\n`).join('');
  const sql =
    "LOAD DATA LOCAL INFILE 'f' REPLACE INTO TABLE copy (id, @name) SET k = (SELECT COUNT(*) FROM people WHERE badge + 0 = LENGTH(@name))";
  const load = (pool) => pool.query({ sql, infileStreamFactory: () => Readable.from([Buffer.from(lines)]) });
  await Promise.all([limited, unsplit].map(load));
  await same(copied);
  await same('DELETE FROM copy');
  await same('ALTER TABLE copy MODIFY name TEXT');
});

await t.test('no connection that kept rows is left behind', async (t) => {
  const open = "SELECT COUNT(*) n FROM information_schema.processlist WHERE command = 'Sleep'";
  const sleeping = async () => Number((await servers[0].query(open))[0].n);
  const before = await sleeping();
  for (let round = 0; round < 3; round++)
    await t.rejects(db.query("INSERT INTO copy SELECT 1, k, REPEAT('x', 3000) FROM src"));
  await eventually(async () => (await sleeping()) <= before + 1);
});

const isMariadb = process.env.SEGMINT_TEST_SERVER === 'mariadb';
/** Each would take minutes on every source, and give no row before then. */
const merged = "SELECT id FROM src WHERE SHA2(REPEAT(name, 1e6), 512) = 'slowly' ORDER BY id";
const gathered = `SELECT RANK() OVER (ORDER BY name) FROM (${merged.replace('id', 'name')}) AS d`;
async function working(wanted) {
  const sql = "SELECT id FROM information_schema.processlist WHERE info LIKE '%slowly%' AND id <> CONNECTION_ID()";
  const busy = () => Promise.all(servers.map(async (server) => (await server.query(sql)).length > 0));
  await eventually(async () => (await busy()).every((each) => each === wanted));
}

await t.test('whoever leaves or kills stops the work on every source', async (t) => {
  for (const sql of [merged, gathered]) {
    const connection = await db.getConnection();
    const [[{ id }]] = await connection.query('SELECT CONNECTION_ID() AS id');
    const kill = () => db.query(`KILL QUERY ${id}`);
    const rows = db.stream(sql);
    for (const [start, stop] of [
      [() => connection.query(sql), kill],
      [() => connection.stream(sql).next(), kill],
      [() => rows.next(), () => rows.return()],
    ]) {
      const stopped = t.rejects(start(), { code: 'ER_QUERY_INTERRUPTED' });
      await working(true);
      await Promise.all([stop(), stopped]);
      await working(false);
    }
    connection.query(sql).catch(() => {});
    await working(true);
    connection.destroy();
    await working(false);
    await t.rejects(db.query({ sql, timeout: 200 }), { code: 'PROTOCOL_SEQUENCE_TIMEOUT' });
    await working(false);
  }
});

await t.test('a hint limits the whole statement', { skip: isMariadb && 'MariaDB has no such hint' }, async (t) => {
  // Each source's part fits in its socket, so only the router can notice that the time is up.
  const read = async () => {
    for await (const { id } of db.stream("SELECT /*+ MAX_EXECUTION_TIME(300) */ id, REPEAT('x', 40) FROM src"))
      if (id === 4) await sleep(400);
  };
  await t.rejects(read(), { code: 'ER_QUERY_TIMEOUT' });
});

await t.test('a heavy read gives way, and passes that on to nobody', { skip: isMariadb && 'No groups' }, async (t) => {
  const usual = { ...thresholds };
  t.teardown(() => void Object.assign(thresholds, usual));
  Object.assign(thresholds, { fewRows: 10, heavyRows: 100 });
  const onAll = (sql) => Promise.all(servers.map((server) => server.query(sql)));
  const ranks = 'SELECT id, RANK() OVER (ORDER BY name, id) n FROM src';
  const ranked = `SELECT SUM(n * id) FROM (${ranks}) AS d`;
  const connection = await db.getConnection();
  t.teardown(() => connection.release());
  const isQuiet = async (sql) => {
    t.strictSame((await connection.query(sql))[0], (await unsplit.query(sql))[0], sql);
    t.same((await connection.query('SHOW WARNINGS'))[0], []);
  };
  await onAll("SET GLOBAL log_output = 'TABLE', GLOBAL general_log = 1");
  await isQuiet(ranked);
  await onAll('SET GLOBAL general_log = 0');
  const hinted = "SELECT argument FROM mysql.general_log WHERE argument LIKE '%RESOURCE_GROUP(segmint_bulk)%'";
  const shardsRead = (await onAll(hinted)).flat().flatMap(({ argument }) => String(argument).match(/src_\d/g) ?? []);
  t.same([...new Set(shardsRead)].sort(), ['src_0', 'src_1', 'src_2', 'src_3']);
  for (const sql of [
    `WITH d AS (${ranks}) SELECT SUM(n * id) FROM d`,
    `(${ranked}) UNION ALL (SELECT 1)`,
    `(WITH d AS (${ranks}) SELECT SUM(n * id) FROM d) UNION ALL SELECT 1`,
    `VALUES ROW(1) UNION ALL (${ranked})`,
    `((${ranks} ORDER BY n LIMIT 9) ORDER BY id LIMIT 3) ORDER BY n`,
    ranked.replace('SELECT', 'SELECT /*+ RESOURCE_GROUP(USR_default) */'),
  ])
    await isQuiet(sql);
  for (const { process } of servers)
    t.notMatch((await run('ps', ['-L', '-o', 'ni=', '-p', String(process.child.pid)])).stdout, /19/);

  const averages = 'k, AVG(id) FROM src GROUP BY k ORDER BY k LIMIT 2';
  await isQuiet(ranked.replace('SELECT', 'SELECT /*+ MAX_EXECUTION_TIME(90000) NO_BNL() */'));
  await isQuiet(`SELECT /*+ SET_VAR(sql_mode = 'ANSI_QUOTES') set_var( div_precision_increment=9) */ ${averages}`);

  await onAll('ALTER RESOURCE GROUP segmint_bulk DISABLE');
  await isQuiet(ranked);

  await onAll('DROP RESOURCE GROUP segmint_bulk');
  const backup = await mysql.createConnection(servers[0].url());
  t.teardown(() => backup.end());
  await backup.query('LOCK INSTANCE FOR BACKUP');
  await isQuiet(ranked);
});

await t.test('slow reads on every connection leave room for a point read', async (t) => {
  const small = await open({ driver: { connectionLimit: 1 } });
  const connection = await small.getConnection();
  connection.query('SELECT SLEEP(60) FROM src WHERE id IN (4, 8)').catch(() => {});
  const sleeping = "SELECT 1 FROM information_schema.processlist WHERE state = 'User sleep'";
  await eventually(async () => (await servers[0].query(sleeping)).length > 0);
  t.same((await small.query('SELECT k FROM src WHERE id = 4'))[0], [{ k: 21 }]);
  connection.destroy();
});

await t.test('a result that would fill the heap is refused, and can be streamed', async (t) => {
  const program = `import { createRouter } from './src/router/index.ts';
    import { memoryIds } from './test/support/router.ts';
    const db = await createRouter({ config: ${JSON.stringify(config)}, ids: memoryIds({ start: 10n ** 9n }) });
    for (const rest of ['', 'WHERE id IN (4, 8, 12, 16, 20)', 'ORDER BY name']) {
      const sql = "SELECT REPEAT('x', " + (rest[0] === 'W' ? 12e6 : 40000) + ') FROM src ' + rest;
      console.log(await db.query(sql).then(() => 'given', (error) => error.message));
    }
    let count = 0;
    for await (const _ of db.stream("SELECT REPEAT('x', 40000) FROM src")) count++;
    console.log(count);
    await db.end();`;
  const flags = ['--max-old-space-size=128', '--import=tsx', '--input-type=module'];
  const { stdout } = await run(process.execPath, [...flags, '-e', program]);
  t.match(stdout.trim().split('\n'), [/use stream/, /use stream/, /use stream/, String(count)]);
});
