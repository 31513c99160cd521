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
import { conditionsFor, type FoundRow, rowsOf, widthsOf } from './keyed-rows.js';
import { withRows } from './look-up-ids.js';
import { moveRows } from './move-rows.js';
import { runTrial } from './run-trial.js';
import { SeenRows } from './seen-rows.js';
import { type Conversion, type Selected, underMode } from './select-values.js';
import { asOneStatement, sendWrites } from './send-writes.js';
import { Total } from './total.js';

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
  return asOneStatement(shards, step.clockSource, () =>
    withRows(step, execution, (selected) => writeSelected(step, selected, execution, options)),
  );
}

async function writeSelected(
  step: ByKeyStep,
  selected: Selected,
  execution: Execution,
  options: RowOptions | undefined,
): Promise<Answer> {
  const { shards } = execution;
  const { root } = shards.bound.statement;
  const total = new Total(execution.limits);
  const isUpdate = root.kind === 'update';
  // Without a key, a row that one part has changed could look like a row of the next.
  const whole = selected.isOnePart || (isUpdate && step.tables.some(({ identity }) => !identity.unique));
  const mayRepeat = !whole && isUpdate && root.from.kind === 'join';
  // Each table is done before the next. Those whose rows may move come last, since a row takes its children along.
  for (const tables of whole ? [step.tables] : step.tables.toSorted(movingLast).map((keyed) => [keyed])) {
    const seen = mayRepeat ? new SeenRows(shards.sources.get(shards.touchedSource)) : undefined;
    try {
      for await (const part of selected.parts(whole)) {
        const found: FoundRows[number][] = [];
        for (const keyed of tables) {
          const all = await rowsOf(keyed, part.rows, firstColumnOf(keyed, step));
          const rows = seen ? await seen.add(all) : all;
          if (rows.length > 0) found.push([keyed, rows]);
        }
        total.add(addWarnings(combine(await writePart(step, found, part, execution, options)), part.warnings));
      }
    } finally {
      seen?.close();
    }
  }
  return total.answer;
}

function movingLast(a: KeyedTable, b: KeyedTable): number {
  return Number(a.change !== undefined) - Number(b.change !== undefined);
}

function firstColumnOf(keyed: KeyedTable, { tables }: ByKeyStep): number {
  const earlier = tables.slice(0, tables.indexOf(keyed));
  return earlier.flatMap(widthsOf).reduce((sum, width) => sum + width, 0);
}

async function writePart(
  step: ByKeyStep,
  found: FoundRows,
  conversion: Conversion,
  execution: Execution,
  options: RowOptions | undefined,
): Promise<Answer[]> {
  const { shards } = execution;
  const send = (writes: Write[]): Promise<Answer[]> =>
    sendWrites(shards, underMode(shards, writes, conversion), options);
  const update = (all: FoundRows): Promise<Answer[]> =>
    changeKeyed(all, execution, (some) =>
      send(
        some.flatMap(([keyed, rows]) => groupRows(keyed, rows, step.order).flatMap((group) => writesFor(keyed, group))),
      ),
    );
  // When no row is found, a shard still checks the statement.
  const [first] = step.tables;
  if (found.length === 0) return send([writeOn(first, 0, Array<string>(first.valueCount).fill('NULL'), 'FALSE')]);
  const staying = found.filter(([{ change }]) => !change);
  let answers = staying.length > 0 ? await update(staying) : [];
  for (const [keyed, rows] of found) {
    if (keyed.change)
      answers = answers.concat(await moveRows(keyed, keyed.change, rows, execution, (some) => update([[keyed, some]])));
  }
  return answers;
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
    const values = row.cells
      .slice(0, valueCount)
      .map(({ sql, unrounded }) =>
        unrounded?.dataType === 'float'
          ? refuse(`copying a FLOAT with more decimals than its column of ${table.name} has; ROUND it`)
          : sql,
      );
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
