import { quoteName } from './quote.js';
import { type ColumnSchema, type TableSchema, typeOf } from './schema.js';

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

export interface Staging {
  readonly create: string;
  readonly stage: string;
  readonly move: string;
}

/** Rows go in UTC into `stage`, and from there to their table, since a TIMESTAMP passes between columns exactly. */
export function stagingFor(table: string, columns: string): Staging {
  const move = `INSERT /*+ SET_VAR(${copyingBytes}) */ INTO ${quoteName(table)} (${columns}) SELECT ${columns}`;
  return staging(table, [], columns, move);
}

/**
 * The same for an ALTER. The stage has the old types, so the server converts each value as it would then, and rejects
 * one that does not fit. It also works out the values of new columns that have no default.
 */
export function convertingFor(
  table: string,
  copied: readonly (readonly [old: ColumnSchema, made: ColumnSchema])[],
  { columns }: TableSchema,
  atMs: number | undefined,
): Staging {
  const lacksValue = (column: ColumnSchema): boolean =>
    !column.nullable &&
    !column.generated &&
    column.default === null &&
    !copied.some(([, made]) => made.name === column.name);
  const added = columns.filter(lacksValue).map(({ name }, at) => ({ name: quoteName(name), alias: `segmint_${at}` }));
  const into = [...copied.map(([, made]) => quoteName(made.name)), ...added.map(({ name }) => name)];
  const from = [...copied.map(([old]) => quoteName(old.name)), ...added.map(({ alias }) => alias)];
  const insert = `INSERT INTO ${quoteName(table)} (${into.join()}) SELECT ${from.join()}`;
  return staging(
    table,
    copied.map(([old]) => `${quoteName(old.name)} ${typeOf(old)} NULL`),
    ['NULL + 0 AS segmint_none', ...added.map(({ name, alias }) => `${name} AS ${alias}`)].join(),
    withSettings(["sql_mode = 'NO_AUTO_VALUE_ON_ZERO,STRICT_ALL_TABLES'", `timestamp = ${(atMs ?? 0) / 1000}`], insert),
  );
}

/** For one statement, in the way that each server understands and the other skips. */
function withSettings(settings: readonly string[], insert: string): string {
  const hints = settings.map((setting) => `SET_VAR(${setting})`).join(' ');
  return `/*M! SET STATEMENT ${settings.join()} FOR */ ${insert.replace('INSERT', () => `INSERT /*+ ${hints} */`)}`;
}

function staging(table: string, declared: readonly string[], selected: string, move: string): Staging {
  const stage = 'segmint_stage';
  const columns = ['segmint_row INT AUTO_INCREMENT PRIMARY KEY', ...declared].join();
  return {
    create: `DROP TEMPORARY TABLE IF EXISTS ${stage};
      CREATE TEMPORARY TABLE ${stage} (${columns}) SELECT ${selected} FROM ${quoteName(table)} LIMIT 0`,
    stage,
    move: `${inRoutersZone(`${move} FROM ${stage}`)}; DROP TEMPORARY TABLE ${stage}`,
  };
}

/** Whether a strict INSERT rejected a value. */
export function isBadValue(error: unknown): boolean {
  const { sqlState = '', errno } = (error ?? {}) as { sqlState?: string; errno?: number };
  return /^(2[23]|01)/.test(sqlState) || errno === 1366;
}
