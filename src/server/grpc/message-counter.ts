/** A flag that says whether it is compressed, and a length of four bytes. */
const PREFIX_BYTES = 5;
const MESSAGE_BYTES = 512;
/** grpc-js starts a zlib stream for each compressed message as it arrives. */
const COMPRESSED_BYTES = 96 * 2 ** 10;

/** Follows the framing of one call's messages, to tell what a chunk of them will take. Five bytes can be a message. */
export class MessageCounter {
  readonly #extraBytes: number;
  #prefixSeen = 0;
  /** The length so far, and then how much of the message is still to come. */
  #length = 0;

  constructor(extraBytesEach: number) {
    this.#extraBytes = extraBytesEach;
  }

  bytesOnceDecoded(chunk: Buffer): number {
    let bytes = 2 * chunk.length;
    for (let at = 0; at < chunk.length;) {
      if (this.#prefixSeen === PREFIX_BYTES) {
        const skipped = Math.min(this.#length, chunk.length - at);
        at += skipped;
        this.#length -= skipped;
        if (this.#length === 0) this.#prefixSeen = 0;
      } else if (this.#prefixSeen++ > 0) this.#length = this.#length * 256 + chunk.readUInt8(at++);
      else bytes += this.#extraBytes + (chunk.readUInt8(at++) ? COMPRESSED_BYTES : MESSAGE_BYTES);
    }
    return bytes;
  }
}
