import { quoteValue } from '../../mysql/quote.js';
import { queryOnce, type ReshardSource } from '../../mysql/reshard-connection.js';
import type { Identity } from '../../mysql/row-format.js';
import type { ShardKey } from '../catalog/shard-key.js';
import { fenceRows } from './fences.js';
import type { Job } from './job.js';

/** A row of an old shard whose copy may be out of date. */
export interface Repair {
  readonly shard: number;
  readonly identity: Identity;
  /** How often it could not be copied, and why not. */
  readonly tries: number;
  readonly problem: string | null;
}

/**
 * In place of a problem, a child's trigger says that the change left the row's place alone. Whatever moves it makes
 * another entry, whose repair looks for a copy in every new shard.
 */
export const inPlace = '';

export interface QueuedRepair extends Repair {
  readonly id: string;
  /** Its old and new shard keys, where the table has them. */
  readonly oldKey: unknown;
  readonly key: unknown;
}

/**
 * The rows that changed, in a table beside the old shards. Triggers fill it in the writer's own transaction. Entries
 * become visible out of order, so there is no cursor: each is deleted once it is done.
 */
export class RepairQueue {
  readonly name: string;
  /** The columns that hold the identity. */
  readonly parts: string[];
  readonly #job: Job;

  constructor(job: Job) {
    this.#job = job;
    this.name = `segmint_queue_${job.state.job}`;
    this.parts = job.format.identityColumns.map((_, at) => `part_${at}`);
  }

  /** AUTO_INCREMENT would lock the whole queue for each UPDATE's duration, and deadlock writers. */
  insertion(repairs: readonly Repair[]): string {
    const rows = repairs.map(
      ({ shard, tries, problem, identity }) =>
        `(UUID_SHORT(), ${shard}, ${tries}, ${quoteValue(problem)}, ${identity})`,
    );
    return `INSERT INTO ${this.name} VALUES ${rows.join(',')}`;
  }

  async add(source: ReshardSource, repairs: readonly Repair[]): Promise<void> {
    if (repairs.length > 0) await queryOnce(source, this.insertion(repairs));
  }

  /** The oldest entries that meet a condition. */
  async read(source: ReshardSource, limit: number, condition = 'TRUE'): Promise<QueuedRepair[]> {
    const { format, oldKey, key } = this.#job;
    const keys = [oldKey, key].map((each) => this.partOf(each) ?? 'NULL');
    const rows = await queryOnce<[string, number, number, string | null, string, unknown, unknown][]>(
      source,
      `SELECT id, shard, tries, problem, ${format.identityIn(this.parts)}, ${keys.join()}
        FROM ${this.name} WHERE ${condition} ORDER BY id LIMIT ${limit}`,
    );
    return rows.map(([id, shard, tries, problem, identity, oldKey, key]) => ({
      id,
      shard,
      tries,
      problem,
      identity,
      oldKey,
      key,
    }));
  }

  /** The column that holds a shard key. */
  partOf(key: ShardKey | undefined): string | undefined {
    return this.parts[this.#job.format.positionOf(key?.column.name)];
  }

  /** A join, since the server may scan for `IN`, and would then wait for the entries of open transactions. */
  async remove(source: ReshardSource, done: readonly QueuedRepair[]): Promise<void> {
    const ids = `JSON_TABLE('${JSON.stringify(done.map(({ id }) => id))}', '$[*]' COLUMNS (id BIGINT UNSIGNED PATH '$'))`;
    await queryOnce(
      source,
      `BEGIN; UPDATE segmint_fences SET counter = counter + 1 WHERE ${fenceRows(this.#job.state, 'drains')};
      DELETE q FROM ${ids} AS done STRAIGHT_JOIN ${this.name} AS q FORCE INDEX (PRIMARY) ON q.id = done.id; COMMIT`,
    );
  }
}
