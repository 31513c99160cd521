/** Of the event loop: one to send the last batch its answers, one to read the next calls, and two for stragglers. */
const MAX_GATHERING_TURNS = 4;
/** About what it takes to answer a few dozen callers and read their next calls. */
const QUICK_LEASE_MS = 2;
/** Callers whose answers are on their way are not in the queue, so its length is remembered for some leases. */
const FADE_PER_LEASE = 0.98;

/**
 * Chooses when an ordered tag's next lease starts. Callers just served tend to call again. While leases are slow it
 * waits for them all, so that they share a round trip. While leases are quick it waits for half, so that one half is
 * answered during the other's lease.
 */
export class BatchStarter {
  readonly #waiters: { readonly size: number };
  #pending: (() => void) | undefined;
  #enough = 0;
  #callers = 0;
  #lastTookMs = Infinity;

  constructor(waiters: { readonly size: number }) {
    this.#waiters = waiters;
  }

  /** Call it when a lease has come, before it serves anyone. */
  noteLease(tookMs: number): void {
    this.#callers = Math.max(this.#waiters.size, this.#callers * FADE_PER_LEASE);
    // One slow lease says little, since some also check the store.
    const isQuick = Math.min(tookMs, this.#lastTookMs) < QUICK_LEASE_MS;
    this.#enough = isQuick ? this.#callers / 2 : this.#callers;
    this.#lastTookMs = tookMs;
  }

  /** Calls `start` once enough callers wait, or a turn of the event loop brings no more. */
  schedule(start: () => void): void {
    this.#pending = start;
    this.#watch(start, 1, 0);
    this.noteCaller();
  }

  noteCaller(): void {
    const start = this.#pending;
    if (!start || this.#enough < 2 || this.#waiters.size < this.#enough) return;
    this.#pending = undefined;
    // Callers in this process come back in one run of microtasks, and a tick follows them all.
    process.nextTick(start);
  }

  #watch(start: () => void, turn: number, waitingBefore: number): void {
    setImmediate(() => {
      if (this.#pending !== start) return;
      const waiting = this.#waiters.size;
      const areMoreComing = waiting > waitingBefore && waiting < this.#enough;
      if (areMoreComing && turn < MAX_GATHERING_TURNS) return this.#watch(start, turn + 1, waiting);
      this.#pending = undefined;
      start();
    });
  }
}
