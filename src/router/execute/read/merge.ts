import { decodeRows } from '../../../mysql/client/decode-rows.js';
import type { Answer, Overflow, RowOptions } from '../../backend/link.js';
import type { MergeRead, Slot } from '../../plan/select/read-plan.js';
import type { Execution, Limits } from '../execution.js';
import type { Shards } from '../shards.js';
import { type Batch, passOn } from './batches.js';
import { ByteBudget, leastValueBytes, refuseBytes } from './byte-budget.js';
import { MergeKeys } from './merge-keys.js';
import { commandOf, inLockOrder, joined, readAll } from './send.js';
import { Spool } from './spool.js';
import { limitedTo, merged } from './stream-merge.js';

export async function runMerge(
  merge: MergeRead,
  { shards, limits }: Pick<Execution, 'shards' | 'limits'>,
  wanted: RowOptions | undefined,
): Promise<Answer> {
  if (wanted?.overflow) return mergeSpooled(merge, shards, wanted.overflow, wanted.format);
  const { steps, locks } = merge;
  return mergeHeld(merge, limits, wanted?.format, (textOf, options) =>
    readAll<Buffer>(shards, steps, textOf, { options, locks, keepsWarnings: shards.sources.borrower.listsWarnings }),
  );
}

/** Holds all that `read` gives for the steps, and puts it in order. */
export async function mergeHeld(
  merge: MergeRead,
  limits: Pick<Limits, 'maxHeldBytes' | 'onGathered'>,
  format: RowOptions['format'],
  read: (textOf: (slot: Slot) => string, options: RowOptions) => Promise<Batch<Buffer>[]>,
): Promise<Answer> {
  const { width, start, end } = merge;
  const budget = new ByteBudget(limits.maxHeldBytes, limits.onGathered, leastValueBytes);
  const options: RowOptions = { ...budget.options, format: 'text packets' };
  // So many rows pass the limit on bytes whatever they hold.
  const maxRows = Math.floor(limits.maxHeldBytes / (width * leastValueBytes)) + 1;
  const { rows, fields } = joined(await read(limitedTo(maxRows), options));
  if (budget.exceeded) refuseBytes(limits.maxHeldBytes);
  const own = fields.slice(0, width);
  return [decodeRows(sorted(rows, merge).slice(start, end), own, false, format), own];
}

function sorted(rows: Buffer[], merge: MergeRead): Buffer[] {
  if (merge.keys.length === 0) return rows;
  const keys = new MergeKeys(merge);
  const keyed = rows.map((row) => keys.parse(row)).sort((a, b) => keys.compare(a, b));
  return keyed.map(({ row }) => row);
}

/** For rows that are taken as they come, but can't be read so: their steps take locks in turn, or can't be run again. */
async function mergeSpooled(
  merge: MergeRead,
  shards: Shards,
  overflow: Overflow,
  format: RowOptions['format'],
): Promise<Answer> {
  const reads = merge.steps.map((step, run) => ({ step, run }));
  const spool = new Spool(shards.sources.get(merge.steps[0]?.source ?? shards.touchedSource));
  let fields: Answer[1] = [];
  async function* runOf({ run }: { run: number }): AsyncGenerator<Batch<Buffer>> {
    for await (const rows of spool.read(run)) yield { rows, fields };
  }
  try {
    await inLockOrder(reads, merge.locks, async ({ step, run }) => {
      const command = await commandOf(shards, step, limitedTo(Infinity));
      const options: RowOptions = { format: 'text packets', overflow: (rows) => spool.add(rows as Buffer[], run) };
      const [rest, sent] = await shards.read<Buffer[]>(command, options);
      if (run === 0) fields = sent;
      await spool.add(rest, run);
    });
    return await passOn(merged(merge, reads.map(runOf), format), overflow);
  } finally {
    spool.close();
  }
}
