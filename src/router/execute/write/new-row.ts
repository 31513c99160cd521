import { groupBy } from '../../../group-by.js';
import type { Value } from '../../../mysql/quote.js';
import { isBlank, type Placed } from '../../plan/write/insert-target.js';
import type { Template } from '../../plan/write/template.js';
import type { Expr } from '../../sql/ast.js';
import type { Bound } from '../../sql/bound.js';
import { constantOf } from '../../sql/constant-of.js';
import { isDefault } from '../../sql/walk.js';
import type { Cell, Conversion } from './select-values.js';

/** A row about to be inserted. It holds no SQL that can be made later, since a bulk insert keeps thousands alive. */
export interface NewRow {
  /** Its values as they were written. */
  readonly written: readonly Expr[];
  /** Those that take their place, and those of the columns that the router adds. */
  cells: (Cell | undefined)[] | undefined;
  /** The values for the slots of the statement's tail. */
  tail: readonly string[] | undefined;
  /** The tables that some of its values are selected from. It then needs a statement of its own. */
  from: string | undefined;
  id: string | undefined;
  generated: boolean;
  shard: number;
}

/** The rows of one INSERT. */
export interface Batch extends Conversion {
  readonly bound: Bound;
  readonly rows: readonly NewRow[];
  /** Whether 0 is a value for an AUTO_INCREMENT column, as under NO_AUTO_VALUE_ON_ZERO. */
  keepsZero?: boolean;
  /** The values for the statement's tail that were worked out last. */
  tailValues?: readonly string[] | undefined;
  /** Set when the statement inserts more batches after it. */
  isFollowed?: boolean;
  ending?: Ending | undefined;
}

/** The last row of an upsert of several VALUES. */
export interface Ending {
  readonly row: NewRow;
  readonly id: Placed;
  /** A last assignment for its statement, where only that can tell which row it meets. */
  readonly note: Template | undefined;
  /** The ID of the stored row that it has left as it was. */
  metId?: string | undefined;
}

export function newRow(written: readonly Expr[], cells?: Cell[]): NewRow {
  return { written, cells, tail: undefined, from: undefined, id: undefined, generated: false, shard: 0 };
}

export function setCell(row: NewRow, at: number, cell: Cell): void {
  (row.cells ??= [])[at] = cell;
}

export function takesDefault(row: NewRow, at: number): boolean {
  return !row.cells?.[at] && isDefault(row.written[at]);
}

/** Undefined when only MySQL can tell. */
export function valueAt(row: NewRow, at: number, { values }: Bound): Value | undefined {
  const cell = row.cells?.[at];
  const expr = row.written[at];
  return cell ? cell.value : expr && constantOf(expr, values);
}

export function sqlAt(row: NewRow, at: number, bound: Bound): string {
  const cell = row.cells?.[at];
  if (cell) return cell.sql;
  const expr = row.written[at];
  return !expr ? 'DEFAULT' : expr.kind === 'param' ? bound.valueSql(expr.index) : bound.text(expr);
}

export function asksForNumber(row: NewRow, { column, at }: Placed, { bound, keepsZero }: Batch): boolean {
  return takesDefault(row, at) || isBlank(valueAt(row, at, bound), column.autoIncrement && !keepsZero);
}

/** In shard order, so that two statements take their locks in the same order. */
export function byShard(rows: readonly NewRow[]): [number, readonly NewRow[]][] {
  if (rows[0] && rows.length === 1) return [[rows[0].shard, rows]];
  return [...groupBy(rows, ({ shard }) => shard)].sort(([a], [b]) => a - b);
}
