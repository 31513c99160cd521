import { bundles } from '../../bundles.js';
import { invariant } from '../../errors.js';
import { quoteName } from '../../mysql/quote.js';
import type { ReshardSource } from '../../mysql/reshard-connection.js';
import type { RowFormat } from '../../mysql/row-format.js';
import type { TableSchema } from '../../mysql/schema.js';
import { withShardColumnIf } from '../../mysql/shard-column.js';
import { settle } from '../../settle.js';
import { followsParent } from '../catalog/family.js';
import { holdsSame, wantedKeys } from '../catalog/key-definition.js';
import { buildTable } from '../catalog/layout.js';
import { isFinished, keptBy, membersOf, placedAt } from '../catalog/reshard-state.js';
import type { ShardKey } from '../catalog/shard-key.js';
import { type Node, nodeAt, type ReshardState, type Table, type TableRecord } from '../catalog/table.js';
import type { Cluster } from './cluster.js';
import { type Formats, formatsOf } from './formats.js';

const jobsAtOnce = 5;

/**
 * One table's part in a move, as of one version of its record. Its rows are all copied to new tables, unless it only
 * gains shards: then it keeps its tables, and rows leave them only for new ones.
 */
export class Job {
  readonly cluster: Cluster;
  readonly table: Table;
  readonly state: ReshardState;
  /** Of the old tables, without the column that numbers a child's shards. */
  readonly schema: TableSchema;
  /** How many old tables are also the new layout's first shards. */
  readonly kept: number;
  /** The new layout, whose kept tables hide the rows that have left them. */
  readonly after: Table;
  /** The old and the new shard key, where a column of the row is one. */
  readonly oldKey: ShardKey | undefined;
  readonly key: ShardKey | undefined;
  /** Where SQL can't compute the placement: the table, beside the kept ones, that lists the shard keys that left. */
  readonly movedKeys: string | undefined;
  /** For a child in the new layout: the table, beside the old ones, that lists its `Orphans`. */
  readonly orphanList: string | undefined;
  /** The session variable with which a writer says that it knows the new layout. */
  readonly mark: string;
  readonly #proposed: readonly Table[] | undefined;
  #formats: Formats | undefined;

  /** `proposed` are the tables of a move that is not recorded yet. */
  constructor(cluster: Cluster, table: Table, proposed?: readonly Table[]) {
    const state = table.reshard;
    invariant(state && table.schema, 'a table that is being resharded exists');
    const { to } = state;
    this.cluster = cluster;
    this.table = table;
    this.state = state;
    this.#proposed = proposed;
    this.schema = withShardColumnIf(false, table.schema);
    this.kept = keptBy(state);
    this.movedKeys = this.kept > 0 && to.algorithm !== 'mod' ? `segmint_moved_${state.job}` : undefined;
    this.mark = markOf(state);
    const nodes = to.nodes.map((node, shard) =>
      shard < this.kept ? { ...node, ownRows: (qualifier: string) => this.ownRows(shard, qualifier) } : node,
    );
    const record = { ...placedAt(table, to), nodes };
    this.orphanList = followsParent(record) ? `segmint_orphans_${state.job}` : undefined;
    const schema = withShardColumnIf(followsParent(record), state.altered?.schema ?? table.schema);
    const keyTables = isFinished(state) ? table.keyTables : lastingKeys(table, record, schema);
    this.after = buildTable({ ...record, keyTables }, schema, cluster.sources.first);
    [this.oldKey, this.key] = [table, this.after].map((each) => (followsParent(each) ? undefined : each.key));
  }

  /** For the rows of the old tables. */
  get format(): RowFormat {
    return this.formats.old;
  }

  get formats(): Formats {
    return (this.#formats ??= formatsOf(this));
  }

  /** The tables of its move, its own included. */
  get members(): Table[] {
    return membersOf(this.#proposed ?? this.cluster.catalog.layout.tables.values(), this.state);
  }

  /** The job of another table of its move. */
  peer(name: string | undefined): Job {
    const table = this.members.find((member) => member.name === name);
    invariant(table, 'tables that depend on each other move together');
    return new Job(this.cluster, table, this.#proposed);
  }

  /** The old shards whose rows are copied. One copy of a broadcast table is enough. */
  get readShards(): number[] {
    return this.table.broadcast ? [0] : [...this.state.from.keys()];
  }

  /** The tables that the job creates. */
  get targets(): readonly Node[] {
    return this.state.to.nodes.slice(this.kept);
  }

  /** Its old and new tables. */
  get nodes(): readonly Node[] {
    return [...this.state.from, ...this.targets];
  }

  oldNode(shard: number): Node {
    return nodeAt({ nodes: this.state.from }, shard);
  }

  newNode(shard: number): Node {
    return nodeAt(this.state.to, shard);
  }

  /** The old table that the rows of a child's old shard refer to. */
  oldNodeBeside(child: Pick<Job, 'oldNode'>, shard: number): number {
    const { source } = child.oldNode(shard);
    return this.table.kind === 'split' ? shard : this.state.from.findIndex((node) => node.source === source);
  }

  /** The sources of some nodes, in order of name, which is the order to lock them in. By default, all of the job's. */
  sources(nodes = this.nodes): ReshardSource[] {
    return [...new Set(nodes.map(({ source }) => source))].sort().map((name) => this.cluster.sources.get(name));
  }

  /** Where the old tables are, with their triggers and queues. */
  get oldSources(): ReshardSource[] {
    return this.sources(this.state.from);
  }

  sourceOf(node: Node): ReshardSource {
    return this.cluster.sources.get(node.source);
  }

  /** A source of the new layout that this router's shard file lacks. */
  get unknownSource(): string | undefined {
    const names = [...this.targets.map(({ source }) => source), this.state.first ?? []].flat();
    return names.find((name) => !this.cluster.sources.has(name));
  }

  /** The condition that the rows of an old shard meet if they stay in it. `qualifier` is quoted. */
  ownRows(shard: number, qualifier: string): string {
    if (shard >= this.kept || !this.key) return 'FALSE';
    const { length } = this.state.to.nodes;
    const key = `${qualifier}.${quoteName(this.key.column.name)}`;
    if (this.movedKeys) return `NOT EXISTS (SELECT 1 FROM ${this.movedKeys} WHERE segmint_key = ${key})`;
    // The key is NULL where an outer join found no row.
    return `IFNULL(MOD(${key}, ${length}) IN (${shard}, ${shard - length}), TRUE)`;
  }
}

/** An entry names its row's shard key, so a key outlasts a move that leaves that and the key's sources as they are. */
function lastingKeys(table: Table, after: TableRecord, schema: TableSchema): TableRecord['keyTables'] {
  if (after.broadcast || after.nodes.length === 1 || followsParent(table) || followsParent(after)) return undefined;
  const lookups = table.keyTables?.flatMap(({ lookup }) => lookup ?? []);
  const wanted = table.keyTables ? wantedKeys({ ...after, lookups, schema }) : [];
  return table.keyTables?.filter(
    (key) =>
      !table.reshard?.altered &&
      wanted.some((each) => holdsSame(each, key)) &&
      key.sources.every((name) => after.nodes.some(({ source }) => source === name)),
  );
}

export function markOf({ job }: ReshardState): string {
  return `@segmint_${job}`;
}

/** Keeps the job of each table that is being resharded, for as long as that version of the table is in use. */
export class Jobs {
  readonly #cluster: Cluster;
  readonly #byTable = new WeakMap<Table, Job>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  of(table: Table): Job {
    const job = this.#byTable.get(table) ?? new Job(this.#cluster, table);
    this.#byTable.set(table, job);
    return job;
  }
}

/** Works on a few jobs at a time, since each holds a connection while it waits for another. */
export async function inBatches<Item, T>(jobs: readonly Item[], work: (job: Item) => Promise<T>): Promise<T[]> {
  const results: T[] = [];
  for (const some of bundles(jobs, () => 1, jobsAtOnce)) results.push(...(await settle(some.map(work))));
  return results;
}
