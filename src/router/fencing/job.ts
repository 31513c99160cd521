import { quoteName, type Value } from '../../mysql/quote.js';
import type { Source } from '../backend/source.js';
import { buildTable } from '../catalog/layout.js';
import type { Key } from '../catalog/placement.js';
import type { ReshardState } from '../catalog/reshard-state.js';
import type { Node, Table } from '../catalog/table.js';
import type { Cluster } from './cluster.js';
import { RowFormat } from '../../mysql/row-format.js';

/**
 * One reshard, as of one version of its table's record. An unsplit table moves whole. A split one keeps its tables,
 * and rows leave them only for new ones.
 */
export class Job {
  readonly cluster: Cluster;
  readonly table: Table;
  readonly state: ReshardState;
  /** How many old tables are also the new layout's first shards. */
  readonly kept: number;
  /** The new layout, whose kept tables hide the rows that have left them. */
  readonly after: Table;
  readonly format: RowFormat;
  /** Where SQL can't compute the placement: the table, beside the kept ones, that lists the shard keys that left. */
  readonly movedKeys: string | undefined;
  /** The session variable with which a writer says that it knows the new layout. */
  readonly mark: string;
  readonly #before: Table;

  constructor(cluster: Cluster, table: Table, state = table.reshard!) {
    const { from, to } = state;
    this.cluster = cluster;
    this.table = table;
    this.state = state;
    this.kept = from.length > 1 ? from.length : 0;
    this.movedKeys = this.kept > 0 && to.algorithm !== 'mod' ? `segmint_moved_${state.job}` : undefined;
    this.mark = markOf(state);
    const nodes = to.nodes.map((node, shard) =>
      shard < this.kept ? { ...node, ownRows: (qualifier: string) => this.#ownRows(shard, qualifier) } : node,
    );
    this.after = buildTable({ ...table, ...to, nodes }, table.schema, cluster.sources.first);
    this.#before = buildTable({ ...table, ...to, nodes: from }, table.schema, cluster.sources.first);
    this.format = new RowFormat(table.schema!, this.after.key!.column);
  }

  /** The tables that the job creates. */
  get targets(): readonly Node[] {
    return this.state.to.nodes.slice(this.kept);
  }

  /** Its old and new tables. */
  get nodes(): readonly Node[] {
    return [...this.state.from, ...this.targets];
  }

  /** The sources of some nodes, in order of name, which is the order to lock them in. By default, all of the job's. */
  sources(nodes = this.nodes): Source[] {
    return [...new Set(nodes.map(({ source }) => source))].sort().map((name) => this.cluster.sources.get(name));
  }

  /** Where the old tables are, with their triggers and queues. */
  get oldSources(): Source[] {
    return this.sources(this.state.from);
  }

  sourceOf(node: Node): Source {
    return this.cluster.sources.get(node.source);
  }

  /** A source of the new layout that this router's shard file lacks. */
  get unknownSource(): string | undefined {
    return this.targets.find(({ source }) => !this.cluster.sources.has(source))?.source;
  }

  /** The new shards that an old one gives rows to. */
  fedBy(oldShard: number): number[] {
    const { from, to } = this.state;
    const feeds = (shard: number): boolean => to.algorithm === 'jump' || shard % from.length === oldShard;
    return [...to.nodes.keys()].filter((shard) => shard >= this.kept && feeds(shard));
  }

  /** Where each stored shard key belongs in both layouts. Undefined for one that has no place, such as NULL. */
  async place(values: readonly unknown[]): Promise<({ from: number; to: number } | undefined)[]> {
    const read = values.map((value) => this.after.key!.type.read(value as Value));
    const keys = read.filter((key): key is Key => key !== undefined);
    const [from, to] = await Promise.all([this.#before.key?.shardsOf(keys), this.after.key!.shardsOf(keys)]);
    let at = 0;
    return read.map((key) => (key === undefined ? undefined : { from: from?.[at] ?? 0, to: to[at++]! }));
  }

  /** The new shard of each row of an old one. Undefined for a row that should not be there. */
  async homesOf(oldShard: number, values: readonly unknown[]): Promise<(number | undefined)[]> {
    return (await this.place(values)).map((place) => (place?.from === oldShard ? place.to : undefined));
  }

  #ownRows(shard: number, qualifier: string): string {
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

const jobs = new WeakMap<Table, Job>();

/** The job of a table that is being resharded. */
export function jobOf(cluster: Cluster, table: Table): Job {
  if (!jobs.has(table)) jobs.set(table, new Job(cluster, table));
  return jobs.get(table)!;
}
