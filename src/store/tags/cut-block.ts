import { SegmintError } from '../../errors.js';
import { MAX_BLOCK, MIN_BLOCK } from '../../limits.js';
import type { LeaseSize, Range } from '../../range.js';
import type { TagRow } from './tag-rows.js';

/** A sixteenth of the skip that follows a restore, so that one clears the blocks of a whole fleet. */
export const SLIVERS = 4096;
/** Of a small range, so that a node that stops doesn't take most of it along. */
const MOST_SHARE = 1 / 16;

/** The most that is leased ahead of need. */
export function sliverOf({ counter, max, increment }: TagRow): number {
  const left = Number(max + 1n - counter) / increment;
  return Math.min(Math.max(Math.floor(left / SLIVERS), MIN_BLOCK), Math.ceil(left * MOST_SHARE), MAX_BLOCK);
}

/** What a node leases before it knows its callers' rate. */
export function firstBlockOf(row: TagRow): number {
  return Math.max(0, Math.min(Math.max(row.step, MIN_BLOCK), sliverOf(row)));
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
  const ahead = Math.max(firstBlockOf(row), Math.min(wanted, sliverOf(row)));
  return { first, count: Math.min(Math.max(needed, ahead), remaining), increment };
}
