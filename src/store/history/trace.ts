import { DAY_MS } from '../core/timing.js';
import type { TagRow } from '../tags/tag-rows.js';

const MAX_POINTS = 48;
const RATE_WINDOW_MS = 3_600_000;

/** A time, and the IDs that had been leased by then since the trace began. */
export type Point = readonly [atMs: number, leased: number];

/** One tag's leases over time, by the whole fleet. */
export interface Trace {
  /** The row as it was last sampled. A daily tag has a row for each day. */
  readonly row: Pick<TagRow, 'tag' | 'stamp' | 'increment'> & { readonly counter: string };
  /** The first is where the trace begins. Each of the others is a sample that found new leases. */
  readonly points: readonly Point[];
}

/** The trace after one more sample, or the same object if the counter has not moved. Skips and advances are not use. */
export function extendTrace(trace: Trace | undefined, now: TagRow, nowMs: number): Trace {
  const row = { tag: now.tag, counter: String(now.counter), stamp: now.stamp, increment: now.increment };
  const [lastMs, total] = trace?.points.at(-1) ?? [Infinity, 0];
  // A clock that was set back would put the points out of order.
  if (!trace || nowMs < lastMs) return { row, points: [[nowMs, 0]] };
  const before = trace.row;
  if (before.tag === row.tag && before.counter === row.counter && before.stamp === row.stamp) return trace;

  const isSameRow = before.tag === row.tag;
  const hasSkipped = before.stamp !== undefined && before.stamp !== row.stamp;
  const from = isSameRow ? BigInt(before.counter) : now.start;
  const leased = hasSkipped
    ? 0
    : Math.ceil(Number(now.counter - (now.floor > from ? now.floor : from)) / now.increment);
  return { row, points: leased > 0 ? thin([...trace.points, [nowMs, total + leased]], nowMs) : trace.points };
}

/** Drops what is over a day old, or else the point that is least missed. Recent ones stay closer together. */
function thin(points: readonly Point[], nowMs: number): readonly Point[] {
  if (points.length <= MAX_POINTS) return points;
  const timeAt = (index: number): number => points[index]?.[0] ?? NaN;
  if (timeAt(1) < nowMs - DAY_MS) return points.slice(1);
  const loss = (index: number): number => (timeAt(index + 1) - timeAt(index - 1)) / Math.sqrt(nowMs - timeAt(index));
  let least = 1;
  for (let index = 2; index < points.length - 1; index++) if (loss(index) < loss(least)) least = index;
  return points.toSpliced(least, 1);
}

/** IDs a second over about the last hour, or since the lease before last if that is longer. It takes two leases. */
export function rateOf(points: readonly Point[], nowMs: number): number | undefined {
  const leases = points.slice(1).map(([atMs, total], index) => ({ atMs, count: total - (points[index]?.[1] ?? 0) }));
  const recent = leases.filter(({ atMs }) => atMs > nowMs - RATE_WINDOW_MS).length;
  const [first, ...between] = leases.slice(-Math.max(2, recent));
  const last = between.pop();
  if (!first || !last || nowMs <= first.atMs) return undefined;
  // A block is leased before it is used, so only one of the two at the ends counts.
  const used = between.reduce((sum, { count }) => sum + count, Math.min(first.count, last.count));
  return (used * 1000) / (nowMs - first.atMs);
}
