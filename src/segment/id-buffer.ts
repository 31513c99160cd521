import { SegmintError } from '../errors.js';
import { countIds, joinAdjacent, type Range, skipIds } from '../range.js';

const MAX_SAFE = BigInt(Number.MAX_SAFE_INTEGER);

/** The double buffer: the block being served, and what is queued behind it. */
export class IdBuffer {
  // The current block is spread over plain fields, with a small integer offset, for the sake of the hot path.
  #first = 0n;
  #firstNumber = 0;
  #increment = 1;
  #offset = 0;
  #end = 0;
  /** The hot paths run up to these offsets; whatever needs a decision lies beyond them. */
  #stop = 0;
  #numberStop = 0;

  /** The next block is last, since taking from the front of a long array moves all the rest. */
  #queued: Range[] = [];
  #queuedCount = 0;
  #lowWater = 0;
  readonly #onLow: () => void;

  constructor(onLow: () => void) {
    this.#onLow = onLow;
  }

  get held(): number {
    return (this.#end - this.#offset) / this.#increment + this.#queuedCount;
  }

  get isLow(): boolean {
    return this.held < this.#lowWater;
  }

  tryNext(): bigint | undefined {
    const offset = this.#offset;
    if (offset >= this.#stop) return this.take(1)?.[0]!.first;
    this.#offset = offset + this.#increment;
    return this.#first + BigInt(offset);
  }

  tryNextNumber(): number | undefined {
    const offset = this.#offset;
    if (offset >= this.#numberStop) return this.#takeNumber();
    this.#offset = offset + this.#increment;
    return this.#firstNumber + offset;
  }

  /** All of `count`, or nothing. */
  take(count: number): Range[] | undefined {
    if (count > this.held) return undefined;
    const ranges: Range[] = [];
    for (let left = count; left > 0;) {
      const range = this.#takeFromBlock(left);
      ranges.push(range);
      left -= range.count;
    }
    this.#placeStops();
    if (this.isLow) this.#onLow();
    return ranges;
  }

  /** Discards what lies before the first `count` IDs with no gap among them. False if there are none. */
  seekRun(count: number): boolean {
    if (count * this.#increment <= this.#end - this.#offset) return true;
    const runs = joinAdjacent(this.clear());
    const found = runs.findIndex((run) => run.count >= count);
    this.add(runs.slice(Math.max(0, found)), this.#lowWater);
    return found >= 0;
  }

  /** The blocks held, without taking them. */
  peek(): Range[] {
    const ranges = this.clear();
    this.add(ranges, this.#lowWater);
    return ranges;
  }

  add(ranges: readonly Range[], lowWater: number): void {
    this.#queued = [...ranges].reverse().concat(this.#queued);
    this.#queuedCount += countIds(ranges);
    this.#lowWater = lowWater;
    this.#placeStops();
  }

  dropBelow(floor: bigint): void {
    if (floor <= 0n) return;
    const kept = this.clear().flatMap((range) => {
      const increment = BigInt(range.increment);
      const below = floor > range.first ? Number((floor - range.first + increment - 1n) / increment) : 0;
      return below < range.count ? [skipIds(range, below)] : [];
    });
    this.add(kept, this.#lowWater);
  }

  /** Empties the buffer, and returns what it held. */
  clear(): Range[] {
    const ranges: Range[] = [];
    while (this.held > 0) ranges.push(this.#takeFromBlock(Infinity));
    this.#placeStops();
    return ranges;
  }

  #takeFromBlock(most: number): Range {
    if (this.#offset === this.#end) this.#openNextBlock();
    const increment = this.#increment;
    const count = Math.min(most, (this.#end - this.#offset) / increment);
    const first = this.#first + BigInt(this.#offset);
    this.#offset += count * increment;
    return { first, count, increment };
  }

  #openNextBlock(): void {
    const { first, count, increment } = this.#queued.pop()!;
    this.#queuedCount -= count;
    this.#first = first;
    this.#firstNumber = Number(first);
    this.#increment = increment;
    this.#offset = 0;
    this.#end = count * increment;
  }

  #takeNumber(): number | undefined {
    const next = this.#offset < this.#end ? this.#first + BigInt(this.#offset) : this.#queued.at(-1)?.first;
    if (next === undefined) return undefined;
    if (next > MAX_SAFE) {
      throw new SegmintError('SEGMINT_EXHAUSTED', `ID ${next} is past 2^53, where numbers round. Use tryNext()`);
    }
    this.take(1);
    return Number(next);
  }

  #placeStops(): void {
    const untilLow = this.isLow ? Infinity : this.held - this.#lowWater;
    this.#stop = Math.min(this.#end, this.#offset + untilLow * this.#increment);
    this.#numberStop = Math.max(0, Math.min(this.#stop, Number.MAX_SAFE_INTEGER - this.#firstNumber));
  }
}
