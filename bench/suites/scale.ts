import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import mysql from 'mysql2/promise';
import { createAllocator } from '../../dist/index.js';
import { createRouter } from '../../dist/router/index.js';
import { startMysql } from '../../test/support/mysql.ts';
import { numbers } from '../../test/support/numbers.ts';
import { root, run, scratchFolder } from '../../test/support/processes.ts';
import { alternate, report } from '../report.ts';
import { startBuiltNode, wrk } from '../support/http.ts';
import { timeMs } from '../support/timing.ts';

// Each job at a size and at ten times it, on two servers. Its time may grow with it, and half as much again.
const ROWS = 200_000;
const args = ['--innodb-buffer-pool-size=512M', '--table-open-cache=4000'];
const servers = await Promise.all([0, 1].map(() => startMysql({ args, redoLog: '256M' })));
const [a, b, databaseUrl] = await Promise.all([...servers, servers[0]].map((server) => server.createDatabase()));
const shardCounts = { t16: 16, t13: 13, t128: 128, written: 16 };
const settings = (shards) => ({ shardKey: 'user_id', shards, id: { column: 'id', tag: 'order' } });
const config = {
  sources: { a, b },
  tables: Object.fromEntries(Object.entries(shardCounts).map(([name, shards]) => [name, settings(shards)])),
};
const shardFile = join(scratchFolder(), 'shards.yaml');
writeFileSync(shardFile, JSON.stringify(config));

const ids = await createAllocator({ databaseUrl });
await ids.createTag('order', { start: ROWS + 1 });
const db = await createRouter({ config, ids });
const pools = [a, b].map((uri) => mysql.createPool({ uri }));
await Promise.all(
  pools.map((pool) => pool.query(`CREATE TABLE all_rows (PRIMARY KEY (seq)) SELECT seq FROM ${numbers(1, ROWS)}`)),
);
for (const [name, shards] of Object.entries(shardCounts)) {
  await db.query(
    `CREATE TABLE ${name} (id BIGINT PRIMARY KEY, user_id INT NOT NULL, amount INT, note MEDIUMTEXT, KEY (user_id))`,
  );
  const fill = (shard) =>
    `INSERT INTO ${name}_${shard} SELECT seq, seq, seq, 'a note' FROM all_rows WHERE seq % ${shards} = ${shard}`;
  if (name !== 'written')
    await Promise.all(Array.from({ length: shards }, (_, shard) => pools[shard % 2].query(fill(shard))));
}
const node = await startBuiltNode(databaseUrl, { SEGMINT_SHARD_FILE: shardFile });

async function post(path, body) {
  const { status, body: answer } = await node.call('POST', path, body);
  if (status !== 200) throw new Error(answer.detail);
}
const list = (count, item) => Array.from({ length: count }, (_, index) => item(index));
const someUser = () => 1 + Math.floor(Math.random() * ROWS);

async function growth(name, size, job) {
  const measurements = [size * 10, size].map((each) => () => timeMs(() => job(each)));
  await alternate(measurements, 1);
  const [value, baseline] = await alternate(measurements, 5);
  const [large, small] = [size * 10, size].map((each) => each.toLocaleString('en'));
  report(`${name.replace('#', large)}, against ${small}`, { value, baseline, unit: 'ms', atMost: 15 });
}

const inList = (count) => `SELECT * FROM t16 WHERE user_id IN (${list(count, someUser)})`;
await growth('IN list of # values', 1000, (count) => db.query(inList(count)));
await growth('Data route, IN list of # values', 1000, (count) => post('/v1/sql', { sql: inList(count) }));
await growth('Insert of # rows', 1000, (count) =>
  db.query('INSERT INTO written (user_id, note) VALUES ?', [list(count, () => [someUser(), 'a note'])]),
);
await growth('Data route, insert of # rows', 1000, (count) =>
  post('/v1/tables/written/rows', { rows: list(count, () => ({ user_id: someUser(), note: 'a note' })) }),
);
await growth('Offset of #', 4000, (offset) => db.query('SELECT * FROM t16 ORDER BY id LIMIT 30 OFFSET ?', [offset]));
await growth('# groups', 4000, (groups) =>
  db.query('SELECT amount, COUNT(*) FROM t16 WHERE id <= ? GROUP BY amount', [groups]),
);
await growth('UPDATE with LIMIT #', 300, (limit) =>
  db.query('UPDATE t16 SET amount = amount + 1 ORDER BY id LIMIT ?', [limit]),
);
await growth('32 rows of # bytes, written and read in order', 20_000, async (bytes) => {
  const users = list(32, (index) => -1 - index);
  await db.query('INSERT INTO written (user_id, note) VALUES ?', [users.map((user) => [user, 'x'.repeat(bytes)])]);
  await db.query('SELECT * FROM written WHERE user_id < 0 ORDER BY note, id');
  await db.query('DELETE FROM written WHERE user_id < 0');
});
const top = (table) => () => timeMs(() => db.query(`SELECT * FROM ${table} ORDER BY id DESC LIMIT 30`));
const [wide, narrow] = await alternate([top('t128'), top('t13')], 21);
report('Top 30 of 128 shards, against 13', { value: wide, baseline: narrow, unit: 'ms', atMost: 15 });

const routes = {
  'point read': ['/v1/sql', { sql: 'SELECT * FROM t16 WHERE user_id = ?', params: ['{n}'] }],
  'single insert': ['/v1/tables/written/rows', { rows: [{ user_id: '{n}' }] }],
  'page of 30': ['/v1/sql', { sql: 'SELECT * FROM t16 ORDER BY id', page: { size: 30 } }],
};
for (const [name, [path, body]] of Object.entries(routes)) {
  const load = async () => (await wrk(node.url + path, { body, variants: ROWS, seconds: 1, connections: 8 })).perSecond;
  await alternate([load]);
  report(`Data route, ${name}`, { value: (await alternate([load]))[0], unit: 'requests/s' });
}
const sqlCommand = [join(root, 'dist/cli/main.js'), 'sql', '--shard-file', shardFile, 'SELECT COUNT(*) FROM t16'];
report('segmint sql, a count over 16 shards', {
  value: (await alternate([() => timeMs(() => run(process.execPath, sqlCommand))]))[0],
  unit: 'ms',
});

await Promise.all([node.kill('SIGTERM'), db.end(), ids.close(), ...pools.map((pool) => pool.end())]);
await Promise.all(servers.map((server) => server.stop()));
