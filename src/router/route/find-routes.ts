import type { ShardKey } from '../catalog/shard-key.js';
import type { Constraint } from '../plan/pruning.js';
import { keysIn, type Routes, routesFor, type Routing } from '../plan/routes.js';
import type { Constants } from '../sql/bound.js';

/** The shards that a call's values lead to. Placing text under a collation may take a question to the first source. */
export async function findRoutes(routing: readonly Routing[], values: Constants): Promise<Routes> {
  const weighed = new Map<Constraint, number[]>();
  const weigh = async (constraint: Constraint, key: ShardKey): Promise<unknown> => {
    if (constraint.kind !== 'values') return Promise.all(constraint.parts.map((part) => weigh(part, key)));
    const keys = keysIn(constraint.values, key, values);
    return keys && weighed.set(constraint, await key.shardsOf(keys));
  };
  for (const { ref, constraint } of routing)
    if (constraint && ref.table.key?.isWeighed) await weigh(constraint, ref.table.key);
  return routesFor(routing, values, weighed);
}
