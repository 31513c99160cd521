import { isUtf8 } from 'node:buffer';
import type { Flavor } from '../flavor.js';
import { markers } from '../protocol/constants.js';
import { PayloadReader } from '../protocol/payload-reader.js';
import type { Codec, ValueType } from './codec.js';
import { date, dateTime, time } from './dates.js';
import { codecOf } from './index.js';
import { exactNumber } from './numbers.js';
import { timestamp } from './timestamp.js';

/** A literal that has a value's own bytes between `before` and `after`. */
interface Form {
  readonly before: Buffer;
  readonly after: Buffer;
  readonly isUnicode: boolean;
  /** The codec writes a value that begins with this byte. */
  readonly exceptFrom?: number;
}

const [zero, quote, comma, backslash] = Buffer.from("0',\\") as unknown as [number, number, number, number];
const nullSql = Buffer.from('NULL');
/** Room for a row's number and brackets, or for what stands around one value. */
const slackBytes = 48;

function formOf(type: ValueType, codec: Codec): Form | undefined {
  const form = (before: string, after: string, isUnicode = false): Form => ({
    before: Buffer.from(before),
    after: Buffer.from(after),
    isUnicode,
  });
  if (codec === exactNumber) return form('', '');
  if (codec === date || codec === dateTime || codec === time) return form("'", "'");
  if (codec === timestamp) return { ...form('FROM_UNIXTIME(', ')'), exceptFrom: zero };
  if (!/(char|text|binary|blob)$/.test(type.dataType)) return undefined;
  const [charset = 'binary'] = type.collation?.split('_') ?? [];
  return form(`_${charset}'`, "'", charset === 'utf8mb4');
}

/** One buffer serves all, since each call has made its text before it returns. */
const shared = Buffer.allocUnsafe(2 ** 18);

/**
 * Turns text rows, each value as its codec selects it, into the VALUES of an INSERT under `exactSession`. Most values are
 * copied byte for byte, with no object made for them, which is what lets millions of rows pass.
 */
export class RowLiterals {
  readonly #columns: { readonly codec: Codec; readonly form: Form | undefined }[];
  readonly #flavor: Flavor;
  readonly #rowEnd: Buffer;
  #out = shared;
  #length = 0;
  #needsIgnore = false;

  /** `more` is SQL for further values of every row, which follow its number. */
  constructor(types: readonly ValueType[], flavor: Flavor, more: readonly string[] = []) {
    this.#rowEnd = Buffer.from(`${more.map((sql) => `,${sql}`).join('')})`);
    this.#columns = types.map((type) => ({ codec: codecOf(type), form: formOf(type, codecOf(type)) }));
    this.#flavor = flavor;
  }

  /** Each row gets a number as one more value, counting from `firstNumber`. */
  write(rows: readonly Buffer[], firstNumber: number): { values: string; needsIgnore: boolean } {
    this.#length = 0;
    this.#needsIgnore = false;
    let number = firstNumber;
    for (const row of rows) this.#row(row, number++);
    const values = this.#out.toString('utf8', 1, this.#length);
    this.#out = shared;
    return { values, needsIgnore: this.#needsIgnore };
  }

  #row(row: Buffer, number: number): void {
    const reader = new PayloadReader(row);
    this.#ascii(',(');
    for (const { codec, form } of this.#columns) {
      if (row[reader.at] === markers.null) {
        reader.at++;
        this.#makeRoom(0);
        this.#length = copy(nullSql, this.#out, this.#length);
      } else {
        const start = reader.skip(reader.sizedInteger());
        if (!form || !this.#verbatim(form, row, start, reader.at)) this.#literal(codec, row.subarray(start, reader.at));
      }
      this.#out[this.#length++] = comma;
    }
    this.#ascii(`${number}`);
    this.#makeRoom(this.#rowEnd.length);
    this.#length = copy(this.#rowEnd, this.#out, this.#length);
  }

  /** False, with nothing written, if the value has a byte that can't stand between quotes as it is. */
  #verbatim({ before, after, isUnicode, exceptFrom }: Form, row: Buffer, start: number, end: number): boolean {
    if (row[start] === exceptFrom && exceptFrom !== undefined) return false;
    this.#makeRoom(end - start);
    const out = this.#out;
    let at = copy(before, out, this.#length);
    let bits = 0;
    for (let from = start; from < end; from++) {
      const byte = row[from] ?? 0;
      if (byte === quote || byte === backslash || byte === 0) return false;
      bits |= out[at++] = byte;
    }
    if (bits >= 0x80 && !(isUnicode && isUtf8(row.subarray(start, end)))) return false;
    this.#length = copy(after, out, at);
    return true;
  }

  #literal(codec: Codec, bytes: Buffer): void {
    const sql = codec.literal(bytes, this.#flavor);
    this.#needsIgnore ||= codec.needs(bytes, this.#flavor).includes('ignore');
    this.#makeRoom(Buffer.byteLength(sql));
    this.#length += this.#out.write(sql, this.#length);
  }

  #ascii(text: string): void {
    this.#makeRoom(0);
    for (let at = 0; at < text.length; at++) this.#out[this.#length++] = text.charCodeAt(at);
  }

  #makeRoom(bytes: number): void {
    const needed = this.#length + bytes + slackBytes;
    if (needed <= this.#out.length) return;
    const larger = Buffer.allocUnsafe(needed + this.#out.length);
    this.#out.copy(larger, 0, 0, this.#length);
    this.#out = larger;
  }
}

/** For a few bytes, this is quicker than `Buffer.copy`. Gives where they end. */
function copy(few: Buffer, out: Buffer, at: number): number {
  for (let from = 0; from < few.length; from++) out[at + from] = few[from] ?? 0;
  return at + few.length;
}
