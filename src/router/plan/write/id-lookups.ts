import { groupBy } from '../../../group-by.js';
import { quoteName, quoteValue } from '../../../mysql/quote.js';
import { columnOf } from '../../../mysql/schema.js';
import { nodeAt } from '../../catalog/table.js';
import type { Constants } from '../../sql/bound.js';
import type { Analysis, Ref } from '../analysis.js';
import type { Command } from '../command.js';
import { constraintOf, valuesOf } from '../pruning.js';

/** Gives the reads that find which of `shards` hold a statement's IDs, if it names them by plain values. */
export function planIdLookups(
  analysis: Analysis,
  ref: Ref,
): ((values: Constants, shards: readonly number[]) => { lookups: Command[]; idCount: number } | undefined) | undefined {
  const { table } = ref;
  const column = table.key && columnOf(table.schema, table.id?.column);
  const constraint = column && column !== table.key?.column && constraintOf(analysis, { ref, column });
  if (!constraint) return undefined;
  return (values, shards) => {
    const ids = valuesOf(constraint, values)?.map(quoteValue);
    if (ids === undefined) return undefined;
    const select = (shard: number): string => {
      const { table: name, ownRows } = nodeAt(table, shard);
      const own = ownRows ? ` AND ${ownRows(quoteName(name))}` : '';
      return `SELECT ${shard} FROM ${quoteName(name)} WHERE ${quoteName(column.name)} IN (${ids})${own}`;
    };
    const lookups = [...groupBy(shards, (shard) => nodeAt(table, shard).source)].map(([source, here]) => ({
      source,
      nodes: here.map((shard) => nodeAt(table, shard)),
      sql: here.map(select).join(' UNION ALL '),
    }));
    return { lookups, idCount: new Set(ids).size };
  };
}
