import { headerBytes } from './constants.js';

/** Rows that came side by side, with their packets' headers. Passing them on takes one copy, and no object for each. */
export class PacketRun {
  readonly bytes: Buffer;
  readonly count: number;

  constructor(bytes: Buffer, count: number) {
    this.bytes = bytes;
    this.count = count;
  }

  /** That of its payloads, like a row's. */
  get length(): number {
    return this.bytes.length - this.count * headerBytes;
  }
}

/** One row's payload, or a run of rows. */
export type RowPackets = Buffer | PacketRun;

/** The length of the payload whose header is at `at`. */
export function payloadBytesAt(bytes: Buffer, at: number): number {
  return (bytes[at] ?? 0) | ((bytes[at + 1] ?? 0) << 8) | ((bytes[at + 2] ?? 0) << 16);
}

export function countRows(rows: readonly unknown[]): number {
  let count = 0;
  for (const row of rows) count += row instanceof PacketRun ? row.count : 1;
  return count;
}

/** Takes the runs apart. */
export function payloadsOf(rows: readonly RowPackets[]): Buffer[] {
  const payloads: Buffer[] = [];
  for (const row of rows) {
    if (!(row instanceof PacketRun)) payloads.push(row);
    else
      for (let at = 0; at < row.bytes.length;)
        payloads.push(row.bytes.subarray(at + headerBytes, (at += headerBytes + payloadBytesAt(row.bytes, at))));
  }
  return payloads;
}
