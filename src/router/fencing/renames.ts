import { hasCode } from '../../errors.js';
import { groupBy } from '../../group-by.js';
import type { ReshardConnection } from '../../mysql/reshard-connection.js';
import { listTables } from '../../mysql/schema.js';
import { keptBy, membersOf, moveIdOf } from '../catalog/reshard-state.js';
import type { Node, TableRecord } from '../catalog/table.js';
import type { Cluster } from './cluster.js';
import { replaceRecords } from './replace-records.js';

/**
 * A source can't rename tables in one step with their records. So whoever finds that a source is ahead records that,
 * and a runner which dies in between keeps nobody from the tables. Says whether any record was behind.
 */
export async function recordRenames(
  cluster: Cluster,
  records: readonly TableRecord[],
  within?: ReshardConnection,
): Promise<boolean> {
  const renaming = records.flatMap(({ reshard }) => (reshard?.renamingTo ? [reshard] : []));
  const listings = new Map<string, Promise<Set<string>>>();
  const located = async (node: Node, wanted = node.table): Promise<Node> => {
    if (wanted === node.table || !cluster.sources.has(node.source)) return node;
    const listing = listings.get(node.source) ?? listTables(cluster.sources.get(node.source)).catch(unlessDown);
    listings.set(node.source, listing);
    return (await listing).has(wanted) && !(await listing).has(node.table) ? { ...node, table: wanted } : node;
  };
  let wasBehind = false;
  for (const [state] of groupBy(renaming, moveIdOf).values()) {
    const members = membersOf(records, state);
    const found = await Promise.all(
      members.map((record) =>
        Promise.all(record.nodes.map((node, shard) => located(node, record.reshard?.renamingTo?.[shard]))),
      ),
    );
    if (members.every(({ nodes }, at) => nodes.every((node, shard) => node === found[at]?.[shard]))) continue;
    // All of them, since a child's definition names its parents' tables.
    await replaceRecords(
      cluster,
      members.map((record, at) => withNodes(record, found[at] ?? record.nodes)),
      within,
    );
    wasBehind = true;
  }
  return wasBehind;
}

function withNodes({ reshard, ...record }: TableRecord, nodes: readonly Node[]): TableRecord {
  const from = reshard?.from.map((node, shard) => (shard < keptBy(reshard) && nodes[shard]) || node) ?? [];
  return { ...record, nodes, reshard: reshard && { ...reshard, from, to: { ...reshard.to, nodes } } };
}

function unlessDown(error: unknown): Set<string> {
  if (hasCode(error, 'SEGMINT_UNAVAILABLE')) return new Set();
  throw error;
}
