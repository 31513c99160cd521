import mysql from 'mysql2';
import { TypedText } from './typed-text.js';

/** What a parameter may hold. In a prepared statement, a number is a DOUBLE and a bigint an integer. */
export type Value = null | boolean | number | bigint | string | Buffer | TypedText;

export function quoteName(name: string): string {
  return '`' + name.replaceAll('`', '``') + '`';
}

export function quoteValue(value: Value): string {
  if (typeof value === 'number' || typeof value === 'bigint') return String(value);
  return value instanceof TypedText ? value.sql : mysql.escape(value);
}

/** Column names ignore letter case. */
export function sameName(a: string | undefined, b: string | undefined): boolean {
  return a !== undefined && b !== undefined && (a === b || a.toLowerCase() === b.toLowerCase());
}

/** For the rows of a bulk insert, where `map` and `join` on each short list would cost more. */
export function commaList<T>(items: readonly T[], text: (item: T) => string, comma = ','): string {
  let list = '';
  let separator = '';
  for (const item of items) {
    list += separator + text(item);
    separator = comma;
  }
  return list;
}
