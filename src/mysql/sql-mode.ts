import type { Flavor } from './flavor.js';

/** How a `sql_mode` changes the reading of SQL. */
export interface Dialect {
  readonly ansiQuotes: boolean;
  readonly noBackslashEscapes: boolean;
  readonly pipesAsConcat: boolean;
  readonly highNotPrecedence: boolean;
}

/** The flags of a dialect, those that bring them along, and those that hide parts of a table's definition. */
const keptOffSources =
  /^(ANSI_QUOTES|NO_BACKSLASH_ESCAPES|PIPES_AS_CONCAT|HIGH_NOT_PRECEDENCE|ANSI|DB2|MAXDB|MSSQL|POSTGRESQL|MYSQL\d+|NO_(KEY|TABLE|FIELD)_OPTIONS)$/;

/** Undefined for the usual one. `mode` is as a server prints it. */
export function dialectOf(mode: string): Dialect | undefined {
  const dialect = {
    ansiQuotes: mode.includes('ANSI_QUOTES'),
    noBackslashEscapes: mode.includes('NO_BACKSLASH_ESCAPES'),
    pipesAsConcat: mode.includes('PIPES_AS_CONCAT'),
    highNotPrecedence: mode.includes('HIGH_NOT_PRECEDENCE'),
  };
  return Object.values(dialect).includes(true) ? dialect : undefined;
}

/** The same mode for SQL in the usual dialect. */
export function plainMode(mode: string): string {
  return mode
    .split(',')
    .filter((flag) => !keptOffSources.test(flag))
    .join();
}

/** A flag that changes what values mean, and so where their rows belong. */
export function unsupportedFlag(mode: string): string | undefined {
  return /ORACLE|EMPTY_STRING_IS_NULL|SIMULTANEOUS_ASSIGNMENT|PAD_CHAR_TO_FULL_LENGTH/.exec(mode)?.[0];
}

/** Whether a LIKE that names no escape character has none. */
export function likeHasNoEscape({ product }: Flavor, { noBackslashEscapes }: Dialect): boolean {
  return noBackslashEscapes && product === 'mysql';
}
