import { invariant } from '../../../errors.js';
import { lengthOfCells, textsOf } from '../../../mysql/protocol/rows.js';
import type { Comparable, Order } from '../../../mysql/values/codec.js';
import { codecOf } from '../../../mysql/values/index.js';
import type { MergeRead } from '../../plan/select/read-plan.js';

/** A text row of the statement's own columns, with the values that place it. */
export interface KeyedRow {
  readonly row: Buffer;
  readonly keys: readonly (Comparable | null)[];
}

/** Orders rows by the keys at their end. NULL comes first, as in MySQL. */
export class MergeKeys {
  readonly #width: number;
  readonly #keys: { readonly at: number; readonly sign: number; readonly order: Order }[];

  constructor({ keys, width }: MergeRead) {
    this.#width = width;
    this.#keys = keys.map(({ type, descending }, at) => {
      const { order } = codecOf(type);
      invariant(order, 'a merge has keys that Node can order');
      return { at, sign: descending ? -1 : 1, order };
    });
  }

  parse(sent: Buffer): KeyedRow {
    const ownBytes = lengthOfCells(sent, this.#width);
    const texts = textsOf(sent, ownBytes);
    const keys = this.#keys.map(({ at, order }) => {
      const text = texts[at] ?? null;
      return text === null ? null : order.parse(text);
    });
    return { row: sent.subarray(0, ownBytes), keys };
  }

  compare(a: KeyedRow, b: KeyedRow): number {
    for (const { at, sign } of this.#keys) {
      const x = a.keys[at] ?? null;
      const y = b.keys[at] ?? null;
      const order = x === null || y === null ? Number(y === null) - Number(x === null) : x < y ? -1 : x > y ? 1 : 0;
      if (order !== 0) return sign * order;
    }
    return 0;
  }
}
