import { quoteName, quoteValue } from '../../../mysql/quote.js';
import { listTables } from '../../../mysql/schema.js';
import type { Answer, RowOptions } from '../../backend/link.js';
import type { Source } from '../../backend/source.js';
import type { Sources } from '../../backend/sources.js';
import type { Layout } from '../../catalog/layout.js';
import { nodeAt, type Table } from '../../catalog/table.js';

/** DESCRIBE and the SHOW statements about one table, answered by its first shard under the table's own name. */
export async function describe(sources: Sources, table: Table, sql: string, options?: RowOptions): Promise<Answer> {
  const node = nodeAt(table, 0);
  const result = await sources.get(node.source).query<Record<string, unknown>[]>(sql, options);
  for (const row of result[0]) {
    for (const [name, value] of Object.entries(row)) {
      if (typeof value !== 'string') continue;
      row[name] =
        value === node.table
          ? table.name
          : value.replace(`TABLE ${quoteName(node.table)}`, () => `TABLE ${quoteName(table.name)}`);
    }
  }
  return result;
}

/** Lists logical tables: no shards, and none of Segmint's own. */
export async function showTables(
  firstSource: Source,
  tables: Layout['tables'],
  like: string,
  options?: RowOptions,
): Promise<Answer> {
  const names = await listTables(firstSource);
  for (const { nodes } of tables.values())
    for (const node of nodes) if (node.source === firstSource.name) names.delete(node.table);
  for (const { name, schema } of tables.values()) if (schema) names.add(name);
  const rows = [...names]
    .filter((name) => !name.startsWith('segmint_'))
    .map((name) => ` UNION ALL SELECT ${quoteValue(name)}`);
  const sql = `SELECT name AS ${quoteName(`Tables_in_${firstSource.database}`)} FROM (SELECT NULL AS name${rows.join('')}) AS t WHERE name LIKE ${like} ORDER BY name`;
  return firstSource.query(sql, options);
}
