import { isAscii, isUtf8 } from 'node:buffer';
import type { CharacterSet } from '../../mysql/character-set.js';
import { mysqlError } from '../../mysql/errors.js';
import { type HeldStrings, quotedBytes } from '../../mysql/held-strings.js';
import { Place } from './place.js';
import { type Piece, type Spelling, SqlPieces } from './sql-pieces.js';

/** The least length of a literal that is held. */
const heldBytes = {
  /** In hexadecimal it would be longer than its stand-in, and its value as little known. */
  raw: 16,
  /** Few keys are as long, and a source has to work out the value of one that is held. */
  value: 128,
  /** No name, path or setting is as long. */
  anywhere: 2 ** 16,
};
/** A statement with more is refused later, so there is no use in reading on. */
const maxPieces = 2 ** 22;
/** No keyword is longer. */
const maxKeyLength = 64;
const executableComment = /\/\*M?!/;
const hexadecimal = /^(x'[\da-f]*'|0x[\da-f]+)$/i;

/**
 * A statement as text that means to a utf8mb4 connection what its bytes mean to the client's. A string whose bytes
 * would not survive that, because they are no text or are in another set, is written in hexadecimal. With `held`, those
 * and the long ones are left out of the text where they can be.
 */
export function decodeSql(bytes: Buffer, spelling: Spelling, held?: HeldStrings): string {
  const { set } = spelling;
  const isPlain = set.needsNoIntroducer ? isUtf8(bytes) : isAscii(bytes);
  return isPlain && !held ? bytes.toString() : new Decoder(bytes, spelling, held).decode(isPlain);
}

/** The statement with `literals` in place of some of its placeholders, by their numbers. */
export function withLiterals(sql: string, literals: ReadonlyMap<number, string>, spelling: Spelling): string {
  const bytes = Buffer.from(sql);
  let [text, copied, number] = ['', 0, 0];
  for (const { kind, start, end } of new SqlPieces(bytes, spelling)) {
    const literal = kind === 'symbol' && bytes[start] === 0x3f ? literals.get(number++) : undefined;
    if (literal) [text, copied] = [`${text}${bytes.toString('utf8', copied, start)} ${literal} `, end];
  }
  return text + bytes.toString('utf8', copied);
}

export function hexLiteral(bytes: Buffer, introducer: string): string {
  return `${introducer} X'${bytes.toString('hex')}'`;
}

class Decoder {
  readonly #bytes: Buffer;
  readonly #spelling: Spelling;
  readonly #pieces: SqlPieces;
  readonly #place = new Place();
  #held: HeldStrings | undefined;
  #sql = '';
  #copied = 0;

  constructor(bytes: Buffer, spelling: Spelling, held: HeldStrings | undefined) {
    this.#bytes = bytes;
    this.#spelling = spelling;
    this.#pieces = new SqlPieces(bytes, spelling);
    this.#held = held;
  }

  /** `isPlain` says that all of the bytes can stay as they are. */
  decode(isPlain: boolean): string {
    const { raw } = this.#pieces;
    let count = 0;
    for (const piece of this.#pieces) {
      const { kind, start, end, isJoined } = piece;
      // Whether a server runs such a comment decides where the strings after it are.
      if ((kind === 'blank' || isJoined) && executableComment.test(raw.slice(start, end))) this.#held = undefined;
      if (isPlain && (!this.#held || ++count > maxPieces)) break;
      if (kind === 'blank') continue;
      if (kind === 'string') this.#takeString(piece, isPlain);
      else if (kind !== 'symbol' && !isPlain) this.#checkName(piece);
      if (kind === 'word') this.#holdHexadecimal(start, end);
      const isKey = (kind === 'word' || kind === 'symbol') && end - start <= maxKeyLength;
      this.#place.pass(isKey ? raw.slice(start, end).toUpperCase() : '');
    }
    this.#replace(raw.length, raw.length, '');
    return this.#sql;
  }

  #checkName({ start, end }: Piece): void {
    const { set } = this.#spelling;
    const spelled = this.#bytes.subarray(start, end);
    if (set.holds(spelled)) return;
    const shown = spelled.subarray(0, 32).toString('hex').toUpperCase();
    throw mysqlError('ER_INVALID_CHARACTER_STRING', `Invalid ${set.name} character string: '${shown}'`);
  }

  #takeString(piece: Piece, isPlain: boolean): void {
    const { start, end, isJoined } = piece;
    const isLong = this.#holds(end - start);
    if (isPlain && !isLong) return;
    const { set, hasBackslashEscapes } = this.#spelling;
    const { raw } = this.#pieces;
    const spelled = this.#bytes.subarray(start, end);
    const isOnlyAscii = isAscii(spelled);
    const introducer = isOnlyAscii ? undefined : introducerFor(spelled, set, this.#place);
    const readsAlike = hasBackslashEscapes && !isJoined && (set.isUtf8 || isOnlyAscii);
    const standIn = (): string => this.#hold(readsAlike ? spelled : quotedBytes(this.#pieces.unquote(piece)));
    if (introducer !== undefined) {
      const isHeld = this.#holds(end - start, heldBytes.raw);
      const text = isHeld ? `${introducer} ${standIn()}` : hexLiteral(this.#pieces.unquote(piece), introducer);
      return this.#replace(start, end, text);
    }
    if (!isLong || isJoined || !(isOnlyAscii || set.needsNoIntroducer)) return;
    // Such a letter makes a literal of another kind, but only before a single quote.
    const prefix = /^[BNX]$/.test(this.#place.previous) && raw[start] === "'" ? raw[start - 1]?.toUpperCase() : '';
    if (prefix === 'X') this.#holdHexadecimal(start - 1, end);
    else if (prefix !== 'B') this.#replace(start, end, (prefix ? '' : ' ') + standIn());
  }

  #holdHexadecimal(start: number, end: number): void {
    if (this.#holds(end - start) && hexadecimal.test(this.#pieces.raw.slice(start, end)))
      this.#replace(start, end, ` ${this.#hold(this.#bytes.subarray(start, end))}`);
  }

  #holds(bytes: number, leastBytes?: number): boolean {
    if (!this.#held || bytes < (leastBytes ?? heldBytes.value) || !this.#place.isPassing) return false;
    return leastBytes !== undefined || bytes >= heldBytes.anywhere || !this.#place.showsText;
  }

  #hold(literal: Buffer): string {
    const held = this.#held as HeldStrings;
    return this.#place.showsText ? held.holdOnce(literal) : held.hold(literal);
  }

  #replace(start: number, end: number, text: string): void {
    this.#sql += this.#spelling.set.decode(this.#bytes.subarray(this.#copied, start)) + text;
    this.#copied = end;
  }
}

/** What must stand before a string's bytes, if they can't be sent as text. */
function introducerFor(spelled: Buffer, set: CharacterSet, place: Place): string | undefined {
  const isText = set.holds(spelled);
  if (isText && set.needsNoIntroducer) return undefined;
  if (/^_\w+$/.test(place.previous)) return '';
  if (!isText) return ' _binary';
  // As text it would reach a BLOB, or a function such as LENGTH, in UTF-8.
  return place.takesValue ? ` _${set.name}` : undefined;
}
