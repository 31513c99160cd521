import { hasCode } from '../errors.js';
import { MAX_IDS_PER_CALL, MIN_BLOCK } from '../limits.js';
import type { Lease, LeaseSize, Range } from '../range.js';
import type { Fleet } from './fleet.js';
import { idsQuestion, rangesQuestion } from './questions.js';
import type { Question } from './remote-node.js';

/** Leases one tag's IDs from the nodes. */
export class TagSource {
  readonly #fleet: Fleet;
  readonly #tag: string;
  #ordered: boolean | undefined;
  #isDaily = false;

  constructor(fleet: Fleet, tag: string) {
    this.#fleet = fleet;
    this.#tag = tag;
  }

  get hasLeased(): boolean {
    return this.#ordered !== undefined;
  }

  lease(size: LeaseSize): Promise<Lease> {
    if (!this.hasLeased) return this.#leaseFirst(size.needed);
    return this.#ordered ? this.#leaseOrdered(size) : this.#leaseBlock(size);
  }

  /** One ID tells whether the tag is ordered, whose spare IDs would be lost. */
  async #leaseFirst(needed: number): Promise<Lease> {
    const first = await this.#fleet.ask(rangesQuestion(this.#tag, 1));
    this.#ordered = first.ordered;
    this.#isDaily = first.day !== undefined;
    if (first.ordered && needed === 1) return first;
    // After a failure here, callers who still wait cause another lease, and get its error.
    const rest = await this.lease({ needed: needed - 1, wanted: MIN_BLOCK }).catch(() => undefined);
    if (rest && rest.day !== first.day) return rest;
    return { ...first, ranges: [...first.ranges, ...(rest?.ranges ?? [])] };
  }

  /** A node whose store is down may hold too few IDs for a whole block, so a retry asks for less. */
  #leaseBlock({ needed, wanted }: LeaseSize): Promise<Lease> {
    const asking = (ahead: number): Question<Lease> =>
      rangesQuestion(this.#tag, Math.max(needed, ahead), this.#isDaily ? Math.max(needed, 1) : undefined);
    return this.#fleet.ask(asking(wanted), asking(Math.min(wanted, MIN_BLOCK)));
  }

  /** Asks for all or none, since the ranges route would grant a tag's last IDs to a caller who can't use so few. */
  async #leaseOrdered({ needed, least }: LeaseSize): Promise<Lease> {
    const fewest = Math.min(least || needed, MAX_IDS_PER_CALL);
    const most = needed <= MAX_IDS_PER_CALL ? needed : MAX_IDS_PER_CALL - (MAX_IDS_PER_CALL % fewest);
    const ask = (count: number): Promise<Range[]> => this.#fleet.ask(idsQuestion(this.#tag, count));
    const ranges = await ask(most).catch((error: unknown) => {
      if (hasCode(error, 'SEGMINT_EXHAUSTED') && fewest < most) return ask(fewest);
      throw error;
    });
    return { ranges, ordered: true };
  }
}
