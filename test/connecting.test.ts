import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import mysql from 'mysql2/promise';
import t from 'tap';
import { Connection } from '../src/mysql/client/connection.ts';
import { logIn } from '../src/mysql/client/log-in.ts';
import { addressOf, mysqlOptions } from '../src/mysql/connection-options.ts';
import { textsOf } from '../src/mysql/protocol/rows.ts';
import { createRouter } from '../src/router/index.ts';
import { readLegacy } from '../src/store/legacy/legacy.ts';
import { startMysql } from './support/mysql.ts';
import { run, scratchFolder } from './support/processes.ts';
import { openStore } from './support/stores.ts';

async function startSecure(name) {
  const [key, cert] = ['key.pem', 'cert.pem'].map((file) => join(scratchFolder(), file));
  await run('openssl', [
    ...'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=db'.split(' '),
    ...['-addext', `subjectAltName=${name}`, '-keyout', key, '-out', cert],
  ]);
  return Object.assign(await startMysql({ stock: true, args: [`--ssl-key=${key}`, `--ssl-cert=${cert}`] }), { cert });
}
const servers = await Promise.all([startMysql(), startSecure('IP:127.0.0.1'), startSecure('DNS:localhost')]);
const [plain, numbered, named] = servers;
t.teardown(() => Promise.all(servers.map((server) => server.stop())));
for (const server of servers) {
  await server.query(`CREATE DATABASE shop; CREATE TABLE shop.old (id INT PRIMARY KEY AUTO_INCREMENT) AUTO_INCREMENT = 7;
    CREATE USER app@'127.0.0.1' IDENTIFIED BY 'secret'; GRANT ALL ON shop.* TO app@'127.0.0.1'`);
}
const urlOf = ({ port }, query = '', host = '127.0.0.1') => `mysql://app:secret@${host}:${port}/shop?${query}`;
const CIPHER = "SHOW SESSION STATUS LIKE 'Ssl_cipher'";

async function storeUsesTls(url) {
  const pool = mysql.createPool(mysqlOptions(new URL(url)));
  try {
    return (await pool.query(CIPHER))[0][0].Value !== '';
  } finally {
    await pool.end().catch(() => {});
  }
}

async function sourceUsesTls(url, driver = {}) {
  const connection = new Connection(await logIn(addressOf(new URL(url), driver), 0, 5000), 1);
  const [{ rows }] = await connection.query(CIPHER).finally(() => connection.end());
  return textsOf(rows[0])[1] !== '';
}

await t.test('a plain URL logs in when the server has not cached the password', async (t) => {
  for (const [server, query] of [[plain], [named], [named, 'ssl-mode=disabled']]) {
    const url = urlOf(server, query);
    const forgetPasswords = () => server.query('FLUSH PRIVILEGES');
    await forgetPasswords();
    t.ok((await openStore(t, url)).id, 'the store');
    await forgetPasswords();
    t.match(await readLegacy(url, { table: 'old' }), [{ next: 7n }], 'adopt');
    await forgetPasswords();
    const db = await createRouter({ config: { sources: { a: url }, tables: {} } });
    t.same((await db.query('SELECT COUNT(*) + 0e0 AS n FROM old'))[0], [{ n: 0 }], 'a source');
    await db.end();
  }
});

for (const usesTls of [storeUsesTls, sourceUsesTls])
  await t.test(`TLS is used when it is offered, unless the URL says otherwise: ${usesTls.name}`, async (t) => {
    for (const query of ['', 'ssl-mode=PREFERRED']) {
      t.equal(await usesTls(urlOf(named, query)), true);
      t.equal(await usesTls(urlOf(plain, query)), false);
    }
    for (const query of ['ssl-mode=disabled', 'ssl=false']) t.equal(await usesTls(urlOf(named, query)), false);
    for (const query of ['ssl-mode=required', 'ssl=true', 'ssl={}', `ssl-ca=${named.cert}`]) {
      await t.rejects(usesTls(urlOf(plain, query)), { code: 'HANDSHAKE_NO_SSL_SUPPORT' }, query);
    }
    for (const other of ['ssl-mode=verify_identity', `ssl-ca=${named.cert}`]) {
      const url = urlOf(named, `ssl={"rejectUnauthorized":false}&${other}`);
      await t.rejects(async () => usesTls(url), { message: /not both/ }, other);
    }
    await t.rejects(
      sourceUsesTls(urlOf(named), { ssl: {} }),
      { message: /self.signed/ },
      "the driver's TLS is not weakened",
    );
    await t.rejects(sourceUsesTls(urlOf(plain), { ssl: {} }), { code: 'HANDSHAKE_NO_SSL_SUPPORT' });
    t.equal(await usesTls(urlOf(named, 'enableCleartextPlugin=true')), true, 'a parameter that mysql2 advises');
  });

await t.test('each connection of a pool decides anew, even from a greeting in pieces', async (t) => {
  let target;
  const relay = createServer({ noDelay: true }, async (client) => {
    const server = connect(target.port, '127.0.0.1');
    for (const socket of [client, server]) socket.on('error', () => {});
    const [greeting] = await once(server, 'data');
    for (const piece of [greeting.subarray(0, 2), greeting.subarray(2, 12), greeting.subarray(12)]) {
      await sleep(5);
      client.write(piece);
    }
    client.pipe(server).pipe(client);
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  const pool = mysql.createPool(mysqlOptions(new URL(urlOf(relay.address()))));
  for (target of [plain, named, plain]) {
    const connection = await pool.getConnection();
    t.equal((await connection.query(CIPHER))[0][0].Value !== '', target === named);
  }
  await pool.end();
  relay.close();
});

for (const usesTls of [storeUsesTls, sourceUsesTls])
  await t.test(`verification checks the host that the URL names: ${usesTls.name}`, async (t) => {
    const verified = (server, host, mode = 'verify_identity') =>
      usesTls(urlOf(server, `ssl-ca=${server.cert}&ssl-mode=${mode}`, host));
    t.equal(await verified(numbered, '127.0.0.1'), true);
    t.equal(await verified(named, 'localhost'), true);
    t.equal(await verified(named, '127.0.0.1', 'verify_ca'), true);
    await t.rejects(verified(named, '127.0.0.1'), { message: /IP: 127.0.0.1 is not in the cert's list/ });
    await t.rejects(verified(numbered, 'localhost'), { message: /does not match/ });
    await t.rejects(usesTls(urlOf(numbered, `ssl-ca=${named.cert}`)), { message: /self.signed/ });
  });
