import { quoteName } from '../../../mysql/quote.js';
import type { Answer, RowOptions } from '../../backend/link.js';
import { nodeAt } from '../../catalog/table.js';
import type { Write } from '../../plan/command.js';
import { fill } from '../../plan/write/template.js';
import type { ByKeyStep, KeyedTable } from '../../plan/write/write-plan.js';
import { refuse } from '../../refuse.js';
import type { Execution } from '../execution.js';
import { addWarnings, combine } from '../header.js';
import { changeKeyed, type FoundRows } from '../keys/keyed-change.js';
import { conditionsFor, type FoundRow, takeRows } from './keyed-rows.js';
import { selectRows } from './look-up-ids.js';
import { moveRows } from './move-rows.js';
import { runTrial } from './run-trial.js';
import { underMode } from './select-values.js';
import { asOneStatement, sendWrites } from './send-writes.js';

/** Rows of one shard that take the same values. */
interface Group {
  readonly shard: number;
  readonly values: readonly string[];
  readonly rows: FoundRow[];
}

export async function writeByKey(
  step: ByKeyStep,
  execution: Execution,
  options: RowOptions | undefined,
): Promise<Answer> {
  const { shards } = execution;
  if (step.trial) await runTrial(step.trial, execution);
  return asOneStatement(shards, step.clockSource, async () => {
    const selected = await selectRows(step, execution);
    const send = (writes: Write[]): Promise<Answer[]> =>
      sendWrites(shards, underMode(shards, writes, selected), options);
    const update = (found: FoundRows): Promise<Answer[]> =>
      changeKeyed(found, execution, (some) =>
        send(
          some.flatMap(([keyed, rows]) =>
            groupRows(keyed, rows, step.order).flatMap((group) => writesFor(keyed, group)),
          ),
        ),
      );
    const staying: FoundRows[number][] = [];
    const moves: (() => Promise<Answer[]>)[] = [];
    for (const keyed of step.tables) {
      const rows = await takeRows(keyed, selected.rows);
      const { change } = keyed;
      if (rows.length === 0) continue;
      if (change) moves.push(() => moveRows(keyed, change, rows, execution, (some) => update([[keyed, some]])));
      else staying.push([keyed, rows]);
    }
    let answers = staying.length > 0 ? await update(staying) : [];
    // When no row is found, a shard still checks the statement.
    const [first] = step.tables;
    if (staying.length + moves.length === 0)
      answers = await send([writeOn(first, 0, Array<string>(first.valueCount).fill('NULL'), 'FALSE')]);
    // These come last, since a row that moves takes its children along.
    for (const move of moves) answers = answers.concat(await move());
    return addWarnings(combine(answers), selected.warnings);
  });
}

function groupRows(
  { table, identity, valueCount }: KeyedTable,
  rows: readonly FoundRow[],
  order: ByKeyStep['order'],
): Group[] {
  const groups: Group[] = [];
  const open = new Map<string, Group>();
  for (const row of rows) {
    const { shard } = row;
    const values = row.cells.slice(0, valueCount).map(({ sql }) => sql);
    const name = [shard, ...(order === 'none' ? values : [])].join();
    let group = open.get(name);
    if (order === 'all' || !group || group.values.join() !== values.join()) {
      groups.push((group = { shard, values, rows: [] }));
      open.set(name, group);
    }
    group.rows.push(row);
  }
  // Without a key, a row that one statement has changed could look like a row of the next.
  if (!identity.unique && valueCount > 0 && groups.length > new Set(rows.map(({ shard }) => shard)).size)
    refuse(`values from other tables in an UPDATE of ${table.name}, which has no primary key`);
  return groups;
}

function writesFor(keyed: KeyedTable, { shard, values, rows }: Group): Write[] {
  const { table } = keyed;
  const places = table.kind === 'broadcast' ? [...table.nodes.keys()] : [shard];
  return places.flatMap((place) =>
    conditionsFor(keyed, place, rows).map((condition) => writeOn(keyed, place, values, condition)),
  );
}

function writeOn({ table, sql }: KeyedTable, shard: number, values: readonly string[], condition: string): Write {
  const node = nodeAt(table, shard);
  const filled = fill(sql, { table: quoteName(node.table), condition, values });
  return { source: node.source, nodes: [node], sql: filled, changes: [{ table, shard }] };
}
