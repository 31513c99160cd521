import { zip } from '../../../zip.js';
import { columnsNamed, isChild } from '../../catalog/family.js';
import { partOf } from '../../catalog/key-definition.js';
import type { InsertTarget } from '../../plan/write/insert-target.js';
import type { Execution } from '../execution.js';
import { isWhole } from '../keys/entry.js';
import { foresee } from '../keys/foresee.js';
import type { Batch } from '../write/new-row.js';
import { findHomes } from './find-homes.js';

/** Gives each new row of a table with a `parent` its shard. Those that name no parent are spread by their IDs. */
export async function placeChildren(target: InsertTarget, batch: Batch, execution: Execution): Promise<void> {
  const { table } = target;
  if (!isChild(table)) return;
  const homes = await findHomes(execution.shards, table, await valuesIn(target, batch, table.link.columns, execution));
  for (const [row, home] of zip(batch.rows, homes))
    row.shard = home ?? Math.abs(Number(row.id?.slice(-6)) || 0) % table.nodes.length;
}

/** Notes the values that new rows bring, for which orphans may be waiting, or which may make orphans of them. */
export async function noteArrivals(target: InsertTarget, batch: Batch, execution: Execution): Promise<void> {
  // Orphans may be carried after these rows are written.
  batch.isFollowed = true;
  for (const [child, values] of execution.arrivals ?? []) {
    const { columns, parentColumns } = child.link;
    const names = child.name === target.table.name ? columns : child.parent === target.table.name ? parentColumns : [];
    for (const value of await valuesIn(target, batch, names, execution))
      if (value.length === columns.length && isWhole(value)) values.push(value);
  }
}

async function valuesIn(
  target: InsertTarget,
  batch: Batch,
  names: readonly string[],
  execution: Execution,
): Promise<(Buffer | null)[][]> {
  const parts = columnsNamed(target.table, names).map((column) => partOf(column));
  const fieldOf = await foresee(target, batch, parts, execution);
  return batch.rows.map((row) => parts.map((part) => fieldOf(row, part)));
}
