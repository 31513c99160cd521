import { readFileSync, writeFileSync } from 'node:fs';
import { register } from 'node:module';
import { join } from 'node:path';
import t from 'tap';
import { diagnose } from '../../src/store/diagnose.ts';
import { readLegacy } from '../../src/store/legacy/legacy.ts';
import { segmint } from '../support/node.ts';
import { giveToPostgres, startPostgres } from '../support/postgres.ts';
import { eventually, run, scratchFolder } from '../support/processes.ts';
import { startProxy } from '../support/proxy.ts';
import { openAllocator, openStore, sqliteUrl } from '../support/stores.ts';
import { storeContract } from './contract.ts';

const [key, cert] = ['key.pem', 'cert.pem'].map((name) => join(giveToPostgres(scratchFolder()), name));
await run('openssl', [
  ...'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=localhost'.split(' '),
  ...['-addext', 'subjectAltName=DNS:localhost', '-keyout', key, '-out', cert],
]);
const server = await startPostgres({
  settings: {
    // Server defaults that a careless client would trip over.
    default_transaction_isolation: 'serializable',
    synchronous_commit: 'off',
    timezone: 'Asia/Kolkata',
    ssl: 'on',
    ssl_key_file: giveToPostgres(key),
    ssl_cert_file: cert,
  },
});
t.teardown(() => server.stop());

const lease = async (store, tag = 'order') => (await store.tags.lease(tag, { needed: 1, wanted: 0 })).ranges[0].first;
const as = (user, database, host = '127.0.0.1') => `postgres://${user}@${host}:${server.port}/${database}`;

await t.test('contract', async (t) => storeContract(t, await server.createDatabase('contract')));

/** Each takes a backup of a database, and gives the step that restores it. */
const backups = {
  async 'a dump'(name) {
    const file = join(server.folder, name);
    await server.tool('pg_dump', '-Fc', '-f', file, server.url(name));
    return () => server.tool('pg_restore', '--clean', '-d', server.url(name), file);
  },
  async 'a dump of rows, into truncated tables'(name) {
    const file = join(server.folder, name);
    await server.tool('pg_dump', '-Fc', '-f', file, server.url(name));
    return async () => {
      await server.query('TRUNCATE segmint_tags', [], name);
      await server.tool('pg_restore', '--data-only', '-t', 'segmint_tags', '-d', server.url(name), file);
    };
  },
  async 'a template database'(name) {
    await server.query(`CREATE DATABASE ${name}_copy TEMPLATE ${name}`);
    return async () => {
      await server.query(`DROP DATABASE ${name} WITH (FORCE)`);
      await server.query(`CREATE DATABASE ${name} TEMPLATE ${name}_copy`);
    };
  },
  async 'a data directory'() {
    const copy = join(server.folder, 'backup');
    await server.tool('pg_basebackup', '-d', server.url(), '-D', copy, '-N', '-c', 'fast');
    return async () => {
      await server.stop();
      await run('rm', ['-r', server.dataDir]);
      await run('cp', ['-a', copy, server.dataDir]);
      await server.start();
    };
  },
};
for (const [what, backUp] of Object.entries(backups)) {
  await t.test(`restoring ${what}, twice, repeats no ID for a node with no memory`, async (t) => {
    const url = await server.createDatabase();
    async function leaseOnce() {
      const store = await openStore(t, url);
      await store.tags.put('order', {});
      return lease(store).finally(() => store.close());
    }
    await leaseOnce();
    const restore = await backUp(url.split('/').at(-1));
    let highest = await leaseOnce();
    t.equal(highest, 1001n, 'a backup alone costs no skip');
    for (let round = 0; round < 2; round++) {
      await restore();
      const first = await leaseOnce();
      t.ok(first >= highest + 1000n, `${first} is past the block at ${highest}`);
      highest = first;
    }
  });
}

await t.test('nothing is leased from a restore that has its rows but not yet its keys', async (t) => {
  const store = await openStore(t, await server.createDatabase('keyless'));
  await store.tags.put('order', {});
  const copy =
    'CREATE TABLE copy AS TABLE segmint_tags; DROP TABLE segmint_tags; ALTER TABLE copy RENAME TO segmint_tags';
  await server.query(copy, [], 'keyless');
  const attempt = (sql) => store.guard.change(sql, 'order', () => undefined);
  await t.rejects(store.database.dialect.session(AbortSignal.timeout(30_000), attempt), { message: /no primary key/ });
  await server.query('ALTER TABLE segmint_tags ADD PRIMARY KEY (tag)', [], 'keyless');
  t.ok((await lease(store)) > 1000n);
});

await t.test('routine upkeep costs no skip, but recovery from a crashed backend does', async (t) => {
  const store = await openStore(t, await server.createDatabase('upkeep'));
  await store.tags.put('order', {});
  for (const upkeep of [
    'VACUUM FREEZE ANALYZE',
    'REINDEX TABLE segmint_tags',
    'GRANT SELECT ON segmint_tags TO PUBLIC',
  ]) {
    await server.query(upkeep, [], 'upkeep');
  }
  t.equal(await lease(store), 1n);
  const [backend] = await store.database.run((sql) =>
    sql.rows("SELECT pg_backend_pid() AS pid, current_setting('synchronous_commit') AS commits"),
  );
  t.equal(backend.commits, 'on');
  process.kill(Number(backend.pid), 'SIGKILL');
  await eventually(() => /reinitializing[^]*ready to accept/.test(server.process.output.stderr));
  t.ok((await eventually(() => lease(store))) > 5000n);
});

await t.test('a lost reply or a silent server repeats no ID and hangs no lease', async (t) => {
  const proxy = await startProxy(server.port);
  t.teardown(() => proxy.close());
  const store = await openStore(t, proxy.url(await server.createDatabase()));
  await store.tags.put('order', {});
  let drops = 0;
  proxy.dropReplyTo = (text) => text.includes('UPDATE segmint_tags') && drops++ === 0;
  await lease(store);
  t.ok(drops > 1, 'it swapped again');

  proxy.silent = true;
  const leases = await Promise.allSettled(Array.from({ length: 12 }, () => lease(store)));
  t.same([...new Set(leases.map(({ reason }) => reason?.code))], ['SEGMINT_UNAVAILABLE']);
  proxy.silent = false;
  t.ok((await eventually(() => lease(store))) > 1000n, 'and it recovers by itself');
});

await t.test('a user with no DDL rights runs in a schema that another made', async (t) => {
  await server.createDatabase('narrow');
  const grants = `CREATE USER app; CREATE USER reader; CREATE SCHEMA ids; GRANT USAGE ON SCHEMA ids TO app, reader;
    ALTER DEFAULT PRIVILEGES IN SCHEMA ids GRANT SELECT, INSERT, UPDATE, DELETE ON TABLES TO app;
    ALTER DEFAULT PRIVILEGES IN SCHEMA ids GRANT SELECT ON TABLES TO reader`;
  await server.query(grants, [], 'narrow');
  const url = (user) => `${as(user, 'narrow')}?options=-csearch_path%3Dids`;
  await t.rejects(openStore(t, url('app')), { message: /Run "segmint migrate"/ });
  await openStore(t, url('postgres'));
  const ids = await openAllocator(t, url('app'));
  await ids.createTag('order');
  t.equal(await ids.next('order'), 1n);

  const problems = async (url) => (await diagnose(url, {})).filter(({ status }) => status !== 'ok');
  t.match(await problems(url('reader')), [{ mend: /fsync = on/ }, { check: 'rights', mend: /Grant/ }]);
  t.match(await problems(server.url('absent')), [{ check: 'connection', detail: /does not exist/ }]);
});

await t.test("TLS is asked for in the URL, with libpq's meanings, and no error shows a password", async (t) => {
  const rules = join(server.dataDir, 'pg_hba.conf');
  await server.query("CREATE USER secure SUPERUSER PASSWORD 'p@ss/word'");
  const first = 'hostssl all secure 127.0.0.1/32 scram-sha-256\nhost all secure 127.0.0.1/32 reject\n';
  writeFileSync(rules, first + readFileSync(rules, 'utf8'));
  await server.restart('SIGINT');
  const [named, numbered] = ['localhost', '127.0.0.1'].map((host) => as('secure:p%40ss%2Fword', 'contract', host));
  for (const url of [
    `${named}?sslrootcert=${cert}`,
    `${numbered}?sslmode=require`,
    `${numbered}?sslmode=verify-ca&sslrootcert=${cert}`,
  ]) {
    t.ok((await openStore(t, url)).id);
  }
  const refusals = [
    [named, /pg_hba.conf rejects/],
    [`${named}?sslmode=verify-full`, /self.signed certificate/],
    [`${numbered}?sslrootcert=${cert}`, /does not match/],
    [`${named}?sslmode=prefer`, /takes sslmode=disable/],
    [`${named}?sslmode=verify-ca`, /needs sslrootcert/],
    [`${named}?ssl-mode=required`, /no parameter "ssl-mode"/],
    [`${as('secure:wrong-word-p%40ss', 'contract')}?sslmode=require`, /password authentication failed/],
  ];
  const errors = await Promise.all(refusals.map(([url]) => openStore(t, url).catch((error) => error)));
  for (const [index, { message }] of errors.entries()) {
    t.match(message, refusals[index][1]);
    t.notMatch(message, /p(@|%40)ss/);
  }
});

await t.test('tag adopt follows on from a sequence', async (t) => {
  const url = await server.createDatabase('legacy');
  await server.query(
    `CREATE SEQUENCE cached CACHE 1000; SELECT nextval('cached');
    CREATE SEQUENCE pooled INCREMENT 50 MAXVALUE 99999; SELECT nextval('pooled');
    CREATE SEQUENCE unused START 9007199254740993; CREATE SEQUENCE round CYCLE; CREATE SEQUENCE down INCREMENT -1;
    CREATE TABLE orders (no serial, note text); INSERT INTO orders (note) VALUES (''); INSERT INTO orders VALUES (700);
    CREATE TABLE "Odd? Name" (id smallint GENERATED ALWAYS AS IDENTITY); INSERT INTO "Odd? Name" DEFAULT VALUES;
    CREATE SEQUENCE shared; CREATE TABLE a (id numeric(6) DEFAULT nextval('shared')); INSERT INTO a VALUES (40);
    CREATE TABLE plain (id bigint); INSERT INTO plain VALUES (5000)`,
    [],
    'legacy',
  );
  const read = async (names) => (await readLegacy(url, names)).map(({ next, max }) => [next, max]);
  const [INT, BIG] = [2n ** 31n - 1n, 2n ** 63n - 2n];
  t.strictSame(await read({ sequence: 'CACHED' }), [[1001n, BIG]], 'above the values that a session has cached');
  t.strictSame(await read({ sequence: 'public.pooled' }), [[51n, 99_999n]]);
  t.strictSame(await read({ sequence: 'unused' }), [[2n ** 53n + 1n, BIG]]);
  t.strictSame((await read({ table: 'orders' })).flat(), [2n, INT, 701n, INT]);
  t.strictSame((await read({ table: '"Odd? Name"', column: 'ID' })).flat(), [2n, 32_767n, 2n, 32_767n]);
  t.strictSame((await read({ sequence: 'shared' })).flat(), [1n, BIG, 41n, 999_999n]);
  t.strictSame((await read({ sequence: 'cached', table: 'plain' })).flat(), [1001n, BIG, 5001n, BIG]);
  for (const [names, message] of [
    [{ sequence: 'round' }, /cycles/],
    [{ sequence: 'down' }, /counts down/],
    [{ sequence: 'orders' }, /no sequence orders/],
    [{ table: 'plain' }, /--sequence/],
    [{ table: 'absent' }, /no table absent/],
    [{ table: 'orders', column: 'note', sequence: 'cached' }, /not a number/],
  ]) {
    await t.rejects(read(names), { message });
  }

  const args = ['tag', 'adopt', 'order', '--from', url, '--sequence', 'orders_no_seq', '--json'];
  const { stdout, stderr } = await segmint(args, { SEGMINT_DATABASE_URL: sqliteUrl() });
  t.match(JSON.parse(stdout), { counter: '701', max: String(INT) });
  t.match(stderr, /No writer may leave this column to the sequence/);
});

await t.test('a driver that is not installed is named', async (t) => {
  const hide = `export const resolve = (name, context, next) => next(name === 'oracledb' ? 'no-such-driver' : name)`;
  register(`data:text/javascript,${encodeURIComponent(hide)}`);
  await t.rejects(openStore(t, `oracle://app:secret@127.0.0.1:${server.port}/ids`), {
    message: /npm install oracledb/,
  });
});
