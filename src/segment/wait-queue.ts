import { Chain, type Link } from '../chain.js';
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
  /** When it gives up. One timer serves them all, since every call for an ordered tag waits. */
  readonly dueMs: number;
  readonly resolve: (ranges: Range[]) => void;
  readonly reject: (error: unknown) => void;
  stopListening: (() => void) | undefined;
  /** Undefined once it has left. */
  link: Link<Waiter> | undefined;
}

/** Callers waiting for a tag's IDs, oldest first. A waiter leaves by `serve` or `refuse`. */
export class WaitQueue {
  readonly #tag: string;
  readonly #clock: Clock;
  readonly #waiters = new Chain<Waiter>();
  #timer: NodeJS.Timeout | undefined;

  constructor(tag: string, clock: Clock) {
    this.#tag = tag;
    this.#clock = clock;
  }

  get size(): number {
    return this.#waiters.size;
  }

  list(): Waiter[] {
    return this.#waiters.oldestFirst();
  }

  has(waiter: Waiter): boolean {
    return waiter.link !== undefined;
  }

  wait({ count, partial, unbroken }: Demand, signal: AbortSignal | undefined): Promise<Range[]> {
    if (this.size >= MAX_WAITERS) {
      throw new SegmintError('SEGMINT_OVERLOADED', `${MAX_WAITERS} calls are already waiting for tag "${this.#tag}"`);
    }
    return new Promise((resolve, reject) => {
      const dueMs = this.#clock.monotonicMs() + WAIT_TIMEOUT_MS;
      const waiter: Waiter = {
        count,
        partial,
        unbroken,
        dueMs,
        resolve,
        reject,
        stopListening: undefined,
        link: undefined,
      };
      if (signal) this.#listen(waiter, signal);
      if (this.size === 0) this.#expireIn(WAIT_TIMEOUT_MS);
      waiter.link = this.#waiters.add(waiter);
    });
  }

  serve(waiter: Waiter, ranges: Range[]): void {
    this.#remove(waiter);
    waiter.resolve(ranges);
  }

  refuse(waiter: Waiter, error: unknown): void {
    this.#remove(waiter);
    waiter.reject(error);
  }

  #listen(waiter: Waiter, signal: AbortSignal): void {
    const abort = (): void => this.refuse(waiter, signal.reason);
    signal.addEventListener('abort', abort);
    waiter.stopListening = () => signal.removeEventListener('abort', abort);
  }

  #remove(waiter: Waiter): void {
    if (waiter.link) this.#waiters.remove(waiter.link);
    waiter.link = undefined;
    if (this.size === 0) clearTimeout(this.#timer);
    waiter.stopListening?.();
  }

  #expireIn(delayMs: number): void {
    this.#timer = setTimeout(() => {
      const nowMs = this.#clock.monotonicMs();
      for (const waiter of this.list()) {
        if (waiter.dueMs > nowMs) return this.#expireIn(Math.ceil(waiter.dueMs - nowMs));
        this.refuse(
          waiter,
          new SegmintError('SEGMINT_UNAVAILABLE', `No IDs for tag "${this.#tag}" in ${WAIT_TIMEOUT_MS} ms`),
        );
      }
    }, delayMs);
  }
}
