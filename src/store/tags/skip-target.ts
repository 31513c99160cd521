import { MAX_ID } from '../../limits.js';
import { DAY_MS } from '../core/timing.js';
import { isAtLeast } from '../epochs/epoch.js';
import { ownerOf } from '../numbered/row-names.js';
import { firstBlockOf } from './cut-block.js';
import { countedSeconds, type Doubt, skipSize } from './skip-size.js';
import type { TagRow } from './tag-rows.js';
import type { Usage } from './usage.js';

/** Where an INT column, an INT UNSIGNED column and a JavaScript number end. */
const COMMON_ENDS = [2n ** 31n, 2n ** 32n, 2n ** 53n];
/** A share of more would clear no more real use. */
const MAX_ROOM = 2 ** 48;
const MAX_DAYS_OF_USE = 30;
/** A day's room is meant to be used within the day, and is back tomorrow. So a restore may well have lost this much. */
const SHARE_OF_DAY = 1 / 3;
/** A data folder that was put back looks like a restart. This comes to nearly a third for one that is a day old. */
const SHARE_OF_DAY_PER_SECOND = 0.002;

/** The IDs that a skip may take a share of. A tag with no `max` may be filling a column of any common width. */
export function roomOf({ counter, max }: Pick<TagRow, 'counter' | 'max'>): number {
  const end = (max === MAX_ID ? COMMON_ENDS.find((end) => end > counter) : undefined) ?? max + 1n;
  return Math.max(0, Math.min(Number(end - counter), MAX_ROOM));
}

/** What the tag's own recent leases say may have been lost. Only this can carry it past a common end. */
function likelyUse(usage: Usage | undefined, { cause, ageMs }: Doubt): number {
  if (!usage || !isAtLeast(cause, 'restarted')) return 0;
  const days = Math.min(Math.max(0, ageMs) / DAY_MS, MAX_DAYS_OF_USE);
  // The next block may be four times the last, and on more than one node.
  return Math.ceil(2 * usage.dayIds * days + (cause === 'restarted' ? 1 : 8) * usage.blockIds);
}

function shareOfDay(row: TagRow, { cause, ageMs }: Doubt): number {
  if (ownerOf(row.tag).date === undefined || !isAtLeast(cause, 'restarted') || cause === 'redeclared') return 0;
  const share = cause === 'restarted' ? SHARE_OF_DAY_PER_SECOND * countedSeconds(ageMs) : SHARE_OF_DAY;
  return Math.floor(roomOf(row) * Math.min(share, SHARE_OF_DAY));
}

/**
 * Where a counter starts again after these doubts, the oldest first. Each is skipped by itself, so a tag lands in the
 * same place whether or not it was leased in between. No skip takes more than half of what is left below `max`.
 */
export function skipTarget(row: TagRow, usage: Usage | undefined, doubts: readonly Doubt[]): bigint {
  return doubts.reduce((counter, doubt) => {
    const block = firstBlockOf({ ...row, counter }) * row.increment;
    const skip = BigInt(
      skipSize(roomOf({ ...row, counter }), block, doubt) +
        likelyUse(usage, doubt) +
        shareOfDay({ ...row, counter }, doubt),
    );
    const half = counter > row.max ? 0n : (row.max + 1n - counter) / 2n;
    return counter + (skip < half ? skip : half);
  }, row.counter);
}
