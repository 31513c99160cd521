import mysql from 'mysql2/promise';
import { createRouter } from '../../src/router/index.ts';
import { memoryIds } from '../support/router.ts';

/**
 * The same tables twice: unsplit on the first server, and behind a router with a source on each of `servers`.
 * A fixture has `ddl` and, for each of its `tables`, `columns` and `rows`. Its `probes` are reads that must agree
 * after each write. `rules` is the shard file's `tables`.
 * With `port`, which is `query` or `execute`, every statement is sent that way through a MySQL port.
 */
export async function openRig(servers, fixture, rules, { port = undefined, ...options } = {}) {
  const sources = {};
  for (const [index, server] of servers.entries()) sources['abcdef'[index]] = await server.createDatabase();
  const driver = { supportBigNumbers: true, bigNumberStrings: true, dateStrings: true, ...options.driver };
  const uri = await servers[0].createDatabase();
  const unsplit = mysql.createPool({ uri, ...driver });
  const config = { sources, tables: rules };
  const router = await createRouter({ config, ids: memoryIds(), onWarning: () => {}, ...options, driver });
  const db = port ? await (await import('./through-port.ts')).throughPort(router, driver) : router;
  const onBoth = (sql, params = undefined) => Promise.all([unsplit.query(sql, params), db.query(sql, params)]);
  const rig = {
    db,
    unsplit,
    port,
    fixture,
    config,
    databases: [sources.a, uri].map((url) => new URL(url).pathname.slice(1)),
    async reload(names = Object.keys(fixture.tables)) {
      // Children come after their parents.
      for (const name of names.toReversed()) await onBoth('DELETE FROM ??', [name]);
      for (const name of names) {
        const { columns, rows } = fixture.tables[name];
        if (rows.length > 0) await onBoth('INSERT INTO ?? (??) VALUES ?', [name, columns, rows]);
      }
    },
    close: () => Promise.all([db.end(), unsplit.end()]),
  };
  try {
    for (const sql of fixture.ddl) await onBoth(sql);
    await rig.reload();
  } catch (error) {
    await rig.close();
    throw error;
  }
  return rig;
}
