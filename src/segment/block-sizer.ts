import { MAX_BLOCK, MIN_BLOCK } from '../limits.js';

const HOLD_MS = 600_000;
/** Keeps a counter's movement in step with real use, so that a short burst can't outrun the rewind guard's skip. */
const MAX_GROWTH = 4;

/** Sizes each block to last ten minutes, at the rate seen since the block before it arrived. */
export class BlockSizer {
  #lastBlock = 0;
  #heldThen = 0;
  #arrivedMs = 0;

  /** Loading at half a block keeps from five to fifteen minutes in hand. */
  get lowWater(): number {
    return Math.ceil((this.#lastBlock || MIN_BLOCK) / 2);
  }

  noteBlock(count: number, held: number, nowMs: number): void {
    this.#lastBlock = count;
    this.#heldThen = held;
    this.#arrivedMs = nowMs;
  }

  /** IDs that were dropped are no sign of demand. Counted as such, each advance would make the next block larger. */
  noteDiscard(count: number): void {
    this.#heldThen -= count;
  }

  perSecond(held: number, nowMs: number): number {
    return ((this.#heldThen - held) * 1000) / Math.max(nowMs - this.#arrivedMs, 1);
  }

  /** Zero before the first block, which leaves its size to the source. */
  nextBlock(held: number, nowMs: number): number {
    if (this.#lastBlock === 0) return 0;
    const forTenMinutes = Math.ceil((this.perSecond(held, nowMs) * HOLD_MS) / 1000);
    return Math.max(MIN_BLOCK, Math.min(forTenMinutes, this.#lastBlock * MAX_GROWTH, MAX_BLOCK));
  }
}
