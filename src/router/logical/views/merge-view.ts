import { mysqlError } from '../../../mysql/errors.js';
import { quoteName, sameName } from '../../../mysql/quote.js';
import { columnOf } from '../../../mysql/schema.js';
import type { Analysis, Ref } from '../../plan/analysis.js';
import type { Column, Expr, From, Insert, Join, Query, Select } from '../../sql/ast.js';
import { contains, isAggregate } from '../../sql/portable.js';
import { type Edit, inserting, replacing } from '../../sql/splice.js';
import { findAll, isInside, isStar, unwrap } from '../../sql/walk.js';
import type { PlainView } from './plain-view.js';
import { qualifierOf } from '../../plan/scope.js';

/** The edits that put a view's tables, condition and columns in a statement. Undefined if that could change its meaning. */
export function mergeEdits(analysis: Analysis, ref: Ref, view: PlainView, isWritten: boolean): Edit[] | undefined {
  const { root } = analysis;
  const { owner, node, alias } = ref;
  if (owner.kind === 'query' || node.hints || node.partitions) return undefined;
  const query = findAll(root, 'query').find(({ body }) => body === owner);
  const columns = findAll(query ?? owner, 'column');
  const exprOf = (column: Column): Expr | undefined =>
    view.columns.find(({ name }) => sameName(name, column.name))?.expr;
  const uses = columns.filter((column) => column.name !== '*' && analysis.owners.get(column) === ref);
  const unclear =
    uses.find((column) => !exprOf(column)) ?? columns.find((column) => isUnclear(column, analysis, ref, view, query));
  if (unclear && isWritten && !analysis.resolve(unclear))
    throw mysqlError(
      'ER_BAD_FIELD_ERROR',
      `Unknown column '${analysis.sql.slice(unclear.start, unclear.end).replaceAll('`', '')}' in 'field list'`,
    );
  if (unclear || (isWritten && !view.isOneTable && root.kind !== 'update')) return undefined;
  const targets =
    root.kind === 'query'
      ? []
      : (root.kind === 'insert' ? root.onDuplicate : root.assignments).map(({ column }) => column);
  if (uses.some((column) => targets.includes(column) && exprOf(column)?.kind !== 'column')) return undefined;
  if (owner.kind === 'insert') return insertEdits(owner, view, uses, exprOf);

  const joins = findAll(owner.from, 'join');
  if (joins.some(({ using, natural }) => using ?? natural)) return undefined;
  // The view's condition must not take away the rows that an outer join makes up for it.
  const outerJoin = joins.findLast((join) => isInside(node, optionalSide(join)));
  const stars = owner.kind === 'select' ? starsOf(owner, analysis, ref) : [];
  const computed = [
    ...(stars[0] ? view.columns.map(({ expr }) => expr) : []),
    ...uses.flatMap((use) => exprOf(use) ?? []),
  ].filter(({ kind }) => kind !== 'column');
  // An expression would not be NULL for a missing row, nor count as grouped, and a bare number would be a position.
  const needsColumns =
    outerJoin ?? (owner.kind === 'select' && (owner.groupBy[0] ?? owner.having ?? contains(owner.items, isAggregate)));
  if (computed.some((expr) => needsColumns || findAll(expr, 'column').length === 0)) return undefined;

  const sqlOf = (expr: Expr): string =>
    expr.kind === 'column' ? view.text(expr, alias) : `(${view.text(expr, alias)})`;
  const edits = [
    replacing(node, view.from.kind === 'join' ? `(${view.text(view.from, alias)})` : view.text(view.from, alias)),
  ];
  const items = findAll(query ?? owner, 'select').flatMap((select) => select.items);
  for (const use of uses) {
    const column = view.columns.find(({ name }) => sameName(name, use.name));
    if (!column) continue;
    edits.push(replacing(use, sqlOf(column.expr)));
    const item = items.find((each) => !each.alias && unwrap(each.expr) === use);
    if (item) edits.push(inserting(item.end, ` AS ${quoteName(column.name)}`));
  }
  const all = view.columns.map(({ name, expr }) => `${sqlOf(expr)} AS ${quoteName(name)}`).join(', ');
  for (const star of stars) {
    const tables = star.table || !owner.from ? [node] : leavesOf(owner.from);
    edits.push(
      replacing(star, tables.map((each) => (each === node ? all : `${quoteName(nameOf(each))}.*`)).join(', ')),
    );
  }
  if (!view.where) return edits;
  const filter = `(${view.text(view.where, alias)})`;
  const condition = outerJoin ? outerJoin.on : owner.where;
  if (condition) return [inserting(condition.start, `${filter} AND (`), ...edits, inserting(condition.end, ')')];
  return [...edits, inserting(owner.kind === 'select' ? (owner.from ?? node).end : owner.whereEnd, ` WHERE ${filter}`)];
}

function insertEdits(
  root: Insert,
  view: PlainView,
  uses: readonly Column[],
  exprOf: (column: Column) => Expr | undefined,
): Edit[] | undefined {
  const { from } = view;
  if (from.kind !== 'table' || from.schema) return undefined;
  const columnSql = (expr: Expr | undefined): string => (expr?.kind === 'column' ? quoteName(expr.name) : '');
  const list = root.columns ? [] : view.columns.map(({ expr }) => columnSql(expr));
  if ([...list, ...uses.map((use) => columnSql(exprOf(use)))].includes('')) return undefined;
  const table = quoteName(from.name.value);
  return [
    replacing(root.table, root.columns ? table : `${table} (${list.join(', ')})`),
    ...uses.map((use) => replacing(use, (use.table ? `${table}.` : '') + columnSql(exprOf(use)))),
  ];
}

/** Whether a name might mean something else once the view's tables stand in its place. */
function isUnclear(column: Column, analysis: Analysis, ref: Ref, view: PlainView, query: Query | undefined): boolean {
  const { name, table } = column;
  const holder = analysis.owners.get(column);
  if (table) return !holder && table.value === ref.alias;
  // A string with no alias names its item, and ORDER BY may mean that.
  if (
    ref.owner.kind === 'select' &&
    ref.owner.items.some(({ expr }) => expr.kind === 'literal' && sameName(String(expr.value), name))
  )
    return true;
  const others = analysis.refs.filter((other) => other !== ref && isInside(other.node, query ?? ref.owner));
  if (holder === ref)
    return others.some(
      (other) => other.alias === ref.alias || (other.owner === ref.owner && columnOf(other.table.schema, name)),
    );
  // A table of an inner query has the first claim to a name, as an item's alias has in ORDER BY.
  if (holder && holder.owner !== ref.owner && others.includes(holder)) return false;
  const isAlias = ref.owner.kind === 'select' && ref.owner.items.some(({ alias }) => sameName(alias?.value, name));
  if (isAlias && query?.orderBy.some(({ expr }) => expr === column)) return false;
  return view.namesBeneath.has(name.toLowerCase()) || columnOf(ref.table.schema, name) !== undefined;
}

function starsOf({ items }: Select, analysis: Analysis, ref: Ref): Column[] {
  return items.flatMap(({ expr }) => (isStar(expr) && (!expr.table || analysis.owners.get(expr) === ref) ? expr : []));
}

function optionalSide({ type, left, right }: Join): From | undefined {
  return type === 'left' ? right : type === 'right' ? left : undefined;
}

function leavesOf(from: From): Exclude<From, Join>[] {
  return from.kind === 'join' ? [...leavesOf(from.left), ...leavesOf(from.right)] : [from];
}

function nameOf(from: Exclude<From, Join>): string {
  return qualifierOf(from)?.value ?? '';
}
