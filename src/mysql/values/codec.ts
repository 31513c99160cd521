import type { Flavor } from '../flavor.js';

/** A column's type, as `information_schema` gives it. */
export interface ValueType {
  /** Lower case, such as `bigint`. */
  readonly dataType: string;
  /** As in DDL, such as `decimal(10,2) unsigned`. */
  readonly columnType: string;
  readonly collation: string | null;
}

export type Operator = '=' | '<' | '<=' | '>' | '>=';

/**
 * What a statement must arrange for a literal to be stored exactly.
 * - `sql_mode`: it has a date such as 2020-06-00, which only a mode like that of `exactSession` lets in.
 * - `time_zone`: it has a local time, which a zone that changes its clocks may repeat or skip.
 * - `ignore`: strict mode rejects it, as it does an ENUM's number 0. It needs IGNORE, or a mode that is not strict.
 */
export type Need = 'sql_mode' | 'time_zone' | 'ignore';

/** Assignments for SET that meet the needs `sql_mode` and `time_zone`. A value that does not fit is still an error. */
export const exactSession =
  "sql_mode = 'STRICT_ALL_TABLES,ALLOW_INVALID_DATES,NO_AUTO_VALUE_ON_ZERO', time_zone = '+00:00'";

export type Comparable = number | bigint | string;

/** How Node sorts values as the server does: select `sql`, `parse` its text, and compare with `<`. */
export interface Order {
  sql(sql: string): string;
  parse(text: string): Comparable;
}

/**
 * Carries the values of one type between servers with nothing lost. Each `sql` is a column, or an expression in
 * parentheses, and may be evaluated more than once. Each `bytes` is what `select` gave. NULL is the caller's to handle.
 */
export interface Codec {
  /** SQL that reads the value, the same in any mode and time zone. */
  select(sql: string): string;
  /** The most bytes that `select` gives. */
  readonly maxBytes: number;
  /** Whether `select` could have given these bytes. The functions below throw if not, so a forged value stays a value. */
  accepts(bytes: Buffer): boolean;
  /**
   * SQL that stores the value in a column of this type, on a server of this flavor. Given `parameters`, it leaves long
   * runs of bytes there for a prepared statement, since hexadecimal would double them.
   */
  literal(bytes: Buffer, flavor: Flavor, parameters?: Buffer[]): string;
  needs(bytes: Buffer, flavor: Flavor): Need[];
  /** A condition, in the order of ORDER BY. It holds in any mode and time zone, and uses an index if the type allows. */
  compare(sql: string, operator: Operator, bytes: Buffer): string;
  /** The same for equality with any of one or more values. */
  oneOf(sql: string, values: readonly Buffer[]): string;
  /** Undefined where only the server knows the order, as for text under a collation. */
  readonly order?: Order | undefined;
  /**
   * SQL by which the server itself writes a literal with no comma in it, which is the quick way to copy. It is read
   * and stored in the time zone +00:00, under a mode that allows invalid dates and is not strict. Undefined for JSON.
   */
  readonly render?: ((sql: string) => string) | undefined;
  /** The same, for a literal that finds the value when it is compared with `subject`. Undefined for JSON. */
  readonly renderKey?: ((sql: string) => string) | undefined;
  /** The column itself, unless the server would compare that otherwise than it sorts it. */
  readonly subject?: ((sql: string) => string) | undefined;
  /** SQL for a short text that is equal for two values only if they are the same, read in one time zone of fixed offset. */
  digest(sql: string): string;
}

/** `Codec.literal`, for a value that may be NULL. */
export function literalOf(codec: Codec, bytes: Buffer | null, flavor: Flavor, parameters?: Buffer[]): string {
  return bytes === null ? 'NULL' : codec.literal(bytes, flavor, parameters);
}
