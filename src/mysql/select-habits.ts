import type { Flavor } from './flavor.js';

const plainTypes =
  /^((tiny|small|medium|big)?int|decimal|double|float|date|datetime|timestamp|time|(var)?(char|binary)|(tiny|medium|long)?(text|blob))\b/;
const longestUnionVarchar = 512;

/**
 * Whether a column keeps its type and values through a UNION on both servers. ENUM, SET and JSON become text, MySQL
 * makes a BLOB of a long VARCHAR, and widens the TINYINT(1) that drivers take for a boolean. MariaDB reads a negative
 * TIME with no fraction as a large positive DOUBLE.
 */
export function survivesUnion(columnType: string): boolean {
  const length = Number(/^var\w+\((\d+)/.exec(columnType)?.[1] ?? 0);
  return (
    plainTypes.test(columnType) && !/zerofill|^time$|^tinyint\(1\)/.test(columnType) && length <= longestUnionVarchar
  );
}

/** Whether a group has rows. Where every aggregate is a COUNT, MySQL starts threads for each table, however small. */
export const hasRowsSql = 'BIT_OR(1)';

/** Whether a column that is named by its text keeps the spaces after a last word. mysql2 asks for IGNORE_SPACE. */
export function namesKeepSpaces(flavor: Flavor | undefined, driverFlags: readonly string[] = []): boolean {
  return flavor?.product === 'mysql' && !driverFlags.includes('-IGNORE_SPACE');
}

/** Whether a DATETIME parameter of a prepared statement has six decimals, even on a whole second. */
export function padsDateParams(flavor: Flavor | undefined): boolean {
  return flavor?.product === 'mysql';
}

const maxColumnNameLength = 64;

/** Whether a CTE's column that its text would give this name is called `Name_exp_<position>` instead. */
export function renamesInCte(flavor: Flavor | undefined, name: string): boolean {
  return flavor?.product === 'mariadb' && name.length > maxColumnNameLength;
}
