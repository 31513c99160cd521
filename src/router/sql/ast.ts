import type { Value } from '../../mysql/quote.js';

/** Offsets into the statement's text. Shard SQL is spliced from that text, never printed from the tree. */
export interface Span {
  readonly start: number;
  readonly end: number;
}

export interface Name extends Span {
  readonly value: string;
}

export interface Literal extends Span {
  readonly kind: 'literal';
  /** Undefined where only MySQL can tell: fractions, bits, hexadecimal numbers, typed and introduced strings. */
  readonly value: Value | undefined;
}

export interface Param extends Span {
  readonly kind: 'param';
  readonly index: number;
  readonly inLimit?: boolean;
}

export interface Column extends Span {
  readonly kind: 'column';
  /** `*` for a star. */
  readonly name: string;
  readonly table?: Name | undefined;
  readonly schema?: Name | undefined;
}

/**
 * Operators are upper case: AND and OR (any number of operands), XOR, NOT, `=`, `<>`, `+`, IN and NOT IN (the subject,
 * then the list or one subquery), BETWEEN, LIKE, IS NULL, IS NOT TRUE, CASE, EXISTS, ANY, ALL, COLLATE, INTERVAL, ROW,
 * DEFAULT (no operands), `()` for parentheses, and so on.
 */
export interface Operation extends Span {
  readonly kind: 'operation';
  readonly operator: string;
  readonly operands: readonly Expr[];
}

export interface FunctionCall extends Span {
  readonly kind: 'call';
  /** Upper case. A stored function keeps its `SCHEMA.` prefix. */
  readonly name: string;
  /** Types, units and keywords among the arguments are left out: they are in the text. */
  readonly args: readonly Expr[];
  readonly distinct: boolean;
  readonly orderBy: readonly Ordering[];
  readonly separator?: Expr | undefined;
  readonly limit?: Limit | undefined;
  readonly over?: Window | undefined;
}

export interface Window extends Span {
  readonly kind: 'window';
  readonly partitionBy: readonly Expr[];
  readonly orderBy: readonly Ordering[];
}

export interface Variable extends Span {
  readonly kind: 'variable';
  /** With its `@` or `@@`. A user variable's is unquoted, and in lower case. */
  readonly name: string;
}

export interface Subquery extends Span {
  readonly kind: 'subquery';
  readonly query: Query;
}

export type Expr = Literal | Param | Column | Operation | FunctionCall | Variable | Subquery;

export interface Ordering extends Span {
  readonly expr: Expr;
  readonly descending: boolean;
}

/** Spans the whole clause, keyword included. */
export interface Limit extends Span {
  readonly count: Literal | Param | undefined;
  readonly offset?: Literal | Param | undefined;
  readonly withTies?: boolean;
}

/** Spans `[schema.]name [PARTITION (...)] [[AS] alias] [index hints]`. It may name a CTE: see `Analysis`. */
export interface TableRef extends Span {
  readonly kind: 'table';
  readonly schema?: Name | undefined;
  readonly name: Name;
  readonly partitions?: Span | undefined;
  readonly alias?: Name | undefined;
  readonly hints?: Span | undefined;
}

export interface Derived extends Span {
  readonly kind: 'derived';
  readonly lateral: boolean;
  readonly query: Query;
  readonly alias: Name | undefined;
  readonly columns: readonly string[] | undefined;
}

/** JSON_TABLE. */
export interface TableFunction extends Span {
  readonly kind: 'table-function';
  readonly args: readonly Expr[];
  readonly alias: Name | undefined;
}

/** A comma is an inner join too. */
export interface Join extends Span {
  readonly kind: 'join';
  readonly type: 'inner' | 'left' | 'right';
  readonly left: From;
  readonly right: From;
  readonly on?: Expr | undefined;
  readonly using?: readonly string[] | undefined;
  readonly natural?: boolean;
}

export type From = TableRef | Derived | TableFunction | Join;

export interface SelectItem extends Span {
  readonly expr: Expr;
  readonly alias: Name | undefined;
}

/** From SELECT to the end of HAVING or WINDOW. ORDER BY, LIMIT and locks belong to the `Query` around it. */
export interface Select extends Span {
  readonly kind: 'select';
  readonly distinct: boolean;
  /** SQL_CALC_FOUND_ROWS. */
  readonly countsAll?: Span | undefined;
  readonly items: readonly SelectItem[];
  readonly from: From | undefined;
  readonly where: Expr | undefined;
  readonly groupBy: readonly Ordering[];
  readonly rollup: boolean;
  readonly having: Expr | undefined;
  readonly windows: readonly Window[];
}

export interface SetOperation extends Span {
  readonly kind: 'set-operation';
  readonly operator: 'UNION' | 'INTERSECT' | 'EXCEPT';
  readonly all: boolean;
  readonly left: QueryBody;
  readonly right: QueryBody;
}

/** `VALUES ROW(1, 2), ROW(3, 4)` as a query. MariaDB leaves out ROW. */
export interface ValuesBody extends Span {
  readonly kind: 'values';
  readonly rows: readonly Row[];
}

/** A `Query` here was written in parentheses, which its span leaves out. */
export type QueryBody = Select | SetOperation | ValuesBody | Query;

export interface Cte extends Span {
  readonly name: Name;
  readonly columns: readonly string[] | undefined;
  readonly query: Query;
}

export interface With extends Span {
  readonly recursive: boolean;
  readonly ctes: readonly Cte[];
}

export interface Query extends Span {
  readonly kind: 'query';
  readonly with: With | undefined;
  readonly body: QueryBody;
  readonly orderBy: readonly Ordering[];
  readonly limit: Limit | undefined;
  readonly lock: (Span & { readonly clauses: readonly LockClause[] }) | undefined;
}

export interface LockClause {
  /** FOR UPDATE, FOR SHARE or LOCK IN SHARE MODE. */
  readonly strength: string;
  /** The names after OF. */
  readonly tables: readonly string[] | undefined;
  /** NOWAIT, SKIP LOCKED, WAIT and its seconds, or empty. */
  readonly wait: string;
}

export interface Row extends Span {
  readonly values: readonly Expr[];
}

export interface Assignment extends Span {
  readonly column: Column;
  readonly value: Expr;
}

/** `AS name (columns)` after the rows of an INSERT. */
export interface RowAlias extends Span {
  readonly name: string;
  readonly columns: readonly string[] | undefined;
}

/** INSERT or REPLACE. The `SET a = 1` form is given as columns and one row. */
export interface Insert extends Span {
  readonly kind: 'insert';
  readonly replace: boolean;
  readonly ignore: boolean;
  readonly table: TableRef;
  readonly columns: readonly Column[] | undefined;
  readonly rows: readonly Row[];
  readonly query: Query | undefined;
  /** Where the rows and their alias, or the query, end. ON DUPLICATE KEY UPDATE and RETURNING follow. */
  readonly rowsEnd: number;
  readonly rowAlias: RowAlias | undefined;
  readonly onDuplicate: readonly Assignment[];
  readonly returning: readonly SelectItem[];
}

/** UPDATE or DELETE. */
export interface Change extends Span {
  readonly kind: 'update' | 'delete';
  readonly with: With | undefined;
  readonly ignore: boolean;
  /** The tables that a multi-table DELETE names, as stars. Otherwise empty. */
  readonly targets: readonly Column[];
  readonly from: From;
  /** All of `from`, with any parentheses around it. */
  readonly fromSpan: Span;
  readonly assignments: readonly Assignment[];
  readonly where: Expr | undefined;
  /** Where the WHERE clause ends, or would be written. */
  readonly whereEnd: number;
  readonly orderBy: readonly Ordering[];
  readonly limit: Limit | undefined;
  readonly returning: readonly SelectItem[];
}

export type Dml = Query | Insert | Change;
export type AstNode = Expr | From | QueryBody | Window | Insert | Change;
