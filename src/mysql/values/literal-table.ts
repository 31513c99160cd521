import { isAscii, isUtf8 } from 'node:buffer';
import type { Flavor } from '../flavor.js';
import { cellsOf } from '../protocol/rows.js';
import { quoteName } from '../quote.js';
import type { ValueType } from './codec.js';
import { isCalendarDate } from './dates.js';
import { unroundedTest } from './floats.js';

// Rows as a derived table in the text of a statement, for a connection that may make no temporary table. JSON_TABLE
// gives each column its own type and collation, which a list of values would not.

/** Whether the usual values of this type come through JSON text unchanged. */
export function fitsLiteralTable(type: ValueType): boolean {
  const { dataType, collation } = type;
  if (unroundedTest(type)) return false;
  if (collation) return /^(var)?char$/.test(dataType) && /^(utf8(mb[34])?|ascii|latin1)_/.test(collation);
  return /^((tiny|small|medium|big)?int|decimal|double|date|datetime)$/.test(dataType);
}

/**
 * Text rows, each value as its codec selects it, as JSON arrays between the quotes of a string literal. Undefined if a
 * value would not come through.
 */
export function jsonRows(rows: readonly Buffer[], types: readonly ValueType[]): string | undefined {
  const writers = types.map(writerOf);
  const arrays = [];
  for (const row of rows) {
    const values = cellsOf(row).map((bytes, at) => (bytes ? writers[at]?.(bytes) : 'null'));
    if (values.includes(undefined)) return undefined;
    arrays.push(`[${values.join()}]`);
  }
  return arrays.join().replace(/['\\]/g, '\\$&');
}

function writerOf({ dataType, collation }: ValueType): (bytes: Buffer) => string | undefined {
  if (collation) {
    const isText = collation.startsWith('utf8') ? isUtf8 : isAscii;
    return (bytes) => (isText(bytes) ? JSON.stringify(bytes.toString()) : undefined);
  }
  if (dataType.endsWith('int')) return (bytes) => bytes.toString('latin1');
  // As a JSON number, a DECIMAL would pass through a DOUBLE.
  const quoted = (bytes: Buffer): string => `"${bytes.toString('latin1')}"`;
  if (!dataType.startsWith('date')) return quoted;
  return (bytes) => (isCalendarDate(bytes.toString('latin1')) ? quoted(bytes) : undefined);
}

/** The `count` rows that are in some results of `jsonRows`. Each column's `type` is as in DDL. */
export function literalTable(
  { product }: Flavor,
  columns: readonly { name: string; type: string }[],
  rows: readonly string[],
  count: number,
): string {
  const definitions = columns.map(({ name, type }, at) => `${quoteName(name)} ${type} PATH '$[${at}]' ERROR ON ERROR`);
  const tables = [`JSON_TABLE(_utf8mb4'[${rows.join()}]', '$[*]' COLUMNS (${definitions.join(', ')})) AS segmint_rows`];
  // A server takes every JSON_TABLE for a few rows, and would join two large ones with each other first. Each table of one
  // row multiplies its guess, which the LIMIT then cuts to the truth. The LIMIT also has it store and index the rows.
  const guess = product === 'mysql' ? 2 : 40;
  for (let guessed = guess; guessed < count; guessed *= guess)
    tables.unshift(`JSON_TABLE('[0]', '$[*]' COLUMNS (n FOR ORDINALITY)) AS segmint_one_${tables.length}`);
  return `(SELECT segmint_rows.* FROM ${tables.join(' STRAIGHT_JOIN ')} LIMIT ${Math.max(count, 1)})`;
}
