import { SegmintError } from '../../errors.js';
import type { Link } from './link.js';

export const waitLimitMs = 30_000;
const intervalMs = 2000;

type Reject = (error: Error) => void;

/** Bounds the waits on one source with a single timer, since one for each would slow every statement. */
export class Watchdog {
  /** The connections in use. */
  readonly links = new Set<Link>();
  readonly #source: string;
  readonly #answers: () => Promise<boolean>;
  /** Those who wait for a connection, each with the tick when it began. */
  readonly #waiting = new Map<Reject, number>();
  readonly #timer = setInterval(() => this.#tick(), intervalMs).unref();
  #ticks = 0;
  #asking = false;

  /** `answers` asks the server anything, on another connection. */
  constructor(source: string, answers: () => Promise<boolean>) {
    this.#source = source;
    this.#answers = answers;
  }

  beginWait(reject: Reject): void {
    this.#waiting.set(reject, this.#ticks);
  }

  /** False if the wait has already failed. */
  endWait(reject: Reject): boolean {
    return this.#waiting.delete(reject);
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  #tick(): void {
    this.#ticks++;
    for (const [reject, tick] of this.#waiting) {
      if ((this.#ticks - tick) * intervalMs <= waitLimitMs) break;
      this.#waiting.delete(reject);
      reject(
        new SegmintError(
          'SEGMINT_OVERLOADED',
          `No connection to source ${this.#source} came free in ${waitLimitMs} ms`,
        ),
      );
    }
    for (const { pooled } of this.links) if (pooled.pool.needsPings) pooled.connection.pingIfIdle();
    if (!this.#asking) void this.#failIfSilent();
  }

  /** A slow statement may take as long as it needs, but not on a server that answers nothing at all. */
  async #failIfSilent(): Promise<void> {
    const slowBeforeMs = performance.now() - intervalMs;
    const slow = (): Link[] => [...this.links].filter(({ busySinceMs = Infinity }) => busySinceMs < slowBeforeMs);
    if (slow().length === 0) return;
    this.#asking = true;
    // Asked twice, since a pause of this process looks like silence too.
    if (!(await this.#answers()) && !(await this.#answers())) {
      for (const link of slow()) link.destroy(new Error('it has stopped answering'));
    }
    this.#asking = false;
  }
}
