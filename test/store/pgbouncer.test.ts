import pg from 'pg';
import t from 'tap';
import { openDialect } from '../../src/store/dialects/open-dialect.ts';
import { startPgBouncer, startPostgres } from '../support/postgres.ts';
import { eventually } from '../support/processes.ts';
import { openStore } from '../support/stores.ts';
import { storeContract } from './contract.ts';

const server = await startPostgres({
  settings: { default_transaction_isolation: 'serializable', synchronous_commit: 'off' },
});
t.teardown(() => server.stop());

const SETTINGS = `SELECT concat_ws('/', current_setting('search_path'), current_setting('transaction_isolation'),
  current_setting('synchronous_commit'), current_setting('lock_timeout')) AS settings`;

for (const mode of ['session', 'transaction']) {
  await t.test(`${mode} pooling`, async (t) => {
    const pooler = await startPgBouncer(server, mode);
    t.teardown(() => pooler.stop());
    const name = `by_${mode}`;
    await server.createDatabase(name);
    await server.query('CREATE SCHEMA ids', [], name);
    const url = `${pooler.url(name)}?options=-csearch_path%3Dids`;
    await t.test('contract', (t) => storeContract(t, url));
    t.same(await server.query("SELECT tablename FROM pg_tables WHERE schemaname = 'public'", [], name), []);

    const store = await openStore(t, url);
    const other = new pg.Client(pooler.url(name));
    await other.connect();
    for (let round = 0; round < 6; round++) {
      t.same(await store.database.run((sql) => sql.rows(SETTINGS)), [{ settings: 'ids/read committed/on/1s' }]);
      const { rows } = await other.query(SETTINGS);
      t.same(rows, [{ settings: '"$user", public/serializable/off/0' }], 'other clients keep their settings');
    }
    await other.end();
  });
}

await t.test('options and values reach the server as they were written', async (t) => {
  const options = String.raw`-c search_path=a,\ b --work-mem=7MB -cstandard_conforming_strings=off`;
  const dialect = await openDialect(`${server.url()}?${new URLSearchParams({ options })}`);
  t.teardown(() => dialect.close());
  const ask = (...args) => dialect.session(AbortSignal.timeout(30_000), (sql) => sql.rows(...args));
  t.same(await ask("SELECT current_setting('search_path') AS path, current_setting('work_mem') AS memory"), [
    { path: 'a, b', memory: '7MB' },
  ]);
  for (const text of ["'; SELECT 1 --", String.raw`\'`, '? $1 $& é😀\\', '']) {
    t.strictSame(await ask('SELECT ? AS text, ? AS nothing', [text, null]), [{ text, nothing: null }]);
  }
  await t.rejects(openDialect(`${server.url()}?options=search_path`), { message: /-cname=value/ });
});

await t.test('a restart behind the pooler is noticed', async (t) => {
  const pooler = await startPgBouncer(server, 'transaction');
  t.teardown(() => pooler.stop());
  await server.createDatabase('restarted');
  const store = await openStore(t, pooler.url('restarted'));
  await store.tags.put('order', {});
  const lease = async () => (await store.tags.lease('order', { needed: 1, wanted: 0 })).ranges[0].first;
  t.equal(await lease(), 1n);
  await server.restart();
  t.ok((await eventually(lease)) > 1001n);
});
