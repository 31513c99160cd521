import { holdsRows } from '../../../mysql/schema.js';
import { Records } from '../../catalog/records.js';
import type { Table } from '../../catalog/table.js';
import { StaleLayout } from '../../fencing/fences.js';
import { outlastRouters } from '../../fencing/outlast-routers.js';
import { outwaitAllDropped } from '../ddl/dropped-layouts.js';
import type { DdlContext } from '../ddl/hooks.js';
import type { Shards } from '../shards.js';

/** Before a table's first INSERT. Whoever takes the flag out, the statement then starts again with the latest record. */
export async function beginWriting({ sources }: Shards, { name }: Table): Promise<never> {
  const records = new Records(sources.home);
  const record = (await records.readAll()).get(name);
  if (record?.unwritten) await records.replace({ ...record, unwritten: undefined });
  throw new StaleLayout(name);
}

/**
 * Returns once no router can write by an older version of a table's record. A migration's new table needs no wait, since
 * every older version says `unwritten` too. Rows that came past the routers could be updated all the same.
 */
export async function outlastWriters(context: DdlContext, table: Table): Promise<void> {
  const { sources, fencing } = context;
  if (table.unwritten) await outwaitAllDropped(sources, table.name);
  const isEmpty = async (): Promise<boolean> =>
    !(await Promise.all(table.nodes.map((node) => holdsRows(sources.get(node.source), node.table)))).includes(true);
  if (!table.unwritten || !(await isEmpty())) await outlastRouters(context, table, fencing.router);
}
