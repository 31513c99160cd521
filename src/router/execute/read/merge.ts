import { invariant } from '../../../errors.js';
import type { Answer, RowOptions } from '../../backend/link.js';
import { limitSql, type MergeRead, type Slot } from '../../plan/select/read-plan.js';
import type { Execution } from '../execution.js';
import { ByteBudget, leastValueBytes, refuseBytes } from './byte-budget.js';
import { MergeKeys } from './merge-keys.js';
import { castOf, rowShaper, withHiddenColumns } from './row-shape.js';
import { joined, readAll } from './send.js';

export async function runMerge(
  merge: MergeRead,
  { shards, limits, driver }: Execution,
  wanted: RowOptions | undefined,
): Promise<Answer> {
  const { steps, width, start, end, locks } = merge;
  const sorts = merge.keys.length > 0;
  const plain = sorts ? withHiddenColumns(driver, wanted, false) : wanted;
  const budget = new ByteBudget(limits.maxGatheredBytes);
  const cast = castOf(driver, plain);
  const options = cast ? { ...plain, typeCast: budget.counting(cast) } : plain;
  // So many rows pass the limit on bytes whatever they hold.
  const maxRows = Math.floor(limits.maxGatheredBytes / (width * leastValueBytes)) + 1;
  const { rows, fields } = joined(await readAll<unknown[]>(shards, steps, limitedTo(maxRows), { options, locks }));
  if (!cast) budget.countAfterwards(rows, width);
  if (budget.exceeded) refuseBytes(limits.maxGatheredBytes);
  if (!sorts) return [rows.slice(start, end), fields];
  const keys = new MergeKeys(merge);
  keys.parse(rows);
  rows.sort((a, b) => keys.compare(a, b));
  const own = fields.slice(0, width);
  return [rows.slice(start, end).map(rowShaper(driver, wanted, own)), own];
}

/** Fills the one slot that a merge's steps have. */
export function limitedTo(maxRows: number): (slot: Slot) => string {
  return (slot) => {
    invariant(slot.slot === 'limit', 'a merge has no inputs');
    return limitSql(slot, maxRows);
  };
}
