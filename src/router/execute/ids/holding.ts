import { Chain, type Link } from '../../../chain.js';
import { MAX_ID } from '../../../limits.js';
import { leaseMs } from '../../fencing/freshness.js';
import { type IdSpan, isMarked, type Marks, noMarks, spanOf } from './id-marks.js';

/** No generated ID lies here, so it stands for any row that was numbered in an earlier era. */
export const earlierEras: IdSpan = { low: -1n, high: -1n };

export interface Moment {
  readonly monotonicMs: number;
  readonly wallMs: number;
}

/** Until it lapses, nobody supplies an ID without waiting for this router. One that has lapsed is never extended. */
export class Lease {
  since: Moment;

  constructor(since: Moment) {
    this.since = since;
  }

  /** By both clocks, since the monotonic one stands still while the machine is suspended. */
  get holds(): boolean {
    return performance.now() - this.since.monotonicMs < leaseMs && Date.now() - this.since.wallMs < leaseMs;
  }
}

/** What a router knows of one table's marks, and the statements that are on their way to its shards with new IDs. */
export class Holding {
  readonly name: string;
  readonly claims = new Chain<Claim>();
  marks = noMarks;
  /** Marks that every router is known to obey. */
  obeyed = noMarks;
  lease: Lease | undefined;
  idleBeats = 0;

  constructor(name: string) {
    this.name = name;
  }

  learn(marks: Marks | undefined): void {
    if (marks && marks.version > this.marks.version) this.marks = marks;
  }

  /** The IDs that are on their way although they have been marked since. */
  get underWay(): IdSpan | undefined {
    return spanOf(
      this.claims.newestFirst().flatMap(({ era, span, isOvertaken }) => {
        if (era !== this.marks.era) return [earlierEras.low, MAX_ID];
        return span && isOvertaken ? [span.low, span.high] : [];
      }),
    );
  }
}

/** The IDs of one statement, from when it has them until its rows are on their shards. */
export class Claim {
  readonly holding: Holding;
  readonly era: string;
  /** The generated IDs that it inserts unchecked. Undefined when it looks for its IDs on the other shards itself. */
  readonly span: IdSpan | undefined;
  readonly lease: Lease | undefined;
  readonly #link: Link<Claim>;

  constructor(holding: Holding, span: IdSpan | undefined) {
    this.holding = holding;
    this.era = holding.marks.era;
    this.span = span;
    this.lease = holding.lease;
    this.#link = holding.claims.add(this);
    holding.idleBeats = 0;
  }

  /** Whether, by the marks that are known, somebody else may have a right to its IDs. */
  get isOvertaken(): boolean {
    const { marks } = this.holding;
    return marks.era !== this.era || (this.span !== undefined && isMarked(marks, this.span));
  }

  release(): void {
    this.holding.claims.remove(this.#link);
  }
}
