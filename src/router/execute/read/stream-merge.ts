import { invariant } from '../../../errors.js';
import { decodeRows } from '../../../mysql/client/decode-rows.js';
import { settle } from '../../../settle.js';
import type { Link, RowOptions } from '../../backend/link.js';
import { limitSql, type MergeRead, type Slot, type Step } from '../../plan/select/read-plan.js';
import type { Execution } from '../execution.js';
import { type Batch, batches } from './batches.js';
import { type KeyedRow, MergeKeys } from './merge-keys.js';
import { commandOf } from './send.js';

/** A merge's rows, over one link to each of its sources. There is at least one batch. */
export function streamMerge(
  merge: MergeRead,
  { shards }: Execution,
  options: RowOptions | undefined,
  linkTo: (source: string) => Link,
): AsyncGenerator<Batch<unknown>> {
  async function* read(step: Step): AsyncGenerator<Batch<Buffer>> {
    const command = await commandOf(shards, step, limitedTo(Infinity));
    yield* batches<Buffer>(linkTo(step.source), command, { format: 'text packets' });
  }
  return merged(merge, merge.steps.map(read), options?.format);
}

/** The statement's rows, from the text rows of each of its steps. */
export async function* merged(
  merge: MergeRead,
  steps: readonly AsyncGenerator<Batch<Buffer>>[],
  format: RowOptions['format'],
): AsyncGenerator<Batch<unknown>> {
  async function* concatenated(): AsyncGenerator<Batch<Buffer>> {
    for (const step of steps) yield* step;
  }
  let seen = 0;
  for await (const batch of merge.keys.length > 0 ? interleaved(steps, new MergeKeys(merge)) : concatenated()) {
    const fields = batch.fields.slice(0, merge.width);
    const rows = batch.rows.slice(Math.max(0, merge.start - seen), merge.end - seen);
    yield { rows: decodeRows(rows, fields, false, format), fields };
    if ((seen += batch.rows.length) >= merge.end) return;
  }
}

/** Fills the one slot that a merge's steps have. */
export function limitedTo(maxRows: number): (slot: Slot) => string {
  return (slot) => {
    invariant(slot.slot === 'limit', 'a merge has no inputs');
    return limitSql(slot, maxRows);
  };
}

/** Each input is in order. A batch ends when one of them has given all the rows that it has at hand. */
async function* interleaved(
  sorted: readonly AsyncGenerator<Batch<Buffer>>[],
  keys: MergeKeys,
): AsyncGenerator<Batch<Buffer>> {
  // Each holds its rows last first, so that the next is the one to pop.
  const inputs = sorted.map((source) => ({ source, rows: [] as KeyedRow[] }));
  let fields: Batch<unknown>['fields'] = [];
  const refill = async (input: (typeof inputs)[number]): Promise<void> => {
    for (let next; input.rows.length === 0 && !(next = await input.source.next()).done;) {
      fields = next.value.fields;
      input.rows = next.value.rows.map((row) => keys.parse(row)).reverse();
    }
  };
  try {
    await settle(inputs.map(refill));
    do {
      const rows: Buffer[] = [];
      for (;;) {
        let least: KeyedRow | undefined;
        let holder;
        for (const input of inputs) {
          const row = input.rows.at(-1);
          if (row && (!least || keys.compare(row, least) < 0)) [least, holder] = [row, input];
        }
        if (!least || !holder) break;
        rows.push(least.row);
        if (--holder.rows.length === 0) break;
      }
      yield { rows, fields };
      await settle(inputs.map(refill));
    } while (inputs.some(({ rows }) => rows.length > 0));
  } finally {
    await Promise.all(sorted.map((source) => source.return(undefined)));
  }
}
