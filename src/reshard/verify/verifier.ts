import { queryOnce, type ReshardSource } from '../../mysql/reshard-connection.js';
import type { Identity } from '../../mysql/row-format.js';
import { type Job, nodeName } from '../../router/shard-io.js';
import { catchUp } from '../copy/catch-up.js';
import { Pace, type PaceOptions } from '../job/pace.js';
import { readProgress, saveProgress } from '../job/progress.js';
import type { Runner } from '../job/runner.js';
import { Comparison, type Mismatch } from './comparison.js';

export interface Difference {
  readonly kind: Mismatch['kind'];
  /** The physical table, as `source.table`. */
  readonly table: string;
  /** The primary key and the shard key. */
  readonly row: Readonly<Record<string, string | null>>;
  /** Why the row can't be copied, if that is the cause. */
  readonly problem?: string | undefined;
}

export interface Verification {
  readonly verified: boolean;
  /** The old rows that were compared. */
  readonly rows: number;
  readonly differenceCount: number;
  /** The first hundred. */
  readonly differences: readonly Difference[];
}

const namedDifferences = 100;
const rechecksAtOnce = 200;
/** One failure may be a unique value that two rows were swapping. */
const triesOfStuckRepair = 2;

/** One pass over both layouts. With `repair`, it also queues what differs to be copied again. */
export class Verifier {
  readonly #runner: Runner;
  readonly #job: Job;
  readonly #options: PaceOptions & { repair?: boolean };
  readonly #differences: Difference[] = [];
  #count = 0;

  constructor(runner: Runner, job: Job, options: PaceOptions & { repair?: boolean }) {
    this.#runner = runner;
    this.#job = job;
    this.#options = options;
  }

  async run(): Promise<Verification> {
    const job = this.#job;
    for (let tries = 0; tries < triesOfStuckRepair; tries++) await catchUp(job);
    const { rowsTotal } = await readProgress(job);
    const pace = new Pace(this.#runner, job.sources(), this.#options);
    let rows = 0;
    for (const shard of job.state.from.keys()) {
      const comparison = new Comparison(job, shard);
      let after: Identity | undefined;
      do {
        const batch = await comparison.oldRows(job.format.between(after), pace.batchRows);
        const last = batch.length < pace.batchRows ? undefined : batch.at(-1)?.[0];
        const judged = new Set<Identity>();
        for await (const found of comparison.mismatches(batch, job.format.between(after, last))) {
          const suspects = found
            .map(({ identity }) => identity)
            .filter((each) => !judged.has(each) && judged.add(each));
          while (suspects.length > 0) await this.#recheck(comparison, shard, suspects.splice(0, rechecksAtOnce));
        }
        after = last;
        rows += batch.length;
        await pace.passed(batch.length);
        await saveProgress(job);
        this.#runner.progressed(job);
        pace.report('Verified', rows, rowsTotal);
      } while (after);
    }
    return { verified: this.#count === 0, rows, differenceCount: this.#count, differences: this.#differences };
  }

  /**
   * Tells a fault from a write in flight. While the new tables are held still, any change that the old rows show
   * either was copied or is still queued, provided that the queue is read last.
   */
  async #recheck(comparison: Comparison, shard: number, suspects: Identity[]): Promise<void> {
    const job = this.#job;
    const source = job.sourceOf(job.oldNode(shard));
    await job.withCopyLock(async (lock) => {
      const condition = job.format.matching(suspects).join(' OR ');
      const found: Mismatch[] = [];
      for await (const some of comparison.mismatches(await comparison.oldRows(condition), condition))
        found.push(...some);
      if (found.length === 0) return;
      const queued = await this.#queuedRepairs(source, shard, suspects);
      const inFlight = (identity: Identity): boolean => (queued.get(identity)?.tries ?? Infinity) < triesOfStuckRepair;
      const faults = found.filter(
        ({ kind, identity }) => suspects.includes(identity) && (kind === 'misplaced' || !inFlight(identity)),
      );
      this.#count += faults.length;
      for (const { kind, node, identity } of faults.slice(0, namedDifferences - this.#differences.length)) {
        const problem = queued.get(identity)?.problem ?? undefined;
        this.#differences.push({ kind, table: nodeName(node), row: await this.#describe(identity), problem });
      }
      if (!this.#options.repair) return;
      await job.queue.add(
        source,
        faults.map(({ identity }) => ({ shard, identity, tries: 0, problem: null })),
      );
      await lock.remove(
        faults.flatMap(({ identity, foundIn }) => (foundIn === undefined ? [] : { identity, home: foundIn })),
      );
    });
  }

  /** For each of these rows that is queued, the entry that has failed least. */
  async #queuedRepairs(
    source: ReshardSource,
    shard: number,
    identities: Identity[],
  ): Promise<Map<Identity, { tries: number; problem: string | null }>> {
    const { format, queue } = this.#job;
    const rows = await queryOnce<[Identity, number, string | null][]>(
      source,
      `SELECT DISTINCT ${format.identityIn(queue.parts)}, tries, problem FROM ${queue.name}
        WHERE shard = ${shard} AND (${format.matching(identities, queue.parts).join(' OR ')}) ORDER BY tries DESC`,
    );
    return new Map(rows.map(([identity, tries, problem]) => [identity, { tries, problem }]));
  }

  async #describe(identity: Identity): Promise<Difference['row']> {
    const [values] = await queryOnce<[unknown[]]>(this.#job.io.first, `SELECT ${identity}`);
    const text = (value: unknown): string | null =>
      Buffer.isBuffer(value) ? `0x${value.toString('hex')}` : (value?.toString() ?? null);
    return Object.fromEntries(this.#job.format.identityColumns.map(({ name }, at) => [name, text(values[at])]));
  }
}
