import type { ColumnFacts } from '../../../mysql/protocol/column.js';
import { createHash } from 'node:crypto';
import mysql from 'mysql2';
import { invariant, SegmintError } from '../../../errors.js';
import { sentAlike } from '../../../mysql/fields.js';
import { quoteValue } from '../../../mysql/quote.js';
import type { Codec } from '../../../mysql/values/codec.js';
import { plainType, typeOfField } from '../../../mysql/values/field-type.js';
import { codecOf } from '../../../mysql/values/index.js';
import type { PageKey } from '../../plan/select/read-plan.js';
import { refuse } from '../../refuse.js';
import type { Bound } from '../../sql/bound.js';

/** One sort value of a row. */
export interface SortValue {
  readonly key: PageKey;
  /** What a cursor calls its type: `column`, or see `computedTypes`. */
  readonly kind: string;
  readonly bytes: Buffer | null;
}

const version = 1;
const checkLength = 12;
const maxLength = 2 ** 16;
/** MySQL sorts by no more than the first 1,024 bytes. */
const maxSortedLength = 255;
const floatingDecimals = 31;

/** The types that each kind of computed value may have. Its bytes tell them apart. Any other kind is a character set. */
const computedTypes = new Map([
  ['number', ['decimal', 'double']],
  ['time', ['date', 'datetime', 'time']],
  ['bytes', ['longblob']],
]);

function codecFor({ key: { type }, kind, bytes }: SortValue): Codec | undefined {
  // Older cursors hold a TIMESTAMP as its local time.
  const own = type?.dataType === 'timestamp' && kind === 'time' ? plainType('datetime') : type;
  const computed = computedTypes.get(kind)?.map((name) => plainType(name)) ?? [plainType('longtext', 'utf8mb4_bin')];
  return (own ? [own] : computed).map(codecOf).find((codec) => !bytes || codec.accepts(bytes));
}

/** From a key's hidden column. */
export function sortValueOf(key: PageKey, bytes: Buffer | null, field: ColumnFacts): SortValue {
  if (bytes && bytes.length > maxSortedLength && [...bytes.toString()].length > maxSortedLength)
    refuse(`paging by ${key.sql}, which has a value of more than ${maxSortedLength} characters`);
  if (key.type) return { key, kind: 'column', bytes };
  const { dataType } = typeOfField(field);
  const isRounded = dataType === 'double' && field.decimals < floatingDecimals;
  const isText = dataType === 'longtext' && sentAlike(field.columnType, mysql.Types.VAR_STRING);
  const [kind] = [...computedTypes].find(([, names]) => names.includes(dataType.replace('bigint', 'decimal'))) ?? [];
  if (isText) return { key, kind: 'utf8mb4', bytes };
  if (!kind || isRounded || (kind === 'bytes' && !sentAlike(field.columnType, mysql.Types.VAR_STRING)))
    refuse(`paging by ${key.sql}, whose values are not printed exactly`);
  return { key, kind, bytes };
}

/** The condition for a row to come after the one with these values. */
export function afterSql(values: readonly SortValue[]): string {
  const tests = values.map((value) => compare(value, value.key.descending));
  return tests.reduceRight((rest, { same, after }) => (rest ? `(${after} OR (${same} AND ${rest}))` : after), '');
}

/** The condition for a row to be that one, or to come before it. */
export function upToSql(values: readonly SortValue[]): string {
  const tests = values.map((value) => compare(value, !value.key.descending));
  return tests.reduceRight((rest, { same, after }) => `(${after} OR (${same} AND ${rest}))`, 'TRUE');
}

/** Conditions for a row to equal the value, and to come after it in a direction. */
function compare(value: SortValue, descending: boolean): { same: string; after: string } {
  const { key, bytes } = value;
  const isNull = `${key.sql} <=> NULL`;
  if (bytes === null) return { same: isNull, after: descending ? 'FALSE' : `${key.sql} IS NOT NULL` };
  const codec = codecFor(value);
  invariant(codec, 'a sort value has the form of its type');
  const beyond = codec.compare(key.sql, descending ? '<' : '>', bytes);
  return {
    same: codec.compare(key.sql, '=', bytes),
    after: descending && key.nullable ? `(${beyond} OR ${isNull})` : beyond,
  };
}

/** Not a secret, so that any router can go on from it: a made-up cursor only picks another place in the same rows. */
function checksum({ statement, values }: Bound, body: Buffer): Buffer {
  const query = JSON.stringify([version, statement.sql, values.map((value) => quoteValue(value ?? null))]);
  return createHash('sha256').update(query).update(body).digest().subarray(0, checkLength);
}

export function writeCursor(bound: Bound, values: readonly SortValue[]): string {
  const body = Buffer.from(JSON.stringify(values.map(({ kind, bytes }) => [kind, bytes?.toString('latin1') ?? null])));
  return Buffer.concat([Buffer.of(version), checksum(bound, body), body]).toString('base64url');
}

export function readCursor(bound: Bound, cursor: unknown, keys: readonly PageKey[]): SortValue[] {
  const all = typeof cursor === 'string' && cursor.length <= maxLength ? Buffer.from(cursor, 'base64url') : reject();
  const body = all.subarray(1 + checkLength);
  if (
    all.toString('base64url') !== cursor ||
    all[0] !== version ||
    !checksum(bound, body).equals(all.subarray(1, 1 + checkLength))
  )
    reject();
  let entries: unknown;
  try {
    entries = JSON.parse(body.toString());
  } catch {
    reject();
  }
  const listed: unknown[] = Array.isArray(entries) && entries.length === keys.length ? entries : reject();
  // These become SQL, so nothing in them is trusted.
  return keys.map((key, at) => {
    const entry = listed[at];
    const [kind, text] = Array.isArray(entry) ? entry : reject();
    if (typeof kind !== 'string' || !/^[a-z][a-z\d]{1,15}$/.test(kind) || (text !== null && typeof text !== 'string'))
      reject();
    const value = { key, kind, bytes: text === null ? null : Buffer.from(text, 'latin1') };
    return codecFor(value) ? value : reject();
  });
}

function reject(): never {
  throw new SegmintError(
    'SEGMINT_INVALID_ARGUMENT',
    'The cursor is damaged, or is from another statement or other parameters',
  );
}
