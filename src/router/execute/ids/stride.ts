/** Until then the next generated ID directly follows a supplied one, as with AUTO_INCREMENT. */
const exactMoves = 16;

/** Lets a long run of supplied IDs move the marks ever more seldom, by going further than the ID at hand. */
export class Stride {
  #moves = 0;
  #start = 0n;

  /** How far to go beyond `reach`: an eighth of the way that the run has come, and a small share of what is left. */
  beyond(reach: bigint, max: bigint): bigint {
    if (this.#moves++ === 0) this.#start = reach;
    if (this.#moves <= exactMoves || reach <= this.#start || reach >= max) return 0n;
    const [stride, most] = [(reach - this.#start) / 8n, (max - reach) / 64n];
    return stride < most ? stride : most;
  }

  end(): void {
    this.#moves = 0;
  }
}
