import mysql from 'mysql2';
import type { Flavor } from '../../../mysql/flavor.js';
import { jsonRows, literalTable } from '../../../mysql/values/literal-table.js';
import type { Input } from '../../plan/select/read-plan.js';
import type { Batch } from './batches.js';

const maxRows = 64;
const exactTypes = new Set([mysql.Types.NEWDECIMAL, mysql.Types.LONGLONG]);

/**
 * The shards' sums and counts as a derived table of literals, which spares the last step a temporary table. Undefined if
 * they are many, or not all exact numbers.
 */
export function sumsTable({ columns }: Input, { rows, fields }: Batch<Buffer>, flavor: Flavor): string | undefined {
  if (rows.length > maxRows || !fields.every(({ facts }) => exactTypes.has(facts.columnType))) return undefined;
  const typed = columns.map(({ name }, at) => ({ name, type: `DECIMAL(65, ${fields[at]?.facts.decimals})` }));
  const sql = jsonRows(
    rows,
    typed.map(({ type }) => ({ dataType: 'decimal', columnType: type, collation: null })),
  );
  return sql === undefined ? undefined : literalTable(flavor, typed, [sql], rows.length);
}
