import { markers } from './constants.js';

/** Reads the fields of one packet in turn. Reading past its end throws a RangeError. */
export class PayloadReader {
  readonly payload: Buffer;
  at: number;

  constructor(payload: Buffer, at = 0) {
    this.payload = payload;
    this.at = at;
  }

  get atEnd(): boolean {
    return this.at >= this.payload.length;
  }

  /** An unsigned integer of up to six bytes. */
  integer(bytes: number): number {
    return this.payload.readUIntLE(this.skip(bytes), bytes);
  }

  /** A length or count, which is exact up to 2^53. */
  sizedInteger(): number {
    const first = this.payload[this.skip(1)] ?? 0;
    if (first < markers.null) return first;
    return first === 0xfc ? this.integer(2) : first === 0xfd ? this.integer(3) : Number(this.#eightBytes());
  }

  /** The same as a decimal string where a number would not be exact. */
  sizedExactInteger(): number | string {
    if (this.payload[this.at] !== 0xfe) return this.sizedInteger();
    this.at++;
    const value = this.#eightBytes();
    return value <= Number.MAX_SAFE_INTEGER ? Number(value) : String(value);
  }

  bytes(length: number): Buffer {
    return this.payload.subarray(this.skip(length), this.at);
  }

  sizedBytes(): Buffer {
    return this.bytes(this.sizedInteger());
  }

  sizedText(): string {
    return this.payload.toString('utf8', this.skip(this.sizedInteger()), this.at);
  }

  /** Up to the next zero, or to the end. */
  terminatedText(): string {
    const zero = this.payload.indexOf(0, this.at);
    const text = this.payload.toString('utf8', this.at, zero < 0 ? undefined : zero);
    this.at = zero < 0 ? this.payload.length : zero + 1;
    return text;
  }

  rest(): Buffer {
    return this.bytes(this.payload.length - this.at);
  }

  /** Gives where the skipped bytes begin. */
  skip(length: number): number {
    const from = this.at;
    if (from + length > this.payload.length) throw new RangeError('A packet ends too soon');
    this.at = from + length;
    return from;
  }

  #eightBytes(): bigint {
    return this.payload.readBigUInt64LE(this.skip(8));
  }
}
