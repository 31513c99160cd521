import type { Clock } from '../clock.js';
import { hasCode, SegmintError } from '../errors.js';
import type { CallOptions, Sequence } from '../ids.js';
import { checkCount, MAX_BLOCK, MAX_IDS_PER_CALL } from '../limits.js';
import { countIds, type Lease, type LeaseSize, listIds, type Range } from '../range.js';
import { BatchStarter } from './batch-starter.js';
import { BlockSizer } from './block-sizer.js';
import { DayEnd, type Moment } from './day-end.js';
import { IdBuffer } from './id-buffer.js';
import { type Demand, type Waiter, WaitQueue } from './wait-queue.js';

/** The store, or a remote node. It retries by itself and settles within a deadline. */
export type LeaseSource = (tag: string, size: LeaseSize, signal: AbortSignal) => Promise<Lease>;

/** While it doesn't hold, nothing is issued, and callers wait for a lease. The source renews it. */
export interface Permit {
  holds(): boolean;
}

/** Keeps callers of an exhausted tag from turning into a flood of leases. */
const PAUSE_AFTER_FAILURE_MS = 50;
const PREFETCH_RETRY_MS = 1000;

/**
 * One tag's IDs, with one lease in flight at most. It loads ahead of use, unless its source says that the tag is
 * ordered: then it leases just what its waiters asked for, and keeps nothing.
 */
export class LeasedSequence implements Sequence {
  readonly #buffer = new IdBuffer(() => this.#load());
  readonly #sizer = new BlockSizer();
  readonly #waiters: WaitQueue;
  readonly #starter: BatchStarter;
  readonly #closing = new AbortController();
  readonly #tag: string;
  readonly #source: LeaseSource;
  readonly #clock: Clock;
  readonly #permit: Permit | undefined;
  #ordered: boolean;
  #scrambled = false;
  #floor = 0n;
  /** Each holds for its own day only, since a clock that was ahead may be set right. */
  readonly #dayFloors = new Map<number | undefined, bigint>();
  #dayEnd: DayEnd | undefined;
  #loading = false;
  #failed = false;
  #retry: NodeJS.Timeout | undefined;
  /** IDs leased and not discarded. */
  #kept = 0;

  constructor(tag: string, source: LeaseSource, clock: Clock, ordered = false, permit?: Permit) {
    this.#permit = permit;
    this.#ordered = ordered;
    this.#tag = tag;
    this.#waiters = new WaitQueue(tag, clock);
    this.#starter = new BatchStarter(this.#waiters);
    this.#source = source;
    this.#clock = clock;
  }

  get ordered(): boolean {
    return this.#ordered;
  }

  get scrambled(): boolean {
    return this.#scrambled;
  }

  /** For a daily tag, once it has leased. */
  get dayEnd(): DayEnd | undefined {
    return this.#dayEnd;
  }

  figures(): { held: number; issued: number; waiting: number; perSecond: number } {
    const { held } = this.#buffer;
    const perSecond = this.#sizer.perSecond(held, this.#clock.monotonicMs());
    return { held, issued: this.#kept - held, waiting: this.#waiters.size, perSecond };
  }

  tryNext(): bigint | undefined {
    return this.#mayIssue() ? this.#buffer.tryNext() : undefined;
  }

  tryNextNumber(): number | undefined {
    return this.#mayIssue() ? this.#buffer.tryNextNumber() : undefined;
  }

  tryTake(count: number): Range[] | undefined {
    return count <= this.#buffer.held && this.#mayIssue() ? this.#buffer.take(count) : undefined;
  }

  /** `count` IDs as one range. Blocks that are held before it, and are too short, are left unused. */
  tryTakeRun(count: number): Range[] | undefined {
    if (!this.#mayIssue()) return undefined;
    let found = false;
    this.#discard(() => (found = this.#buffer.seekRun(count)));
    return found ? this.tryTake(count) : undefined;
  }

  /** The blocks held, for display. */
  peek(): Range[] {
    return this.#buffer.peek();
  }

  async next(options?: CallOptions): Promise<bigint> {
    options?.signal?.throwIfAborted();
    return this.tryNext() ?? (await this.take({ count: 1, partial: false }, options))[0]!.first;
  }

  async nextMany(count: number, options?: CallOptions): Promise<bigint[]> {
    return listIds(await this.take({ count: checkCount(count, MAX_IDS_PER_CALL), partial: false }, options));
  }

  /** Waits for the first block, without using any of it. */
  async warm(options?: CallOptions): Promise<void> {
    if (this.#kept === 0 && !this.#ordered) await this.#wait({ count: 0, partial: false }, options?.signal);
  }

  /** Not async, which would add promises to every call for an ordered tag. */
  take(demand: Demand, options?: CallOptions): Promise<Range[]> {
    try {
      options?.signal?.throwIfAborted();
      const held = demand.unbroken ? this.tryTakeRun(demand.count) : this.tryTake(demand.count);
      return held ? Promise.resolve(held) : this.#wait(demand, options?.signal);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  dropBelow(floor: bigint): void {
    if (floor <= this.#floor) return;
    this.#floor = floor;
    this.#discard(() => this.#buffer.dropBelow(floor));
    this.#load();
  }

  /** Obeys an advance, which is of one day's counter if the tag is daily. */
  applyFloor(floor: bigint, day: number | undefined): void {
    if (day === undefined) return this.dropBelow(floor);
    if (floor > (this.#dayFloors.get(day) ?? 0n)) this.#dayFloors.set(day, floor);
    if (day === this.#dayEnd?.day) this.#discard(() => this.#buffer.dropBelow(floor));
  }

  dropHeld(): void {
    this.#discard(() => this.#buffer.clear());
  }

  close(): void {
    this.#closing.abort(new SegmintError('SEGMINT_CLOSED', `Tag "${this.#tag}" was drawn from after close()`));
    clearTimeout(this.#retry);
    this.dropHeld();
    for (const waiter of this.#waiters.list()) this.#waiters.refuse(waiter, this.#closing.signal.reason);
  }

  /** Asked for every ID, since a process can be stopped between any two, and wake on another day. */
  #mayIssue(): boolean {
    if (this.#dayEnd && this.#dayEnd.leftMs <= 0) this.dropHeld();
    return this.#permit?.holds() !== false;
  }

  #wait(demand: Demand, signal: AbortSignal | undefined): Promise<Range[]> {
    this.#closing.signal.throwIfAborted();
    signal?.throwIfAborted();
    const ranges = this.#waiters.wait(demand, signal);
    this.#starter.noteCaller();
    this.#load();
    return ranges;
  }

  #load(): void {
    // After a failure, loading ahead is left to the retry timer.
    const wanted = this.#waiters.size > 0 || (this.#buffer.isLow && !this.#failed);
    if (!wanted || this.#loading || this.#closing.signal.aborted) return;
    this.#loading = true;
    clearTimeout(this.#retry);
    const start = (): void => void this.#lease();
    if (this.#failed) setTimeout(start, PAUSE_AFTER_FAILURE_MS);
    else if (this.#ordered) this.#starter.schedule(start);
    else queueMicrotask(start);
  }

  async #lease(): Promise<void> {
    const asking = this.#waiters.list();
    const asked = asking.reduce((sum, waiter) => sum + waiter.count, 0);
    const least = asking.reduce((fewest, { count, partial }) => Math.min(fewest, partial ? 0 : count), asked);
    const wanted = this.#ordered ? 0 : this.#sizer.nextBlock(this.#buffer.held, this.#clock.monotonicMs());
    try {
      this.#closing.signal.throwIfAborted();
      const size = { needed: Math.max(1, Math.min(asked, MAX_BLOCK)), least, wanted };
      const began = { monotonicMs: this.#clock.monotonicMs(), wallMs: this.#clock.wallMs() };
      const lease = await this.#source(this.#tag, size, this.#closing.signal);
      this.#closing.signal.throwIfAborted();
      this.#starter.noteLease(this.#clock.monotonicMs() - began.monotonicMs);
      this.#noteDay(lease, began);
      this.#accept(lease, asking);
    } catch (error) {
      this.#fail(error, asking);
    }
    this.#loading = false;
    this.#load();
  }

  #noteDay({ day, expiresInMs = 0 }: Lease, asked: Moment): void {
    if (day === undefined) return;
    if (day !== this.#dayEnd?.day) this.dropHeld();
    this.#dayEnd = new DayEnd(day, asked, expiresInMs, this.#clock);
  }

  #accept({ ranges, ordered, day, scrambled = false }: Lease, asking: Waiter[]): void {
    const count = countIds(ranges);
    this.#failed = false;
    this.#ordered = ordered;
    this.#scrambled = scrambled;
    this.#kept += count;
    this.#sizer.noteBlock(count, this.#buffer.held + count, this.#clock.monotonicMs());
    this.#buffer.add(ranges, ordered ? 0 : this.#sizer.lowWater);
    const dayFloor = this.#dayFloors.get(day) ?? 0n;
    this.#discard(() => this.#buffer.dropBelow(dayFloor > this.#floor ? dayFloor : this.#floor));
    if (!ordered) return this.#serve(this.#waiters.list(), false);

    // A caller who came after the lease began may have seen a higher ID from another node since.
    this.#serve(asking, count < MAX_BLOCK);
    this.dropHeld();
  }

  #serve(waiters: Waiter[], atEnd: boolean): void {
    for (const waiter of waiters) {
      if (!this.#waiters.has(waiter)) continue;
      const fewer = atEnd && waiter.partial && this.#buffer.held > 0;
      const count = fewer ? Math.min(waiter.count, this.#buffer.held) : waiter.count;
      const ranges = waiter.unbroken ? this.tryTakeRun(count) : this.tryTake(count);
      if (ranges) this.#waiters.serve(waiter, ranges);
    }
  }

  #fail(error: unknown, asking: Waiter[]): void {
    this.#failed = true;
    const exhausted = hasCode(error, 'SEGMINT_EXHAUSTED');
    if (exhausted) this.#serve(this.#waiters.list(), true);
    // A tag that is too short for those who asked may still have enough for a caller who came since.
    for (const waiter of exhausted ? asking : this.#waiters.list()) this.#waiters.refuse(waiter, error);
    if (hasCode(error, 'SEGMINT_EXHAUSTED', 'SEGMINT_UNKNOWN_TAG', 'SEGMINT_CLOSED')) return;
    const retry = (): void => {
      this.#failed = false;
      this.#load();
    };
    this.#retry = setTimeout(retry, PREFETCH_RETRY_MS * (1 + Math.random())).unref();
  }

  #discard(drop: () => unknown): void {
    const before = this.#buffer.held;
    drop();
    this.#kept -= before - this.#buffer.held;
    this.#sizer.noteDiscard(before - this.#buffer.held);
  }
}
