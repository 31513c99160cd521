import { isAscii, isUtf8 } from 'node:buffer';
import iconv from 'iconv-lite';
import mysql from 'mysql2';
import { mysqlError } from './errors.js';

/** The most bytes in a character, and the characters beyond ASCII, for the sets that have longer ones than a byte. */
const multibyte: Record<string, [maxBytes: number, pattern: RegExp]> = {
  big5: [2, /[\xa1-\xf9][\x40-\x7e\xa1-\xfe]/],
  cp932: [2, /[\x81-\x9f\xe0-\xfc][\x40-\x7e\x80-\xfc]|[\xa1-\xdf]/],
  eucjpms: [3, /\x8e[\xa1-\xdf]|\x8f?[\xa1-\xfe]{2}/],
  euckr: [2, /[\x81-\xfe][A-Za-z\x81-\xfe]/],
  gb18030: [4, /[\x81-\xfe](?:[\x40-\x7e\x80-\xfe]|\d[\x81-\xfe]\d)/],
  gb2312: [2, /[\xa1-\xf7][\xa1-\xfe]/],
  gbk: [2, /[\x81-\xfe][\x40-\x7e\x80-\xfe]/],
  sjis: [2, /[\x81-\x9f\xe0-\xfc][\x40-\x7e\x80-\xfc]|[\xa1-\xdf]/],
  ujis: [3, /\x8e[\xa1-\xdf]|\x8f?[\xa1-\xfe]{2}/],
};
/** Where iconv's name for a set is not MySQL's, or means another. */
const encodings: Record<string, string> = {
  eucjpms: 'eucjp',
  hp8: 'hproman8',
  latin1: 'cp1252',
  latin7: 'iso885913',
  macce: 'maccenteuro',
  ujis: 'eucjp',
};
const beyondBasicPlane = /[^\0-\uffff]/gu;

/** One of MySQL's character sets, as a client speaks it. The router's own is utf8mb4. */
export class CharacterSet {
  static readonly #known = new Map<string, CharacterSet>();
  static readonly utf8mb4 = CharacterSet.named('utf8mb4');
  readonly name: string;
  /** The number of its usual collation. */
  readonly collation: number;
  readonly maxBytes: number;
  /** Whether what a client sends in it is read as UTF-8. */
  readonly isUtf8: boolean;
  /** Whether its strings mean the same in utf8mb4. A binary string has its bytes in any column. */
  readonly needsNoIntroducer: boolean;
  /** Matches one character beyond ASCII, in bytes read as `latin1`. Its second byte may look like a backslash. */
  readonly character: RegExp;
  readonly #characters: RegExp;

  /** `name` is one that a server knows. */
  static named(name: string): CharacterSet {
    let set = this.#known.get(name);
    if (!set) this.#known.set(name, (set = new CharacterSet(name === 'utf8' ? 'utf8mb3' : name)));
    return set;
  }

  private constructor(name: string) {
    const collations = mysql.Charsets as unknown as Record<string, number | undefined>;
    const [maxBytes, character] = multibyte[name] ?? [Number(/^utf8mb(\d)/.exec(name)?.[1] ?? 1), /[\x80-\xff]/];
    this.name = name;
    this.collation = collations[name.toUpperCase().replace('MB3', '')] ?? mysql.Charsets.BINARY;
    this.maxBytes = maxBytes;
    this.needsNoIntroducer = name.startsWith('utf8');
    this.isUtf8 = this.needsNoIntroducer || name === 'binary';
    this.character = character;
    this.#characters = new RegExp(character, 'g');
  }

  /** Whether the bytes are text in this set. */
  holds(bytes: Buffer): boolean {
    if (this.isUtf8) return isUtf8(bytes);
    return !/[\x80-\xff]/.test(bytes.toString('latin1').replace(this.#characters, ''));
  }

  decode(bytes: Buffer): string {
    return this.isUtf8 || isAscii(bytes) ? bytes.toString() : iconv.decode(bytes, this.#encoding);
  }

  /** A character that the set lacks becomes one question mark, as in MySQL. */
  encode(text: string): Buffer {
    const fitted = this.maxBytes < 4 && this.name !== 'binary' ? text.replace(beyondBasicPlane, '?') : text;
    return this.isUtf8 ? Buffer.from(fitted) : iconv.encode(fitted, this.#encoding);
  }

  /** False for the sets that iconv lacks, and for those of which ASCII is not a part. */
  get isConvertible(): boolean {
    return this.isUtf8 || (!/^(ucs|utf)/.test(this.name) && iconv.encodingExists(encodings[this.name] ?? this.name));
  }

  checkConvertible(): void {
    if (!this.isConvertible)
      throw mysqlError('ER_UNKNOWN_CHARACTER_SET', `Segmint can't convert text to or from '${this.name}'`);
  }

  get #encoding(): string {
    this.checkConvertible();
    return encodings[this.name] ?? this.name;
  }
}
