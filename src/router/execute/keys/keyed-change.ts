import { groupBy } from '../../../group-by.js';
import type { Answer } from '../../backend/link.js';
import type { KeyedTable } from '../../plan/write/write-plan.js';
import type { Execution } from '../execution.js';
import { conditionsFor, type FoundRow } from '../write/keyed-rows.js';
import { KeyWatch } from './key-watch.js';
import { imageName } from './row-images.js';
import { ignoringDuplicate } from './savepoint.js';

/** The rows of some tables that an UPDATE or DELETE changes, each on the shard where it does so. */
export type FoundRows = readonly (readonly [KeyedTable, readonly FoundRow[]])[];

const unchanged = 'Rows matched: 1  Changed: 0  Warnings: 0';

/** Runs `send` for the rows, and keeps the entries of keys in step with what it does. */
export async function changeKeyed(
  found: FoundRows,
  execution: Execution,
  send: (found: FoundRows) => Promise<Answer[]>,
): Promise<Answer[]> {
  if (found.every(([{ effect }]) => !effect)) return send(found);
  const change = async (some: FoundRows): Promise<Answer[]> => {
    const watch = new KeyWatch(execution);
    for (const [keyed, rows] of some) {
      if (!keyed.effect) continue;
      for (const [shard, here] of groupBy(rows, (row) => row.shard))
        for (const where of conditionsFor(keyed, shard, here))
          await watch.before(keyed.table, shard, where, keyed.effect);
    }
    const answers = await send(some);
    await watch.settle(some.flatMap(([, rows]) => rows.map(({ shard, identity }) => imageName(shard, identity))));
    return answers;
  };
  const { root } = execution.shards.bound.statement;
  if (root.kind !== 'update' || !root.ignore) return change(found);
  const answers: Answer[] = [];
  for (const [keyed, rows] of found) {
    for (const row of rows)
      answers.push(...(await ignoringDuplicate(execution.shards, () => change([[keyed, [row]]]), { info: unchanged })));
  }
  return answers;
}
