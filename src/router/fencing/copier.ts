import { invariant } from '../../errors.js';
import { groupBy } from '../../group-by.js';
import { quoteName } from '../../mysql/quote.js';
import { queryOnce, type ReshardSource } from '../../mysql/reshard-connection.js';
import type { Identity } from '../../mysql/row-format.js';
import { CopyLock } from './copy-lock.js';
import type { Copy, Image } from './copy-writer.js';
import type { Job } from './job.js';
import { type Repair, RepairQueue } from './repair-queue.js';

const repairsPerBatch = 1000;

interface Read {
  readonly shard: number;
  readonly condition: string;
}

type Row = [identity: Identity, key: unknown, literals: string | null, ...documents: (Buffer | null)[]];

/** Makes the new tables match the old. It takes no lock on an old row, so no application ever waits for it. */
export class Copier {
  readonly queue: RepairQueue;
  readonly #job: Job;

  constructor(job: Job) {
    this.#job = job;
    this.queue = new RepairQueue(job);
  }

  /** Copies an old shard's next rows. Gives how many it read, and the last of them. */
  copy(shard: number, after: Identity | undefined, limit: number): Promise<{ count: number; last?: Identity }> {
    const job = this.#job;
    const condition = `${job.format.between(after)} ORDER BY ${job.format.order} LIMIT ${limit}`;
    return CopyLock.during(job, true, async (lock) => {
      const rows = await this.#transfer(lock, job.sourceOf(job.oldNode(shard)), [{ shard, condition }]);
      return { count: rows.length, last: rows.at(-1)?.[0] };
    });
  }

  /** Makes one batch of a source's queued repairs, up to an entry if one is named. Says whether more may be left. */
  async drain(source: ReshardSource, { wait = true, upTo = '~0' } = {}): Promise<boolean> {
    const job = this.#job;
    const repairs = await this.queue.read(source, repairsPerBatch, `id <= ${upTo}`);
    if (repairs.length === 0) return false;
    const copies: Copy[] = [];
    const reads: Read[] = [];
    for (const [shard, all] of groupBy(repairs, (repair) => repair.shard)) {
      const distinct = [...new Map(all.map((repair) => [repair.identity, repair])).values()];
      const homes = await job.homesOf(
        shard,
        distinct.map(({ key }) => key),
      );
      // A row that stays needs nothing. One that has no home is looked up, since it must not be forgotten.
      const moving = distinct
        .map(({ identity }, at) => ({ identity, home: homes[at] }))
        .filter(({ home }) => (home ?? Infinity) >= job.kept);
      copies.push(...moving.filter((row): row is Copy => row.home !== undefined));
      reads.push(
        ...job.format.matching(moving.map(({ identity }) => identity)).map((condition) => ({ shard, condition })),
      );
    }
    if (reads.length > 0) {
      await CopyLock.during(job, wait, async (lock) => {
        await lock.remove(copies);
        await this.#transfer(lock, source, reads, repairs);
      });
    }
    await this.queue.remove(source, repairs);
    return repairs.length === repairsPerBatch;
  }

  /** Copies the rows that meet the conditions. Those that can't be go to the back of the queue, and so block a finish. */
  async #transfer(
    lock: CopyLock,
    source: ReshardSource,
    reads: Read[],
    repairs: readonly Repair[] = [],
  ): Promise<Row[]> {
    const job = this.#job;
    const { format, state, movedKeys } = job;
    const items = `${format.identity}, ${quoteName(state.to.shardKey)}, ${format.items}`;
    const selects = reads.map(
      ({ shard, condition }) => `SELECT ${items} FROM ${quoteName(job.oldNode(shard).table)} WHERE ${condition}`,
    );
    const answer = await queryOnce<unknown>(source, selects.join(';'));
    const results = (reads.length > 1 ? answer : [answer]) as Row[][];

    const images: Image[] = [];
    const failures: Omit<Repair, 'tries'>[] = [];
    for (const [index, { shard }] of reads.entries()) {
      const rows = results[index];
      invariant(rows, 'each SELECT has a result');
      const homes = await job.homesOf(
        shard,
        rows.map(([, key]) => key),
      );
      for (const [at, [identity, , literals, ...documents]] of rows.entries()) {
        const home = homes[at];
        if (home === undefined)
          failures.push({ shard, identity, problem: 'its shard key does not belong in that table' });
        else if (home >= job.kept) images.push({ shard, identity, home, literals, documents });
      }
    }
    failures.push(...(await lock.put(images)));

    if (movedKeys && images.length > 0) {
      const keys = new Set(images.map(({ identity }) => identity.split(',')[format.keyAt]));
      await queryOnce(source, `INSERT IGNORE INTO ${movedKeys} VALUES (${[...keys].join('),(')})`);
    }
    const tries = new Map(repairs.map((repair) => [repair.identity, repair.tries]));
    await this.queue.add(
      source,
      failures.map((failure) => ({ ...failure, tries: (tries.get(failure.identity) ?? 0) + 1 })),
    );
    return results.flat();
  }
}
