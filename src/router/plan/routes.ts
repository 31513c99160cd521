import { invariant } from '../../errors.js';
import { isChild } from '../catalog/family.js';
import type { Key } from '../catalog/placement.js';
import type { ShardKey } from '../catalog/shard-key.js';
import { signpostOf } from '../catalog/signpost.js';
import type { Table } from '../catalog/table.js';
import type { Expr } from '../sql/ast.js';
import type { Constants } from '../sql/bound.js';
import type { Analysis, Ref } from './analysis.js';
import { leadersOf } from './leaders.js';
import { type Constraint, constraintOf, matchedKey } from './pruning.js';

/** For each table of a statement, the shards that can matter: rising, and never none. A broadcast table lists its copies. */
export interface Routes extends ReadonlyMap<Ref, readonly number[]> {
  /** For a table whose key is weighed, the shard of each value that the statement lists. */
  readonly homes?: ReadonlyMap<Ref, ReadonlyMap<Expr, number | undefined>>;
}

/** How one table of a statement is routed, whatever the values are. */
export interface Routing {
  readonly ref: Ref;
  /** What the statement demands of its shard key. Without one, it needs `all` its shards. */
  readonly constraint: Constraint | undefined;
  /** What places those values. For a child whose link repeats an ancestor's shard key, it is that. */
  readonly key: ShardKey | undefined;
  readonly all: readonly number[];
  /** Set in a statement with a child: the tables whose shards are the only ones that matter for this one too. */
  readonly leaders: readonly Ref[] | undefined;
}

export function routingOf(analysis: Analysis, listed: ReadonlyMap<string, Table> = new Map()): Routing[] {
  const hasChild = analysis.refs.some(({ table }) => table.link);
  return analysis.refs.map((ref) => {
    const { table } = ref;
    const signpost = isChild(table) ? signpostOf(listed, table) : undefined;
    const repeated = signpost?.isSure && !signpost.key ? signpost.columns[0] : undefined;
    const key = repeated ? signpost?.ancestor.key : table.key;
    const constraint = key?.exact ? constraintOf(analysis, { ref, column: repeated ?? key.column }) : undefined;
    return {
      ref,
      constraint,
      key,
      all: [...table.nodes.keys()],
      leaders: hasChild ? leadersOf(analysis, ref).filter(({ view }) => !view) : undefined,
    };
  });
}

/** Leaves to each table the shards that its leaders have too. */
export function withLeaders(routing: readonly Routing[], routes: Map<Ref, readonly number[]>): Routes {
  if (!routing[0]?.leaders) return routes;
  const given = new Map(routes);
  for (const { ref, leaders = [] } of routing) {
    const own = routeOf(given, ref);
    const shared = own.filter((shard) => leaders.every((leader) => routeOf(given, leader).includes(shard)));
    routes.set(ref, shared.length > 0 ? shared : [own[0]]);
  }
  return routes;
}

/** The shards of the values in each list that a weighed key must be among. */
export type WeighedLists = ReadonlyMap<Constraint, number[]>;

/** The shards that a call's values lead to. A weighed key's list that is not among `weighed` prunes nothing. */
export function routesFor(routing: readonly Routing[], values: Constants, weighed?: WeighedLists): Routes {
  const shardsFor = (constraint: Constraint, key: ShardKey): number[] | undefined => {
    if (constraint.kind === 'values') {
      const shards = key.isWeighed
        ? weighed?.get(constraint)
        : keysIn(constraint.values, key, values)?.map((each) => key.shardOf(each));
      return shards && distinct(shards);
    }
    const known = constraint.parts.map((part) => shardsFor(part, key)).filter((part) => part !== undefined);
    if (constraint.kind === 'or') return known.length < constraint.parts.length ? undefined : distinct(known.flat());
    return known[0]?.filter((shard) => known.every((part) => part.includes(shard)));
  };
  const routes = new Map<Ref, readonly number[]>();
  for (const { ref, constraint, key, all } of routing) {
    const shards = constraint && key && shardsFor(constraint, key);
    // When no row can match, any one shard gives the right empty answer.
    routes.set(ref, !shards ? all : shards.length > 0 ? shards : [0]);
  }
  return withLeaders(routing, routes);
}

/** Undefined if only MySQL can tell what one of them equals. */
export function keysIn(list: readonly Expr[], { type }: ShardKey, values: Constants): Key[] | undefined {
  const keys: Key[] = [];
  for (const expr of list) {
    // NULL can't prune: `<=> NULL` matches the rows that an outer join makes up.
    const key = matchedKey(type, expr, values);
    if (key === undefined) return undefined;
    keys.push(key);
  }
  return keys;
}

/** Where the rows are whose shard key equals a value that the statement lists. Undefined if only MySQL can tell. */
export function shardOfValue(routes: Routes, ref: Ref, value: Expr, constants: Constants): number | undefined {
  const { key } = ref.table;
  if (!key || key.isWeighed) return routes.homes?.get(ref)?.get(value);
  const matched = matchedKey(key.type, value, constants);
  return matched === undefined ? undefined : key.shardOf(matched);
}

function distinct(shards: number[]): number[] {
  return shards.length === 1 ? shards : [...new Set(shards)].sort((a, b) => a - b);
}

export function routeOf(routes: Routes, ref: Ref): readonly [number, ...number[]] {
  const shards = routes.get(ref);
  invariant(shards?.length, 'each table of a statement has a route');
  return shards as [number, ...number[]];
}
