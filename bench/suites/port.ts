import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import mysql from 'mysql2/promise';
import { startMysql } from '../../test/support/mysql.ts';
import { ADMIN_TOKEN } from '../../test/support/node.ts';
import { eventually, freePort, launch, need, root, run, scratchFolder } from '../../test/support/processes.ts';
import { alternate, median, report } from '../report.ts';
import { startBuiltNode, startServer } from '../support/http.ts';

// sysbench against one server: directly, through HAProxy in TCP mode, through a bare relay in Node, and through a node.
// The proxies run on the first core. PARTS=pattern runs only the parts whose names match, and SCALE=0.01 makes everything small.
const scale = Number(process.env.SCALE ?? 1);
const rounds = Number(process.env.ROUNDS ?? 5);
const seconds = Math.ceil(4 * scale);
const tableRows = Math.ceil(100_000 * scale);

const server = await startMysql({ redoLog: '256M', args: ['--innodb-buffer-pool-size=512M'] });
const folder = scratchFolder();

async function startPort(tables) {
  const shardFile = join(folder, 'shards.yaml');
  writeFileSync(
    shardFile,
    JSON.stringify({ database: 'sbtest', sources: { a: await server.createDatabase() }, tables }),
  );
  const env = { SEGMINT_MYSQL_PORT: '0', SEGMINT_SHARD_FILE: shardFile };
  const flags = process.env.NODE_FLAGS?.split(' ');
  const node = await startBuiltNode(await server.createDatabase(), env, flags);
  const login = { host: '127.0.0.1', port: node.mysqlPort, user: 'app', password: ADMIN_TOKEN, database: 'sbtest' };
  return { ...node, login };
}

async function startHaproxy(login) {
  const [file, port] = [join(folder, 'haproxy.cfg'), await freePort()];
  const timeouts = ['connect', 'client', 'server'].map((side) => `timeout ${side} 1m`);
  const listen = [`bind 127.0.0.1:${port}`, 'mode tcp', ...timeouts, `server only 127.0.0.1:${login.port}`];
  writeFileSync(file, `global\n maxconn 200\nlisten mysql\n ${listen.join('\n ')}\n`);
  const haproxy = launch('taskset', ['-c', '0', need('haproxy'), '-db', '-f', file]);
  await eventually(async () => (await mysql.createConnection({ ...login, port })).end().then(() => true));
  return { ...haproxy, login: { ...login, port } };
}

async function sysbench({ port, user, password, database }, test, command, options = []) {
  const login = { host: '127.0.0.1', port, user, password, db: database };
  const { stdout } = await run('sysbench', [
    test,
    ...Object.entries(login).map(([name, value]) => `--mysql-${name}=${value}`),
    ...['--db-ps-mode=disable', '--auto_inc=off', '--rand-type=uniform', `--table-size=${tableRows}`],
    ...(command === 'run' ? ['--threads=32', `--time=${seconds}`] : []),
    ...options,
    command,
  ]);
  return stdout;
}

const cpuNanoseconds = ({ child }) =>
  child ? Number(readFileSync(`/proc/${child.pid}/schedstat`, 'utf8').split(' ')[0]) : 0;

async function load(side, test, options) {
  const before = cpuNanoseconds(side);
  const [, queries, perSecond] = /queries: +(\d+) +\(([\d.]+) per sec/.exec(
    await sysbench(side.login, test, 'run', options),
  );
  return { perSecond: Number(perSecond), microseconds: (cpuNanoseconds(side) - before) / 1000 / Number(queries) };
}

async function startSides(test, shards) {
  const database = new URL(await server.createDatabase()).pathname.slice(1);
  const direct = { login: { host: '127.0.0.1', port: server.port, user: 'root', password: '', database } };
  const node = await startPort({ sbtest1: { shardKey: 'id', shards } });
  const haproxy = await startHaproxy(direct.login);
  for (const { login } of [direct, node]) await sysbench(login, test, 'prepare');
  return { direct, node, haproxy };
}

async function compare(name, test, shards, atLeast) {
  const { direct, node, haproxy } = await startSides(test, shards);
  const relay = await startServer('bench/baselines/relay.js', [String(server.port)]);
  const sides = [node, haproxy, direct, { ...relay, login: { ...direct.login, port: relay.port } }];
  const samples = sides.map(() => []);
  for (let round = -1; round < rounds; round++) {
    for (const [at, side] of sides.entries()) {
      const sample = await load(side, test);
      if (round >= 0) samples[at].push(sample);
    }
  }
  const figures = (field) => samples.map((side) => median(side.map((sample) => sample[field])));
  const [value, proxied, unproxied, relayed] = figures('perSecond');
  const [cpu, proxyCpu] = figures('microseconds');
  report(`${name}, against HAProxy`, { value, baseline: proxied, unit: 'queries/s', atLeast });
  report(`${name}, against a direct connection`, { value, baseline: unproxied, unit: 'queries/s' });
  report(`${name}, a bare relay in Node against HAProxy`, { value: relayed, baseline: proxied, unit: 'queries/s' });
  report(`${name}, the main thread's CPU time`, { value: cpu, baseline: proxyCpu, unit: 'µs a query' });
  await Promise.all([node.kill('SIGTERM'), haproxy.kill(), relay.kill()]);
}

/** The last three go to every shard, where the baseline has one table. */
async function otherShapes() {
  const { node, haproxy } = await startSides('oltp_point_select', 4);
  const shape = (name) => [join(root, 'bench/port/shapes.lua'), `--shape=${name}`];
  const loads = {
    'A prepared point read': ['oltp_point_select', '--db-ps-mode=auto'],
    'A point read with a tracing comment': shape('traced'),
    'A point read of 24 aliased columns': shape('wide'),
    'A list of 2 to 20 IDs': shape('list'),
    'A read by an index without the shard key': shape('scattered'),
    oltp_read_only: ['oltp_read_only'],
  };
  for (const [name, [test, ...options]] of Object.entries(loads)) {
    const rate = (side) => async () => (await load(side, test, [...options, '--time=1'])).perSecond;
    await alternate([rate(node)], 2);
    const [value, baseline] = await alternate([rate(node), rate(haproxy)]);
    report(`${name} on 4 shards, against HAProxy`, { value, baseline, unit: 'queries/s' });
  }
  await Promise.all([node.kill('SIGTERM'), haproxy.kill()]);
}

async function idleClients() {
  const node = await startPort({});
  const count = Math.ceil(50 * scale) * 100;
  const sourceConnections = async () => Number((await server.query("SHOW STATUS LIKE 'Threads_connected'"))[0].Value);
  const connect = async () => {
    const client = await mysql.createConnection(node.login);
    return (await client.query('SELECT 1'), client);
  };
  const clients = [await connect()];
  const [megabytes, connections] = [node.residentMegabytes(), await sourceConnections()];
  while (clients.length <= count) clients.push(...(await Promise.all(Array.from({ length: 100 }, connect))));
  // The node closes connections that have been idle for five seconds.
  await sleep(7000);
  report(`${count} idle clients, memory`, {
    value: node.residentMegabytes() - megabytes,
    unit: 'MiB more',
    atMost: 95,
  });
  // Each of the node's pools keeps one once it has been used.
  const value = (await sourceConnections()) - connections;
  report(`${count} idle clients, connections to the source`, { value, unit: 'more', atMost: 4 });
  for (const client of clients) client.destroy();
  await node.kill('SIGTERM');
}

async function longResults() {
  const node = await startPort({ notes: { shardKey: 'k', shards: 4 } });
  const db = await mysql.createConnection(node.login);
  const [rows, valueBytes] = [Math.ceil(250_000 * scale), 4000];
  await db.query('CREATE TABLE notes (k INT PRIMARY KEY)');
  for (let from = 0; from < rows; from += 2500)
    await db.query(`INSERT INTO notes VALUES ${Array.from({ length: 2500 }, (_, at) => `(${from + at})`)}`);
  for (const [name, order] of [
    ['in any order', ''],
    ['merged', 'ORDER BY k'],
  ]) {
    // Starts the kernel's record of the peak again.
    writeFileSync(`/proc/${node.child.pid}/clear_refs`, '5');
    let bytes = 0;
    const query = db.connection.query(`SELECT k, REPEAT('x', ${valueBytes}) AS note FROM notes ${order}`);
    for await (const { note } of query.stream()) bytes += note.length;
    if (bytes < rows * valueBytes) throw new Error(`Only ${bytes} bytes came`);
    const label = `A result of ${bytes / 1e9} GB from 4 shards, ${name}, the node's peak memory`;
    report(label, { value: node.peakMegabytes(), unit: 'MiB', atMost: 190 });
  }
  await db.end();
  await node.kill('SIGTERM');
}

const parts = {
  'oltp_point_select on one shard': (name) => compare(name, 'oltp_point_select', 1, 1),
  'oltp_point_select on 4 shards': (name) => compare(name, 'oltp_point_select', 4, 1),
  'oltp_read_write on one shard': (name) => compare(name, 'oltp_read_write', 1, 0.8),
  'other shapes': otherShapes,
  'idle clients': idleClients,
  'long results': longResults,
};
for (const [name, part] of Object.entries(parts)) if (new RegExp(process.env.PARTS ?? '').test(name)) await part(name);
await server.stop();
