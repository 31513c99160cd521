import type { ErrorCode, SegmintError } from '../../errors.js';
import { joinIds, type Range } from '../../range.js';

// Replies are strings with one character for each byte.

export type Protocol = 2 | 3;
export type Value = string | number | undefined | readonly Value[] | { readonly [name: string]: Value };

export const OK = '+OK\r\n';

/** Clients raise errors of their own kinds for these. */
const PREFIXES: Partial<Record<ErrorCode, string>> = { SEGMINT_UNAUTHENTICATED: 'NOAUTH', SEGMINT_FORBIDDEN: 'NOPERM' };

export function encode(value: Value, protocol: Protocol): string {
  if (value === undefined) return protocol === 3 ? '_\r\n' : '$-1\r\n';
  if (typeof value === 'number') return `:${value}\r\n`;
  if (typeof value === 'string') return `$${value.length}\r\n${value}\r\n`;
  const items: Value[] = Array.isArray(value) ? value : Object.entries(value).flat();
  const head = Array.isArray(value) || protocol === 2 ? `*${items.length}` : `%${items.length / 2}`;
  return `${head}\r\n${items.map((item) => encode(item, protocol)).join('')}`;
}

/** One integer reply for each ID. */
export function encodeIds(ranges: readonly Range[]): string {
  return `:${joinIds(ranges, '\r\n:')}\r\n`;
}

/** `text` may quote the caller, so it is kept to one line. */
export function encodeError(text: string): string {
  return `-${Buffer.from(text.replace(/\p{Cc}/gu, ' ')).toString('latin1')}\r\n`;
}

export function encodeFailure({ code, message }: SegmintError, prefix = PREFIXES[code] ?? 'ERR'): string {
  return encodeError(`${prefix} ${message} (${code})`);
}
