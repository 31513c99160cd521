import { placedAlike } from '../../../catalog/table.js';
import { conjuncts, findAll, unwrap } from '../../../sql/walk.js';
import { isSameColumn, type Ref } from '../../analysis.js';
import { follows, shardKeyOf, type ShardTarget, shardTargets } from '../../colocation.js';
import { routeOf, type Routes } from '../../routes.js';
import { Block } from './block.js';
import { isOptional } from './from-clause.js';

export interface Placement {
  /** Each joined row is made on the shard that holds its row of this table. */
  readonly anchor: Ref;
  readonly targets: readonly ShardTarget[];
}

/** Finds how a block's FROM and WHERE, which use `refs`, can run shard by shard. */
export function planColocation(
  block: Block,
  refs: readonly Ref[],
): (routes: Routes, home: string) => Placement | undefined {
  const choices = block.tables
    .filter((anchor) => !isOptional(anchor))
    .sort((a, b) => Number(a.table.kind === 'broadcast') - Number(b.table.kind === 'broadcast'))
    .map((anchor) => {
      const listed = keySubqueryTables(block, anchor);
      const goesWith = (ref: Ref, leader: Ref): boolean => ref === leader || follows(block.analysis, ref, leader);
      return { anchor, together: refs.filter((ref) => [anchor, ...listed].some((leader) => goesWith(ref, leader))) };
    });

  return (routes, home) => {
    for (const { anchor, together } of choices) {
      const targets = shardTargets({ anchor, together, refs }, shardsToRead(anchor, routes, home), routes);
      if (targets) return { anchor, targets };
    }
    return undefined;
  };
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
    if (!subject || list?.kind !== 'subquery' || !isSameColumn(analysis.resolve(unwrap(subject)), shardKeyOf(anchor)))
      return [];
    const inner = list.query.limit ? undefined : Block.ofQuery(analysis, list.query);
    const [output, second] = inner?.outputs ?? [];
    const item = output && !second ? inner?.outputTerm(output)?.column : undefined;
    if (!inner || !item || !isSameColumn(item, shardKeyOf(item.ref)) || !placedAlike(item.ref.table, anchor.table))
      return [];
    const crossesRows =
      inner.windowed || findAll(inner.clauses, 'query').length > 0 || (inner.grouped && !inner.groupsByKeyOf(item.ref));
    return crossesRows || isOptional(item.ref) ? [] : item.ref;
  });
}
