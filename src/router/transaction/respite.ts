import { sleep } from '../../waiting.js';

/** A shorter wait was not for commits. */
const leastWaitMs = 0.1;
/** It begins only among readers that follow one another this closely. */
const followMs = 4;
/** It ends when no reader has come for this long, and takes none in after the most. */
const lullMs = 2;
const mostMs = 10;

/**
 * Holding commits up takes longer than a quick read does. So among many such reads, one that has waited for that keeps
 * them held a little longer, and those that follow need not wait again.
 */
export class Respite {
  readonly #uses: Promise<unknown>[] = [];
  #endsAtMs = 0;
  #lastReadAtMs = -Infinity;

  get isOn(): boolean {
    return performance.now() < this.#endsAtMs;
  }

  /** For a quick reader that holds the commits up. Ends when all who have used it have their snapshots. */
  async offer(askedAtMs: number, waitedMs: number): Promise<void> {
    const isWorthIt = waitedMs >= leastWaitMs && askedAtMs - this.#lastReadAtMs < followMs;
    this.#lastReadAtMs = performance.now();
    if (!isWorthIt || this.isOn) return;
    this.#endsAtMs = performance.now() + mostMs;
    do {
      await Promise.allSettled(this.#uses.splice(0));
      if (this.#uses.length === 0 && this.isOn) await sleep(lullMs);
    } while (this.#uses.length > 0);
    this.#endsAtMs = 0;
  }

  use<T>(look: () => Promise<T>): Promise<T> {
    const looking = look();
    this.#uses.push(looking);
    return looking.finally(() => (this.#lastReadAtMs = performance.now()));
  }
}
