import { setTimeout as pause } from 'node:timers/promises';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import mysql from 'mysql2/promise';
import { createAllocator } from '../../dist/index.js';
import { reshardStatus, switchReads } from '../../dist/reshard/index.js';
import { createRouter } from '../../dist/router/index.js';
import { startMysql } from '../../test/support/mysql.ts';
import { numbers } from '../../test/support/numbers.ts';
import { eventually, launch, root, scratchFolder } from '../../test/support/processes.ts';
import { alternate, report } from '../report.ts';

const rows = 1_000_000;
const users = 100_000;
const workers = 8;
const args = ['--innodb-buffer-pool-size=1G'];
const servers = await Promise.all([0, 1].map(() => startMysql({ args, redoLog: '512M' })));
const [a, b] = await Promise.all(servers.map((server) => server.createDatabase('shop')));
const databaseUrl = await servers[0].createDatabase('ids');
const columns = `(id BIGINT PRIMARY KEY AUTO_INCREMENT, user_id INT NOT NULL, amount DECIMAL(10, 2) NOT NULL,
  note VARCHAR(40), created DATETIME(6) NOT NULL DEFAULT NOW(6), KEY (user_id))`;
const fill = (table, count) => `CREATE TABLE ${table} ${columns};
  INSERT INTO ${table} (user_id, amount, note) SELECT seq % ${users}, seq / 100, CONCAT('a note on order ', seq) FROM ${numbers(1, count)}`;
// Doubling is timed on the small table, to keep the suite short.
await servers[0].query([fill('moving', rows), fill('usual', rows), fill('small', users / 10)].join(';'), [], 'shop');

const config = join(scratchFolder(), 'shards.yaml');
const table = { shards: 1, shardKey: 'user_id', id: { column: 'id', tag: 'order' } };
const tables = { moving: table, usual: table, small: table };
writeFileSync(config, JSON.stringify({ sources: { a, b }, tables }));
const ids = await createAllocator({ databaseUrl });
await ids.createTag('order');
const db = await createRouter({ config, ids, onWarning: () => {} });
const env = { SEGMINT_DATABASE_URL: databaseUrl, SEGMINT_SHARD_FILE: config };
const reshard = (...words) => launch(process.execPath, [join(root, 'dist/cli/main.js'), 'reshard', ...words], { env });

async function succeeded({ exited }) {
  const { code, stderr } = await exited;
  if (code !== 0) throw new Error(stderr);
}

/** What one would write by hand: read by key, and insert into one table on the other server. */
async function copyByHand() {
  const exact = { supportBigNumbers: true, bigNumberStrings: true, dateStrings: true, rowsAsArray: true };
  const [from, to] = await Promise.all([a, b].map((uri) => mysql.createConnection({ uri, ...exact })));
  await to.query(`CREATE TABLE by_hand ${columns}`);
  const startedAtMs = performance.now();
  for (let last = 0; ;) {
    const [batch] = await from.query('SELECT * FROM moving WHERE id > ? ORDER BY id LIMIT 2000', [last]);
    if (batch.length === 0) break;
    await to.query('INSERT INTO by_hand VALUES ?', [batch]);
    last = Number(batch.at(-1)[0]);
  }
  const perSecond = (rows * 1000) / (performance.now() - startedAtMs);
  await to.query('DROP TABLE by_hand');
  await Promise.all([from.end(), to.end()]);
  return perSecond;
}

const random = (end) => Math.floor(Math.random() * end);
const update = (on, name, id) =>
  on.query(`UPDATE ${name} SET amount = amount + 1 WHERE user_id = ? AND id = ?`, [id % users, id]);
const insert = (on, name, id) =>
  on.query(`INSERT INTO ${name} (user_id, amount, note) VALUES (?, 1, 'new')`, [id % users]);
const transaction = (on, name, id) =>
  on.transaction(async (tx) => {
    await tx.query(`SELECT amount FROM ${name} WHERE user_id = ? AND id = ?`, [id % users, id]);
    await update(tx, name, id);
    await insert(tx, name, id + 1);
  });

/** Writes from several loops until `until` settles. */
async function load(name, writes, until) {
  const figures = { done: 0, failed: 0, longestMs: 0 };
  let running = true;
  const loop = async () => {
    while (running) {
      const sentAtMs = performance.now();
      await writes[random(writes.length)](db, name, 1 + random(name === 'small' ? users / 10 : rows)).then(
        () => figures.done++,
        (error) => figures.failed++ || console.error(error.message),
      );
      figures.longestMs = Math.max(figures.longestMs, performance.now() - sentAtMs);
    }
  };
  await Promise.all([until.finally(() => (running = false)), ...Array.from({ length: workers }, loop)]);
  return figures;
}

/** The time that the new layout takes to catch up is counted too. */
const writeRate = (name) => async () => {
  const startedAtMs = performance.now();
  const { done } = await load(name, [update, insert], pause(1000));
  while ((await reshardStatus(db, name)).queuedRepairs > 0) await pause(10);
  return (done * 1000) / (performance.now() - startedAtMs);
};

const byHand = await copyByHand();
const runner = reshard('start', 'moving', '--shards=4', '--rate=0');
const marks = [];
await eventually(async () => {
  const { phase, rowsCopied } = await reshardStatus(db, 'moving');
  const megabytes = Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${runner.child.pid}/status`, 'utf8'))[1]) / 1024;
  if (phase === 'backfill' || phase === 'verifying') marks.push({ atMs: performance.now(), rowsCopied, megabytes });
  await pause(50);
  return phase === 'verifying';
});
const peak = (some) => Math.max(...some.map(({ megabytes }) => megabytes));
report('unthrottled backfill', {
  value: (rows * 1000) / (marks.at(-1).atMs - marks[0].atMs),
  baseline: byHand,
  unit: 'rows/s',
  atLeast: 1,
});
report("runner's memory, over the whole backfill against its first third", {
  value: peak(marks),
  baseline: peak(marks.filter(({ rowsCopied }) => rowsCopied < rows / 3)),
  unit: 'MB',
  atMost: 1.25,
});
await succeeded(runner);
report('verification', { value: (rows * 1000) / (performance.now() - marks.at(-1).atMs), unit: 'rows/s' });

const writeRates = [writeRate('moving'), writeRate('usual')];
// Otherwise whichever goes first pays for compiling the code that both run.
await alternate(writeRates, 1);
const [dual, usual] = await alternate(writeRates, 5);
report('writes under dual write', { value: dual, baseline: usual, unit: '/s', atLeast: 0.5 });

async function reportSwitch(name, table, step) {
  const { failed, longestMs } = await load(table, [update, insert, transaction], step);
  report(`${name}: failed writes`, { value: failed, unit: 'writes', atMost: 0 });
  report(`${name}: longest write`, { value: longestMs, unit: 'ms', atMost: 250 });
}
const cutOver = async (table) => {
  await switchReads(db, table, 100);
  await succeeded(reshard('finish', table, '--yes', '--rate=0'));
};
await reportSwitch('switching and finishing a million rows', 'moving', cutOver('moving'));
for (const shards of [4, 8]) {
  const steps = async () => {
    await succeeded(reshard('start', 'small', `--shards=${shards}`, '--rate=0'));
    await cutOver('small');
    await succeeded(reshard('cleanup', 'small', '--yes', '--rate=0'));
  };
  await reportSwitch(`every phase of taking 10,000 rows to ${shards} shards`, 'small', steps());
}

await db.end();
await ids.close();
await Promise.all(servers.map((server) => server.stop()));
