import type { Clock } from '../clock.js';
import { SegmintError } from '../errors.js';
import type { Range } from '../range.js';

const MAX_WAITERS = 100_000;
const WAIT_TIMEOUT_MS = 10_000;

export interface Demand {
  readonly count: number;
  /** Whether fewer will do at the tag's end. */
  readonly partial: boolean;
  /** Whether they must come as one range. */
  readonly unbroken?: boolean | undefined;
}

export interface Waiter extends Demand {
  resolve(ranges: Range[]): void;
  reject(error: unknown): void;
}

/** Callers waiting for a tag's IDs, oldest first. Settling a waiter removes it. */
export class WaitQueue {
  readonly #tag: string;
  readonly #clock: Clock;
  /** When each gives up. One timer serves them all, since every call for an ordered tag waits. */
  readonly #waiters = new Map<Waiter, number>();
  #timer: NodeJS.Timeout | undefined;

  constructor(tag: string, clock: Clock) {
    this.#tag = tag;
    this.#clock = clock;
  }

  get size(): number {
    return this.#waiters.size;
  }

  list(): Waiter[] {
    return [...this.#waiters.keys()];
  }

  has(waiter: Waiter): boolean {
    return this.#waiters.has(waiter);
  }

  wait({ count, partial, unbroken }: Demand, signal: AbortSignal | undefined): Promise<Range[]> {
    if (this.size >= MAX_WAITERS) {
      throw new SegmintError('SEGMINT_OVERLOADED', `${MAX_WAITERS} calls are already waiting for tag "${this.#tag}"`);
    }
    return new Promise((resolve, reject) => {
      const leaving =
        <T>(settle: (outcome: T) => void) =>
        (outcome: T): void => {
          this.#waiters.delete(waiter);
          if (this.size === 0) clearTimeout(this.#timer);
          signal?.removeEventListener('abort', abort);
          settle(outcome);
        };
      const waiter: Waiter = { count, partial, unbroken, resolve: leaving(resolve), reject: leaving(reject) };
      const abort = (): void => waiter.reject(signal?.reason);
      signal?.addEventListener('abort', abort);
      if (this.size === 0) this.#expireIn(WAIT_TIMEOUT_MS);
      this.#waiters.set(waiter, this.#clock.monotonicMs() + WAIT_TIMEOUT_MS);
    });
  }

  #expireIn(delayMs: number): void {
    this.#timer = setTimeout(() => {
      const nowMs = this.#clock.monotonicMs();
      for (const [waiter, dueMs] of this.#waiters) {
        if (dueMs > nowMs) return this.#expireIn(Math.ceil(dueMs - nowMs));
        waiter.reject(
          new SegmintError('SEGMINT_UNAVAILABLE', `No IDs for tag "${this.#tag}" in ${WAIT_TIMEOUT_MS} ms`),
        );
      }
    }, delayMs);
  }
}
