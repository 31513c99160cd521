import { sameName } from '../../mysql/quote.js';
import type { ColumnSchema } from '../../mysql/schema.js';
import { zip } from '../../zip.js';
import { type Child, columnsNamed, includesAll, isChild, placingColumns } from './family.js';
import { covers, isAccepted } from './key-definition.js';
import { hasSameSources, placedAlike, type Table } from './table.js';

/** Pairs of columns of two tables. Rows that are equal in all of them are in shards of one number, on one source. */
export type Tie = readonly (readonly [ColumnSchema, ColumnSchema])[];

export function tiesOf(a: Table, b: Table): Tie[] {
  const byKey: Tie[] = a.key && b.key && placedAlike(a, b) ? [[[a.key.column, b.key.column]]] : [];
  const names = hasSameSources(a, b) ? linkedNames(a, b) : undefined;
  if (!names) return byKey;
  const [own, other] = [columnsNamed(a, names[0]), columnsNamed(b, names[1])];
  return own.length === names[0].length && other.length === own.length ? [...byKey, zip(own, other)] : byKey;
}

function linkedNames(a: Table, b: Table): [readonly string[], readonly string[]] | undefined {
  if (isChildOf(a, b)) return [a.link.columns, a.link.parentColumns];
  if (isChildOf(b, a)) return [b.link.parentColumns, b.link.columns];
  if (!isChild(a) || !isChild(b) || a.parent !== b.parent) return undefined;
  const { parentColumns } = a.link;
  const nameOneRow =
    parentColumns.length === b.link.parentColumns.length &&
    parentColumns.every((name, at) => sameName(name, b.link.parentColumns[at]));
  // Rows that lack their parent stay together only within one table.
  return nameOneRow && (a === b || !(a.orphans || b.orphans)) ? [a.link.columns, b.link.columns] : undefined;
}

function isChildOf(child: Table, parent: Table): child is Child {
  return (
    isChild(child) && parent.listed && child.parent === parent.name && sharesShardBy(parent, child.link.parentColumns)
  );
}

/** Whether the rows of a table that are equal in these columns are always on one shard. */
export function sharesShardBy(table: Table, names: readonly string[]): boolean {
  if (table.key?.exact && includesAll(names, placingColumns(table))) return true;
  return (table.schema?.indexes ?? []).some(
    (index) =>
      index.unique &&
      !isAccepted(table, index) &&
      index.parts.every(({ column }) => covers(index, column) && includesAll(names, [column])),
  );
}
