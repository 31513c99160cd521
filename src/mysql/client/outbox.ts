import type { Socket } from 'node:net';
import { fullPacketBytes } from '../protocol/constants.js';
import { PayloadWriter } from '../protocol/payload-writer.js';

/** SQL, whole or in parts that are not worth joining. */
export type SqlText = string | readonly (string | Buffer)[];

/** Shorter parts are joined into writes of about this size. Longer ones are not copied. */
const chunkBytes = 2 ** 16;

/** Writes to a socket in order. A command in parts is framed only as fast as the socket takes it. */
export class Outbox {
  readonly #socket: Socket;
  readonly #waiting: Iterator<Buffer>[] = [];

  constructor(socket: Socket) {
    this.#socket = socket;
  }

  get isEmpty(): boolean {
    return this.#waiting.length === 0;
  }

  write(bytes: Buffer): void {
    if (this.#waiting.length === 0) this.#socket.write(bytes);
    else this.#waiting.push([bytes].values());
  }

  writeCommand(command: number, parts: Exclude<SqlText, string>): void {
    if (this.#waiting.push(chunksOf(packetsOf(command, parts))) === 1) this.#writeOn();
  }

  clear(): void {
    this.#waiting.length = 0;
  }

  #writeOn(): void {
    for (let chunks; (chunks = this.#waiting[0]);) {
      const next = chunks.next();
      if (next.done) this.#waiting.shift();
      else if (!this.#socket.write(next.value)) return void this.#socket.once('drain', () => this.#writeOn());
    }
  }
}

/** The bytes of a command, with a header wherever a packet begins. */
function* packetsOf(command: number, parts: Exclude<SqlText, string>): Generator<Buffer> {
  let left = parts.reduce((sum, part) => sum + Buffer.byteLength(part), 1);
  let [sequence, room] = [0, fullPacketBytes];
  const header = (): Buffer =>
    new PayloadWriter()
      .integer(Math.min(left, fullPacketBytes), 3)
      .integer(sequence++ % 256, 1)
      .take();
  yield header();
  for (let bytes of encoded([Buffer.of(command), ...parts])) {
    while (bytes.length > 0) {
      const some = bytes.subarray(0, room);
      yield some;
      [bytes, left, room] = [bytes.subarray(some.length), left - some.length, room - some.length];
      if (room > 0) continue;
      // A full packet is always followed by another, if only an empty one.
      room = fullPacketBytes;
      yield header();
    }
  }
}

function* encoded(parts: Exclude<SqlText, string>): Generator<Buffer> {
  for (const part of parts) {
    if (typeof part !== 'string') yield part;
    else
      for (let at = 0, end; at < part.length; at = end) {
        end = at + chunkBytes;
        // The halves of a character must stay together.
        if ((part.codePointAt(end - 1) ?? 0) > 0xffff) end++;
        yield Buffer.from(part.slice(at, end));
      }
  }
}

function* chunksOf(pieces: Iterable<Buffer>): Generator<Buffer> {
  const short = new PayloadWriter();
  for (const piece of pieces) {
    const isLong = piece.length >= chunkBytes;
    if (!isLong) short.bytes(piece);
    if (isLong || short.length >= chunkBytes) yield short.take();
    if (isLong) yield piece;
  }
  yield short.take();
}
