import mysql from 'mysql2';
import { mysqlError } from './errors.js';
import type { Flavor } from './flavor.js';
import { quoteName } from './quote.js';

/** Whether an INSERT's subquery may name the table that is inserted into, without an alias. */
export function insertMayReadItself({ product }: Flavor): boolean {
  return product === 'mariadb';
}

/**
 * SQL that fails as a write would for what it says, and changes nothing. MariaDB makes some checks only when it plans,
 * but may then call a stored function. Each connection keeps one prepared statement of this name at most.
 */
export function checkOnly({ product }: Flavor, sql: string, callsStoredFunction: boolean): string {
  return product === 'mariadb' && !callsStoredFunction
    ? `EXPLAIN ${sql}`
    : `PREPARE segmint_check FROM ${mysql.escape(sql)}`;
}

/** Whether a strict mode fails a write for a bad value that it meets while it looks for its rows. */
export function findsRowsStrictly({ product }: Flavor, kind: 'update' | 'delete', sorts: boolean): boolean {
  return product === 'mysql' || (kind === 'update' && !sorts);
}

/** Whether an UPDATE merges a derived table into its join, as a SELECT does, or stores it first. */
export function updateMergesDerivedTables({ product }: Flavor): boolean {
  return product === 'mysql';
}

/** SQL for what a TIMESTAMP that can't be NULL takes in its place, or NULL where that is an error. */
export function stampForNull({ product }: Flavor, columnType: string): string {
  const now = `NOW(${/\d/.exec(columnType)?.[0] ?? 0})`;
  return product === 'mariadb' ? now : `IF(@@explicit_defaults_for_timestamp, NULL, ${now})`;
}

export function checkOptionFailed({ product }: Flavor, database: string, view: string): Error {
  const name = product === 'mariadb' ? `${quoteName(database)}.${quoteName(view)}` : `'${database}.${view}'`;
  const error = mysqlError('ER_VIEW_CHECK_FAILED', `CHECK OPTION failed ${name}`);
  return product === 'mariadb' ? Object.assign(error, { sqlState: '44000' }) : error;
}

/** A MariaDB connection misses another's ALTER DATABASE until it leaves the database and comes back. */
export function rereadingDefaults({ product }: Flavor, database: string): string[] {
  return product === 'mariadb' ? ['USE information_schema', `USE ${quoteName(database)}`] : [];
}
