import { SegmintError } from '../../errors.js';
import { type Job, type Resharded, shardIoOf } from '../../router/shard-io.js';
import { captures } from '../copy/triggers.js';
import type { PaceOptions } from '../job/pace.js';
import { Runner } from '../job/runner.js';
import { changeState, currentJob, expectPhase, type RunOptions } from '../job/state.js';
import { checkIntact, Tampered } from './check-tampering.js';
import { type Verification, Verifier } from './verifier.js';

export interface VerifyOptions extends RunOptions, PaceOptions {
  /** Copies the rows that differ again, then verifies once more. */
  repair?: boolean | undefined;
}

export interface VerifyResult extends Verification {
  /** How many differences a first pass found and repaired. */
  readonly repaired: number;
}

export const unverified = { phase: 'verifying', readPercent: 0 } as const;

/** Compares the two layouts under live writes. A failure sends all reads back to the old one. */
export function verifyReshard(router: Resharded, name: string, options: VerifyOptions = {}): Promise<VerifyResult> {
  return Runner.run(shardIoOf(router), name, options, async (runner) =>
    verifyJob(runner, await runner.jobIn('verifying', 'verified'), options),
  );
}

export async function verifyJob(runner: Runner, job: Job, options: VerifyOptions): Promise<VerifyResult> {
  await checkIntact(job, captures).catch(async (error) => {
    if (error instanceof Tampered) await runner.advance(job, unverified);
    throw error;
  });
  const first = await new Verifier(runner, job, options).run();
  if (!first.verified) job = await runner.advance(job, unverified);
  const last =
    first.verified || !options.repair ? first : await new Verifier(runner, job, { ...options, repair: false }).run();
  if (last.verified && job.state.phase === 'verifying') await runner.advance(job, { phase: 'verified' });
  return { ...last, repaired: Math.max(first.differenceCount - last.differenceCount, 0) };
}

/** Sends a share of the reads outside transactions to the new layout. Routers follow within their refresh interval. */
export async function switchReads(router: Resharded, name: string, percent: number): Promise<void> {
  if (!(percent >= 0 && percent <= 100))
    throw new SegmintError('SEGMINT_INVALID_ARGUMENT', '--reads must be from 0 to 100');
  await changeState(await currentJob(shardIoOf(router), name), (state) => {
    expectPhase(name, state, 'verified');
    return { readPercent: percent };
  });
}
