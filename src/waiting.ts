import { SegmintError } from './errors.js';

const LATE_MS = 500;

export function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/** Settles as `work` does, or with the signal's reason if that comes first. The work itself goes on. */
export function abortable<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort, { once: true });
    const stopListening = (): void => signal.removeEventListener('abort', abort);
    work.then(resolve, reject).then(stopListening, stopListening);
  });
}

/** Rejects after `timeoutMs`, or twice that around a stall, even if `work` ignores its signal. */
export async function withDeadline<T>(
  timeoutMs: number,
  work: (signal: AbortSignal) => Promise<T>,
  controller = new AbortController(),
): Promise<T> {
  const dueMs = performance.now() + timeoutMs;
  let timer: NodeJS.Timeout | undefined;
  try {
    // Listening to the signal would be shorter, but every lease of an ordered tag would pay for it.
    return await new Promise<T>((resolve, reject) => {
      const expire = (): void => {
        controller.abort(new SegmintError('SEGMINT_UNAVAILABLE', `no answer in ${timeoutMs} ms`));
        reject(controller.signal.reason);
      };
      timer = setTimeout(() => {
        // A late timer means that this process was busy or paused, and the answer may be waiting to be read.
        if (performance.now() - dueMs > LATE_MS) timer = setTimeout(expire, timeoutMs);
        else expire();
      }, timeoutMs);
      work(controller.signal).then(resolve, reject);
    });
  } finally {
    clearTimeout(timer);
  }
}
