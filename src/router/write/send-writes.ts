import type { Answer } from '../backend/link.js';
import { atomically, type Call, withOneClock, write } from '../execute/call.js';
import type { Write } from '../plan/command.js';
import { withoutCopies } from './copies.js';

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
