import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import mysql from 'mysql2/promise';
import t from 'tap';
import { dump } from '../support/dump.ts';
import { startMysql } from '../support/mysql.ts';
import { scratchFolder } from '../support/processes.ts';
import { restoreScenario } from './restore-scenario.ts';

const server = await startMysql();
t.teardown(() => server.stop());

const tablesOf = async (database) => (await server.query('SHOW TABLES', [], database)).flatMap(Object.values);
/** InnoDB's time of a write is a whole second, so a restore shows only a moment after its backup. */
const aMoment = () => sleep(1500);

const backups = {
  'a dump': (database) => dump(server, database),
  "a dump of the tags' table alone": (database) => dump(server, database, 'segmint_tags'),
  'rows that replace those in the tables': (database) => dump(server, database, '--no-create-info', '--replace'),
  async 'rows loaded after TRUNCATE'(database) {
    const load = await dump(server, database, '--no-create-info');
    return async () => {
      for (const table of await tablesOf(database)) await server.query(`TRUNCATE ${table}`, [], database);
      await load();
    };
  },
  async 'imported tablespaces'(database) {
    const [tables, folder, copy] = [await tablesOf(database), join(server.dataDir, database), scratchFolder()];
    const connection = await mysql.createConnection(server.url(database));
    await connection.query(`FLUSH TABLES ${tables} FOR EXPORT`);
    cpSync(folder, copy, { recursive: true, filter: (path) => !/\.(frm|opt)$/.test(path) });
    await connection.end();
    return async () => {
      for (const table of tables) await server.query(`ALTER TABLE ${table} DISCARD TABLESPACE`, [], database);
      cpSync(copy, folder, { recursive: true });
      for (const table of tables) await server.query(`ALTER TABLE ${table} IMPORT TABLESPACE`, [], database);
    };
  },
};

t.jobs = 6;
for (const [index, [what, backUp]] of Object.entries(backups).entries()) {
  t.test(what, async (t) => {
    const url = await server.createDatabase(`restored${index}`);
    await restoreScenario(t, url, { backUp: () => backUp(`restored${index}`), meanwhile: aMoment });
  });
}

t.test('a data folder from before a restart', async (t) => {
  const own = await startMysql();
  t.teardown(() => own.stop());
  const copy = scratchFolder();
  async function whileStopped(work) {
    await own.stop();
    work();
    await own.start();
  }
  const restore = () => {
    rmSync(own.dataDir, { recursive: true });
    cpSync(copy, own.dataDir, { recursive: true, preserveTimestamps: true });
  };
  async function backUp() {
    await whileStopped(() => cpSync(own.dataDir, copy, { recursive: true, preserveTimestamps: true }));
    return () => whileStopped(restore);
  }
  await restoreScenario(t, await own.createDatabase(), { backUp });
});
