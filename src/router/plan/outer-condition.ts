import { sameName } from '../../mysql/quote.js';
import type { Expr, From } from '../sql/ast.js';
import { contains, isAggregate, isPortable } from '../sql/portable.js';
import { findAll, unwrap } from '../sql/walk.js';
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
  const derived = findAll(analysis.root, 'derived').find(({ query }) => query.body === owner);
  if (!derived || derived.query.limit || owner.rollup) return undefined;
  const isColumn = (expr: Expr): boolean => isSameColumn(analysis.resolve(unwrap(expr)), target);
  const clauses = [owner.items, owner.having, derived.query.orderBy];
  // One row or group must not depend on the rows of another value. A function that is not built in may be an aggregate.
  const isApart = owner.groupBy[0] ? owner.groupBy.some(({ expr }) => isColumn(expr)) : !contains(clauses, isAggregate);
  if (!isApart || !isPortable(clauses) || contains(clauses, ({ kind }) => kind === 'window')) return undefined;
  if (derived.columns && owner.items.some(({ expr }) => expr.kind === 'column' && expr.name === '*')) return undefined;

  const names = owner.items.flatMap(({ expr, alias }, at) =>
    isColumn(expr) ? (derived.columns?.[at] ?? alias?.value ?? target.column.name) : [],
  );
  const holds = (from: From | undefined): boolean =>
    from === derived || (from?.kind === 'join' && (holds(from.left) || holds(from.right)));
  const outer = findAll(analysis.root, 'select').find(({ from }) => holds(from));
  const isTarget = (expr: Expr): boolean =>
    expr.kind === 'column' &&
    (expr.table ? !expr.schema && expr.table.value === derived.alias?.value : outer?.from === derived) &&
    names.some((name) => sameName(name, expr.name));
  return outer?.where && { condition: outer.where, isTarget };
}
