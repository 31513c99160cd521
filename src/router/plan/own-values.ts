import { groupBy } from '../../group-by.js';
import { remembered } from '../../remembered.js';
import type { Node } from '../catalog/table.js';
import type { Dml, Expr, Span } from '../sql/ast.js';
import type { Bound } from '../sql/bound.js';
import { constantOf } from '../sql/constant-of.js';
import { needsItsType } from '../sql/parameters-as-text.js';
import type { Edit } from '../sql/splice.js';
import { conjuncts, findAll, isInside, unwrap } from '../sql/walk.js';
import { type Analysis, isSameColumn, type Ref } from './analysis.js';
import { follows } from './colocation.js';
import { demand } from './pruning.js';
import { shardOfValue, type Routes } from './routes.js';

/** Alternatives that each allow one value of the shard key. */
interface Choice {
  readonly items: readonly Expr[];
  readonly keys: readonly Expr[];
  /** What stands between two items, and what may stand at either end. */
  readonly between: string;
  readonly beside: string;
}

/**
 * Gives the edits that leave each node only its own values in `shard key IN (...)`, or its own sides of an OR. No row there
 * has any of the others, but each would cost a search, and in a write the lock on a gap.
 */
export function ownValues(analysis: Analysis, bound: Bound, routes: Routes): (nodes: ReadonlyMap<Ref, Node>) => Edit[] {
  const lists = listsOf(analysis, bound, routes);
  return (nodes) =>
    lists.flatMap(({ ref, choice, byShard }) => {
      const shard = ref.table.nodes.findIndex((node) => node === nodes.get(ref));
      return shard < 0 ? [] : keeping(byShard.get(shard) ?? choice.items.slice(0, 1), choice);
    });
}

/** The lists of which, under any plan, a shard is sent only its own values. */
export function dividedLists(analysis: Analysis, bound: Bound<Dml>, routes: Routes): Span[] {
  const { root } = bound.statement;
  const top = root.kind === 'insert' ? root.query?.body : root.kind === 'query' ? root.body : root;
  const where = top && 'where' in top ? top.where : undefined;
  // Otherwise its table may be sent to the shards of another, each of which then tests the whole list.
  const leadsAll = (ref: Ref): boolean =>
    analysis.refs.every(
      (other) =>
        other.table.kind === 'broadcast' ||
        (root.kind === 'insert' && other.node === root.table) ||
        follows(analysis, other, ref),
    );
  return listsOf(analysis, bound, routes).flatMap(({ ref, choice: { keys, items } }) => {
    const list = { start: items[0]?.start ?? 0, end: items.at(-1)?.end ?? 0 };
    // Of rows, or of the sides of an OR, some plans send a part to every shard.
    return keys[0] === items[0] && ref.owner === top && isInside(list, where) && leadsAll(ref) ? list : [];
  });
}

function listsOf(
  analysis: Analysis,
  bound: Bound,
  routes: Routes,
): { ref: Ref; choice: Choice; byShard: ReadonlyMap<number | undefined, readonly Expr[]> }[] {
  // Whether a long number in quotes is compared exactly can depend on what else is in the list.
  const comparesAlone = (value: Expr): boolean => !needsItsType(constantOf(value, bound.values) ?? null);
  return choicesOf(analysis).flatMap(({ ref, choice }) => {
    if ((routes.get(ref)?.length ?? 0) < 2 || !choice.keys.every(comparesAlone)) return [];
    const shards = choice.keys.map((value) => shardOfValue(routes, ref, value, bound.values));
    let at = 0;
    return shards.includes(undefined) ? [] : { ref, choice, byShard: groupBy(choice.items, () => shards[at++]) };
  });
}

const choicesOf = remembered((analysis: Analysis) =>
  analysis.refs.flatMap((ref) => {
    const { key } = ref.table;
    if (!key?.exact || key.type.family === 'date') return [];
    const isKey = (expr: Expr): boolean => isSameColumn(analysis.resolve(expr), { ref, column: key.column });
    const choices = ref.conditions.flatMap(conjuncts).flatMap((condition) => choiceIn(unwrap(condition), isKey) ?? []);
    return choices.map((choice) => ({ ref, choice }));
  }),
);

function choiceIn(condition: Expr, isKey: (expr: Expr) => boolean): Choice | undefined {
  if (condition.kind !== 'operation') return undefined;
  const { operator, operands } = condition;
  const keysIn = (expr: Expr): readonly Expr[] => {
    const demanded = demand(expr, isKey);
    return demanded?.kind === 'values' ? demanded.values : [];
  };
  if (operator !== 'IN' && operator !== 'OR') return undefined;
  const choice =
    operator === 'IN'
      ? { items: operands.slice(1), keys: keysIn(condition), between: ', ', beside: '' }
      : {
          items: operands,
          keys: operands.map(keysIn).flatMap((keys) => (keys.length === 1 ? keys : [])),
          between: ' OR ',
          beside: ' ',
        };
  // A subquery has edits of its own.
  return choice.keys.length === choice.items.length && findAll(condition, 'query').length === 0 ? choice : undefined;
}

/** Cuts out what lies around the kept items, so that a `?` among them stays one. */
function keeping(kept: readonly Expr[], { items, between, beside }: Choice): Edit[] {
  const starts = [items[0]?.start, ...kept.map(({ end }) => end)];
  const ends = [...kept.map(({ start }) => start), items.at(-1)?.end];
  return starts.flatMap((start = 0, at) => {
    const end = ends[at] ?? start;
    return end > start ? { start, end, text: at === 0 || at === kept.length ? beside : between } : [];
  });
}
