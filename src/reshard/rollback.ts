import { hasCode } from '../errors.js';
import { groupBy } from '../group-by.js';
import { quoteName } from '../mysql/quote.js';
import type { ReshardSource } from '../mysql/reshard-connection.js';
import { createFences, fenceRows, type Job, nodeName, type Resharded, shardIoOf } from '../router/shard-io.js';
import { dropPins } from './copy/prevent-truncate.js';
import { dropTriggers } from './copy/triggers.js';
import { dropWorkTables } from './copy/work-tables.js';
import { Runner } from './job/runner.js';
import { changeState, currentJob, expectPhase, type RunOptions } from './job/state.js';

export interface RollbackResult {
  /** The new tables, as `source.table`, whose source could not be reached. Nothing uses them any more. */
  readonly leftBehind: readonly string[];
}

/** Long enough for a restart. The copies are of no use, so a server that stays away must not keep the job open. */
const waitForTargetsMs = 10_000;

/** Ends a job that is not finished. The old layout has had every write all along, so only the copies are dropped. */
export async function rollBackReshard(
  router: Resharded,
  name: string,
  options: RunOptions = {},
): Promise<RollbackResult> {
  const io = shardIoOf(router);
  const giveUpAtMs = performance.now() + Math.min(waitForTargetsMs, options.patienceMs ?? Infinity);
  // This comes before the job is taken, since it is what stops a runner that has it.
  await changeState(await currentJob(io, name), (state) => {
    expectPhase(name, state, 'preparing', 'backfill', 'verifying', 'verified', 'finishing', 'rolling-back');
    return { phase: 'rolling-back', readPercent: 0 };
  });
  return Runner.run(io, name, options, async (runner) => {
    const job = await runner.jobIn('rolling-back');
    await stopDualWrite(runner, job);
    const leftBehind = await dropTargets(runner, job, giveUpAtMs);
    await runner.end(job);
    return { leftBehind };
  });
}

async function stopDualWrite(runner: Runner, job: Job): Promise<void> {
  // Reads of the new layout must stop before the triggers that vouch for them do.
  for (const source of job.oldSources) await removeFences(runner, source, fenceRows(job.state, 'drains'));
  await job.reopenFences(job.oldSources);
  await runner.outwaitRouters();
  await dropTriggers(runner, job);
  await dropPins(runner, job);
  await dropWorkTables(runner, job);
  for (const source of job.oldSources) await removeFences(runner, source, fenceRows(job.state));
  runner.say('Dual write is off');
}

/** Gives the tables that it had to leave. */
async function dropTargets(runner: Runner, job: Job, giveUpAtMs: number): Promise<string[]> {
  const left: string[] = [];
  for (const [name, nodes] of groupBy(job.targets, ({ source }) => source)) {
    try {
      const source = job.sourceOf(nodes[0]);
      await removeFences(runner, source, fenceRows(job.state));
      for (const { table } of nodes) await runner.ddl(job, source, table, `DROP TABLE IF EXISTS ${quoteName(table)}`);
    } catch (error) {
      const gone = !job.io.hasSource(name) || (hasCode(error, 'SEGMINT_UNAVAILABLE') && performance.now() > giveUpAtMs);
      if (!gone) throw error;
      left.push(...nodes.map(nodeName));
    }
  }
  return left;
}

async function removeFences(runner: Runner, source: ReshardSource, rows: string): Promise<void> {
  await (await runner.on(source)).query(`${createFences}; DELETE FROM segmint_fences WHERE ${rows}`);
}
