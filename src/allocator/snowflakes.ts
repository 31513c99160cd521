import type { Clock } from '../clock.js';
import { invariant, SegmintError } from '../errors.js';
import type { CallOptions } from '../ids.js';
import { checkCount, MAX_IDS_PER_CALL } from '../limits.js';
import type { Logger } from '../logger.js';
import type { Range } from '../range.js';
import { SnowflakeGenerator } from '../snowflake/snowflake-generator.js';
import { SnowflakeLayout } from '../snowflake/snowflake-layout.js';
import { SteadyClock } from '../snowflake/steady-clock.js';
import type { Session } from '../store/dialects/dialect.js';
import type { Observation } from '../store/epochs/epoch.js';
import type { Store } from '../store/store.js';
import { abortable, sleep } from '../waiting.js';
import type { Heartbeat } from './heartbeat.js';
import { WorkerLease } from './worker-lease.js';

/** How far borrowed milliseconds may run ahead before callers wait for the clock. */
const MAX_BORROWED_MS = 10;
const MAX_WAIT_MS = 7000;
const RETRY_MS = 50;
const MAX_RETRY_MS = 250;
const SKEW_WORTH_LOGGING_MS = 1000;

export interface SnowflakeOptions {
  /** `twitter`, `js53` or `time/worker/sequence@epoch`. Default: the store's, or `twitter` for a new store. */
  snowflakeLayout?: string | undefined;
  /** The worker numbers to use, such as `512-1023`. Default: all. */
  workers?: string | undefined;
}

export interface SnowflakeFigures {
  readonly issued: number;
  readonly worker: number | undefined;
  /** How long the node can issue with no word from the store. */
  readonly heldMs: number;
  /** How far the next ID's time is ahead of the clock. */
  readonly leadMs: number;
  /** How far this machine's clock is ahead of the store's. */
  readonly skewMs: number;
  /** Until the layout's time range ends. */
  readonly remainingMs: number;
}

/** This node's snowflakes. It takes a worker slot when first asked, and keeps time leased on it from then on. */
export class Snowflakes {
  readonly layout: SnowflakeLayout;
  readonly #log: Logger;
  readonly #heartbeat: Heartbeat;
  readonly #clock: Clock;
  readonly #time: SteadyClock;
  readonly #generator: SnowflakeGenerator;
  readonly #lease: WorkerLease;
  #wanted = false;
  #closed = false;
  #skewed = false;
  #issued = 0;
  /** On the monotonic clock: when the IDs issued so far would have been issued at the layout's full rate. */
  #paceMs = 0;

  constructor(store: Store, heartbeat: Heartbeat, clock: Clock, options: SnowflakeOptions) {
    this.layout = new SnowflakeLayout(options.snowflakeLayout ?? store.record.opened.snowflakeLayout);
    this.#log = store.telemetry.log;
    this.#heartbeat = heartbeat;
    this.#clock = clock;
    this.#time = new SteadyClock(clock);
    this.#generator = new SnowflakeGenerator(this.layout);
    this.#lease = new WorkerLease(store, heartbeat.nodeId, this.#generator, options.workers);
  }

  /** Takes a slot now, so that no request waits for one. If all are held, later heartbeats go on trying. */
  async start(): Promise<void> {
    this.#wanted = true;
    await this.#heartbeat.beatNow();
    this.#lease.checkLayout();
  }

  /** `count` IDs at once, or undefined: then await `take`. */
  tryTake(count: number): Range[] | undefined {
    checkCount(count, MAX_IDS_PER_CALL);
    const monotonicMs = this.#clock.monotonicMs();
    const tooFast = this.#paceAfter(count, monotonicMs) - monotonicMs > MAX_BORROWED_MS;
    return tooFast ? undefined : this.#issue(count, monotonicMs);
  }

  async take(count: number, options?: CallOptions): Promise<Range[]> {
    checkCount(count, MAX_IDS_PER_CALL);
    const deadlineMs = this.#clock.monotonicMs() + MAX_WAIT_MS;
    for (let attempt = 0; ; attempt++) {
      options?.signal?.throwIfAborted();
      const monotonicMs = this.#clock.monotonicMs();
      const waitMs = this.#paceAfter(count, monotonicMs) - monotonicMs - MAX_BORROWED_MS;
      if (waitMs > MAX_WAIT_MS) {
        const rate = `${this.layout.perMs} snowflakes a millisecond`;
        throw new SegmintError(
          'SEGMINT_OVERLOADED',
          `A node issues at most ${rate}, so ${count} more would take too long`,
        );
      }
      const ranges = this.#issue(count, monotonicMs);
      if (ranges && waitMs > 0) await abortable(sleep(waitMs), options?.signal);
      if (ranges) return ranges;
      this.#refuseIfHopeless(count, monotonicMs > deadlineMs);
      if (attempt > 0) await sleep(Math.min(attempt * RETRY_MS, MAX_RETRY_MS));
      await abortable(this.start(), options?.signal);
    }
  }

  /** The heartbeat's part: follows the store's time, and leases more of it when due. */
  async renew(sql: Session, beat: Observation, askedMs: number): Promise<void> {
    this.#time.follow(beat.nowMs, askedMs);
    this.#reportSkew(beat.nowMs);
    if (!this.#wanted || this.#closed || !beat.epoch.isSettled) return;
    await this.#lease.renew(sql, beat, Math.min(beat.nowMs, this.#time.nowMs()));
  }

  isTimeKept(sql: Session): Promise<boolean> {
    return this.#lease.isKept(sql);
  }

  figures(): SnowflakeFigures {
    const nowMs = this.#time.nowMs();
    const latest = this.#generator.latestWindow;
    const positionMs = Math.max(nowMs, this.#generator.timeMs);
    return {
      issued: this.#issued,
      worker: latest?.worker,
      heldMs: Math.max(0, (latest?.toMs ?? 0) - nowMs),
      leadMs: positionMs - nowMs,
      skewMs: this.#time.skewMs(),
      remainingMs: Math.max(0, this.layout.lastMs - positionMs),
    };
  }

  stop(): void {
    this.#closed = true;
  }

  /** Gives back the slot and its unused time. */
  release(): Promise<void> {
    invariant(this.#closed, 'a slot is released only after issuing has stopped');
    return this.#lease.release();
  }

  #issue(count: number, monotonicMs: number): Range[] | undefined {
    const ranges = !this.#closed && this.#generator.take(count, this.#time.at(monotonicMs));
    if (!ranges) return undefined;
    this.#paceMs = this.#paceAfter(count, monotonicMs);
    this.#issued += count;
    return ranges;
  }

  #paceAfter(count: number, monotonicMs: number): number {
    return Math.max(this.#paceMs, monotonicMs) + count / this.layout.perMs;
  }

  #refuseIfHopeless(count: number, late: boolean): void {
    if (this.#closed) throw new SegmintError('SEGMINT_CLOSED', 'A snowflake was drawn after close()');
    const { epochMs, lastMs, perMs } = this.layout;
    const nowMs = this.#time.nowMs();
    // A monotonic clock that leapt is set right by the next heartbeat, so the end is believed only after one.
    const ended = Math.max(nowMs, this.#generator.timeMs) + count / perMs > lastMs && this.#heartbeat.isFresh;
    if (ended) {
      throw new SegmintError(
        'SEGMINT_EXHAUSTED',
        `The snowflake layout's time ends at ${new Date(lastMs).toISOString()}`,
      );
    }
    const obstacle = nowMs < epochMs ? "the layout's epoch is in the future" : this.#lease.obstacle;
    if (late) throw new SegmintError('SEGMINT_UNAVAILABLE', `No snowflake can be issued: ${obstacle}`);
  }

  #reportSkew(storeMs: number): void {
    const skewMs = this.#time.skewMs();
    const skewed = Math.abs(skewMs) > SKEW_WORTH_LOGGING_MS;
    if (skewed && !this.#skewed) {
      const message = `This machine's clock is off by ${skewMs} ms from the store's`;
      this.#log.warn({ event: 'clock-skew', skewMs, storeMs }, message);
    }
    this.#skewed = skewed;
  }
}
