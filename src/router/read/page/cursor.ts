import { createHash } from 'node:crypto';
import { SegmintError } from '../../../errors.js';
import { quoteValue } from '../../../mysql/quote.js';
import type { Call } from '../../execute/call.js';
import { type Form, isPlainText } from '../run/exact-value.js';

/** One sort value of a row. `seconds` is a TIMESTAMP near a change of the clocks, where its text is ambiguous. */
export interface SortValue {
  readonly form: Form;
  readonly bytes: Buffer | null;
  readonly seconds?: boolean;
}

const version = 1;
const checkLength = 12;
const maxLength = 2 ** 16;

/** Not a secret, so that any router can go on from it: a made-up cursor only picks another place in the same rows. */
function checksum({ statement, values }: Call, body: Buffer): Buffer {
  const query = JSON.stringify([version, statement.sql, values.map((value) => quoteValue(value ?? null))]);
  return createHash('sha256').update(query).update(body).digest().subarray(0, checkLength);
}

export function writeCursor(call: Call, values: readonly SortValue[]): string {
  const entries = values.map(({ form, bytes, seconds }) => [
    seconds ? 'seconds' : typeof form === 'string' ? form : form.charset,
    bytes?.toString('latin1') ?? null,
  ]);
  const body = Buffer.from(JSON.stringify(entries));
  return Buffer.concat([Buffer.of(version), checksum(call, body), body]).toString('base64url');
}

export function readCursor(call: Call, cursor: unknown, count: number): SortValue[] {
  const refuse = (): never => {
    throw new SegmintError(
      'SEGMINT_INVALID_ARGUMENT',
      'The cursor is damaged, or is from another statement or other parameters',
    );
  };
  const all = typeof cursor === 'string' && cursor.length <= maxLength ? Buffer.from(cursor, 'base64url') : refuse();
  const body = all.subarray(1 + checkLength);
  if (
    all.toString('base64url') !== cursor ||
    all[0] !== version ||
    !checksum(call, body).equals(all.subarray(1, 1 + checkLength))
  )
    refuse();
  let entries: unknown;
  try {
    entries = JSON.parse(body.toString());
  } catch {
    refuse();
  }
  // These become SQL, so nothing in them is trusted.
  return (Array.isArray(entries) && entries.length === count ? entries : refuse()).map((entry) => {
    const [kind, text] = Array.isArray(entry) ? entry : refuse();
    if (typeof kind !== 'string' || !/^[a-z][a-z\d]{1,15}$/.test(kind) || (text !== null && typeof text !== 'string'))
      refuse();
    const form: Form = kind === 'seconds' ? 'number' : /^(number|time|bytes)$/.test(kind) ? kind : { charset: kind };
    if (text !== null && (form === 'number' || form === 'time') && !isPlainText(form, text)) refuse();
    return { form, bytes: text === null ? null : Buffer.from(text, 'latin1'), seconds: kind === 'seconds' };
  });
}
