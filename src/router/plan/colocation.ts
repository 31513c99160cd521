import { type Node, nodeAt, type Table } from '../catalog/table.js';
import type { Analysis, Ref, Resolved } from './analysis.js';
import { leadersOf } from './leaders.js';
import { routeOf, type Routes } from './routes.js';

/** One node for each of some tables of a statement, all on one source. */
export interface Target {
  readonly source: string;
  readonly nodes: ReadonlyMap<Ref, Node>;
}

export interface ShardTarget extends Target {
  /** The anchor's shard, or its copy. */
  readonly shard: number;
}

/** Whether each row of `ref` that matters is in the same shard as the row of `anchor` that it goes with. */
export function follows(analysis: Analysis, ref: Ref, anchor: Ref): boolean {
  return ref === anchor || leadersOf(analysis, ref).includes(anchor);
}

export function shardKeyOf(ref: Ref): Resolved | undefined {
  return ref.table.key && { ref, column: ref.table.key.column };
}

/** The one place that can run the whole statement as it stands, if there is one. */
export function singleTarget(routes: Routes, preferredSource: string): Target | undefined {
  let source = preferredSource;
  for (const [{ table }, [shard = 0]] of routes) if (table.kind !== 'broadcast') source = nodeAt(table, shard).source;
  const nodes = nodesOn(source, routes.keys(), routes, () => undefined);
  return nodes && { source, nodes };
}

/**
 * Where `refs` can be joined shard by shard: the tables that go `together` with the anchor give their shard of the same
 * number, and every other must have all its rows that matter on that source. Undefined when some do not.
 */
export function shardTargets(
  { anchor, together, refs }: { anchor: Ref; together: readonly Ref[]; refs: readonly Ref[] },
  shards: readonly number[],
  routes: Routes,
): ShardTarget[] | undefined {
  const targets: ShardTarget[] = [];
  for (const shard of shards) {
    const { source } = nodeAt(anchor.table, shard);
    const nodes = nodesOn(source, refs, routes, (ref) => (together.includes(ref) ? ref.table.nodes[shard] : undefined));
    if (!nodes) return undefined;
    targets.push({ source, nodes, shard });
  }
  return targets;
}

function nodesOn(
  source: string,
  refs: Iterable<Ref>,
  routes: Routes,
  given: (ref: Ref) => Node | undefined,
): Map<Ref, Node> | undefined {
  const nodes = new Map<Ref, Node>();
  for (const ref of refs) {
    const node = given(ref) ?? wholeOn(source, ref.table, routeOf(routes, ref));
    if (node?.source !== source) return undefined;
    nodes.set(ref, node);
  }
  return nodes;
}

/** The node that holds every row of the table that matters. Of a broadcast table, it is the copy on `source`. */
function wholeOn(source: string, table: Table, route: readonly [number, ...number[]]): Node | undefined {
  if (table.kind === 'broadcast') return table.nodes.find((copy) => copy.source === source);
  return route.length === 1 ? table.nodes[route[0]] : undefined;
}
