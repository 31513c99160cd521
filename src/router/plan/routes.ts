import type { Key } from '../catalog/placement.js';
import type { ShardKey } from '../catalog/shard-key.js';
import type { Node } from '../catalog/table.js';
import type { Value } from '../sql/ast.js';
import type { Analysis, Ref } from './analysis.js';
import { type Constraint, constraintOf, matchedKey } from './pruning.js';

/** For each table of a statement, the shards that can matter: rising, and never none. A broadcast table lists its copies. */
export type Routes = ReadonlyMap<Ref, readonly number[]>;

/** One node for each table of a statement, all on one source. */
export interface Target {
  readonly source: string;
  readonly nodes: ReadonlyMap<Ref, Node>;
}

/** Prepares what does not depend on the parameters, and gives the function that does the rest. */
export function planRoutes(analysis: Analysis): (values: readonly Value[]) => Promise<Routes> {
  const prepared = analysis.refs.map((ref) => {
    const { key, nodes } = ref.table;
    const constraint = key?.exact ? constraintOf(analysis, { ref, column: key.column }) : undefined;
    return { ref, constraint, all: nodes.map((_, shard) => shard) };
  });
  return async (values) => {
    const routes = new Map<Ref, readonly number[]>();
    for (const { ref, constraint, all } of prepared) {
      const shards = constraint && (await shardsFor(constraint, ref.table.key!, values));
      // When no row can match, any one shard gives the right empty answer.
      routes.set(ref, !shards ? all : shards.length > 0 ? shards : [0]);
    }
    return routes;
  };
}

async function shardsFor(
  constraint: Constraint,
  key: ShardKey,
  values: readonly Value[],
): Promise<number[] | undefined> {
  if (constraint.kind === 'values') {
    const keys: Key[] = [];
    for (const expr of constraint.values) {
      // NULL can't prune: `<=> NULL` matches the rows that an outer join makes up.
      const read = matchedKey(key.type, expr, values);
      if (read === undefined) return undefined;
      keys.push(read);
    }
    return distinct(await key.shardsOf(keys));
  }
  const parts = await Promise.all(constraint.parts.map((part) => shardsFor(part, key, values)));
  const known = parts.filter((part) => part !== undefined);
  if (constraint.kind === 'or') return known.length < parts.length ? undefined : distinct(known.flat());
  return known[0]?.filter((shard) => known.every((part) => part.includes(shard)));
}

function distinct(shards: number[]): number[] {
  return shards.length === 1 ? shards : [...new Set(shards)].sort((a, b) => a - b);
}

/** The one place that can run the whole statement as it stands, if there is one. */
export function singleTarget(routes: Routes, preferredSource: string): Target | undefined {
  const nodes = new Map<Ref, Node>();
  let source: string | undefined;
  for (const [ref, shards] of routes) {
    if (ref.table.kind === 'broadcast') continue;
    const node = ref.table.nodes[shards[0]!]!;
    if (shards.length > 1 || node.source !== (source ??= node.source)) return undefined;
    nodes.set(ref, node);
  }
  source ??= preferredSource;
  for (const ref of nodes.size < routes.size ? routes.keys() : []) {
    const node = nodes.get(ref) ?? ref.table.nodes.find((copy) => copy.source === source);
    if (!node) return undefined;
    nodes.set(ref, node);
  }
  return { source, nodes };
}
