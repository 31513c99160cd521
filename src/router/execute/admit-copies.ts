import { SegmintError } from '../../errors.js';
import type { CopiedText } from '../plan/copied-text.js';
import type { Bound } from '../sql/bound.js';
import type { Limits } from './execution.js';

/** A call may be planned again, as a stream or under a new layout, and its earlier plan is let go by then. */
const countedBytes = new WeakMap<Bound, number>();

/** Refuses a call whose text is too long to write out for its shards, or else counts that text as held. */
export function admitCopies(call: Bound, { bytes, shards }: CopiedText, limits: Limits): void {
  const { maxCopiedBytes = Infinity, onGathered } = limits;
  if (bytes > maxCopiedBytes) {
    const mebibytes = (count: number): string => `${Math.ceil(count / 2 ** 20)} MiB`;
    throw new SegmintError(
      'SEGMINT_TOO_LARGE',
      `Written out for each of its ${shards} shards, the statement would take ${mebibytes(bytes)}, and may take ` +
        `${mebibytes(maxCopiedBytes)}. Send less at a time`,
    );
  }
  const more = bytes - (countedBytes.get(call) ?? 0);
  if (more <= 0) return;
  onGathered?.(more, 0);
  countedBytes.set(call, bytes);
}
