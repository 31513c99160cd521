import { type Tie, tiesOf } from '../../../catalog/ties.js';
import { conjuncts, findAll, unwrap } from '../../../sql/walk.js';
import { isSameColumn, type Ref } from '../../analysis.js';
import { follows, shardKeyOf, type ShardTarget, shardTargets } from '../../colocation.js';
import { routeOf, type Routes } from '../../routes.js';
import { Block } from './block.js';
import { isOptional } from './from-clause.js';

export interface Placement {
  /** Each joined row is made on the shard that holds its row of this table, which may be a view. */
  readonly anchor: Ref;
  readonly targets: readonly ShardTarget[];
}

/** A way to run a block shard by shard. */
export interface Anchoring {
  readonly anchor: Ref;
  /** The real table whose shards are visited: the anchor, or one inside it. */
  readonly lead: Ref;
  /** The real tables that give their shard of the same number. */
  readonly together: readonly Ref[];
}

/** The ways in which a block's FROM and WHERE could run shard by shard, were all other tables at hand. */
export function anchoringsOf(block: Block): Anchoring[] {
  return block.tables
    .filter((anchor) => !isOptional(anchor))
    .sort((a, b) => Number(a.table.kind === 'broadcast') - Number(b.table.kind === 'broadcast'))
    .flatMap((anchor) => anchoringsAt(block, anchor));
}

function anchoringsAt(block: Block, anchor: Ref): Anchoring[] {
  const { analysis } = block;
  const leaders = [anchor, ...keySubqueryTables(block, anchor)];
  const followers = [...analysis.refs, ...analysis.views]
    .filter((ref) => ref !== anchor && leaders.some((leader) => follows(analysis, ref, leader)))
    .flatMap((ref) => anchoringsInside(block, ref)[0]?.together ?? []);
  return anchoringsInside(block, anchor).map(({ lead, together }) => ({
    anchor,
    lead,
    together: [...together, ...followers],
  }));
}

function anchoringsInside({ analysis }: Block, ref: Ref): Anchoring[] {
  if (!ref.view) return [{ anchor: ref, lead: ref, together: [ref] }];
  const inner = Block.ofQuery(analysis, ref.view.query);
  return inner ? ref.view.leads.flatMap((lead) => anchoringsAt(inner, lead)) : [];
}

/** Undefined unless every source that the anchoring visits has the rows of `refs` that it needs. */
export function placementOf(
  { anchor, lead, together }: Anchoring,
  refs: readonly Ref[],
  routes: Routes,
  home: string,
): Placement | undefined {
  const targets = shardTargets({ anchor: lead, together, refs }, shardsToRead(lead, routes, home), routes);
  // A union of the shards' SELECTs would name each table once for every shard.
  if (targets?.[1] && refs.some(({ table }) => table.opensOnce)) return undefined;
  return targets && { anchor, targets };
}

/** Of a broadcast table one copy is enough, and the best is where the statement finishes. */
export function shardsToRead(ref: Ref, routes: Routes, home: string): readonly number[] {
  if (ref.table.kind !== 'broadcast') return routeOf(routes, ref);
  const copy = ref.table.nodes.findIndex(({ source }) => source === home);
  return [Math.max(0, copy)];
}

/** The tables `t` of conditions like `anchor.key IN (SELECT t.key FROM t ...)`, whose matches are on the same shard. */
function keySubqueryTables({ analysis, select }: Block, anchor: Ref): Ref[] {
  return conjuncts(select.where).flatMap((condition) => {
    const test = unwrap(condition);
    if (test.kind !== 'operation' || !/^(NOT )?IN$/.test(test.operator) || test.operands.length !== 2) return [];
    const [subject, list] = test.operands;
    const own = subject && analysis.resolve(unwrap(subject));
    if (own?.ref !== anchor || list?.kind !== 'subquery') return [];
    const inner = list.query.limit ? undefined : Block.ofQuery(analysis, list.query);
    const [output, second] = inner?.outputs ?? [];
    const item = output && !second ? inner?.outputTerm(output)?.column : undefined;
    if (!inner || !item) return [];
    const isTie = ([pair, more]: Tie): boolean => !more && pair?.[0] === own.column && pair[1] === item.column;
    // For NOT IN, a NULL on another shard would matter.
    const hasNulls = [own, item].some((each) => each.column.nullable && !isSameColumn(each, shardKeyOf(each.ref)));
    if (!tiesOf(anchor.table, item.ref.table).some(isTie) || (hasNulls && test.operator !== 'IN')) return [];
    const crossesRows = findAll(inner.clauses, 'query').length > 0 || !inner.staysInShardsOf(item.ref);
    return crossesRows || isOptional(item.ref) ? [] : item.ref;
  });
}
