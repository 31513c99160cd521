import { decodeRows } from '../../../mysql/client/decode-rows.js';
import { settle } from '../../../settle.js';
import type { Link, RowOptions } from '../../backend/link.js';
import type { MergeRead, Step } from '../../plan/select/read-plan.js';
import type { Execution } from '../execution.js';
import { type Batch, batches } from './batches.js';
import { type KeyedRow, MergeKeys } from './merge-keys.js';
import { limitedTo } from './merge.js';
import { commandOf } from './send.js';

/** A merge's rows, over one link to each of its sources. There is at least one batch. */
export async function* streamMerge(
  merge: MergeRead,
  { shards }: Execution,
  options: RowOptions | undefined,
  linkTo: (source: string) => Link,
): AsyncGenerator<Batch<unknown>> {
  async function* read<Row>(step: Step, how: RowOptions | undefined): AsyncGenerator<Batch<Row>> {
    yield* batches<Row>(linkTo(step.source), await commandOf(shards, step, limitedTo(Infinity)), how);
  }
  async function* concatenated(): AsyncGenerator<Batch<unknown>> {
    for (const step of merge.steps) yield* read(step, options);
  }
  async function* sorted(): AsyncGenerator<Batch<unknown>> {
    const inputs = merge.steps.map((step) => read<Buffer>(step, { format: 'text packets' }));
    for await (const batch of interleaved(inputs, new MergeKeys(merge))) {
      const fields = batch.fields.slice(0, merge.width);
      yield { rows: decodeRows(batch.rows, fields, false, options?.format), fields };
    }
  }
  let seen = 0;
  for await (const { rows, fields } of merge.keys.length > 0 ? sorted() : concatenated()) {
    yield { rows: rows.slice(Math.max(0, merge.start - seen), merge.end - seen), fields };
    if ((seen += rows.length) >= merge.end) return;
  }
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
