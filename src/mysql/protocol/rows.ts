import { readBinaryValue, writeBinaryValue } from './binary-values.js';
import type { Column } from './column.js';
import { markers, unsignedFlag } from './constants.js';
import { PayloadReader } from './payload-reader.js';
import { PayloadWriter } from './payload-writer.js';

/** A row's values as MySQL prints them. */
export type Cells = (Buffer | null)[];

/** A binary row's map of NULLs begins with bits that stand for no column. */
const unusedBits = 2;

/** Reads one value that is not NULL. */
export type CellReader<T> = (reader: PayloadReader, column: number) => T;

/** The values of a text row, from the byte `from` on. */
export function valuesOf<T>(row: Buffer, read: CellReader<T>, from = 0): (T | null)[] {
  const values: (T | null)[] = [];
  for (const reader = new PayloadReader(row, from); !reader.atEnd;)
    values.push(row[reader.at] === markers.null ? (reader.at++, null) : read(reader, values.length));
  return values;
}

export const readBytes: CellReader<Buffer> = (reader) => reader.sizedBytes();
export const readText: CellReader<string> = (reader) => reader.sizedText();

export function cellsOf(row: Buffer, from = 0): Cells {
  return valuesOf(row, readBytes, from);
}

export function textsOf(row: Buffer, from = 0): (string | null)[] {
  return valuesOf(row, readText, from);
}

/** How many bytes the first `count` values of a text row take. */
export function lengthOfCells(row: Buffer, count: number): number {
  const reader = new PayloadReader(row);
  for (let left = count; left > 0; left--) reader.skip(row[reader.at] === markers.null ? 1 : reader.sizedInteger());
  return reader.at;
}

export function textRow(cells: readonly (Buffer | string | null)[]): Buffer {
  const writer = new PayloadWriter();
  for (const cell of cells) {
    if (cell === null) writer.integer(markers.null, 1);
    else writer.sizedBytes(cell);
  }
  return writer.take();
}

/** A FLOAT keeps every digit here, where MySQL would print six, so `toBinaryRow` gives back the same row. */
export function toTextRow(binaryRow: Buffer, columns: readonly Column[]): Buffer {
  const reader = new PayloadReader(binaryRow, 1);
  const nulls = reader.bytes(nullMapBytes(columns.length));
  return textRow(
    columns.map(({ facts: { columnType, flags, decimals } }, at) => {
      if (hasBit(nulls, at + unusedBits)) return null;
      const value = readBinaryValue(reader, columnType, (flags & unsignedFlag) !== 0, decimals);
      return typeof value === 'object' ? value : Object.is(value, -0) ? '-0' : String(value);
    }),
  );
}

export function toBinaryRow(row: Buffer, columns: readonly Column[]): Buffer {
  const writer = new PayloadWriter().zeros(1 + nullMapBytes(columns.length));
  const cells = cellsOf(row);
  for (const [at, { facts }] of columns.entries()) {
    const cell = cells[at];
    if (cell) writeBinaryValue(writer, facts.columnType, cell);
    else writer.setBit(1, at + unusedBits);
  }
  return writer.take();
}

export function hasBit(bits: Buffer, bit: number): boolean {
  return ((bits[bit >> 3] ?? 0) & (1 << (bit & 7))) !== 0;
}

function nullMapBytes(columns: number): number {
  return (columns + unusedBits + 7) >> 3;
}
