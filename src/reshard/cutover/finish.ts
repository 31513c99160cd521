import { readDefinition } from '../../mysql/definition.js';
import { quoteName } from '../../mysql/quote.js';
import { again, retry } from '../../retry.js';
import { type Job, type Resharded, shardIoOf } from '../../router/shard-io.js';
import { allTriggers, createTriggers, guards } from '../copy/triggers.js';
import type { PaceOptions } from '../job/pace.js';
import { readProgress, saveProgress } from '../job/progress.js';
import { isPassing, Runner } from '../job/runner.js';
import { conflict, type RunOptions } from '../job/state.js';
import { checkIntact, Tampered } from '../verify/check-tampering.js';
import { unverified, verifyJob } from '../verify/verify.js';
import { checkQueue, cutOver } from './cutover.js';
import { reserveIds, type TagStore } from './numbering.js';
import { RebuildWatch } from './rebuild-watch.js';

export interface FinishOptions extends RunOptions, PaceOptions {
  /** Needed for an unsplit table whose IDs are to come from a tag. */
  tags?: TagStore | undefined;
}

const firstIdMargin = 100_000n;
const maxReservations = 4;
const objectionChecks = 8;

/** Makes the new layout the only one that is written. The old rows are kept. */
export function finishReshard(router: Resharded, name: string, options: FinishOptions = {}): Promise<void> {
  return Runner.run(shardIoOf(router), name, options, async (runner) => {
    let job = await runner.jobIn('verified', 'finishing', 'finished');
    if (job.state.phase === 'finishing') job = await stepBack(runner, job);
    if (job.state.phase === 'verified') {
      await checkRouters(job);
      await RebuildWatch.during(job, (watch) => verifyAndPublish(runner, job, watch, options));
      job = await runner.jobIn('finished');
      await saveProgress(job);
      runner.say('The new layout is the authority');
    }
    await retire(runner, job);
  });
}

/** The name under which an unsplit table is kept until the cleanup. */
export function retiredName({ table, state }: Job): string {
  return `segmint_old_${state.job}_${table.name}`.slice(0, 64);
}

/** Renames an unsplit table away, so that programs which still read it fail too. */
export async function retire(runner: Runner, job: Job): Promise<void> {
  const node = job.oldNode(0);
  const source = job.sourceOf(node);
  if (job.kept > 0 || (await readDefinition(source, retiredName(job)))) return;
  // Until then a router could queue behind the rename.
  await runner.outwaitRouters();
  await runner.ddl(job, source, node.table, `RENAME TABLE ${quoteName(node.table)} TO ${quoteName(retiredName(job))}`);
}

/** Triggers don't see every change, and there is no way back from here. */
async function verifyAndPublish(
  runner: Runner,
  verified: Job,
  watch: RebuildWatch,
  { tags, ...pace }: FinishOptions,
): Promise<void> {
  const { differenceCount } = await verifyJob(runner, verified, pace);
  if (differenceCount > 0)
    throw conflict(`${differenceCount} rows of ${runner.name} differ now. segmint reshard verify names them`);
  const job = await runner.advance(verified, { phase: 'finishing' });
  try {
    await publish(runner, job, watch, tags);
  } catch (error) {
    if (!isPassing(error)) await stepBack(runner, job, error).catch(() => {});
    throw error;
  }
}

/** Gives up a finish. The fences open first, since routers open them only while the job is finishing. */
async function stepBack(runner: Runner, job: Job, cause?: unknown): Promise<Job> {
  await job.reopenFences();
  return runner.advance(job, cause instanceof Tampered ? unverified : { phase: 'verified' });
}

/** Each try reserves ten times as many IDs as the last, for AUTO_INCREMENT to give until the cutover. */
function publish(runner: Runner, job: Job, watch: RebuildWatch, store: TagStore | undefined): Promise<void> {
  const giveUp = (): Error => conflict(`AUTO_INCREMENT of ${runner.name} keeps passing the IDs reserved for it`);
  return retry<void>({ maxAttempts: maxReservations, giveUp }, async (attempt) => {
    const ids = await reserveIds(job, store, firstIdMargin * 10n ** BigInt(attempt - 1));
    await runner.outwaitRouters();
    await createTriggers(runner, job, guards);
    const done = await runner.insist(job, runner.name, async (round) => {
      const latest = await runner.jobIn('finishing');
      await Promise.all([checkIntact(latest, allTriggers), checkQueue(latest), checkRouters(latest)]);
      return cutOver(latest, round, ids, watch);
    });
    return done ? undefined : again;
  });
}

/** An objection lapses soon after its router has stopped, or has been given the source. */
async function checkRouters(job: Job): Promise<void> {
  let objection: string | undefined;
  const giveUp = (): Error => conflict(`${objection}, and so could not use the new layout`);
  await retry({ maxAttempts: objectionChecks, pauseMs: () => 400, giveUp }, async () => {
    ({ objection } = await readProgress(job));
    return objection ? again : undefined;
  });
}
