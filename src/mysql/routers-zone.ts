import { quoteName } from './quote.js';
import type { TableSchema } from './schema.js';

// A reshard's literals are in UTC, where a time names one instant. But the server works out an expression such as
// DATE(ts) in the writer's zone, both to store a row and to find its index entries when it is deleted.

/** For a SET that comes before the session leaves the routers' zone. */
export const rememberZone = '@segmint_zone = @@time_zone';
export const toUtc = "SET time_zone = '+00:00'";

/** Statements to run in the routers' zone. If one fails, the session stays there. */
export function inRoutersZone(sql: string): string {
  return `SET time_zone = @segmint_zone; ${sql}; ${toUtc}`;
}

/** Whether the server computes something from each row that is written. */
export function hasExpressions({ columns, indexes }: TableSchema): boolean {
  return columns.some(({ generated }) => generated) || indexes.some(({ parts }) => parts.some(({ column }) => !column));
}

/** MySQL's and MariaDB's errors for a row that fails a CHECK. */
export function isFailedCheck(error: unknown): boolean {
  return [3819, 4025].includes(Number((error as { errno?: number } | undefined)?.errno));
}

/** Under ALLOW_INVALID_DATES, MySQL copies a TIMESTAMP by its local time, which may name two instants. */
export const copyingBytes = "sql_mode = 'NO_AUTO_VALUE_ON_ZERO'";

/** Rows go in UTC into `stage`, and from there to their table, since a TIMESTAMP passes between columns exactly. */
export function stagingFor(table: string, columns: string): { create: string; stage: string; move: string } {
  const [stage, target] = ['segmint_stage', quoteName(table)];
  return {
    create: `DROP TEMPORARY TABLE IF EXISTS ${stage};
      CREATE TEMPORARY TABLE ${stage} (segmint_row INT AUTO_INCREMENT PRIMARY KEY) SELECT ${columns} FROM ${target} LIMIT 0`,
    stage,
    move: `${inRoutersZone(`INSERT /*+ SET_VAR(${copyingBytes}) */ INTO ${target} (${columns}) SELECT ${columns} FROM ${stage}`)}; DROP TEMPORARY TABLE ${stage}`,
  };
}
