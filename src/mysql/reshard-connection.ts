import type { Flavor } from './flavor.js';
import { andFreshStatistics } from './reshard-session.js';
import type { Link } from '../router/backend/link.js';
import type { Source } from '../router/backend/source.js';

const usualWaits = 'wait_timeout = DEFAULT, lock_wait_timeout = 10, innodb_lock_wait_timeout = 10';
/** Stores whatever a table can hold, such as ID 0 or a zero date, and takes no gap locks that writers would meet. */
const settings = `SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION', time_zone = '+00:00',
  sql_safe_updates = 0, ${usualWaits} ${andFreshStatistics}; SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED`;
const prepared = new WeakSet<object>();

/** A connection for a reshard's own work. Rows come as arrays. */
export class Hold {
  readonly link: Link;

  static async open(source: Source): Promise<Hold> {
    const hold = new Hold(await source.acquire('reshard'));
    if (!prepared.has(hold.link.raw)) await hold.#orClose(settings);
    prepared.add(hold.link.raw);
    return hold;
  }

  /** Runs SQL on a connection of its own. Without `typeCast`, values are the server's own bytes. */
  static async once<Rows = unknown[][]>(source: Source, sql: string, options?: { typeCast: boolean }): Promise<Rows> {
    const hold = await Hold.open(source);
    const rows = await hold.#orClose<Rows>(sql, options);
    hold.link.release();
    return rows;
  }

  private constructor(link: Link) {
    this.link = link;
  }

  get flavor(): Flavor {
    return this.link.source.flavor;
  }

  async query<Rows = unknown[][]>(sql: string, { typeCast = true } = {}): Promise<Rows> {
    return (await this.link.query<Rows>(sql, { rowsAsArray: true, typeCast }))[0];
  }

  /** Runs SQL as a prepared statement, which is then closed. */
  async execute(sql: string, parameters: readonly Buffer[]): Promise<void> {
    try {
      await this.link.query(sql, undefined, parameters);
    } finally {
      if (!this.link.done) this.link.raw.unprepare(sql);
    }
  }

  /** Starts a transaction with `sql`. If this process then goes silent, the server ends it and frees its locks. */
  async begin<Rows = unknown[][]>(silenceSeconds: number, sql = 'DO 0'): Promise<Rows> {
    return (await this.query<Rows[]>(`SET wait_timeout = ${silenceSeconds}; BEGIN; ${sql}`))[2]!;
  }

  /** Shows the server that this process is alive. A lost connection fails the next query. */
  ping(): void {
    this.query('DO 1').catch(() => {});
  }

  async commit(): Promise<void> {
    await this.#orClose(`COMMIT; SET ${usualWaits}`);
    this.link.release();
  }

  /** Undoes what is not committed. Never fails. */
  async abandon(): Promise<void> {
    if (!this.link.done) await this.#orClose(`ROLLBACK; SET ${usualWaits}`).catch(() => {});
    this.link.release();
  }

  #orClose<Rows>(sql: string, options?: { typeCast: boolean }): Promise<Rows> {
    return this.query<Rows>(sql, options).catch((error) => {
      this.link.destroy();
      throw error;
    });
  }
}

/** A lock wait that timed out, deadlocked, was interrupted, or was not begun because of NOWAIT. */
export function isBusy(error: unknown): boolean {
  return [1205, 1213, 1317, 3572].includes((error as { errno: number }).errno);
}
