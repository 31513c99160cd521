import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import mysql from 'mysql2/promise';
import { startMysql } from '../../test/support/mysql.ts';
import { ADMIN_TOKEN } from '../../test/support/node.ts';
import { scratchFolder } from '../../test/support/processes.ts';
import { median, report } from '../report.ts';
import { startBuiltNode } from '../support/http.ts';
import { timeMs } from '../support/timing.ts';

// DDL and introspection through the MySQL port, beside one plain database. Even tables are split in two, over two sources
// on the same server, and odd ones are not listed. PARTS=pattern runs only the parts whose names match.
const server = await startMysql({ redoLog: '256M' });
const numbers = (count) => Array.from({ length: count }, (_, n) => n);
const isSplit = (n) => n % 2 === 0;

const createSql = (name) => `CREATE TABLE ${name} (id BIGINT AUTO_INCREMENT PRIMARY KEY, owner_id BIGINT,
  code VARCHAR(40) NOT NULL, title VARCHAR(200), made_at DATETIME)`;

/** The port and a plain database. The first `made` of the `count` tables are there from the start. */
async function openBoth(count, made = 0) {
  const [a, b, plain, store] = await Promise.all(numbers(4).map(() => server.createDatabase()));
  const make = (url, names) =>
    names.length > 0 && server.query(names.map(createSql).join(';'), [], new URL(url).pathname.slice(1));
  const namesFor = (nameOf) => numbers(made).flatMap(nameOf);
  const [onA, onB] = [
    namesFor((n) => (isSplit(n) ? `t${n}_0` : `t${n}`)),
    namesFor((n) => (isSplit(n) ? `t${n}_1` : [])),
  ];
  await Promise.all([
    make(a, onA),
    make(b, onB),
    make(
      plain,
      namesFor((n) => `t${n}`),
    ),
  ]);

  const split = numbers(count).filter(isSplit);
  const tables = Object.fromEntries(split.map((n) => [`t${n}`, { shardKey: 'id', shards: 2 }]));
  const shardFile = join(scratchFolder(), 'shards.yaml');
  writeFileSync(shardFile, JSON.stringify({ database: 'app', sources: { a, b }, tables }));
  const env = { SEGMINT_MYSQL_PORT: '0', SEGMINT_SHARD_FILE: shardFile };
  const node = await startBuiltNode(store, env, process.env.NODE_FLAGS?.split(' '));
  const login = { host: '127.0.0.1', port: node.mysqlPort, user: 'app', password: ADMIN_TOKEN, database: 'app' };
  const sides = await Promise.all([mysql.createConnection(login), mysql.createConnection(plain)]);
  return { sides, close: () => Promise.all(sides.map((db) => db.end())).then(() => node.kill('SIGTERM')) };
}

const counter = await mysql.createConnection(server.url());
const statementsSoFar = async () => Number((await counter.query("SHOW GLOBAL STATUS LIKE 'Questions'"))[0][0].Value);

/** The time that some statements take, and how many the server gets meanwhile. */
async function measure(db, statements) {
  const before = await statementsSoFar();
  const ms = await timeMs(async () => {
    for (const sql of statements) await db.query(sql);
  });
  return { ms, sent: (await statementsSoFar()) - before - 1 };
}

/** What an ORM asks of each table. */
const questionsAbout = (name) => {
  const where = `WHERE table_schema = DATABASE() AND table_name = '${name}'`;
  return [
    `SELECT table_name, table_type FROM information_schema.tables ${where}`,
    `SELECT column_name, column_type, is_nullable FROM information_schema.columns ${where} ORDER BY ordinal_position`,
    `SELECT index_name, column_name, non_unique FROM information_schema.statistics ${where}`,
    `SELECT constraint_name, referenced_table_name FROM information_schema.key_column_usage ${where}`,
    `SHOW CREATE TABLE ${name}`,
  ];
};

const questionsAboutAll = [
  'SHOW FULL TABLES',
  'SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE()',
  'SELECT table_name, column_name, column_type FROM information_schema.columns WHERE table_schema = DATABASE()',
  'SELECT table_name, index_name, column_name FROM information_schema.statistics WHERE table_schema = DATABASE()',
  'SELECT table_name, constraint_name FROM information_schema.key_column_usage WHERE table_schema = DATABASE()',
];

async function migration() {
  const all = numbers(60);
  const some = all.filter((n) => n % 3 === 2);
  const phases = {
    'CREATE TABLE': all.map((n) => createSql(`t${n}`)),
    indexes: all.map((n) => `CREATE ${n % 3 === 0 ? 'UNIQUE' : ''} INDEX by_code ON t${n} (code)`),
    'foreign keys': some.map(
      (n) => `ALTER TABLE t${n} ADD FOREIGN KEY (${isSplit(n) ? 'id' : 'owner_id'}) REFERENCES t${n - 2} (id)`,
    ),
    'new columns': some.map((n) => `ALTER TABLE t${n} ADD note TEXT`),
    views: some.slice(10).map((n) => `CREATE VIEW v${n} AS SELECT id, title FROM t${n} WHERE code <> ''`),
    'questions about each table': all.flatMap((n) => questionsAbout(`t${n}`)),
    'questions about all tables': questionsAboutAll,
    'DROP TABLE': some.slice(0, 10).map((n) => `DROP TABLE t${n}`),
  };
  const { sides, close } = await openBoth(all.length);
  const total = { value: 0, baseline: 0, unit: 'ms' };
  for (const [name, statements] of Object.entries(phases)) {
    const [port, plain] = [await measure(sides[0], statements), await measure(sides[1], statements)];
    const label = `A migration of 60 tables, ${name} (${statements.length} statements, ${port.sent} to sources)`;
    report(label, { value: port.ms, baseline: plain.ms, unit: 'ms' });
    total.value += port.ms;
    total.baseline += plain.ms;
  }
  report('The whole migration, against one database', total);
  await close();
}

async function growth(count) {
  const rounds = 5;
  const cases = {
    'CREATE and DROP of a split table': [createSql(`t${count}`), `DROP TABLE t${count}`],
    'CREATE and DROP of an unlisted table': [createSql('other'), 'DROP TABLE other'],
    'ADD and DROP of a split column': ['ALTER TABLE t0 ADD note TEXT', 'ALTER TABLE t0 DROP note'],
    'CREATE and DROP of a view': ['CREATE VIEW v AS SELECT id FROM t0', 'DROP VIEW v'],
    'CREATE and DROP of a procedure': ['CREATE PROCEDURE p() SELECT id FROM t1', 'DROP PROCEDURE p'],
    'five questions about a table': questionsAbout('t0'),
  };
  const { sides, close } = await openBoth(count + 1, count);
  // The node then knows every table, as it does under an application.
  for (const n of numbers(count)) await sides[0].query(`SELECT * FROM t${n} WHERE id = 1`);
  for (const [name, statements] of Object.entries(cases)) {
    const [port, plain] = [[], []];
    for (let round = 0; round < rounds; round++) {
      port.push(await measure(sides[0], statements));
      plain.push(await measure(sides[1], statements));
    }
    const [value, baseline] = [port, plain].map((samples) => median(samples.map(({ ms }) => ms)));
    const label = `Among ${count} tables, ${name} (${median(port.map(({ sent }) => sent))} statements to sources)`;
    report(label, { value, baseline, unit: 'ms' });
  }
  await close();
}

async function uniqueKey() {
  const { sides, close } = await openBoth(1, 1);
  const rows = numbers(1000).map((n) => `('code ${n}')`);
  for (const db of sides) await db.query(`INSERT INTO t0 (code) VALUES ${rows}`);
  const sql = 'CREATE UNIQUE INDEX by_code ON t0 (code)';
  const [port, plain] = [await measure(sides[0], [sql]), await measure(sides[1], [sql])];
  report('A unique key across the shards of 1,000 rows', { value: port.ms, baseline: plain.ms, unit: 'ms' });
  await close();
}

const parts = { migration, 'few tables': () => growth(10), 'many tables': () => growth(300), 'unique key': uniqueKey };
try {
  for (const [name, part] of Object.entries(parts)) if (new RegExp(process.env.PARTS ?? '').test(name)) await part();
} finally {
  await counter.end();
  await server.stop();
}
