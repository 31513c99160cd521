import type { Database } from './database.js';
import type { Flavor } from './flavor.js';

/** Whether a statement can be made to fail at once when a table is locked. MySQL waits at least a second. */
export function canTryTableLocks({ product }: Flavor): boolean {
  return product === 'mariadb';
}

/** Whether going back to a savepoint lets go of the tables that were read since. With a binary log, MariaDB keeps them. */
export async function savepointFreesTables(source: Database): Promise<boolean> {
  return source.flavor.product !== 'mariadb' || !(await keepsBinaryLog(source));
}

export async function keepsBinaryLog(source: Database): Promise<boolean> {
  const [row] = await source.control<{ logs: unknown }[]>('SELECT @@log_bin + 0 AS logs');
  return Number(row?.logs) === 1;
}

/** For the end of a SET. By default MySQL's information_schema gives sizes that are up to a day old. MariaDB skips this. */
export const andFreshStatistics = '/*!80003 , information_schema_stats_expiry = 0 */';

/**
 * A trigger's test that its writer has not set a variable to 1. IS NULL won't do: MySQL shares a parsed trigger between
 * connections, and once it has run with the variable set, it takes a missing one for 0.
 */
export function isUnset(variable: string): string {
  return `NOT (${variable} <=> 1)`;
}

/** The variable that every connection of a router has set to 1, for triggers that keep other programs out. */
export const routerMark = '@segmint_router';
