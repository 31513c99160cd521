import { bundles } from '../../../bundles.js';
import { quoteName } from '../../../mysql/quote.js';
import { matching } from '../../../mysql/row-identity.js';
import { zip } from '../../../zip.js';
import { nodeAt } from '../../catalog/table.js';
import type { KeyedTable } from '../../plan/write/write-plan.js';
import type { Cell } from './select-values.js';
import { shardsOfStored } from './stored-keys.js';

const rowsPerStatement = 1000;

/** A row that a write's SELECT has found and locked. */
export interface FoundRow {
  readonly key: Buffer;
  readonly shard: number;
  readonly identity: Buffer[];
  /** The values to set, and then those that its `RowChange` points to. */
  readonly cells: readonly Cell[];
}

/** Takes one table's columns off the front of the selected rows. */
export async function takeRows(keyed: KeyedTable, selected: readonly Cell[][]): Promise<FoundRow[]> {
  const { table, identity, valueCount, change } = keyed;
  const namingCount = 1 + (identity.unique ? identity.columns.length : 1);
  // A row that an outer join made up is not there, and one that a join gives twice is changed once.
  const rows = new Map<string, Omit<FoundRow, 'shard'>>();
  for (const row of selected) {
    const [key, ...parts] = row.splice(0, namingCount).flatMap(({ bytes }) => bytes ?? []);
    const cells = row.splice(0, change?.cellCount ?? valueCount);
    if (!key || parts.length + 1 < namingCount) continue;
    const name = [key, ...parts].map((bytes) => bytes.toString('hex')).join();
    if (!rows.has(name)) rows.set(name, { key, identity: parts, cells });
  }
  const found = [...rows.values()];
  const shards = await shardsOfStored(
    table,
    found.map(({ key }) => key),
  );
  return zip(found, shards).map(([row, shard]) => ({ ...row, shard }));
}

/** The conditions that these rows meet on a shard, or in a copy. */
export function conditionsFor({ table, identity }: KeyedTable, shard: number, rows: readonly FoundRow[]): string[] {
  const name = quoteName(nodeAt(table, shard).table);
  const identities = rows.map((row) => row.identity);
  return bundles(identities, () => (identity.unique ? 1 : 0), rowsPerStatement).map((some) =>
    matching(identity, name, some),
  );
}
