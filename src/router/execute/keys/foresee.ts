import { replacingColumns } from '../../../mysql/expressions.js';
import { sameName, type Value } from '../../../mysql/quote.js';
import { charsetOf, columnOf, type ColumnSchema } from '../../../mysql/schema.js';
import { isNumeric } from '../../../mysql/values/storing.js';
import { stampForNull } from '../../../mysql/write-checks.js';
import { zip } from '../../../zip.js';
import { columnsBehind, type KeyPart } from '../../catalog/key-definition.js';
import { keyTypeOf } from '../../catalog/key-type.js';
import type { InsertTarget } from '../../plan/write/insert-target.js';
import { type SelectedItem, selectionsOf, stored } from '../../plan/write/selection.js';
import { refuse } from '../../refuse.js';
import { findAll } from '../../sql/walk.js';
import type { Execution } from '../execution.js';
import { cellSql } from '../write/insert-writes.js';
import { type Batch, type NewRow, setCell, sqlAt, takesDefault, valueAt } from '../write/new-row.js';
import { type Cell, evaluate } from '../write/select-values.js';
import { defaultsSql } from '../write/work-out-keys.js';

/** What a part will hold, as its codec would read it. Undefined when only MySQL can tell. */
export type Field = Buffer | null | undefined;

/** Reads from a new row what Node can tell of a part. */
export function plainReader(target: InsertTarget, { bound }: Batch, part: KeyPart): (row: NewRow) => Field {
  const column = columnOf(target.table.schema, part.column);
  if (!column || column.generated) return () => undefined;
  const at = placeOf(target, column);
  const read = storedForm(column);
  const isId = at === target.id?.at;
  const byDefault = column.default === null ? null : /^'([^'\\?]*)'$|^(-?\d+)$/.exec(column.default)?.slice(1).join('');
  const whole = (row: NewRow): Field => {
    if (isId && row.id !== undefined) return read(row.id);
    const bytes = row.cells?.[at]?.bytes;
    const value = bytes === undefined && (takesDefault(row, at) ? byDefault : valueAt(row, at, bound));
    const field = bytes !== undefined ? bytes : value === null || value === undefined ? value : read(value);
    // The server puts another value in place of NULL, or fails.
    return field === null && !column.nullable ? undefined : field;
  };
  const { prefix, collation } = part;
  if (!prefix) return whole;
  const cut = (bytes: Buffer): Field => {
    if (!collation || bytes.length <= prefix) return bytes.subarray(0, prefix);
    return collation.startsWith('utf8') ? Buffer.from([...bytes.toString()].slice(0, prefix).join('')) : undefined;
  };
  return (row) => {
    const field = whole(row);
    return field && cut(field);
  };
}

/** Has MySQL work out the rest. What it works out takes the place of its expression, which might not give it twice. */
export async function foresee(
  target: InsertTarget,
  batch: Batch,
  parts: readonly KeyPart[],
  execution: Execution,
): Promise<(row: NewRow, part: KeyPart) => Buffer | null> {
  const { table } = target;
  const readers = new Map(parts.map((part) => [part, plainReader(target, batch, part)]));
  const unknown = batch.rows.flatMap((row) =>
    [...readers].flatMap(([part, read]) => (read(row) === undefined ? { row, part } : [])),
  );
  const cellsOf = (items: SelectedItem[], conversion = batch, ignore = target.ignore): Promise<Cell[]> =>
    evaluate(selectionsOf(items, ignore), execution, conversion);

  const defaults = new Map<ColumnSchema, string>();
  for (const column of columnsBehind(table.schema, [...new Set(unknown.map(({ part }) => part))])) {
    if (column.generated) continue;
    const at = placeOf(target, column);
    if (column.default !== null && batch.rows.some((row) => takesDefault(row, at)))
      defaults.set(column, (await defaultsSql(execution.shards, table, column, 1)).join());
    const isOpen = (row: NewRow): boolean => !takesDefault(row, at) && row.cells?.[at]?.bytes === undefined;
    const read = storedForm(column);
    const rows = batch.rows.filter((row) => {
      const value = isOpen(row) && !(at === target.id?.at && row.generated) ? valueAt(row, at, batch.bound) : null;
      return value !== null && (value === undefined || !read(value));
    });
    if (rows.some(({ written, cells }) => !cells?.[at] && findAll(written[at], 'column').length > 0))
      refuse(
        `${table.name}.${column.name} computed from other columns, where a key across shards needs its value first`,
      );
    const items = rows.map((row) => ({ sql: sqlAt(row, at, batch.bound), column: stored(table, column) }));
    for (const [row, cell] of zip(rows, await cellsOf(items))) setCell(row, at, cell);
    if (column.dataType !== 'timestamp' || column.nullable) continue;
    const blank = batch.rows.filter((row) => row.cells?.[at]?.bytes === null || valueAt(row, at, batch.bound) === null);
    const sql = stampForNull(execution.shards.sources.first.flavor, column.columnType);
    const [stamp] =
      blank.length > 0 ? await cellsOf([{ sql, column: stored(table, { ...column, nullable: true }) }]) : [];
    for (const row of blank) if (stamp?.bytes) setCell(row, at, stamp);
  }

  const sqlOf = (row: NewRow, sql: string): string =>
    replacingColumns(sql, (name) => {
      const column = columnOf(table.schema, name);
      if (!column) return name;
      const at = placeOf(target, column);
      const isGiven = !takesDefault(row, at) || (at === target.id?.at && row.generated);
      const given = isGiven ? cellSql(target, batch, row, at) : (defaults.get(column) ?? withoutDefault(column));
      return asColumn(column, column.expression ? sqlOf(row, column.expression) : given);
    });
  const left = unknown.filter(({ row, part }) => readers.get(part)?.(row) === undefined);
  const items = left.map(({ row, part }) => ({ sql: sqlOf(row, part.sql), column: stored(table, columnFor(part)) }));
  const worked = new Map<NewRow, Map<KeyPart, Field>>();
  // Its warnings and errors are for the INSERT itself to give.
  for (const [{ row, part }, { bytes }] of zip(left, await cellsOf(items, { ...batch }, true)))
    worked.set(row, (worked.get(row) ?? new Map<KeyPart, Field>()).set(part, bytes));
  return (row, part) => worked.get(row)?.get(part) ?? readers.get(part)?.(row) ?? null;
}

/** A column's place among those that are sent, or -1. */
function placeOf({ given, id, key, volatileDefaults }: InsertTarget, { name }: ColumnSchema): number {
  const added = [id, key, ...volatileDefaults].find((placed) => placed?.column.name === name);
  return added?.at ?? given.findIndex((column) => sameName(column.name, name));
}

/** Gives the bytes of a constant that the column would store just as it is. */
function storedForm(column: ColumnSchema): (value: Exclude<Value, null>) => Buffer | undefined {
  const { dataType, columnType, collation } = column;
  const type = keyTypeOf(column);
  if (type?.family === 'integer' && !columnType.includes('zerofill')) {
    return (value) => {
      const key = type.read(value);
      return key !== undefined && type.fits(key) ? Buffer.from(String(key)) : undefined;
    };
  }
  if (type?.family === 'binary') {
    const size = Number(/\d+/.exec(columnType)?.[0]);
    const fits = ({ length }: Buffer): boolean => (dataType === 'binary' ? length === size : length <= size);
    return (value) => (Buffer.isBuffer(value) && fits(value) ? value : undefined);
  }
  if (!type?.family.startsWith('text') || !collation?.startsWith('utf8')) return () => undefined;
  const unusual = collation.startsWith('utf8mb4') ? / $/ : /[\ud800-\udfff]| $/;
  return (value) =>
    typeof value === 'string' && type.fits(value) && !unusual.test(value) ? Buffer.from(value) : undefined;
}

/** SQL for a column that is left out and has no DEFAULT. An ENUM that can't be NULL then takes its first member. */
function withoutDefault({ nullable, columnType }: ColumnSchema): string {
  return (!nullable && /^enum\(('(?:[^']|'')*')/.exec(columnType)?.[1]) || 'NULL';
}

/** SQL for a value that an expression can use in place of the column. */
function asColumn(column: ColumnSchema, sql: string): string {
  const { nullable, autoIncrement, dataType, columnType, collation } = column;
  const value = nullable || autoIncrement ? `(${sql})` : `IFNULL(${sql}, ${isNumeric(column) ? '0' : "''"})`;
  if (/int$/.test(dataType)) return `CAST(${value} AS ${columnType.includes('unsigned') ? 'UNSIGNED' : 'SIGNED'})`;
  const isText = collation && /char|text/.test(dataType);
  return isText ? `(CONVERT(${value} USING ${charsetOf(column)}) COLLATE ${collation})` : value;
}

function columnFor({ column = 'expression', dataType, columnType, collation }: KeyPart): ColumnSchema {
  const traits = { autoIncrement: false, generated: false, invisible: false, stampedOnUpdate: false };
  return { name: column, dataType, columnType, collation, nullable: true, default: null, ...traits };
}
