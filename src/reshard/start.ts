import { readDefinition } from '../mysql/definition.js';
import { partsOf } from '../mysql/definition-parts.js';
import { type Job, type Resharded, shardIoOf, withLongNames } from '../router/shard-io.js';
import { backfill } from './copy/backfill.js';
import { createPins } from './copy/prevent-truncate.js';
import { captures, createTriggers } from './copy/triggers.js';
import { createTables } from './copy/work-tables.js';
import type { PaceOptions } from './job/pace.js';
import { createProgress, saveProgress } from './job/progress.js';
import { Runner } from './job/runner.js';
import { conflict, currentTable, expectPhase, type RunOptions } from './job/state.js';
import { checkNewJob } from './plan/check-new-job.js';
import { type Estimate, estimate } from './plan/estimate.js';
import { grants, planJob, type Wish } from './plan/plan-job.js';
import { verifyJob, type VerifyResult } from './verify/verify.js';

export type StartOptions = Wish & RunOptions & PaceOptions;

/** Makes every check that a start would, and says what it would move. */
export async function dryRunReshard(router: Resharded, name: string, wish: Wish): Promise<Estimate> {
  const io = shardIoOf(router);
  const table = await currentTable(io, name);
  if (table.reshard) throw conflict(`${name} is already being resharded; see segmint reshard status`);
  const job = planJob(io, table, wish);
  await checkNewJob(job);
  return estimate(job);
}

/** Starts dual write, copies and verifies. Run again, it goes on from where the job is. */
export function startReshard(router: Resharded, name: string, options: StartOptions): Promise<VerifyResult> {
  return Runner.run(shardIoOf(router), name, options, async (runner) => {
    let job = (await runner.job()) ?? (await record(runner, options));
    expectPhase(name, job.state, 'preparing', 'backfill', 'verifying', 'verified');
    if (!grants(job, options)) {
      throw conflict(
        `${name} is already being resharded to another layout, of ${job.state.to.nodes.length} shards. Roll that back first`,
      );
    }
    if (job.state.phase === 'preparing') {
      await saveProgress(job);
      await Promise.all([createTables(runner, job), runner.outwaitRouters()]);
      await createPins(runner, job);
      await createTriggers(runner, job, captures);
      job = await runner.advance(job, { phase: 'backfill' });
      runner.say('Dual write is on');
    }
    if (job.state.phase === 'backfill') {
      await backfill(runner, job, options);
      job = await runner.advance(job, { phase: 'verifying' });
    }
    return verifyJob(runner, job, options);
  });
}

/** The record comes before all else that the job makes, so that a rollback can find it all. */
async function record(runner: Runner, wish: Wish): Promise<Job> {
  const { io, name } = runner;
  const job = planJob(io, await currentTable(io, name), wish);
  await checkNewJob(job);
  await io.first.control(createProgress);
  const model = job.oldNode(0);
  const keys = job.kept > 0 ? [] : partsOf((await readDefinition(job.sourceOf(model), model.table)) ?? '').keys;
  const longNames = withLongNames(
    job.table.longNames,
    keys.map((key) => key.name),
  );
  if (!(await io.replaceRecord({ ...job.table, longNames, reshard: job.state }))) {
    throw conflict(`${name} changed while it was being checked; run the command again`);
  }
  return runner.jobIn('preparing');
}
