import { hasCode } from '../errors.js';
import { groupBy } from '../group-by.js';
import { quoteName } from '../mysql/quote.js';
import type { ReshardSource } from '../mysql/reshard-connection.js';
import { createFences, fenceRows, nodeName, type Resharded, shardIoOf } from '../router/shard-io.js';
import { dropPins } from './copy/prevent-truncate.js';
import { dropTriggers } from './copy/triggers.js';
import { dropWorkTables } from './copy/work-tables.js';
import type { Move } from './job/move.js';
import { Runner } from './job/runner.js';
import { changeStates, currentMove, expectPhase, type RunOptions } from './job/state.js';

export interface RollbackResult {
  /** The new tables, as `source.table`, whose source could not be reached. Nothing uses them any more. */
  readonly leftBehind: readonly string[];
}

/** Long enough for a restart. The copies are of no use, so a server that stays away must not keep the job open. */
const waitForTargetsMs = 10_000;

/** Ends a move that is not finished. The old layout has had every write all along, so only the copies are dropped. */
export async function rollBackReshard(
  router: Resharded,
  name: string,
  options: RunOptions = {},
): Promise<RollbackResult> {
  const io = shardIoOf(router);
  const giveUpAtMs = performance.now() + Math.min(waitForTargetsMs, options.patienceMs ?? Infinity);
  // This comes before the job is taken, since it is what stops a runner that has it.
  await changeStates(await currentMove(io, name), ({ state }) => {
    expectPhase(name, state, 'preparing', 'backfill', 'verifying', 'verified', 'finishing', 'rolling-back');
    return { phase: 'rolling-back', readPercent: 0 };
  });
  return Runner.run(io, name, options, async (runner) => {
    const move = await runner.moveIn('rolling-back');
    await stopDualWrite(runner, move);
    const leftBehind = await dropTargets(runner, move, giveUpAtMs);
    await runner.end(move);
    await io.forgetRecords(move.tables.filter(({ reshard }) => reshard?.wasUnlisted).map((table) => table.name));
    return { leftBehind };
  });
}

async function stopDualWrite(runner: Runner, move: Move): Promise<void> {
  const { jobs, oldSources } = move;
  const fences = fenceRows(move.first.state);
  // Reads of the new layout must stop before the triggers that vouch for them do.
  for (const source of oldSources) await removeFences(runner, source, `${fences} AND part = 'drains'`);
  await move.reopenFences(oldSources);
  await runner.outwaitRouters();
  // One table's triggers fill the queues of others.
  for (const job of jobs) await dropTriggers(runner, job);
  for (const job of jobs) {
    await dropPins(runner, job);
    await dropWorkTables(runner, job);
  }
  for (const source of oldSources) await removeFences(runner, source, fences);
  runner.say('Dual write is off');
}

/** Gives the tables that it had to leave. */
async function dropTargets(runner: Runner, { jobs, first: job }: Move, giveUpAtMs: number): Promise<string[]> {
  const left: string[] = [];
  for (const [name, nodes] of groupBy(
    jobs.flatMap(({ targets }) => targets),
    ({ source }) => source,
  )) {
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
