import { allocate } from './allocate.js';

const firstBytes = 512;
const nothing = Buffer.alloc(0);

/** Writes the fields of packets in turn. It holds no memory while it is empty. */
export class PayloadWriter {
  length = 0;
  protected buffer: Buffer = nothing;

  /** An unsigned integer of up to six bytes. */
  integer(value: number, bytes: number): this {
    const at = this.reserve(bytes);
    if (bytes === 1) this.buffer[at] = value;
    else this.buffer.writeUIntLE(value, at, bytes);
    return this;
  }

  /** The low 64 bits, so that it serves for signed and unsigned alike. */
  bigInteger(value: bigint): this {
    const at = this.reserve(8);
    this.buffer.writeBigUInt64LE(BigInt.asUintN(64, value), at);
    return this;
  }

  float(value: number, bytes: 4 | 8): this {
    const at = this.reserve(bytes);
    if (bytes === 4) this.buffer.writeFloatLE(value, at);
    else this.buffer.writeDoubleLE(value, at);
    return this;
  }

  sizedInteger(value: number | string): this {
    if (typeof value === 'string' || value < 0 || value >= 2 ** 24)
      return this.integer(0xfe, 1).bigInteger(BigInt(value));
    if (value < 0xfb) return this.integer(value, 1);
    return value < 2 ** 16 ? this.integer(0xfc, 1).integer(value, 2) : this.integer(0xfd, 1).integer(value, 3);
  }

  bytes(bytes: Uint8Array | string): this {
    if (typeof bytes === 'string') {
      // Short text is cheaper to make room for than to measure.
      const at = this.reserve(bytes.length < firstBytes ? bytes.length * 3 : Buffer.byteLength(bytes));
      this.length = at + this.buffer.write(bytes, at);
    } else {
      const at = this.reserve(bytes.length);
      this.buffer.set(bytes, at);
    }
    return this;
  }

  sizedBytes(bytes: Uint8Array | string): this {
    return this.sizedInteger(Buffer.byteLength(bytes)).bytes(bytes);
  }

  terminatedText(text: Uint8Array | string): this {
    return this.bytes(text).integer(0, 1);
  }

  zeros(count: number): this {
    const at = this.reserve(count);
    this.buffer.fill(0, at, this.length);
    return this;
  }

  /** Sets one bit among bytes that have been written, counting from the byte `at`. */
  setBit(at: number, bit: number): void {
    const place = at + (bit >> 3);
    this.buffer[place] = (this.buffer[place] ?? 0) | (1 << (bit & 7));
  }

  /** What has been written. The writer is then empty. */
  take(): Buffer {
    const written = this.buffer.subarray(0, this.length);
    this.buffer = nothing;
    this.length = 0;
    return written;
  }

  /** Gives where the new bytes begin. It may replace `buffer`. */
  protected reserve(bytes: number): number {
    const at = this.length;
    this.length += bytes;
    if (this.length <= this.buffer.length) return at;
    const larger = allocate(Math.max(this.length + firstBytes, this.buffer.length * 2));
    if (at > 0) this.buffer.copy(larger, 0, 0, at);
    this.buffer = larger;
    return at;
  }
}
