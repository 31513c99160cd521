import { invariant } from '../../../../errors.js';
import { quoteName, sameName } from '../../../../mysql/quote.js';
import { columnOf } from '../../../../mysql/schema.js';
import { sharesShardBy } from '../../../catalog/ties.js';
import type {
  Column,
  Expr,
  From,
  FunctionCall,
  Ordering,
  Query,
  Select,
  SelectItem,
  Window,
} from '../../../sql/ast.js';
import type { Bound } from '../../../sql/bound.js';
import { contains, isAggregate, isSimple, outermost } from '../../../sql/portable.js';
import { type Edit, inserting, replacing } from '../../../sql/splice.js';
import { findAll, hasStar, isStar, unwrap } from '../../../sql/walk.js';
import { type Analysis, isSameColumn, type Ref, type Resolved } from '../../analysis.js';
import { follows, shardKeyOf } from '../../colocation.js';
import { constraintOf } from '../../pruning.js';
import { factorsOf, isOptional, schemaOf, starColumns, visibleColumns } from './from-clause.js';
import { columnSql } from './relation.js';

/** An expression that means the same without the select list: a real column, or text with its aliases replaced. */
export type Term =
  | { readonly column: Resolved; readonly expr?: undefined }
  | { readonly column?: undefined; readonly expr: Expr; readonly aliases: ReadonlyMap<Column, Expr> };

export type SortTerm = Term & { readonly descending: boolean };

/** One column of the result: an item, or one of those that a star stands for. */
export interface Output {
  readonly item: SelectItem;
  readonly starred?: Resolved;
}

const namesWindow = /^\(?\s*(?!(ORDER|ROWS|RANGE|GROUPS)\b)[\w`]/i;

/** One SELECT over tables and views, and what the names and positions in its later clauses mean. */
export class Block {
  readonly analysis: Analysis;
  readonly select: Select;
  readonly from: From;
  readonly lastItem: SelectItem;
  /** Holds its ORDER BY and LIMIT. Undefined for a bare operand of a set operation. */
  readonly query: Query | undefined;
  readonly tables: readonly Ref[];
  readonly outputs: readonly Output[];
  /** Everything but FROM and WHERE. */
  readonly clauses: object;
  readonly aggregates: readonly FunctionCall[];
  readonly grouped: boolean;
  readonly windowed: boolean;
  /** The order in which one server would most likely meet the rows. */
  readonly storedOrder: Resolved[];
  #keepsStoredOrder: boolean | undefined;

  static of(analysis: Analysis, select: Select, query: Query | undefined): Block | undefined {
    const { from } = select;
    if (!from) return undefined;
    const tables = factorsOf(from).map((factor) => analysis.refOf(factor));
    const known = tables.every((ref) => ref?.table.schema);
    const stars = select.items.flatMap(({ expr }) => (isStar(expr) && expr.table ? expr : []));
    if (!known || !stars.every((star) => tables.includes(analysis.owners.get(star)))) return undefined;
    // MySQL and MariaDB differ on whether a star shows an invisible column that USING names.
    const shared = findAll(select.from, 'join').flatMap(({ using }) => using ?? []);
    const hidden = shared.some((name) => tables.some((ref) => columnOf(ref?.table.schema, name)?.invisible));
    if (hidden && hasStar(select)) return undefined;
    return new Block(analysis, select, query, tables as Ref[]);
  }

  static ofQuery(analysis: Analysis, query: Query): Block | undefined {
    return query.body.kind === 'select' ? Block.of(analysis, query.body, query) : undefined;
  }

  private constructor(analysis: Analysis, select: Select, query: Query | undefined, tables: Ref[]) {
    this.analysis = analysis;
    const [from, lastItem] = [select.from, select.items.at(-1)];
    invariant(from && lastItem, 'a block has tables and items');
    this.select = select;
    this.from = from;
    this.lastItem = lastItem;
    this.query = query;
    this.tables = tables;
    const expand = (star: Column): Resolved[] => {
      const owner = analysis.owners.get(star);
      return owner ? visibleColumns(owner) : starColumns(analysis, from);
    };
    this.outputs = select.items.flatMap((item): Output[] =>
      isStar(item.expr) ? expand(item.expr).map((starred) => ({ item, starred })) : [{ item }],
    );
    this.clauses = [select.items, select.groupBy, select.having, select.windows, query?.orderBy];
    this.aggregates = outermost(this.clauses, isAggregate);
    this.grouped = this.aggregates.length > 0 || select.groupBy.length > 0;
    this.windowed = outermost(this.clauses, (node) => node.kind === 'window').length > 0;
    this.storedOrder = tables.flatMap((ref) => schemaOf(ref).primaryKey.map((column) => ({ ref, column })));
  }

  /** The columns of the block's tables that a name could mean. */
  candidates(column: Column): Resolved[] {
    const owner = this.analysis.owners.get(column);
    if (owner && !this.tables.includes(owner)) return [];
    const holders = this.tables.flatMap((ref) => {
      const found = (column.table?.value ?? ref.alias) === ref.alias && columnOf(ref.table.schema, column.name);
      return found ? { ref, column: found } : [];
    });
    // A name that two tables have is an error in WHERE, but in the later clauses it may mean a selected column.
    const shared = holders.length > 1 && !column.table && this.sharedColumn(column.name);
    return shared ? [shared] : holders;
  }

  /** The one column that a bare name means although several tables have it, as after USING. */
  sharedColumn(name: string): Resolved | undefined {
    const found = starColumns(this.analysis, this.from).filter(({ column }) => sameName(column.name, name));
    return found.length === 1 ? found[0] : undefined;
  }

  /** Undefined where its meaning is not certain, or a shard can't evaluate it. */
  term(wrapped: Expr, seesAliases = false): Term | undefined {
    const expr = unwrap(wrapped);
    if (!isSimple(expr)) return undefined;
    const aliases = new Map<Column, Expr>();
    for (const column of findAll(expr, 'column').filter(({ name }) => name !== '*')) {
      const [real, rival] = this.candidates(column);
      const named = seesAliases && !column.table ? this.#aliased(column.name) : [];
      const terms = named.map((output) => this.outputTerm(output));
      if (real && !rival && terms.every((term) => isSameColumn(term?.column, real))) {
        if (column === expr) return { column: real };
      } else if (!real && terms.length === 1 && terms[0] && named[0]) {
        if (column === expr) return terms[0];
        aliases.set(column, named[0].item.expr);
      } else return undefined;
    }
    return { expr, aliases };
  }

  outputsNamed(name: string): Output[] {
    return this.outputs.filter((output) => sameName(nameOf(output), name));
  }

  outputTerm({ item, starred }: Output): Term | undefined {
    return starred ? { column: starred } : this.term(item.expr);
  }

  /** The terms of ORDER BY or GROUP BY, without constants. A bare name in ORDER BY means an item before a column. */
  sortTerms(orderings: readonly Ordering[]): SortTerm[] | undefined {
    const terms: SortTerm[] = [];
    for (const { expr: wrapped, descending } of orderings) {
      const expr = unwrap(wrapped);
      let output: Output | undefined;
      if (expr.kind === 'literal' && typeof expr.value === 'bigint') {
        if (!(output = this.outputs[Number(expr.value) - 1])) return undefined;
      } else if (expr.kind === 'column' && !expr.table) {
        const named = this.outputsNamed(expr.name);
        const prefersItem = orderings !== this.select.groupBy || this.candidates(expr).length > 1;
        if (prefersItem && named.length === 1) output = named[0];
      } else if (mayBePosition(expr)) return undefined;
      const term = output ? this.outputTerm(output) : this.term(expr, true);
      if (!term) return undefined;
      terms.push({ ...term, descending });
    }
    return withoutConstants(terms);
  }

  /** The order of its rows. Without ORDER BY, MariaDB sorts by GROUP BY. */
  get order(): SortTerm[] | undefined {
    if (this.keepsStoredOrder) return this.storedOrder.map((column) => ({ column, descending: false }));
    return this.sortTerms(this.query?.orderBy.length ? this.query.orderBy : this.select.groupBy);
  }

  /**
   * Whether it reads one table with no ORDER BY, in a way that programs expect to follow the primary key: a LIMIT
   * gives the lowest keys, and TypeORM pairs the rows that it fetches by their keys with the objects that it inserted.
   */
  get keepsStoredOrder(): boolean {
    return (this.#keepsStoredOrder ??= this.#isExpectedInStoredOrder());
  }

  #isExpectedInStoredOrder(): boolean {
    const { analysis, select, query } = this;
    const bare = this.tables.length === 1 && this.isPlain;
    if (!bare || !query || query.orderBy.length > 0 || this.storedOrder.length === 0) return false;
    if (!query.limit) return query === analysis.root && this.storedOrder.every((key) => constraintOf(analysis, key));
    // Where another index could find the rows, one table gives them in that order, and sorting would read them all.
    const tested = findAll(select.where, 'column');
    return this.tables
      .flatMap((ref) => schemaOf(ref).indexes)
      .every(
        ({ name, parts }) => name === 'PRIMARY' || !tested.some((column) => sameName(column.name, parts[0]?.column)),
      );
  }

  /** Gives it an ORDER BY if it `keepsStoredOrder`. */
  storedOrderEdits(sqlOf: (column: Resolved) => string): Edit[] {
    const { query } = this;
    if (!query || !this.keepsStoredOrder) return [];
    const order = this.storedOrder.map((column) => sqlOf(column)).join(', ');
    return [inserting((query.limit ?? query.lock)?.start ?? query.end, ` ORDER BY ${order} `)];
  }

  /** Spells out its stars. During an ALTER, a star would give other columns on one shard than on the next. */
  starEdits(sqlOf: (column: Resolved) => string): Edit[] {
    return this.select.items.flatMap((item) => {
      if (!isStar(item.expr)) return [];
      const columns = this.outputs.flatMap((output) => (output.item === item ? (output.starred ?? []) : []));
      const items = columns.map((origin) => `${sqlOf(origin)} AS ${quoteName(origin.column.name)}`);
      return replacing(item, ` ${items.join(', ')} `);
    });
  }

  /** Whether it gives a row for each row of its FROM and WHERE. */
  get isPlain(): boolean {
    return !this.grouped && !this.windowed && !this.select.distinct;
  }

  /** Whether joined rows that have the same value in `column` are made on the same shard of `anchor`. */
  isKeyOf(anchor: Ref, column: Resolved | undefined): boolean {
    if (!column?.ref.table.key?.exact || !isSameColumn(column, shardKeyOf(column.ref))) return false;
    return !isOptional(column.ref) && follows(this.analysis, column.ref, anchor);
  }

  /** Whether each group lies within one shard of `anchor`. */
  groupsByKeyOf(anchor: Ref): boolean {
    const terms = this.select.rollup ? [] : (this.sortTerms(this.select.groupBy) ?? []);
    return this.#shareShard(anchor, terms);
  }

  /** Whether joined rows that are equal in all the terms are made on one shard of `anchor`. In a family, other keys do that too. */
  #shareShard(anchor: Ref, terms: readonly (Term | undefined)[]): boolean {
    const columns = terms.flatMap((term) => term?.column ?? []);
    const keepsFamily = ({ ref }: Resolved): boolean => {
      const names = columns.flatMap((each) => (each.ref === ref && !each.column.nullable ? each.column.name : []));
      const isKin = ref.table.listed && (ref.table.link ?? ref.table.isParent);
      return (
        Boolean(isKin) && sharesShardBy(ref.table, names) && !isOptional(ref) && follows(this.analysis, ref, anchor)
      );
    };
    return columns.some((column) => this.isKeyOf(anchor, column) || keepsFamily(column));
  }

  /** Whether each group, each window's partition and each set of rows that DISTINCT folds lies within one shard. */
  staysInShardsOf(anchor: Ref): boolean {
    const staysInShard = ({ partitionBy, start, end }: Window): boolean =>
      this.#shareShard(
        anchor,
        partitionBy.map((expr) => this.term(expr, true)),
      ) ||
      // It has the partitions of a named window, which is among those that are tested.
      (partitionBy.length === 0 && namesWindow.test(this.analysis.sql.slice(start, end)));
    return (
      (!this.grouped || this.groupsByKeyOf(anchor)) &&
      (!this.select.distinct ||
        this.#shareShard(
          anchor,
          this.outputs.map((output) => this.outputTerm(output)),
        )) &&
      outermost(this.clauses, (node) => node.kind === 'window').every(staysInShard)
    );
  }

  #aliased(name: string): Output[] {
    return this.outputs.filter(({ item }) => sameName(item.alias?.value, name));
  }
}

export function isConstant(expr: Expr): boolean {
  return !contains(expr, (node) => node.kind === 'column' || isAggregate(node));
}

/** A constant orders nothing, and a shard would take a number for a position. */
export function withoutConstants<T extends Term>(terms: readonly T[]): T[] {
  const varies = ({ expr, aliases }: Term & { expr: Expr }): boolean =>
    contains(expr, (node) => (node.kind === 'column' ? !isConstant(aliases.get(node) ?? node) : isAggregate(node)));
  return terms.filter((term: Term) => term.column || varies(term));
}

/** MySQL reads a parameter, TRUE and `- -1` as numbers of columns too. */
function mayBePosition(expr: Expr): boolean {
  if (expr.kind === 'literal') return typeof expr.value === 'boolean';
  return expr.kind !== 'call' && isConstant(expr);
}

export function nameOf({ item, starred }: Output): string | undefined {
  const expr = unwrap(item.expr);
  const own = expr.kind === 'column' ? expr.name : expr.kind === 'literal' ? expr.value?.toString() : undefined;
  return starred?.column.name ?? item.alias?.value ?? own;
}

export function termSql(bound: Bound, term: Term, edits: readonly Edit[]): string {
  if (term.column) return columnSql(term.column);
  const aliases = [...term.aliases].map(([{ start, end }, expr]) => ({
    start,
    end,
    text: `(${bound.text(expr, edits)})`,
  }));
  return bound.text(term.expr, [...aliases, ...edits]);
}
