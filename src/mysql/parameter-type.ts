import mysql from 'mysql2';
import type { Column } from './protocol/column.js';
import type { TypedText } from './typed-text.js';
import type { Flavor } from './flavor.js';
import { quoteValue } from './quote.js';
import type { ColumnSchema } from './schema.js';

/** How the server takes a `?` when it prepares the statement. MySQL judges by what stands beside it. */
export type ParameterType = 'integer' | 'decimal' | 'as sent';

const { TINY, SHORT, INT24, LONG, LONGLONG, NEWDECIMAL } = mysql.Types;

export function parameterTypeOf({ facts: { columnType } }: Column): ParameterType {
  if (columnType === NEWDECIMAL) return 'decimal';
  return [TINY, SHORT, INT24, LONG, LONGLONG].some((type) => type === columnType) ? 'integer' : 'as sent';
}

/** MySQL gives a DATETIME parameter six decimals, even on a whole second, but stores it in a string `column` with none. */
export function dateParameterSql(
  flavor: Flavor | undefined,
  date: TypedText,
  column: ColumnSchema | undefined,
): string {
  if (flavor?.product !== 'mysql' || !date.sql.startsWith('TIMESTAMP')) return quoteValue(date);
  const [seconds, fraction = '000000'] = date.text.split('.');
  const isString = column && /(char|binary|text|blob)$/.test(column.dataType);
  return `TIMESTAMP '${seconds}${isString ? '' : `.${fraction}`}'`;
}
