import { invariant } from '../../errors.js';
import type { Analysis, Ref } from './analysis.js';
import { type Constraint, constraintOf } from './pruning.js';

/** For each table of a statement, the shards that can matter: rising, and never none. A broadcast table lists its copies. */
export type Routes = ReadonlyMap<Ref, readonly number[]>;

/** How one table of a statement is routed, whatever the values are. */
export interface Routing {
  readonly ref: Ref;
  /** What the statement demands of its shard key. Without one, it needs `all` its shards. */
  readonly constraint: Constraint | undefined;
  readonly all: readonly number[];
}

export function routingOf(analysis: Analysis): Routing[] {
  return analysis.refs.map((ref) => {
    const { key, nodes } = ref.table;
    const constraint = key?.exact ? constraintOf(analysis, { ref, column: key.column }) : undefined;
    return { ref, constraint, all: [...nodes.keys()] };
  });
}

export function routeOf(routes: Routes, ref: Ref): readonly [number, ...number[]] {
  const shards = routes.get(ref);
  invariant(shards?.length, 'each table of a statement has a route');
  return shards as [number, ...number[]];
}
