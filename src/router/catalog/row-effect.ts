import { columnsIn } from '../../mysql/expressions.js';
import type { ForeignKey } from '../../mysql/schema.js';
import { type DefinedTable, isDefined, nodeAt, type Table } from './table.js';

/** What a statement may do to the rows that it meets. */
export interface RowEffect {
  readonly deletes: boolean;
  /** The columns that it may set, in lower case. Some have SQL for all the values that they could get. */
  readonly columns: ReadonlyMap<string, readonly string[] | undefined>;
}

/** What a foreign key passes on to a child's rows. */
export interface Cascade {
  readonly child: DefinedTable;
  readonly foreignKey: ForeignKey;
  readonly change: RowEffect;
}

/** Adds the columns that the server changes along with those that are assigned. */
export function rowEffect({ schema }: Table, deletes: boolean, assigned: RowEffect['columns'] = new Map()): RowEffect {
  const columns = new Map(Array.from(assigned, ([name, values]) => [name.toLowerCase(), values]));
  const all = assigned.size > 0 ? (schema?.columns ?? []) : [];
  // These go first, since a generated column may read one that comes after it.
  for (const { name, stampedOnUpdate } of all) if (stampedOnUpdate) columns.set(name.toLowerCase(), undefined);
  for (const name of (assigned.size > 0 && schema?.setByTriggers) || []) columns.set(name, undefined);
  for (const { name, expression = '' } of all)
    if (readsAny(expression, { columns })) columns.set(name.toLowerCase(), undefined);
  return { deletes, columns };
}

export function readsAny(sql: string, { columns }: Pick<RowEffect, 'columns'>): boolean {
  return columnsIn(sql).some((name) => columns.has(name.toLowerCase()));
}

/** Whether the entries of some key may change: one of the table's own, or of a table that it cascades to. */
export function changesEntries(
  tables: ReadonlyMap<string, Table>,
  table: Table,
  change: RowEffect,
  followed: readonly ForeignKey[] = [],
): boolean {
  return changesOwnEntries(table, change) || cascadesOf(tables, table, change, followed).length > 0;
}

/** The cascades by which a change may reach entries. */
export function cascadesOf(
  tables: ReadonlyMap<string, Table>,
  parent: Table,
  { deletes, columns }: RowEffect,
  followed: readonly ForeignKey[] = [],
): Cascade[] {
  const cascades: Cascade[] = [];
  for (const child of [...tables.values()].filter(isDefined)) {
    const { source } = nodeAt(child, 0);
    const physical = parent.nodes.find((node) => node.source === source)?.table;
    for (const foreignKey of child.schema.foreignKeys) {
      if (foreignKey.parent !== physical || followed.includes(foreignKey)) continue;
      const rewritten = foreignKey.parentColumns.some((name) => columns.has(name.toLowerCase())) && foreignKey.rewrites;
      const assigned = rewritten || (deletes && foreignKey.setsNull) ? foreignKey.columns : [];
      const goes = deletes && foreignKey.cascadesDelete === true;
      const change = rowEffect(child, goes, new Map(assigned.map((name) => [name, undefined])));
      if ((goes || assigned.length > 0) && changesEntries(tables, child, change, [...followed, foreignKey]))
        cascades.push({ child, foreignKey, change });
    }
  }
  return cascades;
}

function changesOwnEntries({ globalKeys, shardKey = '', schema, reshard }: Table, change: RowEffect): boolean {
  const { deletes, columns } = change;
  if (!globalKeys || (!deletes && columns.size === 0)) return false;
  if (deletes || schema?.hasTriggers || columns.has(shardKey.toLowerCase())) return true;
  const uniqueColumns = schema?.indexes.flatMap(({ unique, parts }) => (unique ? parts : [])) ?? [];
  // The entries of a lookup name their rows too, and a reshard's old images are found by name.
  const renames = uniqueColumns.some(({ column }) => columns.has(column.toLowerCase()));
  return globalKeys.some(
    ({ unique, parts }) =>
      (renames && (!unique || reshard !== undefined)) || parts.some(({ sql }) => readsAny(sql, change)),
  );
}
