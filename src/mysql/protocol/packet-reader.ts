import { mysqlError } from '../errors.js';
import { fullPacketBytes, headerBytes } from './constants.js';

const nothing = Buffer.alloc(0);
/** Shorter chunks are joined as they come, or a trickle would cost an object for each byte. */
const shortChunkBytes = 2 ** 12;

/** Cuts a stream's chunks into payloads. It holds only bytes that have arrived, whatever a header promises. */
export class PacketReader {
  /** The number of the last packet. */
  sequence = 0;
  /** `next` throws for a longer payload, as soon as its header has come. */
  maxBytes: number;
  #chunk: Buffer = nothing;
  #at = 0;
  #later: Buffer[] = [];
  #laterBytes = 0;
  /** The full packets of a payload that has not ended. */
  #parts: Buffer[] = [];

  constructor(maxBytes: number) {
    this.maxBytes = maxBytes;
  }

  get heldBytes(): number {
    return this.#unreadBytes() + this.#parts.length * fullPacketBytes;
  }

  /** The most that it will hold once the payload that has begun is whole. */
  get promisedBytes(): number {
    if (!this.#has(headerBytes)) return this.heldBytes;
    const bytes = this.#chunk.readUIntLE(this.#at, 3);
    const promised = bytes === fullPacketBytes ? Infinity : this.#parts.length * fullPacketBytes + bytes;
    return Math.max(this.heldBytes, Math.min(promised, this.maxBytes));
  }

  push(chunk: Buffer): void {
    if (this.#unreadBytes() === 0) {
      this.#chunk = chunk;
      this.#at = 0;
    } else {
      const last = this.#later.at(-1);
      if (last && last.length < shortChunkBytes) this.#later[this.#later.length - 1] = Buffer.concat([last, chunk]);
      else this.#later.push(chunk);
      this.#laterBytes += chunk.length;
    }
  }

  /** Undefined until a whole payload has come. */
  next(): Buffer | undefined {
    while (this.#has(headerBytes)) {
      const bytes = this.#chunk.readUIntLE(this.#at, 3);
      if (this.#parts.length * fullPacketBytes + bytes > this.maxBytes)
        throw mysqlError('ER_NET_PACKET_TOO_LARGE', "Got a packet bigger than 'max_allowed_packet' bytes");
      if (!this.#has(headerBytes + bytes)) break;
      const payload = this.#take(bytes);
      if (bytes === fullPacketBytes) this.#parts.push(payload);
      else return this.#parts.length === 0 ? payload : Buffer.concat([...this.#parts.splice(0), payload]);
    }
    return undefined;
  }

  /** Gives up the bytes that have not been read, for when TLS takes over the stream. */
  takeRest(): Buffer {
    this.#has(this.#unreadBytes());
    const rest = this.#chunk.subarray(this.#at);
    [this.#chunk, this.#at] = [nothing, 0];
    return rest;
  }

  #unreadBytes(): number {
    return this.#chunk.length - this.#at + this.#laterBytes;
  }

  #take(bytes: number): Buffer {
    const from = this.#at + headerBytes;
    const payload = this.#chunk.subarray(from, from + bytes);
    this.sequence = this.#chunk[from - 1] ?? 0;
    this.#at = from + bytes;
    // An idle connection should not keep its last chunk alive.
    if (this.#at === this.#chunk.length) {
      this.#chunk = nothing;
      this.#at = 0;
    }
    return payload;
  }

  /** Chunks are joined only once enough have come, so a long payload is copied once. */
  #has(bytes: number): boolean {
    if (this.#chunk.length - this.#at >= bytes) return true;
    if (this.#unreadBytes() < bytes) return false;
    this.#chunk = Buffer.concat([this.#chunk.subarray(this.#at), ...this.#later]);
    this.#at = this.#laterBytes = 0;
    this.#later = [];
    return true;
  }
}
