import mysql from 'mysql2/promise';
import { portHere } from '../server/mysql-wire.ts';

/** Stands in for `router`, as an ordinary pool on a MySQL port in front of it. Ending it ends the router too. */
export async function throughPort(router, driver) {
  const endings = [() => router.end()];
  const { login } = await portHere({ teardown: (ending) => endings.unshift(ending) }, router);
  const pool = mysql.createPool({ ...login, user: 'root', ...driver });
  return {
    query: (...args) => pool.query(...args),
    execute: (...args) => pool.execute(...args),
    async end() {
      await pool.end();
      for (const ending of endings) await ending();
    },
  };
}
