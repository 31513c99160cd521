import type { Node } from '../../catalog/table.js';
import type { Call } from '../../execute/call.js';
import type { Ref } from '../../plan/analysis.js';
import type { Command } from '../../plan/command.js';
import { keepName } from '../../plan/item-name.js';
import type { Prepared } from '../../plan/prepared.js';
import type { Routes } from '../../plan/routes.js';
import { refuse } from '../../refuse.js';
import type { FunctionCall, Query, SelectItem } from '../../sql/ast.js';
import { isBuiltIn, unknownCalls } from '../../sql/portable.js';
import type { Edit } from '../../sql/splice.js';
import { findAll, isInside, unwrap } from '../../sql/walk.js';
import { checkGrouping } from '../check-grouping.js';
import { isStar } from './block.js';
import { shardsToRead } from './colocation.js';
import type { CteCopies } from './cte-copies.js';
import { planGatheredTable } from './gathered-table.js';
import { groupBySorting } from './group-by-sorting.js';
import { type Pushable, pushableBlocks } from './pushable-blocks.js';
import type { Pushdown } from './pushdown.js';
import type { Relation } from './relation.js';

/** A statement taken apart into what the shards give, and the rest. */
export interface Split {
  /** The source that runs the rest. */
  readonly home: string;
  readonly relations: readonly Relation[];
  /** Set when the first relation is the statement's own FROM and WHERE. */
  readonly top: Pushdown | undefined;
  /** Tables whose columns are not known, which only the first source can read. */
  readonly foreign: readonly Ref[];
}

export class Splitter {
  readonly prepared: Prepared<Query>;
  /** Whether it may call a stored function. */
  readonly mayWrite: boolean;
  readonly #blocks: Pushable[];
  readonly #gathered = new Map<Ref, ReturnType<typeof planGatheredTable>>();
  readonly #foreign: Ref[];
  readonly #needsFirstSource: boolean;
  /** Calls that need a real table under them. */
  readonly #tableBound: FunctionCall[];
  readonly #unnamed: SelectItem[];
  /** Those that write a column in another case. Over a derived table MariaDB may name them as the table does. */
  readonly #respelled: SelectItem[];
  readonly #hints: Edit[];

  constructor(prepared: Prepared<Query>) {
    const { root } = prepared.statement;
    const calls = findAll(root, 'call');
    this.prepared = prepared;
    this.mayWrite = unknownCalls(root).length > 0;
    this.#blocks = pushableBlocks(prepared);
    this.#foreign = prepared.analysis.refs.filter(({ table }) => !table.schema);
    this.#needsFirstSource =
      this.#foreign.length > 0 || findAll(root, 'variable').length > 0 || !calls.every(isBuiltIn);
    this.#tableBound = calls.filter(({ name }) => name === 'MATCH' || name === 'DEFAULT');
    this.#hints = groupBySorting(prepared.statement);
    this.#unnamed = findAll(root, 'select').flatMap(({ items }) =>
      items.filter(({ alias, expr }) => !alias && !isStar(expr)),
    );
    this.#respelled = this.#unnamed.filter((item) => {
      const expr = unwrap(item.expr);
      return expr.kind === 'column' && (prepared.analysis.resolve(expr)?.column.name ?? expr.name) !== expr.name;
    });
  }

  /** Whether the statement could run over copies of all its tables. */
  get canCopy(): boolean {
    return this.#foreign.length === 0 && this.#tableBound.length === 0;
  }

  async split(call: Call, routes: Routes, rowsPerKey?: number): Promise<Split> {
    const { analysis, statement } = this.prepared;
    const placed = this.#needsFirstSource ? undefined : analysis.refs.find(({ table }) => table.kind !== 'broadcast');
    const home = placed?.table.nodes[routes.get(placed)![0]!]!.source ?? call.shards.sources.first.name;
    await checkGrouping(call, this.prepared, home, routes);
    const nested = call.options?.nestTables ?? call.execution.driver.nestTables;
    const covered = new Set(this.#foreign);
    const relations: Relation[] = [];
    let top: Pushdown | undefined;
    let tableBound = this.#tableBound;
    for (const { block, refs, place, pushdown } of this.#blocks) {
      // Joined rows are one table, and nestTables would show it.
      const placement = covered.has(refs[0]!) || (nested && block.tables.length > 1) ? undefined : place(routes, home);
      if (!placement) continue;
      const pushed = pushdown(placement.anchor);
      const isRoot = block.select === statement.root.body;
      if (isRoot && relations.length === 0) top = pushed;
      relations.push(await pushed.relation(call, placement, isRoot ? rowsPerKey : undefined));
      for (const ref of refs) covered.add(ref);
      tableBound = tableBound.filter((each) => !isInside(each, block.select.where));
    }
    if (tableBound[0])
      refuse(
        tableBound[0].name === 'MATCH'
          ? 'MATCH across shards, except as a WHERE condition IN BOOLEAN MODE'
          : 'DEFAULT() across shards',
      );
    for (const ref of analysis.refs.filter((each) => !covered.has(each))) {
      if (!this.#gathered.has(ref)) this.#gathered.set(ref, planGatheredTable(this.prepared, ref));
      relations.push(this.#gathered.get(ref)!(call, shardsToRead(ref, routes, home)));
    }
    return { home, relations, top, foreign: this.#foreign };
  }

  /**
   * The statement with `edits` made, its other tables read from `inPlace`, and its columns named as before. With
   * `copies`, the edits are asked for each copy of a CTE.
   */
  rest(
    call: Call,
    edits: (copy: number) => readonly Edit[],
    inPlace: ReadonlyMap<Ref, Node> = new Map(),
    copies?: CteCopies,
  ): Pick<Command, 'sql' | 'values'> {
    const { statement } = this.prepared;
    const editsOf = (copy: number, more: Edit[] = []): Edit[] =>
      this.#completed(call, [...edits(copy), ...more], inPlace);
    const all = copies?.needed ? copies.edits(editsOf, (span, each) => call.text(span, each)) : editsOf(0);
    return call.bound.sendable(statement.root, all);
  }

  #completed(call: Call, edits: readonly Edit[], inPlace: ReadonlyMap<Ref, Node>): Edit[] {
    const { statement, rewriter } = this.prepared;
    const replacements = [...edits, ...rewriter.edits(call.bound, inPlace).filter(({ start, end }) => end > start)];
    const changes = replacements.filter(({ start, end }) => end > start);
    const names = this.#unnamed
      .filter((item) => [...changes, ...this.#hints, ...this.#respelled].some((span) => isInside(span, item)))
      .map((item) => keepName(call.bound, statement, item, this.prepared));
    return [...names, ...this.#hints, ...replacements];
  }
}
