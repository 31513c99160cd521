import { fileURLToPath } from 'node:url';
import { createRouter } from '../../dist/router/index.js';
import { startMysql } from '../../test/support/mysql.ts';
import { numbers } from '../../test/support/numbers.ts';
import { run } from '../../test/support/processes.ts';
import { report } from '../report.ts';
import { timeMs } from '../support/timing.ts';

// Statements that move every row of a large table between two servers. HEAVY_ROWS sets how many.
const rows = Number(process.env.HEAVY_ROWS ?? 2_000_000);
const definition = `(id BIGINT PRIMARY KEY, user_id INT NOT NULL, status VARCHAR(10) NOT NULL,
  amount DECIMAL(10,2) NOT NULL, created DATETIME NOT NULL)`;
const fill = (table, condition) => `INSERT INTO ${table} SELECT seq, CRC32(seq) % ${rows},
  ELT(1 + seq % 3, 'new', 'paid', 'sent'), CRC32(seq) % 100000 / 100, '2024-01-01' + INTERVAL seq SECOND
  FROM ${numbers(0, rows - 1)} WHERE ${condition}`;
const ranked = `SELECT MAX(place), MIN(status), MIN(created)
  FROM (SELECT status, created, ROW_NUMBER() OVER (ORDER BY amount, id) place FROM orders) ranked`;

const options = { args: ['--innodb-buffer-pool-size=1G'], redoLog: '512M' };
const servers = await Promise.all([startMysql(options), startMysql(options)]);
try {
  const [a, b] = await Promise.all(servers.map((server) => server.createDatabase('split')));
  const tables = {
    orders: { shardKey: 'id', shards: 4 },
    archive: { shardKey: 'user_id', shards: 4, acceptUnique: ['PRIMARY'] },
  };
  const config = { sources: { a, b }, tables };
  const db = await createRouter({ config });
  await servers[0].createDatabase('unsplit');
  const unsplit = (sql) => servers[0].query(sql, [], 'unsplit');
  for (const name in tables) for (const query of [db.query, unsplit]) await query(`CREATE TABLE ${name} ${definition}`);
  await db.end();
  await unsplit(fill('orders', 'TRUE'));
  await Promise.all([0, 1, 2, 3].map((n) => servers[n % 2].query(fill(`orders_${n}`, `seq % 4 = ${n}`), [], 'split')));

  const child = fileURLToPath(new URL('../reads/heavy-work.js', import.meta.url));
  const measure = async (work) =>
    JSON.parse((await run(process.execPath, [child, JSON.stringify({ config, copies: 1, ...work })])).stdout);
  // These come first, since a server's purge after the writes would slow the usual reads, and flatter the ratio.
  for (const copies of [1, 4]) {
    const pointSql = 'SELECT * FROM orders WHERE id = ?';
    const { usualMs, besideMs, peakMb } = await measure({ sql: ranked, copies, pointSql });
    const name = `point reads beside ${copies} of those windows`;
    report(`${name}: p99, against its usual value`, { value: besideMs, baseline: usualMs, unit: 'ms', atMost: 5 });
    report(`${name}: peak memory`, { value: peakMb, unit: 'MB', atMost: 256 });
    const plain = await measure({ unsplitUrl: servers[0].url('unsplit'), sql: ranked, copies, pointSql });
    report(`${name}: the same with no router`, { value: plain.besideMs, baseline: plain.usualMs, unit: 'ms' });
  }
  for (const [name, sql] of [
    ['a window over every row', ranked],
    ['INSERT ... SELECT to another shard key', 'INSERT INTO archive SELECT * FROM orders'],
    ['DELETE by a join across shards', 'DELETE archive FROM archive JOIN orders USING (id) WHERE orders.amount < 500'],
  ]) {
    const { seconds, cpuMicroseconds, peakMb } = await measure({ sql });
    const baseline = (rows * 1000) / (await timeMs(() => unsplit(sql)));
    report(`${name}, against one unsplit server`, { value: rows / seconds, baseline, unit: 'rows/s' });
    report(`${name}: the router's CPU time`, { value: cpuMicroseconds / rows, unit: 'µs a row' });
    report(`${name}: peak memory`, { value: peakMb, unit: 'MB', atMost: 256 });
  }
} finally {
  await Promise.all(servers.map((server) => server.stop()));
}
