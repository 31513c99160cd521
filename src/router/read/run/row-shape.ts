import type mysql from 'mysql2';
import type { RowOptions } from '../../backend/link.js';
import type { Call } from '../../execute/call.js';

/** Starts the name of each column that the router adds to a result for itself. */
export const hiddenPrefix = 'segmint_hidden_';

/** The `typeCast` that mysql2 uses for a query with these options. A function wins over a boolean. */
export function castOf({ execution }: Call, options: RowOptions | undefined): mysql.TypeCast {
  const casts = [options?.typeCast, execution.driver.typeCast];
  return casts.find((each) => typeof each === 'function') ?? casts[0] ?? casts[1] ?? true;
}

/** Options that give rows as arrays: the caller's columns cast as it asked, then the hidden ones. */
export function withHiddenColumns(call: Call, asBytes: boolean): RowOptions {
  const cast = castOf(call, call.options);
  const options = { ...call.options, rowsAsArray: true, nestTables: false };
  if (cast === false || (cast === true && !asBytes)) return options;
  const typeCast: mysql.TypeCast = (field, next) =>
    field.name.startsWith(hiddenPrefix) ? field.buffer() : cast === true ? next() : cast(field, next);
  return { ...options, typeCast };
}

/** Gives such a row the shape that the caller asked for, as mysql2 would. */
export function rowShaper(call: Call, fields: readonly mysql.FieldPacket[]): (values: unknown[]) => unknown {
  const { nestTables, rowsAsArray } = { ...call.execution.driver, ...call.options };
  if (rowsAsArray && !nestTables) return (values) => values.slice(0, fields.length);
  const names = fields.map(({ table, name }) => (typeof nestTables === 'string' ? table + nestTables + name : name));
  const tables = fields.map(({ table }) => table);
  if ([...names, ...tables].includes('__proto__'))
    throw new Error('The field name (__proto__) cannot be the same as an object property');
  return (values) => {
    const row: Record<string, unknown> = {};
    for (let at = 0; at < names.length; at++) {
      if (nestTables === true && !Object.hasOwn(row, tables[at]!)) row[tables[at]!] = {};
      (nestTables === true ? (row[tables[at]!] as typeof row) : row)[names[at]!] = values[at];
    }
    return row;
  };
}
