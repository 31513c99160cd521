import { hostname } from 'node:os';
import { hasCode, messageOf } from '../../errors.js';
import { quoteValue } from '../../mysql/quote.js';
import { isBusy } from '../../mysql/reshard-connection.js';
import { isFinished } from '../catalog/reshard-state.js';
import type { Cluster } from './cluster.js';
import { Copier } from './copier.js';
import { reopenAbandoned } from './fences.js';
import { inBatches, type Job, type Jobs } from './job.js';

/** Writes that come this close together are repaired as one batch. Each table's batch has its cost, so more wait longer. */
const gatherMs = 50;
/** When a burst of this many writes ends, nothing more will gather, and the servers have time. */
const burstWrites = 100;
const lullMs = 5;
/** For what other writers queued. */
const pollMs = 500;

/** A router's half of the dual write: it empties the repair queues in the background, whoever filled them. */
export class Repairer {
  readonly #cluster: Cluster;
  readonly #jobs: Jobs;
  #timer: NodeJS.Timeout | undefined;
  #round: Promise<void> | undefined;
  #gatherMs = gatherMs;
  /** Since the last round began, and in the spell before that. */
  #writes = 0;
  #earlierWrites = 0;
  #closed = false;

  constructor(cluster: Cluster, jobs: Jobs) {
    this.#cluster = cluster;
    this.#jobs = jobs;
  }

  /** Starts a round soon. Rounds then go on for as long as any table is being resharded. */
  wake(): void {
    if (this.#writes++ === 0 && !this.#round) this.#schedule(performance.now() + this.#gatherMs);
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#timer);
  }

  #schedule(dueAtMs: number): void {
    clearTimeout(this.#timer);
    if (this.#closed) return;
    const seen = this.#writes;
    const leftMs = Math.max(dueAtMs - performance.now(), 0);
    const isEarly = leftMs > lullMs && seen > 0 && seen + this.#earlierWrites >= burstWrites;
    const look = (): void => {
      if (isEarly && this.#writes > seen) this.#schedule(dueAtMs);
      else this.#round = this.#run();
    };
    this.#timer = setTimeout(look, isEarly ? lullMs : leftMs).unref();
  }

  async #run(): Promise<void> {
    const cluster = this.#cluster;
    const startedAtMs = performance.now();
    const tables = [...cluster.catalog.layout.tables.values()].filter(
      ({ reshard, schema }) => reshard && schema && !isFinished(reshard),
    );
    [this.#earlierWrites, this.#writes] = [this.#writes, 0];
    this.#gatherMs = Math.min(gatherMs * Math.max(tables.length, 1), pollMs / 2);
    const delaysMs = await inBatches(tables, async (table) => this.#serve(this.#jobs.of(table)).catch(() => pollMs));
    this.#round = undefined;
    const nextAtMs = performance.now() + Math.min(pollMs, ...delaysMs);
    // Writes have been gathering since this round read its queues.
    if (this.#writes > 0) this.#schedule(Math.min(startedAtMs + this.#gatherMs, nextAtMs));
    else if (tables.length > 0) this.#schedule(nextAtMs);
  }

  /** Gives the time until the job needs another round. */
  async #serve(job: Job): Promise<number> {
    const { phase } = job.state;
    if (phase === 'finishing') await reopenAbandoned(job, job.oldSources);
    if (job.unknownSource) await this.#learnSource(job);
    if (job.unknownSource || phase === 'preparing' || phase === 'rolling-back') return pollMs;
    let delayMs = pollMs;
    for (const source of job.oldSources) {
      const more = await new Copier(job).drain(source, { wait: false }).catch((error) => {
        if (isBusy(error)) delayMs = Math.min(delayMs, 2 * gatherMs);
        else if (
          !hasCode(error, 'SEGMINT_UNAVAILABLE', 'SEGMINT_CLOSED') &&
          job.table === this.#cluster.catalog.layout.tables.get(job.table.name)
        )
          this.#cluster.warn(`Repairs of ${job.table.name} stay queued: ${messageOf(error)}`);
        return false;
      });
      if (more) delayMs = 0;
    }
    return delayMs;
  }

  /** A router that can't reach the new layout says so where the runner looks before it finishes. */
  async #learnSource(job: Job): Promise<void> {
    const { catalog, sources } = this.#cluster;
    await catalog.learnSources().catch(() => {});
    if (!job.unknownSource) return;
    const problem = `lacks source ${job.unknownSource} in its shard file`;
    this.#cluster.warn(`The reshard of ${job.table.name} can't finish while this router ${problem}`);
    await sources.first.control(
      `UPDATE segmint_reshards SET objection = ${quoteValue(`A router (process ${process.pid} on ${hostname()}) ${problem}`)},
        objected_at = UTC_TIMESTAMP(3) WHERE job = '${job.state.job}'`,
    );
  }
}
