import { isAscii, isUtf8 } from 'node:buffer';
import type { CharacterSet } from '../../mysql/character-set.js';
import { mysqlError } from '../../mysql/errors.js';
import { allocate } from '../../mysql/protocol/allocate.js';

/** What decides how a client's bytes are read. */
export interface Spelling {
  readonly set: CharacterSet;
  readonly hasBackslashEscapes: boolean;
  readonly hasAnsiQuotes: boolean;
}

/** A part of a statement. The pieces of one cover all of it. */
interface Piece {
  readonly kind: 'blank' | 'word' | 'name' | 'string' | 'symbol';
  readonly start: number;
  end: number;
  /** A string's bytes, with those of the strings that follow it directly. */
  bytes?: Buffer;
}

const backslash = 0x5c;
const escapes = new Map(
  Object.entries({ 0: 0, b: 8, n: 10, r: 13, t: 9, Z: 26 }).map(([as, byte]) => [as.charCodeAt(0), byte]),
);
/** The text of an executable comment is SQL, so only its marks are blank. */
// eslint-disable-next-line no-control-regex -- MySQL starts a comment at two dashes and any control character
const blank = /[ \t-\r]+|(?:#|--(?=[\x00-\x20]|$))[^\n]*|\/\*M?!\d*|\/\*[^]*?(?:\*\/|$)/y;
const usesValues = /^(SELECT|WITH|INSERT|REPLACE|UPDATE|DELETE|CALL|SET|DO)$/;
/** After these a string is a value, and so may be written in hexadecimal. Elsewhere it may be a name or a path. */
const beforeValue = /^([(,=<]|>|LIKE|REGEXP|RLIKE|WHEN|THEN|ELSE|BETWEEN|AND|BINARY)$/;

/**
 * A statement as text that means to a utf8mb4 connection what its bytes mean to the client's. A string whose bytes
 * would not survive that, because they are no text or are in another set, is written in hexadecimal.
 */
export function decodeSql(bytes: Buffer, spelling: Spelling): string {
  const { set } = spelling;
  if (set.needsNoIntroducer ? isUtf8(bytes) : isAscii(bytes)) return bytes.toString();
  const raw = bytes.toString('latin1');
  const place = new Place();
  let sql = '';
  let copied = 0;
  for (const { kind, start, end, bytes: value } of piecesOf(bytes, raw, spelling)) {
    if (kind === 'blank') continue;
    const spelled = bytes.subarray(start, end);
    if (!value && kind !== 'symbol' && !set.holds(spelled)) {
      const shown = spelled.subarray(0, 32).toString('hex').toUpperCase();
      throw mysqlError('ER_INVALID_CHARACTER_STRING', `Invalid ${set.name} character string: '${shown}'`);
    }
    const rewritten = value && !isAscii(spelled) ? rewrite(spelled, value, set, place) : undefined;
    if (rewritten) [sql, copied] = [sql + set.decode(bytes.subarray(copied, start)) + rewritten, end];
    place.pass(kind === 'word' || kind === 'symbol' ? raw.slice(start, end).toUpperCase() : '');
  }
  return sql + set.decode(bytes.subarray(copied));
}

/** The statement with `literals` in place of some of its placeholders, by their numbers. */
export function withLiterals(sql: string, literals: ReadonlyMap<number, string>, spelling: Spelling): string {
  const bytes = Buffer.from(sql);
  let [text, copied, number] = ['', 0, 0];
  for (const { kind, start, end } of piecesOf(bytes, bytes.toString('latin1'), spelling)) {
    const literal = kind === 'symbol' && bytes[start] === 0x3f ? literals.get(number++) : undefined;
    if (literal) [text, copied] = [`${text}${bytes.toString('utf8', copied, start)} ${literal} `, end];
  }
  return text + bytes.toString('utf8', copied);
}

export function hexLiteral(bytes: Buffer, introducer: string): string {
  return `${introducer} X'${bytes.toString('hex')}'`;
}

/** Undefined if the string can stay as it is. */
function rewrite(spelled: Buffer, value: Buffer, set: CharacterSet, place: Place): string | undefined {
  const isText = set.holds(spelled);
  if (isText && set.needsNoIntroducer) return undefined;
  if (/^_\w+$/.test(place.previous)) return hexLiteral(value, '');
  if (!isText) return hexLiteral(value, ' _binary');
  // As text it would reach a BLOB, or a function such as LENGTH, in UTF-8.
  return place.takesValue ? hexLiteral(value, ` _${set.name}`) : undefined;
}

/** Where in a statement the next piece stands. */
class Place {
  previous = '';
  #beforePrevious = '';
  #verb = '';
  #depth = 0;
  /** The depths at which a list of a SELECT's columns is open. A string there is also its column's name. */
  readonly #lists: number[] = [];

  get takesValue(): boolean {
    const isPath = this.previous === '>' && /^[->]$/.test(this.#beforePrevious);
    const isColumn = this.#lists.at(-1) === this.#depth && this.previous === ',';
    return usesValues.test(this.#verb) && beforeValue.test(this.previous) && !isPath && !isColumn;
  }

  pass(key: string): void {
    if (key === ';') this.#verb = '';
    else if (!this.#verb && key !== '(') this.#verb = key;
    if (key === 'SELECT' && this.#lists.at(-1) !== this.#depth) this.#lists.push(this.#depth);
    else if (/^(FROM|\)|;)$/.test(key) && this.#lists.at(-1) === this.#depth) this.#lists.pop();
    this.#depth += key === '(' ? 1 : key === ')' ? -1 : 0;
    [this.#beforePrevious, this.previous] = [this.previous, key];
  }
}

/** `raw` is the same bytes read as `latin1`. Strings with only blanks between them are one piece, as they are one value. */
function* piecesOf(bytes: Buffer, raw: string, spelling: Spelling): Generator<Piece> {
  const { set, hasAnsiQuotes } = spelling;
  const character = new RegExp(set.character, 'y');
  const endOf = (pattern: RegExp, at: number): number => (
    (pattern.lastIndex = at),
    pattern.test(raw) ? pattern.lastIndex : 0
  );
  const endOfCharacter = (at: number): number =>
    ((bytes[at] ?? 0) > 0x7f && !set.isUtf8 && endOf(character, at)) || at + 1;
  const opensString = (at: number): boolean => raw[at] === "'" || (raw[at] === '"' && !hasAnsiQuotes);
  const unquoted = allocate(bytes.length);
  let length = 0;

  /** Adds what is between the quotes to `unquoted`. Gives 0 if they are never closed. */
  const readQuoted = (start: number, hasEscapes: boolean): number => {
    const quote = bytes[start];
    for (let at = start + 1; at < bytes.length;) {
      const [byte = 0, next = 0] = [bytes[at], bytes[at + 1]];
      if (byte === quote && next !== quote) return at + 1;
      if (byte === quote || (byte === backslash && hasEscapes)) {
        if (next === 0x25 || next === 0x5f) unquoted[length++] = backslash;
        unquoted[length++] = escapes.get(next) ?? next;
        at += 2;
      } else for (const end = endOfCharacter(at); at < end;) unquoted[length++] = bytes[at++] ?? 0;
    }
    return 0;
  };

  const pieceAt = (start: number): Piece => {
    let end = endOf(blank, start);
    if (end) return { kind: 'blank', start, end };
    if (opensString(start)) {
      length = 0;
      for (let at = start; opensString(at);) {
        end = at = readQuoted(at, spelling.hasBackslashEscapes);
        // The parser says what is wrong with it.
        if (!end) return { kind: 'blank', start, end: bytes.length };
        for (let next; (next = endOf(blank, at));) at = next;
      }
      return { kind: 'string', start, end, bytes: unquoted.subarray(0, length) };
    }
    if (raw[start] === '`' || raw[start] === '"')
      return { kind: 'name', start, end: readQuoted(start, false) || bytes.length };
    for (end = start; /[\w$\x80-\xff]/.test(raw.charAt(end));) end = endOfCharacter(end);
    return end > start ? { kind: 'word', start, end } : { kind: 'symbol', start, end: start + 1 };
  };
  for (let piece, at = 0; at < bytes.length; at = piece.end) yield (piece = pieceAt(at));
}
