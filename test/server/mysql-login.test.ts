import { hash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { statuses } from '../../src/mysql/protocol/constants.ts';
import { startMysql, isMariaDb, programs } from '../support/mysql.ts';
import { ADMIN_TOKEN, segmint } from '../support/node.ts';
import { startPort } from '../support/port.ts';
import { eventually, run, scratchFolder } from '../support/processes.ts';
import { openRouter } from '../support/router.ts';
import { byHand } from '../support/stores.ts';
import { portHere } from './mysql-wire.ts';

const server = await startMysql();
t.teardown(() => server.stop());
const tables = { orders: { shardKey: 'user_id', shards: 2 } };
const { db } = await openRouter(t, [server], tables, { ownDatabaseOnly: true });
await db.query('CREATE TABLE orders (user_id INT PRIMARY KEY)');
await db.query('CREATE TABLE unlisted (n INT)');
const port = await portHere(t, db);
const tokenOf = async (role) => (await port.tokens.create({ role })).token;
const outcome = (promise) =>
  promise.then(
    () => 'ok',
    (error) => error.errno,
  );
const client = (program, { port, password, database }, ...flags) =>
  run(program, ['--no-defaults', '-h127.0.0.1', `-P${port}`, '-uapp', `-p${password}`, '-N', ...flags, database]);

for (const [runner, second] of Object.entries({ source: 'SELECT 2', router: 'SELECT COUNT(*) FROM orders' }))
  await t.test(
    `a procedure's result says that more follows, also after its columns, if the ${runner} runs it`,
    async (t) => {
      const connection = await port.connect();
      await connection.query(`CREATE PROCEDURE twice_in_${runner}() BEGIN SELECT 1; ${second}; END`);
      const received = [];
      connection.connection.stream.on('data', (bytes) => received.push(bytes));
      await connection.query(`CALL twice_in_${runner}()`);
      const ends = Buffer.concat(received)
        .toString('hex')
        .matchAll(/050000..fe0000(..)00/g);
      t.same(
        Array.from(ends, ([, status]) => parseInt(status, 16) & statuses.moreResults),
        Array(4).fill(statuses.moreResults),
      );
    },
  );

await t.test('each role reaches what it should', async (t) => {
  const tried = ['SELECT * FROM orders', 'DELETE FROM orders', 'SELECT * FROM unlisted', 'DROP TABLE IF EXISTS gone'];
  const { threadId } = await port.connect();
  tried.push(`KILL QUERY ${threadId}`);
  for (const [role, allowed] of [
    ['sql', [true, true, true, true, true]],
    ['sql-read', [true, false, true, false, false]],
    ['data', [true, true, false, false, false]],
  ]) {
    const connection = await port.connect({ password: await tokenOf(role) });
    const found = [];
    for (const sql of tried) found.push((await outcome(connection.query(sql))) === 'ok');
    t.same(found, allowed, role);
  }
  for (const password of [await tokenOf('ids'), 'wrong', '', ADMIN_TOKEN.slice(1)])
    await t.rejects(port.connect({ password }), { errno: 1045, sqlState: '28000' });
  t.equal(await outcome(port.connect({ database: 'other' })), 1049);
  t.equal(await outcome(port.connect({ database: 'mysql' })), 1044);
  t.equal(await outcome(port.connect({ database: 'other', password: 'wrong' })), 1045, 'a stranger learns no names');
  t.equal(await outcome(port.connect({ database: undefined })), 'ok');
});

await t.test('a change of user logs in again, and a revoked token loses its connection', async (t) => {
  const connection = await port.connect();
  const { token, id } = await port.tokens.create({ role: 'sql-read' });
  await connection.query('BEGIN');
  await connection.query('INSERT INTO orders VALUES (1)');
  await connection.changeUser({ password: token });
  t.same((await connection.query('SELECT * FROM orders'))[0], []);
  await t.rejects(connection.query('INSERT INTO orders VALUES (1)'));
  await t.rejects((await port.connect()).changeUser({ password: 'wrong' }), { errno: 1045 });
  await port.tokens.revoke(id);
  await eventually(async () => (await outcome(connection.ping())) !== 'ok');
  await t.rejects(port.connect({ password: token }), { errno: 1045 });
});

await t.test('the store keeps no hash that would log in, once no node of the release before needs it', async (t) => {
  const { store } = port.allocator;
  const stored = async ({ id }) =>
    (await store.database.run((sql) => sql.rows('SELECT token_hash FROM segmint_tokens WHERE token_id = ?', [id])))[0]
      .token_hash;
  await byHand(store, "INSERT INTO segmint_nodes VALUES ('earlier', 0, ?, 1, 0)", [Date.now()]);
  const [data, sql] = [await port.tokens.create({ role: 'data' }), await port.tokens.create({ role: 'sql' })];
  await port.connect({ password: data.token });
  t.equal(await stored(data), hash('sha256', data.token), 'as that release stores and reads it');
  t.not(await stored(sql), hash('sha256', sql.token));
  await store.nodes.remove('earlier');
  await eventually(async () => (await stored(data)) !== hash('sha256', data.token));
  await port.connect({ password: data.token });
  t.equal(await port.status(data.token, 'POST', '/v1/snowflakes'), 403, 'it is still known over HTTP');
});

await t.test('clients that begin with another plugin, and an open node', async (t) => {
  const open = await portHere(t, db, { adminTokens: [] });
  for (const login of [port.login, { ...open.login, password: 'anything' }]) {
    for (const plugin of ['caching_sha2_password', 'mysql_native_password']) {
      const { stdout } = await client(programs.client, login, `--default-auth=${plugin}`, '-e', 'SELECT 7');
      t.equal(stdout, '7\n', plugin);
    }
  }
  t.equal(await outcome(open.connect({ password: '' })), 'ok');
});

await t.test('a node with TLS, and its stop', async (t) => {
  const [cert, key] = ['cert.pem', 'key.pem'].map((name) => join(scratchFolder(), name));
  const selfSigned = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=segmint';
  await run('openssl', [...selfSigned.split(' '), '-out', cert, '-keyout', key]);
  const env = { SEGMINT_TLS_CERT_FILE: cert, SEGMINT_TLS_KEY_FILE: key };
  const secure = await startPort(t, [server], tables, { env });
  await t.rejects(secure.connect(), { errno: 3159 });
  const tls = [`--ssl-ca=${cert}`, ...(isMariaDb ? ['--skip-ssl-verify-server-cert'] : [])];
  await client(programs.client, secure.login, ...tls, '-e', 'CREATE TABLE orders (user_id INT PRIMARY KEY)');
  const [idle, busy] = await Promise.all([1, 2].map(() => secure.connect({ ssl: { ca: readFileSync(cert) } })));
  await busy.query('BEGIN');
  await busy.query('INSERT INTO orders VALUES (1)');
  const stopped = secure.node.kill('SIGTERM');
  await eventually(async () => (await outcome(idle.ping())) !== 'ok');
  await busy.query('INSERT INTO orders VALUES (2)');
  await busy.query('COMMIT');
  t.equal((await stopped).code, 0);
  t.notMatch(secure.node.output.stdout, 'cut-off');
  t.equal((await secure.direct.a('SELECT * FROM orders_0 UNION SELECT * FROM orders_1')).length, 2);
  t.match((await segmint(['serve', '--mysql-port', '0'])).stderr, 'needs SEGMINT_SHARD_FILE');
});
