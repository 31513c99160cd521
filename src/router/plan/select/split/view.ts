import type { ColumnSchema } from '../../../../mysql/schema.js';
import { unlistedTable } from '../../../catalog/layout.js';
import type { Query, Select } from '../../../sql/ast.js';
import { isSimple } from '../../../sql/portable.js';
import { findAll } from '../../../sql/walk.js';
import { isSameColumn, type Ref } from '../../analysis.js';
import { locksOf } from '../../lock.js';
import type { Prepared } from '../../prepared.js';
import { Block, nameOf } from './block.js';
import { isOptional, isStar, schemaOf } from './from-clause.js';
import { showsRowOrder } from './row-order.js';

/** A SELECT over one derived table that only filters and joins, as ORMs write to count or page a query. */
export interface View {
  /** Takes the derived table for a real one, which each shard has its part of. */
  readonly outer: Block;
  readonly inner: Block;
}

export function viewOf(prepared: Prepared<Query>, select: Select, query: Query | undefined): View | undefined {
  const { from } = select;
  if (from?.kind !== 'derived' || !from.alias || from.columns) return undefined;
  const inner = plainBlock(prepared, from.query);
  if (!inner) return undefined;

  // Only a real column's type is known.
  const copies = inner.outputs.flatMap((output) => {
    const origin = inner.outputTerm(output)?.column;
    const name = nameOf(output);
    if (!origin || name === undefined) return [];
    const nullable = origin.column.nullable || isOptional(origin.ref);
    return { origin, column: { ...origin.column, name, nullable, invisible: false } };
  });
  const columns: ColumnSchema[] = copies.map(({ column }) => column);
  const keys = inner.storedOrder.flatMap((key) => copies.find(({ origin }) => isSameColumn(origin, key))?.column ?? []);
  const keyed = keys.length === inner.storedOrder.length && inner.tables.every((ref) => schemaOf(ref).primaryKey[0]);
  if (!keyed && showsRowOrder(prepared.statement.root, [])) return undefined;
  if (new Set(columns.map(({ name }) => name.toLowerCase())).size < columns.length) return undefined;

  const schema = { columns, primaryKey: keyed ? keys : [], indexes: [], foreignKeys: [], engine: null };
  const ref: Ref = {
    node: { kind: 'table', name: from.alias, start: from.start, end: from.end },
    table: unlistedTable(from.alias.value, schema, prepared.firstSource),
    alias: from.alias.value,
    owner: select,
    conditions: [],
    matches: [],
  };
  const outer = Block.over(prepared.analysis, select, query, ref);
  return outer && readsCopies(outer, columns.length === inner.outputs.length) ? { outer, inner } : undefined;
}

/** One that gives a row for each row of its FROM and WHERE. */
function plainBlock({ analysis, statement }: Prepared<Query>, query: Query): Block | undefined {
  const { body } = query;
  if (body.kind !== 'select' || body.distinct || body.having || !isSimple(body.items)) return undefined;
  if (query.with || query.orderBy.length > 0 || query.limit || locksOf(statement.root, body)[0]) return undefined;
  const block = Block.of(analysis, body, query);
  return block?.grouped ? undefined : block;
}

/** A derived table's column keeps its own spelling in a result, and a copy's would not. */
function readsCopies(block: Block, allAreCopied: boolean): boolean {
  if (!allAreCopied && block.select.items.some(({ expr }) => isStar(expr))) return false;
  return findAll(block.clauses, 'column').every((name) => {
    const [copy] = block.candidates(name);
    return copy ? copy.column.name === name.name : allAreCopied || name.name === '*';
  });
}
