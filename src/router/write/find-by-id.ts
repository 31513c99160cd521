import { quoteName, quoteValue } from '../../mysql/quote.js';
import { columnOf } from '../../mysql/schema.js';
import { settle } from '../../settle.js';
import { asText } from '../backend/link.js';
import type { Call } from '../execute/call.js';
import type { Analysis, Ref } from '../plan/analysis.js';
import type { Command } from '../plan/command.js';
import { constraintOf, valuesOf } from '../plan/pruning.js';

export interface IdLookup {
  /** The lookups among `shards`, one for each source; or none, when the IDs are not plain values this time. */
  commands(call: Call, shards: readonly number[]): Command[];
  run(call: Call, commands: readonly Command[]): Promise<number[]>;
}

/** For a write that names generated IDs but no shard key: finds their shards, without locks, so the others are left alone. */
export function planIdLookup(analysis: Analysis, ref: Ref): IdLookup | undefined {
  const { table } = ref;
  const column = table.kind === 'split' ? columnOf(table.schema, table.id?.column) : undefined;
  const constraint = column && column !== table.key!.column && constraintOf(analysis, { ref, column });
  if (!constraint) return undefined;
  return {
    commands(call, shards) {
      const ids = valuesOf(constraint, call.values)?.map(quoteValue).join(',');
      if (ids === undefined) return [];
      return [...new Set(shards.map((shard) => table.nodes[shard]!.source))].map((source) => {
        const here = shards.filter((shard) => table.nodes[shard]!.source === source);
        const parts = here.map((shard) => {
          const { table: name, ownRows } = table.nodes[shard]!;
          return `SELECT ${shard} FROM ${quoteName(name)} WHERE ${quoteName(column.name)} IN (${ids})${ownRows ? ` AND ${ownRows(quoteName(name))}` : ''}`;
        });
        return { source, nodes: here.map((shard) => table.nodes[shard]!), sql: parts.join(' UNION ALL ') };
      });
    },
    // A write sees the latest rows and its transaction's own. The transaction's snapshot may be older than both.
    async run(call, commands) {
      const own = commands.filter(({ source }) => call.transaction?.hasWrittenTo(source));
      const answers = await settle([
        ...commands.map((command) => call.shards.readCommitted<string[][]>(command, asText)),
        ...own.map((command) => call.read<string[][]>(command, asText)),
      ]);
      return [...new Set(answers.flatMap(([rows]) => rows.map(([shard]) => Number(shard))))].sort((a, b) => a - b);
    },
  };
}
