import { groupBy } from '../group-by.js';
import { settle } from '../settle.js';
import { zip } from '../zip.js';
import type { RowFormat } from './client/decode-rows.js';
import type { Database } from './database.js';
import { isMysqlError } from './errors.js';
import { andFreshStatistics } from './reshard-session.js';
import { rememberZone } from './routers-zone.js';

const usualWaits = 'wait_timeout = DEFAULT, lock_wait_timeout = 10, innodb_lock_wait_timeout = 10';

/** Stores whatever a table can hold, such as ID 0 or a zero date, in any order, and takes no gap locks that writers would meet. */
export const reshardSettings = `SET ${rememberZone};
  SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION',
  time_zone = '+00:00', sql_safe_updates = 0, foreign_key_checks = 0, ${usualWaits} ${andFreshStatistics};
  SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED`;

/** A database that a reshard works on. */
export interface ReshardSource extends Database {
  /** Commit, abandon or destroy it, once. */
  connectForReshard(): Promise<ReshardConnection>;
}

/** A connection that is on loan from a pool, with `reshardSettings`. */
interface Borrowed {
  readonly threadId: number;
  readonly done: boolean;
  query<Rows>(
    sql: string,
    options?: { format?: RowFormat; once?: boolean },
    values?: Buffer[],
  ): Promise<[Rows, unknown]>;
  release(): void;
  destroy(): void;
}

/** Runs SQL on a connection of its own. */
export async function queryOnce<Rows = unknown[][]>(
  source: ReshardSource,
  sql: string,
  format: RowFormat = 'arrays',
): Promise<Rows> {
  return (await source.connectForReshard()).end<Rows>(sql, format);
}

/** Gives the rows of each SELECT, with one round trip to each source. */
export async function readEach<Row>(reads: readonly { source: ReshardSource; sql: string }[]): Promise<Row[][]> {
  const results = new Map<object, Row[]>();
  await settle(
    Array.from(
      groupBy(reads, ({ source }) => source),
      async ([source, here]) => {
        const answer = await queryOnce<unknown>(source, here.map(({ sql }) => sql).join(';'));
        for (const [read, rows] of zip(here, (here.length > 1 ? answer : [answer]) as Row[][])) results.set(read, rows);
      },
    ),
  );
  return reads.map((read) => results.get(read) ?? []);
}

/** A connection for a reshard's own work. Rows come as arrays. */
export class ReshardConnection {
  readonly source: ReshardSource;
  readonly #link: Borrowed;

  constructor(source: ReshardSource, link: Borrowed) {
    this.source = source;
    this.#link = link;
  }

  async query<Rows = unknown[][]>(sql: string, format: RowFormat = 'arrays'): Promise<Rows> {
    return (await this.#link.query<Rows>(sql, { format }))[0];
  }

  /** Runs SQL as a prepared statement, which is then closed. */
  async execute(sql: string, parameters: Buffer[]): Promise<void> {
    await this.#link.query(sql, { once: true }, parameters);
  }

  /** Starts a transaction with `sql`. If this process then goes silent, the server ends it and frees its locks. */
  async begin(silenceSeconds: number, sql = 'DO 0'): Promise<unknown[][]> {
    const script = `SET wait_timeout = ${silenceSeconds}; BEGIN; ${sql}`;
    return (await this.query<[unknown, unknown, unknown[][]]>(script))[2];
  }

  /** Shows the server that this process is alive. A lost connection fails the next query. */
  ping(): void {
    this.query('DO 1').catch(() => {});
  }

  /** Stops the statement under way, if it can. Never fails. */
  async interrupt(): Promise<void> {
    await this.source.control(`KILL QUERY ${this.#link.threadId}`).catch(() => {});
  }

  async commit(): Promise<void> {
    await this.end(`COMMIT; SET ${usualWaits}`);
  }

  /** Undoes what is not committed. Never fails. */
  async abandon(): Promise<void> {
    if (!this.#link.done) await this.end(`ROLLBACK; SET ${usualWaits}`).catch(() => {});
  }

  /** Runs the last SQL, and gives the connection back. After a failure its state is unknown, so it is closed instead. */
  async end<Rows>(sql: string, format: RowFormat = 'arrays'): Promise<Rows> {
    try {
      const rows = await this.query<Rows>(sql, format);
      this.#link.release();
      return rows;
    } catch (error) {
      this.destroy();
      throw error;
    }
  }

  /** Closes the socket, which frees every lock. */
  destroy(): void {
    this.#link.destroy();
  }
}

/** A lock wait that timed out, deadlocked, was interrupted, or was not begun because of NOWAIT. */
export function isBusy(error: unknown): boolean {
  return isMysqlError(error, 'ER_LOCK_WAIT_TIMEOUT', 'ER_LOCK_DEADLOCK', 'ER_QUERY_INTERRUPTED', 'ER_LOCK_NOWAIT');
}
