import type { Clock } from '../clock.js';

/** A moment on both clocks. The monotonic one stands still while a machine is suspended, and the other can be set back. */
export interface Moment {
  readonly monotonicMs: number;
  readonly wallMs: number;
}

/** When a daily tag's held IDs stop being today's. It goes by elapsed time, so this machine's date doesn't matter. */
export class DayEnd {
  /** As yyyymmdd. */
  readonly day: number;
  readonly #clock: Clock;
  readonly #end: Moment;

  constructor(day: number, asked: Moment, afterMs: number, clock: Clock) {
    this.day = day;
    this.#clock = clock;
    this.#end = { monotonicMs: asked.monotonicMs + afterMs, wallMs: asked.wallMs + afterMs };
  }

  get leftMs(): number {
    return Math.min(this.#end.monotonicMs - this.#clock.monotonicMs(), this.#end.wallMs - this.#clock.wallMs());
  }
}
