import { invariant } from '../../../errors.js';
import type { Comparable, Order } from '../../../mysql/values/codec.js';
import { codecOf } from '../../../mysql/values/index.js';
import type { MergeRead } from '../../plan/select/read-plan.js';

/** Orders rows by the keys at their end. NULL comes first, as in MySQL. */
export class MergeKeys {
  readonly #keys: { readonly at: number; readonly sign: number; readonly order: Order }[];

  constructor({ keys, width }: MergeRead) {
    this.#keys = keys.map(({ type, descending }, index) => {
      const { order } = codecOf(type);
      invariant(order, 'a merge has keys that Node can order');
      return { at: width + index, sign: descending ? -1 : 1, order };
    });
  }

  /** Turns the keys' texts, in place, into what `compare` takes. */
  parse(rows: readonly unknown[][]): void {
    for (const { at, order } of this.#keys)
      for (const row of rows) if (row[at] !== null) row[at] = order.parse(String(row[at]));
  }

  compare(a: unknown[], b: unknown[]): number {
    for (const { at, sign } of this.#keys) {
      const x = a[at] as Comparable | null;
      const y = b[at] as Comparable | null;
      const order = x === null || y === null ? Number(y === null) - Number(x === null) : x < y ? -1 : x > y ? 1 : 0;
      if (order !== 0) return sign * order;
    }
    return 0;
  }
}
