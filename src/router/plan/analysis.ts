import { invariant } from '../../errors.js';
import { sameName } from '../../mysql/quote.js';
import { columnOf, type ColumnSchema } from '../../mysql/schema.js';
import { nodeAt, type Table } from '../catalog/table.js';
import { refuse } from '../refuse.js';
import type { AstNode, Change, Column, Cte, Dml, Expr, From, Join, Query, Select, TableRef, With } from '../sql/ast.js';
import { connectionFunctions, setsLastInsertId } from '../sql/functions.js';
import type { Statement } from '../sql/parse.js';
import { findAll, walk } from '../sql/walk.js';
import { holderOf, lookUp, opaque, type Scope } from './scope.js';

/** One use of a real table in a statement. */
export interface Ref {
  readonly node: TableRef;
  readonly table: Table;
  /** The name that columns are qualified with. */
  readonly alias: string;
  /** The SELECT, or the write, whose FROM holds it. */
  readonly owner: Select | Dml;
  /** WHERE and ON conditions. A row that fails one of them when its own columns are not NULL can't affect the result. */
  readonly conditions: Expr[];
  /** The same for USING and NATURAL: its column equals that of another table. */
  readonly matches: { readonly column: ColumnSchema; readonly other: Resolved }[];
  /** Set for a derived table or a CTE that stands as a table. It is split as any of the `leads` in its FROM is. */
  readonly view?: { readonly query: Query; readonly cte: Cte | undefined; readonly leads: readonly Ref[] };
}

/** Gives the table that a derived table, or a use of a CTE, is to stand as. Its query has been analysed. */
type ViewAt = (analysis: Analysis, from: From, owner: Ref['owner']) => Ref | undefined;

export interface Resolved {
  readonly ref: Ref;
  readonly column: ColumnSchema;
}

export function isSameColumn(a: Resolved | undefined, b: Resolved | undefined): boolean {
  return a !== undefined && a.ref === b?.ref && a.column === b.column;
}

type Ctes = ReadonlyMap<string, Cte>;

/** What a statement's names mean under one layout. */
export class Analysis {
  readonly root: Dml;
  readonly sql: string;
  /** In the order of the text. */
  readonly refs: Ref[] = [];
  readonly views: Ref[] = [];
  /** The table names that mean a CTE. */
  readonly ctes = new Map<TableRef, Cte>();
  /** The real table behind each column or qualified star, where that is certain. */
  readonly owners = new Map<Column, Ref>();
  readonly #refs = new Map<From, Ref>();
  readonly #tables: ReadonlyMap<TableRef, Table>;
  readonly #viewAt: ViewAt | undefined;

  /** `tables` has what each of the statement's table names would mean, were it not a CTE's. */
  constructor({ root, sql }: Statement<Dml>, tables: ReadonlyMap<TableRef, Table>, viewAt?: ViewAt) {
    const bound = findAll(root, 'call').find(
      ({ name, args }) =>
        connectionFunctions.has(name) || (name === 'LAST_INSERT_ID' && args.length === 0 && !setsLastInsertId(root)),
    );
    if (bound) refuse(`${bound.name}(), since each statement may use another connection`);
    this.root = root;
    this.sql = sql;
    this.#tables = tables;
    this.#viewAt = viewAt;
    if (root.kind === 'query') this.#query(root, undefined, new Map());
    else if (root.kind !== 'insert')
      this.#block(root, undefined, this.#with(root.with, undefined, new Map()), [
        root.targets,
        root.assignments,
        root.orderBy,
        root.returning,
      ]);
    else {
      this.#from(root.table, root, undefined, new Map());
      if (root.query) this.#query(root.query, undefined, new Map());
      const scope = { from: root.table, aliases: [], outer: undefined };
      this.#expressions([root.columns, root.rows, root.onDuplicate, root.returning], scope, new Map());
    }
    this.refs.sort((a, b) => a.node.start - b.node.start);
  }

  refOf(node: From): Ref | undefined {
    return this.#refs.get(node);
  }

  /** The real column that an expression is, if it is one. */
  resolve(expr: Expr): Resolved | undefined {
    const ref = expr.kind === 'column' ? this.owners.get(expr) : undefined;
    const column = ref && columnOf(ref.table.schema, (expr as Column).name);
    return column && { ref, column };
  }

  #with(clause: With | undefined, outer: Scope | undefined, inherited: Ctes): Ctes {
    if (!clause) return inherited;
    const ctes = new Map(inherited);
    if (clause.recursive) for (const cte of clause.ctes) ctes.set(cte.name.value, cte);
    for (const cte of clause.ctes) {
      this.#query(cte.query, outer && opaque, new Map(ctes));
      ctes.set(cte.name.value, cte);
    }
    return ctes;
  }

  #query(query: Query, outer: Scope | undefined, inherited: Ctes): void {
    const ctes = this.#with(query.with, outer, inherited);
    if (query.body.kind === 'select') return this.#block(query.body, outer, ctes, query.orderBy);
    walk(query.body, (node) => {
      if (node.kind === 'query') this.#query(node, outer, ctes);
      else if (node.kind === 'select') this.#block(node, outer, ctes, []);
      else if (node.kind === 'values') this.#expressions(node.rows, outer, ctes);
      return node.kind === 'set-operation';
    });
    this.#expressions(query.orderBy, opaque, ctes);
  }

  #block(block: Select | Change, outer: Scope | undefined, ctes: Ctes, more: object): void {
    const refs = block.from ? this.#from(block.from, block, outer, ctes) : [];
    const scope = { from: block.from, aliases: [], outer };
    if (block.where) for (const ref of refs) ref.conditions.push(block.where);
    this.#expressions(block.where, scope, ctes);
    if (block.kind !== 'select') return this.#expressions(more, scope, ctes);
    // In the later clauses, and in subqueries of the select list, a bare name may mean an item's alias.
    const aliased = { ...scope, aliases: block.items.flatMap(({ alias }) => alias?.value ?? []) };
    this.#expressions([block.items, block.windows], scope, ctes, aliased);
    this.#expressions([block.groupBy, block.having, more], aliased, ctes);
  }

  #from(from: From, owner: Ref['owner'], outer: Scope | undefined, ctes: Ctes): Ref[] {
    if (from.kind === 'join') return this.#join(from, owner, outer, ctes);
    if (from.kind === 'derived') this.#query(from.query, from.lateral ? lateralScope(owner, outer) : opaque, ctes);
    if (from.kind === 'table-function') this.#expressions(from.args, opaque, ctes);
    if (from.kind !== 'table') return this.#view(from, owner);
    const cte = from.schema ? undefined : ctes.get(from.name.value);
    if (cte) return (this.ctes.set(from, cte), this.#view(from, owner));
    const table = this.#tables.get(from);
    invariant(table, 'every table of a statement has been looked up');
    for (const name of table.listed ? ctes.keys() : []) {
      const captures = (other: string): boolean =>
        sameName(name, other) && !(from.schema && other !== nodeAt(table, 0).table);
      if ([table.name, ...table.nodes.map((node) => node.table)].some(captures))
        refuse(`a CTE named ${name} beside the table ${table.name}`);
    }
    const ref = { node: from, table, alias: (from.alias ?? from.name).value, owner, conditions: [], matches: [] };
    this.refs.push(ref);
    this.#refs.set(from, ref);
    return [ref];
  }

  #view(from: From, owner: Ref['owner']): Ref[] {
    const ref = this.#viewAt?.(this, from, owner);
    if (!ref) return [];
    this.views.push(ref);
    this.#refs.set(from, ref);
    return [ref];
  }

  #join(join: Join, owner: Ref['owner'], outer: Scope | undefined, ctes: Ctes): Ref[] {
    const left = this.#from(join.left, owner, outer, ctes);
    const right = this.#from(join.right, owner, outer, ctes);
    this.#expressions(join.on, { from: join, aliases: [], outer }, ctes);
    const filtered = [...(join.type === 'left' ? [] : left), ...(join.type === 'right' ? [] : right)];
    if (join.on) for (const ref of filtered) ref.conditions.push(join.on);
    const visible = (ref: Ref): string[] =>
      ref.table.schema?.columns.flatMap((column) => (column.invisible ? [] : column.name)) ?? [];
    for (const name of join.natural
      ? left.flatMap(visible).filter((name) => right.flatMap(visible).includes(name))
      : (join.using ?? [])) {
      const [a, b] = [join.left, join.right].map((side) => {
        const ref = holderOf(this.#refs, side, name);
        const column = columnOf(ref?.table.schema, name);
        return ref && column ? { ref, column } : undefined;
      });
      if (!a || !b) continue;
      if (filtered.includes(a.ref)) a.ref.matches.push({ column: a.column, other: b });
      if (filtered.includes(b.ref)) b.ref.matches.push({ column: b.column, other: a });
    }
    return [...left, ...right];
  }

  #expressions(root: object | undefined, scope: Scope | undefined, ctes: Ctes, subqueryScope = scope): void {
    walk(root, (node: AstNode) => {
      if (node.kind === 'query') this.#query(node, subqueryScope, ctes);
      const ref = node.kind === 'column' && lookUp(this.#refs, node, scope);
      if (ref) this.owners.set(node, ref);
      return node.kind !== 'query';
    });
  }
}

/** Only the tables before it are known by then. A RIGHT JOIN hides some of those, and their names then mean other tables. */
function lateralScope(owner: Ref['owner'], outer: Scope | undefined): Scope {
  const from = 'from' in owner ? owner.from : undefined;
  return findAll(from, 'join').some(({ type }) => type === 'right') ? opaque : { from, aliases: [], outer };
}
