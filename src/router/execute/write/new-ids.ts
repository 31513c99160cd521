import { invariant, SegmintError } from '../../../errors.js';
import { quoteName } from '../../../mysql/quote.js';
import { zip } from '../../../zip.js';
import { asText } from '../../backend/link.js';
import { idOf } from '../../catalog/id-column.js';
import { type Node, nodeAt } from '../../catalog/table.js';
import type { InsertTarget, Placed } from '../../plan/write/insert-target.js';
import { selectionsOf, stored } from '../../plan/write/selection.js';
import { refuse } from '../../refuse.js';
import { findAll } from '../../sql/walk.js';
import type { Execution } from '../execution.js';
import type { Shards } from '../shards.js';
import { hasOneOf } from './find-ids.js';
import { asksForNumber, type Batch, byShard, type NewRow, setCell, sqlAt, valueAt } from './new-row.js';
import { evaluate } from './select-values.js';

type PlacedId = NonNullable<InsertTarget['id']>;

/** Where an INSERT gets its IDs, and gives notice of those that it brings. */
export interface IdSource {
  admit(ids: readonly string[]): Promise<void>;
  draw(count: number): Promise<bigint[]>;
}

/** Notes the IDs that were supplied, and gives the rows that ask for one. */
export async function noteSuppliedIds(
  { table, ignore }: InsertTarget,
  id: PlacedId,
  batch: Batch,
  execution: Execution,
  source: IdSource,
): Promise<NewRow[]> {
  const { rows, bound } = batch;
  const isSupplied = (row: NewRow): boolean => !asksForNumber(row, id, batch);
  const unclear = rows.filter((row) => isSupplied(row) && idOf(id, valueAt(row, id.at, bound)) === undefined);
  for (const { written, cells } of unclear) {
    const expr = cells?.[id.at] ? undefined : written[id.at];
    if (findAll(expr, 'column').length > 0)
      refuse(`the ID ${table.name}.${id.column.name} computed from other columns`);
  }
  const items = unclear.map((row) => ({ sql: sqlAt(row, id.at, bound), column: stored(table, id.column) }));
  for (const [row, cell] of zip(unclear, await evaluate(selectionsOf(items, ignore), execution, batch)))
    setCell(row, id.at, cell);

  const supplied = rows.filter(isSupplied);
  const ids = supplied.map((row) => {
    row.id = idOf(id, valueAt(row, id.at, bound));
    return row.id ?? refuse(`${sqlAt(row, id.at, bound)} as the ID ${table.name}.${id.column.name}`);
  });
  await source.admit(ids);
  return rows.filter((row) => row.id === undefined);
}

export function giveIds(
  { table }: InsertTarget,
  { column, type }: PlacedId,
  rows: readonly NewRow[],
  ids: bigint[],
): void {
  const last = ids.at(-1);
  invariant(last !== undefined && ids.length === rows.length, 'each row has drawn an ID');
  if (!type.fits(type.family === 'integer' ? last : String(last)))
    throw new SegmintError('SEGMINT_EXHAUSTED', `The ID ${last} does not fit ${table.name}.${column.name}`);
  rows.forEach((row, index) => {
    row.id = String(ids[index]);
    row.generated = true;
  });
}

/** Before an INSERT that may meet stored rows: those that may be stored, less those whose supplied IDs are there already. */
export async function rowsWithNewIds(shards: Shards, target: InsertTarget, rows: readonly NewRow[]): Promise<NewRow[]> {
  const there = await idsThere(shards, target, target.replace ? [] : rows.filter(({ generated }) => !generated));
  return rows.filter(({ id }) => !there.has(id));
}

/**
 * After it: those of them that are there now. Only a read can tell, since MySQL counts an unchanged duplicate as a new
 * row. Of rows that share an ID, only one is there.
 */
export async function rowsStored(shards: Shards, target: InsertTarget, rows: readonly NewRow[]): Promise<NewRow[]> {
  const there = await idsThere(shards, target, rows);
  const keep = (all: readonly NewRow[]): NewRow[] => all.filter(({ id }) => there.delete(id));
  return target.replace ? keep(rows.toReversed()).reverse() : keep(rows);
}

async function idsThere(shards: Shards, { table, id }: InsertTarget, rows: readonly NewRow[]): Promise<Set<unknown>> {
  invariant(id, 'the router numbers the table');
  const found = new Set<unknown>();
  for (const [shard, group] of byShard(rows)) {
    const wanted = group.flatMap((row) => row.id ?? []);
    for (const stored of await idsWhere(shards, nodeAt(table, shard), id, [hasOneOf(id, wanted)]))
      found.add(idOf(id, stored));
  }
  return found;
}

/** Those of the rows that meet the first condition come first. */
export async function idsWhere(
  shards: Shards,
  node: Node,
  id: Placed,
  conditions: readonly string[],
): Promise<string[]> {
  const select = `SELECT ${quoteName(id.column.name)} FROM ${quoteName(node.table)} WHERE `;
  const sql = conditions.map((condition) => select + condition).join(' UNION ALL ');
  // The caller's snapshot may be old, and must not begin here.
  const read = shards.transaction?.oneStatement === false ? 'readUncommitted' : 'read';
  const [ids] = await shards[read]<string[][]>({ source: node.source, nodes: [node], sql }, asText);
  return ids.flat();
}
