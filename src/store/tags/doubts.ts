import { DAY_MS } from '../core/timing.js';
import { type Epoch, isAtLeast } from '../epochs/epoch.js';
import type { Doubt } from './skip-size.js';
import { type TagRow, VOID_STAMP } from './tag-rows.js';

const HOUR_MS = 3_600_000;

/**
 * What may have happened to a tag since it was stamped, the oldest first. `history` has the newest epoch first.
 * `isLowered` says that its counter is known to have been higher.
 */
export function doubtsOf(row: TagRow, history: readonly Epoch[], isLowered: boolean, nowMs: number): Doubt[] {
  const stampedAt = history.findIndex(({ tagStamp }) => tagStamp === row.stamp);
  const doubts = history
    .slice(0, stampedAt < 0 ? 1 : stampedAt)
    .map(({ cause, sinceMs, noticedMs }) => ({ cause, ageMs: noticedMs - sinceMs }))
    .reverse();
  const ownAgeMs = nowMs - row.markMs;
  // Its stamp is from before the first epoch, or from one that a restore took back.
  if (stampedAt < 0)
    return [{ cause: 'replaced', ageMs: Math.max(ownAgeMs, doubts[0]?.ageMs ?? 0) }, ...doubts.filter(isDeclared)];
  const isExplained = !isLowered || doubts.some(({ cause }) => isAtLeast(cause, 'replaced'));
  return isExplained ? doubts : [{ cause: 'lost', ageMs: ownAgeMs }, ...doubts];
}

function isDeclared({ cause }: Doubt): boolean {
  return isAtLeast(cause, 'redeclared');
}

/**
 * A tag that is made soon after a restore may have been in use before, and lost with the rest. So it gets the stamp
 * that it would have had then, and skips like every other.
 */
export function stampForNewTag(history: readonly Epoch[], nowMs: number): string {
  const oldest = history.findLastIndex(({ cause, doubtedMs }) => {
    if (cause === 'vouched' || doubtedMs === 0) return false;
    return nowMs - doubtedMs < (cause === 'restarted' ? HOUR_MS : DAY_MS);
  });
  return history[oldest + 1]?.tagStamp ?? VOID_STAMP;
}

/** The stamp for a counter that can't have been used before `ms`, so that it skips for every doubt since then. */
export function stampBefore(history: readonly Epoch[], ms: number): string {
  return history[history.findLastIndex(({ doubtedMs }) => doubtedMs >= ms) + 1]?.tagStamp ?? VOID_STAMP;
}
