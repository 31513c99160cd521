import { bundles } from '../../../bundles.js';
import { type ColumnSchema, typeOf } from '../../../mysql/schema.js';
import { bytesInRow, maxRowBytes } from '../../../mysql/temporary-tables.js';
import type { ValueType } from '../../../mysql/values/codec.js';
import { isNumeric, longText } from '../../../mysql/values/storing.js';
import type { Table } from '../../catalog/table.js';
import type { Dml, Expr } from '../../sql/ast.js';
import { words } from '../../sql/cursor.js';
import { type Edit, inserting } from '../../sql/splice.js';
import { findAll, unwrap } from '../../sql/walk.js';

/**
 * A SELECT over the logical tables whose values a write will store. MySQL converts them, by inserting them into a
 * temporary table whose columns have the types of their targets.
 */
export interface Selection {
  readonly sql: string;
  /** Set when nothing needs converting: the same rows, with each column already read by its codec. */
  readonly plainSql: string | undefined;
  readonly columns: readonly SelectedColumn[];
  readonly ignore: boolean;
}

export type SelectedColumn = StoredColumn | Operand | Carried;

/** The whole of a value for a column. */
export interface StoredColumn {
  readonly kind: 'stored';
  readonly table: string;
  readonly column: ColumnSchema;
}

/** A value that a shard goes on to compute with, so it keeps its own type. The next column is its collation. */
export interface Operand {
  readonly kind: 'operand';
  /** Whether an ENUM or SET would be read there as its text, which is all that its literal can say. */
  readonly takesText: boolean;
  /** Set when it is the whole value of an assignment, which happens only to a duplicate. */
  readonly into?: StoredColumn | undefined;
}

/** Bytes for the router's own use, which a column of this type holds unchanged. */
export interface Carried {
  readonly kind: 'carried';
  readonly type: ValueType;
}

export interface SelectedItem {
  readonly sql: string;
  readonly column: SelectedColumn;
}

export function stored({ name }: Table, column: ColumnSchema): StoredColumn {
  return { kind: 'stored', table: name, column };
}

/** `sql` gives a value of `type`, or what its codec selects. */
export function carried(sql: string, type: ValueType): SelectedItem {
  return { sql, column: { kind: 'carried', type } };
}

export function withCollation({ sql, column }: SelectedItem): SelectedItem[] {
  return column.kind === 'operand' ? [{ sql, column }, carried(`COLLATION(${sql})`, longText)] : [{ sql, column }];
}

const passingOn = words('CONCAT CONCAT_WS COALESCE IFNULL IF');

/** For `part` of the value `whole`, which goes into a column. */
export function operandOf(part: Expr, whole: Expr, target: StoredColumn): Operand {
  const isPassedOn = (expr: Expr): boolean => {
    const inner = unwrap(expr);
    if (inner === unwrap(part)) return true;
    if (inner.kind !== 'call' || !passingOn.has(inner.name)) return false;
    return inner.args.slice(inner.name === 'IF' ? 1 : 0).some(isPassedOn);
  };
  return unwrap(whole) === unwrap(part)
    ? { kind: 'operand', takesText: !isNumeric(target.column), into: target }
    : { kind: 'operand', takesText: isPassedOn(whole) };
}

/** Whether a column's values go into `target` as they are. A document's codec is too much for the shards' SELECT. */
export function needsNoConversion(source: ColumnSchema | undefined, target: ColumnSchema): boolean {
  return source !== undefined && typeOf(source) === typeOf(target) && target.dataType !== 'json';
}

export function selectList(items: readonly string[]): string {
  return items.map((sql, at) => `${sql} AS segmint_${at}`).join(', ');
}

/** Selections of one row each, for expressions that use no row. There are as few as a row's greatest size allows. */
export function selectionsOf(items: readonly SelectedItem[], ignore: boolean): Selection[] {
  const sizeOf = ({ column }: SelectedItem): number => bytesInRow(column.kind === 'stored' ? column.column : longText);
  return bundles(items, sizeOf, maxRowBytes / 2).map((bundle) => {
    const all = bundle.flatMap(withCollation);
    const sql = `SELECT ${selectList(all.map((item) => item.sql))}`;
    return { sql, plainSql: undefined, columns: all.map(({ column }) => column), ignore };
  });
}

/** The queries inside a write read the latest rows under a shared lock. These edits keep that when they run as a SELECT. */
export function lockingEdits(root: Dml): Edit[] {
  return findAll(root, 'query')
    .filter(
      ({ body, lock }) => !lock && body.kind !== 'query' && body.kind !== 'values' && findAll(body, 'table').length > 0,
    )
    .map(({ end }) => inserting(end, ' LOCK IN SHARE MODE'));
}
