import { createHash } from 'node:crypto';
import { mysqlError } from '../../mysql/errors.js';
import { sleep } from '../../waiting.js';
import { asText, type Link } from '../backend/link.js';
import type { Sources } from '../backend/sources.js';
import type { KeptMarks } from './kept-marks.js';

/** So many routers may have sessions with WRITE locks at once. */
const signalCount = 16;
/** So many may run statements meanwhile. */
const seatCount = 256;
/** A signal outlasts its locks, so that the many locks of a dump wait for the other routers only once. */
const lingerMs = 10_000;
const maxNoticeMs = 3000;
const pollMs = 20;

/** The connection that holds a router's marks, and the number that tells them from other routers'. */
interface Seat {
  readonly link: Link;
  readonly number: number;
}

/** The transaction that a statement is in. */
export interface Entrant {
  readonly marks: KeptMarks;
  /** Whether it may hold something that others wait for. */
  readonly hasBegun: boolean;
}

interface Marked {
  readonly isFree: boolean;
  readonly unmark: () => void;
  readonly seat?: Seat;
}

/**
 * A real WRITE lock would shut out its holder's own statements, which use many connections. So it is a named lock on the
 * first source, for which every router's statements wait. Asking costs a round trip, so a router asks only while it
 * sees the signal, another named lock, which it looks for with each refresh of the layout.
 *
 * A statement may reach its shards long after it has asked. So until it ends it marks its tables, with a named lock that
 * is its router's own, and a WRITE lock waits for those marks. A transaction keeps its marks to its end, and passes a
 * lock that is waiting for one of them. All else queues behind that lock, as on one server.
 */
export class LockWatch {
  /** Whether statements must ask. */
  isWary = false;
  readonly #sources: Sources;
  readonly #noticeMs: number;
  readonly #onWary: () => void;
  #seat: Promise<Seat> | undefined;
  #marks = 0;
  #signal: Promise<Link> | undefined;
  #holders = 0;
  #linger: NodeJS.Timeout | undefined;

  /** `onWary` must mark the tables of the statements that are under way, which have not asked. */
  constructor(sources: Sources, refreshIntervalMs: number, onWary: () => void) {
    this.#onWary = onWary;
    this.#sources = sources;
    this.#noticeMs = Math.min(1.25 * refreshIntervalMs + 50, maxNoticeMs);
  }

  /** The named lock that stands for a table's WRITE lock, as SQL. All the databases of a server share these names. */
  lockOf(table: string, suffix = ''): string {
    const hash = createHash('sha256').update(`${this.#sources.first.database}/${table}`).digest('hex');
    return `'segmint_table_${hash.slice(0, 32)}${suffix}'`;
  }

  /** Held for as long as a WRITE lock is wanted, even while that gives way. Only transactions that have begun pass it. */
  queueOf(table: string): string {
    return this.lockOf(table, '_queue');
  }

  /** Never fails. */
  async look(): Promise<void> {
    const isSeen = await this.#isAnyTaken(this.#signals).catch(() => this.isWary);
    this.#setWary(isSeen || this.#signal !== undefined);
    if (this.isWary || this.#marks > 0) return;
    void this.#seat?.then(
      ({ link }) => link.release(),
      () => {},
    );
    this.#seat = undefined;
  }

  /** Resolves once every router has had time to notice. Call `lower` later, even if this fails. */
  async raise(): Promise<void> {
    this.#holders++;
    clearTimeout(this.#linger);
    this.#setWary(true);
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

  /** Waits until nobody has a WRITE lock on any of the tables, and keeps others from taking one until the result is called. */
  async enter(tables: readonly string[], patience: Patience, entrant?: Entrant): Promise<() => void> {
    for (;;) {
      const { isFree, unmark, seat } = await this.mark(tables, entrant);
      if (!seat) return unmark;
      if (isFree) return entrant?.marks.share(seat, tables, unmark) ?? unmark;
      unmark();
      do await patience.pause(pollMs);
      while (!(await this.#isTrue(this.#mayEnter(tables, seat, entrant))));
    }
  }

  /** Marks come before the look at the locks, as a lock comes before the look at the marks. So one side sees the other. */
  async mark(tables: readonly string[], entrant?: Entrant): Promise<Marked> {
    if (tables.length === 0) return { isFree: true, unmark: () => {} };
    this.#marks++;
    for (let isNew = false; ;) {
      isNew ||= !this.#seat;
      const seat = (this.#seat ??= this.#takeOneOf(this.#atEachSeat('/seat')));
      try {
        const taken = await seat;
        const { link, number } = taken;
        // A connection counts how often it has taken a lock.
        const marks = tables.map((table) => this.lockOf(table, `_${number}`));
        const asked = [...marks.map((mark) => `GET_LOCK(${mark}, 0)`), this.#mayEnter(tables, taken, entrant)];
        const [[row = []]] = await link.query<string[][]>(`SELECT ${asked.join()}`, asText);
        const unmark = (): void => {
          this.#marks--;
          link.query(`DO ${marks.map((mark) => `RELEASE_LOCK(${mark})`).join()}`).catch(() => link.destroy());
        };
        return { isFree: row.at(-1) === '1', unmark, seat: taken };
      } catch (error) {
        if (this.#seat === seat) this.#seat = undefined;
        void seat.then(
          ({ link }) => link.destroy(),
          () => {},
        );
        if (!isNew) continue;
        this.#marks--;
        throw error;
      }
    }
  }

  /** Waits for those who have marked the tables, but only so long. Says whether they have all ended. */
  async outwaitMarks(tables: readonly string[], mostMs: number, patience: Patience): Promise<boolean> {
    const untilMs = performance.now() + mostMs;
    // A transaction that is waited for on one table may begin a stream on another, which has been looked at already.
    for (const table of [...tables, ...tables]) {
      while (await this.#isAnyTaken(this.#atEachSeat(table))) {
        if (performance.now() > untilMs) return false;
        await patience.pause(pollMs);
      }
    }
    return true;
  }

  /** As SQL. Whoever holds the named lock of a table that the entrant has marked is still waiting for it. */
  #mayEnter(tables: readonly string[], seat: Seat, entrant: Entrant | undefined): string {
    const waiters = (entrant?.marks.tablesOn(seat) ?? []).map((table) => `IS_USED_LOCK(${this.lockOf(table)})`);
    const mayUse = (table: string): string => {
      const isFree = `IS_FREE_LOCK(${this.lockOf(table)})`;
      if (waiters.length > 0) return `IFNULL(IS_USED_LOCK(${this.lockOf(table)}) IN (${waiters.join()}), ${isFree})`;
      return entrant?.hasBegun ? isFree : `${isFree} AND IS_FREE_LOCK(${this.queueOf(table)})`;
    };
    return tables.map(mayUse).join(' AND ');
  }

  #setWary(isWary: boolean): void {
    const begins = isWary && !this.isWary;
    this.isWary = isWary;
    if (begins) this.#onWary();
  }

  #atEachSeat(table: string): string[] {
    const lock = this.lockOf(table, '_#');
    return Array.from({ length: seatCount }, (_, at) => lock.replace('#', String(at)));
  }

  get #signals(): string[] {
    return Array.from({ length: signalCount }, (_, at) => this.lockOf(`/signal ${at}`));
  }

  #isAnyTaken(locks: readonly string[]): Promise<boolean> {
    return this.#isTrue(`COALESCE(${locks.map((lock) => `IS_USED_LOCK(${lock})`).join()}, 0) > 0`);
  }

  async #isTrue(condition: string): Promise<boolean> {
    return (await this.#sources.first.control<unknown[]>(`SELECT 1 FROM DUAL WHERE ${condition}`)).length > 0;
  }

  async #takeSignal(): Promise<Link> {
    const { link } = await this.#takeOneOf(this.#signals);
    await sleep(this.#noticeMs);
    return link;
  }

  async #takeOneOf(locks: readonly string[]): Promise<Seat> {
    const link = await this.#sources.first.acquireForLocks();
    try {
      const tries = locks.map((lock, at) => `WHEN GET_LOCK(${lock}, 0) THEN ${at}`).join(' ');
      const [[row]] = await link.query<string[][]>(`SELECT CASE ${tries} END`, asText);
      if (!row?.[0]) throw timedOut();
      return { link, number: Number(row[0]) };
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
