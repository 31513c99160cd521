import mysql from 'mysql2';
import { quoteValue, type Value } from '../../mysql/quote.js';

/** A value that MySQL gave, with SQL that gives it again exactly. */
export interface Cell {
  readonly kind: 'null' | 'number' | 'time' | 'text' | 'bytes';
  readonly value: Value;
  readonly sql: string;
  readonly isDecimal?: boolean;
}

const { Types, Charsets } = mysql;
const exactNumbers = [
  Types.TINY,
  Types.SHORT,
  Types.INT24,
  Types.LONG,
  Types.LONGLONG,
  Types.YEAR,
  Types.DECIMAL,
  Types.NEWDECIMAL,
];
const timeKeywords = new Map([
  [Types.DATE, 'DATE'],
  [Types.NEWDATE, 'DATE'],
  [Types.TIME, 'TIME'],
  [Types.DATETIME, 'TIMESTAMP'],
  [Types.TIMESTAMP, 'TIMESTAMP'],
]);

export function cellOf(bytes: Buffer | null, { columnType = Types.STRING, characterSet }: mysql.FieldPacket): Cell {
  if (bytes === null) return { kind: 'null', value: null, sql: 'NULL' };
  const isDouble = columnType === Types.DOUBLE || columnType === Types.FLOAT;
  const keyword = timeKeywords.get(columnType);
  if (isDouble || exactNumbers.includes(columnType)) {
    const value = bytes.toString();
    const sql = isDouble && !value.includes('e') ? `${value}e0` : value;
    return { kind: 'number', value, sql, isDecimal: columnType === Types.NEWDECIMAL };
  }
  if (characterSet === Charsets.BINARY && !keyword && columnType !== Types.JSON)
    return { kind: 'bytes', value: bytes, sql: quoteValue(bytes) };
  const value = bytes.toString();
  // Some modes reject a typed literal with a zero month or day, even under IGNORE.
  if (keyword) return { kind: 'time', value, sql: /\d-00/.test(value) ? `'${value}'` : `${keyword} '${value}'` };
  return { kind: 'text', value, sql: quoteValue(value) };
}
