import type { Node } from '../catalog/table.js';
import type { Analysis, Ref } from '../plan/analysis.js';
import { follows } from '../plan/pruning.js';
import type { Routes, Target } from '../plan/routes.js';

export interface ShardTarget extends Target {
  /** The anchor's shard, or its copy. */
  readonly shard: number;
}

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

  return (routes, shards) => {
    if (!possible) return undefined;
    const targets: ShardTarget[] = [];
    for (const shard of shards) {
      const { source } = anchor.table.nodes[shard]!;
      const nodes = new Map<Ref, Node>();
      for (const [ref, route] of routes) {
        const candidates = alongside.has(ref)
          ? [shard]
          : ref.table.kind === 'broadcast' || route.length === 1
            ? route
            : [];
        const node = candidates.map((each) => ref.table.nodes[each]!).find((each) => each.source === source);
        if (!node) return undefined;
        nodes.set(ref, node);
      }
      targets.push({ source, nodes, shard });
    }
    return targets;
  };
}
