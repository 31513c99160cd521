import type { Cause } from '../epochs/epoch.js';

/** Something that may have taken a counter back, over at most `ageMs`. */
export interface Doubt {
  readonly cause: Cause;
  readonly ageMs: number;
}

/** The share of the room that is skipped at once and for each second of age, and the blocks that are added. */
const SKIPS: Record<Exclude<Cause, 'vouched' | 'first'>, { share: number; perSecond: number; blocks: number }> = {
  restarted: { share: 0, perSecond: 1e-4, blocks: 4 },
  replaced: { share: 1 / 256, perSecond: 4e-4, blocks: 16 },
  lost: { share: 1 / 256, perSecond: 4e-4, blocks: 16 },
  redeclared: { share: 0, perSecond: 1e-4, blocks: 4 },
  declared: { share: 1 / 32, perSecond: 4e-4, blocks: 16 },
};
const VOUCHED = { blocks: 4, mostShare: 1 / 4096 };
const STEADY_SECONDS = 30;

/**
 * How many IDs to pass over, when `room` are left before some limit and a node's first block is `block`. It is never
 * more than half the room. It grows with age, so that a later restore lands above what followed an earlier one; and
 * after the first half minute ever more slowly, so that an old backup doesn't use up an INT column.
 */
export function skipSize(room: number, block: number, { cause, ageMs }: Doubt): number {
  if (cause === 'first') return 0;
  if (cause === 'vouched') return Math.floor(Math.min(VOUCHED.blocks * block, room * VOUCHED.mostShare));
  const { share, perSecond, blocks } = SKIPS[cause];
  return Math.floor(Math.min(room * (share + perSecond * countedSeconds(ageMs)) + blocks * block, room / 2));
}

export function countedSeconds(ageMs: number): number {
  const seconds = Math.max(0, ageMs) / 1000;
  return seconds <= STEADY_SECONDS ? seconds : STEADY_SECONDS * (1 + Math.log(seconds / STEADY_SECONDS) / 2);
}
