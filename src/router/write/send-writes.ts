import type { Answer } from '../backend/link.js';
import type { Call } from '../execute/call.js';
import { atomically, type Write, write } from '../execute/write.js';
import { withoutCopies } from './copies.js';
import { withOneClock } from './one-clock.js';

/** Sends the parts of one statement, and gives one answer for each but the further copies of a broadcast table. */
export function sendWrites(
  call: Call,
  writes: readonly Write[],
  { clock = false, parallel = false },
): Promise<Answer[]> {
  if (writes.length === 1) return write(call, writes);
  const send = async (inner: Call): Promise<Answer[]> =>
    withoutCopies(writes, await write(inner, writes, { parallel }));
  return clock ? withOneClock(call, writes[0]!.source, send) : atomically(call, send);
}
