import { SegmintError } from '../errors.js';
import type { CallOptions, Sequence } from '../ids.js';
import { checkCount, MAX_IDS_PER_CALL } from '../limits.js';
import type { Numbering } from '../numbering/numbering.js';
import { listIds, type Range } from '../range.js';
import type { LeasedSequence } from '../segment/leased-sequence.js';
import type { Demand } from '../segment/wait-queue.js';

/** Scrambled at once, and ahead of use, since one ID alone costs as much as a hundred in a batch. */
const WINDOW = 512;
/** About a millisecond of work. A call for more lets others run in between. */
const MAX_IDS_PER_TURN = 2048;

/** A scrambled tag's IDs, made from the counters that a plain sequence leases. Each ID is a range of its own. */
export class ScrambledSequence implements Sequence {
  readonly scrambled = true;
  readonly #counters: LeasedSequence;
  readonly #numbering: Numbering;
  #windowStart = 0n;
  #window: BigUint64Array = new BigUint64Array();
  #floor = 0n;
  /** Large calls take turns, so that only one of them is half made at a time. */
  #lastLargeCall: Promise<unknown> = Promise.resolve();

  constructor(counters: LeasedSequence, numbering: Numbering) {
    this.#counters = counters;
    this.#numbering = numbering;
  }

  tryNext(): bigint | undefined {
    const counter = this.#counters.tryNext();
    return counter === undefined ? undefined : this.#scrambleOne(counter);
  }

  tryNextNumber(): number | undefined {
    const id = this.tryNext();
    if (id === undefined || id <= Number.MAX_SAFE_INTEGER) return id === undefined ? id : Number(id);
    throw new SegmintError('SEGMINT_EXHAUSTED', `ID ${id} is past 2^53, where numbers round. Use tryNext()`);
  }

  tryTake(count: number): Range[] | undefined {
    const counters = count <= MAX_IDS_PER_TURN ? this.#counters.tryTake(count) : undefined;
    return counters && listIds(counters).map((counter) => this.#toRange(counter));
  }

  /** Its blocks are of counters, which are not for display. */
  peek(): Range[] {
    return [];
  }

  async next(options?: CallOptions): Promise<bigint> {
    return this.#scrambleOne(await this.#counters.next(options));
  }

  async nextMany(count: number, options?: CallOptions): Promise<bigint[]> {
    const ranges = await this.take({ count: checkCount(count, MAX_IDS_PER_CALL), partial: false }, options);
    return ranges.map(({ first }) => first);
  }

  async take(demand: Demand, options?: CallOptions): Promise<Range[]> {
    if (demand.unbroken && demand.count > 1) {
      throw new SegmintError(
        'SEGMINT_CONFLICT',
        `Tag "${this.#numbering.tag}" is scrambled, so its IDs can't be consecutive`,
      );
    }
    const counters = await this.#counters.take(demand, options);
    if (demand.count <= MAX_IDS_PER_TURN) return this.#scrambleMany(counters);
    const ranges = this.#lastLargeCall.then(() => this.#scrambleMany(counters));
    this.#lastLargeCall = ranges.then(
      () => {},
      () => {},
    );
    return ranges;
  }

  /** Any ID of the range may come next, so skipping those below the floor could use up the tag. They fail instead. */
  dropBelow(floor: bigint): void {
    if (floor > this.#floor) this.#floor = floor;
  }

  async #scrambleMany(counters: readonly Range[]): Promise<Range[]> {
    const ranges: Range[] = [];
    for (const { first, count } of counters) {
      for (let step = 0; step < count; step++) {
        if (ranges.length > 0 && ranges.length % MAX_IDS_PER_TURN === 0)
          await new Promise((resolve) => setImmediate(resolve));
        ranges.push(this.#toRange(first + BigInt(step)));
      }
    }
    return ranges;
  }

  #toRange(counter: bigint): Range {
    return { first: this.#scrambleOne(counter), count: 1, increment: 1 };
  }

  #scrambleOne(counter: bigint): bigint {
    const id = this.#window[Number(counter - this.#windowStart)];
    if (id === undefined) {
      const permutation = this.#numbering.permutationOf(counter);
      this.#window = permutation.scramble(counter, Math.min(WINDOW, Number(permutation.last - counter) + 1));
      this.#windowStart = counter;
      return this.#scrambleOne(counter);
    }
    if (id >= this.#floor) return id;
    throw new SegmintError(
      'SEGMINT_CONFLICT',
      `Tag "${this.#numbering.tag}" is scrambled, so its IDs can't be kept from ${this.#floor} on`,
    );
  }
}
