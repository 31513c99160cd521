import { join } from 'node:path';
import t from 'tap';
import { diagnose } from '../../src/store/diagnose.ts';
import { startMysql } from '../support/mysql.ts';
import { run, scratchFolder } from '../support/processes.ts';
import { openAllocator, openStore } from '../support/stores.ts';
import { storeContract } from './contract.ts';

const [key, cert] = ['key.pem', 'cert.pem'].map((name) => join(scratchFolder(), name));
await run('openssl', [
  ...'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=localhost'.split(' '),
  ...['-addext', 'subjectAltName=DNS:localhost', '-keyout', key, '-out', cert],
]);
// Server defaults that a careless client would trip over.
const hostile = ['--autocommit=0', '--sql-mode=ANSI,NO_BACKSLASH_ESCAPES', '--default-time-zone=+05:30'];
const server = await startMysql({
  args: [...hostile, '--tls-version=TLSv1.2,TLSv1.3', `--ssl-key=${key}`, `--ssl-cert=${cert}`],
});
t.teardown(() => server.stop());

const url = await server.createDatabase('contract');
await t.test('contract', (t) => storeContract(t, url));

async function userUrl(name, grant, database) {
  await server.query(
    `CREATE USER ${name}@localhost IDENTIFIED BY 'p@ss/word'; GRANT ${grant} ON ${database}.* TO ${name}@localhost`,
  );
  return `mysql://${name}:p%40ss%2Fword@localhost:${server.port}/${database}`;
}

await t.test('a user with no DDL rights runs on a schema that another made', async (t) => {
  const rootUrl = await server.createDatabase('narrow');
  const narrow = await userUrl('app', 'SELECT, INSERT, UPDATE, DELETE', 'narrow');
  await t.rejects(openStore(t, narrow), { message: /Run "segmint migrate"/ });
  t.match((await diagnose(narrow, {})).at(-1), { check: 'schema', status: 'failed', mend: /segmint migrate/ });
  await openStore(t, rootUrl);
  const ids = await openAllocator(t, narrow);
  await ids.createTag('order');
  t.equal(await ids.next('order'), 1n);
});

await t.test('TLS is asked for in the URL, and verified', async (t) => {
  const secure = await userUrl('secure', 'ALL', 'contract');
  await server.query('ALTER USER secure@localhost REQUIRE SSL');
  for (const query of [`ssl-ca=${cert}`, 'ssl-mode=REQUIRED', 'ssl={"rejectUnauthorized":false}']) {
    t.ok((await openStore(t, `${secure}?${query}`)).id, query);
  }
  await t.rejects(openStore(t, `${secure}?ssl-mode=disabled`), { message: /Access denied/ });
  await t.rejects(openStore(t, `${secure}?ssl=true`), { message: /self.signed certificate/ });
  await t.rejects(openStore(t, `${secure}?sslmode=require`), { message: /no parameter "sslmode"/ });
});

await t.test('no error shows a password', async (t) => {
  for (const password of ['hunter2', 'hun/ter2', '12#ter2', 'hun%ter2', 'hun%ffter2']) {
    const error = await openStore(t, `mysql://nobody:${password}@127.0.0.1:${server.port}/contract`).catch(
      (error) => error,
    );
    t.match(error.message, /Access denied|percent-encoded/);
    t.notMatch(error.message, /ter2/);
  }
  await t.rejects(openStore(t, `${url}?ssl-key=hunter2`), {
    message: /^The file that ssl-key names can't be read \(\w+\)$/,
  });
});

await t.test('doctor names what is wrong, and how to mend it', async (t) => {
  const problems = async (url) => (await diagnose(url, {})).filter(({ status }) => status !== 'ok');
  t.match(await problems(await userUrl('reader', 'SELECT', 'narrow')), [{ check: 'rights', mend: /Grant/ }]);
  t.match(await problems(server.url('absent')), [{ check: 'connection', detail: /Unknown database/ }]);
  await server.query('SET GLOBAL read_only = 1, GLOBAL innodb_flush_log_at_trx_commit = 2');
  t.match(await problems(server.url('narrow')), [
    { check: 'read-only', status: 'failed' },
    { check: 'durability', status: 'warning', mend: /innodb_flush_log_at_trx_commit = 1/ },
  ]);
});
