const FIRST_WAIT_MS = 1000;
const REMEMBERED = 16;

/**
 * Going back to a server that was left costs a skip like any other change. So that an address that flaps between two
 * servers can't burn the range, each such return must wait twice as long as the one before.
 */
export class FlapDamper {
  #visited: string[] = [];
  #returns = 0;
  #nextReturnMs = -Infinity;

  hasVisited(incarnation: string): boolean {
    return this.#visited.includes(incarnation);
  }

  /** Throws if it is too soon to go back to this incarnation. */
  visit(incarnation: string, monotonicMs: number): void {
    if (incarnation === this.#visited.at(-1)) return;
    if (!this.hasVisited(incarnation)) this.calm();
    else if (monotonicMs < this.#nextReturnMs)
      throw new Error('its address keeps switching between servers that all take writes');
    else this.#nextReturnMs = monotonicMs + FIRST_WAIT_MS * 2 ** this.#returns++;
    this.#visited = [...this.#visited.slice(1 - REMEMBERED), incarnation];
  }

  /** Servers that hold the same commits may be switched between freely. */
  calm(): void {
    this.#returns = 0;
    this.#nextReturnMs = -Infinity;
  }
}
