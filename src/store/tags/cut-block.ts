import { SegmintError } from '../../errors.js';
import { MAX_BLOCK, MIN_BLOCK } from '../../limits.js';
import type { LeaseSize, Range } from '../../range.js';
import { roomOf, type TagRow } from './tag-rows.js';

/** A sixteenth of the rewind guard's least skip, so that a skip clears the blocks of a whole fleet. */
const SLIVERS = 4096;

/** The most that is leased ahead of need. */
export function sliverOf(row: TagRow): number {
  return Math.max(MIN_BLOCK, Math.min(Math.floor(Number(roomOf(row)) / SLIVERS / row.increment), MAX_BLOCK));
}

/** The block that starts at the tag's counter. */
export function cutBlock(row: TagRow, { needed, wanted, least = 0 }: LeaseSize): Range {
  const { counter, max, increment, ordered } = row;
  const stride = BigInt(increment);
  const first = counter + ((((BigInt(row.remainder) - counter) % stride) + stride) % stride);
  const remaining = first > max ? 0 : Number((max - first) / stride + 1n);
  if (remaining === 0 || (ordered && remaining < least)) {
    throw new SegmintError('SEGMINT_EXHAUSTED', `Tag "${row.tag}" has too few IDs left below its max, ${max}`);
  }
  // What an ordered lease has left over is lost, so at the end its callers are served one at a time.
  if (ordered) return { first, count: needed <= remaining ? needed : least || remaining, increment };
  const ahead = Math.min(Math.max(wanted, row.step, MIN_BLOCK), sliverOf(row));
  return { first, count: Math.min(Math.max(needed, ahead), remaining), increment };
}
