/** So many transactions, within so long, must have kept to one source. */
const proof = { count: 100, withinMs: 10_000 };

/**
 * What the transactions that begin their reading with one statement go on to do. A snapshot can't be opened in the past,
 * so a transaction opens one on every source at its first read. That is spared where it is both costly and needless: for
 * frequent transactions that have never read a second source. The first that does must start again.
 */
export class Habit {
  hasCrossed = false;
  #count = 0;
  #sinceMs = 0;
  #underWay = 0;

  /** A program that runs one transaction at a time meets no deadlock on one server, and may not be ready to start again. */
  get keepsToOneSource(): boolean {
    return !this.hasCrossed && this.#count >= proof.count && this.#underWay > 1;
  }

  noteStart(): void {
    this.#underWay++;
  }

  noteEnd(): void {
    this.#underWay--;
    if (this.#count >= proof.count) return;
    const nowMs = performance.now();
    if (nowMs - this.#sinceMs > proof.withinMs) [this.#count, this.#sinceMs] = [0, nowMs];
    this.#count++;
  }
}
