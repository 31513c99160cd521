import { invariant, SegmintError } from '../../../errors.js';
import { quoteName, quoteValue, type Value } from '../../../mysql/quote.js';
import { asText } from '../../backend/link.js';
import { callerMaySetId } from '../../catalog/check-table.js';
import { nodeAt, type Table } from '../../catalog/table.js';
import type { InsertTarget } from '../../plan/write/insert-target.js';
import { refuse } from '../../refuse.js';
import type { Shards } from '../shards.js';
import { asksForNumber, type Batch, byShard, type NewRow, valueAt } from './new-row.js';

type IdColumn = NonNullable<InsertTarget['id']>;

/** Notes the IDs that were supplied, and gives the rows that ask for one. */
export function noteSuppliedIds(table: Table, id: IdColumn, { rows, bound }: Batch): NewRow[] {
  const blank: NewRow[] = [];
  for (const row of rows) {
    if (asksForNumber(row, id, bound)) blank.push(row);
    else row.id = idOf(id, valueAt(row, id.at, bound));
  }
  if (blank.length < rows.length && !callerMaySetId(table)) {
    refuse(
      `supplying the generated ID ${table.name}.${id.column.name}, which no shard could keep unique; leave it out, or list its index in acceptUnique`,
    );
  }
  return blank;
}

export function giveIds(table: Table, { column, type }: IdColumn, rows: readonly NewRow[], ids: bigint[]): void {
  const last = ids.at(-1);
  invariant(last !== undefined && ids.length === rows.length, 'each row has drawn an ID');
  if (!type.fits(type.family === 'integer' ? last : String(last)))
    throw new SegmintError('SEGMINT_EXHAUSTED', `The ID ${last} does not fit ${table.name}.${column.name}`);
  rows.forEach((row, index) => {
    row.id = String(ids[index]);
    row.generated = true;
  });
}

/** An ID in the one form that its spellings share, or undefined when only MySQL can tell. */
function idOf({ type }: IdColumn, value: Value | undefined): string | undefined {
  return value === undefined ? undefined : type.read(Buffer.isBuffer(value) ? value : String(value))?.toString();
}

/**
 * Before an INSERT that may meet stored rows: those that may be stored, less those whose supplied IDs are there already.
 * A caller may also have supplied an ID that the tag has only now reached, and its row must not be overwritten.
 */
export async function rowsWithNewIds(shards: Shards, target: InsertTarget, rows: readonly NewRow[]): Promise<NewRow[]> {
  const { table, replace } = target;
  const numbered = rows.filter(({ id }) => id !== undefined);
  if (!callerMaySetId(table)) return numbered;
  const there = await idsThere(shards, target, replace ? rows.filter((row) => row.generated) : numbered);
  const taken = rows.find(({ id, generated }) => generated && there.has(id));
  if (!taken) return numbered.filter(({ id }) => !there.has(id));
  throw new SegmintError(
    'SEGMINT_CONFLICT',
    `The new ID ${taken.id} is already in ${table.name}. Advance the tag ${table.id?.tag} above the IDs that callers supply.`,
  );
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
  const column = quoteName(id.column.name);
  for (const [shard, group] of byShard(rows)) {
    const node = nodeAt(table, shard);
    const list = group.map((row) => quoteValue(row.id ?? null)).join(',');
    const sql = `SELECT ${column} FROM ${quoteName(node.table)} WHERE ${column} IN (${list})`;
    const [ids] = await shards.read<string[][]>({ source: node.source, nodes: [node], sql }, asText);
    for (const [stored] of ids) found.add(idOf(id, stored));
  }
  return found;
}
