import type { Flavor } from './flavor.js';

const plainTypes =
  /^((tiny|small|medium|big)?int|decimal|double|float|date|datetime|timestamp|time|(var)?(char|binary)|(tiny|medium|long)?(text|blob))\b/;
const longestUnionVarchar = 512;

/**
 * Whether a column's values act as before once they have passed through a UNION, on both servers. ENUM, SET and JSON
 * become text, and a long VARBINARY a BLOB. MariaDB reads a negative TIME with no fraction as a large positive DOUBLE.
 */
export function survivesUnion(columnType: string): boolean {
  return plainTypes.test(columnType) && !/zerofill|^time$/.test(columnType) && !isLonger('varbinary', columnType);
}

/** Whether drivers would take it for another type: MySQL widens the TINYINT(1) of a boolean, and makes a long VARCHAR a TEXT. */
export function unionRedefines(columnType: string): boolean {
  return columnType.startsWith('tinyint(1)') || isLonger('varchar', columnType);
}

function isLonger(dataType: string, columnType: string): boolean {
  return columnType.startsWith(dataType) && parseInt(columnType.slice(dataType.length + 1)) > longestUnionVarchar;
}

/** Whether a UNION DISTINCT reads no more once it has the rows of its LIMIT. */
export function stopsUnionAtLimit({ product }: Flavor): boolean {
  return product === 'mysql';
}

/** Whether a group has rows. Where every aggregate is a COUNT, MySQL starts threads for each table, however small. */
export const hasRowsSql = 'BIT_OR(1)';

/** Whether a column that is named by its text keeps the spaces after a last word. mysql2 asks for IGNORE_SPACE. */
export function namesKeepSpaces(flavor: Flavor | undefined, ignoresSpace = true): boolean {
  return flavor?.product === 'mysql' && ignoresSpace;
}

const maxColumnNameLength = 64;

/** Whether a CTE's column that its text would give this name is called `Name_exp_<position>` instead. */
export function renamesInCte(flavor: Flavor | undefined, name: string): boolean {
  return flavor?.product === 'mariadb' && name.length > maxColumnNameLength;
}

/**
 * Whether a range is read thousands of rows ahead, whatever the LIMIT. That goes by the estimate of its rows, which only
 * a SELECT of one table that forces its index, and is a statement of its own, does without.
 */
export function readsRangesAhead({ product }: Flavor): boolean {
  return product === 'mysql';
}

/** Whether ORDER_INDEX is understood. Without it, a table is sorted whole once the LIMIT is above its number of pages. */
export function hasOrderIndexHint({ product }: Flavor): boolean {
  return product === 'mysql';
}

/** Whether the ORDER BY of an aggregate query with no GROUP BY is left unevaluated, so that it can't fail. */
export function ignoresOrderOfOneRow({ product }: Flavor): boolean {
  return product === 'mysql';
}

/** Whether a TIMESTAMP passes into a union or a stored derived table as its local time. */
export function storesLocalTimes({ product }: Flavor): boolean {
  return product === 'mysql';
}
