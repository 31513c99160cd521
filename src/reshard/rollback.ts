import { hasCode } from '../errors.js';
import { groupBy } from '../group-by.js';
import { quoteName } from '../mysql/quote.js';
import type { Source } from '../router/backend/source.js';
import { nodeName } from '../router/catalog/table.js';
import { createFences, fenceRows, reopenAbandoned } from '../router/fencing/fences.js';
import type { Job } from '../router/fencing/job.js';
import type { Router } from '../router/library/router.js';
import { changeState, currentJob, expectPhase, type RunOptions } from './job/state.js';
import { dropPins } from './copy/prevent-truncate.js';
import { Runner } from './job/runner.js';
import { dropTriggers } from './copy/triggers.js';
import { dropWorkTables } from './copy/work-tables.js';

export interface RollbackResult {
  /** The new tables, as `source.table`, whose source could not be reached. Nothing uses them any more. */
  readonly leftBehind: readonly string[];
}

/** Long enough for a restart. The copies are of no use, so a server that stays away must not keep the job open. */
const waitForTargetsMs = 10_000;

/** Ends a job that is not finished. The old layout has had every write all along, so only the copies are dropped. */
export async function rollBackReshard(
  { runtime }: Router,
  name: string,
  options: RunOptions = {},
): Promise<RollbackResult> {
  const giveUpAtMs = performance.now() + Math.min(waitForTargetsMs, options.patienceMs ?? Infinity);
  // This comes before the job is taken, since it is what stops a runner that has it.
  await changeState(await currentJob(runtime, name), (state) => {
    expectPhase(name, state, 'preparing', 'backfill', 'verifying', 'verified', 'finishing', 'rolling-back');
    return { phase: 'rolling-back', readPercent: 0 };
  });
  return Runner.run(runtime, name, options, async (runner) => {
    const job = await runner.jobIn('rolling-back');
    await stopDualWrite(runner, job);
    const leftBehind = await dropTargets(runner, job, giveUpAtMs);
    await runner.end(job);
    return { leftBehind };
  });
}

async function stopDualWrite(runner: Runner, job: Job): Promise<void> {
  // Reads of the new layout must stop before the triggers that vouch for them do.
  for (const source of job.oldSources) await removeFences(runner, source, fenceRows(job, 'drains'));
  await reopenAbandoned(job, job.oldSources);
  await runner.outwaitRouters();
  await dropTriggers(runner, job);
  await dropPins(runner, job);
  await dropWorkTables(runner, job);
  for (const source of job.oldSources) await removeFences(runner, source, fenceRows(job));
  runner.say('Dual write is off');
}

/** Gives the tables that it had to leave. */
async function dropTargets(runner: Runner, job: Job, giveUpAtMs: number): Promise<string[]> {
  const { sources } = job.cluster;
  const left: string[] = [];
  for (const [name, nodes] of groupBy(job.targets, ({ source }) => source)) {
    try {
      const source = sources.get(name);
      await removeFences(runner, source, fenceRows(job));
      for (const { table } of nodes) await runner.ddl(job, source, table, `DROP TABLE IF EXISTS ${quoteName(table)}`);
    } catch (error) {
      const gone = !sources.has(name) || (hasCode(error, 'SEGMINT_UNAVAILABLE') && performance.now() > giveUpAtMs);
      if (!gone) throw error;
      left.push(...nodes.map(nodeName));
    }
  }
  return left;
}

async function removeFences(runner: Runner, source: Source, rows: string): Promise<void> {
  await (await runner.on(source)).query(`${createFences}; DELETE FROM segmint_fences WHERE ${rows}`);
}
