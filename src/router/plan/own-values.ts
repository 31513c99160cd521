import { groupBy } from '../../group-by.js';
import type { Node } from '../catalog/table.js';
import type { Expr } from '../sql/ast.js';
import type { Bound } from '../sql/bound.js';
import { constantOf } from '../sql/constant-of.js';
import { needsItsType } from '../sql/parameters-as-text.js';
import type { Edit } from '../sql/splice.js';
import { conjuncts, unwrap } from '../sql/walk.js';
import type { Analysis, Ref } from './analysis.js';
import { shardOfValue, type Routes } from './routes.js';

/**
 * Gives the edits that leave each node only its own values in `shard key IN (...)`. No row there has any of the others,
 * but each would cost a search, and in a write the lock on a gap.
 */
export function ownValues(analysis: Analysis, bound: Bound, routes: Routes): (nodes: ReadonlyMap<Ref, Node>) => Edit[] {
  // Whether a long number in quotes is compared exactly can depend on what else is in the list.
  const comparesAlone = (value: Expr): boolean => !needsItsType(constantOf(value, bound.values) ?? null);
  const lists = analysis.refs.flatMap((ref) => {
    const { key } = ref.table;
    if (!key?.exact || key.type.family === 'date' || (routes.get(ref)?.length ?? 0) < 2) return [];
    return ref.conditions.flatMap(conjuncts).flatMap((wrapped) => {
      const condition = unwrap(wrapped);
      const [subject, ...values] =
        condition.kind === 'operation' && condition.operator === 'IN' ? condition.operands : [];
      const tested = subject && analysis.resolve(unwrap(subject));
      if (tested?.ref !== ref || tested.column !== key.column || !values.every(comparesAlone)) return [];
      const byShard = groupBy(values, (value) => shardOfValue(routes, ref, value, bound.values));
      return byShard.has(undefined) ? [] : { ref, values, byShard };
    });
  });
  return (nodes) =>
    lists.flatMap(({ ref, values, byShard }) => {
      const shard = ref.table.nodes.findIndex((node) => node === nodes.get(ref));
      return shard < 0 ? [] : keeping(byShard.get(shard) ?? values.slice(0, 1), values);
    });
}

/** Cuts out what lies around the kept values, so that a `?` among them stays one. */
function keeping(kept: readonly Expr[], all: readonly Expr[]): Edit[] {
  const starts = [all[0]?.start, ...kept.map(({ end }) => end)];
  const ends = [...kept.map(({ start }) => start), all.at(-1)?.end];
  return starts.flatMap((start = 0, at) => {
    const end = ends[at] ?? start;
    return end > start ? { start, end, text: at === 0 || at === kept.length ? '' : ', ' } : [];
  });
}
