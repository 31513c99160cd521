import { groupBy } from '../../../group-by.js';
import { quoteName, quoteValue } from '../../../mysql/quote.js';
import { columnOf } from '../../../mysql/schema.js';
import { nodeAt } from '../../catalog/table.js';
import type { Constants } from '../../sql/bound.js';
import type { Analysis, Ref } from '../analysis.js';
import type { Command } from '../command.js';
import { constraintOf, valuesOf } from '../pruning.js';

/** Reads that find the rows with a statement's IDs, one for each source. */
export interface IdLookups {
  readonly lookups: readonly Command[];
  /** How many IDs the statement names. */
  readonly idCount: number;
}

/** If a statement names IDs by plain values, gives the reads of each row's shard, or of its shard key. */
export function planIdLookups(
  analysis: Analysis,
  ref: Ref,
): ((values: Constants, shards: readonly number[], item: 'shard' | 'key') => IdLookups | undefined) | undefined {
  const { table } = ref;
  const column = table.key && columnOf(table.schema, table.id?.column);
  const constraint = column && column !== table.key?.column && constraintOf(analysis, { ref, column });
  if (!constraint || !table.key) return undefined;
  const key = quoteName(table.key.column.name);
  const keyText = table.key.type.family === 'binary' ? `HEX(${key})` : key;
  return (values, shards, item) => {
    const ids = valuesOf(constraint, values)?.map(quoteValue);
    if (ids === undefined) return undefined;
    const select = (shard: number): string => {
      const { table: name, ownRows } = nodeAt(table, shard);
      const own = ownRows ? ` AND ${ownRows(quoteName(name))}` : '';
      return `SELECT ${item === 'key' ? keyText : shard} FROM ${quoteName(name)} WHERE ${quoteName(column.name)} IN (${ids})${own}`;
    };
    const lookups = [...groupBy(shards, (shard) => nodeAt(table, shard).source)].map(([source, here]) => ({
      source,
      nodes: here.map((shard) => nodeAt(table, shard)),
      sql: here.map(select).join(' UNION ALL '),
    }));
    return { lookups, idCount: new Set(ids).size };
  };
}
