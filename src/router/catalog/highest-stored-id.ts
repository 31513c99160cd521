import type { Database } from '../../mysql/database.js';
import { quoteName } from '../../mysql/quote.js';
import { columnOf } from '../../mysql/schema.js';
import { keyTypeOf } from './key-type.js';
import type { Table } from './table.js';

/** The highest ID in any of the table's shards. */
export async function highestStoredId(
  sources: { get(name: string): Database },
  table: Table,
  atMost?: bigint,
): Promise<bigint | undefined> {
  const column = columnOf(table.schema, table.id!.column)!;
  const value =
    keyTypeOf(column)?.family === 'integer' ? quoteName(column.name) : `CAST(${quoteName(column.name)} AS UNSIGNED)`;
  const where = atMost === undefined ? '' : ` WHERE ${value} <= ${atMost}`;
  let highest: bigint | undefined;
  for (const source of new Set(table.nodes.map((node) => node.source))) {
    const parts = table.nodes
      .filter((node) => node.source === source)
      .map((node) => `SELECT MAX(${value}) AS id FROM ${quoteName(node.table)}${where}`);
    for (const { id } of await sources.get(source).control<{ id: string | null }[]>(parts.join(' UNION ALL '))) {
      if (id !== null && (highest === undefined || BigInt(id) > highest)) highest = BigInt(id);
    }
  }
  return highest;
}
