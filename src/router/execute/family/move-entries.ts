import type { DefinedTable } from '../../catalog/table.js';
import type { Execution } from '../execution.js';
import { ownerOf } from '../keys/entry.js';
import { HiddenTables } from '../keys/hidden-tables.js';
import { readImages } from '../keys/row-images.js';

/** The entries of a child's rows name the shard that the rows are on. Call it before those that meet `where` leave. */
export async function moveEntries(
  execution: Execution,
  table: DefinedTable,
  from: number,
  to: number,
  where: string,
): Promise<void> {
  const keys = table.globalKeys?.filter(({ record }) => record) ?? [];
  const images = keys.length > 0 ? await readImages(execution, table, from, { where, lock: 'FOR UPDATE' }) : [];
  for (const key of keys) {
    const hidden = new HiddenTables(execution.shards, table.name, key);
    const entries = images.flatMap((image) => image.entries.get(key) ?? []);
    await hidden.remove(entries);
    await hidden.add(entries.map((entry) => ({ ...entry, owner: ownerOf(to) })));
  }
}
