import type { Flavor } from './flavor.js';

/** Whether one statement may open a temporary table twice. */
export function reopensTemporaryTables({ product }: Flavor): boolean {
  return product === 'mariadb';
}

/**
 * A primary key, which `sql_require_primary_key` demands even of a temporary table. It keeps rows in the order of their
 * insertion, and no star shows it. It has two columns because `_rowid` would name one.
 */
export const numberingKey = `segmint_number BIGINT AUTO_INCREMENT INVISIBLE,
  segmint_zero TINYINT NOT NULL DEFAULT 0 INVISIBLE, PRIMARY KEY (segmint_number, segmint_zero)`;

/** Whether an XA transaction may use temporary tables. */
export function hasTemporaryTablesInXa({ product }: Flavor): boolean {
  return product === 'mariadb';
}
