import { invariant } from '../../errors.js';
import { quoteName, type Value } from '../../mysql/quote.js';
import type { ReshardSource } from '../../mysql/reshard-connection.js';
import { RowFormat } from '../../mysql/row-format.js';
import type { TableSchema } from '../../mysql/schema.js';
import { buildTable } from '../catalog/layout.js';
import type { Key } from '../catalog/placement.js';
import type { ShardKey } from '../catalog/shard-key.js';
import { type Node, nodeAt, type ReshardState, type Table } from '../catalog/table.js';
import type { Cluster } from './cluster.js';

/**
 * One reshard, as of one version of its table's record. An unsplit table moves whole. A split one keeps its tables,
 * and rows leave them only for new ones.
 */
export class Job {
  readonly cluster: Cluster;
  readonly table: Table;
  readonly state: ReshardState;
  readonly schema: TableSchema;
  /** How many old tables are also the new layout's first shards. */
  readonly kept: number;
  /** The new layout, whose kept tables hide the rows that have left them. */
  readonly after: Table;
  /** Its shard key. */
  readonly key: ShardKey;
  readonly format: RowFormat;
  /** Where SQL can't compute the placement: the table, beside the kept ones, that lists the shard keys that left. */
  readonly movedKeys: string | undefined;
  /** The session variable with which a writer says that it knows the new layout. */
  readonly mark: string;
  readonly #before: Table;

  constructor(cluster: Cluster, table: Table, state = table.reshard) {
    invariant(state && table.schema, 'a table that is being resharded exists');
    const { from, to } = state;
    this.cluster = cluster;
    this.table = table;
    this.state = state;
    this.schema = table.schema;
    this.kept = from.length > 1 ? from.length : 0;
    this.movedKeys = this.kept > 0 && to.algorithm !== 'mod' ? `segmint_moved_${state.job}` : undefined;
    this.mark = markOf(state);
    const nodes = to.nodes.map((node, shard) =>
      shard < this.kept ? { ...node, ownRows: (qualifier: string) => this.ownRows(shard, qualifier) } : node,
    );
    this.after = buildTable({ ...table, ...to, nodes }, table.schema, cluster.sources.first);
    this.#before = buildTable({ ...table, ...to, nodes: from }, table.schema, cluster.sources.first);
    invariant(this.after.key, 'a new layout is split');
    this.key = this.after.key;
    this.format = new RowFormat(this.schema, this.key.column);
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
    return this.targets.find(({ source }) => !this.cluster.sources.has(source))?.source;
  }

  /** Where each stored shard key belongs in both layouts. Undefined for one that has no place, such as NULL. */
  async place(values: readonly unknown[]): Promise<({ from: number; to: number } | undefined)[]> {
    const read = values.map((value) => this.key.type.read(value as Value));
    const keys = read.filter((key): key is Key => key !== undefined);
    const [from, to] = await Promise.all([this.#before.key?.shardsOf(keys), this.key.shardsOf(keys)]);
    const places = to.map((shard, at) => ({ from: from?.[at] ?? 0, to: shard }));
    let at = 0;
    return read.map((key) => (key === undefined ? undefined : places[at++]));
  }

  /** The new shard of each row of an old one. Undefined for a row that should not be there. */
  async homesOf(oldShard: number, values: readonly unknown[]): Promise<(number | undefined)[]> {
    return (await this.place(values)).map((place) => (place?.from === oldShard ? place.to : undefined));
  }

  /** The condition that the rows of an old shard meet if they stay in it. `qualifier` is quoted. */
  ownRows(shard: number, qualifier: string): string {
    if (shard >= this.kept) return 'FALSE';
    const { nodes, shardKey } = this.state.to;
    const key = `${qualifier}.${quoteName(shardKey)}`;
    if (this.movedKeys) return `NOT EXISTS (SELECT 1 FROM ${this.movedKeys} WHERE segmint_key = ${key})`;
    // The key is NULL where an outer join found no row.
    return `IFNULL(MOD(${key}, ${nodes.length}) IN (${shard}, ${shard - nodes.length}), TRUE)`;
  }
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
