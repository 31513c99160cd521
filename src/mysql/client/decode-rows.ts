import mysql from 'mysql2';
import type { Column } from '../protocol/column.js';
import { payloadsOf, type RowPackets } from '../protocol/packet-run.js';
import {
  type CellReader,
  cellsOf,
  readBytes,
  readText,
  textsOf,
  toBinaryRow,
  toTextRow,
  valuesOf,
} from '../protocol/rows.js';

/**
 * - `objects` and `arrays`: small numbers as numbers, bytes as Buffers, and all else as printed, so nothing is rounded.
 * - `text` and `bytes`: arrays of each value as printed.
 * - `text packets` and `binary packets`: a caller's rows, in the protocol of queries or of prepared statements.
 */
export type RowFormat = 'objects' | 'arrays' | 'text' | 'bytes' | 'text packets' | 'binary packets';

const { Types, Charsets } = mysql;
const smallNumbers = new Set([Types.TINY, Types.SHORT, Types.INT24, Types.LONG, Types.YEAR, Types.FLOAT, Types.DOUBLE]);
const printedTypes = new Set([
  Types.LONGLONG,
  Types.DECIMAL,
  Types.NEWDECIMAL,
  Types.DATE,
  Types.TIME,
  Types.DATETIME,
  Types.TIMESTAMP,
  Types.JSON,
]);

export function decodeRows(
  given: RowPackets[],
  columns: readonly Column[],
  sentBinary: boolean,
  format: RowFormat = 'objects',
): unknown[] {
  if (format === (sentBinary ? 'binary packets' : 'text packets')) return given;
  const sent = payloadsOf(given);
  if (format === 'binary packets') return sent.map((row) => toBinaryRow(row, columns));
  const rows = sentBinary ? sent.map((row) => toTextRow(row, columns)) : sent;
  if (format === 'text packets') return rows;
  if (format === 'bytes') return rows.map((row) => cellsOf(row));
  if (format === 'text') return rows.map((row) => textsOf(row));
  const readers = columns.map(readerOf);
  const read: CellReader<unknown> = (reader, at) => (readers[at] ?? readText)(reader, at);
  const arrays = rows.map((row) => valuesOf(row, read));
  if (format === 'arrays') return arrays;
  return arrays.map((values) => Object.fromEntries(columns.map(({ facts }, at) => [facts.name, values[at]])));
}

function readerOf({ facts: { columnType, characterSet } }: Column): CellReader<unknown> {
  if (smallNumbers.has(columnType)) return (reader) => Number(reader.sizedText());
  return characterSet === Charsets.BINARY && !printedTypes.has(columnType) ? readBytes : readText;
}
