import { invariant } from '../../errors.js';
import type { Codec, Comparable, Operator } from './codec.js';

/** A DECIMAL's 65 digits, its sign, and a zero and a point. */
const maxPrintedBytes = 68;

/** The text of a value that the server prints in ASCII. */
export function textOf(pattern: RegExp, bytes: Buffer): string {
  const text = bytes.toString('latin1');
  invariant(pattern.test(text), 'a number or a time has its usual form');
  return text;
}

/** The codec of a type that travels as short ASCII text, and that `toSql` turns into a literal. */
export function printed(pattern: RegExp, toSql: (text: string) => string, render: (sql: string) => string): Codec {
  const literal = (bytes: Buffer): string => toSql(textOf(pattern, bytes));
  return {
    select: (sql) => sql,
    maxBytes: maxPrintedBytes,
    accepts: (bytes) => pattern.test(bytes.toString('latin1')),
    literal,
    needs: () => [],
    ...comparisons(literal),
    render,
    renderKey: render,
    digest: render,
  };
}

export function comparisons(literal: (bytes: Buffer) => string): Pick<Codec, 'compare' | 'oneOf'> {
  return {
    compare: (sql, operator, bytes) => `${sql} ${operator} ${literal(bytes)}`,
    oneOf: (sql, values) => `${sql} IN (${values.map((bytes) => literal(bytes)).join(',')})`,
  };
}

/** Adds to a test that no index can serve a range that one can. The bounds lie at or around the value. */
export function withinBounds(test: string, sql: string, operator: Operator, low?: string, high?: string): string {
  const from = low && !operator.startsWith('<') ? `${sql} >= ${low} AND ` : '';
  const to = high && !operator.startsWith('>') ? `${sql} <= ${high} AND ` : '';
  return `(${from}${to}${test})`;
}

export function renderQuoted(sql: string): string {
  return `CONCAT('''', ${sql}, '''')`;
}

/** Orders exact numbers that all have the same number of decimals. */
export function parseScaled(text: string): Comparable {
  return text.length < 16 && !text.includes('.') ? Number(text) : BigInt(text.replace('.', ''));
}
