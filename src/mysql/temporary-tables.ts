import type { Flavor } from './flavor.js';
import type { ValueType } from './values/codec.js';

/** Whether one statement may open a temporary table twice. */
export function reopensTemporaryTables({ product }: Flavor): boolean {
  return product === 'mariadb';
}

/**
 * Whether a large copy is best joined as a derived table. The server gives that the indexes that its plan needs, in memory,
 * and finds a row there three times as fast as in InnoDB. A small one it would multiply out, taking each key for ten rows.
 */
export function joinsDerivedFaster({ product }: Flavor): boolean {
  return product === 'mysql';
}

export const numberingColumn = 'segmint_number';

/**
 * A primary key, which `sql_require_primary_key` demands even of a temporary table. It keeps rows in the order of their
 * insertion, and no star shows it. It has two columns because `_rowid` would name one.
 */
export const numberingKey = `${numberingColumn} BIGINT AUTO_INCREMENT INVISIBLE,
  segmint_zero TINYINT NOT NULL DEFAULT 0 INVISIBLE, PRIMARY KEY (${numberingColumn}, segmint_zero)`;

/** Each server skips the comment that is for the other. */
export const allowsMemoryTablesSql = `(TRUE /*!50708 AND @@disabled_storage_engines NOT REGEXP '(?i)MEMORY|HEAP' */
  /*M! AND @@enforce_storage_engine IS NULL */)`;

/** Whether the MEMORY engine takes a column of this type, and has no need of much room for it. */
function fitsMemoryTable({ dataType, columnType }: ValueType): boolean {
  const length = Number(/\((\d+)/.exec(columnType)?.[1] ?? 0);
  return (
    /^((tiny|small|medium|big)?int|decimal|double|date\w*|time\w*|(var)?(char|binary)|enum)$/.test(dataType) &&
    length <= 255
  );
}

/** The `max_heap_table_size` under which copies are made. */
export const memoryTableBytes = 2 ** 24;

/** Whether so many rows are sure to fit in that, with an index on each column. */
export function fitInMemory(rows: number, types: readonly ValueType[]): boolean {
  const rowBytes = types.reduce((sum, type) => sum + bytesInRow(type) + 32, 64);
  return types.every(fitsMemoryTable) && rows * rowBytes <= memoryTableBytes / 2;
}

/** Whether an XA transaction may use temporary tables. */
export function hasTemporaryTablesInXa({ product }: Flavor): boolean {
  return product === 'mariadb';
}

export const orderingColumn = 'segmint_order';

/**
 * Two statements that make a temporary table anew, whose rows sort by `orderingColumn` as they were inserted. An
 * AUTO_INCREMENT key would change LAST_INSERT_ID(). Strict mode is less strict with other engines.
 */
export function createOrdered(name: string, definitions: readonly string[]): string {
  return `DROP TEMPORARY TABLE IF EXISTS ${name}; CREATE TEMPORARY TABLE ${name} (${definitions.join(', ')},
    ${orderingColumn} BIGINT UNSIGNED NOT NULL DEFAULT (UUID_SHORT()) PRIMARY KEY) ENGINE = InnoDB`;
}

/** What InnoDB keeps within one row, in its usual pages. */
export const maxRowBytes = 8000;

/** At least what a column counts towards that. A long value is stored apart, and leaves a pointer. */
export function bytesInRow({ columnType }: { columnType: string }): number {
  const length = Number(/^(?:var)?(?:char|binary)\((\d+)\)/.exec(columnType)?.[1] ?? 0);
  return Math.max(40, 4 * length + 2);
}
