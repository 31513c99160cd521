import { settle } from '../../../settle.js';
import type { Link } from '../../backend/link.js';
import type { Call } from '../../execute/call.js';
import { bySource } from '../split/relation.js';
import { type Batch, batches } from './batches.js';
import { compareRows, parseKeys } from './merge-key.js';
import type { Merge } from './merge.js';
import { rowShaper, withHiddenColumns } from './row-shape.js';
import { asStep } from './send.js';

/** Rows in no order come shard after shard, so that no server has to hold them first. */
async function* concatenated(call: Call, merge: Merge, links: ReadonlyMap<string, Link>): AsyncGenerator<unknown[]> {
  for (const branch of merge.relation.branches) {
    const command = await asStep(call, merge.command([branch]));
    for await (const { rows } of batches(links.get(branch.source)!, command, call.options)) yield rows;
  }
}

/** Each source sorts its own rows. */
async function* interleaved(call: Call, merge: Merge, links: ReadonlyMap<string, Link>): AsyncGenerator<unknown[]> {
  const { keys } = merge;
  const commands = await settle(
    bySource(merge.relation.branches).map((branches) => asStep(call, merge.command(branches))),
  );
  const inputs = commands.map((command) => ({
    batches: batches<unknown[]>(links.get(command.source)!, command, withHiddenColumns(call, false)),
    rows: [] as unknown[][],
    at: 0,
  }));
  let fields: Batch<unknown>['fields'] = [];
  const refill = async (input: (typeof inputs)[number]): Promise<void> => {
    while (input.at === input.rows.length) {
      const next = await input.batches.next();
      if (next.done) return;
      fields = next.value.fields;
      Object.assign(input, { rows: next.value.rows, at: 0 });
      parseKeys(keys, input.rows);
    }
  };
  try {
    await settle(inputs.map(refill));
    const shape = rowShaper(call, fields.slice(0, -keys.length));
    for (let open; (open = inputs.filter(({ rows, at }) => at < rows.length)).length > 0;) {
      const merged: unknown[] = [];
      let least;
      do {
        least = open.reduce((a, b) => (compareRows(keys, b.rows[b.at]!, a.rows[a.at]!) < 0 ? b : a));
        merged.push(shape(least.rows[least.at++]!));
      } while (least.at < least.rows.length);
      yield merged;
      await refill(least);
    }
  } finally {
    await Promise.all(inputs.map((input) => input.batches.return(undefined)));
  }
}

/** A merge's rows, over one link to each of its sources. */
export async function* streamMerge(
  call: Call,
  merge: Merge,
  links: ReadonlyMap<string, Link>,
): AsyncGenerator<unknown[]> {
  let seen = 0;
  for await (const rows of (merge.keys.length > 0 ? interleaved : concatenated)(call, merge, links)) {
    yield rows.slice(Math.max(0, merge.start - seen), merge.end - seen);
    if ((seen += rows.length) >= merge.end) return;
  }
}
