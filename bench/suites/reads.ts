import { fileURLToPath } from 'node:url';
import mysql from 'mysql2/promise';
import { createRouter } from '../../dist/router/index.js';
import { startMysql } from '../../test/support/mysql.ts';
import { numbers } from '../../test/support/numbers.ts';
import { run } from '../../test/support/processes.ts';
import { alternate, report } from '../report.ts';

const rows = 1_000_000;
const shards = Array.from({ length: 16 }, (_, shard) => shard);
const definition = `(id BIGINT PRIMARY KEY, user_id INT NOT NULL, status VARCHAR(10) NOT NULL, amount DECIMAL(10,2) NOT NULL,
  created DATETIME(6) NOT NULL, KEY (created), KEY (user_id, created))`;
const fill = (table, sequence) => `CREATE TABLE ${table} ${definition}; INSERT INTO ${table}
  SELECT seq, seq % 4000, ELT(1 + CRC32(seq) % 5, 'new', 'paid', 'sent', 'done', 'void'), CRC32(seq) % 100000 / 100,
    '2024-01-01' + INTERVAL seq * 1000000 + CRC32(seq) MICROSECOND FROM ${sequence}; ANALYZE TABLE ${table};`;

async function rate(work, { clients = 1, ms = 700 } = {}) {
  let done = 0;
  const start = performance.now();
  const client = async () => {
    for (; performance.now() - start < ms; done++) await work();
  };
  await Promise.all(Array.from({ length: clients }, client));
  return (done * 1000) / (performance.now() - start);
}
const timeMs = async (work, ms = 400) => 1000 / (await rate(work, { ms }));

const server = await startMysql({ args: ['--innodb-buffer-pool-size=1G'], redoLog: '512M' });
try {
  const [even, odd] = [await server.createDatabase('even'), await server.createDatabase('odd')];
  const shardRows = (shard) => `all_rows WHERE seq % 16 = ${shard}`;
  await server.query(`CREATE TABLE all_rows (PRIMARY KEY (seq)) SELECT seq FROM ${numbers(0, rows - 1)}`, [], 'even');
  await Promise.all([
    server.query(fill('unsplit', 'all_rows'), [], 'even'),
    server.query(shards.map((shard) => fill(`t_order_${shard}`, shardRows(shard))).join(''), [], 'even'),
  ]);
  const tables = { t_order: { shardKey: 'user_id', shards: 16, acceptUnique: ['PRIMARY'] } };
  const config = { sources: { a: even }, tables };
  const db = await createRouter({ config });
  const plain = mysql.createPool({ uri: even, supportBigNumbers: true, bigNumberStrings: true, connectionLimit: 16 });

  const top = (table) => `SELECT * FROM ${table} ORDER BY created DESC LIMIT 30`;
  const topByHand = async () => {
    const parts = await Promise.all(shards.map((shard) => plain.query(top(`t_order_${shard}`))));
    return parts
      .flatMap(([part]) => part)
      .sort((a, b) => b.created - a.created)
      .slice(0, 30);
  };
  const tops = await alternate(
    [() => db.query(top('t_order')), topByHand].map((work) => () => rate(work, { clients: 8 })),
    5,
  );
  report('top 30 of 16 tables, against 16 parallel queries', {
    value: tops[0],
    baseline: tops[1],
    unit: '/s',
    atLeast: 2,
  });

  const totals = (table) => `SELECT status, COUNT(*), SUM(amount), AVG(amount) FROM ${table} GROUP BY status`;
  const groups = await alternate([
    () => timeMs(() => db.query(totals('t_order'))),
    () => timeMs(() => plain.query(totals('unsplit'))),
  ]);
  report('GROUP BY over every row, against one unsplit table', {
    value: groups[0],
    baseline: groups[1],
    unit: 'ms',
    atMost: 1,
  });

  const newest = 'SELECT * FROM t_order ORDER BY created DESC';
  const cursors = [undefined];
  while (cursors.length < 1000) cursors.push((await db.page(newest, [], { size: 30, cursor: cursors.at(-1) })).cursor);
  const pages = await alternate(
    [999, 1].map((at) => () => timeMs(() => db.page(newest, [], { size: 30, cursor: cursors[at] }))),
    5,
  );
  report('page 1,000, against page 2', { value: pages[0], baseline: pages[1], unit: 'ms', atMost: 1.2 });

  const keys = Array.from({ length: 500 }, (_, at) => at * 7);
  const listed = (table) => `SELECT * FROM ${table} WHERE user_id IN (?) ORDER BY created DESC`;
  const examined = async () =>
    (await server.query("SHOW GLOBAL STATUS LIKE 'Handler_read%'")).reduce((sum, { Value }) => sum + Number(Value), 0);
  let [most, cursor] = [0, undefined];
  for (let count = 0; count < 10; count++) {
    const before = await examined();
    ({ cursor } = await db.page(listed('t_order'), [keys], { size: 30, cursor }));
    most = Math.max(most, (await examined()) - before);
  }
  report('rows examined by a page over 500 keys, against keys x (size + 1)', {
    value: most,
    baseline: 500 * 31,
    unit: 'rows',
    atMost: 1,
  });
  const forced = `${listed('unsplit FORCE INDEX (user_id)')} LIMIT 31`;
  const lists = await alternate(
    [() => db.page(listed('t_order'), [keys], { size: 30, cursor }), () => plain.query(forced, [keys])].map(
      (work) => () => timeMs(work),
    ),
  );
  report('that page, against the same index of one unsplit table', { value: lists[0], baseline: lists[1], unit: 'ms' });
  await Promise.all([db.end(), plain.end()]);

  const moves = shards
    .filter((shard) => shard % 2 === 1)
    .map((shard) => `even.t_order_${shard} TO odd.t_order_${shard}`);
  await server.query(`RENAME TABLE ${moves}; DELETE FROM even.segmint_layouts`);
  const twoSources = { sources: { a: even, b: odd }, tables };
  const split = await createRouter({ config: twoSources });
  for (const [name, sql] of [
    ['top 30 over two sources', top('t_order')],
    [
      'top 30 by text over two sources',
      'SELECT * FROM t_order WHERE user_id IN (1, 2, 3, 4) ORDER BY status, id LIMIT 30',
    ],
    ['GROUP BY over two sources', totals('t_order')],
    ['a window over 50,000 gathered rows', 'SELECT id, RANK() OVER (ORDER BY amount) FROM t_order WHERE id < 50000'],
  ]) {
    report(name, { value: await timeMs(() => split.query(sql)), unit: 'ms' });
  }
  await split.end();

  const child = fileURLToPath(new URL('../reads/stream-all.js', import.meta.url));
  for (const [name, sql] of [
    ['in no order', 'SELECT * FROM t_order'],
    ['merged by time', newest],
  ]) {
    const { stdout } = await run(process.execPath, [child, JSON.stringify(twoSources), sql]);
    const { count, seconds, peakMb } = JSON.parse(stdout);
    if (count !== rows) throw new Error(`Streamed ${count} rows of ${rows}`);
    report(`streaming every row ${name}: peak memory`, { value: peakMb, unit: 'MB', atMost: 150 });
    report(`streaming every row ${name}`, { value: count / seconds, unit: 'rows/s' });
  }
} finally {
  await server.stop();
}
