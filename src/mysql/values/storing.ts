import { isUtf8 } from 'node:buffer';
import type { Flavor } from '../flavor.js';
import { quoteValue, type Value } from '../quote.js';
import { withSettings } from '../statement-settings.js';
import type { ValueType } from './codec.js';
import { codecOf } from './index.js';

// What a write needs, beyond the codec, to store values under its caller's session.

export const longText: ValueType = { dataType: 'longtext', columnType: 'longtext', collation: 'utf8mb4_bin' };
export const longBytes: ValueType = { dataType: 'longblob', columnType: 'longblob', collation: null };
const double: ValueType = { dataType: 'double', columnType: 'double', collation: null };

export function isNumeric({ dataType }: ValueType): boolean {
  return /^((tiny|small|medium|big)?int|decimal|float|double|bit|year)$/.test(dataType);
}

/** The type of a column that holds, unchanged and in any mode, what the codec of `type` selects. */
export function carrierOf({ dataType, collation }: ValueType): ValueType {
  if (dataType === 'float' || dataType === 'double') return double;
  return collation || /binary|blob/.test(dataType) ? longBytes : longText;
}

/** What a codec read, as a constant that Node can compare with a key or an ID. Undefined for other character sets. */
export function constantFrom({ dataType, collation }: ValueType, bytes: Buffer | null): Value | undefined {
  if (bytes === null || /binary|blob/.test(dataType)) return bytes;
  return !collation || collation.startsWith('utf8') ? bytes.toString() : undefined;
}

/** Gives literals for a column, with those that strict mode would reject in a form that it takes, where there is one. */
export function storingLiteral(
  type: ValueType,
  flavor: Flavor,
  repeatedInstants?: ReadonlySet<string>,
): (bytes: Buffer | null) => string {
  const codec = codecOf(type);
  const { dataType, columnType, collation } = type;
  const isUnicode = /char|text/.test(dataType) && collation?.startsWith('utf8');
  return (bytes) => {
    if (bytes === null) return 'NULL';
    if (dataType === 'timestamp' && repeatedInstants?.has(bytes.toString()))
      return `(SELECT instant FROM segmint_instants WHERE seconds = ${bytes.toString()})`;
    // Hexadecimal would double it, and a long text might then not fit a packet.
    if (isUnicode && isUtf8(bytes)) return quoteValue(bytes.toString());
    const isBeyond = (dataType === 'enum' || dataType === 'float') && codec.needs(bytes, flavor).includes('ignore');
    if (isBeyond && dataType === 'float') return (bytes.includes('-') ? '-' : '') + largestFloat(columnType);
    return (isBeyond && flavor.product === 'mysql' && enumZero(type)) || codec.literal(bytes, flavor);
  };
}

/** The largest value that FLOAT(M,D) takes, which it may store rounded up to one that it would not take. */
function largestFloat(columnType: string): string {
  const [digits = 0, decimals = 0] = columnType.match(/\d+/g)?.map(Number) ?? [];
  return `0${'9'.repeat(digits - decimals)}.${'9'.repeat(decimals)}`;
}

/** MySQL stores an ENUM's number 0 with no warning when it is written as text that is not a member. */
export function enumZero({ columnType }: ValueType): string | undefined {
  return /'00000'|x'(30){5}'|x'(0+30){5}'/.test(columnType) ? undefined : "'00000'";
}

/** SQL for those of some Unix times that FROM_UNIXTIME does not give back: the second run of a repeated hour. */
export function findRepeatedSql(seconds: readonly string[]): string {
  return `SELECT s FROM JSON_TABLE('${JSON.stringify(seconds)}', '$[*]' COLUMNS (s VARCHAR(20) PATH '$')) AS instants
    WHERE s + 0 > 0 AND FLOOR(UNIX_TIMESTAMP(FROM_UNIXTIME(FLOOR(s)))) <> FLOOR(s)`;
}

/** Adds Unix times to the table from which `storingLiteral` takes them. It stays until its connection closes. */
export function keepInstantsSql(seconds: Iterable<string>): string {
  return `CREATE TEMPORARY TABLE IF NOT EXISTS segmint_instants (seconds DECIMAL(16, 6) PRIMARY KEY, instant TIMESTAMP(6) NULL);
    SET STATEMENT time_zone = '+00:00' FOR REPLACE INTO segmint_instants
    VALUES ${Array.from(seconds, (each) => `(${each}, FROM_UNIXTIME(${each}))`)}`;
}

/** A mode like `sqlMode` that takes any date that a column can hold. */
export function withAnyDate(sqlMode: string): string {
  const kept = sqlMode.split(',').filter((each) => each && !/^(NO_ZERO_(IN_)?DATE|TRADITIONAL)$/.test(each));
  return [...kept, 'ALLOW_INVALID_DATES'].join();
}

/** An INSERT or UPDATE that runs under another mode than its session's. */
export function writeUnderMode(flavor: Flavor, sql: string, sqlMode: string): string {
  // Of two such clauses MariaDB obeys only one.
  if (sql.startsWith('SET STATEMENT ')) return sql.replace('STATEMENT', `$& sql_mode = '${sqlMode}',`);
  return withSettings(flavor, sql, { sqlMode }, () => sql.search(/\W/));
}
