import { createHash } from 'node:crypto';
import { mysqlError } from '../../mysql/errors.js';
import { sleep } from '../../waiting.js';
import { asText, type Link } from '../backend/link.js';
import type { Sources } from '../backend/sources.js';

/** So many routers may have sessions with WRITE locks at once. */
const signalCount = 16;
/** A signal outlasts its locks, so that the many locks of a dump wait for the other routers only once. */
const lingerMs = 10_000;
const maxNoticeMs = 3000;
const pollMs = 20;

/**
 * A real WRITE lock would shut out its holder's own statements, which use many connections. So it is a named lock on the
 * first source, for which every router's statements wait. Asking costs a round trip, so a router asks only while it
 * sees the signal, another named lock, which it looks for with each refresh of the layout.
 */
export class LockWatch {
  /** Whether statements must ask. */
  isWary = false;
  readonly #sources: Sources;
  readonly #noticeMs: number;
  #signal: Promise<Link> | undefined;
  #holders = 0;
  #linger: NodeJS.Timeout | undefined;

  constructor(sources: Sources, refreshIntervalMs: number) {
    this.#sources = sources;
    this.#noticeMs = Math.min(1.25 * refreshIntervalMs + 50, maxNoticeMs);
  }

  /** The named lock that stands for a table's WRITE lock, as SQL. All the databases of a server share these names. */
  lockOf(table: string): string {
    const hash = createHash('sha256').update(`${this.#sources.first.database}/${table}`).digest('hex');
    return `'segmint_table_${hash.slice(0, 32)}'`;
  }

  /** Never fails. */
  async look(): Promise<void> {
    const isSeen = await this.#isAnyTaken(this.#signals).catch(() => this.isWary);
    this.isWary = isSeen || this.#signal !== undefined;
  }

  /** Resolves once every router has had time to notice. Call `lower` later, even if this fails. */
  async raise(): Promise<void> {
    this.#holders++;
    clearTimeout(this.#linger);
    this.isWary = true;
    for (let isNew = false; ;) {
      isNew ||= !this.#signal;
      const signal = (this.#signal ??= this.#takeSignal());
      try {
        return void (await (await signal).query('DO 1'));
      } catch (error) {
        if (this.#signal === signal) this.#signal = undefined;
        if (isNew) throw error;
      }
    }
  }

  lower(): void {
    if (--this.#holders > 0) return;
    this.#linger = setTimeout(() => {
      void this.#signal?.then(
        (link) => link.release(),
        () => {},
      );
      this.#signal = undefined;
    }, lingerMs).unref();
  }

  /** Waits until nobody has a WRITE lock on any of the tables. */
  async awaitFree(tables: readonly string[], patience: Patience): Promise<void> {
    const locks = tables.map((table) => this.lockOf(table));
    while (locks.length > 0 && (await this.#isAnyTaken(locks))) await patience.pause(pollMs);
  }

  get #signals(): string[] {
    return Array.from({ length: signalCount }, (_, at) => this.lockOf(`/signal ${at}`));
  }

  async #isAnyTaken(locks: readonly string[]): Promise<boolean> {
    const holders = locks.map((lock) => `IS_USED_LOCK(${lock})`).join();
    return (
      (await this.#sources.first.control<unknown[]>(`SELECT 1 FROM DUAL WHERE COALESCE(${holders}, 0) > 0`)).length > 0
    );
  }

  async #takeSignal(): Promise<Link> {
    const link = await this.#sources.first.acquireForLocks();
    try {
      const tries = this.#signals.map((lock) => `WHEN GET_LOCK(${lock}, 0) THEN 1`).join(' ');
      const [[row]] = await link.query<string[][]>(`SELECT CASE ${tries} END`, asText);
      if (!row?.[0]) throw timedOut();
      await sleep(this.#noticeMs);
      return link;
    } catch (error) {
      link.destroy();
      throw error;
    }
  }
}

/** Bounds a wait for table locks, and ends it when the statement is stopped. */
export class Patience {
  readonly #untilMs: number;
  readonly #sources: Sources;

  constructor(sources: Sources, seconds: number) {
    this.#sources = sources;
    this.#untilMs = performance.now() + 1000 * seconds;
  }

  async pause(ms: number): Promise<void> {
    if (performance.now() > this.#untilMs) throw timedOut();
    await sleep(ms);
    if (this.#sources.borrower.interruption) throw this.#sources.borrower.interruption;
  }
}

function timedOut(): Error {
  return mysqlError('ER_LOCK_WAIT_TIMEOUT', 'Lock wait timeout exceeded; try restarting transaction');
}
