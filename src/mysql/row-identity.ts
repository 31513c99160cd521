import { zip } from '../zip.js';
import { quoteName, quoteValue } from './quote.js';
import { columnOf, type ColumnSchema, type TableSchema } from './schema.js';
import { shardColumn } from './shard-column.js';
import type { ValueType } from './values/codec.js';
import { codecOf } from './values/index.js';
import { carrierOf, longText } from './values/storing.js';

/** How a statement names rows that it has read. */
export interface RowIdentity {
  /** False for a table with no key. Its rows are then named by their whole content, which identical rows share. */
  readonly unique: boolean;
  readonly columns: readonly ColumnSchema[];
}

export function identityOf(schema: TableSchema): RowIdentity {
  const uniqueKeys = schema.indexes
    .filter(({ unique, parts }) => unique && parts.every(({ column }) => columnOf(schema, column)))
    .map(({ parts }) => parts.flatMap(({ column }) => columnOf(schema, column) ?? []));
  const key = [schema.primaryKey, ...uniqueKeys].find(
    (columns) => columns.length > 0 && columns.every(({ nullable }) => !nullable),
  );
  return { unique: key !== undefined, columns: key ?? schema.columns.filter(({ name }) => name !== shardColumn) };
}

/** What to select to name a row, each with the type of a column that can hold it. `qualifier` is quoted. */
export function identitySql({ unique, columns }: RowIdentity, qualifier: string): [string, ValueType][] {
  if (!unique) return [[digestOf(columns, qualifier), longText]];
  return columns.map((column) => [codecOf(column).select(`${qualifier}.${quoteName(column.name)}`), carrierOf(column)]);
}

/** The condition that these rows meet. It is not a row IN, for which MariaDB's UPDATE and DELETE use no index. */
export function matching(
  { unique, columns }: RowIdentity,
  qualifier: string,
  rows: readonly (readonly Buffer[])[],
): string {
  if (!unique) return `${digestOf(columns, qualifier)} IN (${rows.flat().map((hex) => quoteValue(hex.toString()))})`;
  const keys = columns.map((column) => ({ codec: codecOf(column), sql: `${qualifier}.${quoteName(column.name)}` }));
  if (keys[0] && keys.length === 1) return keys[0].codec.oneOf(keys[0].sql, rows.flat());
  const tests = (row: readonly Buffer[]): string[] =>
    zip(keys, row).map(([{ codec, sql }, bytes]) => codec.compare(sql, '=', bytes));
  return rows.map((row) => `(${tests(row).join(' AND ')})`).join(' OR ');
}

function digestOf(columns: readonly ColumnSchema[], qualifier: string): string {
  const digests = columns.map((column) => {
    const codec = codecOf(column);
    // A TIMESTAMP's digest is its local time, which may name two instants.
    const read = column.dataType === 'timestamp' ? codec.select : codec.digest;
    return `IFNULL(CAST(${read(`${qualifier}.${quoteName(column.name)}`)} AS BINARY), '')`;
  });
  return `SHA2(CONCAT_WS(',', ${digests.join(', ')}), 256)`;
}
