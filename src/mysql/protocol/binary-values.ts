import mysql from 'mysql2';
import type { PayloadReader } from './payload-reader.js';
import type { PayloadWriter } from './payload-writer.js';

const { Types } = mysql;

const integerBytes = new Map([
  [Types.TINY, 1],
  [Types.SHORT, 2],
  [Types.YEAR, 2],
  [Types.INT24, 4],
  [Types.LONG, 4],
  [Types.LONGLONG, 8],
]);
const maxDecimals = 6;

export function isDateType(type: number): boolean {
  return type === Types.DATE || type === Types.DATETIME || type === Types.TIMESTAMP;
}

/**
 * One value of the protocol of prepared statements. An integer is a bigint, and a date or time is its text with
 * `decimals` digits of fraction, or else with six if it has a fraction. The other types are sent as bytes.
 */
export function readBinaryValue(
  reader: PayloadReader,
  type: number,
  unsigned: boolean,
  decimals = Infinity,
): bigint | number | string | Buffer {
  const { payload } = reader;
  const bytes = integerBytes.get(type);
  if (bytes === 8) return unsigned ? payload.readBigUInt64LE(reader.skip(8)) : payload.readBigInt64LE(reader.skip(8));
  if (bytes) return BigInt(unsigned ? reader.integer(bytes) : payload.readIntLE(reader.skip(bytes), bytes));
  if (type === Types.FLOAT) return payload.readFloatLE(reader.skip(4));
  if (type === Types.DOUBLE) return payload.readDoubleLE(reader.skip(8));
  const sent = reader.sizedBytes();
  if (type !== Types.TIME && !isDateType(type)) return sent;
  // Parts that are zero are left off the end.
  const parts = Buffer.concat([sent], 12);
  if (type === Types.TIME) {
    const hours = parts.readUInt32LE(1) * 24 + parts.readUInt8(5);
    return (parts[0] ? '-' : '') + clockText(hours, parts.subarray(6), decimals);
  }
  const day = `${padded(parts.readUInt16LE(0), 4)}-${padded(parts.readUInt8(2))}-${padded(parts.readUInt8(3))}`;
  return type === Types.DATE ? day : `${day} ${clockText(parts.readUInt8(4), parts.subarray(5), decimals)}`;
}

/** Writes a value that is given as MySQL prints it. */
export function writeBinaryValue(writer: PayloadWriter, type: number, printed: Buffer | string): void {
  const bytes = integerBytes.get(type);
  if (bytes === 8) writer.bigInteger(BigInt(printed.toString()));
  else if (bytes) writer.integer((Number(printed.toString()) + 256 ** bytes) % 256 ** bytes, bytes);
  else if (type === Types.FLOAT || type === Types.DOUBLE)
    writer.float(Number(printed.toString()), type === Types.FLOAT ? 4 : 8);
  else if (type === Types.TIME || isDateType(type)) writeTemporal(writer, type, printed.toString());
  else writer.sizedBytes(printed);
}

function writeTemporal(writer: PayloadWriter, type: number, text: string): void {
  const [whole = '', fraction = ''] = text.split('.');
  const [first = 0, ...rest] = (whole.match(/\d+/g) ?? []).map(Number);
  const micros = Number(fraction.padEnd(maxDecimals, '0'));
  const isZero = first === 0 && micros === 0 && rest.every((part) => part === 0);
  if (isZero) return void writer.integer(0, 1);
  const hasClock = type === Types.TIME || micros > 0 || rest.slice(2).some((part) => part > 0);
  if (type === Types.TIME) {
    writer.integer(micros ? 12 : 8, 1).integer(Number(text.startsWith('-')), 1);
    writer.integer(Math.floor(first / 24), 4).integer(first % 24, 1);
  } else writer.integer(micros ? 11 : hasClock ? 7 : 4, 1).integer(first, 2);
  for (const part of hasClock ? rest : rest.slice(0, 2)) writer.integer(part, 1);
  if (micros) writer.integer(micros, 4);
}

/** `rest` holds the minutes, the seconds and the microseconds. */
function clockText(hours: number, rest: Buffer, decimals: number): string {
  const micros = rest.readUInt32LE(2);
  const digits = decimals <= maxDecimals ? decimals : micros ? maxDecimals : 0;
  const fraction = digits > 0 ? `.${padded(micros, maxDecimals).slice(0, digits)}` : '';
  return `${padded(hours)}:${padded(rest.readUInt8(0))}:${padded(rest.readUInt8(1))}${fraction}`;
}

function padded(value: number, digits = 2): string {
  return String(value).padStart(digits, '0');
}
