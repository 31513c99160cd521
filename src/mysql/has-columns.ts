import type { Database } from './database.js';
import { collationOf } from './definitions.js';
import { quoteValue } from './quote.js';
import { type ColumnSchema, typeOf } from './schema.js';
import { exactType } from './unprintable.js';

type Row = Record<'name' | 'dataType' | 'columnType', string> & Record<'collation_' | 'expression_', string | null>;

/** Whether a physical table has just these columns, in any order. Far quicker than `readSchema`. */
export async function hasColumns(source: Database, table: string, columns: readonly ColumnSchema[]): Promise<boolean> {
  const rows = await source.control<Row[]>(`SELECT column_name AS name, data_type AS dataType,
      column_type AS columnType, collation_name AS collation_, generation_expression AS expression_
    FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = ${quoteValue(table)}`);
  for (const row of rows) {
    const known = columns.find(({ name }) => name === row.name);
    const columnType = await exactType(source, table, row.name, row.columnType);
    const type = typeOf({ columnType, collation: collationOf(row.dataType, row.collation_) });
    if (!known || typeOf(known) !== type || known.generated !== Boolean(row.expression_)) return false;
  }
  return rows.length === columns.length;
}
