import type { ShardKey } from '../catalog/shard-key.js';
import type { Ref } from '../plan/analysis.js';
import type { Constraint } from '../plan/pruning.js';
import { keysIn, type Routes, routesFor, type Routing } from '../plan/routes.js';
import type { Expr } from '../sql/ast.js';
import type { Constants } from '../sql/bound.js';

/** The shards that a call's values lead to. Placing text under a collation may take a question to the first source. */
export async function findRoutes(routing: readonly Routing[], values: Constants): Promise<Routes> {
  const weighed = new Map<Constraint, number[]>();
  const homes = new Map<Ref, Map<Expr, number | undefined>>();
  const weigh = async (constraint: Constraint, key: ShardKey, own: Map<Expr, number | undefined>): Promise<unknown> => {
    if (constraint.kind !== 'values') return Promise.all(constraint.parts.map((part) => weigh(part, key, own)));
    const keys = keysIn(constraint.values, key, values);
    const shards = keys && (await key.shardsOf(keys));
    for (const [at, expr] of constraint.values.entries()) own.set(expr, shards?.[at]);
    return shards && weighed.set(constraint, shards);
  };
  for (const { ref, constraint, key } of routing) {
    const own = new Map<Expr, number | undefined>();
    if (constraint && key?.isWeighed) await weigh(constraint, key, own);
    homes.set(ref, own);
  }
  return Object.assign(routesFor(routing, values, weighed), { homes });
}
