import type { LegacyPlan } from '../../execute/call.js';
import type { Query } from '../../sql/ast.js';
import type { Bound } from '../../sql/bound.js';
import type { Prepared } from '../prepared.js';

/** What the caller's way of reading changes in a plan. */
export interface ReadOptions {
  /** Whether each column must say which table it came from, as under mysql2's `nestTables`. */
  readonly nestTables?: boolean;
  /** For a page: all but this many rows for each value of a list of keys may be left out. */
  readonly rowsPerKey?: number;
}

export interface ReadPlan {
  readonly kind: 'read';
  readonly prepared: Prepared<Query>;
  readonly bound: Bound;
  readonly legacy: LegacyPlan;
}
