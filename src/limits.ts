import { SegmintError } from './errors.js';

/** One below BIGINT's largest value, which the counter itself needs. */
export const MAX_ID = 2n ** 63n - 2n;
export const MAX_IDS_PER_CALL = 100_000;
export const MIN_BLOCK = 100;
/** Keeps a block's cursor a small integer for V8. */
export const MAX_BLOCK = 2 ** 30;

/** How the names begin of the tags that routers make for AUTO_INCREMENT columns. */
export const AUTOMATIC_TAG_PREFIX = 'auto:';

/** Outside ASCII anything visible will do, since keys of Leaf and tinyid are written in any script. */
const TAG_PATTERN = /^(?![.:@-])(?:[\w.:@-]|[^\p{ASCII}\p{C}\p{Z}]){1,128}$/u;

/** The one spelling of a name, so that no store's collation decides which names are equal. */
export function foldName(name: string): string {
  return name.toLowerCase().normalize();
}

export function isTagName(name: string): boolean {
  return typeof name === 'string' && TAG_PATTERN.test(foldName(name));
}

export function toTag(name: string): string {
  if (isTagName(name)) return foldName(name);
  throw invalid('A tag is 1 to 128 letters, digits or "_", with ". : @ -" allowed after the first', name);
}

export function checkCount(count: number, limit: number, what = 'count'): number {
  if (Number.isInteger(count) && count >= 1 && count <= limit) return count;
  throw invalid(`${what} must be a whole number from 1 to ${limit}`, count);
}

export function parseCount(text: unknown, limit: number, what = 'count'): number {
  if (typeof text === 'string' && /^\d{1,10}$/.test(text)) return checkCount(Number(text), limit, what);
  throw invalid(`${what} must be a whole number from 1 to ${limit}`, text);
}

/** Refuses a number past 2^53, which has been rounded already. */
export function toId(value: bigint | number | string, what: string, max = MAX_ID): bigint {
  const exact = typeof value === 'number' ? Number.isSafeInteger(value) : /^\d{1,19}$/.test(String(value));
  if (exact && BigInt(value) >= 0n && BigInt(value) <= max) return BigInt(value);
  throw invalid(`${what} must be a whole number from 0 to ${max}, as a string or bigint when past 2^53`, value);
}

function invalid(rule: string, value: unknown): SegmintError {
  return new SegmintError('SEGMINT_INVALID_ARGUMENT', `${rule}; got ${JSON.stringify(String(value).slice(0, 140))}`);
}
