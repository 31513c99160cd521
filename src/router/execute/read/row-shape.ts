import type mysql from 'mysql2';
import type { RowOptions } from '../../backend/link.js';
import { hiddenPrefix } from '../../plan/select/read-plan.js';

/** The `typeCast` that mysql2 uses for a query with these options. A function wins over a boolean. */
export function castOf(driver: mysql.PoolOptions, options: RowOptions | undefined): mysql.TypeCast {
  const casts = [options?.typeCast, driver.typeCast];
  return casts.find((each) => typeof each === 'function') ?? casts[0] ?? casts[1] ?? true;
}

/** Options that give rows as arrays: the caller's columns cast as it asked, then the hidden ones. */
export function withHiddenColumns(
  driver: mysql.PoolOptions,
  wanted: RowOptions | undefined,
  asBytes: boolean,
): RowOptions {
  const cast = castOf(driver, wanted);
  const options = { ...wanted, rowsAsArray: true, nestTables: false };
  if (cast === false || (cast === true && !asBytes)) return options;
  const typeCast: mysql.TypeCast = (field, next) => {
    if (!field.name.startsWith(hiddenPrefix)) return cast === true ? next() : cast(field, next);
    const bytes = field.buffer();
    wanted?.onGathered?.(bytes?.length ?? 0);
    return bytes;
  };
  return { ...options, typeCast };
}

/** Gives such a row the shape that the caller asked for, as mysql2 would. */
export function rowShaper(
  driver: mysql.PoolOptions,
  wanted: RowOptions | undefined,
  fields: readonly mysql.FieldPacket[],
): (values: unknown[]) => unknown {
  const { nestTables, rowsAsArray } = { ...driver, ...wanted };
  if (rowsAsArray && !nestTables) return (values) => values.slice(0, fields.length);
  const columns = fields.map(({ table, name }, at) => ({
    at,
    table,
    name: typeof nestTables === 'string' ? table + nestTables + name : name,
  }));
  if (columns.some(({ table, name }) => table === '__proto__' || name === '__proto__'))
    throw new Error('The field name (__proto__) cannot be the same as an object property');
  return (values) => {
    const row: Record<string, unknown> = {};
    for (const { at, table, name } of columns) {
      if (nestTables === true && !Object.hasOwn(row, table)) row[table] = {};
      (nestTables === true ? (row[table] as typeof row) : row)[name] = values[at];
    }
    return row;
  };
}
