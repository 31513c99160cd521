import type { Alteration, TableRule } from '../../router/shard-io.js';

/** Where a table is to be, as a shard file says it. */
export interface Target extends TableRule {
  /** For an online ALTER. */
  readonly altered?: Alteration | undefined;
}

/** Tables that are to move with one cutover. A table that a foreign key ties to one of them must be here too. */
export interface MoveWish {
  readonly targets: readonly Target[];
  /** The source that is to hold the records after the cleanup, if that is another. */
  readonly first?: string | undefined;
}
