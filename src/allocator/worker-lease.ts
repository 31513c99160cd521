import { SegmintError } from '../errors.js';
import { needsWindow, nextWindow, type Standing } from '../snowflake/next-window.js';
import type { SnowflakeGenerator } from '../snowflake/snowflake-generator.js';
import type { SnowflakeLayout } from '../snowflake/snowflake-layout.js';
import type { Session } from '../store/dialects/dialect.js';
import type { Observation } from '../store/epochs/epoch.js';
import type { Store } from '../store/store.js';

/** This node's worker slot. It leases the slot's time from the store, and grants it to the generator. */
export class WorkerLease {
  /** Why the generator has no time, should it run out. */
  obstacle = 'the worker slot has no time leased';
  readonly #store: Store;
  readonly #nodeId: string;
  readonly #generator: SnowflakeGenerator;
  readonly #layout: SnowflakeLayout;
  readonly #range: { lowest: number; highest: number };
  #storedLayout: string | undefined;
  #isReleased = false;

  constructor(store: Store, nodeId: string, generator: SnowflakeGenerator, workers: string | undefined) {
    this.#store = store;
    this.#nodeId = nodeId;
    this.#generator = generator;
    this.#layout = generator.layout;
    this.#range = generator.layout.workerRange(workers);
    this.#storedLayout = store.record.opened.snowflakeLayout;
    this.checkLayout();
  }

  checkLayout(): void {
    const stored = this.#storedLayout;
    if (stored === undefined || stored === String(this.#layout)) return;
    const message = `The store's snowflake layout is ${stored}, and IDs of the layout ${this.#layout} could collide with its own`;
    throw new SegmintError('SEGMINT_BAD_CONFIG', message);
  }

  /** Leases more time if that is due, on another slot if this node's was taken. */
  async renew(sql: Session, beat: Observation, nowMs: number): Promise<void> {
    const { record, workers, telemetry } = this.#store;
    const { latestWindow: latest, timeMs: usedMs } = this.#generator;
    const standing: Standing = { nowMs, doubtedMs: beat.epoch.doubtedMs, latest, usedMs };
    if (!needsWindow(standing)) return;
    this.#storedLayout = beat.snowflakeLayout ?? (await record.settleSnowflakeLayout(sql, String(this.#layout)));
    if (this.#storedLayout !== String(this.#layout)) return;

    const slot = await workers.choose(sql, this.#nodeId, this.#range, nowMs);
    if (!slot) {
      this.obstacle = `workers ${this.#range.lowest}-${this.#range.highest} are all held`;
      return;
    }
    this.obstacle = "the worker's time is too far ahead of this node's clock";
    const window = nextWindow(this.#layout, slot.worker, slot.ceilingMs ?? 0, standing);
    if (window.toMs < window.fromMs) return;
    await workers.raise(sql, slot, this.#nodeId, window.toMs, beat);
    this.#generator.grant(window, nowMs);
    if (window.worker === latest?.worker) return;
    telemetry.log.info({ event: 'worker', worker: window.worker }, `Holding snowflake worker ${window.worker}`);
  }

  /** Whether the store still knows of the time that this node last leased. */
  async isKept(sql: Session): Promise<boolean> {
    const latest = this.#generator.latestWindow;
    if (!latest || this.#isReleased) return true;
    return (await this.#store.workers.ceilingOf(sql, latest.worker)) >= latest.toMs;
  }

  /** Gives back the slot and its unused time. The generator must not be drawn from again. */
  async release(): Promise<void> {
    const { latestWindow: latest, timeMs: usedMs } = this.#generator;
    if (!latest) return;
    this.#isReleased = true;
    const slot = { worker: latest.worker, holder: this.#nodeId, ceilingMs: latest.toMs };
    await this.#store.workers.release(slot, Math.max(usedMs, latest.fromMs - 1));
  }
}
