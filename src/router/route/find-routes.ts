import type { Key } from '../catalog/placement.js';
import type { ShardKey } from '../catalog/shard-key.js';
import type { Ref } from '../plan/analysis.js';
import { type Constraint, matchedKey } from '../plan/pruning.js';
import type { Routes, Routing } from '../plan/routes.js';
import type { Constants } from '../sql/bound.js';

/** The shards that a call's values lead to. Placing text under a collation may take a question to the first source. */
export async function findRoutes(routing: readonly Routing[], values: Constants): Promise<Routes> {
  const routes = new Map<Ref, readonly number[]>();
  for (const { ref, constraint, all } of routing) {
    const shards = constraint && ref.table.key && (await shardsFor(constraint, ref.table.key, values));
    // When no row can match, any one shard gives the right empty answer.
    routes.set(ref, !shards ? all : shards.length > 0 ? shards : [0]);
  }
  return routes;
}

async function shardsFor(constraint: Constraint, key: ShardKey, values: Constants): Promise<number[] | undefined> {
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
