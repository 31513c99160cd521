import { readsRangesAhead } from '../../../mysql/select-habits.js';
import { type Edit, inserting, replacing } from '../../sql/splice.js';
import { endOfName } from '../item-name.js';
import { slotText } from '../slots.js';
import { hiddenPrefix, type MergeRead, type ReadOptions, type Slot } from './read-plan.js';
import { type Block, type Term, termSql } from './split/block.js';
import { boundsOf, untilUnique } from './split/reduction.js';
import {
  type Branch,
  bySource,
  canShowInline,
  columnSql,
  inline,
  losesDates,
  type Relation,
} from './split/relation.js';
import type { Split } from './split/splitter.js';
import { placeOf, staysInPlace, stepOf } from './step.js';

/** So few rows need no lower limit to keep memory bounded. */
const fewRows = 1000;
const branchColumn = `${hiddenPrefix}branch`;

/** Undefined unless each row of the result comes from one shard, in an order that Node can follow. */
export function planMerge(split: Split, { use, apart, rowsPerBranch }: ReadOptions): MergeRead | undefined {
  const { bound, splitter, top, relations, care } = split;
  const [relation, other] = relations;
  if (!top?.mergeTerms || !relation || other || apart || use === 'store') return undefined;
  const { mergeTerms: terms, block } = top;
  const { statement } = splitter.prepared;
  const { root } = statement;
  const bounds = boundsOf(bound, root.limit);
  if (!bounds || (relation.byKey && losesDates(relation, care))) return undefined;
  const isQuickerApart = use !== 'stream' && !relation.byKey && (block.windowed || seeksForcedIndex(split, relation));
  if (use !== 'stream' && !rowsPerBranch && !isQuickerApart && staysInPlace(relation, split)) return undefined;

  const sources = bySource(relation.branches);
  const apartFromEachOther = (branches: readonly Branch[]): Branch[][] => branches.map((branch) => [branch]);
  const unites = (branches: Branch[]): boolean => canShowInline(relation, branches, care) && !relation.locks;
  // A stream has one connection to each source. In no order it goes shard by shard, so that no server holds rows first.
  if (use === 'stream' && terms.length > 0 && !sources.every(unites)) return undefined;
  const parts =
    isQuickerApart || (use === 'stream' && terms.length === 0)
      ? apartFromEachOther(relation.branches)
      : sources.flatMap((branches) => (unites(branches) ? [branches] : apartFromEachOther(branches)));

  const { start, end = Infinity } = bounds;
  const limit = end <= fewRows ? ` LIMIT ${end} ` : slotText<Slot>({ slot: 'limit', count: bounds.end });
  const limitEdit = (text = limit): Edit =>
    root.limit ? replacing(root.limit, text) : inserting(root.lock?.start ?? root.end, text);
  const numberItem = (branch: Branch): string =>
    rowsPerBranch ? `, ${relation.branches.indexOf(branch)} AS ${branchColumn} ` : '';
  const itemsEnd = endOfName(statement, block.lastItem);
  const hiddenItems = (first: string, sqlOf: (term: Term) => string): Edit => {
    const items = terms.map(({ term, order }, at) => `, ${order.sql(sqlOf(term))} AS ${hiddenPrefix}key_${at} `);
    return inserting(itemsEnd, first + items.join(''));
  };
  const steps = parts.map((branches) => {
    const [only, second] = branches;
    if (only && !second && !relation.byKey) {
      const own = hiddenItems(numberItem(only), (term) =>
        termSql(bound, term, splitter.prepared.rewriter.edits(bound, only.nodes)),
      );
      const order = [...block.storedOrderEdits(columnSql), ...shortOrderEdits(block)];
      const cut = limitEdit(rowsPerBranch ? ` LIMIT ${rowsPerBranch} ` : limit);
      const edits = [...block.starEdits(columnSql), own, ...(only.narrowing ?? []), ...order, cut];
      const sent = splitter.rest(bound, () => edits, only.nodes);
      return stepOf(split, { ...placeOf(branches), ...sent }, [relation]);
    }
    const numbered = (branch: Branch): Branch => ({
      ...branch,
      select: (list) => branch.select(list + numberItem(branch)),
    });
    const edits = relation.edits(inline(relation, rowsPerBranch ? branches.map(numbered) : branches));
    const own = hiddenItems(rowsPerBranch ? `, ${branchColumn} ` : '', (term) =>
      term.column ? top.outerSql(term.column) : bound.text(term.expr, edits),
    );
    const sent = splitter.rest(bound, () => [...edits, own, limitEdit()]);
    return stepOf(split, { ...placeOf(branches), ...sent }, [relation], [relation]);
  });
  const keys = terms.map(({ term, type }) => ({ type, descending: term.descending }));
  const width = block.outputs.length + (rowsPerBranch ? 1 : 0);
  return { kind: 'merge', steps, width, keys, start, end, locks: relation.locks };
}

/** Cuts off the terms of a block's ORDER BY that decide nothing within one shard. */
function shortOrderEdits(block: Block): Edit[] {
  const { order = [], query } = block;
  const written = block.isPlain && query?.orderBy.length === order.length ? query.orderBy : [];
  const [lastNeeded, last] = [written[untilUnique(block, order).length - 1], written.at(-1)];
  return lastNeeded && last && lastNeeded !== last ? [replacing({ start: lastNeeded.end, end: last.end }, ' ')] : [];
}

/** Whether each shard reads a few rows from the start of a range, which a union would slow down. */
function seeksForcedIndex({ splitter, top }: Split, { limited }: Relation): boolean {
  const [ref, joined] = top?.block.tables ?? [];
  const isForced = ref?.node.hints !== undefined && !joined && top?.block.select.where !== undefined;
  return isForced && limited === true && readsRangesAhead(splitter.prepared.flavor);
}
