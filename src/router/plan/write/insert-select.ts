import { quoteName } from '../../../mysql/quote.js';
import type { ColumnSchema } from '../../../mysql/schema.js';
import { codecOf } from '../../../mysql/values/index.js';
import type { Table } from '../../catalog/table.js';
import { refuse } from '../../refuse.js';
import type { Insert, Query } from '../../sql/ast.js';
import type { Bound } from '../../sql/bound.js';
import { contains, isAggregate, hasUnknownCalls } from '../../sql/portable.js';
import { type Edit, inserting, replacing } from '../../sql/splice.js';
import { findAll, isStar } from '../../sql/walk.js';
import type { Analysis, Resolved } from '../analysis.js';
import type { Prepared } from '../prepared.js';
import { columnNamed } from './assignments.js';
import type { InsertTarget } from './insert-target.js';
import { itemsOf, type Part } from './insert-values.js';
import { lockingEdits, needsNoConversion, operandOf, selectList, stored, withCollation } from './selection.js';
import { usesLastInsertId } from './session-state.js';
import type { SelectedRows } from './write-plan.js';

/** INSERT ... SELECT: the rows are read under a shared lock and inserted as values, so each gets its ID and its shard. */
export function selectedRowsPlanner(
  { statement: { root }, analysis }: Prepared<Insert>,
  target: InsertTarget,
  query: Query,
  borrowed: readonly Part[],
): (bound: Bound) => SelectedRows {
  const { table, given } = target;
  const locks = [...keyOrder(analysis, query, target), ...lockingEdits(root)];
  const items = query.body.kind === 'select' ? query.body.items : [];
  const list = { start: items[0]?.start ?? 0, end: items.at(-1)?.end ?? 0 };
  // A plain read may have to be repeated, which a stored function would notice.
  const plain = borrowed.length === 0 && !hasUnknownCalls(query) && plainList(analysis, query, given);
  // One server copies rows that it reads from the table that it is filling, which rounds a quotient to its printed digits.
  const readsTarget = items.length > 0 && analysis.refs.filter((ref) => ref.table === table).length > 1;
  const buffered = readsTarget ? [inserting(list.start, ' SQL_BUFFER_RESULT ')] : [];
  return (bound) => {
    const more = itemsOf(bound, borrowed, []).flatMap(withCollation);
    const added = more.length > 0 ? [inserting(list.end, `, ${selectList(more.map(({ sql }) => sql))}`)] : [];
    const returned = root.returning.map((item) => bound.text(item)).join(', ');
    return {
      kind: 'selected',
      selection: {
        sql: bound.text(query, [...buffered, ...added, ...locks]),
        plainSql: plain ? bound.text(query, [replacing(list, ` ${plain}`), ...locks]) : undefined,
        columns: [...given.map((column) => stored(table, column)), ...more.map(({ column }) => column)],
        ignore: root.ignore,
      },
      whenEmpty: returned ? `SELECT ${returned} FROM ${quoteName(table.name)} LIMIT 0` : undefined,
    };
  };
}

/** The SELECT's columns that ON DUPLICATE KEY UPDATE uses. They are selected too, and written in for each row. */
export function borrowedColumns({ statement, analysis }: Prepared<Insert>, table: Table, { body }: Query): Part[] {
  return statement.root.onDuplicate.flatMap(({ column, value }) => {
    const inner = findAll(findAll(value, 'query'), 'column');
    const borrowed = findAll(value, 'column').filter((each) => !analysis.owners.has(each) && !inner.includes(each));
    if (borrowed[0] && (body.kind !== 'select' || body.distinct))
      refuse(
        `the column ${borrowed[0].name} of a DISTINCT or compound SELECT in ON DUPLICATE KEY UPDATE; use VALUES()`,
      );
    return borrowed.map((expr) => ({
      expr,
      column: operandOf(expr, value, stored(table, columnNamed(table, column.name))),
    }));
  });
}

/** The select list by its codecs, if it has only columns of their targets' own types, and no other clause refers to it. */
function plainList(analysis: Analysis, { body, orderBy }: Query, targets: readonly ColumnSchema[]): string | undefined {
  if (body.kind !== 'select' || body.distinct || body.groupBy.length > 0 || body.having) return undefined;
  if (!orderBy.every(({ expr }) => analysis.resolve(expr))) return undefined;
  const sources = body.items.flatMap(({ expr }): (Resolved | undefined)[] => {
    if (!isStar(expr)) return [analysis.resolve(expr)];
    const ref = expr.table ? analysis.owners.get(expr) : body.from && analysis.refOf(body.from);
    return ref?.table.schema?.columns.flatMap((column) => (column.invisible ? [] : { ref, column })) ?? [undefined];
  });
  const list = targets.flatMap((target, at) => {
    const source = sources[at];
    if (!source || !needsNoConversion(source.column, target)) return [];
    return codecOf(target).select(`${quoteName(source.ref.alias)}.${quoteName(source.column.name)}`);
  });
  return list.length === targets.length && list.length === sources.length ? selectList(list) : undefined;
}

/** One table gives its rows in the order of its key. That decides their numbers, and which of two duplicates stays. */
function keyOrder(analysis: Analysis, query: Query, { table, id, ignore, upsert, replace }: InsertTarget): Edit[] {
  const { body, orderBy, limit, lock, end } = query;
  if (body.kind !== 'select' || body.distinct || body.groupBy.length > 0 || orderBy.length > 0 || limit) return [];
  const numbers = id !== undefined || table.schema.columns.some(({ autoIncrement }) => autoIncrement);
  const matters = numbers || ignore || upsert || replace || usesLastInsertId(query);
  const ref = body.from && analysis.refOf(body.from);
  if (!matters || !ref?.table.key || body.having || contains(body.items, isAggregate)) return [];
  const key = ref.table.schema?.primaryKey.map(({ name }) => `${quoteName(ref.alias)}.${quoteName(name)}`) ?? [];
  return key.length > 0 ? [inserting(lock?.start ?? end, ` ORDER BY ${key.join(', ')} `)] : [];
}
