import { Job as RoutersJob } from './fencing/job.js';
import { quoteValue } from '../mysql/quote.js';
import type { ReshardConnection, ReshardSource } from '../mysql/reshard-connection.js';
import type { Identity } from '../mysql/row-format.js';
import { columnOf, readSchema, type TableSchema } from '../mysql/schema.js';
import type { ShardFile } from './catalog/check-shard-file.js';
import { checkTable } from './catalog/check-table.js';
import { highestStoredId } from './catalog/highest-stored-id.js';
import { keyTypeOf } from './catalog/key-type.js';
import { type Layout, unlistedTable } from './catalog/layout.js';
import { ShardKey } from './catalog/shard-key.js';
import type { Table, TableRecord, TableRule } from './catalog/table.js';
import type { KeyUpkeep } from './execute/keys/key-upkeep.js';
import type { Cluster } from './fencing/cluster.js';
import { Copier } from './fencing/copier.js';
import { CopyLock } from './fencing/copy-lock.js';
import { reopenAbandoned } from './fencing/fences.js';
import type { Fencing } from './fencing/fencing.js';
import type { Orphans } from './fencing/orphans.js';
import { outlastRouters } from './fencing/outlast-routers.js';
import type { Placement } from './fencing/placement.js';
import { recordRenames } from './fencing/renames.js';
import type { RepairQueue } from './fencing/repair-queue.js';
import { replaceRecords } from './fencing/replace-records.js';
import { shutOutOldRouters } from './fencing/shut-out-old-routers.js';
import { definitionFor } from './plan/ddl/shard-edits.js';

// All that a reshard sees of the router. Beside `ShardIo` and `Job`, the two share the form of a table's record, and the
// names and times by which a reshard fences routers off.
export { differenceOf } from './catalog/catalog.js';
export { maxShards, type ShardFile } from './catalog/check-shard-file.js';
export { loadShardFile } from './catalog/shard-file.js';
export { signpostSql } from './backend/home.js';
export { type Algorithm, algorithms } from './catalog/placement.js';
export { followsParent, includesAll, linkOf } from './catalog/family.js';
export { hiddenNodes } from './catalog/global-key.js';
export { columnsBehind, isAccepted, isLocal, partsOf, wantedKeys } from './catalog/key-definition.js';
export { membersOf, moveIdOf } from './catalog/reshard-state.js';
export type { Alteration, Destination, ParentLink, Phase, ReshardState, TableRule } from './catalog/table.js';
export { drawsIds, isSplit, type Node, nodeName, type Table, type TableRecord } from './catalog/table.js';
export { createFences, fenceRows, staleState, writerLock } from './fencing/fences.js';
export { isSpelledAlike } from './fencing/formats.js';
export { inBatches } from './fencing/job.js';
export { linkSql } from './fencing/placement.js';
export { inPlace } from './fencing/repair-queue.js';
export { nextVersion } from './fencing/replace-records.js';
export { leaseMs } from './fencing/freshness.js';
export { withLongNames } from './execute/ddl/create-table.js';
export { tablesUsedBy } from './logical/code/tables-used.js';
export type { DdlContext } from './execute/ddl/hooks.js';
export { rehearseAlter } from './execute/ddl/rehearse-alter.js';
export { Look } from './look-at.js';
export { refuse } from './refuse.js';

export interface ShardIo {
  /** The source that holds the records. */
  readonly first: ReshardSource;
  readonly file: Pick<ShardFile, 'sources' | 'tables'>;
  hasSource(name: string): boolean;
  source(name: string): ReshardSource;
  /** The listed tables, as they are recorded now. */
  readTables(): Promise<ReadonlyMap<string, Table>>;
  /** The same as last read, which the router does every second or so. */
  knownTables(): ReadonlyMap<string, Table>;
  /** A table of the first source that has no record. */
  readUnlisted(name: string): Promise<Table>;
  /** Readies the records for a new move: gives these tables one, and shuts out the routers of release 0.1. */
  prepareRecords(unlisted: readonly Table[]): Promise<void>;
  /** Takes back the records that it gave. */
  forgetRecords(names: readonly string[]): Promise<void>;
  /** Changes a phase: stores all of a move's records if each is still the latest, and ends the transaction `within`. */
  replaceRecords(records: readonly TableRecord[], within?: ReshardConnection): Promise<boolean>;
  /** The same for the names that a move's tables have been given. */
  recordRenames(records: readonly TableRecord[], within: ReshardConnection): Promise<boolean>;
  /** The column and algorithm that would place a table's rows. Refuses a key that can't. */
  shardKeyOf(rule: TableRule, schema: TableSchema): Pick<ShardKey, 'column' | 'algorithm'>;
  /** The job in a table's record, or in one of those that are `proposed` together. */
  jobOf(table: Table, proposed?: readonly Table[]): Job;
  /** Has routers serve the first source's real views too. */
  storeViews(): Promise<void>;
  /** Builds the keys across shards that tables lack, unless another router is doing so. */
  buildKeys(): Promise<void>;
  /** Returns once no router can write to a table by an older version of its record. */
  outlastRouters(table: Table, fencedAtMs: number): Promise<void>;
}

/** One table's part in a move: where its rows are and belong, as a router knows it, and the ways to copy them. */
export interface Job extends Omit<RoutersJob, 'cluster'> {
  readonly io: ShardIo;
  readonly queue: Omit<RepairQueue, 'remove'>;
  readonly placement: Placement;
  readonly orphans: Omit<Orphans, 'note'>;
  /** Each refuses one thing for which a router would not open the new layout. */
  newLayoutChecks(): (() => void)[];
  /** The first old table's definition, with its constraints named and its parents chosen for a new shard. */
  definitionOf(shard: number, model: string): string;
  /** Copies an old shard's next rows. Gives how many it read, and the last of them. */
  copyRows(shard: number, after: Identity | undefined, limit: number): Promise<{ count: number; last?: Identity }>;
  /** Makes one batch of a source's queued repairs, up to an entry if one is named. Says whether more may be left. */
  repairRows(source: ReshardSource, options: { wait?: boolean; upTo?: string }): Promise<boolean>;
  /** Runs `work` while nobody else can write the new tables. */
  withCopyLock<T>(work: (lock: Pick<CopyLock, 'put' | 'remove'>) => Promise<T>): Promise<T>;
  /** Opens the move's fences that a cutover closed and then gave up. */
  reopenFences(sources: ReshardSource[]): Promise<void>;
  /** Of the new layout's ID column: the highest value in the old tables, and whether the column can hold one. */
  highestId(): Promise<bigint | undefined>;
  fitsId(id: bigint): boolean;
}

/** What a reshard is given. A `Router` is one, and one that only plans needs no more than a `Cluster`. */
export interface Resharded {
  readonly runtime: Cluster & Partial<{ fencing: Pick<Fencing, 'router'>; keyUpkeep: Pick<KeyUpkeep, 'run'> }>;
}

export function shardIoOf({ runtime: cluster }: Resharded): ShardIo {
  const { sources, catalog, fencing = { router: '' }, keyUpkeep } = cluster;
  const io: ShardIo = {
    get first() {
      return sources.first;
    },
    file: catalog.file,
    hasSource: (name) => sources.has(name),
    source: (name) => sources.get(name),
    readTables: async () => (await catalog.refresh()).tables,
    knownTables: () => catalog.layout.tables,
    readUnlisted: async (name) => unlistedTable(name, await readSchema(sources.first, name), sources.first.name),
    async prepareRecords(unlisted) {
      for (const table of unlisted) await catalog.records.add(table);
      await shutOutOldRouters(cluster, fencing.router);
    },
    async forgetRecords(names) {
      for (const name of names) {
        const { version = 0, reshard } = catalog.layout.tables.get(name) ?? {};
        if (!reshard)
          await sources.first.control(
            `DELETE FROM segmint_layouts WHERE name = ${quoteValue(name)} AND version = ${version}`,
          );
      }
    },
    replaceRecords: (records, within) => replaceRecords(cluster, records, within),
    recordRenames: (records, within) => recordRenames(cluster, records, within),
    shardKeyOf: (rule, schema) => new ShardKey(rule, schema, sources.first),
    jobOf: (table, proposed) => jobOn(io, new RoutersJob(cluster, table, proposed)),
    storeViews: () => catalog.views.storeReal(),
    // A pass that is under way may have begun under the old layout.
    buildKeys: async () => keyUpkeep?.run().then(() => keyUpkeep.run()),
    outlastRouters: (table, fencedAtMs) => outlastRouters(cluster, table, fencing.router, fencedAtMs),
  };
  return io;
}

function jobOn(io: ShardIo, job: RoutersJob): Job {
  const { cluster, table, after } = job;
  const copier = new Copier(job);
  const layouts = (): [before: Layout, after: Layout] => {
    const before = cluster.catalog.layout.with(...job.members);
    return [before, before.with(...job.members.map(({ name }) => job.peer(name).after))];
  };
  let known: ReturnType<typeof layouts> | undefined;
  const operations: Omit<Job, keyof RoutersJob> = {
    io,
    queue: copier.queue,
    placement: copier.placement,
    orphans: copier.orphans,
    newLayoutChecks() {
      const [before, next] = (known ??= layouts());
      const others = [...next.tables.values()].filter(({ name }) => name !== table.name);
      const schema = withNewParents(after.schema ?? job.schema, job, before, next);
      return [[], ...schema.foreignKeys.map((key) => [key])].map(
        (foreignKeys) => () => checkTable({ ...after, schema: { ...schema, foreignKeys } }, others),
      );
    },
    definitionOf(shard, model) {
      const [before, next] = (known ??= layouts());
      const from = { table, shard: 0, physical: job.oldNode(0).table, suffix: undefined };
      const suffix = after.kind === 'split' ? shard : undefined;
      return definitionFor(
        before,
        model,
        from,
        { table: after, shard, physical: job.newNode(shard).table, suffix },
        next,
      );
    },
    copyRows: (shard, last, limit) => copier.copy(shard, last, limit),
    repairRows: (source, options) => copier.drain(source, options),
    withCopyLock: (work) => CopyLock.during(job, true, work),
    reopenFences: (sources) => reopenAbandoned(job, sources),
    highestId: () => highestStoredId(cluster.sources, { ...table, id: after.id }),
    fitsId(id) {
      const column = columnOf(after.schema, after.id?.column);
      const type = column && keyTypeOf(column);
      return type?.fits(type.family === 'integer' ? id : String(id)) === true;
    },
  };
  return Object.assign(job, operations);
}

/** A definition as it would be read from the first new table. */
function withNewParents(schema: TableSchema, job: RoutersJob, before: Layout, after: Layout): TableSchema {
  const foreignKeys = schema.foreignKeys.map((key) => {
    const { name = '' } = before.ownerOf({ source: job.oldNode(0).source, table: key.parent }) ?? {};
    const { nodes = [] } = after.tables.get(name) ?? {};
    return { ...key, parent: nodes.find(({ source }) => source === job.newNode(0).source)?.table ?? key.parent };
  });
  return { ...schema, foreignKeys };
}
