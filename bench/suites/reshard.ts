import { setTimeout as pause } from 'node:timers/promises';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import mysql from 'mysql2/promise';
import { createAllocator } from '../../dist/index.js';
import { reshardStatuses, switchReads } from '../../dist/reshard/index.js';
import { createRouter } from '../../dist/router/index.js';
import { startMysql } from '../../test/support/mysql.ts';
import { numbers } from '../../test/support/numbers.ts';
import { eventually, launch, root, scratchFolder } from '../../test/support/processes.ts';
import { alternate, report } from '../report.ts';
import { megabytesOf } from '../support/memory.js';

const rows = 1_000_000 * Number(process.env.SCALE ?? 1);
const users = rows / 10;
const workers = 8;
const args = ['--innodb-buffer-pool-size=1G'];
const servers = await Promise.all([0, 1].map(() => startMysql({ args, redoLog: '512M' })));
const [a, b] = await Promise.all(servers.map((server) => server.createDatabase('shop')));
const databaseUrl = await servers[0].createDatabase('ids');
const columns = `(id BIGINT PRIMARY KEY AUTO_INCREMENT, user_id INT NOT NULL, amount DECIMAL(10, 2) NOT NULL,
  note VARCHAR(40), created DATETIME(6) NOT NULL DEFAULT NOW(6), KEY (user_id))`;
const fill = (table, count) => `CREATE TABLE ${table} ${columns};
  INSERT INTO ${table} (user_id, amount, note) SELECT seq % ${users}, seq / 100, CONCAT('a note on order ', seq) FROM ${numbers(1, count)}`;
const fillLines = (table) => `CREATE TABLE ${table}_line (order_id BIGINT, n INT, amount DECIMAL(10, 2) NOT NULL,
    PRIMARY KEY (order_id, n), FOREIGN KEY (order_id) REFERENCES ${table} (id) ON DELETE CASCADE);
  INSERT INTO ${table}_line SELECT id, n, amount FROM ${table}, (SELECT 1 AS n UNION SELECT 2) AS two`;
// Doubling is timed on the small table, to keep the suite short.
const sizes = { moving: rows, usual: rows, small: users / 10, grouped: rows / 5, usual_group: rows / 5 };
const fills = [...Object.entries(sizes).map((size) => fill(...size)), ...['grouped', 'usual_group'].map(fillLines)];
await servers[0].query(fills.join(';'), [], 'shop');

const config = join(scratchFolder(), 'shards.yaml');
const table = { shards: 1, shardKey: 'user_id', id: { column: 'id', tag: 'order' } };
const tables = Object.fromEntries(Object.keys(sizes).map((name) => [name, table]));
writeFileSync(config, JSON.stringify({ sources: { a, b }, tables }));
const target = join(scratchFolder(), 'target.yaml');
const group = { grouped: { ...table, shards: 4 }, grouped_line: { parent: 'grouped' } };
writeFileSync(target, JSON.stringify({ sources: { a, b }, tables: { ...tables, ...group } }));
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
async function copyByHand(name, key) {
  const exact = { supportBigNumbers: true, bigNumberStrings: true, dateStrings: true, rowsAsArray: true };
  const [from, to] = await Promise.all([a, b].map((uri) => mysql.createConnection({ uri, ...exact })));
  const [[[, definition]]] = await from.query(`SHOW CREATE TABLE ${name}`);
  await to.query(definition.replace(name, 'by_hand').replace(/,\s+CONSTRAINT .*/, ''));
  const startedAtMs = performance.now();
  for (let last = 0; ;) {
    const [batch] = await from.query(`SELECT * FROM ${name} WHERE ${key} > ? ORDER BY ${key} LIMIT 2000`, [last]);
    if (batch.length === 0) break;
    await to.query('INSERT INTO by_hand VALUES ?', [batch]);
    last = Number(batch.at(-1)[0]);
  }
  const tookMs = performance.now() - startedAtMs;
  await to.query('DROP TABLE by_hand');
  await Promise.all([from.end(), to.end()]);
  return tookMs;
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
const updateLine = (on, name, id) => on.query(`UPDATE ${name}_line SET amount = amount + 1 WHERE order_id = ?`, [id]);
const cascade = (on, name, id) => on.query(`DELETE FROM ${name} WHERE user_id = ? AND id = ?`, [id % users, id]);
const groupWrites = [update, update, insert, insert, updateLine, updateLine, cascade];

/** Writes from several loops until `until` settles. */
async function load(name, writes, until) {
  const figures = { done: 0, failed: 0, longestMs: 0 };
  let running = true;
  const loop = async () => {
    while (running) {
      const sentAtMs = performance.now();
      await writes[random(writes.length)](db, name, 1 + random(sizes[name])).then(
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
const writeRate = (name, writes) => async () => {
  const startedAtMs = performance.now();
  const { done } = await load(name, writes, pause(1000));
  while ((await reshardStatuses(db)).some(({ queuedRepairs }) => queuedRepairs > 0)) await pause(10);
  return (done * 1000) / (performance.now() - startedAtMs);
};

/** Runs a start, and gives the runner's memory and progress at moments of its backfill. */
async function reportBackfill(name, count, byHandMs, words) {
  const runner = reshard('start', ...words, '--rate=0');
  const marks = [];
  await eventually(async () => {
    const statuses = await reshardStatuses(db);
    const phase = statuses[0]?.phase;
    const rowsCopied = statuses.reduce((sum, status) => sum + status.rowsCopied, 0);
    const megabytes = megabytesOf('VmRSS', runner.child.pid);
    if (phase === 'backfill' || phase === 'verifying') marks.push({ atMs: performance.now(), rowsCopied, megabytes });
    await pause(50);
    return phase === 'verifying';
  });
  const [value, baseline] = [marks.at(-1).atMs - marks[0].atMs, byHandMs].map((ms) => (count * 1000) / ms);
  report(`unthrottled backfill of ${name}`, { value, baseline, unit: 'rows/s', atLeast: 1 });
  await succeeded(runner);
  report(`verification of ${name}`, {
    value: (count * 1000) / (performance.now() - marks.at(-1).atMs),
    unit: 'rows/s',
  });
  return marks;
}

async function reportDualWrite(name, pair, writes) {
  const writeRates = pair.map((table) => writeRate(table, writes));
  // Otherwise whichever goes first pays for compiling the code that both run.
  await alternate(writeRates, 1);
  const [dual, usual] = await alternate(writeRates, 5);
  report(`writes to ${name} under dual write`, { value: dual, baseline: usual, unit: '/s', atLeast: 0.5 });
}

async function reportSwitch(name, table, step, writes = [update, insert]) {
  const { failed, longestMs } = await load(table, [...writes, transaction], step);
  report(`${name}: failed writes`, { value: failed, unit: 'writes', atMost: 0 });
  report(`${name}: longest write`, { value: longestMs, unit: 'ms', atMost: 250 });
}
const cutOver = async (table) => {
  await switchReads(db, table, 100);
  await succeeded(reshard('finish', table, '--yes', '--rate=0'));
};
const cleanUp = (table) => succeeded(reshard('cleanup', table, '--yes', '--rate=0'));

const groupByHandMs = (await copyByHand('grouped', 'id')) + (await copyByHand('grouped_line', 'order_id'));
await reportBackfill('a group', 3 * sizes.grouped, groupByHandMs, [`--to=${target}`]);
await reportDualWrite('a group', ['grouped', 'usual_group'], groupWrites);
const endGroup = cutOver('grouped').then(() => cleanUp('grouped'));
await reportSwitch('switching, finishing and cleaning up a group', 'grouped', endGroup, groupWrites);

const marks = await reportBackfill('a table', rows, await copyByHand('moving', 'id'), ['moving', '--shards=4']);
const peak = (some) => Math.max(...some.map(({ megabytes }) => megabytes));
report("runner's memory, over the whole backfill against its first third", {
  value: peak(marks),
  baseline: peak(marks.filter(({ rowsCopied }) => rowsCopied < rows / 3)),
  unit: 'MB',
  atMost: 1.25,
});
await reportDualWrite('a table', ['moving', 'usual'], [update, insert]);
await reportSwitch('switching and finishing a million rows', 'moving', cutOver('moving'));
for (const shards of [4, 8]) {
  const steps = async () => {
    await succeeded(reshard('start', 'small', `--shards=${shards}`, '--rate=0'));
    await cutOver('small');
    await cleanUp('small');
  };
  await reportSwitch(`every phase of taking 10,000 rows to ${shards} shards`, 'small', steps());
}

await db.end();
await ids.close();
await Promise.all(servers.map((server) => server.stop()));
