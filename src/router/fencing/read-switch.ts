import { hasCode } from '../../errors.js';
import { quoteValue } from '../../mysql/quote.js';
import { asText } from '../backend/link.js';
import type { Layout } from '../catalog/layout.js';
import type { StatementPlanner } from '../plan/plan.js';
import { constraintOf, valuesOf } from '../plan/pruning.js';
import { findRoutes } from '../route/find-routes.js';
import type { Planners } from '../route/planners.js';
import type { Constants } from '../sql/bound.js';
import { setsLastInsertId } from '../sql/functions.js';
import { unknownCalls } from '../sql/portable.js';
import type { Attempt } from './attempt.js';
import { fenceRows } from './fences.js';
import type { Job, Jobs } from './job.js';
import { RepairQueue } from './repair-queue.js';

/** A longer queue is taken to hold every key. */
const entriesExamined = 1000;
const restAfterOutageMs = 2000;

/**
 * Sends a share of reads to the new layout. Such an answer counts only if no repair of its rows was queued or made
 * from before the read until after it, so it is the answer that the old layout would have given.
 */
export class ReadSwitch {
  readonly #layouts = new WeakMap<Layout, Map<Job, Layout>>();
  readonly #jobs: Jobs;
  readonly #planners: Planners;
  #restUntilMs = 0;

  constructor(jobs: Jobs, planners: Planners) {
    this.#jobs = jobs;
    this.#planners = planners;
  }

  /** Undefined when the old layout must answer. */
  async read<T>(attempt: Attempt, run: (layout: Layout) => Promise<T>): Promise<{ result: T } | undefined> {
    const { bound } = attempt;
    if (!bound.is('query') || bound.statement.root.lock || performance.now() < this.#restUntilMs) return undefined;
    // A stored function may write, and so must not run on both layouts.
    if (unknownCalls(bound.statement.root).length > 0 || setsLastInsertId(bound.statement.root)) return undefined;
    const planner = await this.#planners.plannerOf(bound.statement, attempt.layout);
    const { prepared } = planner;
    const roll = Math.random() * 100;
    const ref = prepared.analysis.refs.find(
      ({ table: { reshard } }) => reshard?.phase === 'verified' && roll < reshard.readPercent,
    );
    const job = ref && this.#jobs.of(ref.table);
    if (!job || job.unknownSource) return undefined;
    try {
      const stamp = await stampReader(planner, bound.values, job);
      const before = await stamp();
      if (before === undefined) return undefined;
      const result = await run(this.#layoutFor(attempt.layout, job));
      if ((await stamp()) === before) return { result };
    } catch (error) {
      // A mistake in the statement will show again on the old layout.
      if (hasCode(error, 'SEGMINT_UNAVAILABLE')) this.#restUntilMs = performance.now() + restAfterOutageMs;
    }
    attempt.touched.clear();
    return undefined;
  }

  #layoutFor(layout: Layout, job: Job): Layout {
    const byJob = this.#layouts.get(layout) ?? new Map<Job, Layout>();
    const switched = byJob.get(job) ?? layout.with(job.after);
    this.#layouts.set(layout, byJob.set(job, switched));
    return switched;
  }
}

/** Gives a function that reads the old sources' counts of drains, or undefined while the statement's rows await repair. */
async function stampReader(
  { prepared, routing }: StatementPlanner,
  values: Constants,
  job: Job,
): Promise<() => Promise<string | undefined>> {
  const routes = [...(await findRoutes(routing, values))].filter(([ref]) => ref.table === job.table);
  const shards = [...new Set(routes.flatMap(([, route]) => route))];
  const [[ref] = []] = routes;
  const constraint = ref && routes.length === 1 && constraintOf(prepared.analysis, { ref, column: job.key.column });
  const keys = constraint ? valuesOf(constraint, values) : undefined;
  const queue = new RepairQueue(job);
  const byKey = keys?.length && !keys.includes(null) ? ` AND shard_key IN (${keys.map(quoteValue).join(',')})` : '';
  const sql = `SELECT counter FROM segmint_fences WHERE ${fenceRows(job.state, 'drains')} AND closed_at = 0 AND (
    SELECT COUNT(*) < ${entriesExamined} AND IFNULL(SUM(shard IN (${shards.join(',')})${byKey}), 0) = 0
    FROM (SELECT shard, ${queue.parts[job.format.keyAt]} AS shard_key FROM ${queue.name} LIMIT ${entriesExamined}) AS queued)`;
  const sources = job
    .sources(shards.map((shard) => job.oldNode(shard)))
    .map(({ name }) => job.cluster.sources.get(name));
  return async () => {
    const answers = await Promise.all(sources.map((source) => source.query<string[][]>(sql, asText)));
    return answers.every(([rows]) => rows.length > 0) ? answers.map(([rows]) => rows).join() : undefined;
  };
}
