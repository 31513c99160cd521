import type { Flavor } from './flavor.js';

// The AVG of exact numbers shows the decimals of a quotient, but holds up to the next multiple of nine, cut off, and
// whatever takes it as an operand sees them all.

/** Whether each operator rounds its result to the decimals that it shows, as on MySQL 9.7 but not on 8.4. */
export const roundsQuotientsSql = '(SELECT /*+ SET_VAR(div_precision_increment = 4) */ 1 / 3 * 3 < 0.99995)';

/** Whether a quotient holds those digits too. */
export function quotientsHideDigits({ product, roundsQuotients }: Flavor): boolean {
  return product === 'mariadb' || !roundsQuotients;
}

/** A constant: how many decimals a division adds. */
export const addedDecimalsSql = 'GREATEST(LENGTH(1 / 1) - 2, 0)';

/** The value that AVG holds, in a type that shows 30 decimals. */
export function heldAverageSql(sum: string, count: string): string {
  const shown = `${sum} / ${count}`;
  const decimals = `LENGTH(SUBSTRING_INDEX(CONCAT(${shown}, IF(LOCATE('.', ${shown}), '', '.')), '.', -1))`;
  const held = `TRUNCATE((${sum} + 0.${'0'.repeat(30)}) / ${count}, 9 * CEIL(${decimals} / 9))`;
  return `IF(JSON_TYPE(CAST(${shown} AS JSON)) = 'DECIMAL', ${held}, ${shown})`;
}
