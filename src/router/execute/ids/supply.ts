import { hasCode, invariant, SegmintError } from '../../../errors.js';
import type { Ids, Sequence, TagState } from '../../../ids.js';
import { MAX_ID, MAX_IDS_PER_CALL } from '../../../limits.js';
import { lowestIdOf } from '../../../lowest-id.js';

/** What decides how a supplied ID is kept apart from generated ones. */
export interface Outlook {
  /** Whether the supply can be moved past an ID. That would use up a daily tag's day, or a scrambled tag's range. */
  readonly movable: boolean;
  /** Nothing lower will be leased from now on. */
  readonly lowest: bigint;
  /** The last ID. Only a movable supply's can be raised. */
  readonly max: bigint;
}

/** Where one table's generated IDs come from. */
export interface Supply {
  /** At most `MAX_IDS_PER_CALL`. */
  draw(count: number): bigint[] | Promise<bigint[]>;
  outlook(): Promise<Outlook>;
  /** Gives no ID below `floor` from now on, if it is movable. */
  pass(floor: bigint): Promise<void>;
}

export function snowflakeSupply(ids: Ids): Supply {
  return {
    draw: (count) => ids.nextSnowflakes(count),
    outlook: async () => ({ movable: false, lowest: await ids.nextSnowflake(), max: MAX_ID }),
    pass: async () => {},
  };
}

export async function stateOf(ids: Ids, tag: string): Promise<TagState> {
  return (await ids.getTag?.(tag)) ?? { start: 0n, max: MAX_ID, counter: await ids.counter(tag) };
}

export class TagSupply implements Supply {
  readonly #ids: Ids;
  readonly #tag: string;
  #sequence: Sequence | undefined;
  #floor: bigint;
  /** A scrambled tag's, which never changes. */
  #lasting: Outlook | undefined;
  #passing: Promise<unknown> = Promise.resolve();

  /** The tag is already past `floor`, but blocks that were leased earlier may not be. */
  constructor(ids: Ids, tag: string, floor: bigint) {
    this.#ids = ids;
    this.#tag = tag;
    this.#floor = floor;
  }

  draw(count: number): bigint[] | Promise<bigint[]> {
    const id = count === 1 ? this.#sequence?.tryNext() : undefined;
    return id === undefined ? this.#drawMany(count) : [id];
  }

  async outlook(): Promise<Outlook> {
    if (this.#lasting) return this.#lasting;
    const state = await stateOf(this.#ids, this.#tag);
    const { daily, scrambled, max } = state;
    const outlook = { movable: !daily && !scrambled, lowest: lowestIdOf(state), max: daily ? MAX_ID : max };
    if (scrambled && !daily) this.#lasting = outlook;
    return outlook;
  }

  /** One at a time, so that those who ask for the same floor share the work. */
  pass(floor: bigint): Promise<void> {
    const passed = this.#passing.then(async () => {
      if (floor <= this.#floor) return;
      const { movable, max } = await this.outlook();
      if (!movable) return;
      if (this.#ids.raise)
        await explaining(this.#tag, this.#ids.raise(this.#tag, { floor: floor < max ? floor : max }));
      else await this.#open();
      this.#floor = floor;
      this.#sequence?.dropBelow(floor);
    });
    this.#passing = passed.catch(() => {});
    return passed;
  }

  async #open(): Promise<Sequence> {
    const sequence = (this.#sequence ??= await this.#ids.sequence(this.#tag));
    sequence.dropBelow(this.#floor);
    return sequence;
  }

  /** Libraries count up from `insertId`, as MySQL lets them. So the end of a block that is too short is left unused. */
  async #drawMany(count: number): Promise<bigint[]> {
    invariant(count <= MAX_IDS_PER_CALL, 'a draw fits one call');
    const sequence = this.#sequence ?? (await this.#open());
    if (count === 1) return [await sequence.next()];
    if (sequence.scrambled) return sequence.nextMany(count);
    if (!this.#ids.nextRun) {
      const ids = await sequence.nextMany(count);
      return ids.at(-1) === (ids[0] ?? 0n) + BigInt(count - 1) ? ids : sequence.nextMany(count);
    }
    return this.#ids
      .nextRun(this.#tag, count)
      .catch((error) => (hasCode(error, 'SEGMINT_EXHAUSTED') ? sequence.nextMany(count) : Promise.reject(error)));
  }
}

/** Says what the router wanted of a tag, when its token lacks the right. */
export function explaining<T>(tag: string, asked: Promise<T>): Promise<T> {
  return asked.catch((error) => {
    if (!hasCode(error, 'SEGMINT_FORBIDDEN', 'SEGMINT_UNAUTHENTICATED')) throw error;
    const message = `The router must create the tag ${tag} or move it past an ID, which its token may not do. ${error.message}`;
    throw new SegmintError(error.code, message, { cause: error });
  });
}
