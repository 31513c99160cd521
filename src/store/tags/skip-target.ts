import { MAX_ID } from '../../limits.js';
import { roomOf, type TagRow } from './tag-rows.js';

const SHARE_OF_ROOM = 256;
const MIN_SKIP = 1000;
const MAX_SKIP = 2 ** 40;
const GROWTH_TIME_MS = 600_000;

/**
 * It grows with the age of the stored counter, so that a backup restored twice lands higher the second time. It
 * grows ever more slowly, so that an old backup doesn't use up an INT column.
 */
function skipSize(room: bigint, ageMs: number): bigint {
  const base = Math.min(Math.max(Number(room) / SHARE_OF_ROOM, MIN_SKIP), MAX_SKIP);
  return BigInt(Math.ceil(base * (1 + Math.log2(1 + Math.max(ageMs, 0) / GROWTH_TIME_MS))));
}

/** Where a counter that may have gone back starts again. `seen` is the highest that this node knows it reached. */
export function skipTarget(row: TagRow, seen: bigint, nowMs: number): bigint {
  const stored = row.counter > row.mark ? row.counter : row.mark;
  const skip = skipSize(roomOf({ ...row, counter: stored }), nowMs - row.markMs);
  // Counting from what is stored gives every node the same answer, unless this one knows that it falls short.
  const target = (seen > stored + skip / 2n ? seen : stored) + skip;
  // It may pass the tag's max, since raising that may be among what was lost.
  return target <= MAX_ID ? target : MAX_ID + 1n;
}
