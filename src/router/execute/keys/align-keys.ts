import { holdsRows } from '../../../mysql/schema.js';
import { hiddenNodes } from '../../catalog/global-key.js';
import { holdsSame, type KeyDefinition, type KeyRecord, wantedKeys } from '../../catalog/key-definition.js';
import { type DefinedTable, isDefined, type Table } from '../../catalog/table.js';
import { outlastRouters } from '../../fencing/outlast-routers.js';
import { outwaitAllDropped } from '../ddl/dropped-layouts.js';
import type { DdlContext } from '../ddl/hooks.js';
import { KeyComparison } from './compare-key.js';
import { fitsHiddenTable } from './hidden-tables.js';
import { createKey, dropHidden, updateKeys } from './key-records.js';

/** What becomes of recorded keys that this router's shard file does not ask for. Other routers' files may. */
export type Pruning = 'none' | 'accepted' | 'all';

/** How a table's recorded keys differ from those that it should have. */
export function keysDue(table: Table, pruning: Pruning): { adding: KeyDefinition[]; dropping: KeyRecord[] } {
  const { keyTables: recorded = [], lookups = [] } = table;
  const isSplit = isDefined(table) && table.key !== undefined;
  const wanted = isSplit ? wantedKeys(table).filter(fitsHiddenTable) : [];
  const lenient = {
    lookups: pruning === 'all' ? lookups : [...lookups, ...recorded.flatMap(({ lookup }) => lookup ?? [])],
    acceptUnique: table.acceptUnique.filter((name) => pruning !== 'none' || !recorded.some((key) => key.name === name)),
  };
  const allowed = isSplit ? wantedKeys({ ...table, ...lenient }) : [];
  return {
    adding: wanted.filter((key) => !recorded.some((each) => holdsSame(each, key))),
    dropping: recorded.filter((key) => !allowed.some((each) => holdsSame(each, key))),
  };
}

/** Gives a table the hidden tables that it should have, and fills them. Hold the table's DDL lock. */
export async function alignKeys(context: DdlContext, name: string, pruning: Pruning): Promise<void> {
  const table = (await context.catalog.refresh()).tables.get(name);
  if (!table || !isDefined(table)) return;
  const { adding, dropping } = keysDue(table, pruning);
  if (dropping.length > 0) {
    await updateKeys(context, name, (keys) => keys.filter(({ id }) => !dropping.some((each) => each.id === id)));
    await dropHidden(context, dropping.flatMap(hiddenNodes));
  }
  await addKeys(context, table, adding);
  for (const { id, state } of context.catalog.layout.tables.get(name)?.keyTables ?? []) {
    if (state === 'ready') continue;
    await fillKey(context, name, id);
    await setState(context, name, [id], 'ready');
  }
}

/** Records new keys, and returns once every write keeps them. Gives their IDs. */
export async function addKeys(
  context: DdlContext,
  table: DefinedTable,
  definitions: readonly KeyDefinition[],
): Promise<string[]> {
  const added: KeyRecord[] = [];
  for (const definition of definitions) added.push(await createKey(context, table, definition, 'new'));
  if (added.length > 0) await updateKeys(context, table.name, (keys) => [...keys, ...added]);
  const now = context.catalog.layout.tables.get(table.name);
  const unheard = now?.keyTables?.filter(({ state }) => state === 'new').map(({ id }) => id) ?? [];
  if (now && unheard.length > 0) {
    await outlastWriters(context, now);
    await setState(context, table.name, unheard, 'kept');
  }
  return added.map(({ id }) => id);
}

/** Fails with error 1062 if two rows have one value. */
export async function fillKey(context: DdlContext, name: string, id: string): Promise<void> {
  const table = context.catalog.layout.tables.get(name);
  const key = table?.globalKeys?.find(({ record }) => record?.id === id);
  if (!key || !table || !isDefined(table)) throw new Error(`The keys of ${name} changed while one was being built`);
  await new KeyComparison(context, table, key, { mend: true }).run();
}

export function setState(
  context: DdlContext,
  name: string,
  ids: readonly string[],
  state: KeyRecord['state'],
): Promise<void> {
  return updateKeys(context, name, (keys) => keys.map((key) => (ids.includes(key.id) ? { ...key, state } : key)));
}

/**
 * Returns once no router can write by an older version of a table's record. A migration's new table needs no wait, since
 * every older version says `unwritten` too. Rows that came past the routers could be updated all the same.
 */
async function outlastWriters(context: DdlContext, table: Table): Promise<void> {
  const { sources, fencing } = context;
  if (table.unwritten) await outwaitAllDropped(sources, table.name);
  const isEmpty = async (): Promise<boolean> =>
    !(await Promise.all(table.nodes.map((node) => holdsRows(sources.get(node.source), node.table)))).includes(true);
  if (!table.unwritten || !(await isEmpty())) await outlastRouters(context, table, fencing.router);
}
