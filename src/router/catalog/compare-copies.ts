import { isDeepStrictEqual } from 'node:util';
import { quoteName } from '../../mysql/quote.js';
import { identitySql } from '../../mysql/row-identity.js';
import type { TableSchema } from '../../mysql/schema.js';
import { settle } from '../../settle.js';
import { type Node, nodeName, type Table } from './table.js';

/** Says how the copies of a broadcast table differ in their rows, if they do. `read` sends SQL to a copy's source. */
export async function differenceOfCopies(
  { name, nodes }: Table,
  { columns }: TableSchema,
  read: (node: Node, sql: string) => Promise<{ count: unknown; digest: unknown }[]>,
): Promise<string | undefined> {
  const digest = identitySql({ unique: false, columns }, 'copy').map(([sql]) => sql);
  const summarize = async (node: Node): Promise<[string, string]> => {
    const [row] = await read(
      node,
      `SELECT COUNT(*) AS count, CAST(SUM(CAST(CONV(LEFT(${digest.join()}, 15), 16, 10) AS UNSIGNED)) AS CHAR) AS digest
        FROM ${quoteName(node.table)} AS copy`,
    );
    return [String(row?.count), String(row?.digest)];
  };
  const summaries = await settle(nodes.map(summarize));
  if (summaries.every((summary) => isDeepStrictEqual(summary, summaries[0]))) return undefined;
  const counts = nodes.map((node, at) => `${summaries[at]?.[0]} in ${nodeName(node)}`).join(', ');
  return `The copies of the broadcast table ${name} hold different rows (${counts})`;
}
