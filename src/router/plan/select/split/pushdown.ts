import { invariant } from '../../../../errors.js';
import { quoteName, sameName } from '../../../../mysql/quote.js';
import type { Node } from '../../../catalog/table.js';
import type { Column, LockClause, Query } from '../../../sql/ast.js';
import type { Bound } from '../../../sql/bound.js';
import { type Edit, replacing } from '../../../sql/splice.js';
import { findAll, walk } from '../../../sql/walk.js';
import { isSameColumn, type Ref, type Resolved } from '../../analysis.js';
import { locksOf, lockSql } from '../../lock.js';
import { ownValues } from '../../own-values.js';
import type { Prepared } from '../../prepared.js';
import type { Routes } from '../../routes.js';
import { slotText } from '../../slots.js';
import type { Slot, TableSize } from '../read-plan.js';
import { thresholds } from '../thresholds.js';
import type { Block } from './block.js';
import type { Placement } from './colocation.js';
import { isOptional, schemaOf } from './from-clause.js';
import { hintedSelect } from './hints.js';
import { findKeyList, type KeyList, splitKeyList } from './key-list.js';
import { type MergeTerm, mergeTermsOf } from './merge-terms.js';
import { copiedType } from './output-type.js';
import type { Reader } from './readers.js';
import { combinePartials } from './partial-aggregates.js';
import { passingKeysSql } from './passing-keys.js';
import { boundsOf, groupsExactly, planReduction, type Reduction, reductionSql } from './reduction.js';
import {
  type Branch,
  bySource,
  type Care,
  columnSql,
  losesInstant,
  placeholderColumn,
  type Relation,
  type RelationColumn,
} from './relation.js';
import { isWorthSorting, showsRowOrder, sortedBy } from './row-order.js';
import { ctesIn } from './view.js';

/** Adds to some edits those that point tables at their nodes, and keep the names of columns. */
export type Completion = (edits: readonly Edit[], nodes: ReadonlyMap<Ref, Node>) => Edit[];

interface Call {
  readonly rowsPerKey: number | undefined;
  readonly rowsPerBranch: number | undefined;
  readonly stored: boolean;
  readonly care: Care;
  /** Of the rows that the tables on one shard make together. */
  readonly size: TableSize;
  readonly bySize: boolean;
  readonly joins: readonly Relation[] | undefined;
  readonly complete: Completion;
}

/** Guesses at the share of rows that a join with sent tables leaves, and that grouping does. */
const joinedShare = 0.5;
const groupedShare = 0.05;
/** In times `fewRows`, the rows that can be moved in the time that a source takes to cut its shards' first rows again. */
const secondSortCost = 0.01;

/** The share of rows that match a sent table. The size of a whole SELECT tells nothing of that. */
function shareOf({ size, select }: Relation): number {
  return select ? 1 : size.rows / size.all;
}

/** Points one shard's SELECT at a table that has been sent to its source. */
function sentEdits({ role, edits }: Relation, shard: number): Edit[] {
  if (role?.kind !== 'sent') return [];
  return edits(slotText<Slot>({ slot: 'sent', table: role.table, shard }));
}

/** A block whose FROM and WHERE run on the shards. Its other clauses then read their joined rows as one table. */
export class Pushdown {
  readonly block: Block;
  /** Set if the shards' results need only be put in this order. */
  readonly mergeTerms: readonly MergeTerm[] | undefined;
  readonly #prepared: Prepared<Query>;
  readonly #reduction: Reduction;
  readonly #keyList: KeyList | undefined;
  readonly #alias: string;
  readonly #copies: (RelationColumn & { origin: Resolved })[];
  readonly #columnEdits: Edit[];
  readonly #locks: readonly LockClause[];
  readonly #storedOrder: Resolved[];
  readonly #head: string;
  readonly #ctes: ReturnType<typeof ctesIn>;

  constructor(prepared: Prepared<Query>, block: Block, anchor: Ref, reader: Reader, joinsSent: boolean) {
    this.block = block;
    this.mergeTerms = mergeTermsOf(block, anchor);
    this.#prepared = prepared;
    const reduction = planReduction(block, anchor, reader, prepared.flavor);
    const { groupBy, top, partials } = reduction;
    this.#keyList = top && !groupBy ? findKeyList(block, top) : undefined;
    const [first, joined] = block.tables;
    this.#alias = quoteName(first && !joined ? first.alias : `segmint_join_${block.select.start}`);
    this.#locks = locksOf(prepared.statement.root, block.select);

    const names: Column[] = [];
    walk(block.clauses, (node) => {
      if (node.kind === 'column') names.push(node);
      return !partials.some(({ call }) => call === node);
    });
    const used = [
      ...block.outputs.flatMap(({ starred }) => starred ?? []),
      ...names.flatMap((name) => block.candidates(name)),
    ];
    const columns = used.map(({ column }) => column);
    const ordered =
      reader !== 'existence' && (block.keepsStoredOrder || showsRowOrder(prepared.statement.root, columns));
    this.#storedOrder = ordered ? block.storedOrder.filter(({ ref }) => !joinsSent || ref === anchor) : [];
    used.push(...this.#storedOrder);
    this.#copies = used
      .filter((origin, at) => used.findIndex((other) => isSameColumn(other, origin)) === at)
      .map((origin, at) => {
        const type = { ...origin.column, nullable: origin.column.nullable || isOptional(origin.ref), invisible: false };
        return {
          name: this.#keepsName(origin, names) ? origin.column.name : `segmint_${at}`,
          sql: columnSql(origin),
          type: copiedType(type),
          origin,
          isOnlyShown: isOnlyShown(block, origin, names) && !this.#storedOrder.some((key) => isSameColumn(key, origin)),
        };
      });
    this.#columnEdits = [...block.starEdits((origin) => this.outerSql(origin)), ...this.#qualifierEdits(names)];
    // An aggregate of a constant has no parts, and would count an empty shard's row.
    const extremes = partials.filter(({ call }) => /^M(IN|AX)$/.test(call.name)).length;
    const ignoresNulls =
      extremes > 0 && extremes === block.aggregates.length && this.#copies.length + block.select.groupBy.length === 0;
    this.#reduction = { ...reduction, ignoresNulls };
    this.#head = hintedSelect(prepared.statement, block.select);
    this.#ctes = ctesIn(prepared.analysis, [block.from, block.select.where]);
  }

  /** How the rest of the statement names a column that it uses. */
  outerSql(origin: Resolved, spelling = origin.column.name): string {
    const name = this.#copyOf(origin)?.name;
    invariant(name !== undefined, 'each column that a block uses is copied');
    return `${this.#alias}.${quoteName(name === origin.column.name ? spelling : name)}`;
  }

  relation(
    bound: Bound,
    placement: Placement,
    routes: Routes,
    { rowsPerKey, rowsPerBranch, stored, care, size, bySize, joins, complete }: Call,
  ): Omit<Relation, 'refs'> {
    const { statement, analysis, rewriter } = this.#prepared;
    const { from, select } = this.block;
    const { where } = select;
    const common = rewriter.edits(bound, new Map());

    const list = this.#keyList;
    const { top = [] } = this.#reduction;
    const perKey = list && splitKeyList(bound, list, placement, routes);
    const reduction: Reduction = perKey
      ? { partials: [], top: [{ column: list.subject, descending: top[0]?.descending === true }, ...top] }
      : this.#reduction;
    const maxRows = (perKey && rowsPerKey) ?? rowsPerBranch;
    const tail = reductionSql(bound, this.block, reduction, common, maxRows);
    const [head, ctes] = [this.#head, this.#ctes];
    const ownValuesOn = ownValues(analysis, bound, routes);
    const branches = placement.targets.flatMap((target) => {
      const sent = joins?.flatMap((each) => sentEdits(each, target.shard));
      const edits = sent ? complete(sent, target.nodes) : [...rewriter.edits(bound, target.nodes)];
      for (const { node, alias, view } of ctes)
        edits.push(replacing(node, ` (${bound.text(view.query, edits)}) AS ${quoteName(alias)} `));
      const tables = bound.text(from, edits);
      const lock = lockSql(this.#locks, (name) =>
        this.block.tables.some((ref) => ref.alias === name && !target.nodes.get(ref)?.ownRows),
      );
      const narrowing = ownValuesOn(target.nodes);
      const variants = perKey
        ? perKey(target.shard).map((text) => [...edits, replacing(list.condition, text)])
        : [[...edits, ...narrowing]];
      return variants.map((all) => {
        const rest = ` FROM ${tables}${where ? ` WHERE ${bound.text(where, all)}` : ''}${tail}${lock}`;
        return { narrowing, select: (items: string) => `${head} ${items}${rest}`, ...target };
      });
    });

    const columns: RelationColumn[] = [...this.#copies];
    const { partials } = this.#reduction;
    const combined = combinePartials(partials, columns, { bound, edits: common, alias: this.#alias, stored });
    const edits = [...this.#columnEdits, ...combined, ...(where ? [replacing(where, ' TRUE ')] : [])];
    edits.push(...ctes.map(({ view }) => replacing(view.query, 'SELECT 1')));
    const hasOrderBy = this.#storedOrder.length > 0 && this.block.keepsStoredOrder;
    const isMany = bySize && size.rows > thresholds.fewRows && !reduction.groupBy && !reduction.top;
    const maySort = !this.#copies.some(({ type }) => losesInstant(type, care));
    const sorts = hasOrderBy || (maySort && isWorthSorting(statement.root, isMany));
    const order = sorts ? this.#storedOrder.map((column) => this.outerSql(column)) : [];
    if (hasOrderBy) edits.push(...this.block.storedOrderEdits((column) => this.outerSql(column)));
    const sorted = (place: string): string => (hasOrderBy ? place : sortedBy(order, place, this.#alias));
    const editsFor = (place: string): Edit[] => [replacing(from, ` ${sorted(place)} AS ${this.#alias} `), ...edits];
    const first = this.#firstOnSource(bound, branches);
    return {
      columns: columns.length > 0 ? columns : [placeholderColumn],
      branches,
      size: {
        ...size,
        rows: this.#rowsOf(
          bound,
          size.rows * (joins ? Math.min(joinedShare, ...joins.map(shareOf)) : 1),
          first ? bySource(branches).length : branches.length,
        ),
      },
      joins,
      onSource: first ?? this.#regrouping(placement.anchor),
      narrowed: where !== undefined || this.#reduction.having !== undefined || this.#reduction.top !== undefined,
      limited: this.#reduction.top !== undefined,
      grouped: this.#reduction.groupBy !== undefined,
      sortsItself: order.length > 0 && !hasOrderBy,
      locks: this.#locks.length > 0,
      span: from,
      links: [],
      byKey: perKey !== undefined,
      passingKeys: (column, place) =>
        passingKeysSql(this.block, this.#reduction, column, (span) =>
          bound.text(span, complete(editsFor(place), new Map())),
        ),
      edits: editsFor,
    };
  }

  /** A group that has a part on each of a source's shards can leave that source as one row. */
  #regrouping(anchor: Ref): Relation['onSource'] {
    const { groupBy = [], top, bytewise } = this.#reduction;
    if (groupBy.length === 0 || top || this.#storedOrder.length > 0) return undefined;
    const terms = groupBy.map(({ column }) => this.#copyOf(column)?.origin);
    const foldsExactly = (origin: Resolved | undefined): origin is Resolved =>
      origin !== undefined && groupsExactly(origin.column) && !(bytewise && origin.column.collation);
    if (!terms.every(foldsExactly) || terms.some((origin) => this.block.isKeyOf(anchor, origin))) return undefined;
    const names = terms.map((origin) => this.outerSql(origin)).join(', ');
    return this.block.groupsByKeyOf(anchor)
      ? undefined
      : { alias: this.#alias, tail: ` GROUP BY ${names} ORDER BY NULL` };
  }

  /** Of the first rows of a source's shards, only as many as one shard gives can matter. */
  #firstOnSource(bound: Bound, branches: readonly Branch[]): Relation['onSource'] {
    const { top, groupBy, limit = this.block.query?.limit } = this.#reduction;
    const count = top && !groupBy ? boundsOf(bound, limit)?.end : undefined;
    const spared = count && count * (branches.length - bySource(branches).length);
    if (!spared || spared < secondSortCost * thresholds.fewRows) return undefined;
    // The shards' own order ends at a primary key, which may repeat across them.
    const order = top?.[0] ? (this.block.order ?? []) : [];
    const terms: string[] = [];
    for (const { column, descending } of [
      ...order,
      ...this.#storedOrder.map((column) => ({ column, descending: false })),
    ]) {
      if (!column || !this.#copyOf(column)) return undefined;
      terms.push(this.outerSql(column) + (descending ? ' DESC' : ''));
    }
    return { alias: this.#alias, tail: terms[0] ? ` ORDER BY ${[...new Set(terms)].join(', ')}` : '', count };
  }

  #copyOf(column: Resolved | undefined): (RelationColumn & { origin: Resolved }) | undefined {
    return this.#copies.find(({ origin }) => isSameColumn(origin, column));
  }

  /** A guess at how many rows are left of so many joined ones, when they are reduced in so many places. */
  #rowsOf(bound: Bound, joined: number, places: number): number {
    const { groupBy, top, oneRow, limit = this.block.query?.limit } = this.#reduction;
    if (oneRow || groupBy?.length === 0) return places;
    const end = (top && boundsOf(bound, limit)?.end) ?? Infinity;
    return Math.min(end * places, joined * (groupBy ? groupedShare : 1));
  }

  /** Bare names are left for MySQL to resolve, so a column keeps its name when a bare one would mean it. */
  #keepsName(origin: Resolved, names: readonly Column[]): boolean {
    const { name } = origin.column;
    const holders = this.block.tables.filter((ref) =>
      schemaOf(ref).columns.some((other) => sameName(other.name, name)),
    );
    if (holders.length === 1) return true;
    const shared = this.block.sharedColumn(name);
    return isSameColumn(shared, origin) && names.some((other) => !other.table && sameName(other.name, name));
  }

  #qualifierEdits(names: readonly Column[]): Edit[] {
    return names.flatMap((name) => {
      const [origin] = name.schema || (name.table && this.block.tables.length > 1) ? this.block.candidates(name) : [];
      return origin ? replacing(name, this.outerSql(origin, name.name)) : [];
    });
  }
}

/** Whether a column is only ever a whole item of the statement's own SELECT. `names` are those in its later clauses. */
function isOnlyShown(block: Block, origin: Resolved, names: readonly Column[]): boolean {
  const { analysis, select, order, clauses } = block;
  if (block.query !== analysis.root || !block.isPlain || select.having || findAll(clauses, 'query')[0]) return false;
  const uses = names.filter((name) => block.candidates(name).some((each) => isSameColumn(each, origin)));
  const isSortedByOthers = order?.every(({ column }) => column && !isSameColumn(column, origin)) ?? false;
  return isSortedByOthers && uses.every((name) => select.items.some(({ expr }) => expr === name));
}
