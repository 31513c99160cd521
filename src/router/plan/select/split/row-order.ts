import { sameName } from '../../../../mysql/quote.js';
import type { ColumnSchema } from '../../../../mysql/schema.js';
import type { AstNode, Expr, FunctionCall, Ordering, Query, Select, SelectItem } from '../../../sql/ast.js';
import { contains, isAggregate, isList, outermost } from '../../../sql/portable.js';
import { findAll, isInside, isStar, unwrap } from '../../../sql/walk.js';

/**
 * Whether the order in which rows with these columns are met may show in a statement's values: in which row stands for
 * a group, in the last digits of a variance, or in a list, window or inner LIMIT that leaves ties open. SQL promises nothing there, but programs have come
 * to count on what one table does.
 */
export function showsRowOrder(root: Query, columns: readonly ColumnSchema[]): boolean {
  const folds = columns.some(({ collation }) => collation !== null && !collation.endsWith('_bin'));
  return contains(root, (node) => {
    switch (node.kind) {
      case 'window':
        return true;
      case 'call':
        return isList(node) || /^(ROWNUM|STD|STDDEV\w*|VAR\w+)$/.test(node.name) || carriesState(node);
      case 'set-operation':
        return folds && !node.all;
      case 'select':
        return picksRows(node, [], folds);
      case 'query':
        if (node.orderBy.length === 0) return node !== root && node.limit !== undefined;
        return node.body.kind === 'select' && picksRows(node.body, node.orderBy, folds);
      default:
        return false;
    }
  });
}

/** Sorting doubles the work of a copy. That is too much for many rows, if it only picks among texts that compare equal. */
export function isWorthSorting(root: Query, areMany: boolean): boolean {
  return !areMany || showsRowOrder(root, []);
}

/** Whether each row's value follows from that of the row before. */
function carriesState({ name, args }: FunctionCall): boolean {
  return (name === 'RAND' || name === 'LAST_INSERT_ID') && args.length > 0;
}

/** Whether it folds rows into one, and uses a column in which they may differ. */
function picksRows(
  { items, groupBy, having, distinct }: Select,
  orderBy: readonly Ordering[],
  folds: boolean,
): boolean {
  const used = outermost([items, having, orderBy], (node): node is Expr => node.kind === 'column' || isAggregate(node));
  const grouped = groupBy.length > 0 || used.some(isAggregate);
  if (!grouped && !distinct) return false;
  const keys = groupBy.flatMap(({ expr }) => itemMeant(unwrap(expr), items) ?? []);
  const fixed = (grouped ? [...groupBy, ...keys] : items).map(({ expr }) => columnName(unwrap(expr)));
  const names = [...fixed, ...items.map(({ alias }) => alias?.value)];
  const isFixed = (column: Expr): boolean =>
    keys.some((item) => isInside(column, item)) || names.some((name) => sameName(name, columnName(column)));
  return folds || used.some((expr) => expr.kind === 'column' && !isFixed(expr));
}

/** The item that a term of GROUP BY names by its position or its alias. */
function itemMeant(term: Expr, items: readonly SelectItem[]): SelectItem | undefined {
  if (items.some(({ expr }) => isStar(expr))) return undefined;
  if (term.kind === 'literal') return typeof term.value === 'bigint' ? items[Number(term.value) - 1] : undefined;
  const name = term.kind === 'column' && !term.table ? term.name : undefined;
  // A column of that name comes before the alias.
  const isColumn = findAll(items, 'column').some((column) => sameName(column.name, name));
  return isColumn ? undefined : items.find(({ alias }) => sameName(alias?.value, name));
}

function columnName(node: AstNode): string | undefined {
  return node.kind === 'column' ? node.name : undefined;
}

/** A table or derived table that gives its rows in this order. Without a LIMIT, MySQL would ignore the ORDER BY. */
export function sortedBy(order: readonly string[], place: string, alias: string): string {
  if (order.length === 0) return place;
  return `(SELECT * FROM ${place} AS ${alias} ORDER BY ${order.join(', ')} LIMIT ${Number.MAX_SAFE_INTEGER})`;
}
