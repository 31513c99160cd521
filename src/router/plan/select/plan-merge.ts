import { readsRangesAhead } from '../../../mysql/select-habits.js';
import { type Edit, inserting, replacing } from '../../sql/splice.js';
import { endOfName } from '../item-name.js';
import { slotText } from '../slots.js';
import { hiddenPrefix, type MergeRead, type ReadOptions, type Slot } from './read-plan.js';
import { type Block, type Term, termSql } from './split/block.js';
import type { MergeTerm } from './split/merge-terms.js';
import type { Pushdown } from './split/pushdown.js';
import { type Bounds, boundsOf, untilUnique } from './split/reduction.js';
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
import { thresholds } from './thresholds.js';

/** So few rows need no lower limit to keep memory bounded. */
const fewRows = 1000;
const mostBranchesApart = 4;

/** How the shards' rows can be merged. Each of the `parts` is the branches that one statement reads. */
export interface Merging {
  readonly split: Split;
  readonly top: Pushdown;
  readonly terms: readonly MergeTerm[];
  readonly bounds: Bounds;
  readonly relation: Relation;
  readonly parts: readonly (readonly Branch[])[];
  readonly isQuickerApart: boolean;
}

/** What a read adds to the caller's statement. */
export interface Extra {
  /** The names of columns that follow the caller's. */
  readonly columns: readonly string[];
  /** Those columns as a branch selects them, each after a comma. */
  readonly itemsOf: (branch: Branch) => string;
  /** Takes the place of the caller's LIMIT in a branch that is read alone. */
  readonly limit?: string;
}

const noExtra: Extra = { columns: [], itemsOf: () => '' };

/** Undefined if the rows can't be merged, or if one source would do better by itself. */
export function planMerge(split: Split, options: ReadOptions): MergeRead | undefined {
  const merging = mergingOf(split, options);
  if (!merging) return undefined;
  const isNeeded = options.use === 'stream' || merging.isQuickerApart || !staysInPlace(merging.relation, split);
  return isNeeded ? mergeRead(merging) : undefined;
}

/** Undefined unless each row of the result comes from one shard, in an order that Node can follow. */
export function mergingOf(split: Split, { use, apart, inTransaction }: ReadOptions): Merging | undefined {
  const { bound, splitter, top, relations, care } = split;
  const [relation, other] = relations;
  if (!top?.mergeTerms || !relation || other || apart || use === 'store') return undefined;
  const { mergeTerms: terms, block } = top;
  const bounds = boundsOf(bound, splitter.prepared.statement.root.limit);
  if (!bounds || (relation.byKey && losesDates(relation, care))) return undefined;
  const isQuickerApart = use !== 'stream' && !relation.byKey && (block.windowed || seeksForcedIndex(split, relation));

  const sources = bySource(relation.branches);
  const apartFromEachOther = (branches: readonly Branch[]): Branch[][] => branches.map((branch) => [branch]);
  const unites = (branches: Branch[]): boolean => canShowInline(relation, branches, care) && !relation.locks;
  // A stream has one connection to each source. In no order it goes shard by shard, so that no server holds rows first.
  if (use === 'stream' && terms.length > 0 && !sources.every(unites)) return undefined;
  // On one source, or in a transaction, which may turn out to have no snapshot, a union is what keeps the shards' rows together.
  const isTooFewToUnite = sources.length > 1 && !inTransaction && !use && !relation.byKey && areFew(sources, bounds);
  const parts =
    isQuickerApart || (use === 'stream' && terms.length === 0)
      ? apartFromEachOther(relation.branches)
      : sources.flatMap((branches) =>
          unites(branches) && !isTooFewToUnite ? [branches] : apartFromEachOther(branches),
        );
  return { split, top, terms, bounds, relation, parts, isQuickerApart };
}

export function mergeRead({ split, top, terms, bounds, relation, parts }: Merging, extra = noExtra): MergeRead {
  const { bound, splitter } = split;
  const { block } = top;
  const { statement } = splitter.prepared;
  const { root } = statement;
  const { start, end = Infinity } = bounds;
  const limit = end <= fewRows ? ` LIMIT ${end} ` : slotText<Slot>({ slot: 'limit', count: bounds.end });
  const limitEdit = (text = limit): Edit =>
    root.limit ? replacing(root.limit, text) : inserting(root.lock?.start ?? root.end, text);
  const itemsEnd = endOfName(statement, block.lastItem);
  const hiddenItems = (first: string, sqlOf: (term: Term) => string): Edit => {
    const items = terms.map(({ term, order }, at) => `, ${order.sql(sqlOf(term))} AS ${hiddenPrefix}key_${at} `);
    return inserting(itemsEnd, first + items.join(''));
  };
  const steps = parts.map((branches) => {
    const [only, second] = branches;
    if (only && !second && !relation.byKey) {
      const own = hiddenItems(extra.itemsOf(only), (term) =>
        termSql(bound, term, splitter.prepared.rewriter.edits(bound, only.nodes)),
      );
      const order = [...block.storedOrderEdits(columnSql), ...shortOrderEdits(block)];
      const cut = limitEdit(extra.limit);
      const edits = [...block.starEdits(columnSql), own, ...(only.narrowing ?? []), ...order, cut];
      const sent = splitter.rest(bound, () => edits, only.nodes);
      return stepOf(split, { ...placeOf(branches), ...sent }, [relation]);
    }
    const widened = (branch: Branch): Branch => ({
      ...branch,
      select: (list) => branch.select(list + extra.itemsOf(branch)),
    });
    const edits = relation.edits(inline(relation, branches.map(widened)));
    const own = hiddenItems(extra.columns.map((name) => `, ${name} `).join(''), (term) =>
      term.column ? top.outerSql(term.column) : bound.text(term.expr, edits),
    );
    const sent = splitter.rest(bound, () => [...edits, own, limitEdit()]);
    return stepOf(split, { ...placeOf(branches), ...sent }, [relation], [relation]);
  });
  const keys = terms.map(({ term, type }) => ({ type, descending: term.descending }));
  const width = block.outputs.length + extra.columns.length;
  return { kind: 'merge', steps, width, keys, start, end, locks: relation.locks };
}

/** A union's temporary table costs a source more than a few short queries do. */
function areFew(sources: readonly (readonly Branch[])[], { end = Infinity }: Bounds): boolean {
  return end <= thresholds.mostRowsApart && sources.every(({ length }) => length <= mostBranchesApart);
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
