import { mysqlError } from '../errors.js';
import { allocate } from './allocate.js';
import { fullPacketBytes, headerBytes, markers } from './constants.js';
import { PacketRun, payloadBytesAt } from './packet-run.js';

const nothing = Buffer.alloc(0);
/** Shorter chunks are joined as they come, or a trickle would cost an object for each byte. */
const shortChunkBytes = 2 ** 12;
/** A packet is given room for all of it once so many bytes of it have come, and such a share. */
const earnestBytes = 2 ** 17;
const earnestShare = 1 / 8;

/** Cuts a stream's chunks into payloads. A header alone takes no memory, whatever it promises. */
export class PacketReader {
  /** The number of the last packet. */
  sequence = 0;
  /** `next` throws for a longer payload, as soon as its header has come. */
  maxBytes: number;
  #chunk: Buffer = nothing;
  #at = 0;
  #later: Buffer[] = [];
  #laterBytes = 0;
  /** A long payload is copied here as it comes. Joining its chunks, and then its packets, would take three times the room. */
  #long: Buffer = nothing;
  #longBytes = 0;
  /** What the packet that is being copied lacks, and whether it ends the payload. */
  #missingBytes = 0;
  #isLastPacket = false;

  constructor(maxBytes: number) {
    this.maxBytes = maxBytes;
  }

  get heldBytes(): number {
    return this.#unreadBytes() + this.#longBytes;
  }

  /** The most that it will hold once the payload that has begun is whole. */
  get promisedBytes(): number {
    let promised = this.#isLastPacket ? this.#longBytes + this.#missingBytes : Infinity;
    if (this.#missingBytes === 0) {
      if (!this.#has(headerBytes)) return this.heldBytes;
      const bytes = payloadBytesAt(this.#chunk, this.#at);
      promised = bytes === fullPacketBytes ? Infinity : this.#longBytes + bytes;
    }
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
    for (;;) {
      if (this.#missingBytes > 0 && !this.#copyPacket()) return undefined;
      if (this.#isLastPacket) return this.#takeLong();
      if (!this.#has(headerBytes)) return undefined;
      const bytes = payloadBytesAt(this.#chunk, this.#at);
      if (this.#longBytes + bytes > this.maxBytes)
        throw mysqlError('ER_NET_PACKET_TOO_LARGE', "Got a packet bigger than 'max_allowed_packet' bytes");
      if (this.#longBytes === 0) {
        if (bytes < fullPacketBytes && this.#has(headerBytes + bytes)) return this.#take(bytes);
        if (this.#unreadBytes() < Math.max(earnestBytes, bytes * earnestShare)) return undefined;
      }
      this.#beginPacket(bytes);
    }
  }

  /** Among a result's rows: those that lie whole in the chunk at hand, if there are several. */
  nextRun(): PacketRun | undefined {
    if (this.#longBytes + this.#missingBytes > 0) return undefined;
    const chunk = this.#chunk;
    const mostBytes = Math.min(fullPacketBytes - 1, this.maxBytes);
    let end = this.#at;
    let count = 0;
    for (; end + headerBytes < chunk.length; count++) {
      const bytes = payloadBytesAt(chunk, end);
      const marker = chunk[end + headerBytes];
      if (bytes > mostBytes || end + headerBytes + bytes > chunk.length) break;
      if (marker === markers.eof || marker === markers.error) break;
      end += headerBytes + bytes;
    }
    if (count < 2) return undefined;
    const run = new PacketRun(chunk.subarray(this.#at, end), count);
    this.#moveTo(end);
    return run;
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
    this.#moveTo(from + bytes);
    return payload;
  }

  /** An idle connection should not keep its last chunk alive. */
  #moveTo(at: number): void {
    this.#at = at;
    if (at < this.#chunk.length) return;
    this.#chunk = nothing;
    this.#at = 0;
  }

  #beginPacket(bytes: number): void {
    this.#take(0);
    this.#missingBytes = bytes;
    this.#isLastPacket = bytes < fullPacketBytes;
    const needed = this.#longBytes + bytes;
    if (needed <= this.#long.length) return;
    const larger = allocate(this.#isLastPacket ? needed : Math.min(2 * needed, this.maxBytes));
    this.#long.copy(larger, 0, 0, this.#longBytes);
    this.#long = larger;
  }

  /** False if some of it has yet to come. */
  #copyPacket(): boolean {
    const chunks = [this.#chunk.subarray(this.#at), ...this.#later];
    [this.#chunk, this.#at, this.#later, this.#laterBytes] = [nothing, 0, [], 0];
    for (const chunk of chunks) {
      const bytes = chunk.copy(this.#long, this.#longBytes, 0, Math.min(chunk.length, this.#missingBytes));
      this.#longBytes += bytes;
      this.#missingBytes -= bytes;
      if (bytes < chunk.length) this.push(chunk.subarray(bytes));
    }
    return this.#missingBytes === 0;
  }

  #takeLong(): Buffer {
    const payload = this.#long.subarray(0, this.#longBytes);
    [this.#long, this.#longBytes, this.#isLastPacket] = [nothing, 0, false];
    return payload;
  }

  /** Chunks are joined only once enough have come, so that each is copied once. */
  #has(bytes: number): boolean {
    if (this.#chunk.length - this.#at >= bytes) return true;
    if (this.#unreadBytes() < bytes) return false;
    this.#chunk = Buffer.concat([this.#chunk.subarray(this.#at), ...this.#later]);
    this.#at = this.#laterBytes = 0;
    this.#later = [];
    return true;
  }
}
