import { createHash, randomBytes } from 'node:crypto';
import type { SqlText } from './client/outbox.js';
import type { Flavor } from './flavor.js';
import { landmarks } from './landmarks.js';
import { allocate } from './protocol/allocate.js';

// Planning copies a statement's text several times, and once more for each shard, at two bytes a character if any is
// outside Latin-1. So the long strings of a long statement stay in the client's packet. A short string stands in for each,
// whose value the parser does not know, and their bytes go from that packet to the source's socket.

/** Begins every stand-in. Until one has been made, no SQL need be searched for it. */
let mark: string | undefined;
const keyBytes = 9;
const [quote, backslash] = [0x27, 0x5c];
const standIn = /^'([\w-]+)\.(\d+)'$/;
const unreadable = 'A string is used outside of its statement';
/** By a key that no other client can guess. */
const held = new Map<string, Buffer[]>();

/** The strings that have been taken out of one call. */
export class HeldStrings {
  readonly #key = (mark ??= `held${randomBytes(4).toString('hex')}`) + randomBytes(keyBytes).toString('base64url');
  readonly #literals: Buffer[] = [];
  readonly #byHash = new Map<string, string>();

  /** Gives the stand-in for a literal, which is whole and is spelled as a source reads it. */
  hold(literal: Buffer): string {
    held.set(this.#key, this.#literals);
    return `'${this.#key}.${this.#literals.push(literal) - 1}'`;
  }

  /** For where expressions are matched by their text, as an item is with GROUP BY. Equal literals get one stand-in. */
  holdOnce(literal: Buffer): string {
    const hash = createHash('sha256').update(literal).digest('base64');
    const text = this.#byHash.get(hash) ?? this.hold(literal);
    this.#byHash.set(hash, text);
    return text;
  }

  readonly release = (): void => void held.delete(this.#key);
}

/** A source reads utf8mb4, in which no character has a quote or a backslash among its bytes. */
export function quotedBytes(value: Buffer): Buffer {
  const needsEscape = (byte: number): boolean => byte === quote || byte === backslash;
  const literal = allocate(value.reduce((length, byte) => length + Number(needsEscape(byte)), value.length + 2));
  let length = 0;
  literal[length++] = quote;
  for (const byte of value) {
    if (needsEscape(byte)) literal[length++] = backslash;
    literal[length++] = byte;
  }
  literal[length] = quote;
  return literal;
}

export function hasStandIn(text: string): boolean {
  return mark !== undefined && text.includes(mark);
}

/**
 * SQL as a source is to get it. Only whole strings are replaced: inside a name or a comment, the bytes could become SQL.
 * Never fails. What can't be replaced becomes a syntax error, so that no stand-in is stored as a value.
 */
export function withHeldStrings(sql: string, flavor: Flavor): SqlText {
  try {
    return partsOf(sql, flavor);
  } catch {
    return unreadable;
  }
}

function partsOf(sql: string, flavor: Flavor): SqlText {
  const parts: (string | Buffer)[] = [];
  let copied = 0;
  for (const { kind, start, end } of landmarks(sql, flavor, undefined)) {
    const [, key, place] = (kind === 'string' && standIn.exec(sql.slice(start, end))) || [];
    if (!key || !hasStandIn(key)) continue;
    const literal = held.get(key)?.[Number(place)];
    if (!literal) return unreadable;
    parts.push(sql.slice(copied, start), literal);
    copied = end;
  }
  return [...parts, sql.slice(copied)];
}
