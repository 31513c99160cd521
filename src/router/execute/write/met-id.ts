import { noteSql, warningsOfNote } from '../../../mysql/carrying.js';
import { quoteName } from '../../../mysql/quote.js';
import type { Answer } from '../../backend/link.js';
import { columnsBehind, type KeyPart, partsOf } from '../../catalog/key-definition.js';
import { type DefinedTable, nodeAt } from '../../catalog/table.js';
import { slotText, withSlots } from '../../plan/slots.js';
import type { InsertTarget, Placed } from '../../plan/write/insert-target.js';
import { isPortable } from '../../sql/portable.js';
import { findAll } from '../../sql/walk.js';
import type { Execution } from '../execution.js';
import { addWarnings, type WriteHeader } from '../header.js';
import { holding, isWhole } from '../keys/entry.js';
import { foresee } from '../keys/foresee.js';
import { idsWhere } from './new-ids.js';
import type { Batch, Ending, NewRow } from './new-row.js';
import { toBeNumbered } from './number-on-first-copy.js';
import { takeNote } from './take-note.js';

// An upsert of several rows reports the ID of the row that its last one met. A shard that has changed nothing reports none.

/** Undefined if the table has no AUTO_INCREMENT column, or each server gets all of the rows at once. */
export function endingOf(target: InsertTarget, { rows }: Batch, row: NewRow): Ending | undefined {
  const { table, given, auto, id = auto } = target;
  const isCut = table.kind === 'split' || rows.some(({ cells }) => auto && cells?.[auto.at] === toBeNumbered);
  if (!id?.column.autoIncrement || !isCut || target.returning) return undefined;
  // A stored function must not run again, and other columns can't be read before the row is stored.
  const mayDiffer = row.written.map(
    (expr, at) => row.cells?.[at]?.bytes === undefined && (!isPortable(expr) || findAll(expr, 'column').length > 0),
  );
  const { setByTriggers = [] } = table.schema;
  const mustNote = columnsBehind(table.schema, uniqueKeysOf(table).flat()).some(
    (column) => mayDiffer[given.indexOf(column)] || setByTriggers.includes(column.name.toLowerCase()),
  );
  const column = `${slotText({ slot: 'table' })}.${quoteName(id.column.name)}`;
  const note = `, ${column} = IF(${noteSql('met', column)}, ${column}, ${column})`;
  return { row, id, note: mustNote ? withSlots(note) : undefined };
}

/** Call it with the answer of each statement that ends in the last of `sent`, in the same transaction. */
export async function findMetId(
  target: InsertTarget,
  batch: Batch,
  sent: readonly NewRow[],
  answer: Answer | undefined,
  execution: Execution,
): Promise<void> {
  const { ending } = batch;
  if (!answer || !ending || ending.row !== sent.at(-1)) return;
  const { shards } = execution;
  const { row, id, note } = ending;
  if (note) addWarnings(answer, -warningsOfNote(shards.sources.first.flavor));
  const noted = note && (await takeNote(shards, nodeAt(target.table, row.shard).source, 'met'));
  if ((answer[0] as WriteHeader).insertId) ending.metId = undefined;
  else ending.metId = note ? noted : await idOfHolder(target, batch, row, id, execution);
}

/** Of the stored row that has a new row's value, in the first unique key where one does. */
async function idOfHolder(
  target: InsertTarget,
  batch: Batch,
  row: NewRow,
  id: Placed,
  execution: Execution,
): Promise<string | undefined> {
  const { table } = target;
  const keys = uniqueKeysOf(table);
  const copy = { ...row, cells: row.cells?.slice() };
  const fieldOf = await foresee({ ...target, ignore: true }, { ...batch, rows: [copy] }, keys.flat(), execution);
  const conditions = keys.flatMap((parts) => {
    const value = parts.map((part) => fieldOf(copy, part));
    return isWhole(value) ? holding(parts, [value]) : [];
  });
  return conditions[0] && (await idsWhere(execution.shards, nodeAt(table, row.shard), id, conditions))[0];
}

function uniqueKeysOf({ schema }: DefinedTable): KeyPart[][] {
  return schema.indexes.flatMap((index) => {
    const parts = index.unique && partsOf(schema, index);
    return parts ? [parts] : [];
  });
}
