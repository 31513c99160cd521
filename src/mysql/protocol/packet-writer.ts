import { fullPacketBytes, headerBytes } from './constants.js';
import { countRows, PacketRun, payloadBytesAt, type RowPackets } from './packet-run.js';
import { PayloadWriter } from './payload-writer.js';

/** Frames payloads as numbered packets. Write a payload's fields between `begin` and `end`. */
export class PacketWriter extends PayloadWriter {
  /** The next packet's number. */
  sequence = 0;
  #start = 0;

  /** A command begins again from 0. */
  beginCommand(command: number): this {
    this.sequence = 0;
    return this.begin().integer(command, 1);
  }

  begin(): this {
    this.#start = this.reserve(headerBytes);
    return this;
  }

  end(): this {
    const bytes = this.length - this.#start - headerBytes;
    if (bytes < fullPacketBytes) return this.#fillHeader(bytes);
    // The parts move apart to make room for their headers, the last first. A copy would double what a long payload takes.
    const [first, lastPart] = [this.#start, Math.floor(bytes / fullPacketBytes)];
    const startOf = (part: number): number => first + part * (headerBytes + fullPacketBytes);
    const lengthOf = (part: number): number => Math.min(fullPacketBytes, bytes - part * fullPacketBytes);
    this.reserve(lastPart * headerBytes);
    for (let part = lastPart; part > 0; part--) {
      const from = first + headerBytes + part * fullPacketBytes;
      this.buffer.copyWithin(startOf(part) + headerBytes, from, from + lengthOf(part));
    }
    for (let part = 0; part <= lastPart; part++) {
      this.#start = startOf(part);
      this.#fillHeader(lengthOf(part));
    }
    return this;
  }

  packet(payload: Buffer): this {
    if (payload.length < fullPacketBytes) {
      this.#start = this.reserve(headerBytes + payload.length);
      this.buffer.set(payload, this.#start + headerBytes);
      return this.#fillHeader(payload.length);
    }
    return this.begin().bytes(payload).end();
  }

  /** Makes room for all of them at once, since growing step by step would copy the first many times. */
  packets(rows: readonly RowPackets[]): this {
    let bytes = countRows(rows) * headerBytes;
    for (const { length } of rows) bytes += length;
    this.length = this.reserve(bytes);
    for (const row of rows) {
      if (row instanceof PacketRun) this.#renumbered(row);
      else this.packet(row);
    }
    return this;
  }

  #renumbered({ bytes }: PacketRun): void {
    const start = this.length;
    const { buffer, length } = this.bytes(bytes);
    for (let at = start; at < length; at += headerBytes + payloadBytesAt(buffer, at)) buffer[at + 3] = this.sequence++;
  }

  #fillHeader(bytes: number): this {
    const { buffer } = this;
    const at = this.#start;
    buffer[at] = bytes;
    buffer[at + 1] = bytes >> 8;
    buffer[at + 2] = bytes >> 16;
    buffer[at + 3] = this.sequence++;
    return this;
  }
}
