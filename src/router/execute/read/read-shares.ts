import { decodeRows } from '../../../mysql/client/decode-rows.js';
import { lengthOfCells } from '../../../mysql/protocol/rows.js';
import type { Answer, RowOptions } from '../../backend/link.js';
import type { MergeRead, Shares } from '../../plan/select/read-plan.js';
import type { Execution, Limits } from '../execution.js';
import { leastValueBytes, TooMuchToHold } from './byte-budget.js';

/** A try that fails is counted beside the read that follows, so it gets a small part of a large limit. */
const room = { bytes: 2 ** 21, ofLimit: 1 / 16 };
/** After a try that was of no use, so many calls of the statement go without one. */
const restingCalls = 20;

/** Gives a LIMIT's rows from each shard's share of them. Undefined if the statement must be read in full. */
export async function readShares(
  { merge, rowsPerBranch, start }: Shares,
  { shards, limits, unevenReads }: Execution,
  format: RowOptions['format'],
  read: (merge: MergeRead, limits: Limits) => Promise<Answer>,
): Promise<Answer | undefined> {
  const maxHeldBytes = Math.min(limits.maxHeldBytes, Math.max(room.bytes, room.ofLimit * limits.maxHeldBytes));
  if (start * merge.width * leastValueBytes > maxHeldBytes) return undefined;
  const { statement } = shards.bound;
  const resting = unevenReads.get(statement) ?? 0;
  if (resting > 0) return void unevenReads.set(statement, resting - 1);
  const forgetWarnings = shards.sources.borrower.markWarnings();
  const giveUp = (): undefined => {
    forgetWarnings();
    unevenReads.set(statement, restingCalls);
  };
  const answer = await read(merge, { ...limits, maxHeldBytes }).catch((error) => {
    if (!(error instanceof TooMuchToHold)) throw error;
  });
  if (!answer) return giveUp();

  const fields = answer[1].slice(0, -1);
  const counts = new Map<string, number>();
  const rows = [];
  for (const row of answer[0] as Buffer[]) {
    const ownBytes = lengthOfCells(row, fields.length);
    const branch = row.toString('latin1', ownBytes);
    const count = (counts.get(branch) ?? 0) + 1;
    // All that this branch gave is among the first rows, so its next row might have been too.
    if (count === rowsPerBranch) return giveUp();
    counts.set(branch, count);
    rows.push(row.subarray(0, ownBytes));
  }
  return [decodeRows(rows.slice(start), fields, false, format), fields];
}
