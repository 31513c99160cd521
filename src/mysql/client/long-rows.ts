/** Shorter rows never wait. */
const longBytes = 2 ** 18;

/** A row's place among those that are arriving. */
export interface Turn {
  readonly bytes: number;
  readonly begin: () => void;
  hasBegun: boolean;
}

/**
 * A row is of no use until it is whole, so nothing that takes rows can hold back a long one. Once limited, this lets only
 * so many bytes of them arrive at a time, on all of the process's connections.
 */
class LongRows {
  /** Also the length of the longest row. */
  maxBytes = Infinity;
  /** Called when one has arrived. Joining its parts leaves garbage of several times its length. */
  onArrival: (() => void) | undefined;
  readonly #turns = new Set<Turn>();

  /** Undefined for a row that needs no turn. `begin` is called when its turn has come, which may be at once. */
  queue(promisedBytes: number, begin: () => void): Turn | undefined {
    if (promisedBytes < longBytes || this.maxBytes === Infinity) return undefined;
    const turn = { bytes: Math.min(promisedBytes, this.maxBytes), begin, hasBegun: false };
    this.#turns.add(turn);
    this.#letIn();
    return turn;
  }

  end(turn: Turn): void {
    this.#turns.delete(turn);
    this.onArrival?.();
    this.#letIn();
  }

  #letIn(): void {
    let bytes = 0;
    for (const turn of this.#turns) {
      if ((bytes += turn.bytes) > this.maxBytes) return;
      if (turn.hasBegun) continue;
      turn.hasBegun = true;
      turn.begin();
    }
  }
}

export const longRows = new LongRows();
