import { groupBy } from '../../group-by.js';
import { queryOnce, readEach } from '../../mysql/reshard-connection.js';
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

export const namedDifferences = 100;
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
    const comparison = new Comparison(job, pace.batchRows);
    let rows = 0;
    for await (const range of comparison.ranges()) {
      const suspects = [...new Set(range.found.map(({ identity }) => identity))];
      while (suspects.length > 0) await this.#recheck(comparison, suspects.splice(0, rechecksAtOnce));
      rows += range.rows;
      await pace.passed(range.rows);
      await saveProgress(job);
      this.#runner.progressed(job);
      pace.report('Verified', rows, rowsTotal);
    }
    return { verified: this.#count === 0, rows, differenceCount: this.#count, differences: this.#differences };
  }

  /**
   * Tells a fault from a write in flight. While the new tables are held still, any change that the old rows show
   * either was copied or is still queued, provided that the queue is read last.
   */
  async #recheck(comparison: Comparison, suspects: Identity[]): Promise<void> {
    const job = this.#job;
    await job.withCopyLock(async (lock) => {
      const found = await comparison.mismatches(suspects);
      if (found.length === 0) return;
      const queued = await this.#queuedRepairs(suspects);
      const inFlight = (identity: Identity): boolean => (queued.get(identity)?.tries ?? Infinity) < triesOfStuckRepair;
      const faults = found.filter(
        ({ kind, identity }) => suspects.includes(identity) && (kind === 'misplaced' || !inFlight(identity)),
      );
      this.#count += faults.length;
      for (const { kind, node, identity } of faults.slice(0, namedDifferences - this.#differences.length)) {
        const problem = queued.get(identity)?.problem || undefined;
        this.#differences.push({ kind, table: nodeName(node), row: await this.#describe(identity), problem });
      }
      if (!this.#options.repair) return;
      for (const [shard, here] of groupBy(faults, (fault) => fault.shard)) {
        if (shard === undefined) continue;
        const repairs = here.map(({ identity }) => ({ shard, identity, tries: 0, problem: null }));
        await job.queue.add(job.sourceOf(job.oldNode(shard)), repairs);
      }
      await lock.remove(
        faults.flatMap(({ identity, foundIn }) => (foundIn === undefined ? [] : { identity, home: foundIn })),
      );
    });
  }

  /** For each of these rows that is queued, the entry that has failed least. */
  async #queuedRepairs(identities: Identity[]): Promise<Map<Identity, { tries: number; problem: string | null }>> {
    const { format, queue, oldSources } = this.#job;
    const sql = `SELECT DISTINCT ${format.identityIn(queue.parts)}, tries, problem FROM ${queue.name}
      WHERE ${format.matching(identities, queue.parts).join(' OR ')}`;
    const found = await readEach<[Identity, number, string | null]>(oldSources.map((source) => ({ source, sql })));
    const rows = found.flat().sort((a, b) => b[1] - a[1]);
    return new Map(rows.map(([identity, tries, problem]) => [identity, { tries, problem }]));
  }

  async #describe(identity: Identity): Promise<Difference['row']> {
    const [values] = await queryOnce<[unknown[]]>(this.#job.io.first, `SELECT ${identity}`);
    const text = (value: unknown): string | null =>
      Buffer.isBuffer(value) ? `0x${value.toString('hex')}` : (value?.toString() ?? null);
    return Object.fromEntries(this.#job.format.identityColumns.map(({ name }, at) => [name, text(values[at])]));
  }
}
