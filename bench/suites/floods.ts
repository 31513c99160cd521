import { readFileSync, writeFileSync } from 'node:fs';
import { connect as connectHttp2 } from 'node:http2';
import { connect } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { frame } from '../../test/server/grpc-wire.ts';
import { int32, packet, rawClient } from '../../test/server/mysql-wire.ts';
import { startMysql } from '../../test/support/mysql.ts';
import { ADMIN_TOKEN } from '../../test/support/node.ts';
import { eventually, scratchFolder } from '../../test/support/processes.ts';
import { report } from '../report.ts';
import { startBuiltNode } from '../support/http.ts';

// One node meets each flood in turn, and then several at once. FLOODS=pattern runs only those whose names match.
const LIMIT_MEBIBYTES = 512;
const MIB = 2 ** 20;

const database = await startMysql();
const shardFile = join(scratchFolder(), 'shards.yaml');
const sources = { a: await database.createDatabase(), b: await database.createDatabase() };
const tables = Object.fromEntries(['wide', 'narrow', 'files'].map((name) => [name, { shardKey: 'k', shards: 4 }]));
tables.many = { shardKey: 'k', shards: 128 };
writeFileSync(shardFile, JSON.stringify({ database: 'shop', sources, tables }));
const node = await startBuiltNode(await database.createDatabase(), {
  SEGMINT_GRPC_PORT: '0',
  SEGMINT_REDIS_PORT: '0',
  SEGMINT_MYSQL_PORT: '0',
  SEGMINT_SHARD_FILE: shardFile,
});
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const sql = (text) => node.call('POST', '/v1/sql', { sql: text });
await node.call('PUT', '/v1/tags/long', { start: String(10n ** 18n), step: 10_000_000 });
await sql('CREATE TABLE wide (k INT PRIMARY KEY, note TEXT)');
await sql(`CREATE TABLE narrow (k INT, ${times(9, (column) => `c${column} INT`)})`);
await sql('CREATE TABLE files (k INT, name TEXT, body LONGBLOB)');
await sql('CREATE TABLE many (k INT PRIMARY KEY, n INT, name TEXT, body LONGTEXT, KEY (n))');
for (let from = 0; from < 24_000; from += 2000)
  await sql(`INSERT INTO wide VALUES ${times(2000, (row) => `(${from + row}, REPEAT('x', 2000))`)}`);

const open = [];
const head = (line, ...headers) => [`${line} HTTP/1.1`, 'Host: localhost', ...headers, '', ''].join('\r\n');
const token = `Authorization: Bearer ${ADMIN_TOKEN}`;
const json = (length) => `Content-Type: application/json\r\nContent-Length: ${length}`;

/** Opens connections that each send `parts` and read nothing. */
async function send(connections, parts, port = new URL(node.url).port) {
  for (let index = 0; index < connections; index++) {
    const socket = connect(port, '127.0.0.1').on('error', () => {});
    open.push(socket.pause());
    for (const part of parts) socket.write(part);
    if (index % 200 === 199) await sleep(50);
  }
}

/** Opens calls that each send `body`, and read nothing. */
async function callGrpc(connections, calls, path, body, { end = true, ...headers } = {}) {
  for (let index = 0; index < connections; index++) {
    const session = connectHttp2(`http://127.0.0.1:${node.grpcPort}`, { maxSessionMemory: 1000 }).on('error', () => {});
    open.push(session);
    const fixed = { ':method': 'POST', 'content-type': 'application/grpc', authorization: `Bearer ${ADMIN_TOKEN}` };
    for (let call = 0; call < calls; call++) {
      const stream = session.request({ ...fixed, ':path': path, ...headers }).on('error', () => {});
      stream[end ? 'end' : 'write'](body);
    }
    await sleep(1);
  }
}

/** Posts the same body from several callers that do read their answers. */
async function post(callers, path, body) {
  const headers = { authorization: `Bearer ${ADMIN_TOKEN}`, 'content-type': 'application/json' };
  const bytes = Buffer.from(typeof body === 'string' ? body : JSON.stringify(body));
  const statuses = await Promise.all(
    times(callers, async () => {
      const response = await fetch(node.url + path, { method: 'POST', headers, body: bytes }).catch(() => {});
      await response?.arrayBuffer().catch(() => {});
      return response?.status ?? 'closed';
    }),
  );
  return tally(statuses);
}

function tally(statuses) {
  return [...new Set(statuses)].map((status) => `${statuses.filter((each) => each === status).length} × ${status}`);
}

/** Logs clients in to the MySQL port, and gives what `work` gives for each. */
async function withMysqlClients(count, work) {
  const login = { host: '127.0.0.1', port: node.mysqlPort, user: 'app', password: ADMIN_TOKEN, database: 'shop' };
  const clients = [];
  while (clients.length < count)
    clients.push(...(await Promise.all(times(Math.min(100, count - clients.length), () => rawClient(login)))));
  open.push(...clients.map(({ socket }) => socket));
  return Promise.all(clients.map(work));
}

/** Each client sends `bytes`, and reads nothing. */
async function sendMysql(count, bytes) {
  await withMysqlClients(count, ({ socket }) => socket.pause().write(bytes));
  await sleep(3000);
}

/** Each client runs a statement, and reads its answer. */
async function askMysql(count, text) {
  const bytes = packet([3], text);
  const outcomes = await withMysqlClients(count, async ({ socket, read }) => {
    socket.write(bytes);
    for (let payload, ends = 0, isFirst = true; (payload = await read()); isFirst = false) {
      if (payload[0] === 0xff) return payload.readUInt16LE(1);
      if ((isFirst && payload[0] === 0) || (payload[0] === 0xfe && payload.length < 9 && ++ends === 2)) return 'ok';
    }
    return 'closed';
  });
  return tally(outcomes);
}

/** Waits for the node to have done all that it will with what it was sent, or for two seconds. */
async function untilIdle() {
  const cpuMs = () => Number(readFileSync(`/proc/${node.child.pid}/schedstat`, 'utf8').split(' ')[0]) / 1e6;
  for (let waitedMs = 0; waitedMs < 2000; waitedMs += 400) {
    const before = cpuMs();
    await sleep(400);
    if (cpuMs() - before < 20) return;
  }
}

const ids = '/segmint.v1.IdService';
const reflection = '/grpc.reflection.v1.ServerReflection/ServerReflectionInfo';
const repeated = (count, bytes) => Buffer.concat(Array(count).fill(Buffer.from(bytes)));
const spaces = Buffer.alloc(MIB - 1, ' ');
const commands = Buffer.from('COMMAND\r\n'.repeat(100_000));
const bigDraw = head('POST /v1/tags/long/ids?count=100000', token);
const row = (k) => Object.fromEntries([['k', k], ...times(9, (column) => [`c${column}`, column])]);
/** In UTF-8. One character outside Latin-1 doubles the room that a whole string takes in V8. */
const euro = '\xe2\x82\xac';
/** Rows for one shard, with 30 MiB of `byte` among them. */
const insertFiles = (rows, byte) =>
  `INSERT INTO files VALUES ${times(rows, () => `(1,'${euro}','${byte.repeat((30 * MIB) / rows)}')`)}`;
/** Their strings are too short to stay in the packet. */
const insertShortStrings = (length) =>
  `INSERT INTO files VALUES ${times(135_000, () => `(1,'${euro}${'x'.repeat(length)}','${'x'.repeat(length)}')`)}`;
const uuids = times(10_000, (at) => `'${String(at).padStart(36, '0')}'`);
const shortStrings = times(250_000, (at) => `'${String(at).padStart(117, 'x')}'`);
/** The most that may be copied for each of `shards`, at two bytes a character. */
const longestComment = (shards, wide) => `/* ${wide}${'x'.repeat((25 * MIB) / shards - 200)} */`;

const floods = {
  'bodies with no token or route': () => send(600, [head('POST /nowhere', json(MIB)), spaces]),
  'bodies that never end': () => send(600, [head('PUT /v1/tags/a', token, json(MIB)), spaces]),
  'pipelined draws, unread': () => send(4, [bigDraw.repeat(400)]),
  "tinyid's draws, unread": () =>
    send(600, [head('GET /tinyid/id/nextId?bizType=long&batchSize=100000', token).repeat(4)]),
  'pipelined pages with no token, unread': () => send(200, [head('GET /openapi.json').repeat(1500)]),
  'headers that never end': () => send(12_000, [`GET / HTTP/1.1\r\n${`x: ${'y'.repeat(120)}\r\n`.repeat(125)}`]),
  'gRPC draws, unread': () => callGrpc(2, 300, `${ids}/Next`, frame('long', 100_000)),
  'gRPC streams, unread': () =>
    callGrpc(4, 500, `${ids}/Stream`, repeated(4000, frame('long', 100_000)), { end: false }),
  'gRPC calls that never end': () => callGrpc(40, 1000, `${ids}/Next`, '', { end: false, x: 'y'.repeat(8000) }),
  'gRPC connections': () => callGrpc(3000, 1, `${ids}/Stream`, frame('long'), { end: false }),
  'compressed gRPC messages': () =>
    callGrpc(2, 100, `${ids}/Stream`, repeated(10_000, [1, 0, 0, 0, 0]), { 'grpc-encoding': 'gzip' }),
  'long gRPC messages': () => callGrpc(2, 300, `${ids}/Next`, frame('x'.repeat(100_000))),
  'gRPC reflection, unread': () => callGrpc(2, 100, reflection, repeated(30_000, [0, 0, 0, 0, 2, 0x3a, 0])),
  'Redis replies, unread': () => send(300, [`AUTH ${ADMIN_TOKEN}\r\n`, commands], node.redisPort),
  'Redis commands that never end': () => send(12_000, ['x'.repeat(16_000)], node.redisPort),
  'JSON that swells': () => post(8, '/v1/sql', `{"sql":"SELECT 1","params":[${'{},'.repeat(5e6)}{}]}`),
  'JSON that swells and just fits': () => post(8, '/v1/sql', `{"sql":"SELECT 1","params":[${'{},'.repeat(0.6e6)}{}]}`),
  'SQL that swells': () => post(8, '/v1/sql', { sql: `SELECT k FROM wide WHERE k IN (${'1,'.repeat(7e6)}1)` }),
  'SQL that swells and just fits': () =>
    post(8, '/v1/sql', { sql: `INSERT INTO narrow (k) VALUES ${'(1),'.repeat(55_000)}(2)` }),
  'SQL that fills the cache': async () => {
    for (let index = 0; index < 8; index++)
      await sql(`SELECT k a${index} FROM wide WHERE k IN (${'k,'.repeat(50_000)}1) LIMIT 1`);
  },
  'large inserts': () => post(3, '/v1/tables/narrow/rows', { rows: times(100_000, row) }),
  'results that are too large': () => post(6, '/v1/sql', { sql: 'SELECT * FROM wide' }),
  'results that just fit': () => post(12, '/v1/sql', { sql: 'SELECT * FROM wide ORDER BY k LIMIT 7000' }),
  'results that are gathered': () =>
    post(12, '/v1/sql', { sql: 'SELECT a.note, b.note FROM wide a JOIN wide b ON a.k = b.k + 1' }),
  'gathered rows that just fit': () =>
    post(12, '/v1/sql', {
      sql: 'SELECT SUM(a.note = b.note) FROM wide a JOIN wide b ON a.k = b.k + 1 WHERE a.k < 6000 AND b.k < 6000',
    }),
  'gathered rows of small values': () =>
    post(12, '/v1/sql', {
      sql: `SELECT SUM(${times(9, (at) => `a.c${at} * b.c${at}`).join('+')}) FROM narrow a JOIN narrow b ON a.k = b.k + 200000 WHERE a.k BETWEEN 10 AND 8000 AND b.k BETWEEN 10 AND 8000`,
    }),
  'writes that gather': () =>
    post(6, '/v1/sql', { sql: 'INSERT IGNORE INTO wide SELECT k + 1, note FROM wide WHERE k < 7000' }),
  'MySQL logins that never end': () => send(12_000, [packet(spaces.subarray(0, 8000)).subarray(0, -1)], node.mysqlPort),
  'MySQL packets that never end': () => sendMysql(600, packet([3], spaces).subarray(0, -1)),
  'MySQL results, unread': () => sendMysql(3000, repeated(200, packet([3], "SELECT REPEAT('x', 60000)"))),
  'MySQL streams, unread': () => sendMysql(200, packet([3], 'SELECT * FROM wide ORDER BY k')),
  'MySQL long data': () =>
    sendMysql(100, Buffer.concat([packet([0x16], 'SELECT ?'), repeated(30, packet([0x18], int32(1), [0, 0], spaces))])),
  'MySQL prepared statements': () => sendMysql(100, repeated(200, packet([0x16], `SELECT 1 /* ${'x'.repeat(1e5)} */`))),
  'MySQL statements of a dump': () => askMysql(3, `INSERT INTO narrow (k) VALUES ${'(1),'.repeat(260_000)}(2)`),
  'MySQL statements that swell': () => askMysql(8, `SELECT 1 IN (${'1,'.repeat(15e6)}1)`),
  'MySQL statements with a mistake': () => askMysql(12, `SELECT /*${' '.repeat(20e6)}*/ ${'('.repeat(300)}`),
  'MySQL names of raw bytes': () => askMysql(12, `SELECT /*${' '.repeat(20e6)}*/ \xff`),
  'MySQL strings of raw bytes': () => askMysql(6, `SELECT 1 FROM wide WHERE k = 1 AND note = '${'\xff'.repeat(30e6)}'`),
  'MySQL inserts of raw bytes, in one row': () => askMysql(2, insertFiles(1, '\xff')),
  'MySQL inserts of raw bytes, in many rows': () => askMysql(2, insertFiles(120_000, '\xff')),
  'MySQL inserts of text, in many rows': () => askMysql(2, insertFiles(120_000, 'x')),
  'MySQL inserts of short strings': () => askMysql(2, insertShortStrings(110)),
  'MySQL inserts of short strings that just fit': () => askMysql(2, insertShortStrings(56)),
  'MySQL long lists for every shard': () =>
    askMysql(2, `SELECT k FROM narrow WHERE c0 IN (${times(540_000, (at) => 1e6 + at)})`),
  'MySQL long strings for every shard': () =>
    askMysql(2, `SELECT k FROM wide WHERE note = '${euro}${'x'.repeat(30e6)}'`),
  'copies for each shard, of short strings': () =>
    askMysql(2, `SELECT k FROM wide WHERE note IN ('${euro}',${shortStrings})`),
  'copies for each shard, of a comment': () =>
    askMysql(2, `SELECT k FROM wide WHERE k > 0 /* ${euro}${'x'.repeat(30e6)} */ AND note = ''`),
  'copies for each shard that just fit': () =>
    askMysql(4, `SELECT k FROM wide WHERE k > 0 ${longestComment(4, euro)} AND note = ''`),
  'copies for each shard that just fit, in order': () =>
    askMysql(4, `SELECT k FROM wide WHERE k > 0 ${longestComment(2, '')} AND note = '' ORDER BY k LIMIT 500`),
  'copies for each of 128 shards that just fit': () =>
    askMysql(6, `SELECT k FROM many WHERE k > 0 ${longestComment(128, euro)} AND name = ''`),
  'copies for each of 128 shards, of 10,000 UUIDs': () => askMysql(3, `SELECT k FROM many WHERE name IN (${uuids})`),
  'copies for each of 128 shards, from many clients': () =>
    askMysql(60, `SELECT k FROM many WHERE k > 0 /* ${'x'.repeat(40_000)} */ AND name = ''`),
  'copies for each of 128 shards, of a parameter': () =>
    post(4, '/v1/sql', { sql: 'SELECT k FROM many WHERE name = ?', params: ['x'.repeat(8e6)] }),
  'copies for each of 128 shards, in writes that just fit': () =>
    post(4, '/v1/sql', { sql: `DELETE FROM many WHERE k > 0 ${longestComment(128, '€')} AND name = ''` }),
  'copies for each of 128 shards, of an assigned value': () =>
    post(2, '/v1/sql', { sql: "UPDATE many SET body = ? WHERE name = ''", params: [`€${'x'.repeat(2e6)}`] }),
  'copies for each of 128 shards, of DDL': () =>
    askMysql(1, `ALTER TABLE many ADD y INT /* ${euro}${'x'.repeat(3e6)} */ DEFAULT 1`),
  'copies for each of 128 shards, of DDL that just fits': () =>
    askMysql(1, `ALTER TABLE many ADD z INT ${longestComment(2 * 128, euro)} DEFAULT 1`),
  'copies for each of many keys': () =>
    askMysql(
      6,
      `SELECT k FROM many WHERE n IN (${times(15, (at) => at)}) ${longestComment(128, euro)} AND k > 0 ORDER BY k LIMIT 5`,
    ),
  'MySQL results, read': () => askMysql(12, 'SELECT * FROM wide ORDER BY k'),
  'MySQL results that are gathered': () =>
    askMysql(
      12,
      'SELECT SUM(a.note = b.note) FROM wide a JOIN wide b ON a.k = b.k + 1 WHERE a.k < 6000 AND b.k < 6000',
    ),
  'MySQL rows that are long': () => askMysql(30, "SELECT REPEAT('x', 15000000), REPEAT('y', 15000000)"),
};
const together = [
  'headers that never end',
  'pipelined draws, unread',
  'gRPC calls that never end',
  'bodies that never end',
  'results that just fit',
];
floods['five of those at once'] = async () => void (await Promise.all(together.map((name) => floods[name]())));

for (const [name, flood] of Object.entries(floods).filter(([name]) =>
  new RegExp(process.env.FLOODS ?? '').test(name),
)) {
  // Starts the kernel's record of the peak again.
  writeFileSync(`/proc/${node.child.pid}/clear_refs`, '5');
  const answers = await flood();
  if (open.length > 0) await untilIdle();
  const { status } = await node.call('POST', '/v1/tags/long/ids').catch(() => ({}));
  for (const connection of open.splice(0)) connection.destroy();
  await eventually(async () => (await node.call('POST', '/v1/tags/long/ids?count=100000')).status === 200);
  const outcome = [...(answers ?? []), `one ID meanwhile: ${status}`].join(', ');
  report(`Peak memory, ${name} (${outcome})`, { value: node.peakMegabytes(), unit: 'MiB', atMost: LIMIT_MEBIBYTES });
}

await node.kill('SIGTERM');
await database.stop();
