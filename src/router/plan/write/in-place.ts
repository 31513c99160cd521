import type { Change } from '../../sql/ast.js';
import { callsAny, volatileFunctions } from '../../sql/functions.js';
import { findAll } from '../../sql/walk.js';
import type { Ref } from '../analysis.js';
import { follows, type ShardTarget, shardTargets } from '../colocation.js';
import type { Prepared } from '../prepared.js';
import type { Routes } from '../routes.js';
import { mayDiffer } from './copies.js';

/**
 * Prepares to run a statement once for each shard, or copy, of `anchor`. That is exact when every other table has
 * all the rows that matter beside it. The function gives undefined when they do not.
 */
export function planInPlace(
  { statement: { root }, analysis }: Prepared<Change>,
  anchor: Ref,
  written: readonly Ref[],
): (routes: Routes, shards: readonly number[]) => ShardTarget[] | undefined {
  const together = analysis.refs.filter((ref) => follows(analysis, ref, anchor));
  // Any other table is read again for each shard, so the statement must not be changing it, even by a cascade.
  const copiesOnly = anchor.table.kind === 'broadcast';
  const steady = ({ table }: Ref): boolean =>
    copiesOnly
      ? table.kind === 'broadcast'
      : written.every((ref) => ref.table !== table) && !(table.kind === 'split' && table.schema?.foreignKeys.length);
  // A join may pair a row with any of its matches, and each copy could choose another.
  const copiesMayDiffer = copiesOnly && (root.from.kind === 'join' || mayDiffer(root));
  // A derived table is worked out once, and each shard would draw other values for it.
  const drawsOnce = callsAny([root.with, findAll(root, 'derived')], volatileFunctions);
  const possible =
    !copiesMayDiffer &&
    !drawsOnce &&
    written.every((ref) => together.includes(ref)) &&
    analysis.refs.every((ref) => together.includes(ref) || steady(ref));
  const joined = { anchor, together, refs: analysis.refs };
  return (routes, shards) => (possible ? shardTargets(joined, shards, routes) : undefined);
}
