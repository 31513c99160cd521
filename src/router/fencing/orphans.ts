import { quoteName } from '../../mysql/quote.js';
import { queryOnce, readEach } from '../../mysql/reshard-connection.js';
import { type Identity, RowFormat } from '../../mysql/row-format.js';
import type { Job } from './job.js';
import type { Placement } from './placement.js';
import type { RepairQueue } from './repair-queue.js';

const rowsAtOnce = 1000;

/**
 * The rows of a child that were copied while an ancestor was missing, listed beside the old shards. They must follow
 * it if it comes. Its trigger can't look for them: that would lock gaps at every insert, and deadlock writers.
 */
export class Orphans {
  readonly #job: Job;
  readonly #placement: Placement;
  readonly #queue: RepairQueue;

  constructor(job: Job, placement: Placement, queue: RepairQueue) {
    this.#job = job;
    this.#placement = placement;
    this.#queue = queue;
  }

  /** Lists rows that no ancestor gave a key, unless a NULL link is the cause: the triggers see that change. */
  async note(shard: number, identities: readonly Identity[]): Promise<void> {
    const { format, orphanList } = this.#job;
    if (!orphanList || identities.length === 0) return;
    const node = this.#job.oldNode(shard);
    const inserts = format.matching(identities).map(
      (condition) => `INSERT IGNORE INTO ${orphanList} SELECT ${this.#key} FROM ${quoteName(node.table)}
        WHERE (${condition}) AND ${this.#placement.isLinkedSql(shard)}`,
    );
    await queryOnce(this.#job.sourceOf(node), inserts.join(';'));
  }

  /** Some of the listed rows whose ancestors have come, for each old shard. */
  async adopted(): Promise<Identity[][]> {
    const job = this.#job;
    const reads = (job.orphanList ? job.readShards : []).map((shard) => ({
      source: job.sourceOf(job.oldNode(shard)),
      sql: `SELECT ${job.format.identity} FROM ${quoteName(job.oldNode(shard).table)}
        WHERE (${this.#key}) IN (SELECT ${this.#key} FROM ${job.orphanList})
        AND ${this.#placement.keySql(shard)} IS NOT NULL LIMIT ${rowsAtOnce}`,
    }));
    return (await readEach<[Identity]>(reads)).map((rows) => rows.flat());
  }

  /** Moves them from the list to the queue. Says whether more may be left. */
  async requeue(): Promise<boolean> {
    const job = this.#job;
    const adopted = await this.adopted();
    for (const [shard, identities] of adopted.entries()) {
      if (identities.length === 0) continue;
      const keys = identities.map((identity) => identity.split(',', job.format.primaryKey.length).join());
      const deletes = new RowFormat(job.schema, [])
        .matching(keys)
        .map((each) => `DELETE FROM ${job.orphanList} WHERE ${each};`);
      const insert = this.#queue.insertion(
        identities.map((identity) => ({ shard, identity, tries: 0, problem: null })),
      );
      await queryOnce(job.sourceOf(job.oldNode(shard)), `BEGIN; ${deletes.join('')} ${insert}; COMMIT`);
    }
    return adopted.some(({ length }) => length === rowsAtOnce);
  }

  /** The list's columns. */
  get #key(): string {
    return this.#job.format.primaryKey.map(({ name }) => quoteName(name)).join();
  }
}
