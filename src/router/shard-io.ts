import { Job as RoutersJob } from './fencing/job.js';
import type { ReshardConnection, ReshardSource } from '../mysql/reshard-connection.js';
import type { Identity } from '../mysql/row-format.js';
import { columnOf, type TableSchema } from '../mysql/schema.js';
import type { ShardFile } from './catalog/check-shard-file.js';
import { checkTable } from './catalog/check-table.js';
import { highestStoredId } from './catalog/highest-stored-id.js';
import { wantedKeys } from './catalog/key-definition.js';
import { keyTypeOf } from './catalog/key-type.js';
import { replacementSql } from './catalog/records.js';
import { ShardKey } from './catalog/shard-key.js';
import { drawsIds, type ReshardState, type Table, type TableRecord } from './catalog/table.js';
import type { Cluster } from './fencing/cluster.js';
import { Copier } from './fencing/copier.js';
import { CopyLock } from './fencing/copy-lock.js';
import { reopenAbandoned } from './fencing/fences.js';
import type { RepairQueue } from './fencing/repair-queue.js';
import { definitionFor } from './plan/ddl/shard-edits.js';

// All that a reshard sees of the router. Beside `ShardIo` and `Job`, the two share the form of a table's record, and the
// names and times by which a reshard fences routers off.
export { maxShards } from './catalog/check-shard-file.js';
export { type Algorithm, algorithms } from './catalog/placement.js';
export type { Phase, ReshardState } from './catalog/table.js';
export { type Node, nodeName, type Table, type TableRecord } from './catalog/table.js';
export { createFences, fenceRows, staleState, writerLock } from './fencing/fences.js';
export { leaseMs } from './fencing/freshness.js';
export { withLongNames } from './execute/ddl/create-table.js';
export { tablesUsedBy } from './logical/code/tables-used.js';
export { refuse } from './refuse.js';

export interface ShardIo {
  /** The source that holds the records. */
  readonly first: ReshardSource;
  readonly file: Pick<ShardFile, 'sources' | 'tables'>;
  hasSource(name: string): boolean;
  /** The listed tables, as they are recorded now. */
  readTables(): Promise<ReadonlyMap<string, Table>>;
  /** The same as last read, which the router does every second or so. */
  knownTables(): ReadonlyMap<string, Table>;
  /** Changes a phase: stores a record if its version is still the latest, `within` a transaction if one is given. */
  replaceRecord(record: TableRecord, within?: ReshardConnection): Promise<boolean>;
  /** The column and algorithm that would place a table's rows. Refuses a key that can't. */
  shardKeyOf(rule: TableRecord, schema: TableSchema): Pick<ShardKey, 'column' | 'algorithm'>;
  /** The job in a table's record, or the one that `state` proposes. */
  jobOf(table: Table, state?: ReshardState): Job;
}

/** One reshard: where its rows are and belong, as a router knows it, and the ways to copy them that both share. */
export interface Job extends Omit<RoutersJob, 'cluster'> {
  readonly io: ShardIo;
  readonly queue: Omit<RepairQueue, 'remove'>;
  /** Refuses a new layout that a router would not open. */
  checkNewLayout(): void;
  /** The first old table's definition, with its constraints named as routers expect them on a new shard. */
  definitionOf(shard: number, model: string): string;
  /** Copies an old shard's next rows. Gives how many it read, and the last of them. */
  copyRows(shard: number, after: Identity | undefined, limit: number): Promise<{ count: number; last?: Identity }>;
  /** Makes one batch of a source's queued repairs, up to an entry if one is named. Says whether more may be left. */
  repairRows(source: ReshardSource, options: { wait?: boolean; upTo?: string }): Promise<boolean>;
  /** Runs `work` while nobody else can write the new tables. */
  withCopyLock<T>(work: (lock: Pick<CopyLock, 'put' | 'remove'>) => Promise<T>): Promise<T>;
  /** Opens the fences that a cutover closed and then gave up, by default on every source. */
  reopenFences(sources?: ReshardSource[]): Promise<void>;
  /** Whether routers already draw the table's IDs, rather than leave them to AUTO_INCREMENT. */
  readonly drawsIds: boolean;
  /** Of the new layout's ID column: the highest value in the old tables, and whether the column can hold one. */
  highestId(): Promise<bigint | undefined>;
  fitsId(id: bigint): boolean;
}

/** What a reshard is given. A `Router` is one. */
export interface Resharded {
  readonly runtime: Cluster;
}

export function shardIoOf({ runtime: cluster }: Resharded): ShardIo {
  const { sources, catalog } = cluster;
  // An unsplit table's unique keys become keys across shards, of which a released router knows nothing.
  const shuttingOut = (record: TableRecord): TableRecord => {
    const schema = catalog.layout.tables.get(record.name)?.schema;
    const needsKeys = schema && record.reshard && wantedKeys({ ...record, ...record.reshard.to, schema }).length > 0;
    return needsKeys ? { ...record, keyTables: record.keyTables ?? [] } : record;
  };
  const io: ShardIo = {
    first: sources.first,
    file: catalog.file,
    hasSource: (name) => sources.has(name),
    readTables: async () => (await catalog.refresh()).tables,
    knownTables: () => catalog.layout.tables,
    replaceRecord: async (record, within) =>
      within
        ? (await within.query<{ affectedRows: number }>(replacementSql(shuttingOut(record)))).affectedRows === 1
        : catalog.records.replace(shuttingOut(record)),
    shardKeyOf: (rule, schema) => new ShardKey(rule, schema, sources.first),
    jobOf: (table, state) => jobOn(io, new RoutersJob(cluster, table, state)),
  };
  return io;
}

function jobOn(io: ShardIo, job: RoutersJob): Job {
  const { cluster, table } = job;
  const copier = new Copier(job);
  const operations: Omit<Job, keyof RoutersJob> = {
    io,
    queue: copier.queue,
    checkNewLayout: () =>
      checkTable(
        job.after,
        [...io.knownTables().values()].filter(({ name }) => name !== table.name),
      ),
    definitionOf: (shard, model) =>
      definitionFor(
        cluster.catalog.layout,
        model,
        { table, shard: 0, physical: job.oldNode(0).table, suffix: undefined },
        { table, shard, physical: job.newNode(shard).table, suffix: shard },
      ),
    copyRows: (shard, after, limit) => copier.copy(shard, after, limit),
    repairRows: (source, options) => copier.drain(source, options),
    withCopyLock: (work) => CopyLock.during(job, true, work),
    reopenFences: (sources) => reopenAbandoned(job, sources),
    drawsIds: drawsIds(table),
    highestId: () => highestStoredId(cluster.sources, { ...table, id: job.after.id }),
    fitsId(id) {
      const column = columnOf(job.schema, job.after.id?.column);
      const type = column && keyTypeOf(column);
      return type?.fits(type.family === 'integer' ? id : String(id)) === true;
    },
  };
  return Object.assign(job, operations);
}
