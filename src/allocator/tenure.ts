import type { Clock } from '../clock.js';
import { PAUSE_MS, SILENT_AFTER_MS, TENURE_MS } from '../store/core/timing.js';

const TICK_MS = 250;

export interface Moment {
  readonly monotonicMs: number;
  readonly wallMs: number;
}

/**
 * A node's right to issue from the blocks that it holds. An advance stops waiting for a node that has long been silent,
 * so the node stops by itself before then. It goes by both clocks: the monotonic one stands still while a machine is
 * suspended, and the other can be set back.
 */
export class Tenure {
  readonly #clock: Clock;
  readonly #ticker: NodeJS.Timeout;
  #renewed: Moment;
  #untilWallMs = -Infinity;
  #hasBegun = false;
  #ticked: Moment;
  #pausedMs = -Infinity;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#renewed = this.#ticked = this.now();
    this.#ticker = setInterval(() => this.#tick(), TICK_MS).unref();
  }

  /** Asked for every ID, since a process can be stopped between any two. So it reads only one clock. */
  holds(): boolean {
    return this.#clock.wallMs() < this.#untilWallMs;
  }

  now(): Moment {
    return { monotonicMs: this.#clock.monotonicMs(), wallMs: this.#clock.wallMs() };
  }

  /** Whether the node has been silent for so long that an advance may have gone on without it. */
  get hasLapsed(): boolean {
    return this.#hasBegun && elapsedMs(this.#renewed, this.now()) >= TENURE_MS;
  }

  get isSilent(): boolean {
    return this.#hasBegun && elapsedMs(this.#renewed, this.now()) >= SILENT_AFTER_MS;
  }

  /** After a heartbeat that began at `asked`. One that ends a lapse may have read the floors too early, so it takes two. */
  renew(asked: Moment): void {
    this.#untilWallMs = this.hasLapsed ? -Infinity : asked.wallMs + TENURE_MS;
    this.#renewed = asked;
    this.#hasBegun = true;
  }

  /** Whether the process has been running all along since this monotonic time. */
  isAwakeSince(monotonicMs: number): boolean {
    this.#tick();
    return this.#pausedMs <= monotonicMs;
  }

  stop(): void {
    clearInterval(this.#ticker);
  }

  #tick(): void {
    const now = this.now();
    if (elapsedMs(this.#ticked, now) > PAUSE_MS) this.#pausedMs = now.monotonicMs;
    if (elapsedMs(this.#renewed, now) >= TENURE_MS) this.#untilWallMs = -Infinity;
    this.#ticked = now;
  }
}

function elapsedMs(from: Moment, to: Moment): number {
  return Math.max(to.monotonicMs - from.monotonicMs, to.wallMs - from.wallMs);
}
