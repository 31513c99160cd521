import { SegmintError } from '../../errors.js';
import { type Resharded, shardIoOf } from '../../router/shard-io.js';
import { captures } from '../copy/triggers.js';
import type { Move } from '../job/move.js';
import type { PaceOptions } from '../job/pace.js';
import { Runner } from '../job/runner.js';
import { changeStates, currentMove, expectPhase, type RunOptions } from '../job/state.js';
import { checkIntact, Tampered } from './check-tampering.js';
import { namedDifferences, type Verification, Verifier } from './verifier.js';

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
    verifyMove(runner, await runner.moveIn('verifying', 'verified'), options),
  );
}

export async function verifyMove(runner: Runner, move: Move, options: VerifyOptions): Promise<VerifyResult> {
  await checkIntact(move, captures).catch(async (error) => {
    if (error instanceof Tampered) await runner.advance(move, unverified);
    throw error;
  });
  const first = await verifyEach(runner, move, options);
  if (!first.verified) move = await runner.advance(move, unverified);
  const last =
    first.verified || !options.repair ? first : await verifyEach(runner, move, { ...options, repair: false });
  if (last.verified && move.phase === 'verifying') await runner.advance(move, { phase: 'verified' });
  runner.failure = last.verified ? undefined : `${last.differenceCount} rows differ between the two layouts`;
  return { ...last, repaired: Math.max(first.differenceCount - last.differenceCount, 0) };
}

async function verifyEach(runner: Runner, { jobs }: Move, options: VerifyOptions): Promise<Verification> {
  const all: Verification[] = [];
  for (const job of jobs) all.push(await new Verifier(runner, job, options).run());
  return {
    verified: all.every(({ verified }) => verified),
    rows: all.reduce((sum, { rows }) => sum + rows, 0),
    differenceCount: all.reduce((sum, { differenceCount }) => sum + differenceCount, 0),
    differences: all.flatMap(({ differences }) => differences).slice(0, namedDifferences),
  };
}

/** Sends a share of the reads outside transactions to the new layout. Routers follow within their refresh interval. */
export async function switchReads(router: Resharded, name: string, percent: number): Promise<void> {
  if (!(percent >= 0 && percent <= 100))
    throw new SegmintError('SEGMINT_INVALID_ARGUMENT', '--reads must be from 0 to 100');
  await changeStates(await currentMove(shardIoOf(router), name), ({ state }) => {
    expectPhase(name, state, 'verified');
    return { readPercent: percent };
  });
}
