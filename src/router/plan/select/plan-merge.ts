import { inserting, replacing } from '../../sql/splice.js';
import { endOfName } from '../item-name.js';
import { slotText } from '../slots.js';
import { hiddenPrefix, type MergeRead, type ReadOptions, type Slot } from './read-plan.js';
import { boundsOf } from './split/reduction.js';
import { type Branch, bySource, canInline, inline, losesDates } from './split/relation.js';
import type { Split } from './split/splitter.js';
import { placeOf, staysInPlace, stepOf } from './step.js';

/** So few rows need no lower limit to keep memory bounded. */
const fewRows = 1000;

/** Undefined unless each row of the result comes from one shard, in an order that Node can follow. */
export function planMerge(split: Split, { use, apart }: ReadOptions): MergeRead | undefined {
  const { bound, splitter, top, relations, care } = split;
  const [relation, other] = relations;
  if (!top?.mergeTerms || !relation || other || apart || use === 'store') return undefined;
  const { mergeTerms: terms, block } = top;
  const { statement } = splitter.prepared;
  const { root } = statement;
  const bounds = boundsOf(bound, root.limit);
  if (!bounds || losesDates(relation, care) || (use !== 'stream' && staysInPlace(relation, split))) return undefined;

  const sources = bySource(relation.branches);
  const apartFromEachOther = (branches: readonly Branch[]): Branch[][] => branches.map((branch) => [branch]);
  const unites = (branches: Branch[]): boolean => canInline(relation, branches, care) && !relation.locks;
  // A stream has one connection to each source. In no order it goes shard by shard, so that no server holds rows first.
  if (use === 'stream' && terms.length > 0 && !sources.every(unites)) return undefined;
  const parts =
    use === 'stream' && terms.length === 0
      ? apartFromEachOther(relation.branches)
      : sources.flatMap((branches) => (unites(branches) ? [branches] : apartFromEachOther(branches)));

  const { start, end = Infinity } = bounds;
  const limit = end <= fewRows ? ` LIMIT ${end} ` : slotText<Slot>({ slot: 'limit', count: bounds.end });
  const limitEdit = root.limit ? replacing(root.limit, limit) : inserting(root.lock?.start ?? root.end, limit);
  const itemsEnd = endOfName(statement, block.lastItem);
  const steps = parts.map((branches) => {
    const edits = relation.edits(inline(relation, branches));
    const hidden = terms.map(({ term, order }, at) => {
      const sql = term.column ? top.outerSql(term.column) : bound.text(term.expr, edits);
      return `, ${order.sql(sql)} AS ${hiddenPrefix}key_${at} `;
    });
    const sent = splitter.rest(bound, () => [...edits, inserting(itemsEnd, hidden.join('')), limitEdit]);
    return stepOf(split, { ...placeOf(branches), ...sent }, [relation], [relation]);
  });
  const keys = terms.map(({ term, type }) => ({ type, descending: term.descending }));
  return { kind: 'merge', steps, width: block.outputs.length, keys, start, end, locks: relation.locks };
}
