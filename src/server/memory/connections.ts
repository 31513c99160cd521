import type { Server, Socket } from 'node:net';

const DEFAULT_BYTES = 96 * 2 ** 20;
/** OpenSSL's state and buffers. */
export const TLS_BYTES = 64 * 2 ** 10;
/** How many of the oldest are looked at for each newcomer, so that a flood of them stays cheap. */
const MAX_LOOKS = 64;
const KEPT_SHARE = 7 / 8;

/**
 * The connections of every port. Each counts as the most that it can hold outside the budget for work. When there is no
 * room, a newcomer takes the place of one that has been quiet, so that idle callers can't shut out probes or anyone else.
 */
export class Connections {
  readonly #limitBytes: number;
  /** In the order in which they were last seen to be active, with what they had received by then. */
  readonly #open = new Map<Socket, { bytes: number; receivedBytes: number }>();
  readonly #kept = new Map<Socket, number>();
  #usedBytes = 0;
  #keptBytes = 0;

  constructor(limitBytes = DEFAULT_BYTES) {
    this.#limitBytes = limitBytes;
  }

  get size(): number {
    return this.#open.size + this.#kept.size;
  }

  watch(server: Server, plainBytes: number, isTls: boolean): void {
    server.on('connection', (socket: Socket) => this.add(socket, plainBytes + (isTls ? TLS_BYTES : 0)));
  }

  add(socket: Socket, bytes: number): void {
    while (this.#usedBytes + bytes > this.#limitBytes && this.#open.size > 0) this.#closeQuietest();
    this.#open.set(socket, { bytes, receivedBytes: 0 });
    this.#usedBytes += bytes;
    socket.once('close', () => this.#forget(socket));
  }

  /** For a connection that holds a session: it never gives its place to a newcomer. False if too many are kept. */
  keep(socket: Socket): boolean {
    const bytes = this.#open.get(socket)?.bytes;
    if (bytes === undefined) return this.#kept.has(socket);
    if (this.#keptBytes + bytes > this.#limitBytes * KEPT_SHARE) return false;
    this.#open.delete(socket);
    this.#kept.set(socket, bytes);
    this.#keptBytes += bytes;
    return true;
  }

  #closeQuietest(): void {
    let looks = 0;
    for (const [socket, seen] of this.#open) {
      if (socket.bytesRead === seen.receivedBytes || ++looks > MAX_LOOKS) {
        this.#forget(socket);
        return void socket.destroy();
      }
      seen.receivedBytes = socket.bytesRead;
      this.#open.delete(socket);
      this.#open.set(socket, seen);
    }
  }

  #forget(socket: Socket): void {
    const keptBytes = this.#kept.get(socket) ?? 0;
    this.#usedBytes -= this.#open.get(socket)?.bytes ?? keptBytes;
    this.#keptBytes -= keptBytes;
    this.#kept.delete(socket);
    this.#open.delete(socket);
  }
}
