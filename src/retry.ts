import { SegmintError } from './errors.js';
import { sleep } from './waiting.js';

/** What a try gives to ask for another, when it has lost a race but nothing has failed. */
export const again = Symbol('again');

/** The tries are bounded by their number, by the time after which none begins, or by both. */
export type RetryPolicy = ({ maxAttempts: number; withinMs?: number } | { maxAttempts?: number; withinMs: number }) & {
  /** The pause after a try, the first being 1. */
  pauseMs?: (attempt: number) => number;
  /** Which errors deserve another try. By default none does. */
  when?: (error: unknown) => boolean;
  /** The error when the last try gave `again`. If it threw, its own error stands. */
  giveUp?: () => Error;
};

export async function retry<T>(policy: RetryPolicy, work: (attempt: number) => Promise<T | typeof again>): Promise<T> {
  const { maxAttempts, withinMs, pauseMs, when, giveUp } = policy;
  const deadlineMs = withinMs === undefined ? Infinity : performance.now() + withinMs;
  const isLast = (attempt: number): boolean => attempt === maxAttempts || performance.now() > deadlineMs;
  for (let attempt = 1; ; attempt++) {
    try {
      const outcome = await work(attempt);
      if (outcome !== again) return outcome;
      if (isLast(attempt)) break;
    } catch (error) {
      if (isLast(attempt) || !when?.(error)) throw error;
    }
    const ms = pauseMs?.(attempt);
    if (ms) await sleep(ms);
  }
  throw giveUp?.() ?? new SegmintError('SEGMINT_CONFLICT', 'Others kept changing it at the same time; try again');
}
