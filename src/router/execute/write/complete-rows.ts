import { invariant } from '../../../errors.js';
import { groupBy } from '../../../group-by.js';
import { columnOf, type ColumnSchema } from '../../../mysql/schema.js';
import { selectingUnrounded } from '../../../mysql/values/floats.js';
import { zip } from '../../../zip.js';
import { followsParent } from '../../catalog/family.js';
import { columnsBehind, partsOf } from '../../catalog/key-definition.js';
import { readInteger } from '../../catalog/key-type.js';
import { type DefinedTable, nodeAt } from '../../catalog/table.js';
import type { InsertTarget, Placed } from '../../plan/write/insert-target.js';
import { selectionsOf, stored } from '../../plan/write/selection.js';
import type { InsertStep, WrittenRows } from '../../plan/write/write-plan.js';
import { refuse } from '../../refuse.js';
import { replacing } from '../../sql/splice.js';
import type { Execution } from '../execution.js';
import { noteArrivals, placeChildren } from '../family/place-children.js';
import { sqlModeOf } from '../read/send.js';
import type { Shards } from '../shards.js';
import { giveIds, type IdSource, noteSuppliedIds } from './new-ids.js';
import { asksForNumber, type Batch, newRow, type NewRow, setCell, takesDefault, valueAt } from './new-row.js';
import { toBeNumbered } from './number-on-first-copy.js';
import { placeRows } from './place-rows.js';
import { type Cell, evaluate, type Part } from './select-values.js';
import { defaultsSql } from './work-out-keys.js';

/** Works out what an INSERT must know before it is sent: its rows' values from elsewhere, their IDs and their shards. */
export async function completeRows(
  step: InsertStep,
  execution: Execution,
  ids: IdSource,
  batch = writtenBatch(step),
): Promise<Batch> {
  const { target, rows: source } = step;
  if (source.kind === 'written' && source.parts.length > 0) await fillParts(source, batch, execution);
  if (step.tailValues.length > 0) await fillTails(step, batch, execution);
  const { auto, id } = target;
  if (auto && batch.rows.some((row) => mayBeZero(row, auto, batch)))
    batch.keepsZero = (await sqlModeOf(execution.shards, nodeAt(target.table, 0).source)).includes(
      'NO_AUTO_VALUE_ON_ZERO',
    );
  if (auto && auto.at !== id?.at) checkAutoIncrement(target, auto, batch);
  for (const { column, at } of target.volatileDefaults) {
    const blank = batch.rows.filter((row) => takesDefault(row, at));
    const defaults = await defaultsSql(execution.shards, target.table, column, blank.length);
    const items = defaults.map((sql) => ({ sql, column: stored(target.table, column) }));
    const cells = await evaluate(selectionsOf(items, target.ignore), execution, batch);
    for (const [row, cell] of zip(blank, cells)) setCell(row, at, cell);
  }
  if (id) {
    const allAsk = batch.rows.every((row) => asksForNumber(row, id, batch));
    const blank = allAsk ? batch.rows : await noteSuppliedIds(target, id, batch, execution, ids);
    if (blank.length > 0) giveIds(target, id, blank, await ids.draw(blank.length));
  }
  if (target.key) await placeRows(target, target.key, batch, execution);
  else if (followsParent(target.table)) await placeChildren(target, batch, execution);
  if (execution.arrivals) await noteArrivals(target, batch, execution);
  return batch;
}

function writtenBatch({ rows: source }: InsertStep): Batch {
  invariant(source.kind === 'written', 'selected rows come in batches');
  return {
    bound: source.bound,
    rows: source.rows.map(({ values }) => newRow(values)),
    warnings: 0,
    sqlMode: undefined,
  };
}

/** One part of an INSERT ... SELECT. */
export function selectedBatch({ rows, ...conversion }: Part, { table, given }: InsertTarget, shards: Shards): Batch {
  const { flavor } = shards.sources.first;
  const computedFrom = table.kind === 'split' ? columnsThatKeysComputeFrom(table) : [];
  const rowOf = (cells: Cell[]): NewRow => {
    let from = '';
    cells.forEach((cell, at) => {
      if (!cell.unrounded || !cell.bytes) return;
      // What a key computes is foreseen from a literal, which is rounded. The row must agree with that.
      const mustRound = computedFrom.some((column) => column === given[at]);
      const exact = mustRound ? undefined : selectingUnrounded(cell.unrounded, cell.bytes, at, flavor);
      if (exact) from += `${from && ', '}${exact.from}`;
      cells[at] = exact ? { ...cell, sql: exact.sql } : { sql: cell.sql, value: undefined };
    });
    const borrowed = cells.splice(given.length);
    return { ...newRow([], cells), tail: borrowed.map(({ sql }) => sql), from };
  };
  return { ...conversion, bound: shards.bound, rows: rows.map(rowOf) };
}

function columnsThatKeysComputeFrom({ schema, globalKeys = [] }: DefinedTable): ColumnSchema[] {
  const unique = schema.indexes.flatMap((index) => (index.unique && partsOf(schema, index)) || []);
  const parts = [...unique, ...globalKeys.flatMap((key) => key.parts)];
  return columnsBehind(
    schema,
    parts.filter(({ column }) => columnOf(schema, column)?.generated ?? true),
  );
}

async function fillParts({ parts, selections, bound }: WrittenRows, batch: Batch, execution: Execution): Promise<void> {
  const evaluated = zip(parts, await evaluate(selections, execution, batch));
  for (const [whole, inside] of groupBy(evaluated, ([part]) => part.whole)) {
    const [[{ row: index, at, expr }, cell]] = inside;
    const edits = inside.map(([part, { sql }]) => replacing(part.expr, ` ${sql} `));
    const row = batch.rows[index];
    invariant(row, 'a part belongs to a row');
    setCell(row, at, expr === whole ? cell : { sql: bound.text(whole, edits), value: undefined });
  }
}

async function fillTails(
  { tailValues, tailForEachRow }: InsertStep,
  batch: Batch,
  execution: Execution,
): Promise<void> {
  for (const row of batch.rows) {
    if (!batch.tailValues || tailForEachRow)
      batch.tailValues = (await evaluate(tailValues, execution, batch)).map(({ sql }) => sql);
    row.tail = [...(row.tail ?? []), ...batch.tailValues];
  }
}

function mayBeZero(row: NewRow, { at }: Placed, { bound }: Batch): boolean {
  if (takesDefault(row, at)) return false;
  const value = valueAt(row, at, bound);
  return value !== null && Math.abs(Number(value ?? 0)) < 1;
}

/** Keeps shards and copies from choosing numbers by themselves. */
function checkAutoIncrement({ table, key, returning }: InsertTarget, auto: Placed, batch: Batch): void {
  const { rows, bound } = batch;
  const { kind, name } = table;
  for (const row of rows) {
    if (!asksForNumber(row, auto, batch)) {
      // Anything else could come out as NULL or 0. A shard key is worked out first, and checked then.
      if (auto.at !== key?.at && readInteger(valueAt(row, auto.at, bound) ?? null) === undefined)
        refuse(`anything but an integer for the AUTO_INCREMENT column ${name}.${auto.column.name}`);
    } else {
      if (kind === 'split')
        refuse(`AUTO_INCREMENT numbering of ${name}.${auto.column.name}, which is not the split table's integer ID`);
      if (returning) refuse(`RETURNING with AUTO_INCREMENT numbering in the broadcast table ${name}`);
      setCell(row, auto.at, toBeNumbered);
    }
  }
}
