import { join } from 'node:path';
import t from 'tap';
import { startPostgres } from '../support/postgres.ts';
import { eventually, run } from '../support/processes.ts';
import { failoverScenario } from './failover-scenario.ts';
import { killScenario } from './kill-scenario.ts';
import { restoreScenario } from './restore-scenario.ts';

const primary = await startPostgres();
t.teardown(() => primary.stop());

await t.test('killed nodes and a killed database repeat no ID', async (t) =>
  killScenario(t, primary, await primary.createDatabase()),
);

await t.test('a lagging replica is promoted', async (t) => {
  const replica = await startPostgres({ replicaOf: primary });
  t.teardown(() => replica.stop());
  await failoverScenario(t, {
    url: await primary.createDatabase(),
    replicaPort: replica.port,
    async stopReplication() {
      const [{ lsn }] = await primary.query('SELECT pg_current_wal_lsn() AS lsn');
      await eventually(async () => (await replica.query('SELECT 1 WHERE pg_last_wal_replay_lsn() >= $1', [lsn]))[0]);
      await replica.query("ALTER SYSTEM SET primary_conninfo = ''");
      await replica.query('SELECT pg_reload_conf()');
      await eventually(async () => (await primary.query('SELECT 1 FROM pg_stat_replication')).length === 0);
    },
    killPrimary: () => primary.stop(),
    promote: () => replica.query('SELECT pg_promote()'),
  });
});

await t.test('restores, with every node stopped', async (t) => {
  await primary.restart();
  t.jobs = 2;
  t.test('rows loaded after DELETE', async (t) => {
    const [url, file] = [await primary.createDatabase('rows'), join(primary.folder, 'rows')];
    async function backUp() {
      await primary.tool('pg_dump', '-Fc', '-f', file, url);
      return async () => {
        const tables = await primary.query("SELECT tablename FROM pg_tables WHERE schemaname = 'public'", [], 'rows');
        await primary.query(tables.map(({ tablename }) => `DELETE FROM ${tablename}`).join(';'), [], 'rows');
        await primary.tool('pg_restore', '--data-only', '-d', url, file);
      };
    }
    await restoreScenario(t, url, { backUp });
  });

  t.test('a data folder from before a restart', async (t) => {
    const own = await startPostgres();
    t.teardown(() => own.stop());
    const copy = join(own.folder, 'copy');
    async function copyWhileStopped(from, to) {
      await own.stop('SIGINT');
      await run('rm', ['-rf', to]);
      await run('cp', ['-a', from, to]);
      await own.start();
    }
    const backUp = () => copyWhileStopped(own.dataDir, copy).then(() => () => copyWhileStopped(copy, own.dataDir));
    await restoreScenario(t, await own.createDatabase(), { backUp });
  });
});
