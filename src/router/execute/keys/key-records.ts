import { createHash, randomBytes } from 'node:crypto';
import { listTables } from '../../../mysql/schema.js';
import { amendRecords } from '../../catalog/amend-records.js';
import { hiddenNodes, hiddenPrefix } from '../../catalog/global-key.js';
import type { KeyDefinition, KeyRecord } from '../../catalog/key-definition.js';
import type { Node, TableRule } from '../../catalog/table.js';
import type { Cluster } from '../../fencing/cluster.js';
import { createHiddenSql } from './hidden-tables.js';

/** Makes empty hidden tables on the table's sources. Their names are never used again. */
export async function createKey(
  { sources }: Cluster,
  table: Pick<TableRule, 'name' | 'nodes'>,
  { name, unique, lookup, parts, basis }: KeyDefinition,
  state: KeyRecord['state'],
): Promise<KeyRecord> {
  const id = idPrefix(table.name) + randomBytes(5).toString('hex');
  const key = {
    name,
    unique,
    lookup,
    parts,
    basis,
    id,
    sources: [...new Set(table.nodes.map(({ source }) => source))],
    state,
  };
  for (const node of hiddenNodes(key)) await sources.get(node.source).control(createHiddenSql(key, node.table));
  return key;
}

/** Changes the keys in a table's record, if it still has one, and reads the layout again. */
export async function updateKeys(
  { catalog }: Cluster,
  name: string,
  update: (keys: readonly KeyRecord[]) => readonly KeyRecord[],
): Promise<void> {
  await amendRecords(catalog, [name], ({ keyTables = [] }) => {
    const keys = update(keyTables);
    return { keyTables: keys.length > 0 ? keys : undefined };
  });
}

/** Makes again the hidden tables that somebody has dropped. Their keys must then be built anew. */
export async function restoreHidden(cluster: Cluster, name: string): Promise<void> {
  for (const key of cluster.catalog.layout.tables.get(name)?.keyTables ?? []) {
    for (const { source, table } of hiddenNodes(key)) {
      if ((await listTables(cluster.sources.get(source))).has(table)) continue;
      await updateKeys(cluster, name, (keys) =>
        keys.map((each) => (each.id === key.id ? { ...each, state: 'kept' } : each)),
      );
      await cluster.sources.get(source).control(createHiddenSql(key, table));
    }
  }
}

/** A router that still writes to them gets an error, reads the record again, and goes on without. */
export async function dropHidden({ sources }: Cluster, nodes: readonly Node[]): Promise<void> {
  for (const { source, table } of nodes) await sources.get(source).control(`DROP TABLE IF EXISTS ${table}`);
}

/** Drops the hidden tables that were made for a table of this name, and are in no record. */
export async function dropUnrecorded(cluster: Cluster, name: string): Promise<void> {
  const { sources, catalog } = cluster;
  const found: Node[] = [];
  for (const source of sources.all) {
    const tables = [...(await listTables(source))].filter((table) => table.startsWith(hiddenPrefix + idPrefix(name)));
    found.push(...tables.map((table) => ({ source: source.name, table })));
  }
  const records = [...(await catalog.records.readAll()).values()];
  const used = records.flatMap(({ keyTables = [] }) => keyTables.flatMap(hiddenNodes)).map(({ table }) => table);
  await dropHidden(
    cluster,
    found.filter(({ table }) => !used.includes(table)),
  );
}

function idPrefix(name: string): string {
  return createHash('sha256').update(name).digest('hex').slice(0, 6);
}
