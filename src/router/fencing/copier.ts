import { groupBy } from '../../group-by.js';
import { quoteName } from '../../mysql/quote.js';
import { queryOnce, readEach, type ReshardSource } from '../../mysql/reshard-connection.js';
import type { Identity } from '../../mysql/row-format.js';
import { settle } from '../../settle.js';
import { zip } from '../../zip.js';
import { followsParent } from '../catalog/family.js';
import { CopyLock } from './copy-lock.js';
import type { Copy, Image } from './copy-writer.js';
import type { Job } from './job.js';
import { Orphans } from './orphans.js';
import { Placement } from './placement.js';
import { type QueuedRepair, type Repair, RepairQueue } from './repair-queue.js';

const repairsPerBatch = 1000;
const rowsPerRead = 1000;

interface Read {
  readonly shard: number;
  readonly condition: string;
}

type Row = [
  identity: Identity,
  oldKey: unknown,
  key: unknown,
  literals: string | null,
  ...documents: (Buffer | null)[],
];

interface Page {
  readonly shard: number;
  readonly rows: Row[];
}

/** Makes the new tables match the old. It takes no lock on an old row, so no application ever waits for it. */
export class Copier {
  readonly queue: RepairQueue;
  readonly placement: Placement;
  readonly orphans: Orphans;
  readonly #job: Job;

  constructor(job: Job) {
    this.#job = job;
    this.queue = new RepairQueue(job);
    this.placement = new Placement(job);
    this.orphans = new Orphans(job, this.placement, this.queue);
  }

  /** Copies an old shard's next rows. Gives how many it read, and the last of them. */
  copy(shard: number, after: Identity | undefined, limit: number): Promise<{ count: number; last?: Identity }> {
    const job = this.#job;
    const source = job.sourceOf(job.oldNode(shard));
    const read = (from: Identity | undefined, left: number): Promise<Page[]> => {
      const condition = `${job.format.between(from)} ORDER BY ${job.format.order} LIMIT ${Math.min(left, rowsPerRead)}`;
      return this.#read([{ shard, condition }]);
    };
    return CopyLock.during(job, true, async (lock) => {
      let [count, last] = [0, after];
      for (let pages = await read(after, limit); pages.length > 0;) {
        const rows = pages[0]?.rows ?? [];
        count += rows.length;
        last = rows.at(-1)?.[0] ?? last;
        // The old source reads while the new ones write.
        const next = rows.length === rowsPerRead && count < limit ? read(last, limit - count) : Promise.resolve([]);
        await settle<unknown>([next, this.#transfer(lock, source, pages)]);
        pages = await next;
      }
      return { count, last };
    });
  }

  /** Makes one batch of a source's queued repairs, up to an entry if one is named. Says whether more may be left. */
  async drain(source: ReshardSource, { wait = true, upTo = '~0' } = {}): Promise<boolean> {
    const job = this.#job;
    const repairs = await this.queue.read(source, repairsPerBatch, `id <= ${upTo}`);
    if (repairs.length === 0) return false;
    const copies: Copy[] = [];
    const reads: Read[] = [];
    // A child's identity does not say where it is, and it may have been carried to another old shard since.
    const isAnywhere = followsParent(job.table);
    for (const [shard, all] of groupBy(repairs, (repair) => (isAnywhere ? 0 : repair.shard))) {
      const moving = await this.#copiesOf(shard, [...new Map(all.map((each) => [each.identity, each])).values()]);
      for (const [identity, homes] of moving) for (const home of homes) copies.push({ identity, home });
      for (const condition of job.format.matching([...moving.keys()]))
        for (const each of isAnywhere ? job.readShards : [shard]) reads.push({ shard: each, condition });
    }
    if (reads.length > 0) {
      await CopyLock.during(job, wait, async (lock) => {
        await lock.remove(copies);
        await this.#transfer(lock, source, await this.#read(reads), repairs);
      });
    }
    await this.queue.remove(source, repairs);
    return repairs.length === repairsPerBatch;
  }

  /** The new shards that may hold a copy of each row. A row that stays needs nothing, and is left out. */
  async #copiesOf(shard: number, repairs: readonly QueuedRepair[]): Promise<Map<Identity, readonly number[]>> {
    const { placement } = this;
    const { kept, key } = this.#job;
    const belong = await placement.belong(
      shard,
      repairs.map(({ oldKey }) => oldKey),
    );
    const homes = key && (await placement.homesOf(repairs.map((repair) => repair.key)));
    const copies = new Map<Identity, readonly number[]>();
    for (const [at, { identity }] of repairs.entries()) {
      // One that has no home is looked up, since it must not be forgotten.
      const here = belong[at] ? (homes?.[at] ?? placement.filled) : [];
      if (here.every((home) => home >= kept)) copies.set(identity, here);
    }
    return copies;
  }

  /** Copies rows that were read under the lock. Those that can't be go to the back of the queue, and so block a finish. */
  async #transfer(
    lock: CopyLock,
    source: ReshardSource,
    pages: readonly Page[],
    repairs: readonly Repair[] = [],
  ): Promise<void> {
    const { format, movedKeys, kept, key } = this.#job;
    const images: Image[] = [];
    const failures: Omit<Repair, 'tries'>[] = [];
    for (const { shard, rows } of pages) {
      const belong = await this.placement.belong(
        shard,
        rows.map((row) => row[1]),
      );
      const homes = await this.placement.homesOf(rows.map((row) => row[2]));
      for (const [at, [identity, , , literals, ...documents]] of rows.entries()) {
        const here = (belong[at] && homes[at]) || [];
        if (here.length === 0)
          failures.push({ shard, identity, problem: 'its shard key does not belong in that table' });
        for (const home of here) if (home >= kept) images.push({ shard, identity, home, literals, documents });
      }
      await this.orphans.note(
        shard,
        rows.filter((row) => row[2] === null).map(([identity]) => identity),
      );
    }
    failures.push(...(await lock.put(images)));

    if (movedKeys && images.length > 0) {
      const keyAt = format.positionOf(key?.column.name);
      const keys = new Set(images.map(({ identity }) => identity.split(',')[keyAt]));
      await queryOnce(source, `INSERT IGNORE INTO ${movedKeys} VALUES (${[...keys].join('),(')})`);
    }
    const tries = new Map(repairs.map((repair) => [repair.identity, repair.tries]));
    await this.queue.add(
      source,
      failures.map((failure) => ({ ...failure, tries: (tries.get(failure.identity) ?? 0) + 1 })),
    );
  }

  async #read(reads: readonly Read[]): Promise<Page[]> {
    const job = this.#job;
    const { identity, items } = job.format;
    const results = await readEach<Row>(
      reads.map(({ shard, condition }) => ({
        source: job.sourceOf(job.oldNode(shard)),
        sql: `SELECT ${identity}, ${this.placement.keysSql(shard)}, ${items}
          FROM ${quoteName(job.oldNode(shard).table)} WHERE ${condition}`,
      })),
    );
    return zip(reads, results).map(([{ shard }, rows]) => ({ shard, rows }));
  }
}
