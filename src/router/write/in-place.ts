import type { Analysis, Ref } from '../plan/analysis.js';
import { follows, type ShardTarget, shardTargets } from '../plan/colocation.js';
import type { Routes } from '../plan/routes.js';

/**
 * Prepares to run a statement once for each shard, or copy, of `anchor`. That is exact when every other table has
 * all the rows that matter beside it. The function gives undefined when they do not.
 */
export function planInPlace(
  analysis: Analysis,
  anchor: Ref,
  written: readonly Ref[],
): (routes: Routes, shards: readonly number[]) => ShardTarget[] | undefined {
  const alongside = new Set(analysis.refs.filter((ref) => ref === anchor || follows(analysis, ref, anchor)));
  // Any other table is read again for each shard, so the statement must not be changing it, even by a cascade.
  const copiesOnly = anchor.table.kind === 'broadcast';
  const steady = ({ table }: Ref): boolean =>
    copiesOnly
      ? table.kind === 'broadcast'
      : written.every((ref) => ref.table !== table) && !(table.kind === 'split' && table.schema?.foreignKeys.length);
  const possible =
    written.every((ref) => alongside.has(ref)) && analysis.refs.every((ref) => alongside.has(ref) || steady(ref));

  const joined = { anchor, together: [...alongside], refs: analysis.refs };
  return (routes, shards) => (possible ? shardTargets(joined, shards, routes) : undefined);
}
