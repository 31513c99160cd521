import { refuse } from '../../../mysql/errors.js';
import { quoteName, quoteValue } from '../../../mysql/quote.js';
import { listTables } from '../../../mysql/schema.js';
import type { Table } from '../../catalog/table.js';
import type { TableRef } from '../../sql/ast.js';
import type { Admin } from '../../sql/parse.js';
import type { Call, Result } from '../call.js';

/** DESCRIBE and the SHOW statements about one table, answered by its first shard under the table's own name. */
export async function describe(call: Call, root: Admin, ref: TableRef, table: Table): Promise<Result> {
  const node = table.nodes[0]!;
  const sql = call.text(root, [{ start: ref.start, end: ref.end, text: quoteName(node.table) }]);
  const result = await call.runtime.sources.get(node.source).query<Record<string, unknown>[]>(sql, call.options);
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
export async function showTables(call: Call, root: Admin): Promise<Result> {
  const { firstSource, tables } = call.layout;
  const [, , filter, pattern] = root.tokens;
  if (root.tokens[1]!.key !== 'TABLES' || (filter!.start < root.end && filter!.key !== 'LIKE'))
    refuse('SHOW TABLES with more than LIKE');
  const names = await listTables(firstSource);
  for (const { nodes } of tables.values())
    for (const node of nodes) if (node.source === firstSource.name) names.delete(node.table);
  for (const { name, schema } of tables.values()) if (schema) names.add(name);
  const rows = [...names]
    .filter((name) => !name.startsWith('segmint_'))
    .map((name) => ` UNION ALL SELECT ${quoteValue(name)}`);
  const like = filter!.key === 'LIKE' ? call.text({ start: pattern!.start, end: root.end }) : "'%'";
  const sql = `SELECT name AS ${quoteName(`Tables_in_${firstSource.database}`)} FROM (SELECT NULL AS name${rows.join('')}) AS t WHERE name LIKE ${like} ORDER BY name`;
  return firstSource.query(sql, call.options);
}
