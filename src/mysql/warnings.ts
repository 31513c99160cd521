import { isMysqlError, mysqlError } from './errors.js';
import type { Flavor } from './flavor.js';
import { textsOf } from './protocol/rows.js';

export interface Warning {
  readonly code: number;
  readonly message: string;
}

/** Warnings of a value that was changed or made up, as opposed to those of deprecated syntax or of hints. */
const aboutValues = [
  'ER_CUT_VALUE_GROUP_CONCAT',
  'ER_WARN_DATA_OUT_OF_RANGE',
  'WARN_DATA_TRUNCATED',
  'ER_TRUNCATED_WRONG_VALUE',
  'ER_WARN_ALLOWED_PACKET_OVERFLOWED',
  'ER_DIVISION_BY_ZERO',
  'ER_TRUNCATED_WRONG_VALUE_FOR_FIELD',
  'ER_WRONG_VALUE_FOR_TYPE',
  'ER_DATETIME_FUNCTION_OVERFLOW',
  'ER_INVALID_ARGUMENT_FOR_LOGARITHM',
  'ER_NUMERIC_JSON_VALUE_OUT_OF_RANGE',
  'ER_INVALID_JSON_VALUE_FOR_CAST',
] as const;

/** Reads the rows of SHOW WARNINGS, however they were decoded. Notes are left out. */
export function warningsIn(rows: readonly object[]): Warning[] {
  return rows
    .map((row) => (Buffer.isBuffer(row) ? textsOf(row) : Object.values(row)).map(String))
    .flatMap(([level, code, message = '']) => (level === 'Note' ? [] : { code: Number(code), message }));
}

/** The error that a strict write gives where a SELECT only warns, if it gives one. */
export function errorInStrictMode(errno: number, message: string): Error | undefined {
  const code = aboutValues.find((each) => isMysqlError({ errno }, each));
  return code && mysqlError(code, message);
}

/** A row of SHOW WARNINGS. */
export interface Condition extends Warning {
  readonly level: string;
}

/** Deprecated syntax and hints. Every shard would give the same warning, and one table only once. */
const aboutText = new Set([1287, 1681, 3126, 3128, 3719, 3720, 3778]);

export function isAboutText({ code }: Warning): boolean {
  return aboutText.has(code);
}

/** Whether a statement that uses no table leaves the last one's warnings. */
export function keepsWarningsWithoutTables({ product }: Flavor): boolean {
  return product === 'mariadb';
}
