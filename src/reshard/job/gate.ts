import { quoteValue } from '../../mysql/quote.js';
import { canTryTableLocks } from '../../mysql/reshard-session.js';
import { Hold, isBusy } from '../../mysql/reshard-connection.js';
import type { Job } from '../../router/fencing/job.js';
import { sleep } from '../../waiting.js';

/** The longest that a runner which stalls can hold applications up. */
export const stallSeconds = 2;
const graceMs = 10;
const deadlock = 1213;

/**
 * A short spell in which routers start nothing new on a table, because its record is locked. What they have under way
 * ends, and the runner gets its locks without queueing: a queued lock would deadlock a transaction that reads and
 * then writes.
 */
export class Gate {
  readonly hold: Hold;
  /** The version of the locked record. */
  readonly version: number;
  readonly #pollUntilMs: number;
  readonly #deadlineMs: number;

  /** Later rounds allow a little longer, for a machine on which no transaction is short. */
  static async close<T>(job: Job, round: number, work: (gate: Gate) => Promise<T>): Promise<T> {
    const hold = await Hold.open(job.cluster.sources.first);
    try {
      const [row] = await hold.begin(
        stallSeconds,
        `SELECT version FROM segmint_layouts WHERE name = ${quoteValue(job.table.name)} FOR UPDATE`,
      );
      const gate = new Gate(hold, Number(row?.[0]), Math.min(100 + 50 * Math.floor(round / 4), 400));
      await sleep(graceMs);
      return await work(gate);
    } finally {
      await hold.abandon();
    }
  }

  private constructor(hold: Hold, version: number, lengthMs: number) {
    this.hold = hold;
    this.version = version;
    this.#pollUntilMs = performance.now() + lengthMs * 0.7;
    this.#deadlineMs = performance.now() + lengthMs;
  }

  /** Repeats work that fails at once when a lock is taken. */
  async poll<T>(work: () => Promise<T>): Promise<T> {
    for (; ; await sleep(2)) {
      try {
        return await work();
      } catch (error) {
        if (!isBusy(error) || performance.now() > this.#deadlineMs) throw error;
      }
    }
  }

  /** Runs SQL that needs a whole table. A server that can only queue for it is not asked while transactions are ending. */
  async lockTable(hold: Hold, sql: string): Promise<void> {
    const waitMs = this.#pollUntilMs - performance.now();
    if (waitMs > 0 && !canTryTableLocks(hold.flavor)) await sleep(waitMs);
    await this.lock(hold, sql);
  }

  /**
   * Runs SQL that needs a lock. It polls if the server can, and at the last queues, since connections that use no
   * router may never leave a gap.
   */
  async lock<Rows = unknown[][]>(hold: Hold, sql: string): Promise<Rows> {
    const { source, raw } = hold.link;
    for (;;) {
      const seconds = performance.now() < this.#pollUntilMs ? 0 : 1;
      let interruption: Promise<unknown> | undefined;
      const timer = setTimeout(
        () => (interruption = source.control(`KILL QUERY ${raw.threadId}`).catch(() => {})),
        Math.max(this.#deadlineMs - performance.now(), 25),
      );
      try {
        const waits = `SET lock_wait_timeout = ${seconds}, innodb_lock_wait_timeout = ${seconds}`;
        return (await hold.query<Rows[]>(`${waits}; ${sql}`))[1]!;
      } catch (error) {
        if (!isBusy(error) || seconds > 0 || interruption || (error as { errno: number }).errno === deadlock)
          throw error;
      } finally {
        clearTimeout(timer);
        await interruption;
      }
      await sleep(2);
    }
  }
}
