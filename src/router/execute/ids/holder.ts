import { hasCode } from '../../../errors.js';
import type { Database } from '../../../mysql/database.js';
import { quoteValue } from '../../../mysql/quote.js';
import { withDeadline } from '../../../waiting.js';
import { leaseMs } from '../../fencing/freshness.js';
import { Holding, Lease } from './holding.js';
import { readMarks, spanSql } from './id-marks.js';

/** A caller who supplies an ID waits about this long for the other routers. */
const beatMs = 200;
const maxIdleBeats = 25;
const cutOffAfterMs = 3000;

/**
 * While a router inserts into a table, it keeps a row in `segmint_id_holders` on the first source. The row says which
 * marks it obeys, and which marked IDs it is still inserting. docs/shard-file.md gives the reasoning.
 */
export class Holder {
  readonly router: string;
  readonly #source: Database;
  readonly #holdings = new Map<string, Holding>();
  /** Those that have a row, or are about to. */
  readonly #active = new Set<Holding>();
  #running: Promise<void> = Promise.resolve();
  #queued: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #isCutOff = false;
  #closed = false;

  constructor(source: Database, router: string) {
    this.#source = source;
    this.router = router;
  }

  of(name: string): Holding {
    const holding = this.#holdings.get(name) ?? new Holding(name);
    this.#holdings.set(name, holding);
    return holding;
  }

  /** Gets a lease, and the latest marks. While the first source is down, inserts go on without, and ask their own. */
  async renew(holding: Holding): Promise<void> {
    holding.idleBeats = 0;
    this.#active.add(holding);
    if (this.#isCutOff) return;
    await withDeadline(cutOffAfterMs, () => this.#beatSoon()).catch((error) => {
      if (!hasCode(error, 'SEGMINT_UNAVAILABLE')) throw error;
      this.#isCutOff = true;
    });
  }

  /** Leaves, so that nobody waits for this router. */
  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#timer);
    if (this.#active.size > 0 && !this.#isCutOff) await withDeadline(leaseMs, () => this.#beatSoon()).catch(() => {});
  }

  /** A beat that begins after this call. */
  #beatSoon(): Promise<void> {
    this.#queued ??= this.#running.then(() => {
      this.#queued = undefined;
      clearTimeout(this.#timer);
      return this.#beat();
    });
    this.#running = this.#queued.catch(() => {});
    return this.#queued;
  }

  async #beat(): Promise<void> {
    const all = [...this.#active];
    if (all.length === 0) return;
    const isIdle = (holding: Holding): boolean =>
      holding.claims.size === 0 && (this.#closed || holding.idleBeats++ > maxIdleBeats);
    const leaving = all.filter(isIdle);
    const staying = all.filter((holding) => !leaving.includes(holding));
    for (const holding of leaving) {
      holding.lease = undefined;
      this.#active.delete(holding);
    }
    const began = { monotonicMs: performance.now(), wallMs: Date.now() };
    const told = new Map(staying.map((holding) => [holding, holding.marks]));
    const names = all.map(({ name }) => name);
    try {
      // The rows come first: whoever raises the marks after they are read will see them.
      const marks = await readMarks(this.#source, names, [...this.#staySql(staying), ...leaving.map(this.#leaveSql)]);
      for (const holding of staying) {
        holding.learn(marks.get(holding.name));
        if (holding.lease?.holds) holding.lease.since = began;
        else holding.lease = new Lease(began);
      }
      this.#isCutOff = false;
    } catch (error) {
      this.#isCutOff = hasCode(error, 'SEGMINT_UNAVAILABLE');
      throw error;
    } finally {
      const hasNews = staying.some((holding) => holding.marks !== told.get(holding));
      const beat = (): void => void this.#beatSoon().catch(() => {});
      if (!this.#closed) this.#timer = setTimeout(beat, hasNews ? 0 : beatMs).unref();
    }
  }

  #staySql(holdings: readonly Holding[]): string[] {
    const rows = holdings.map(
      ({ name, marks, underWay }) =>
        `(${quoteValue(name)}, '${this.router}', ${marks.version}, ${spanSql(underWay)}, UTC_TIMESTAMP(3))`,
    );
    return rows.length > 0 ? [`REPLACE INTO segmint_id_holders VALUES ${rows.join()}`] : [];
  }

  readonly #leaveSql = ({ name }: Holding): string =>
    `DELETE FROM segmint_id_holders WHERE name = ${quoteValue(name)} AND router = '${this.router}'`;
}
