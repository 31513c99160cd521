import { mysqlError } from '../../../mysql/errors.js';
import { quoteName, sameName } from '../../../mysql/quote.js';
import { asText } from '../../backend/link.js';
import type { Table } from '../../catalog/table.js';
import type { InsertTarget, Placed } from '../../plan/write/insert-target.js';
import { refuse } from '../../refuse.js';
import type { Shards } from '../shards.js';
import { cellSql } from './insert-writes.js';
import type { Batch } from './new-row.js';

/** java-string puts 'abc' and 'ABC' on two shards, where a unique key that calls them equal can't see both. */
export function spellingsMayClash({ key, schema, acceptUnique }: Table): boolean {
  if (!key || key.exact || !schema) return false;
  const holding = schema.indexes.filter(
    ({ unique, parts }) => unique && parts.some(({ column }) => sameName(column, key.column.name)),
  );
  return holding.some(({ name }) => !acceptUnique.some((accepted) => sameName(accepted, name)));
}

/** Fails if another shard holds one of the new keys in another spelling. Run it after the insert, in its transaction. */
export async function checkSpellings(shards: Shards, target: InsertTarget, key: Placed, batch: Batch): Promise<void> {
  const { table, ignore, upsert, replace } = target;
  const column = quoteName(key.column.name);
  for (const [shard, node] of table.nodes.entries()) {
    const keys = batch.rows.filter((row) => row.shard !== shard).map((row) => cellSql(target, batch, row, key.at));
    if (keys.length === 0) continue;
    const name = quoteName(node.table);
    const sql = `SELECT ${column} FROM ${name} WHERE ${column} IN (${keys.join(',')}) AND ${node.ownRows?.(name) ?? 'TRUE'} LIMIT 1 LOCK IN SHARE MODE`;
    const [[found]] = await shards.read<string[][]>({ source: node.source, nodes: [node], sql }, asText);
    if (!found) continue;
    const alone = table.schema.indexes.find(
      ({ unique, parts }) => unique && parts.every((part) => sameName(part.column, table.shardKey)),
    );
    if (alone && !ignore && !upsert && !replace)
      throw mysqlError('ER_DUP_ENTRY', `Duplicate entry '${found[0]}' for key '${alone.name}'`);
    refuse(
      `another spelling of the shard key '${found[0]}' of ${table.name}, which java-string places on another shard`,
    );
  }
}
