import { sameName } from '../../mysql/quote.js';
import { remembered } from '../../remembered.js';
import type { Derived, Dml, Expr, From, Query, QueryBody, Select } from '../sql/ast.js';
import { contains, isAggregate, isPortable } from '../sql/portable.js';
import { findAll, hasStar, unwrap } from '../sql/walk.js';
import { type Analysis, isSameColumn, type Resolved } from './analysis.js';

/**
 * For a column that a derived table passes on: the WHERE of the query around that table, and how it names the column. A
 * row or a group that fails it is thrown away there, so the shards that hold only such rows need not be read.
 */
export function outerCondition(
  analysis: Analysis,
  target: Resolved,
): { condition: Expr; isTarget: (expr: Expr) => boolean } | undefined {
  const { owner } = target.ref;
  if (owner.kind !== 'select') return undefined;
  const around = derivedOf(analysis.root).get(owner);
  if (!around || owner.rollup) return undefined;
  const { derived, sides, orders } = around;
  const isColumn = (expr: Expr): boolean => isSameColumn(analysis.resolve(unwrap(expr)), target);
  const clauses = [owner.items, owner.having, orders];
  // One row or group must not depend on the rows of another value. A function that is not built in may be an aggregate.
  const isApart = owner.groupBy[0] ? owner.groupBy.some(({ expr }) => isColumn(expr)) : !contains(clauses, isAggregate);
  if (!isApart || !isPortable(clauses) || contains(clauses, ({ kind }) => kind === 'window')) return undefined;
  const goesByPlace = derived.columns !== undefined || sides.length > 1;
  if (goesByPlace && sides.some(hasStar)) return undefined;

  const { columnType, collation } = target.column;
  const names = owner.items.flatMap(({ expr }, at) => {
    if (!isColumn(expr)) return [];
    const items = sides.map((side) => side.items[at]);
    const columns = items.map((item) => item && analysis.resolve(unwrap(item.expr))?.column);
    // A union of unlike types would compare in another way than the column does.
    const isAlike = columns.every((column) => column?.columnType === columnType && column.collation === collation);
    return isAlike ? (derived.columns?.[at] ?? items[0]?.alias?.value ?? columns[0]?.name ?? []) : [];
  });
  const holds = (from: From | undefined): boolean =>
    from === derived || (from?.kind === 'join' && (holds(from.left) || holds(from.right)));
  const outer = findAll(analysis.root, 'select').find(({ from }) => holds(from));
  const isTarget = (expr: Expr): boolean =>
    expr.kind === 'column' &&
    (expr.table ? !expr.schema && expr.table.value === derived.alias?.value : outer?.from === derived) &&
    names.some((name) => sameName(name, expr.name));
  return outer?.where && { condition: outer.where, isTarget };
}

/** The derived table that each SELECT gives its rows to, with all the SELECTs that do. None has a LIMIT, or rows of VALUES. */
const derivedOf = remembered((root: Dml) => {
  const found = new Map<Select, { derived: Derived; sides: Select[]; orders: object[] }>();
  for (const derived of findAll(root, 'derived')) {
    const { sides, orders, isPlain } = sidesOf(derived.query);
    for (const side of isPlain ? sides : []) found.set(side, { derived, sides, orders });
  }
  return found;
});

/** The SELECTs whose rows make up a query's, from left to right. It is plain if no part has a LIMIT, or rows of VALUES. */
export function sidesOf(query: Query): { sides: Select[]; orders: object[]; isPlain: boolean } {
  const [sides, orders]: [Select[], object[]] = [[], []];
  let isPlain = true;
  const left: QueryBody[] = [query];
  for (let body; (body = left.pop());) {
    if (body.kind === 'select') sides.push(body);
    else if (body.kind === 'set-operation') left.push(body.right, body.left);
    else if (body.kind === 'values') isPlain = false;
    else {
      isPlain &&= !body.limit;
      left.push(body.body);
      if (body.orderBy.length > 0) orders.push(body.orderBy);
    }
  }
  return { sides, orders, isPlain };
}
