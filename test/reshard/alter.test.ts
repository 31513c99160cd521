import t from 'tap';
import { cleanUpReshard, finishReshard, planAlter, rollBackReshard, startMove } from '../../src/reshard/index.ts';
import { sleep } from '../../src/waiting.ts';
import { numbers } from '../support/numbers.ts';
import { openRouter, openUnsplit, startServers } from '../support/router.ts';
import { quick } from './support.ts';

const [server] = await startServers(t, 1, { args: ['--default-time-zone=+08:00'] });
t.jobs = 6;

const driver = { dateStrings: true, jsonStrings: true };
const family = `
  CREATE TABLE kind (code CHAR(2) PRIMARY KEY, label VARCHAR(20));
  CREATE TABLE head (id INT AUTO_INCREMENT PRIMARY KEY, ref VARCHAR(20) UNIQUE, code CHAR(2), n INT NOT NULL DEFAULT 0,
    CONSTRAINT of_kind FOREIGN KEY (code) REFERENCES kind (code));
  CREATE TABLE line (head_id INT NOT NULL, at INT NOT NULL, n INT NOT NULL DEFAULT 0, PRIMARY KEY (head_id, at),
    FOREIGN KEY (head_id) REFERENCES head (id) ON DELETE CASCADE);
  INSERT INTO kind VALUES ('a', '1'), ('b', '2');
  INSERT INTO head (id, ref, code) SELECT seq, seq, 'a' FROM ${numbers(1, 40)};
  INSERT INTO line (head_id, at) SELECT id, 1 FROM head`;
const familyLayout = { kind: { broadcast: true }, head: { shardKey: 'id', shards: 3 }, line: { parent: 'head' } };
const familyWrites = (n) => [
  `INSERT INTO head (id, ref, code) VALUES (${100 + n}, 'new ${n}', 'b')`,
  `INSERT INTO line (head_id, at, n) VALUES (${100 + n}, 1, ${n})`,
  `UPDATE kind SET label = '${n}' WHERE code = 'a'`,
  `DELETE FROM head WHERE id = ${3 * n}`,
];

const cases = {
  'every kind of conversion': {
    layout: { t: { shardKey: 'id', shards: 3 } },
    schema: `CREATE TABLE t (id INT PRIMARY KEY, n INT, e ENUM('x', 'y'), f FLOAT, d DECIMAL(8, 3), ts TIMESTAMP(3) NULL,
        dt DATETIME, s VARCHAR(20) CHARSET latin1, j TEXT, b BIT(8), g INT AS (n + 1) STORED, left_ INT, right_ INT, big LONGBLOB);
      INSERT INTO t (id, n, e, f, d, ts, dt, s, j, b, left_, right_, big) SELECT seq, seq, 1 + seq % 2, seq / 7, seq / 7,
        '2024-01-01 01:02:03.456', '2024-06-01 23:30:00', 'é', '{"a": 1}', seq, 1, 2, REPEAT('z', IF(seq = 5, 40000, 1)) FROM ${numbers(1, 40)}`,
    table: 't',
    clauses: `MODIFY id BIGINT, MODIFY n INT NOT NULL, MODIFY e ENUM('w', 'y', 'x'), MODIFY f DOUBLE, MODIFY d DECIMAL(8, 1),
      MODIFY ts DATETIME(3), MODIFY dt TIMESTAMP NULL, MODIFY s VARCHAR(20) CHARSET utf8mb4, MODIFY j JSON, MODIFY b INT,
      MODIFY g INT, CHANGE left_ right_ INT, CHANGE right_ left_ INT, MODIFY big LONGTEXT,
      ADD blank VARCHAR(5) NOT NULL, ADD first_ ENUM('p', 'q') NOT NULL FIRST, ADD KEY (n)`,
    writes: (n) => [`UPDATE t SET e = 'y', s = 'ü${n}' WHERE id = ${n % 40}`, `DELETE FROM t WHERE id = ${7 * n}`],
  },
  'a parent': {
    layout: familyLayout,
    schema: family,
    table: 'head',
    clauses: 'MODIFY n DECIMAL(6, 2) NOT NULL DEFAULT 0, ADD CONSTRAINT small CHECK (n < 99)',
    writes: familyWrites,
  },
  'a child': {
    layout: familyLayout,
    schema: family,
    table: 'line',
    clauses: 'MODIFY n VARCHAR(9)',
    writes: familyWrites,
  },
  'a broadcast table': {
    layout: familyLayout,
    schema: family,
    table: 'kind',
    clauses: 'MODIFY label INT',
    writes: familyWrites,
  },
  'an unlisted table': { layout: {}, schema: family, table: 'line', clauses: 'MODIFY n BIGINT', writes: familyWrites },
  'no primary key': {
    layout: { t: { shardKey: 'id', shards: 2 } },
    schema: `CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t SELECT seq, 0 FROM ${numbers(1, 40)}`,
    table: 't',
    clauses: 'DROP PRIMARY KEY, ADD UNIQUE (id)',
    writes: (n) => [`UPDATE t SET n = ${n} WHERE id < 9`, `DELETE FROM t WHERE id = ${7 * n}`],
  },
  'a rollback': {
    layout: familyLayout,
    schema: family,
    table: 'head',
    clauses: 'DROP n',
    writes: familyWrites,
    isUndone: true,
  },
};

for (const [name, { layout, schema, table, clauses, writes, isUndone }] of Object.entries(cases)) {
  t.test(`an online ALTER under writes gives what one table would: ${name}`, async (t) => {
    const { db, open } = await openRouter(t, [server, server], layout, { driver });
    const [admin, unsplit] = [await open(), await openUnsplit(t, server, driver)];
    const both = async (sql) => [(await db.query(sql))[0], (await unsplit.query(sql))[0]];
    for (const sql of schema.split(';')) await both(sql);

    let step = 0;
    let isAltering = true;
    const writing = (async () => {
      for (; isAltering; await sleep(200)) for (const sql of writes(++step)) await both(sql);
    })();
    const altering = (async () => {
      const { plan, wish } = await planAlter(admin, table, clauses, quick);
      t.same(plan.blockers, []);
      t.match(await startMove(admin, wish, quick), { verified: true, differences: { length: 0 } });
      if (isUndone) return rollBackReshard(admin, table, quick);
      await finishReshard(admin, table, quick);
      await cleanUpReshard(admin, table, quick);
    })();
    await Promise.all([writing, altering.finally(() => (isAltering = false))]);

    if (!isUndone) await unsplit.query(`ALTER TABLE ${table} ${clauses}`);
    await both(`ALTER TABLE ${table} ADD later INT`);
    for (const sql of writes(++step)) await both(sql);
    for (const [, each] of schema.matchAll(/CREATE TABLE (\w+)/g)) {
      const [found, wanted] = await both(`SELECT * FROM ${each}`);
      t.same(found.map((row) => JSON.stringify(row)).sort(), wanted.map((row) => JSON.stringify(row)).sort(), each);
      const definitions = await both(`SHOW CREATE TABLE ${each}`);
      t.equal(...definitions.map(([row]) => row['Create Table'].replace(/ AUTO_INCREMENT=\d+/, '')));
    }
  });
}

t.test('only a unique key that was enforced as it is may span the shards', async (t) => {
  const { db } = await openRouter(t, [server, server], { t: { shardKey: 'id', shards: 2 } });
  await db.query(
    'CREATE TABLE t (id INT PRIMARY KEY, n INT, e VARCHAR(9) UNIQUE, f VARCHAR(9), low VARCHAR(9) AS (LOWER(f)) STORED UNIQUE)',
  );
  const blockers = async (clauses) => (await planAlter(db, 't', clauses, quick)).plan.blockers;
  t.same(await blockers('MODIFY n BIGINT, MODIFY e VARCHAR(20)'), []);
  for (const clauses of ['ADD UNIQUE start (e(3))', 'MODIFY low VARCHAR(9) AS (LEFT(f, 1)) STORED'])
    t.match(await blockers(clauses), [/adds a unique key across shards/], clauses);
});

t.test('the copies of a broadcast table get the same time in a new column', async (t) => {
  const { db, direct } = await openRouter(t, [server, server], { t: { broadcast: true } });
  await db.query('CREATE TABLE t (id INT PRIMARY KEY)');
  await db.query('INSERT INTO t VALUES (1)');
  await startMove(db, (await planAlter(db, 't', 'ADD at DATETIME(6) DEFAULT NOW(6)', quick)).wish, quick);
  await finishReshard(db, 't', quick);
  const [[a], [b]] = await Promise.all(
    db.runtime.catalog.layout.tables
      .get('t')
      .nodes.map(({ source, table }) =>
        direct[source](`SELECT at, TIMESTAMPDIFF(HOUR, at, NOW()) AS age FROM ${table}`),
      ),
  );
  t.same([a.at, Number(a.age)], [b.at, 0]);
});
