import { afterReads } from '../../stages.js';
import { PacketReader } from '../../mysql/protocol/packet-reader.js';
import { PacketWriter } from '../../mysql/protocol/packet-writer.js';

/** Where a client's bytes go. A socket is one. */
export interface Transport {
  /** False asks for a wait until `Channel.drain`. */
  write(bytes: Buffer): boolean;
  pause(): void;
  resume(): void;
  end(): void;
}

/** A client that sends more than this ahead of its answers is made to wait. */
const readAheadBytes = 2 ** 16;
const flushBytes = 2 ** 15;
const shortBytes = 2 ** 11;

/** One client's packets. The transport's owner calls `receive`, `drain` and `close`. */
export class Channel {
  readonly reader: PacketReader;
  readonly writer = new PacketWriter();
  transport: Transport;
  isClosed = false;
  #waitingRead: { resolve(payload: Buffer | undefined): void; reject(error: unknown): void } | undefined;
  #drained: Promise<boolean> | undefined;
  #wakeWriter: ((open: boolean) => void) | undefined;
  #paused = false;

  constructor(transport: Transport, maxPayloadBytes: number) {
    this.transport = transport;
    this.reader = new PacketReader(maxPayloadBytes);
  }

  /** Whether the client is being waited for. */
  get isIdle(): boolean {
    return this.#waitingRead !== undefined;
  }

  /** Whether enough has been written to send it before the answer is whole. */
  get isDue(): boolean {
    return this.writer.length >= flushBytes;
  }

  /** The client's next payload, or undefined once it has gone. Answers are numbered on from it. */
  read(): Promise<Buffer | undefined> {
    return new Promise((resolve, reject) => {
      this.#waitingRead = { resolve, reject };
      this.#answerRead();
    });
  }

  /** Sends what has been written. If the client is behind, the promise waits for it, and gives false if it has gone. */
  flush(): Promise<boolean> | undefined {
    const bytes = this.writer.take();
    if (this.isClosed) return Promise.resolve(false);
    if (bytes.length > 0 && !this.transport.write(bytes))
      this.#drained ??= new Promise((resolve) => (this.#wakeWriter = resolve));
    return this.#drained;
  }

  /** With `isFromSocket`, a short command waits for the others of its turn of the event loop. */
  receive(chunk: Buffer, isFromSocket = false): void {
    this.reader.push(chunk);
    if (this.#waitingRead)
      return isFromSocket && this.reader.heldBytes < shortBytes ? afterReads(this.#answerRead) : this.#answerRead();
    if (this.#paused || this.reader.heldBytes < readAheadBytes) return;
    this.#paused = true;
    this.transport.pause();
  }

  drain(): void {
    this.#wakeWriter?.(!this.isClosed);
    this.#drained = this.#wakeWriter = undefined;
  }

  close(): void {
    this.isClosed = true;
    this.#answerRead();
    this.drain();
  }

  readonly #answerRead = (): void => {
    const read = this.#waitingRead;
    if (!read) return;
    try {
      const payload = this.reader.next();
      if (!payload && !this.isClosed) return this.#resume();
      if (payload) this.writer.sequence = this.reader.sequence + 1;
      read.resolve(payload);
    } catch (error) {
      read.reject(error);
    }
    this.#waitingRead = undefined;
  };

  #resume(): void {
    if (this.#paused) this.transport.resume();
    this.#paused = false;
  }
}
