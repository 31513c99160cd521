import { reopensTemporaryTables } from '../../../../mysql/temporary-tables.js';
import { zip } from '../../../../zip.js';
import { type Node, nodeAt } from '../../../catalog/table.js';
import { refuse } from '../../../refuse.js';
import type { FunctionCall, Query, SelectItem } from '../../../sql/ast.js';
import type { Bound } from '../../../sql/bound.js';
import { isBuiltIn, unknownCalls } from '../../../sql/portable.js';
import type { Edit } from '../../../sql/splice.js';
import { findAll, isInside, isStar, unwrap } from '../../../sql/walk.js';
import type { Ref } from '../../analysis.js';
import type { Command } from '../../command.js';
import { keepName } from '../../item-name.js';
import { lockingOf } from '../../lock.js';
import type { Prepared } from '../../prepared.js';
import { routeOf, type Routes } from '../../routes.js';
import type { ReadOptions, SizeProbe, TableSize } from '../read-plan.js';
import { chooseRelations, type Choosing } from './choose-relations.js';
import { shardsToRead } from './colocation.js';
import { CteCopies } from './cte-copies.js';
import { GatheredTable } from './gathered-table.js';
import { groupBySorting } from './group-by-sorting.js';
import { statementHints } from './hints.js';
import { type InstantsToKeep, instantsToKeep } from './instants.js';
import { joinedColumns } from './joined-columns.js';
import { type Leader, leaderOf, type Leading, leadingRows } from './leading-rows.js';
import { type Pushable, pushableBlocks } from './pushable-blocks.js';
import type { Pushdown } from './pushdown.js';
import { withSafePushdown } from './pushed-conditions.js';
import type { Care, NestedEdit, Relation } from './relation.js';
import { seeingViews } from './view.js';
import { isZeroDate, makesDates } from './zero-dates.js';

/** A statement taken apart into what the shards give, and the rest. */
export interface Split {
  readonly splitter: Splitter;
  readonly bound: Bound;
  /** The source that runs the rest. */
  readonly home: string;
  readonly relations: readonly Relation[];
  /** Set when the first relation is the statement's own FROM and WHERE. */
  readonly top: Pushdown | undefined;
  readonly care: Care;
  readonly leading: Leading | undefined;
}

/** Without sizes, a table that has a condition of its own is taken for the smaller. */
function guessedSize(isFiltered: boolean): TableSize {
  return { rows: isFiltered ? 1 : 1e6, all: 1e6 };
}

/** Takes a statement apart. It holds what is the same for every call. */
export class Splitter {
  readonly prepared: Prepared<Query>;
  /** Tables whose columns are not known, which only the first source can read. */
  readonly foreign: readonly Ref[];
  readonly unknownCalls: readonly string[];
  readonly statementHints: string;
  readonly isJoined: (name: string) => boolean;
  /** The same tables as those of `prepared`, as routes name them. */
  readonly #givenRefs: readonly Ref[];
  readonly #makesDates: boolean;
  readonly #instants: InstantsToKeep;
  readonly #blocks: Pushable[];
  readonly #gathered = new Map<Ref, GatheredTable>();
  readonly #leader: Leader | undefined;
  readonly #isPlainRead: boolean;
  readonly #needsFirstSource: boolean;
  /** Calls that need a real table under them. */
  readonly #tableBound: FunctionCall[];
  readonly #unnamed: SelectItem[];
  /** Those that write a column in another case. Over a derived table MariaDB may name them as the table does. */
  readonly #respelled: SelectItem[];
  readonly #hints: Edit[];

  constructor(given: Prepared<Query>) {
    const prepared = seeingViews(given);
    this.#givenRefs = given.analysis.refs;
    const { root } = prepared.statement;
    const calls = findAll(root, 'call');
    this.prepared = prepared;
    this.unknownCalls = unknownCalls(root);
    this.statementHints = withSafePushdown(statementHints(prepared.statement).join(' '), prepared.analysis);
    this.isJoined = joinedColumns(root);
    this.#makesDates = makesDates(prepared);
    this.#instants = instantsToKeep(prepared);
    this.#blocks = pushableBlocks(prepared);
    this.foreign = prepared.analysis.refs.filter(({ table }) => !table.schema);
    this.#needsFirstSource = this.foreign.length > 0 || findAll(root, 'variable').length > 0 || !calls.every(isBuiltIn);
    this.#tableBound = calls.filter(({ name }) => name === 'MATCH' || name === 'DEFAULT');
    this.#leader = leaderOf(prepared);
    this.#isPlainRead = this.canCopy && this.unknownCalls.length === 0 && !lockingOf(root);
    this.#hints = groupBySorting(prepared.statement);
    this.#unnamed = findAll(root, 'select').flatMap(({ items }) =>
      items.filter(({ alias, expr }) => !alias && !isStar(expr)),
    );
    this.#respelled = this.#unnamed.filter((item) => {
      const expr = unwrap(item.expr);
      const origin = prepared.analysis.resolve(expr);
      return expr.kind === 'column' && origin && !origin.ref.view && origin.column.name !== expr.name;
    });
  }

  /** Whether the statement could run over copies of all its tables. */
  get canCopy(): boolean {
    return this.foreign.length === 0 && this.#tableBound.length === 0;
  }

  /** Undefined where the server can read one temporary table for every use of a CTE. */
  cteCopies(): CteCopies | undefined {
    const { flavor, analysis } = this.prepared;
    return reopensTemporaryTables(flavor) ? undefined : new CteCopies(analysis);
  }

  split(bound: Bound, givenRoutes: Routes, options: ReadOptions): Split {
    const { prepared } = this;
    const { analysis, statement, firstSource } = prepared;
    const { keepsTypes = false, use, sizes } = options;
    const routes = this.#ownRoutes(givenRoutes);
    const placed = this.#needsFirstSource ? undefined : analysis.refs.find(({ table }) => table.kind !== 'broadcast');
    const home = placed ? nodeAt(placed.table, routeOf(routes, placed)[0]).source : firstSource;
    // A write is to judge the dates that it stores by the caller's mode.
    const keepsMode = (): boolean => use === 'store' || this.#makesDates || bound.values.some(isZeroDate);
    const keepsInstants = use === 'store' ? this.#instants.whenStored : this.#instants.whenRead;
    const showsText = options.showsFields === true && !keepsTypes && !use;
    const care = { keepsTypes, showsText, keepsMode, keepsInstants };
    const choosing: Choosing = {
      prepared,
      bound,
      routes,
      home,
      options,
      care,
      bySize: sizes !== undefined && this.canChooseBySize(options),
      complete: (edits, nodes) => this.#completed(bound, edits, nodes),
      sizeOf: (ref) => sizes?.[analysis.refs.indexOf(ref)] ?? guessedSize(this.#gatheredTable(ref).isFiltered),
      gathered: (ref) => this.#gatheredTable(ref),
    };
    const refs = analysis.refs.filter((ref) => !this.foreign.includes(ref));
    const leading = this.#leader && this.canCopy ? leadingRows(choosing, this.#leader, this.#blocks, care) : undefined;
    const relations = leading?.relations ?? chooseRelations(choosing, this.#blocks, refs);

    const pushed = this.#blocks.filter(({ block }) => relations.some(({ select }) => select === block.select));
    const [tableBound] = this.#tableBound.filter(
      (call) =>
        !pushed.some(({ block, ctes }) =>
          [block.from, block.select.where, ...ctes].some((part) => isInside(call, part)),
        ) && !refs.some((ref) => this.#gatheredTable(ref).matches.includes(call)),
    );
    if (tableBound)
      refuse(
        tableBound.name === 'MATCH'
          ? 'MATCH that ranks rows across shards; use it only as a condition, with an ORDER BY or IN BOOLEAN MODE'
          : 'DEFAULT() across shards',
      );
    const [first] = relations;
    const root = pushed.find(({ block }) => block.select === statement.root.body && block.select === first?.select);
    const top = first?.anchor && root?.pushdown(first.anchor, first.joins !== undefined);
    return { splitter: this, bound, home, relations, top, care, leading };
  }

  /** Only a plain read may be reduced and sent as the sizes of its tables advise. */
  canChooseBySize({ use, byKey }: ReadOptions): boolean {
    return this.#isPlainRead && (!use || use === 'stream') && !byKey;
  }

  /** For each table, what to ask a source in order to learn its size. */
  probes(bound: Bound, givenRoutes: Routes, home: string): SizeProbe[] {
    const routes = this.#ownRoutes(givenRoutes);
    return this.prepared.analysis.refs.map((ref) =>
      this.#gatheredTable(ref).probe(bound, shardsToRead(ref, routes, home)),
    );
  }

  /**
   * The statement with `edits` made, its other tables read from `inPlace`, and its columns named as before. With
   * `copies`, the edits are asked for each copy of a CTE.
   */
  rest(
    bound: Bound,
    edits: (copy: number) => readonly Edit[],
    inPlace: ReadonlyMap<Ref, Node> = new Map(),
    copies?: CteCopies,
  ): Pick<Command, 'sql' | 'values'> {
    const { statement } = this.prepared;
    const editsOf = (copy: number, more: Edit[] = []): Edit[] =>
      this.#completed(bound, [...edits(copy), ...more], inPlace);
    const all = copies?.needed ? copies.edits(editsOf, (span, each) => bound.text(span, each)) : editsOf(0);
    return bound.sendable(statement.root, all);
  }

  #gatheredTable(ref: Ref): GatheredTable {
    const table = this.#gathered.get(ref) ?? new GatheredTable(this.prepared, ref);
    this.#gathered.set(ref, table);
    return table;
  }

  #ownRoutes(given: Routes): Routes {
    const { refs } = this.prepared.analysis;
    if (refs === this.#givenRefs) return given;
    const pairs = zip(refs, this.#givenRefs);
    const homes = new Map(pairs.map(([own, ref]) => [own, given.homes?.get(ref) ?? new Map()]));
    return Object.assign(new Map(pairs.map(([own, ref]) => [own, routeOf(given, ref)])), { homes });
  }

  #completed(bound: Bound, edits: readonly NestedEdit[], inPlace: ReadonlyMap<Ref, Node>): Edit[] {
    const { statement, rewriter } = this.prepared;
    // A parenthesis closes before an alias is added, and an inner one before an outer.
    const closings = edits
      .filter(({ opensAt }) => opensAt !== undefined)
      .sort((a, b) => (b.opensAt ?? 0) - (a.opensAt ?? 0));
    const replacements = [
      ...edits.filter((edit) => !closings.includes(edit)),
      ...rewriter.edits(bound, inPlace).filter(({ start, end }) => end > start),
    ];
    const changes = replacements.filter(({ start, end }) => end > start);
    const names = this.#unnamed
      .filter((item) => [...changes, ...this.#hints, ...this.#respelled].some((span) => isInside(span, item)))
      .map((item) => keepName(bound, statement, item, this.prepared));
    return [...closings, ...names, ...this.#hints, ...replacements];
  }
}
