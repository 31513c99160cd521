import type { ColumnFacts } from '../protocol/column.js';
import mysql from 'mysql2';
import type { ValueType } from './codec.js';

const { Types, Charsets } = mysql;

const dataTypes = new Map<number | undefined, string>([
  ...[Types.TINY, Types.SHORT, Types.INT24, Types.LONG, Types.LONGLONG].map((type) => [type, 'bigint'] as const),
  [Types.DECIMAL, 'decimal'],
  [Types.NEWDECIMAL, 'decimal'],
  [Types.FLOAT, 'float'],
  [Types.DOUBLE, 'double'],
  [Types.BIT, 'bit'],
  [Types.YEAR, 'year'],
  [Types.DATE, 'date'],
  [Types.NEWDATE, 'date'],
  [Types.TIME, 'time'],
  [Types.DATETIME, 'datetime'],
  [Types.TIMESTAMP, 'timestamp'],
  [Types.JSON, 'json'],
]);

/**
 * Enough of an expression's type to choose its codec, from its column in a result. That tells only the character set
 * in which text was sent, so pass the expression's COLLATION() if you will read it by the codec's `select`.
 */
export function typeOfField({ columnType, characterSet }: ColumnFacts, collation = 'utf8mb4_bin'): ValueType {
  const dataType = dataTypes.get(columnType);
  if (dataType) return plainType(dataType);
  if (characterSet === Charsets.BINARY) return plainType('longblob');
  return plainType('longtext', collation);
}

/** A type with no length or other detail. */
export function plainType(dataType: string, collation: string | null = null): ValueType {
  return { dataType, columnType: dataType, collation };
}
