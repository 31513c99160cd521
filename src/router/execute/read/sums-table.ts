import mysql from 'mysql2';
import { textsOf } from '../../../mysql/protocol/rows.js';
import { quoteName } from '../../../mysql/quote.js';
import type { Input } from '../../plan/select/read-plan.js';
import type { Batch } from './batches.js';

const maxRows = 64;
const exactTypes = new Set([mysql.Types.NEWDECIMAL, mysql.Types.LONGLONG]);

/**
 * The shards' sums and counts as a derived table of literals, which spares the last step a temporary table. Undefined if
 * they are many, or not all exact numbers.
 */
export function sumsTable({ columns }: Input, { rows, fields }: Batch<Buffer>): string | undefined {
  if (rows.length > maxRows || !fields.every(({ facts }) => exactTypes.has(facts.columnType))) return undefined;
  const select = (values: readonly (string | null)[]): string => {
    const items = columns.map(
      ({ name }, at) =>
        `CAST(${values[at] ?? 'NULL'} AS DECIMAL(65, ${fields[at]?.facts.decimals})) AS ${quoteName(name)}`,
    );
    return `SELECT ${items.join(', ')}`;
  };
  // The first gives the columns even if no shard has a row.
  return `(${[`${select([])} FROM DUAL WHERE FALSE`, ...rows.map((row) => select(textsOf(row)))].join(' UNION ALL ')})`;
}
