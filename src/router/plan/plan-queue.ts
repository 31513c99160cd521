import { sameName } from '../../mysql/quote.js';
import { columnOf, type ColumnSchema } from '../../mysql/schema.js';
import type { Change, Expr, From, Query, Select } from '../sql/ast.js';
import type { Bound } from '../sql/bound.js';
import { conjuncts, findAll, isInside, isStar, unwrap } from '../sql/walk.js';
import type { Analysis, Resolved } from './analysis.js';
import type { ReadOptions } from './select/read-plan.js';

/** A subquery that takes a queue's first rows: it has a LIMIT, waits for no lock, and can run by itself. */
export interface Queue {
  readonly query: Query;
  readonly select: Select;
  /** The statement's own SELECT, UPDATE or DELETE, and its columns that must equal one that the subquery gives. */
  readonly block: Select | Change | undefined;
  readonly matches: readonly Match[];
}

export interface Match {
  readonly outer: Resolved;
  readonly inner: Resolved;
}

/** With one call's values. */
export interface BoundQueue extends Queue {
  readonly bound: Bound;
  readonly options: ReadOptions;
}

export function takesFirstRows({ limit, lock }: Query): boolean {
  return limit !== undefined && lock !== undefined && lock.clauses.every(({ wait }) => /SKIP|NOWAIT/i.test(wait));
}

export function queueIn(analysis: Analysis): Queue | undefined {
  const { root } = analysis;
  const top = root.kind === 'insert' ? root.query : root;
  const query = findAll(top, 'query').find((each) => each !== root && takesFirstRows(each));
  if (!top || query?.body.kind !== 'select' || !standsAlone(analysis, query, query.body)) return undefined;
  const body = top.kind === 'query' ? top.body : top;
  const isBlock = top !== query && (body.kind === 'select' || body.kind === 'update' || body.kind === 'delete');
  const block = isBlock ? body : undefined;
  return { query, select: query.body, block, matches: block ? matchesIn(analysis, block, query) : [] };
}

function standsAlone({ owners, ctes }: Analysis, query: Query, { items }: Select): boolean {
  const isOwn = (column: Expr & { kind: 'column' }): boolean => {
    const owner = owners.get(column);
    if (owner) return isInside(owner.node, query);
    return !column.table && (column.name === '*' || items.some(({ alias }) => sameName(alias?.value, column.name)));
  };
  return findAll(query, 'column').every(isOwn) && !findAll(query, 'table').some((table) => ctes.has(table));
}

function matchesIn(analysis: Analysis, { from, where }: Select | Change, queue: Query): Match[] {
  const parts = from ? innerParts(from) : [];
  const queryOf = (part: From): Query | undefined => {
    const source = part.kind === 'derived' ? part : part.kind === 'table' ? analysis.ctes.get(part) : undefined;
    return source?.columns ? undefined : source?.query;
  };
  /** The queue's column that a query passes on under a name, or as its only one. */
  const trace = (query: Query | undefined, name?: string): Resolved | undefined => {
    if (query?.body.kind !== 'select') return undefined;
    const { items, from: source } = query.body;
    for (const { expr, alias } of items) {
      if (expr.kind !== 'column' || !source) continue;
      if (name !== undefined && !isStar(expr) && !sameName(alias?.value ?? expr.name, name)) continue;
      const wanted = isStar(expr) ? name : expr.name;
      if (query === queue) return isStar(expr) ? columnIn(source, wanted) : analysis.resolve(expr);
      return expr.table && expr.table.value !== aliasOf(source) ? undefined : trace(queryOf(source), wanted);
    }
    return undefined;
  };
  const columnIn = (part: From, name: string | undefined): Resolved | undefined => {
    const ref = analysis.refOf(part);
    const column = name === undefined ? undefined : columnOf(ref?.table.schema, name);
    return ref && column && { ref, column };
  };
  const innerOf = (expr: Expr): Resolved | undefined => {
    if (expr.kind === 'subquery') return trace(expr.query);
    if (expr.kind !== 'column') return undefined;
    const part = parts.find((each) => aliasOf(each) === expr.table?.value && queryOf(each));
    return part && trace(queryOf(part), expr.name);
  };

  const joins = parts.filter((part) => part.kind === 'join');
  const pairs = [where, ...joins.map(({ on }) => on)].flatMap(conjuncts).flatMap((condition) => {
    if (condition.kind !== 'operation' || !['=', 'IN'].includes(condition.operator)) return [];
    return bothWays(condition.operands.map(unwrap)).map(([a, b]) => [analysis.resolve(a), innerOf(b)]);
  });
  for (const { using = [], left, right } of joins)
    for (const [a, b] of bothWays([left, right]))
      pairs.push(...using.map((name) => [columnIn(a, name), trace(queryOf(b), name)]));
  return pairs.flatMap(([outer, inner]) =>
    outer && inner && isAlike(outer.column, inner.column) ? { outer, inner } : [],
  );
}

/** The inner joins at the top of a FROM, and what they join. */
function innerParts(from: From): From[] {
  if (from.kind !== 'join') return [from];
  return from.type === 'inner' ? [from, ...innerParts(from.left), ...innerParts(from.right)] : [];
}

function aliasOf(part: From): string | undefined {
  return part.kind === 'join' ? undefined : (part.alias ?? (part.kind === 'table' ? part.name : undefined))?.value;
}

function bothWays<T>([a, b, more]: readonly T[]): [T, T][] {
  return a && b && !more
    ? [
        [a, b],
        [b, a],
      ]
    : [];
}

function isAlike(a: ColumnSchema, b: ColumnSchema): boolean {
  return a.columnType === b.columnType && a.collation === b.collation;
}
