import type { Answer, RowOptions } from '../backend/link.js';
import type { Catalog } from '../catalog/catalog.js';
import type { Child } from '../catalog/family.js';
import type { Explanation } from '../plan/explanation.js';
import type { FoundShards } from '../plan/lookups.js';
import type { Plan } from '../plan/plan.js';
import type { ReadOptions } from '../plan/select/read-plan.js';
import type { Dml } from '../sql/ast.js';
import type { Bound } from '../sql/bound.js';
import type { RowIds } from './row-ids.js';
import type { Shards } from './shards.js';

/** How much one statement may gather from the shards. */
export interface Limits {
  /** Told of each row that is held, and with no values, of the SQL for the shards. It may throw to stop the statement. */
  readonly onGathered?: ((bytes: number, values: number) => void) | undefined;
  /** The user's guards on what passes through the router. Infinite by default. */
  readonly maxGatheredRows: number;
  readonly maxGatheredBytes: number;
  /** What may be in memory at once. */
  readonly maxHeldBytes: number;
  /** What a statement's text may take, once it is written out for each of its shards. */
  readonly maxCopiedBytes?: number | undefined;
}

/** What the steps of a plan work with. A step's helpers take only the parts that they use. */
export interface Execution {
  readonly shards: Shards;
  limits: Limits;
  readonly ids: RowIds;
  readonly catalog: Catalog;
  /** What the trials that have passed were about. They are not made again. */
  readonly passedTrials: WeakSet<object>;
  /** For statements whose first rows were not spread over the shards, how many more calls are to read those in full. */
  readonly unevenReads: WeakMap<object, number>;
  /** Set by a step when the statement has generated its `insertId`, rather than been given it. */
  generatedId: boolean;
  /** Set once the statement's lookups have been made. Whatever is planned from then on goes only to those shards. */
  foundShards: FoundShards | undefined;
  /** Set while rows may be orphans: for each such table, the values of its link that the statement's new rows bring. */
  arrivals?: ReadonlyMap<Child, (readonly Buffer[])[]>;
  /** Plans other SQL over the logical tables, for a step that needs its answer. */
  plan(sql: string | Bound<Dml>, options?: ReadOptions): Promise<Plan>;
  /** Runs a plan under the statement's layout and in its transaction. `options` say how rows are decoded. */
  run<Rows = unknown>(plan: Plan, options?: RowOptions): Promise<Answer<Rows>>;
  explain(plan: Plan): Promise<Explanation>;
}
