import fc from 'fast-check';
import t from 'tap';
import { reshardStatus, startReshard, verifyReshard } from '../../src/reshard/index.ts';
import { changeStates, currentMove } from '../../src/reshard/job/state.ts';
import { shardIoOf } from '../../src/router/shard-io.ts';
import { isMariaDb, isMysqlFrom } from '../support/mysql.ts';
import { numbers } from '../support/numbers.ts';
import { eventually } from '../support/processes.ts';
import { openRouter, refusal, startServers } from '../support/router.ts';
import { jsonColumns, laxSession, storedSql, valueSamples } from '../mysql/value-samples.ts';
import { quick, reshardFully, shardRows } from './support.ts';

const [server] = await startServers(t, 1, { args: ['--default-time-zone=+05:30'] });
const servers = [server, server];
t.jobs = 8;

/** Each column with values that a copy through text or JavaScript would change, and one that differs by the least. */
const columns = [
  [
    'JSON',
    [`'{"b": 1.0,  "a": 12345678901234567890}'`, `'"it''s \\\\u00e9"'`],
    // MySQL keeps a document's values, and MariaDB its text.
    isMariaDb ? `'{"b": 1.0, "a": 12345678901234567890}'` : `'{"b": 1, "a": 12345678901234567890}'`,
  ],
  ['LONGBLOB', ["X'00FF275C1A0D0A'", "''", "REPEAT(X'FE00', 5000000)"], "X'00FF275C1A0D0B'"],
  ['MEDIUMTEXT CHARSET latin1', ["_latin1 X'E981'", "REPEAT(_latin1 X'E9', 20000)"], "_latin1 X'E98120'"],
  ['VARCHAR(20)', ["'abc'", "'😀 ''\\\\ '", "'NULL'"], "'abC'"],
  ['CHAR(3) CHARSET utf16', ["'é'"], "'e'"],
  ['BINARY(4)', ["X'0102'"], "X'010220'"],
  [
    'DECIMAL(65,30)',
    ['12345678901234567890123456789012345.000000000000000000000000000001', '-0.1'],
    '12345678901234567890123456789012345',
  ],
  ['FLOAT', ['1234567', '0.1', '3.402823466e38', '1e-38'], '1234568'],
  ['DOUBLE', ['0.30000000000000004e0', '1.7976931348623157e308', '5e-324'], '0.3e0'],
  ['BIT(64)', ["X'FFFFFFFFFFFFFFFF'", '0'], "X'FFFFFFFFFFFFFFFE'"],
  ['BIGINT UNSIGNED', ['18446744073709551615'], '18446744073709551614'],
  ['DATETIME(6)', ["'2024-03-31 02:30:00.000001'", "'0000-00-00'"], "'2024-03-31 02:30:00.000002'"],
  ['TIMESTAMP(6) NULL', ["'2024-10-27 02:30:00.999999'"], "'2024-10-27 02:30:00.999998'"],
  ['TIME(6)', ["'-838:59:58.000001'"], "'-838:59:58'"],
  ['YEAR', ['0', '2155'], '2000'],
  ["ENUM('2', '1', 'a,b')", ["'1'", "'a,b'"], "'2'"],
  ["SET('2', '1')", ["'1'", "''", "'2,1'"], "'2'"],
  ['GEOMETRY', ["ST_GeomFromText('POINT(0.1 2)', 4326)"], "ST_GeomFromText('POINT(0.1 2)')"],
  ...(isMariaDb
    ? [
        ['UUID', ["'123e4567-e89b-12d3-a456-426614174000'"], "'123e4567-e89b-12d3-a456-426614174001'"],
        ['INET6', ["'::ffff:1.2.3.4'"], "'::1.2.3.4'"],
      ]
    : [['POINT SRID 4326', ["ST_GeomFromText('POINT(0.1 2)', 4326)"], "ST_GeomFromText('POINT(2 0.1)', 4326)"]]),
  ...((await isMysqlFrom(9)) ? [['VECTOR(2)', ["TO_VECTOR('[1234567, 0.1]')"], "TO_VECTOR('[1234568, 0.1]')"]] : []),
];

t.test(
  'every type arrives unchanged, by backfill and by dual write, and the least change fails verification',
  async (t) => {
    const { direct, db } = await openRouter(
      t,
      servers,
      { t: { shards: 1, shardKey: 'k' } },
      {
        before: ({ a }) =>
          a(`CREATE TABLE t (k INT, name VARCHAR(9), at DATETIME(6), ${columns.map(([type], at) => `c${at} ${type}`)},
      twice INT AS (k * 2) STORED, half DOUBLE AS (k / 2) VIRTUAL, hidden INT INVISIBLE DEFAULT (RAND() * 1e6),
      stamp TIMESTAMP(6) NOT NULL DEFAULT '2020-01-01 00:00:00' ON UPDATE NOW(6), CONSTRAINT positive CHECK (k >= 0), PRIMARY KEY (name, at, k))`),
      },
    );
    const names = columns.map((_, at) => `c${at}`);
    const insert = async (first) => {
      for (let row = 0; row < 5; row++) {
        const values = columns.map(([, samples]) => samples[row] ?? 'NULL');
        await direct.a(
          `SET sql_mode = 'STRICT_ALL_TABLES'; INSERT INTO t (k, name, at, ${names}) VALUES (${first + row}, 'a,''b', '2024-01-01 00:00:00.5', ${values})`,
        );
      }
    };
    await insert(0);
    t.match(await startReshard(db, 't', { shards: 2, ...quick }), { verified: true, rows: 5 });
    await insert(10);
    t.match(await verifyReshard(db, 't', quick), { verified: true, rows: 10 });

    const exact = (name, at) => (columns[at][0] === 'FLOAT' ? `${name} * 1e0` : `SHA2(CAST(${name} AS BINARY), 256)`);
    const everything = `k, name, at, twice, half, hidden, stamp, ${names.map((name, at) => `${exact(name, at)} ${name}`)}`;
    const copies = (await shardRows(direct, 't', 2, everything)).flat().sort((a, b) => a.k - b.k);
    t.strictSame(copies, await direct.a(`SELECT ${everything} FROM t ORDER BY k`));

    for (const [at, [type, , changed]] of columns.entries()) {
      await direct.a(`UPDATE t_0 SET c${at} = ${changed}, stamp = stamp WHERE k = 0`);
      t.match(await verifyReshard(db, 't', { ...quick, repair: true }), { verified: true, repaired: 1 }, type);
    }
  },
);

t.test(
  'random values of every type are stored alike after a backfill or a dual write, in small rows and large',
  async (t) => {
    const count = 60;
    const samples = valueSamples.map(({ values }) => fc.sample(values, { seed: 2, numRuns: count }));
    const rowsFrom = (first) =>
      Array.from({ length: count }, (_, k) => {
        const at = (first + k) % count;
        return `(${k}, REPEAT('x', ${at % 4 ? 1 : 20_000}), ${samples.map((each) => each[at])})`;
      });
    const rows = rowsFrom(0);
    const insert = (some) => `SET ${laxSession}; INSERT IGNORE INTO t VALUES ${some}`;
    const create = `SET ${laxSession}; ${jsonColumns};
    CREATE TABLE t (k INT PRIMARY KEY, filler TEXT, ${valueSamples.map(({ type }, at) => `c${at} ${type} NULL`)})`;
    const before = ({ a }) => a(`${create}; ${insert(rows.slice(0, count / 2))}`);
    const { direct, db } = await openRouter(t, servers, { t: { shards: 1, shardKey: 'k' } }, { before });
    t.match(await startReshard(db, 't', { shards: 2, ...quick }), { verified: true, rows: count / 2 });
    await direct.a(insert(rows.slice(count / 2)));
    t.match(await verifyReshard(db, 't', quick), { verified: true, rows: count });
    await direct.a(`BEGIN; DELETE FROM t WHERE k % 3; ${insert(rowsFrom(1))}; COMMIT`);
    t.match(await verifyReshard(db, 't', quick), { verified: true, rows: count }, 'also over an earlier copy');
    const stored = `k, ${valueSamples.map(({ type }, at) => `${storedSql(type, `c${at}`)} AS c${at}`)}`;
    const copies = (await shardRows(direct, 't', 2, stored)).flat().sort((a, b) => a.k - b.k);
    t.strictSame(copies, await direct.a(`SELECT ${stored} FROM t ORDER BY k`));
  },
);

const skip = isMariaDb && 'MariaDB stores JSON as text';
t.test('a copy whose JSON members have lost their types is found, and repaired', { skip }, async (t) => {
  const before = ({ a }) =>
    a(`CREATE TABLE t (k INT PRIMARY KEY, j JSON); INSERT INTO t VALUES (0, JSON_OBJECT('d', DATE '2020-01-02')),
      (2, JSON_OBJECT('p', 19.90)), (4, JSON_ARRAY(1.5)), (6, CAST(CAST(1 AS UNSIGNED) AS JSON)), (8, '[1.5]')`);
  const { direct, db } = await openRouter(t, servers, { t: { shards: 1, shardKey: 'k' } }, { before });
  t.match(await startReshard(db, 't', { shards: 2, ...quick }), { verified: true });
  await direct.a('DELETE FROM t_0; INSERT INTO t_0 SELECT k, CAST(j AS CHAR) FROM t');
  t.match(await verifyReshard(db, 't', { ...quick, repair: true }), { verified: true, repaired: 4 });
});

t.test('a document that no SQL can write again is named, and holds up no other row', { skip }, async (t) => {
  const before = ({ a }) =>
    a(`CREATE TABLE t (k INT PRIMARY KEY, b BIT(64), j JSON); INSERT INTO t VALUES (0, ~0, '1'), (2, 0, '2');
      UPDATE t SET j = JSON_ARRAY(COALESCE(b)) WHERE k = 0`);
  const { direct, db } = await openRouter(t, servers, { t: { shards: 1, shardKey: 'k' } }, { before });
  t.match(await startReshard(db, 't', { shards: 2, ...quick }), {
    differenceCount: 1,
    differences: [{ kind: 'missing', row: { k: '0' }, problem: /no SQL can write/ }],
  });
  t.same(await direct.a('SELECT k FROM t_0'), [{ k: 2 }]);
});

t.test('members and defaults that the server prints as "?" survive a reshard, DDL and a gathered read', async (t) => {
  const definition = `(k INT, e ENUM('ok', '😀', '😎', 'it''s \\\\?') NOT NULL DEFAULT '😎', s SET('😀', 'a', '👍') DEFAULT 'a,👍',
    wide ENUM('😀', 'b') CHARSET utf16 DEFAULT 'b', raw ENUM(X'FF', 'a') CHARSET binary DEFAULT X'FF',
    face VARCHAR(9) DEFAULT '😀' COMMENT 'why?', mark VARCHAR(9) CHARSET latin1 NOT NULL DEFAULT 'é?', long_ TEXT DEFAULT ('😀?'),
    bytes BINARY(2) DEFAULT X'FF80', hidden VARCHAR(2) INVISIBLE DEFAULT '😀', PRIMARY KEY (k, e)) COLLATE utf8mb4_bin`;
  const { direct, db } = await openRouter(
    t,
    servers,
    { t: { shards: 1, shardKey: 'k' }, twin: { shards: 2, shardKey: 'k' } },
    { before: ({ a }) => a(`CREATE TABLE t ${definition}; CREATE TABLE plain ${definition}`) },
  );
  const onBoth = (sql) => Promise.all([db.query(sql.replace('@', 't')), direct.a(sql.replace('@', 'plain'))]);
  await onBoth("INSERT INTO @ (k, e, s, wide) VALUES (1, '😀', '😀', '😀'), (2, '😀', '👍', 'b'), (3, 4, '', NULL)");
  await reshardFully(db, 't', { shards: 4 });
  await onBoth('ALTER TABLE @ ADD more INT');
  await onBoth('INSERT INTO @ (k) VALUES (4), (5)');
  await onBoth("INSERT INTO @ (k, e) VALUES (6, '😀')");
  const [[found], wanted] = await onBoth('SELECT *, hidden, RANK() OVER (ORDER BY e) AS place FROM @ ORDER BY k');
  t.same(found, wanted);
  t.match(found[3], { e: '😎', face: '😀' });

  await db.query('CREATE TABLE twin LIKE t');
  await db.query('INSERT INTO twin (k) VALUES (4)');
  const [[twin], [model]] = await Promise.all(
    ['twin', 't'].map((name) => db.query(`SELECT * FROM ${name} WHERE k = 4`)),
  );
  t.same(twin, model);
});

t.test('an emoji in a generated column, a CHECK or an index survives a reshard and CREATE TABLE LIKE', async (t) => {
  const { db } = await openRouter(t, servers, { t: { shards: 2, shardKey: 'k' }, twin: { shards: 2, shardKey: 'k' } });
  const index = isMariaDb ? '' : ", UNIQUE (k, (REPLACE(s, '👍', '')))";
  await db.query(`CREATE TABLE t (k INT, s VARCHAR(9), happy INT AS (s = '😀') STORED, CHECK (s <> '😡'),
    PRIMARY KEY (k, s) ${index}) COLLATE utf8mb4_bin`);
  await reshardFully(db, 't', { shards: 4 });
  await db.query('CREATE TABLE twin LIKE t');
  for (const table of ['t', 'twin']) {
    await db.query(`INSERT INTO ${table} (k, s) VALUES (2, '😀'), (3, '????')`);
    t.same((await db.query(`SELECT happy FROM ${table} ORDER BY k`))[0], [{ happy: 1 }, { happy: 0 }]);
    await t.rejects(db.query(`INSERT INTO ${table} (k, s) VALUES (2, '😡')`), /constraint/i);
    if (index) await t.rejects(db.query(`INSERT INTO ${table} (k, s) VALUES (2, '😀👍')`), { code: 'ER_DUP_ENTRY' });
  }
});

t.test('a default that the server may have misprinted is written exactly, or not at all', async (t) => {
  const tables = { t: { shards: 2, shardKey: 'k' }, copied: { broadcast: true } };
  const { db } = await openRouter(t, servers, tables);
  await db.query("CREATE TABLE t (k VARCHAR(9) DEFAULT '😀', n INT) CHARSET utf8mb4");
  await db.query("CREATE TABLE copied (n INT, v VARCHAR(50) DEFAULT (CONCAT('😀', UUID()))) CHARSET utf8mb4");
  await db.query('INSERT INTO t (n) VALUES (1)');
  t.same((await db.query("SELECT k FROM t WHERE k = '😀'"))[0], [{ k: '😀' }]);
  const inserted = db.query('INSERT INTO copied (n) VALUES (1)');
  if (isMariaDb) return t.rejects(inserted, refusal(/the default of v/));
  await inserted;
  t.match((await db.query('SELECT v FROM copied'))[0], [{ v: /^😀[\da-f-]{36}$/u }]);
});

t.test('a target whose members differ, yet print alike, fails verification', async (t) => {
  const create = (name, member) => `CREATE TABLE ${name} (k INT PRIMARY KEY, e ENUM('${member}')) CHARSET utf8mb4;`;
  const before = ({ a }) => a(`${create('t', '😀')} ${create('t_0', '😎')} INSERT INTO t VALUES (0, 1)`);
  const { db } = await openRouter(t, servers, { t: { shards: 1, shardKey: 'k' } }, { before });
  t.match(await startReshard(db, 't', { shards: 2, ...quick }), { verified: false });
});

t.test('rows that trade a unique value, or change their key, end up as in the old table', async (t) => {
  const { direct, db } = await openRouter(
    t,
    servers,
    { t: { shards: 1, shardKey: 'k', acceptUnique: ['u'] } },
    {
      before: ({ a }) => a('CREATE TABLE t (k VARCHAR(9), n INT, u INT, PRIMARY KEY (n, k), UNIQUE KEY u (u))'),
    },
  );
  await startReshard(db, 't', { shards: 2, algorithm: 'java-string', ...quick });
  const key = fc.constantFrom('a', 'A', 'b', 'b ', 'é', 'c');
  const small = fc.integer({ min: 0, max: 5 });
  const statement = fc.oneof(
    fc.tuple(key, small, small).map(([k, n, u]) => `REPLACE INTO t VALUES ('${k}', ${n}, ${u})`),
    fc.tuple(key, small).map(([k, u]) => `UPDATE IGNORE t SET k = '${k}' WHERE u = ${u}`),
    fc.constant('UPDATE IGNORE t SET u = u + 10; UPDATE IGNORE t SET u = (u + 1) % 6'),
    small.map((n) => `UPDATE IGNORE t SET n = ${n} ORDER BY u LIMIT 1`),
    small.map((u) => `DELETE FROM t WHERE u = ${u}`),
  );
  const sorted = (rows) => rows.map((row) => JSON.stringify(row)).sort();
  for (const statements of fc.sample(fc.array(statement, { minLength: 5, maxLength: 20 }), { seed: 9, numRuns: 25 })) {
    await direct.a(statements.join(';'));
    t.match(await verifyReshard(db, 't', quick), { verified: true });
    t.strictSame(sorted((await shardRows(direct, 't', 2)).flat()), sorted(await direct.a('SELECT * FROM t')));
  }
});

t.test('a batch of repairs tells apart the largest integers, and keeps a row whose key is NULL queued', async (t) => {
  const { direct, db } = await openRouter(
    t,
    servers,
    { t: { shards: 1, shardKey: 'k', acceptUnique: ['PRIMARY'] } },
    {
      before: ({ a }) =>
        a(`CREATE TABLE t (id BIGINT UNSIGNED PRIMARY KEY, k BIGINT, n INT);
          INSERT INTO t SELECT ~seq, -9223372036854775800 - CAST(seq AS SIGNED), seq FROM ${numbers(0, 7)}`),
    },
  );
  await startReshard(db, 't', { shards: 2, ...quick });
  await direct.a('BEGIN; UPDATE t SET n = n + 10 WHERE n < 2; DELETE FROM t WHERE n IN (4, 5); COMMIT');
  t.match(await verifyReshard(db, 't', quick), { verified: true, rows: 6 });
  await direct.a('INSERT INTO t VALUES (1, 1, 0), (2, NULL, 0)');
  t.match(await verifyReshard(db, 't', quick), { differenceCount: 1 });
  // While a failed repair goes to the back of the queue, it is there twice.
  await t.resolves(eventually(async () => (await reshardStatus(db, 't')).queuedRepairs === 1));
});

const keys = [
  ['VARCHAR(20)', "CONCAT(IF(seq % 2, 'Ü', 'u'), seq DIV 2)"],
  ['BINARY(4)', 'UNHEX(HEX(seq))'],
  ['DATETIME(3)', "'2024-01-01 23:59:59.999' + INTERVAL seq DAY"],
];
for (const [type, value] of keys) {
  t.test(`a ${type} shard key with a composite primary key is split and then grown, in small batches`, async (t) => {
    const { direct, db } = await openRouter(
      t,
      servers,
      { t: { shards: 1, shardKey: 'k' } },
      {
        before: ({ a }) =>
          a(`CREATE TABLE t (e ENUM('z', 'y', 'x'), f FLOAT, k ${type}, n INT, PRIMARY KEY (e, f, k, n));
        INSERT INTO t SELECT 1 + seq % 3, 1234560 + seq % 7 / 4, ${value}, seq FROM ${numbers(1, 120)}`),
      },
    );
    const before = await direct.a('SELECT n, k FROM t ORDER BY n');
    await reshardFully(db, 't', { shards: 2 }, { rate: 300 });
    await reshardFully(db, 't', { shards: 3 }, { rate: 300 });
    t.same(
      (await shardRows(direct, 't', 3, 'n, k')).flat().sort((a, b) => a.n - b.n),
      before,
    );
    const found = await Promise.all(
      before.map(({ n, k }) => db.query('SELECT n FROM t WHERE k = ? AND n = ?', [k, n])),
    );
    t.ok(
      found.every(([rows]) => rows.length === 1),
      'every row is where its key says',
    );
  });
}

t.test('a backfill goes on from a checkpoint as version 0.1.0 stored it', async (t) => {
  const before = ({ a }) =>
    a(`CREATE TABLE t (e ENUM('z', 'y'), f FLOAT, at TIMESTAMP, name VARCHAR(9), k INT, PRIMARY KEY (e, f, at, name, k));
      INSERT INTO t SELECT 'y', 0.1, '2020-01-01 05:30:00', CONCAT('é', seq), 2 * seq FROM ${numbers(1, 9)}`);
  const { direct, db } = await openRouter(t, servers, { t: { shards: 1, shardKey: 'k' } }, { before });
  await startReshard(db, 't', { shards: 2, ...quick });
  await changeStates(await currentMove(shardIoOf(db), 't'), () => ({ phase: 'backfill' }));
  const cursor = "2,'0.10000000149011612','2020-01-01 00:00:00',_utf8mb4 X'C3A934',8";
  const progress = JSON.stringify({ shard: 0, cursor, rowsCopied: 4, rowsTotal: 9, rowsPerSecond: 1 });
  await direct.a('DELETE FROM t_0 WHERE k > 8; UPDATE segmint_reshards SET progress = ?', [progress]);
  t.match(await startReshard(db, 't', { shards: 2, ...quick }), { verified: true });
  t.match(await reshardStatus(db, 't'), { rowsCopied: 9 });
});

/** The server compares these otherwise than it sorts them, so that a range of keys could pass over rows. */
const oddKeys = [
  [`SET(${Array.from({ length: 60 }, (_, at) => `'m${at}'`)})`, '(1 << 59) + seq % 7'],
  ['FLOAT(12,3)', '999999700 + seq % 7 * 100'],
  ...(isMariaDb ? [['YEAR(2)', '1901 + seq % 7 * 40']] : []),
];
for (const [type, value] of oddKeys) {
  t.test(`every row is copied under a primary key of ${type.slice(0, 11)}`, async (t) => {
    const before = ({ a }) =>
      a(
        `CREATE TABLE t (v ${type}, k INT, PRIMARY KEY (v, k)); INSERT IGNORE INTO t SELECT ${value}, seq FROM ${numbers(1, 70)}`,
      );
    const { direct, db } = await openRouter(t, servers, { t: { shards: 1, shardKey: 'k' } }, { before });
    t.match(await startReshard(db, 't', { shards: 2, ...quick, rate: 80 }), { verified: true, rows: 70 });
    t.equal((await shardRows(direct, 't', 2)).flat().length, 70);
  });
}
