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
  /** Tells it from the table's other rows. It is hexadecimal, with commas. */
  readonly name: string;
  readonly key: Buffer;
  readonly shard: number;
  readonly identity: Buffer[];
  /** The values to set, and then those that its `RowChange` points to. */
  readonly cells: readonly Cell[];
}

/** How many of the selected columns name a table's row, and how many more are its values. */
export function widthsOf({ identity, valueCount, change }: KeyedTable): [number, number] {
  return [1 + (identity.unique ? identity.columns.length : 1), change?.cellCount ?? valueCount];
}

/** One table's rows among the selected ones. Its columns begin at `from`. */
export async function rowsOf(keyed: KeyedTable, selected: readonly Cell[][], from: number): Promise<FoundRow[]> {
  const { table } = keyed;
  const [namingCount, cellCount] = widthsOf(keyed);
  const cellsAt = from + namingCount;
  // A row that an outer join made up is not there, and one that a join gives twice is changed once.
  const rows = new Map<string, Omit<FoundRow, 'shard'>>();
  for (const row of selected) {
    const [key, ...parts] = row.slice(from, cellsAt).flatMap(({ bytes }) => bytes ?? []);
    const cells = row.slice(cellsAt, cellsAt + cellCount);
    if (!key || parts.length + 1 < namingCount) continue;
    const name = [key, ...parts].map((bytes) => bytes.toString('hex')).join();
    if (!rows.has(name)) rows.set(name, { name, key, identity: parts, cells });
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
