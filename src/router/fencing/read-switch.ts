import { hasCode } from '../../errors.js';
import { quoteValue } from '../../mysql/quote.js';
import { asText } from '../backend/link.js';
import { followsParent } from '../catalog/family.js';
import type { Layout } from '../catalog/layout.js';
import { membersOf, moveIdOf } from '../catalog/reshard-state.js';
import type { StatementPlanner } from '../plan/plan.js';
import { constraintOf, valuesOf } from '../plan/pruning.js';
import { findRoutes } from '../route/find-routes.js';
import type { Planners } from '../route/planners.js';
import type { Constants } from '../sql/bound.js';
import { setsLastInsertId } from '../sql/functions.js';
import { hasUnknownCalls } from '../sql/portable.js';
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
  readonly #layouts = new WeakMap<Layout, Map<string, Layout>>();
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
    if (hasUnknownCalls(bound.statement.root) || setsLastInsertId(bound.statement.root)) return undefined;
    const planner = await this.#planners.plannerOf(bound.statement, attempt.layout);
    const { prepared } = planner;
    const roll = Math.random() * 100;
    const ref = prepared.analysis.refs.find(
      ({ table: { reshard } }) => reshard?.phase === 'verified' && roll < reshard.readPercent,
    );
    const state = ref?.table.reshard;
    const jobs = state ? membersOf(attempt.layout.tables.values(), state).map((table) => this.#jobs.of(table)) : [];
    // An ALTER shows only from its cutover on.
    if (!state || jobs.some((job) => job.unknownSource || job.state.altered)) return undefined;
    try {
      const stamp = await stampReader(planner, bound.values, jobs);
      const before = await stamp();
      if (before === undefined) return undefined;
      const result = await run(this.#layoutFor(attempt.layout, moveIdOf(state), jobs));
      if ((await stamp()) === before) return { result };
    } catch (error) {
      // A mistake in the statement will show again on the old layout.
      if (hasCode(error, 'SEGMINT_UNAVAILABLE')) this.#restUntilMs = performance.now() + restAfterOutageMs;
    }
    attempt.touched.clear();
    return undefined;
  }

  #layoutFor(layout: Layout, move: string, jobs: readonly Job[]): Layout {
    const byMove = this.#layouts.get(layout) ?? new Map<string, Layout>();
    const switched = byMove.get(move) ?? layout.with(...jobs.map(({ after }) => after));
    this.#layouts.set(layout, byMove.set(move, switched));
    return switched;
  }
}

/** Gives a function that reads the old sources' counts of drains, or undefined while the statement's rows await repair. */
async function stampReader(
  { prepared, routing }: StatementPlanner,
  values: Constants,
  jobs: readonly Job[],
): Promise<() => Promise<string | undefined>> {
  const allRoutes = [...(await findRoutes(routing, values))];
  // A child is found by its ancestors, which the statement need not name.
  const readsAll = jobs.some(
    ({ table, after }) => [table, after].some(followsParent) && allRoutes.some(([ref]) => ref.table === table),
  );
  const reads = jobs.flatMap((job) => {
    const { table, oldKey, key, readShards } = job;
    const routes = allRoutes.filter(([ref]) => ref.table === table);
    const [[ref] = []] = routes;
    if (!ref && !readsAll) return [];
    const shards = oldKey && !readsAll ? [...new Set(routes.flatMap(([, route]) => route))] : readShards;
    const column = (oldKey ?? key)?.column;
    const constraint = ref && column && routes.length === 1 && constraintOf(prepared.analysis, { ref, column });
    const keys = constraint && !readsAll ? valuesOf(constraint, values) : undefined;
    const queue = new RepairQueue(job);
    const byKey = keys?.length && !keys.includes(null) ? ` AND shard_key IN (${keys.map(quoteValue).join(',')})` : '';
    // Nothing is queued when an orphan's parent comes.
    const noOrphans = job.orphanList ? ` AND NOT EXISTS (SELECT 1 FROM ${job.orphanList})` : '';
    const sql = `SELECT counter FROM segmint_fences WHERE ${fenceRows(job.state, 'drains')} AND closed_at = 0${noOrphans} AND (
      SELECT COUNT(*) < ${entriesExamined} AND IFNULL(SUM(shard IN (${shards.join(',')})${byKey}), 0) = 0
      FROM (SELECT shard, ${queue.partOf(oldKey ?? key) ?? 0} AS shard_key FROM ${queue.name} LIMIT ${entriesExamined}) AS queued)`;
    const sources = job.sources(shards.map((shard) => job.oldNode(shard)));
    return sources.map(({ name }) => ({ source: job.cluster.sources.get(name), sql }));
  });
  return async () => {
    const answers = await Promise.all(reads.map(({ source, sql }) => source.query<string[][]>(sql, asText)));
    return answers.every(([rows]) => rows.length > 0) ? answers.map(([rows]) => rows).join() : undefined;
  };
}
