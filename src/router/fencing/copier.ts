import { groupBy } from '../../group-by.js';
import { quoteName } from '../../mysql/quote.js';
import { queryOnce, readEach, type ReshardSource } from '../../mysql/reshard-connection.js';
import type { Identity } from '../../mysql/row-format.js';
import { settle } from '../../settle.js';
import { zip } from '../../zip.js';
import { followsParent } from '../catalog/family.js';
import { CopyLock } from './copy-lock.js';
import type { Copy, Image } from './copy-writer.js';
import { oldAlias } from './formats.js';
import type { Job } from './job.js';
import { Orphans } from './orphans.js';
import { Placement } from './placement.js';
import { inPlace, type QueuedRepair, type Repair, RepairQueue } from './repair-queue.js';

const repairsPerBatch = 1000;
/** Each read and each INSERT has its cost, so narrow rows go in longer pages. More would outlive V8's young heap. */
const mostRowsPerRead = 2000;
const mostBytesPerRead = 16_384_000;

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

type Failure = Omit<Repair, 'tries'>;

interface Sorted {
  readonly images: readonly Image[];
  readonly failures: readonly Failure[];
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
    const format = job.formats.aliased;
    const rowsPerRead = Math.min(Math.floor(mostBytesPerRead / format.itemBytes), mostRowsPerRead);
    let [count, last, hasMore] = [0, after, true];
    const next = async (): Promise<Sorted | undefined> => {
      if (!hasMore) return undefined;
      const condition = `${format.between(last)} ORDER BY ${format.order} LIMIT ${Math.min(limit - count, rowsPerRead)}`;
      const pages = await this.#read([{ shard, condition }]);
      const rows = pages[0]?.rows ?? [];
      count += rows.length;
      last = rows.at(-1)?.[0] ?? last;
      hasMore = rows.length === rowsPerRead && count < limit;
      return this.#sort(pages);
    };
    return CopyLock.during(job, true, async (lock) => {
      for (let page = await next(); page;) {
        // The old source reads while the new ones write.
        const following = next();
        await settle<unknown>([following, this.#write(lock, source, page)]);
        page = await following;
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
      for (const condition of job.formats.aliased.matching([...moving.keys()]))
        for (const each of isAnywhere ? job.readShards : [shard]) reads.push({ shard: each, condition });
    }
    if (reads.length > 0) {
      await CopyLock.during(job, wait, async (lock) => {
        const sorted = await this.#sort(await this.#read(reads));
        await this.#write(lock, source, sorted, repairs, staleAmong(copies, sorted.images, repairs));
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

  /** Finds the new shards of rows that were read under the lock. */
  async #sort(pages: readonly Page[]): Promise<Sorted> {
    const { kept } = this.#job;
    const images: Image[] = [];
    const failures: Failure[] = [];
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
    return { images, failures };
  }

  /** Rows that can't be copied go to the back of the queue, and so block a finish. */
  async #write(
    lock: CopyLock,
    source: ReshardSource,
    { images, failures }: Sorted,
    repairs: readonly Repair[] = [],
    stale: readonly Copy[] = [],
  ): Promise<void> {
    const { format, movedKeys, key } = this.#job;
    const refused = await lock.put(images, stale);

    if (movedKeys && images.length > 0) {
      const keyAt = format.positionOf(key?.column.name);
      const keys = new Set(images.map(({ identity }) => identity.split(',')[keyAt]));
      await queryOnce(source, `INSERT IGNORE INTO ${movedKeys} VALUES (${[...keys].join('),(')})`);
    }
    const tries = new Map(repairs.map((repair) => [repair.identity, repair.tries]));
    await this.queue.add(
      source,
      [...failures, ...refused].map((failure) => ({ ...failure, tries: (tries.get(failure.identity) ?? 0) + 1 })),
    );
  }

  async #read(reads: readonly Read[]): Promise<Page[]> {
    const job = this.#job;
    const { identity, items, indexHint } = job.formats.aliased;
    const results = await readEach<Row>(
      reads.map(({ shard, condition }) => {
        const keys = this.placement.joinedKeysSql(shard, oldAlias);
        return {
          source: job.sourceOf(job.oldNode(shard)),
          sql: `SELECT ${identity}, ${keys.items}, ${items}
            FROM ${quoteName(job.oldNode(shard).table)} AS ${oldAlias} ${indexHint} ${keys.join} WHERE ${condition}`,
        };
      }),
    );
    return zip(reads, results).map(([{ shard }, rows]) => ({ shard, rows }));
  }
}

/** Those of the possible copies that must go. A child that has only changed in place has none but where it belongs. */
function staleAmong(copies: readonly Copy[], images: readonly Image[], repairs: readonly Repair[]): readonly Copy[] {
  const moved = new Set(repairs.filter(({ problem }) => problem !== inPlace).map(({ identity }) => identity));
  const stayed = images.filter(({ identity }) => !moved.has(identity));
  const found = new Set(stayed.map(({ identity }) => identity));
  return [...stayed, ...copies.filter(({ identity }) => !found.has(identity))];
}
