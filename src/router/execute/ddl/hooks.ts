import type { Table, TableRecord } from '../../catalog/table.js';
import type { Cluster } from '../../fencing/cluster.js';
import type { Fencing } from '../../fencing/fencing.js';
import type { Coordinator } from '../../transaction/coordinator.js';
import type { ExecutorSetting } from '../executor.js';

/** The parts of a router that DDL works with. */
export type DdlContext = Cluster &
  Coordinator &
  ExecutorSetting & { readonly fencing: Fencing; readonly logical: Required<Pick<DdlHook, 'prepare'>> };

/** What a statement does to one listed table. It is plain data, since another router may have to finish it. */
export interface TableChange {
  readonly action: 'create' | 'alter' | 'truncate' | 'rename' | 'drop';
  readonly name: string;
  /** Differs from `name` in a rename, and in an ALTER that comes with one. */
  readonly newName: string;
  /** Each column's old name and new one. */
  readonly renamedColumns: readonly (readonly [string, string])[];
  /** The table option `AUTO_INCREMENT = n`, in decimal. */
  readonly autoIncrement?: string | undefined;
  /** Whether an ALTER removes rows, or puts another column in the place of one. */
  readonly rewritesRows?: boolean;
}

export function changeOf(action: TableChange['action'], name: string): TableChange {
  return { action, name, newName: name, renamedColumns: [] };
}

export interface ProposedChange extends TableChange {
  /** Undefined in a create. */
  readonly before: Table | undefined;
  /** What MySQL made of an empty copy. Undefined in a drop. */
  readonly after: Table | undefined;
}

/** Keeps something that belongs to a table in step with its DDL. No other DDL on the table runs meanwhile. */
export interface DdlHook {
  /**
   * Called before any shard changes, while the table is in use. It may take long, and may throw to fail the statement.
   * What it gives is put in the table's record if the statement takes effect.
   */
  prepare?(change: ProposedChange, context: DdlContext): Promise<Partial<TableRecord> | void>;
  /**
   * Called once the shards have changed, before the records do. Those of a table that is truncated or renamed are still
   * held under other names, so no write comes between. After a crash another router calls it, perhaps again.
   */
  beforeRelease?(change: TableChange, context: DdlContext): Promise<void>;
  /** Gives statements for the first source, which commit together with the records, and so exactly once. */
  withRecords?(change: TableChange, context: DdlContext): Promise<string[]>;
  /**
   * Called once the statement has taken effect or been undone, with the layout up to date. After a crash another router
   * calls it, perhaps again, and perhaps when `prepare` has not run. If it throws, it is called again later.
   */
  finish?(change: TableChange, outcome: 'applied' | 'undone', context: DdlContext): Promise<void>;
}
