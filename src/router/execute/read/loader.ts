import { batchBytes } from '../../backend/bulk-turn.js';
import type { Link } from '../../backend/link.js';
import type { Spool } from './spool.js';

/** So many are sent at once, as one chunk. */
const batchesInChunk = 4;

/**
 * Sends one connection any number of INSERTs, in no fixed order. The server always has the next chunk at hand while it
 * stores one, and whoever adds more than that is made to wait, so memory is bounded by a few chunks.
 */
export class Loader {
  readonly #connect: () => Promise<Link>;
  /** Goes before any INSERT that has not been sent. */
  readonly #head: (() => string)[] = [];
  #inserts = '';
  #spool: Spool | undefined;
  /** Settles when all that has been passed on is stored, and never fails. */
  #stored: Promise<unknown> | undefined;
  #failure: Error | undefined;

  /** `connect` is called for each chunk, so few rows need no connection until the end. */
  constructor(connect: () => Promise<Link>) {
    this.#connect = connect;
  }

  /** Adds SQL that the INSERTs from now on depend on. It is written when it is sent. */
  prepare(sql: () => string): void {
    this.#head.push(sql);
  }

  /** Gives what to await before adding more. Throws once an earlier chunk has failed. */
  add(insert: string): Promise<unknown> | undefined {
    if (this.#failure) throw this.#failure;
    this.#inserts += `${insert};`;
    if (this.#inserts.length < batchesInChunk * batchBytes()) return undefined;
    const chunk = this.#inserts;
    this.#inserts = '';
    return this.#pass(this.#spool ? Promise.resolve(this.#spool.add([Buffer.from(chunk)])) : this.#send(chunk));
  }

  /** For while the connection is itself giving rows. What is added until `reading` ends goes by way of the spool. */
  async whileBusy(spool: Spool, reading: () => Promise<unknown>): Promise<void> {
    this.#spool = spool;
    try {
      await reading().finally(() => (this.#spool = undefined));
      for await (const chunk of spool.read()) if (!this.#failure) await this.#pass(this.#send(chunk.join()));
    } finally {
      spool.close();
    }
  }

  /** Sends the rest, and `last` after it. */
  async finish(last: string): Promise<void> {
    await this.#stored;
    if (this.#failure) throw this.#failure;
    const inserts = this.#inserts;
    this.#inserts = '';
    await this.#send(inserts, last);
  }

  /** Gives what was under way before `storing`. */
  #pass(storing: Promise<unknown>): Promise<unknown> | undefined {
    const earlier = this.#stored;
    const ended = storing.catch((error) => (this.#failure ??= error));
    this.#stored = earlier ? earlier.then(() => ended) : ended;
    return earlier;
  }

  /** Only the last statement's warnings reach the caller, and those of an INSERT must not. */
  async #send(inserts: string, last = 'DO 0'): Promise<void> {
    const link = await this.#connect();
    if (link.borrower.interruption) throw link.borrower.interruption;
    const head = this.#head.splice(0).map((sql) => `${sql()};`);
    await link.query(head.join('') + inserts + last);
  }
}
