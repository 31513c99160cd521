import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { ADMIN_TOKEN, segmint, startNode } from '../support/node.ts';
import { scratchFolder } from '../support/processes.ts';
import { startServers } from '../support/router.ts';

const [server] = await startServers(t, 1);
const folder = scratchFolder();
const [a, b] = [await server.createDatabase('shop'), await server.createDatabase()];
const env = {
  SEGMINT_DATABASE_URL: `sqlite:${join(folder, 'store.db')}`,
  SEGMINT_SHARD_FILE: join(folder, 'shards.yaml'),
};
writeFileSync(
  env.SEGMINT_SHARD_FILE,
  `sources: { a: '${a}', b: '${b}' }\ntables:\n  o: { shardKey: user_id, shards: 4, id: { column: id, tag: order } }\n  spare: { shards: 1 }\n  cells: { shardKey: k, shards: 4 }\n  long_notes: { shardKey: k, shards: 32 }\n`,
);
const node = await startNode(env.SEGMINT_DATABASE_URL, env);
t.teardown(() => node.kill());
await node.call('PUT', '/v1/tags/order', { start: '9007199254740993' });
const post = (body) => node.call('POST', '/v1/sql', body);
const sql = async (sql, params) => (await post({ sql, params })).body;
await sql(
  "CREATE TABLE o (id BIGINT PRIMARY KEY, user_id INT, note TEXT DEFAULT ('none'), raw BLOB, at DATETIME(6), UNIQUE (user_id, at))",
);

t.test('rows go in, and come back exactly', async (t) => {
  const rows = [
    { user_id: 1, note: { user_id: 2 } },
    { at: '2024-01-02 03:04:05.000006', user_id: '2' },
    { user_id: 3, note: ["'", 1] },
  ];
  const { body, headers } = await node.call('POST', '/v1/tables/o/rows', { rows });
  t.same(
    [body, headers.get('cache-control')],
    [{ ids: ['9007199254740993', '9007199254740994', '9007199254740995'] }, 'no-store'],
  );
  t.same(await sql('UPDATE o SET raw = FROM_BASE64(?) WHERE id = ?', ['/wA=', body.ids[1]]), {
    affectedRows: 1,
    ids: [],
  });
  t.strictSame(await sql('SELECT note, raw, at FROM o ORDER BY id'), {
    rows: [
      { note: '{"user_id":2}', raw: null, at: null },
      { note: 'none', raw: '/wA=', at: '2024-01-02 03:04:05.000006' },
      { note: '["\'",1]', raw: null, at: null },
    ],
  });
  const page = async (cursor) =>
    (await post({ sql: 'SELECT user_id FROM o ORDER BY user_id DESC', page: { size: 2, cursor } })).body;
  const first = await page();
  t.same(
    [first.rows, await page(first.cursor)],
    [[{ user_id: 3 }, { user_id: 2 }], { rows: [{ user_id: 1 }], cursor: null }],
  );
  t.ok((await node.metric('segmint_statement_shards_sum{kind="select"}')) >= 4);
  t.equal(await node.metric('segmint_statement_duration_seconds_count{kind="insert"'), 1);
});

t.test('statements run as one transaction', async (t) => {
  const insert = { sql: 'INSERT INTO o (user_id) VALUES (?), (?)', params: [10, 11] };
  const count = { sql: 'SELECT COUNT(*) AS n FROM o WHERE user_id >= 10' };
  for (const [last, status, code] of [
    ["INSERT INTO o (user_id, at) VALUES (2, '2024-01-02 03:04:05.000006')", 409, 'ER_DUP_ENTRY'],
    ['SELECT nope FROM o', 400, 'ER_BAD_FIELD_ERROR'],
    ['COMMIT', 400, 'SEGMINT_UNSUPPORTED_SQL'],
    ['TRUNCATE o', 400, 'SEGMINT_UNSUPPORTED_SQL'],
  ]) {
    t.match(await post({ statements: [insert, { sql: last }] }), { status, body: { code } }, last);
  }
  t.match((await post({ statements: [insert, count] })).body, {
    results: [{ affectedRows: 2, ids: { length: 2 } }, { rows: [{ n: '2' }] }],
  });
});

t.test('bad requests are refused', async (t) => {
  t.match(await node.call('POST', '/v1/sql', { sql: 'SELECT 1' }, {}), { status: 401 });
  t.match(await node.call('POST', '/v1/tables/segmint_layouts/rows', { rows: [{}] }), { status: 404 });
  t.match(await node.call('POST', '/v1/tables/o/rows', { rows: [{ 'user_id`) --': 1 }] }), {
    status: 400,
    body: { errno: 1054 },
  });
  t.match(await sql('SELECT * FROM o WHERE id = ?', [2 ** 53 + 2]), { status: 400, detail: /as a string/ });
  const overflowing = await fetch(`${node.url}/v1/tables/o/rows`, {
    method: 'POST',
    headers: { authorization: `Bearer ${ADMIN_TOKEN}`, 'content-type': 'application/json' },
    body: '{"rows":[{"user_id":1,"note":[1e999]}]}',
  });
  t.match(await overflowing.json(), { status: 400, detail: /as a string/ }, 'rather than stored as null');
  t.match(await sql('UPDATE o SET ?', [{ note: 'x' }]), { status: 400 });
  t.match(await sql('SELECT ?'), { status: 400, detail: /1 placeholders but 0/ });
  t.match(await post({}), { status: 400 });
  t.match(await sql('SELECT id FROM o LIMIT 18446744073709551615 OFFSET 4 FOR UPDATE;'), { rows: { length: 1 } });
  t.match(await sql(`SELECT 1 FROM ${Array.from({ length: 8 }, (_, n) => `o o${n}`)}`), { status: 413 });
  const large = { sql: `SELECT 1 FROM ${Array.from({ length: 7 }, (_, n) => `o o${n}`)}` };
  t.match(await post({ statements: [large, large] }), { status: 413, body: { detail: /in all/ } });
});

t.test("only the shard file's tables can be reached", async (t) => {
  await server.query(
    'CREATE TABLE private (text TEXT); CREATE FUNCTION peek() RETURNS TEXT RETURN (SELECT MAX(text) FROM private)',
    [],
    'shop',
  );
  // The node reads the names of stored functions once a second.
  await new Promise((resolve) => setTimeout(resolve, 1100));
  for (const statement of [
    'SELECT * FROM private',
    'SELECT * FROM o_0',
    'DELETE FROM segmint_layouts',
    'SELECT * FROM mysql.user',
    'SELECT * FROM o WHERE user_id = 1 ORDER BY (SELECT 1 FROM information_schema.tables LIMIT 1)',
    'INSERT INTO o (user_id, note) SELECT 1, text FROM private',
    'WITH private AS (SELECT * FROM private) SELECT * FROM private',
    'SELECT * FROM (WITH private AS (SELECT 1) SELECT 1) d, private',
    "SELECT `load_file` ('/no/such/file')",
    'SELECT PEEK()',
    'SELECT shop.peek()',
    'SELECT @@datadir',
    'SHOW DATABASES',
    'SHOW COLUMNS FROM spare FROM mysql',
    'DROP TABLE spare, private',
    'SELECT 1 /*!50001 FROM private */',
    'CREATE TABLE spare LIKE private',
    'CREATE TABLE spare AS SELECT * FROM private',
    "CREATE TABLE spare (a INT) DATA DIRECTORY = '/no/such/folder'",
    'CREATE TABLE spare (text TEXT) ENGINE = MERGE UNION = (private)',
    'WITH private AS (SELECT 1) SELECT * FROM (WITH b AS (SELECT * FROM private) SELECT * FROM b) y',
  ]) {
    t.match(await sql(statement), { status: 403, code: 'SEGMINT_FORBIDDEN' }, statement);
  }
  t.match(await sql('CALL p()'), { status: 403, code: 'SEGMINT_FORBIDDEN' });
  for (const statement of ["SELECT 1 INTO OUTFILE '/no/such/file'", 'SELECT 1; SELECT * FROM private']) {
    t.match(await sql(statement), { status: 400, code: 'SEGMINT_UNSUPPORTED_SQL' }, statement);
  }
  t.match(await post({ sql: 'SELECT * FROM private ORDER BY text', page: { size: 1 } }), { status: 403 });
});

t.test('segmint sql', async (t) => {
  const [inserted, selected, explained, failed] = await Promise.all([
    segmint(['sql', 'INSERT INTO o (user_id) VALUES (50)', '--json'], env),
    segmint(
      ['sql', 'SELECT user_id, raw FROM o WHERE user_id < 3 ORDER BY 1'],
      { SEGMINT_SHARD_FILE: env.SEGMINT_SHARD_FILE },
      { cwd: folder },
    ),
    segmint(['sql', '--explain', 'DELETE FROM o WHERE user_id = 7'], env),
    segmint(['sql', 'INSERT INTO o (user_id) VALUES (NULL)'], env),
  ]);
  t.match(JSON.parse(inserted.stdout), { affectedRows: 1, ids: [/^\d{16}$/] });
  t.equal(selected.stdout, 'user_id  raw\n1        NULL\n2        /wA=\n');
  t.equal(explained.stdout, 'Plan: single shard\nb: DELETE FROM `o_3` WHERE user_id = 7\n');
  t.match(failed, { code: 1, stderr: /NULL as the shard key/ });
});

t.test('columns that share a name all come back', async (t) => {
  await sql('INSERT INTO o (user_id) VALUES (77)');
  const query = 'SELECT 1 AS n, 2 AS n_1, 3 AS n, user_id AS n FROM o WHERE user_id = 77';
  const rows = [{ n_2: 1, n_1: 2, n_3: 3, n: 77 }];
  t.same(await sql(query), { rows });
  t.same((await post({ sql: query, page: { size: 5 } })).body, { rows, cursor: null });
  t.same(JSON.parse((await segmint(['sql', '--json', query], env)).stdout), { rows });
});

t.test('a hint can change no setting', async (t) => {
  for (const statement of [
    'INSERT /*+ SET_VAR(foreign_key_checks=OFF) */ INTO o (user_id) VALUES (78)',
    'SELECT 1 FROM o WHERE id IN (SELECT /*+ BKA(o)\n set_var (sql_mode = "") */ id FROM o)',
    'DELETE /*+ RESOURCE_GROUP(fast) */ FROM o WHERE user_id = 78',
  ])
    t.match(await post({ sql: statement }), { status: 403, body: { detail: /hint/ } }, statement);
  t.same(await sql("SELECT /*+ MAX_EXECUTION_TIME(9000) */ '/*+ SET_VAR(a=1) */' AS text"), {
    rows: [{ text: '/*+ SET_VAR(a=1) */' }],
  });
});

t.test('work that would not fit in memory is refused, or done in parts', async (t) => {
  const tooLarge = { status: 413, body: { detail: /memory/ } };
  const wide = "SELECT REPEAT('x', 1000000) FROM spare a, spare b ORDER BY a.n, b.n";
  await sql('CREATE TABLE spare (n INT PRIMARY KEY)');
  await sql('INSERT INTO spare VALUES (1), (2), (3), (4), (5), (6), (7)');
  t.match(await post({ sql: wide }), tooLarge);
  t.match(await post({ statements: Array(4).fill({ sql: `${wide} LIMIT 10` }) }), tooLarge);
  t.match(await post({ sql: `SELECT 1 IN (${'1,'.repeat(200_000)}1)` }), tooLarge);
  const answers = await Promise.all([1, 2, 3].map(() => sql(`${wide} LIMIT 20`)));
  t.same(
    answers.map(({ rows }) => rows.length),
    [20, 20, 20],
    'those that fit only one at a time take turns',
  );

  const rows = Array.from({ length: 10_001 }, (_, n) => ({ n: n + 10 }));
  t.match(await node.call('POST', '/v1/tables/spare/rows', { rows: [...rows, { n: 1 }] }), { status: 409 });
  t.same(await sql('SELECT COUNT(*) AS n FROM spare'), { rows: [{ n: '7' }] }, 'all or none');
  const { ids } = (await node.call('POST', '/v1/tables/o/rows', { rows: rows.map(({ n }) => ({ user_id: n + 1e6 })) }))
    .body;
  t.same(
    ids,
    (await sql('SELECT id FROM o WHERE user_id > 1e6 ORDER BY user_id')).rows.map(({ id }) => id),
  );
  t.equal(await node.metric('segmint_in_flight_bytes'), 0);
});

t.test('rows that the router gathers count as work in flight', async (t) => {
  const tooLarge = { status: 413, body: { detail: /memory.*"page"/ } };
  const columns = Array.from({ length: 100 }, (_, n) => `c${n}`);
  await sql(`CREATE TABLE cells (k INT PRIMARY KEY, ${columns.map((name) => `${name} TINYINT DEFAULT 1`)})`);
  await node.call('POST', '/v1/tables/cells/rows', { rows: Array.from({ length: 9000 }, (_, k) => ({ k })) });
  // Each moves under 2 MB of digits. Held at once, they would need an object for every one of them.
  const total = (table) => columns.map((name) => `${table}.${name}`).join(' + ');
  const join = (rows) =>
    `SELECT SUM(${total('a')} + ${total('b')}) AS n FROM cells a JOIN cells b ON a.k = b.k + 1 WHERE a.k < ${rows} AND b.k < ${rows}`;
  t.same(await sql(join(9000)), { rows: [{ n: String(8999 * 200) }] }, 'a join streams');
  t.match(await post({ sql: `SELECT k FROM cells ORDER BY ${columns}` }), tooLarge, 'sort keys');
  t.match(await sql(`INSERT INTO cells SELECT k + 9000, ${columns} FROM cells`), { affectedRows: 9000 }, 'in parts');

  const answer = { rows: [{ n: String(1999 * 200) }] };
  const joins = Promise.all([sql(join(2000)), sql(join(2000))]);
  t.same(await sql('SELECT c0 FROM cells WHERE k = 7'), { rows: [{ c0: 1 }] });
  t.same(await joins, [answer, answer]);
  const { body } = await post({ statements: Array(2).fill({ sql: join(2000) }) });
  t.same(body, { results: [answer, answer] }, 'a statement gives its room to the next');
  t.equal(await node.metric('segmint_in_flight_bytes'), 0);
});

t.test('text that would be copied for each shard has a limit', async (t) => {
  await sql('CREATE TABLE long_notes (k INT PRIMARY KEY, note LONGTEXT)');
  const tooLarge = { status: 413, body: { detail: /each of its 32 shards.* may take 50 MiB/ } };
  const long = `€'\\${'x'.repeat(1e6)}`;
  const rows = Array.from({ length: 32 }, (_, k) => `(${k}, '€${'y'.repeat(40_000)}')`);
  t.match(await sql(`INSERT INTO long_notes VALUES ${rows}`), { affectedRows: 32 }, 'rows are divided');
  const read = 'SELECT k FROM long_notes WHERE note <> ?';
  t.equal((await sql(read, ['short'])).rows.length, 32);
  t.match(await post({ sql: read, params: [long] }), tooLarge, 'though its plan is kept');
  t.match(await post({ sql: `${read} ORDER BY k`, params: [long], page: { size: 2 } }), tooLarge);
  t.match(await post({ sql: 'DELETE FROM long_notes WHERE note <> ?', params: [long] }), tooLarge);
  const upsert = `INSERT INTO long_notes VALUES ${rows} ON DUPLICATE KEY UPDATE note = ?`;
  t.match(await post({ sql: upsert, params: [long] }), tooLarge);
  t.match(await post({ sql: `ALTER TABLE long_notes ADD n INT /* ${long} */ DEFAULT 1` }), tooLarge);
  t.same(await sql(`${read} AND k = 3`, [long]), { rows: [{ k: 3 }] }, 'one shard needs no copy');

  const update = 'UPDATE long_notes SET note = ? WHERE k + 0 = ?';
  t.match(await sql(update, [long, 5]), { affectedRows: 1 }, 'nor does an assigned value');
  t.ok((await sql('SELECT note FROM long_notes WHERE k = 5')).rows[0].note === long);
  t.same(await sql('SELECT COUNT(*) AS n FROM long_notes WHERE LENGTH(note) = 40003'), { rows: [{ n: '31' }] });
  t.equal(await node.metric('segmint_in_flight_bytes'), 0);
});
