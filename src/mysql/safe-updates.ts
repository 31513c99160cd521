import { mysqlError } from './errors.js';
import type { Flavor } from './flavor.js';

/** An UPDATE or DELETE that runs whatever `sql_safe_updates` is. */
export function withoutSafeUpdates({ product }: Flavor, sql: string): string {
  return product === 'mariadb'
    ? `SET STATEMENT sql_safe_updates = 0 FOR ${sql}`
    : sql.replace(/^(UPDATE|DELETE)\b/i, '$& /*+ SET_VAR(sql_safe_updates = OFF) */');
}

/** Whether `sql_safe_updates` allows a statement that has a LIMIT. */
export function isSafeWithLimit({ product }: Flavor, kind: 'update' | 'delete', hasWhere: boolean): boolean {
  return product === 'mysql' || kind === 'update' || hasWhere;
}

/** Asks for a plan with one row for each table, which is no longer MySQL's default. */
export function explainAsTable({ product }: Flavor, sql: string): string {
  return `EXPLAIN ${product === 'mysql' ? 'FORMAT=TRADITIONAL ' : ''}${sql}`;
}

/** Whether a row of EXPLAIN reads one of these tables with no key to find its rows. */
export function scans(
  { id, table = '', type, possible_keys }: Record<string, string>,
  names: readonly string[],
): boolean {
  return id === '1' && names.includes(table) && (type === 'ALL' || type === 'index') && !possible_keys;
}

export function unsafeUpdateError(): Error {
  return mysqlError(
    'ER_UPDATE_WITHOUT_KEY_IN_SAFE_MODE',
    'You are using safe update mode and you tried to update a table without a WHERE that uses a KEY column.',
  );
}
