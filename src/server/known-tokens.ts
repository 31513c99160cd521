import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../errors.js';
import type { Logger } from '../logger.js';
import { type Grant, hashToken, type Tokens } from '../store/tokens.js';
import { withDeadline } from '../waiting.js';

const READ_EVERY_MS = 1000;
/** However many unknown tokens arrive, the store is read no more often than this. */
const LEAST_PAUSE_MS = 250;
const MAX_WAIT_MS = 1500;

/** This node's copy of the stored tokens. While the store is down it keeps the last one that it read. */
export class KnownTokens {
  readonly #tokens: Tokens;
  readonly #log: Logger;
  #byHash: ReadonlyMap<string, Grant> = new Map();
  /** Spares a hash for each request. V8 compares a key's text only once its seeded hash matches, so no prefix leaks. */
  readonly #checked = new Map<string, Grant>();
  #timer: NodeJS.Timeout | undefined;
  #reading: Promise<void> = Promise.resolve();
  /** The read that has yet to begin. One under way may have missed a token made since. */
  #nextRead: Promise<void> | undefined;
  #askedMs = -Infinity;
  #failing = false;

  constructor(tokens: Tokens, log: Logger) {
    this.#log = log;
    this.#tokens = tokens;
  }

  async start(): Promise<void> {
    this.#byHash = await this.#tokens.grants();
    this.#timer = setInterval(() => void this.#readSoon(), READ_EVERY_MS).unref();
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  find(token: string): Grant | undefined {
    const checked = this.#checked.get(token);
    if (checked) return checked;
    const grant = this.#byHash.get(hashToken(token).toString('hex'));
    if (grant) this.#checked.set(token, grant);
    return grant;
  }

  get all(): Iterable<Grant> {
    return this.#byHash.values();
  }

  /** Whether its token has not been revoked. */
  stillHas({ hash }: Grant): boolean {
    return this.#byHash.has(hash.toString('hex'));
  }

  /** A quick test, with no hashing, that rules out most tokens. */
  mayLack(token: string): boolean {
    return this.#tokens.couldExist(token) && !this.#checked.has(token);
  }

  /** Waits a bounded time for the next read, unless the store is down. It never rejects. */
  async catchUp(): Promise<void> {
    if (!this.#failing) await withDeadline(MAX_WAIT_MS, () => this.#readSoon()).catch(() => {});
  }

  #readSoon(): Promise<void> {
    return (this.#nextRead ??= this.#reading.then(async () => {
      await sleep(Math.max(0, this.#askedMs + LEAST_PAUSE_MS - performance.now()), undefined, { ref: false });
      this.#nextRead = undefined;
      await (this.#reading = this.#read());
    }));
  }

  async #read(): Promise<void> {
    this.#askedMs = performance.now();
    try {
      this.#byHash = await this.#tokens.grants();
      this.#checked.clear();
      this.#failing = false;
    } catch (error) {
      if (!this.#failing && this.#timer)
        this.#log.warn({ event: 'tokens-stale' }, `Using the tokens last read: ${messageOf(error)}`);
      this.#failing = true;
    }
  }
}
