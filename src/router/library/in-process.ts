import { Duplex } from 'node:stream';
import { SegmintError } from '../../errors.js';
import { readLogin, writeGreeting } from '../../mysql/protocol/greeting.js';
import type { WriteHeader } from '../execute/header.js';
import type { Runtime } from '../session/runtime.js';
import { type Request, Session, type SessionOptions } from '../session/session.js';
import { Channel } from '../wire/channel.js';
import { greetingFor } from '../wire/greet.js';
import type { ResultWriter } from '../wire/result-writer.js';
import { WireClient } from '../wire/wire-client.js';

/** What the protocol can't carry of a command's answer. */
export interface Extras {
  readonly headers: WriteHeader[];
  error?: SegmintError;
}

/** Answers a command in place of its SQL. */
export type Answerer = (sink: ResultWriter) => Promise<void> | void;

const maxPayloadBytes = 2 ** 30;

/** The router's end of a mysql2 connection that never leaves the process. */
export class InProcess {
  /** For mysql2's `stream` option. */
  readonly stream: Duplex;
  /** Once mysql2 has logged in. */
  session: Session | undefined;
  /** Those of the answer that mysql2 was given last. */
  extras: Extras | undefined;
  /** The calls under way whose rows mysql2 will hold all at once. */
  wholeCalls = 0;
  readonly #channel: Channel;
  readonly #answerers = new Map<string, Answerer>();
  #coming: Extras | undefined;
  #tickets = 0;
  #undelivered = 0;
  #direct = false;
  #waitingWrite: (() => void) | undefined;

  constructor(runtime: Runtime, options: Omit<SessionOptions, 'capabilities'>) {
    const channel = (this.#channel = new Channel(
      {
        write: (bytes) => this.#deliver(bytes),
        end: () => process.nextTick(() => this.stream.push(null)),
        pause() {},
        resume() {},
      },
      maxPayloadBytes,
    ));
    this.stream = new Duplex({
      allowHalfOpen: false,
      write: (chunk: Buffer, _encoding, done) => {
        if (!this.#direct) return (channel.receive(chunk), done());
        this.#waitingWrite = () => (channel.receive(chunk), done());
      },
      // mysql2 only ends its own side when it is destroyed, and may have stopped reading.
      final: (done) => (this.#close(), done()),
      destroy: (error, done) => (this.#close(), done(error)),
      read: () => channel.drain(),
    });
    this.#serve(runtime, options).catch((error) => this.stream.destroy(error));
  }

  /** Whether mysql2 has no command under way, and so none queued. */
  get isIdle(): boolean {
    return this.#channel.isIdle && this.#undelivered === 0 && !this.#direct;
  }

  /** Runs `work` on an idle session without a round through mysql2, whose next command waits for it. */
  async runDirectly<T>(work: () => Promise<T>): Promise<T> {
    this.#direct = true;
    try {
      return await work();
    } finally {
      const write = this.#waitingWrite;
      this.#direct = false;
      this.#waitingWrite = undefined;
      write?.();
    }
  }

  /** SQL that stands for `answerer`, once. So mysql2 decodes the rows of pages and streams like any others. */
  ticketFor(answerer: Answerer): string {
    const ticket = `#${++this.#tickets}`;
    this.#answerers.set(ticket, answerer);
    return ticket;
  }

  #close(): void {
    this.#channel.close();
    this.session?.cancel();
  }

  async #serve(runtime: Runtime, options: Omit<SessionOptions, 'capabilities'>): Promise<void> {
    const channel = this.#channel;
    const id = runtime.sessions.nextId();
    writeGreeting(channel.writer, greetingFor(runtime.sources.first, id));
    void channel.flush();
    const payload = await channel.read();
    if (!payload) return;
    const login = readLogin(payload);
    const { capabilities, collation } = login;
    const client = { id, disconnect: () => channel.transport.end() };
    const session = (this.session = new Session(runtime, { ...options, capabilities, collation, client }));
    await new WireClient(channel, login, session, (request, sink) => this.#run(session, request, sink)).serve();
  }

  async #run(session: Session, request: Request, sink: ResultWriter): Promise<void> {
    const answerer = this.#answerers.size > 0 ? this.#answerers.get(request.sql) : undefined;
    if (answerer) this.#answerers.delete(request.sql);
    sink.holdsAll = this.wholeCalls > 0;
    const { headers } = (this.#coming ??= { headers: [] });
    sink.onOk = (header) => headers.push(header);
    try {
      await (answerer ? answerer(sink) : session.run(request, sink));
    } catch (error) {
      if (error instanceof SegmintError) this.#coming = { headers, error };
      throw error;
    }
  }

  /** mysql2 calls back a tick after an answer, so waiting a tick here keeps `extras` that answer's until it has. */
  #deliver(bytes: Buffer): boolean {
    const extras = this.#coming;
    this.#coming = undefined;
    this.#undelivered++;
    process.nextTick(() => {
      this.#undelivered--;
      this.extras = extras;
      this.stream.push(bytes);
    });
    return this.stream.readableLength < this.stream.readableHighWaterMark;
  }
}
