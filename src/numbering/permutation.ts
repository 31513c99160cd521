import { invariant } from '../errors.js';
import { Ff1, type Halves } from './ff1.js';

/** FF1 is defined for 100 strings or more. */
const MIN_BITS = 7;

/**
 * A keyed shuffle of the numbers from `first` to `last`. It runs FF1 on as few bits as hold them, and again on any
 * result that falls outside, which keeps it one to one. Issued IDs depend on every detail, so none may ever change.
 */
export class Permutation {
  readonly first: bigint;
  readonly last: bigint;
  readonly #ff1: Ff1;
  readonly #rightSize: bigint;
  readonly #lastLeft: number;
  readonly #lastRight: number;

  constructor(key: Buffer, first: bigint, last: bigint) {
    const bits = Math.max(MIN_BITS, (last - first).toString(2).length);
    // With the range as the tweak, each day of a daily tag has a shuffle of its own.
    const tweak = Buffer.alloc(16);
    tweak.writeBigUInt64BE(first);
    tweak.writeBigUInt64BE(last, 8);
    this.first = first;
    this.last = last;
    this.#ff1 = new Ff1(key, 2, bits, tweak);
    this.#rightSize = BigInt(this.#ff1.rightSize);
    this.#lastLeft = Number((last - first) / this.#rightSize);
    this.#lastRight = Number((last - first) % this.#rightSize);
  }

  /** What `from` and the numbers after it become: `count` of them. */
  scramble(from: bigint, count: number): BigUint64Array {
    return this.#map(from, count, (halves) => this.#ff1.encrypt(halves));
  }

  unscramble(id: bigint): bigint {
    return this.#map(id, 1, (halves) => this.#ff1.decrypt(halves))[0]!;
  }

  #map(from: bigint, count: number, cipher: (halves: Halves) => void): BigUint64Array {
    // The walk from a number outside the range might never come into it.
    invariant(from >= this.first && from + BigInt(count - 1) <= this.last, 'a scrambled number is within its range');
    const { left, right } = this.#split(from - this.first, count);
    const places = new Uint32Array(count).map((_, index) => index);
    const results = new BigUint64Array(count);
    for (let pending = count; pending > 0;) {
      cipher({ left: left.subarray(0, pending), right: right.subarray(0, pending) });
      let outside = 0;
      for (let index = 0; index < pending; index++) {
        const [high, low, place] = [left[index]!, right[index]!, places[index]!];
        if (high < this.#lastLeft || (high === this.#lastLeft && low <= this.#lastRight)) {
          results[place] = this.first + BigInt(high) * this.#rightSize + BigInt(low);
          continue;
        }
        left[outside] = high;
        right[outside] = low;
        places[outside++] = place;
      }
      pending = outside;
    }
    return results;
  }

  #split(offset: bigint, count: number): Halves {
    const { rightSize } = this.#ff1;
    const [high, low] = [Number(offset / this.#rightSize), Number(offset % this.#rightSize)];
    const halves = { left: new Uint32Array(count), right: new Uint32Array(count) };
    for (let index = 0; index < count; index++) {
      const carry = Math.floor((low + index) / rightSize);
      halves.left[index] = high + carry;
      halves.right[index] = low + index - carry * rightSize;
    }
    return halves;
  }
}
