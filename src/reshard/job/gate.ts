import { isMysqlError } from '../../mysql/errors.js';
import { quoteValue } from '../../mysql/quote.js';
import { isBusy, type ReshardConnection } from '../../mysql/reshard-connection.js';
import { canTryTableLocks } from '../../mysql/reshard-session.js';
import { retry } from '../../retry.js';
import type { Job } from '../../router/shard-io.js';
import { sleep } from '../../waiting.js';

/** The longest that a runner which stalls can hold applications up. */
export const stallSeconds = 2;
const graceMs = 10;
const pollMs = 2;

/**
 * A short spell in which routers start nothing new on a move's tables, because their records are locked. What they have under way
 * ends, and the runner gets its locks without queueing: a queued lock would deadlock a transaction that reads and
 * then writes.
 */
export class Gate {
  readonly connection: ReshardConnection;
  /** Of the locked records, by name. */
  readonly versions: ReadonlyMap<string, number>;
  readonly #pollUntilMs: number;
  readonly #deadlineMs: number;

  /** Later rounds allow a little longer, for a machine on which no transaction is short. */
  static async close<T>(job: Job, round: number, work: (gate: Gate) => Promise<T>): Promise<T> {
    const connection = await job.io.first.connectForReshard();
    try {
      const names = job.members.map(({ name }) => quoteValue(name));
      const rows = await connection.begin(
        stallSeconds,
        `SELECT name, version FROM segmint_layouts WHERE name IN (${names.join()}) FOR UPDATE`,
      );
      const versions = new Map(rows.map(([name, version]) => [String(name), Number(version)]));
      const gate = new Gate(connection, versions, Math.min(100 + 50 * Math.floor(round / 4), 400));
      await sleep(graceMs);
      return await work(gate);
    } finally {
      await connection.abandon();
    }
  }

  private constructor(connection: ReshardConnection, versions: Map<string, number>, lengthMs: number) {
    this.connection = connection;
    this.versions = versions;
    this.#pollUntilMs = performance.now() + lengthMs * 0.7;
    this.#deadlineMs = performance.now() + lengthMs;
  }

  /** Repeats work that fails at once when a lock is taken. */
  poll<T>(work: () => Promise<T>): Promise<T> {
    return retry({ withinMs: this.#deadlineMs - performance.now(), when: isBusy, pauseMs: () => pollMs }, work);
  }

  /** Runs SQL that needs a whole table. A server that can only queue for it is not asked while transactions are ending. */
  async lockTable(connection: ReshardConnection, sql: string): Promise<void> {
    const waitMs = this.#pollUntilMs - performance.now();
    if (waitMs > 0 && !canTryTableLocks(connection.source.flavor)) await sleep(waitMs);
    await this.lock(connection, sql);
  }

  /**
   * Runs SQL that needs a lock. It polls if the server can, and at the last queues, since connections that use no
   * router may never leave a gap.
   */
  async lock(connection: ReshardConnection, sql: string): Promise<unknown[][]> {
    const interruptions: Promise<void>[] = [];
    const run = async (seconds: number): Promise<unknown[][]> => {
      const limitMs = Math.max(this.#deadlineMs - performance.now(), 25);
      const timer = setTimeout(() => interruptions.push(connection.interrupt()), limitMs);
      try {
        const waits = `SET lock_wait_timeout = ${seconds}, innodb_lock_wait_timeout = ${seconds}`;
        return (await connection.query<[unknown, unknown[][]]>(`${waits}; ${sql}`))[1];
      } finally {
        clearTimeout(timer);
        await Promise.all(interruptions);
      }
    };
    let queued = false;
    // A deadlock has undone the whole transaction, with the locks that it had.
    const when = (error: unknown): boolean =>
      isBusy(error) && !queued && interruptions.length === 0 && !isMysqlError(error, 'ER_LOCK_DEADLOCK');
    // The try that queues is the last.
    return retry({ withinMs: Infinity, when, pauseMs: () => pollMs }, () => {
      queued = performance.now() >= this.#pollUntilMs;
      return run(queued ? 1 : 0);
    });
  }
}
