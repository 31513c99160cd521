import { mysqlError } from '../../mysql/errors.js';
import { sameName } from '../../mysql/quote.js';
import { columnOf } from '../../mysql/schema.js';
import type { Table } from '../catalog/table.js';
import type { Expr, Insert } from '../sql/ast.js';
import type { Constants } from '../sql/bound.js';
import { constantOf } from '../sql/constant-of.js';
import { isDefault } from '../sql/walk.js';

/** Whether a row that was sent may not be there afterwards. */
export function mayDropRows(root: Insert): boolean {
  return root.ignore || root.onDuplicate.length > 0 || (root.replace && root.rows.length > 1);
}

/** Whether a value asks for the next number. */
export function isBlank(expr: Expr | undefined, values: Constants, zeroToo: boolean): boolean {
  if (!expr || isDefault(expr)) return true;
  const value = constantOf(expr, values);
  return value === null || (zeroToo && value !== undefined && Number(value) === 0);
}

/** The columns that an INSERT gives values for. */
export function columnsOf({ columns, rows }: Insert, { schema }: Table): string[] {
  const empty = rows.length > 0 && rows.every(({ values }) => values.length === 0);
  const names = (columns ?? (empty ? [] : schema!.columns.filter(({ invisible }) => !invisible))).map(
    ({ name }) => name,
  );
  const unknown = names.find((name) => !columnOf(schema, name));
  if (unknown) throw mysqlError('ER_BAD_FIELD_ERROR', `Unknown column '${unknown}' in 'field list'`);
  return names;
}

/** How the row alias names the value that is inserted into a column. */
export function aliasOf(
  root: Insert,
  table: Table,
  column: string | undefined,
): { row: string; column: string | undefined } | undefined {
  if (!root.rowAlias) return undefined;
  const names = columnsOf(root, table);
  const at = names.findIndex((name) => sameName(name, column));
  return { row: root.rowAlias.name, column: (root.rowAlias.columns ?? names)[at] };
}

export function unevenRow(index: number): Error {
  return mysqlError('ER_WRONG_VALUE_COUNT_ON_ROW', `Column count doesn't match value count at row ${index + 1}`);
}
