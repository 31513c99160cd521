import { sameName } from '../../../mysql/quote.js';
import { columnOf, holdsRows } from '../../../mysql/schema.js';
import type { Sources } from '../../backend/sources.js';
import type { Table } from '../../catalog/table.js';
import { hasClockDefault, hasVolatileDefault } from '../../plan/column-defaults.js';
import { refuse } from '../../refuse.js';

/** Refuses an ALTER that would misplace the rows that are there, or that each shard would fill in its own way. */
export async function checkAlteration(
  sources: Sources,
  before: Table,
  after: Table,
  removed: readonly string[],
): Promise<void> {
  const { name, nodes, kind } = before;
  if (before.key && before.key.signature !== after.key?.signature) {
    refuse(`changing the type or collation of the shard key ${name}.${before.shardKey}`);
  }
  if (before.key && removed.some((column) => sameName(column, before.shardKey))) {
    refuse(`putting another column in place of the shard key ${name}.${before.shardKey}`);
  }
  const filled = after.schema?.columns.find((column) => {
    const copiesDiffer = kind === 'broadcast' && (hasVolatileDefault(column) || hasClockDefault(column));
    return !columnOf(before.schema, column.name) && (column.autoIncrement || copiesDiffer);
  });
  if (!filled || kind === 'whole') return;
  for (const node of nodes) {
    if (await holdsRows(sources.get(node.source), node.table)) {
      refuse(`adding ${name}.${filled.name}, which each shard would fill differently; add it without a default first`);
    }
  }
}
