import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { createClient, RESP_TYPES } from 'redis';
import t from 'tap';
import { ADMIN_TOKEN, segmint, startNode } from '../support/node.ts';
import { eventually, freePort, need, run, scratchFolder } from '../support/processes.ts';
import { startRedisServer } from '../support/redis.ts';
import { newSqliteUrl } from './token-service.ts';

const BIG = 2n ** 62n + 1n;
const folder = scratchFolder();
const [cert, key] = ['cert.pem', 'key.pem'].map((name) => join(folder, name));
const selfSigned = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=segmint';
await run('openssl', [
  ...selfSigned.split(' '),
  '-addext',
  'subjectAltName=IP:127.0.0.1',
  '-out',
  cert,
  '-keyout',
  key,
]);

const databaseUrl = newSqliteUrl();
const node = await startNode(databaseUrl, { SEGMINT_REDIS_PORT: '0' });
t.teardown(() => node.kill());
const { redisPort } = node.listening;
const url = `redis://:${ADMIN_TOKEN}@127.0.0.1:${redisPort}/0`;

/** Makes a tag of this name, and one with "-big" whose IDs pass 2^53. */
async function createTags(name) {
  await node.call('PUT', `/v1/tags/${name}`);
  await node.call('PUT', `/v1/tags/${name}-big`, { start: String(BIG) });
}

await t.test('ioredis', async (t) => {
  await createTags('io');
  const [redis, exact] = [new Redis(url), new Redis(url, { stringNumbers: true, connectionName: 'app' })];
  t.teardown(() => Promise.all([redis.quit(), exact.quit()]));
  t.same([await redis.incr('io'), await redis.incrby('io', 10)], [1, 11]);
  t.same(await redis.pipeline().incr('io').incr('io').exec(), [
    [null, 12],
    [null, 13],
  ]);
  await t.rejects(redis.incr('absent'), /no tag "absent"/);
  t.equal(await exact.incr('io-big'), String(BIG));
  t.match(await exact.call('SNOWFLAKE'), /^\d{19}$/);
});

await t.test('node-redis', async (t) => {
  for (const options of [{}, { RESP: 2 }, { RESP: 3 }]) {
    const tag = `node${options.RESP ?? ''}`;
    await createTags(tag);
    const redis = await createClient({ url, ...options }).connect();
    t.same(await Promise.all([redis.incr(tag), redis.incr(tag), redis.incrBy(tag, 10)]), [1, 2, 12]);
    t.equal(await redis.withTypeMapping({ [RESP_TYPES.NUMBER]: String }).incr(`${tag}-big`), String(BIG));
    await redis.close();
  }
});

await t.test('redis-cli and redis-benchmark', async (t) => {
  await createTags('cli');
  const login = ['-p', String(redisPort), '-a', ADMIN_TOKEN];
  const cli = async (...args) => (await run('redis-cli', [...login, ...args])).stdout.trim();
  t.same(
    [await cli('INCR', 'cli'), await cli('-3', 'INCRBY', 'cli', '4'), await cli('INCR', 'cli-big')],
    ['1', '5', `${BIG}`],
  );
  t.equal((await run('redis-benchmark', [...login, '-n', '100', '-c', '1', '-q', 'INCR', 'cli'])).stderr, '');
  t.equal(await cli('INCR', 'cli'), '106');
});

await t.test("Python's redis", async (t) => {
  need('/usr/lib/python3/dist-packages/redis');
  await createTags('py');
  const program = `import redis
r = redis.Redis.from_url('${url}')
print(r.incr('py'), r.incrby('py', 10), r.pipeline(transaction=False).incr('py').incr('py').execute(), r.incr('py-big'))`;
  t.equal((await run('/usr/bin/python3', ['-c', program])).stdout, `1 11 [12, 13] ${BIG}\n`);
});

await t.test('TLS, and a stop with a client connected', async (t) => {
  const env = { SEGMINT_REDIS_PORT: '0', SEGMINT_TLS_CERT_FILE: cert, SEGMINT_TLS_KEY_FILE: key };
  const secure = await startNode(newSqliteUrl(), env);
  const options = { host: '127.0.0.1', port: secure.listening.redisPort, password: ADMIN_TOKEN, retryStrategy: null };
  const [redis, plain] = [new Redis({ ...options, tls: { ca: readFileSync(cert) } }), new Redis(options)];
  await t.rejects(plain.on('error', () => {}).incr('default'), 'nothing is served in the clear');
  t.equal(await redis.incr('default'), 1);
  t.equal((await secure.kill('SIGTERM')).code, 0);
  t.notMatch(secure.output.stdout, /cut-off|admin-token/);
});

await t.test('tag adopt', async (t) => {
  const tlsPort = await freePort();
  const tls = ['--tls-port', tlsPort, '--tls-cert-file', cert, '--tls-key-file', key, '--tls-auth-clients', 'no'];
  const server = await startRedisServer(['--requirepass', 'se/cret', ...tls]);
  const from = `redis://:se%2Fcret@127.0.0.1:${server.port}`;
  const redis = new Redis(`${from}/2`);
  t.teardown(() => redis.quit().then(() => server.kill()));
  await redis.mset({ Invoice: 41, 'ids:order': String(BIG), text: 'x' });
  const adopt = (...args) => segmint(['tag', 'adopt', ...args], { SEGMINT_DATABASE_URL: databaseUrl });
  const secure = `rediss://default:se%2Fcret@127.0.0.1:${tlsPort}/2`;

  await Promise.all([
    adopt('Invoice', '--from', `${from}/2`),
    adopt('order', '--from', `${secure}?ssl-ca=${cert}`, '--key', 'ids:order'),
  ]);
  t.same([await node.ids('invoice'), await node.ids('order')], [[42n], [BIG + 1n]]);

  const refused = async (tag, source, message) => {
    const { code, stderr } = await adopt(tag, '--from', source);
    t.match({ code, stderr }, { code: 1, stderr: message });
    t.notMatch(stderr, 'cret');
  };
  await Promise.all([
    refused('invoice', `${from}/2`, 'has no key "invoice"'),
    refused('text', `${from}/2`, 'whole number'),
    refused('Invoice', `${from}/99`, 'out of range'),
    refused('Invoice', from.replace('se%2F', 'wrong-se'), 'WRONGPASS'),
    refused('Invoice', from.replace('%2F', '/'), 'percent-encoded'),
    refused('Invoice', secure, /self.signed/),
  ]);
  // Its primary is the node, which refuses to replicate, so it keeps its keys.
  await redis.replicaof('127.0.0.1', redisPort);
  await eventually(async () => (await redis.role())[0] === 'slave');
  await refused('Invoice', `${from}/2`, 'is a replica');
});
