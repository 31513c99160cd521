import { quoteValue } from '../../mysql/quote.js';
import { typeOf } from '../../mysql/schema.js';
import type { Source } from '../backend/source.js';
import { fenceRows } from './fences.js';
import { Hold } from '../../mysql/reshard-connection.js';
import type { Job } from './job.js';
import type { Identity } from '../../mysql/row-format.js';

/** A row of an old shard whose copy may be out of date. */
export interface Repair {
  readonly shard: number;
  readonly identity: Identity;
  /** How often it could not be copied, and why not. */
  readonly tries: number;
  readonly problem: string | null;
}

export interface QueuedRepair extends Repair {
  readonly id: string;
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
  readonly #identity: string;

  constructor(job: Job) {
    this.#job = job;
    this.name = `segmint_queue_${job.state.job}`;
    this.parts = job.format.identityColumns.map((_, at) => `part_${at}`);
    this.#identity = job.format.identityIn(this.parts);
  }

  get definition(): string {
    const parts = this.#job.format.identityColumns.map((column, at) => `${this.parts[at]} ${typeOf(column)} NULL`);
    return `CREATE TABLE IF NOT EXISTS ${this.name} (id BIGINT UNSIGNED PRIMARY KEY, shard INT NOT NULL,
      tries INT NOT NULL, problem VARCHAR(500), ${parts.join(', ')}) ENGINE = InnoDB CHARSET = utf8mb4`;
  }

  /** AUTO_INCREMENT would lock the whole queue for each UPDATE's duration, and deadlock writers. */
  insertion(repairs: readonly Repair[]): string {
    const rows = repairs.map(
      ({ shard, tries, problem, identity }) =>
        `(UUID_SHORT(), ${shard}, ${tries}, ${quoteValue(problem)}, ${identity})`,
    );
    return `INSERT INTO ${this.name} VALUES ${rows.join(',')}`;
  }

  async add(source: Source, repairs: readonly Repair[]): Promise<void> {
    if (repairs.length > 0) await Hold.once(source, this.insertion(repairs));
  }

  /** The oldest entries that meet a condition. */
  async read(source: Source, limit: number, condition = 'TRUE'): Promise<QueuedRepair[]> {
    const rows = await Hold.once<[string, number, number, string | null, unknown, string][]>(
      source,
      `SELECT id, shard, tries, problem, ${this.parts[this.#job.format.keyAt]}, ${this.#identity}
        FROM ${this.name} WHERE ${condition} ORDER BY id LIMIT ${limit}`,
    );
    return rows.map(([id, shard, tries, problem, key, identity]) => ({ id, shard, tries, problem, key, identity }));
  }

  /** For each of these rows that is queued, the entry that has failed least. */
  async triesOf(source: Source, shard: number, identities: readonly Identity[]): Promise<Map<Identity, Repair>> {
    const least = new Map<Identity, Repair>();
    for (const condition of this.#job.format.matching(identities, this.parts)) {
      const rows = await Hold.once<[Identity, number, string | null][]>(
        source,
        `SELECT DISTINCT ${this.#identity}, tries, problem FROM ${this.name} WHERE shard = ${shard} AND (${condition}) ORDER BY tries DESC`,
      );
      for (const [identity, tries, problem] of rows) least.set(identity, { shard, identity, tries, problem });
    }
    return least;
  }

  /** A join, since the server may scan for `IN`, and would then wait for the entries of open transactions. */
  async remove(source: Source, done: readonly QueuedRepair[]): Promise<void> {
    const ids = done.map(({ id }) => `SELECT ${id} AS id`).join(' UNION ALL ');
    await Hold.once(
      source,
      `BEGIN; UPDATE segmint_fences SET counter = counter + 1 WHERE ${fenceRows(this.#job, 'drains')};
      DELETE q FROM (${ids}) AS done STRAIGHT_JOIN ${this.name} AS q FORCE INDEX (PRIMARY) ON q.id = done.id; COMMIT`,
    );
  }

  async newestId(source: Source): Promise<string | undefined> {
    return (await Hold.once<string[][]>(source, `SELECT MAX(id) FROM ${this.name}`))[0]![0] ?? undefined;
  }

  async length(source: Source): Promise<number> {
    return Number((await Hold.once(source, `SELECT COUNT(*) FROM ${this.name}`))[0]![0]);
  }
}
