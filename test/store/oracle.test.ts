import { writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import t from 'tap';
import { diagnose } from '../../src/store/diagnose.ts';
import { readLegacy } from '../../src/store/legacy/legacy.ts';
import { moveStore } from '../../src/store/move/move.ts';
import { openDialect } from '../../src/store/dialects/open-dialect.ts';
import { Tokens } from '../../src/store/tokens.ts';
import { startH2 } from '../support/h2.ts';
import { eventually, freePort, scratchFolder } from '../support/processes.ts';
import { openStore, sqliteUrl } from '../support/stores.ts';
import { storeContract } from './contract.ts';

// No Oracle server takes part here. See docs/stores.md for what that leaves untried.

const lease = async (store) => (await store.tags.lease('plain', { needed: 1, wanted: 0 })).ranges[0].first;

async function once(url, work, timeoutMs = 30_000) {
  const dialect = await openDialect(url);
  return dialect.session(AbortSignal.timeout(timeoutMs), work).finally(() => dialect.close());
}

await t.test('the real driver takes the options, and dials what the URL names', async (t) => {
  const [port, greetings] = [await freePort(), []];
  const listener = createServer((socket) =>
    socket.once('data', (data) => {
      greetings.push(data);
      socket.destroy();
    }),
  ).listen(port, '127.0.0.1');
  t.teardown(() => listener.close());
  const url = `oracle://app:p%40ss@127.0.0.1:${port}/ids.example`;
  await t.rejects(
    once(url, async () => {}),
    { code: /^NJS-5/, message: /^(?![^]*p(@|%40)ss)/ },
  );
  greetings.length = 0;
  await t.rejects(
    once(`${url}?ssl=true`, async () => {}),
    { code: /^NJS-5/ },
  );
  t.equal(greetings[0][0], 0x16, 'a TLS handshake');

  await t.rejects(openDialect(`${url}?sslmode=require`), { message: /no parameter "sslmode"/ });
  await t.rejects(openDialect(`${url}?ssl-wallet-password=hun&ter2`), { message: /^(?!.*ter2).*unescaped "&"/ });
  await t.rejects(openDialect(`${url}?ssl=yes`), { message: /ssl=true or ssl=false/ });
  await t.rejects(openDialect(`${url}?schema=a%20b`), { message: /plain, unquoted name/ });
  await t.rejects(openDialect(`oracle://app@127.0.0.1:${port}`), { message: /service name/ });
});

const h2 = await startH2();
t.teardown(() => h2.stop());

await t.test('contract, on H2', (t) => storeContract(t, h2.url));

await t.test('each connection is set up from the URL, with a bound on every call', async (t) => {
  const wallet = join(scratchFolder(), 'ewallet.pem');
  writeFileSync(wallet, 'PEM');
  await once(`oracle://app:p%40ss@127.0.0.1:2484/ids?ssl-wallet=${wallet}&schema=owner`, async () => {});
  t.match(h2.connections.at(-1), {
    options: { user: 'app', password: 'p@ss', connectString: 'tcps://127.0.0.1:2484/ids', walletContent: 'PEM' },
    settings: { 0: /COMMIT_WAIT/, 3: 'CURRENT_SCHEMA = owner' },
    callTimeout: 2000,
    closed: true,
  });
});

await t.test('a server that locks COMMIT_WAIT is used, and doctor says so', async (t) => {
  t.teardown(() => (h2.lockedSettings = []));
  h2.lockedSettings = ['COMMIT_WAIT'];
  t.ok(await lease(await openStore(t, h2.url)));
  const findings = await diagnose(h2.url, {});
  t.match(
    findings.find(({ check }) => check === 'durability'),
    { status: 'warning', detail: /COMMIT_WAIT/ },
  );
  h2.lockedSettings = ['NLS_COMP'];
  await t.rejects(
    once(h2.url, async () => {}),
    { code: 'ORA-01031' },
    'no other setting may be left out',
  );
});

await t.test("the database's clock is UTC milliseconds, in a zone that is not UTC", async (t) => {
  const beforeMs = Date.now();
  const { nowMs } = (await openStore(t, h2.url)).record.opened;
  t.ok(nowMs >= beforeMs && nowMs <= Date.now() + 1, String(nowMs));
});

await t.test('whatever may have lost commits makes a tag skip, and a standby is refused', async (t) => {
  const store = await openStore(t, h2.url);
  await store.tags.put('plain', { step: 1000 });
  let last = await lease(store);
  for (const event of [
    'UPDATE gv$instance SET startup_time = startup_time + 1',
    'UPDATE gv$containers SET open_time = SYSTIMESTAMP',
    "UPDATE userenv SET setting = 'OTHER' WHERE name = 'DB_UNIQUE_NAME'",
    'UPDATE data_objects SET data_object_id = 2',
  ]) {
    await h2.query(event);
    const first = await lease(store);
    t.ok(first > last + 5000n, event);
    last = first;
  }
  await h2.query('INSERT INTO gv$instance VALUES (SYSDATE + 5)');
  t.equal(await lease(store), last + 1000n, 'an instance that joins the cluster costs no skip');

  const setRole = (role) => h2.query("UPDATE userenv SET setting = ? WHERE name = 'DATABASE_ROLE'", [role]);
  await setRole('SNAPSHOT STANDBY');
  await t.rejects(
    once(h2.url, (sql) => store.record.read(sql)),
    { message: /read-only/ },
  );
  await setRole('PRIMARY');

  await h2.query('ALTER TABLE gv$instance RENAME TO hidden');
  await t.rejects(lease(store), { message: /needs SELECT on SYS.GV_\$INSTANCE/ });
  t.match((await diagnose(h2.url, {})).at(-1), { check: 'store', status: 'failed', detail: /needs SELECT/ });
  await h2.query('ALTER TABLE hidden RENAME TO gv$instance');
});

await t.test('calls that are never answered give up their connections', async (t) => {
  const dialect = await openDialect(h2.url);
  t.teardown(() => dialect.close());
  const ask = (signal) => dialect.session(signal, (sql) => sql.rows('SELECT 1 AS one'));
  const askMany = (signal) => Promise.allSettled(Array.from({ length: 9 }, () => ask(signal)));
  h2.connections.length = 0;
  await askMany(AbortSignal.timeout(30_000));
  t.equal(h2.connections.length, 8);

  h2.silent = true;
  const controller = new AbortController();
  setTimeout(() => controller.abort(), 100);
  t.ok((await askMany(controller.signal)).every(({ status }) => status === 'rejected'));
  h2.silent = false;
  await eventually(() => h2.connections.slice(0, 8).every(({ closed }) => closed));
  t.same(await ask(AbortSignal.timeout(30_000)), [{ one: '1' }]);
});

await t.test('a store moves out and back in', async (t) => {
  const [elsewhere, store] = [sqliteUrl(), await openStore(t, h2.url)];
  await moveStore(h2.url, elsewhere);
  const away = await openStore(t, elsewhere);
  await away.tags.raiseFloor('plain', 2n ** 62n + 1n);
  await new Tokens(away).create({ role: 'ids', label: 'Zoë' });
  const tags = await away.tags.list();
  await moveStore(elsewhere, h2.url);
  t.strictSame(await store.tags.list(), tags);
  t.match(await new Tokens(store).list(), [{ label: 'Zoë', tags: null }]);
});

await t.test('tag adopt follows on from a sequence', async (t) => {
  const top = '9'.repeat(28);
  for (const statement of [
    `INSERT INTO all_sequences VALUES ('PUBLIC', 'ORDER_SEQ', 9007199254741013, ${top}, 1, 'N', 'N'),
      ('PUBLIC', 'ISEQ$$_7', 21, ${top}, 1, 'N', 'N'), ('SHOP', 'round', 1, 9, 1, 'Y', 'N'),
      ('SHOP', 'WIDE', 1, ${top}, 1, 'N', 'Y')`,
    'CREATE TABLE orders (no NUMBER(9), id NUMBER(19))',
    'INSERT INTO orders VALUES (700, 5)',
    "INSERT INTO all_tab_identity_cols VALUES ('PUBLIC', 'ORDERS', 'NO', 'ISEQ$$_7')",
  ]) {
    await h2.query(statement);
  }
  const read = async (names) => (await readLegacy(h2.url, names)).flatMap(({ next, max }) => [next, max]);
  const BIG = 2n ** 63n - 2n;
  t.strictSame(await read({ sequence: 'order_seq', table: 'orders', column: 'id' }), [9007199254741013n, BIG, 6n, BIG]);
  t.strictSame(await read({ table: 'public.orders' }), [21n, BIG, 701n, 999_999_999n]);
  await t.rejects(read({ sequence: 'shop."round"' }), { message: /cycles/ });
  await t.rejects(read({ sequence: 'shop.wide' }), { message: /scalable/ });
  await t.rejects(read({ sequence: 'wide' }), { message: /no sequence/ });
});
