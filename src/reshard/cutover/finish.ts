import { again, retry } from '../../retry.js';
import { inBatches, type Job, type Resharded, shardIoOf } from '../../router/shard-io.js';
import { allTriggers, createTriggers, guards } from '../copy/triggers.js';
import type { Move } from '../job/move.js';
import type { PaceOptions } from '../job/pace.js';
import { readProgress, saveProgress } from '../job/progress.js';
import { isPassing, Runner } from '../job/runner.js';
import { conflict, type RunOptions } from '../job/state.js';
import { checkIntact, Tampered } from '../verify/check-tampering.js';
import { unverified, verifyMove } from '../verify/verify.js';
import { checkQueue, cutOver } from './cutover.js';
import { retire } from './names.js';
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
    let move = await runner.moveIn('verified', 'finishing', 'finished');
    if (move.phase === 'finishing') move = await stepBack(runner, move);
    if (move.phase === 'verified') {
      await inBatches(move.jobs, checkRouters);
      await RebuildWatch.during(move, (watch) => verifyAndPublish(runner, move, watch, options));
      move = await runner.moveIn('finished');
      await inBatches(move.jobs, (job) => saveProgress(job));
      runner.say('The new layout is the authority');
    }
    await retire(runner, move);
  });
}

/** Triggers don't see every change, and there is no way back from here. */
async function verifyAndPublish(
  runner: Runner,
  verified: Move,
  watch: RebuildWatch,
  { tags, ...pace }: FinishOptions,
): Promise<void> {
  const { differenceCount } = await verifyMove(runner, verified, pace);
  if (differenceCount > 0)
    throw conflict(`${differenceCount} rows of ${verified.name} differ now. segmint reshard verify names them`);
  const move = await runner.advance(verified, { phase: 'finishing' });
  try {
    await publish(runner, move, watch, tags);
  } catch (error) {
    if (!isPassing(error)) await stepBack(runner, move, error).catch(() => {});
    throw error;
  }
}

/** Gives up a finish. The fences open first, since routers open them only while the move is finishing. */
async function stepBack(runner: Runner, move: Move, cause?: unknown): Promise<Move> {
  await move.reopenFences();
  return runner.advance(move, cause instanceof Tampered ? unverified : { phase: 'verified' });
}

/** Each try reserves ten times as many IDs as the last, for the old layout to give until the cutover. */
function publish(runner: Runner, move: Move, watch: RebuildWatch, store: TagStore | undefined): Promise<void> {
  const giveUp = (): Error => conflict(`AUTO_INCREMENT of ${move.name} keeps passing the IDs reserved for it`);
  return retry<void>({ maxAttempts: maxReservations, giveUp }, async (attempt) => {
    const ids = await inBatches(move.jobs, (job) => reserveIds(job, store, firstIdMargin * 10n ** BigInt(attempt - 1)));
    await runner.outwaitRouters();
    await createTriggers(runner, move, guards);
    const done = await runner.insist(move.first, move.name, async (round) => {
      const latest = await runner.moveIn('finishing');
      const checks = inBatches(latest.jobs, (job) => checkQueue(job).then(() => checkRouters(job)));
      await Promise.all([checkIntact(latest, allTriggers), checks]);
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
