import type { CharacterSet } from '../../mysql/character-set.js';
import { allocate } from '../../mysql/protocol/allocate.js';

/** What decides how a client's bytes are read. */
export interface Spelling {
  readonly set: CharacterSet;
  readonly hasBackslashEscapes: boolean;
  readonly hasAnsiQuotes: boolean;
}

/** A part of a statement. The pieces of one cover all of it. */
export interface Piece {
  readonly kind: 'blank' | 'word' | 'name' | 'string' | 'symbol';
  readonly start: number;
  readonly end: number;
  /** Strings with only blanks between them are one piece, as they are one value. */
  readonly isJoined?: boolean;
}

const backslash = 0x5c;
const escapes = new Map(
  Object.entries({ 0: 0, b: 8, n: 10, r: 13, t: 9, Z: 26 }).map(([as, byte]) => [as.charCodeAt(0), byte]),
);
/** The text of an executable comment is SQL, so only its marks are blank. */
// eslint-disable-next-line no-control-regex -- MySQL starts a comment at two dashes and any control character
const blank = /[ \t-\r]+|(?:#|--(?=[\x00-\x20\x7f]|$))[^\n\0]*|\/\*M?!\d*|\/\*[^]*?(?:\*\/|$)/y;
const asciiWord = /[\w$]+/y;

/** Cuts a statement as MySQL would, while it is still a client's bytes. */
export class SqlPieces {
  /** The same bytes read as `latin1`. */
  readonly raw: string;
  readonly #bytes: Buffer;
  readonly #spelling: Spelling;
  readonly #character: RegExp;
  #unquoted: Buffer | undefined;
  #length = 0;

  constructor(bytes: Buffer, spelling: Spelling) {
    this.raw = bytes.toString('latin1');
    this.#bytes = bytes;
    this.#spelling = spelling;
    this.#character = new RegExp(spelling.set.character, 'y');
  }

  *[Symbol.iterator](): Generator<Piece> {
    for (let piece, at = 0; at < this.raw.length; at = piece.end) yield (piece = this.#pieceAt(at));
  }

  /** A string's bytes. The next call writes over them. */
  unquote({ start }: Piece): Buffer {
    this.#length = 0;
    this.#stringAt(start, (this.#unquoted ??= allocate(this.#bytes.length)));
    return this.#unquoted.subarray(0, this.#length);
  }

  #pieceAt(start: number): Piece {
    const { raw } = this;
    let end = this.#endOf(blank, start);
    if (end) return { kind: 'blank', start, end };
    if (this.#opensString(start)) return this.#stringAt(start);
    if (raw[start] === '`' || raw[start] === '"')
      return { kind: 'name', start, end: this.#readQuoted(start, false) || raw.length };
    for (end = start; raw.charCodeAt((end = this.#endOf(asciiWord, end) || end)) > 0x7f;)
      end = this.#endOfCharacter(end);
    return end > start ? { kind: 'word', start, end } : { kind: 'symbol', start, end: start + 1 };
  }

  #stringAt(start: number, into?: Buffer): Piece {
    let [end, count] = [0, 0];
    for (let at = start; this.#opensString(at); count++) {
      end = at = this.#readQuoted(at, this.#spelling.hasBackslashEscapes, into);
      // The parser says what is wrong with it.
      if (!end) return { kind: 'blank', start, end: this.raw.length };
      for (let next; (next = this.#endOf(blank, at));) at = next;
    }
    return { kind: 'string', start, end, isJoined: count > 1 };
  }

  /** Adds what is between the quotes to `into`. Gives 0 if they are never closed. */
  #readQuoted(start: number, hasEscapes: boolean, into?: Buffer): number {
    const bytes = this.#bytes;
    const quote = bytes[start];
    for (let at = start + 1; at < bytes.length;) {
      const byte = bytes[at];
      if (byte === quote || (byte === backslash && hasEscapes)) {
        const next = bytes[at + 1] ?? 0;
        if (byte === quote && next !== quote) return at + 1;
        at += 2;
        if (!into) continue;
        if (next === 0x25 || next === 0x5f) into[this.#length++] = backslash;
        into[this.#length++] = escapes.get(next) ?? next;
      } else for (const end = this.#endOfCharacter(at); at < end; at++) if (into) into[this.#length++] = bytes[at] ?? 0;
    }
    return 0;
  }

  #opensString(at: number): boolean {
    return this.raw[at] === "'" || (this.raw[at] === '"' && !this.#spelling.hasAnsiQuotes);
  }

  #endOfCharacter(at: number): number {
    return ((this.#bytes[at] ?? 0) > 0x7f && !this.#spelling.set.isUtf8 && this.#endOf(this.#character, at)) || at + 1;
  }

  #endOf(pattern: RegExp, at: number): number {
    pattern.lastIndex = at;
    return pattern.test(this.raw) ? pattern.lastIndex : 0;
  }
}
