import type { Flavor } from '../flavor.js';
import type { Codec, ValueType } from './codec.js';
import { comparisons, printed, renderQuoted, textOf } from './printed.js';

const pattern = /^-?\d+(\.\d+)?(e[-+]?\d+)?$/;

/** A FLOAT prints six digits, and as a DOUBLE all of them. Adding zero would lose the sign of -0. */
const asDouble = (sql: string): string => `(${sql} * 1e0)`;

/** MySQL cuts a DOUBLE's digits to fit 22 characters when it makes text of it, except in JSON. */
const allDigits = (sql: string): string =>
  `NULLIF(CAST(JSON_EXTRACT(JSON_ARRAY(${asDouble(sql)}), '$[0]') AS CHAR(48)), 'null')`;
const render = (sql: string): string => renderQuoted(allDigits(sql));

/** Without an exponent, a literal is a DECIMAL. */
export function doubleLiteral(text: string): string {
  return text.includes('e') ? text : `${text}e0`;
}

export const double: Codec = {
  ...printed(pattern, doubleLiteral, render),
  select: asDouble,
  order: { sql: allDigits, parse: Number },
};

/** MariaDB neither prints nor reads a -0, but stores one in a FLOAT for a number like this, which no FLOAT can hold. */
const underflow = '-1e-300';
const signed = (sql: string, otherwise: string, negativeZero = underflow): string =>
  `IF(${sql} = 0 AND ATAN2(${sql}, -1) < 0, ${negativeZero}, ${otherwise})`;
const floatLiteral = (bytes: Buffer): string => doubleLiteral(textOf(pattern, bytes).replace(underflow, '-0'));
const renderFloat = (sql: string): string => signed(sql, render(sql), `'${underflow}'`);

export const float: Codec = {
  ...double,
  select: (sql) => signed(sql, asDouble(sql)),
  literal: (bytes, { product }) => (product === 'mysql' ? floatLiteral(bytes) : doubleLiteral(textOf(pattern, bytes))),
  ...comparisons(floatLiteral),
  render: renderFloat,
  digest: renderFloat,
};

/** FLOAT(M,D). Its largest value may be stored rounded up, to one that the server takes to be out of its range. */
export function limitedFloat(digits: number, decimals: number): Codec {
  const largest = 10 ** (digits - decimals) - 10 ** -decimals;
  const isBeyond = (bytes: Buffer): boolean => Math.abs(Number(bytes.toString())) > largest;
  const subject = (sql: string, values: readonly Buffer[]): string => (values.some(isBeyond) ? `${sql} * 1e0` : sql);
  return {
    ...float,
    subject: asDouble,
    needs: (bytes) => (isBeyond(bytes) ? ['ignore'] : []),
    compare: (sql, operator, bytes) => float.compare(subject(sql, [bytes]), operator, bytes),
    oneOf: (sql, values) => float.oneOf(subject(sql, values), values),
  };
}

/**
 * MySQL copies a FLOAT column into a FLOAT(M,D) unrounded, but rounds every literal. For such a value, this gives a table
 * whose column `segmint_float` has it.
 */
export function unroundedTable(
  { dataType, columnType }: ValueType,
  bytes: Buffer | null,
  { product }: Flavor,
): string | undefined {
  const decimals = product === 'mysql' && dataType === 'float' && bytes && /,(\d+)\)/.exec(columnType)?.[1];
  if (!decimals) return undefined;
  const value = Math.fround(Number(bytes.toString()));
  if (Math.fround(Number(value.toFixed(Number(decimals)))) === value) return undefined;
  const type = columnType.includes('unsigned') ? 'FLOAT UNSIGNED' : 'FLOAT';
  return `JSON_TABLE('[${value}]', '$[*]' COLUMNS (segmint_float ${type} PATH '$'))`;
}
