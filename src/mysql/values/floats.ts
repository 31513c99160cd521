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

/** What FLOAT(M,D) or DOUBLE(M,D) does to a literal. */
interface Limits {
  readonly largest: number;
  /** Whether no literal is stored as this value. MySQL copies it from another column as it is, and an ALTER may keep it. */
  readonly isUnrounded: (bytes: Buffer) => boolean;
}

function limitsOf({ columnType }: ValueType): Limits | undefined {
  const [, type, digits, decimals] = /^(float|double)\((\d+),(\d+)\)/.exec(columnType) ?? [];
  if (!type) return undefined;
  const scale = Number(`1e${decimals}`);
  const largest = Number(`1e${Number(digits) - Number(decimals)}`) - 1 / scale;
  const narrow = type === 'float' ? Math.fround : Number;
  const isUnrounded = (bytes: Buffer): boolean => {
    const value = narrow(Number(bytes.toString()));
    // The server's own steps. For 1.14 they give the DOUBLE next to it.
    const whole = Math.floor(value);
    const rounded = whole + Math.round((value - whole) * scale) / scale;
    return narrow(Math.max(-largest, Math.min(rounded, largest))) !== value;
  };
  return { largest, isUnrounded };
}

/**
 * Undefined but for FLOAT(M,D) and DOUBLE(M,D). The server rounds what such a column is compared with, and takes the
 * largest value, which it may store rounded up, to be out of range.
 */
export function limitedFloat(type: ValueType): Codec | undefined {
  const limits = limitsOf(type);
  if (!limits) return undefined;
  const plain = type.dataType === 'float' ? float : double;
  const isBeyond = (bytes: Buffer): boolean => Math.abs(Number(bytes.toString())) > limits.largest;
  const subject = (sql: string, values: readonly Buffer[]): string =>
    values.some((bytes) => isBeyond(bytes) || limits.isUnrounded(bytes)) ? `${sql} * 1e0` : sql;
  return {
    ...plain,
    ...(plain === float && { subject: asDouble, needs: (bytes) => (isBeyond(bytes) ? ['ignore'] : []) }),
    compare: (sql, operator, bytes) => plain.compare(subject(sql, [bytes]), operator, bytes),
    oneOf: (sql, values) => plain.oneOf(subject(sql, values), values),
  };
}

/** The type that holds any value of a FLOAT(M,D) or a DOUBLE(M,D) as it is. Other types stay the same. */
export function withoutLimits<Type extends ValueType>(type: Type): Type {
  return limitsOf(type) ? { ...type, columnType: type.dataType } : type;
}

/** Gives the test for values that a literal would not store in the type. Undefined if the type has none. */
export function unroundedTest(type: ValueType): Limits['isUnrounded'] | undefined {
  return limitsOf(type)?.isUnrounded;
}

/** The type of a column from which such a value is copied as it is. Undefined for other types, and on MariaDB, which rounds. */
export function unroundedSource(type: ValueType, { product }: Flavor): string | undefined {
  if (product !== 'mysql' || !limitsOf(type)) return undefined;
  return type.columnType.includes('unsigned') ? `${type.dataType} UNSIGNED` : type.dataType;
}

/** How an INSERT ... SELECT stores such a value: as `sql`, of the table `from`. */
export function selectingUnrounded(
  column: ValueType,
  bytes: Buffer,
  place: number,
  flavor: Flavor,
): { sql: string; from: string } | undefined {
  const type = unroundedSource(column, flavor);
  if (!type) return undefined;
  const table = `JSON_TABLE('[${textOf(pattern, bytes)}]', '$[*]' COLUMNS (segmint_float ${type} PATH '$'))`;
  return { sql: `segmint_${place}.segmint_float`, from: `${table} AS segmint_${place}` };
}
