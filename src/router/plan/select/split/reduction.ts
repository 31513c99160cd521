import type { Flavor } from '../../../../mysql/flavor.js';
import type { ColumnSchema } from '../../../../mysql/schema.js';
import { hasRowsSql } from '../../../../mysql/select-habits.js';
import { isAccepted } from '../../../catalog/key-definition.js';
import type { Expr, Limit, QueryBody } from '../../../sql/ast.js';
import type { Bound } from '../../../sql/bound.js';
import { constantOf } from '../../../sql/constant-of.js';
import { contains, isAggregate, isPortable, outermost } from '../../../sql/portable.js';
import type { Edit } from '../../../sql/splice.js';
import { findAll } from '../../../sql/walk.js';
import { isSameColumn, type Ref, type Resolved } from '../../analysis.js';
import { type Block, type SortTerm, type Term, termSql, withoutConstants } from './block.js';
import { schemaOf } from './from-clause.js';
import { type Partial, splitAggregates } from './partial-aggregates.js';
import type { Reader } from './readers.js';
import { columnSql, isLong } from './relation.js';
import { showsRowOrder } from './row-order.js';

/**
 * How a shard cuts its rows down. A group is sent as one of its rows and its partial aggregates, so that the
 * statement's own expressions are evaluated again over real columns, with their types and collations.
 */
export interface Reduction {
  readonly partials: readonly Partial[];
  /** Empty for one group of all rows. */
  readonly groupBy?: readonly Term[] | undefined;
  readonly having?: Term | undefined;
  /** Set when only each shard's first rows in this order can be among the statement's. */
  readonly top?: readonly SortTerm[] | undefined;
  /** Cuts the `top` rows in place of the block's own LIMIT. */
  readonly limit?: Limit;
  /** Whether texts that their collation calls equal stay apart, since another collation may compare them. */
  readonly bytewise?: boolean;
  /** Whether any one row will do. */
  readonly oneRow?: boolean;
  /** Whether only MIN and MAX read the rows. A test for an empty shard would then turn a look at an index's end into a scan. */
  readonly ignoresNulls?: boolean;
}

const none: Reduction = { partials: [] };

export function planReduction(block: Block, anchor: Ref, reader: Reader, flavor: Flavor): Reduction {
  const { select, query } = block;
  if (reader === 'uncertain' || (!isPortable(block.clauses) && !onlyKnownFunctions(block))) return none;
  if (reader !== 'rows' && !select.having && outermost(select.items, isAggregate).length === 0) {
    if (block.windowed || block.aggregates.length > 0) return none;
    return reader === 'existence' ? { ...none, oneRow: true } : distinctValues(block);
  }
  const order = query?.limit && !query.limit.withTies && !block.windowed ? block.order : undefined;
  if (block.grouped) return partialGroups(block, anchor, order, flavor);
  if (block.windowed || select.having) return none;
  const limit = unionLimitOf(block);
  if (limit) return { ...none, top: [], limit };
  if (!select.distinct) return { ...none, top: order && untilUnique(block, order) };
  const items = itemTerms(block);
  return items && block.order?.every((term) => isAmong(term, items)) ? { ...none, groupBy: items, top: order } : none;
}

/** The LIMIT of a statement that is a UNION ALL in no order. It takes no more rows than that from this side. */
function unionLimitOf({ analysis: { root }, select, query }: Block): Limit | undefined {
  if (root.kind !== 'query' || root.orderBy.length > 0 || query || select.distinct) return undefined;
  const holds = (body: QueryBody): boolean =>
    body.kind === 'set-operation'
      ? body.operator === 'UNION' && body.all && [body.left, body.right].some(holds)
      : body === select;
  return holds(root.body) && !showsRowOrder(root, []) ? root.limit : undefined;
}

function partialGroups(block: Block, anchor: Ref, order: readonly SortTerm[] | undefined, flavor: Flavor): Reduction {
  const { select } = block;
  const groups = groupTerms(block);
  if (!groups) return none;
  const countsApart = (argument: Expr): boolean =>
    block.groupsByKeyOf(anchor) || block.isKeyOf(anchor, block.term(argument)?.column);
  // Counts of distinct values add up only if a shard's groups are the statement's own.
  const hasOwnGroups = !select.rollup && !columnsIn(block, groups).some(({ column }) => isLong(column));
  const counted = hasOwnGroups ? splitAggregates(block, flavor, countsApart) : undefined;
  const split = counted?.extra.length === 0 ? counted : splitAggregates(block, flavor);
  if (!split) return none;
  const extra = withoutConstants(split.extra);
  const reduction = { partials: split.partials, groupBy: [...groups, ...extra] };
  if (extra.length > 0) return reduction;
  if (!block.groupsByKeyOf(anchor))
    return order && ordersByGroup(block, groups, order) ? { ...reduction, top: order } : reduction;
  const having = select.having && aggregatesOnly(block.term(select.having, true));
  return { ...reduction, having, top: select.distinct || (select.having && !having) ? undefined : order };
}

/** Then the first groups of all are among each shard's first, so none of their parts is cut off. */
function ordersByGroup({ select, query }: Block, groups: readonly Term[], order: readonly Term[]): boolean {
  if (select.having || select.distinct || select.rollup || !query?.orderBy.length) return false;
  return separatesGroups(order, groups) && order.every((term) => isAmong(term, groups));
}

/** Whether no two groups tie in the order. Sorting looks only at the start of a long value. */
export function separatesGroups(order: readonly Term[], groups: readonly Term[]): boolean {
  return groups.every((term) => term.column && !isLong(term.column.column) && isAmong(term, order));
}

/** Keeps enough rows whether or not MySQL heeds the block's GROUP BY. */
function distinctValues(block: Block): Reduction {
  const [groups, items] = [groupTerms(block), itemTerms(block)];
  return groups && items ? { ...none, groupBy: [...groups, ...items], bytewise: true } : none;
}

function groupTerms(block: Block): Term[] | undefined {
  const terms = block.sortTerms(block.select.groupBy);
  return terms?.some(({ expr }) => contains(expr, isAggregate)) ? undefined : terms;
}

export function itemTerms(block: Block): Term[] | undefined {
  const terms = block.outputs.map((output) => block.outputTerm(output));
  return terms.every((term) => term !== undefined) ? withoutConstants(terms) : undefined;
}

function columnsIn(block: Block, terms: readonly Term[]): Resolved[] {
  return terms.flatMap(
    (term) =>
      term.column ??
      findAll([term.expr, [...term.aliases.values()]], 'column').flatMap((column) => block.candidates(column)),
  );
}

export function isAmong({ column, expr }: Term, terms: readonly Term[]): boolean {
  return terms.some((term) => (expr ? term.expr === expr : isSameColumn(term.column, column)));
}

/** Within a shard, terms after the primary keys decide nothing, yet keep MySQL from reading an index in order. */
export function untilUnique({ tables, storedOrder }: Block, order: readonly SortTerm[]): readonly SortTerm[] {
  const places = storedOrder.map((key) => order.findIndex(({ column }) => isSameColumn(column, key)));
  const unique = !places.includes(-1) && tables.every((ref) => schemaOf(ref).primaryKey.length > 0);
  return unique ? order.slice(0, Math.max(...places) + 1) : order;
}

/** A stored function may be an aggregate, which would need every row. */
function onlyKnownFunctions({ clauses }: Block): boolean {
  return findAll(clauses, 'call').every(
    (call) => /^(RAND|UUID|SYSDATE|DATABASE|USER|VERSION)$/.test(call.name) || isPortable({ ...call, args: [] }),
  );
}

/** A shard's select list is not the statement's, so its HAVING can see no plain columns. */
export function aggregatesOnly(term: Term | undefined): Term | undefined {
  if (!term?.expr) return undefined;
  const plain = (expr: Expr): Expr[] =>
    outermost(expr, (node): node is Expr => node.kind === 'column' || isAggregate(node)).filter(
      ({ kind }) => kind === 'column',
    );
  const left = plain(term.expr).flatMap((column) =>
    plain(term.aliases.get(column as Expr & { kind: 'column' }) ?? column),
  );
  return left.length === 0 ? term : undefined;
}

/** The clauses that follow a shard's WHERE. */
export function reductionSql(
  bound: Bound,
  block: Block,
  { groupBy, having, top, limit = block.query?.limit, bytewise, oneRow, ignoresNulls }: Reduction,
  edits: readonly Edit[],
  maxRows?: number,
): string {
  if (oneRow) return ' LIMIT 1';
  const sqlOf = (term: Term): string => termSql(bound, term, edits);
  let sql = '';
  if (groupBy?.length) {
    const columns = columnsIn(block, groupBy);
    // Sorting looks only at the start of a long value, while DISTINCT looks at all of it.
    const whole = columns.filter(({ column }) => isLong(column) || (bytewise && column.collation));
    const digests = having || top ? [] : whole.map((column) => `SHA2(${columnSql(column)}, 256)`);
    sql += ` GROUP BY ${[...inOrderOf(top, groupBy).map(sqlOf), ...digests].join(', ')}`;
  }
  // An empty shard would give a row of NULLs.
  if (groupBy?.length === 0 && !ignoresNulls) sql += ` HAVING ${hasRowsSql}`;
  if (having) sql += ` HAVING ${sqlOf(having)}`;
  const bounds = top && boundsOf(bound, limit);
  if (!top || bounds?.end === undefined) return groupBy?.length ? `${sql} ORDER BY NULL` : sql;
  const order = top.map((term) => sqlOf(term) + (term.descending ? ' DESC' : '')).join(', ');
  return `${sql}${order && ` ORDER BY ${order}`} LIMIT ${maxRows ?? bounds.end}`;
}

/**
 * Terms that make the same groups, and begin as the order does, so that a shard can follow an index and stop at its LIMIT.
 * Beside a table's unique primary key, its other columns change no group.
 */
function inOrderOf(order: readonly Term[] = [], groups: readonly Term[]): readonly Term[] {
  const followsKey = (term: Term): boolean => {
    const key = term.column ? uniqueKeyOf(term.column.ref) : [];
    return key.length > 0 && !isAmong(term, key) && key.every((part) => isAmong(part, groups));
  };
  if (order.length === 0 || !order.every((term) => isAmong(term, groups))) return groups;
  return [...order, ...groups.filter((term) => !isAmong(term, order) && !followsKey(term))];
}

/** A table's primary key. Empty if it has none, or that may repeat across shards. */
export function uniqueKeyOf(ref: Ref): Term[] {
  const isUnique = !ref.view && !isAccepted(ref.table, { name: 'PRIMARY' });
  return isUnique ? schemaOf(ref).primaryKey.map((column) => ({ column: { ref, column } })) : [];
}

/** Grouping could change a value of another type, or take two for one. */
export function groupsExactly(column: ColumnSchema): boolean {
  return /int$|^(decimal|enum|(var)?(char|binary))$/.test(column.dataType) && !isLong(column) && !column.invisible;
}

export interface Bounds {
  readonly start: number;
  readonly end: number | undefined;
}

/** The rows that a LIMIT keeps. Undefined where MySQL must judge its values. */
export function boundsOf(bound: Bound, limit: Limit | undefined): Bounds | undefined {
  const [start = 0, count = Infinity] = [limit?.offset, limit?.count].map((amount) => {
    const value = amount && constantOf(amount, bound.values);
    if (!amount) return undefined;
    return (typeof value !== 'string' || bound.parameters) && /^\d+$/.test(String(value)) ? Number(value) : NaN;
  });
  if (Number.isNaN(start + count) || limit?.withTies) return undefined;
  return { start, end: Number.isSafeInteger(start + count) ? start + count : undefined };
}
