import { invariant } from '../../../errors.js';
import { decodeRows } from '../../../mysql/client/decode-rows.js';
import type { Answer, RowOptions } from '../../backend/link.js';
import { limitSql, type MergeRead, type Slot } from '../../plan/select/read-plan.js';
import type { Execution } from '../execution.js';
import { ByteBudget, leastValueBytes, refuseBytes } from './byte-budget.js';
import { MergeKeys } from './merge-keys.js';
import { joined, readAll } from './send.js';

export async function runMerge(
  merge: MergeRead,
  { shards, limits }: Execution,
  wanted: RowOptions | undefined,
): Promise<Answer> {
  const { steps, width, start, end, locks } = merge;
  const budget = new ByteBudget(limits.maxHeldBytes, limits.onGathered, leastValueBytes);
  const options: RowOptions = { ...budget.options, format: 'text packets' };
  // So many rows pass the limit on bytes whatever they hold.
  const maxRows = Math.floor(limits.maxHeldBytes / (width * leastValueBytes)) + 1;
  const { rows, fields } = joined(await readAll<Buffer>(shards, steps, limitedTo(maxRows), { options, locks }));
  if (budget.exceeded) refuseBytes(limits.maxHeldBytes);
  const own = fields.slice(0, width);
  return [decodeRows(sorted(rows, merge).slice(start, end), own, false, wanted?.format), own];
}

function sorted(rows: Buffer[], merge: MergeRead): Buffer[] {
  if (merge.keys.length === 0) return rows;
  const keys = new MergeKeys(merge);
  const keyed = rows.map((row) => keys.parse(row)).sort((a, b) => keys.compare(a, b));
  return keyed.map(({ row }) => row);
}

/** Fills the one slot that a merge's steps have. */
export function limitedTo(maxRows: number): (slot: Slot) => string {
  return (slot) => {
    invariant(slot.slot === 'limit', 'a merge has no inputs');
    return limitSql(slot, maxRows);
  };
}
