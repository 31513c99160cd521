import { SegmintError } from '../../errors.js';
import { waitLimitMs } from './watchdog.js';

const regrowthMs = 500;

/** Places for transactions and streams: as many as each pool has connections, so holders never wait for one another. */
export class Admission {
  readonly #most: number;
  readonly #waiting = new Set<() => void>();
  #places: number;
  #taken = 0;
  #regrowth: NodeJS.Timeout | undefined;

  constructor(places: number) {
    this.#most = this.#places = places;
  }

  /** Waits for a place, and gives the function that returns it. */
  async enter(): Promise<() => void> {
    if (this.#taken < this.#places) this.#taken++;
    else {
      await new Promise<void>((resolve, reject) => {
        const enter = (): void => (clearTimeout(timer), resolve());
        const timer = setTimeout(() => {
          this.#waiting.delete(enter);
          const message = `No connection for a transaction or stream came free in ${waitLimitMs} ms`;
          reject(new SegmintError('SEGMINT_OVERLOADED', message));
        }, waitLimitMs);
        this.#waiting.add(enter);
      });
    }
    let left = false;
    return () => {
      if (left) return;
      left = true;
      this.#taken--;
      this.#letIn();
    };
  }

  /** For when a full server leaves fewer connections than the pools may have. The places come back one by one. */
  shrinkTo(places: number): void {
    this.#places = Math.min(this.#most, Math.max(1, places));
    clearInterval(this.#regrowth);
    this.#letIn();
    this.#regrowth = setInterval(() => {
      if (this.#places < this.#most) this.#places++;
      else clearInterval(this.#regrowth);
      this.#letIn();
    }, regrowthMs).unref();
  }

  #letIn(): void {
    for (const enter of this.#waiting) {
      if (this.#taken >= this.#places) return;
      this.#waiting.delete(enter);
      this.#taken++;
      enter();
    }
  }
}
