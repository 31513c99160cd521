import { isUtf8 } from 'node:buffer';
import mysql from 'mysql2';
import type { Value } from '../quote.js';
import { TypedText } from '../typed-text.js';
import { readBinaryValue, writeBinaryValue } from './binary-values.js';
import type { PayloadReader } from './payload-reader.js';
import type { PayloadWriter } from './payload-writer.js';
import { hasBit } from './rows.js';

const { Types } = mysql;
const unsignedBit = 0x8000;
const blobTypes = new Set([Types.TINY_BLOB, Types.BLOB, Types.MEDIUM_BLOB, Types.LONG_BLOB]);
const typedTexts = new Set([Types.DECIMAL, Types.NEWDECIMAL, Types.JSON]);

/** What a server keeps of a prepared statement's parameters between its runs. */
export interface ParameterState {
  readonly count: number;
  /** A client sends them only when they have changed. */
  types: number[] | undefined;
  /** The values that were sent ahead, by their numbers. */
  longData: Map<number, PayloadWriter> | undefined;
}

/** `decode` gives the text of bytes in the client's character set, or the bytes if they are not text in it. */
export function readParameters(reader: PayloadReader, state: ParameterState, decode = utf8OrBytes): Value[] {
  const { count, longData } = state;
  if (count === 0) return [];
  const nulls = reader.bytes((count + 7) >> 3);
  if (reader.integer(1) === 1) state.types = Array.from({ length: count }, () => reader.integer(2));
  if (!state.types) throw new RangeError('The parameters have no types');
  return state.types.map((typeAndSign, at) => {
    const type = typeAndSign & 0xff;
    const sentAhead = longData?.get(at)?.take();
    if (!sentAhead && (hasBit(nulls, at) || type === Types.NULL)) return null;
    const value = sentAhead ?? readBinaryValue(reader, type, (typeAndSign & unsignedBit) !== 0);
    if (typeof value === 'string') return new TypedText(type, value);
    if (typeof value !== 'object' || blobTypes.has(type)) return value;
    return typedTexts.has(type) ? new TypedText(type, value.toString()) : decode(value);
  });
}

export function writeParameters(writer: PayloadWriter, values: readonly Value[]): void {
  if (values.length === 0) return;
  const nullsAt = writer.length;
  writer.zeros((values.length + 7) >> 3).integer(1, 1);
  for (const value of values) writer.integer(typeOf(value), 2);
  for (const [at, value] of values.entries()) {
    if (value === null) writer.setBit(nullsAt, at);
    else if (typeof value === 'number') writer.float(value, 8);
    else if (typeof value === 'bigint' || typeof value === 'boolean') writer.bigInteger(BigInt(value));
    else if (value instanceof TypedText) writeBinaryValue(writer, value.type, value.text);
    else writer.sizedBytes(value);
  }
}

function typeOf(value: Value): number {
  if (value === null) return Types.NULL;
  if (typeof value === 'string') return Types.VAR_STRING;
  if (typeof value === 'number') return Types.DOUBLE;
  if (typeof value !== 'object') return Types.LONGLONG | (BigInt(value) >= 2n ** 63n ? unsignedBit : 0);
  return value instanceof TypedText ? value.type : Types.BLOB;
}

/** Some clients send bytes as a string. */
function utf8OrBytes(bytes: Buffer): string | Buffer {
  return isUtf8(bytes) ? bytes.toString() : bytes;
}
