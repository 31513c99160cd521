import type { Node } from '../catalog/table.js';
import { watchArrivals } from '../transaction/arrivals.js';
import type { Shards } from './shards.js';

/** Runs the writes or locking reads of several shards, so that they miss no row that moves between those meanwhile. */
export async function scanShards<T>(
  { transaction, layout, sources }: Shards,
  steps: readonly { readonly nodes: readonly Node[] }[],
  scan: () => Promise<T>,
): Promise<T> {
  const nodes = steps.flatMap((step) => step.nodes);
  const names = [...new Set(nodes.map(({ source }) => source))].sort();
  // The higher levels lock gaps, which keeps such a row out.
  if (!transaction || nodes.length < 2 || !(await transaction.isolation(names[0]))?.startsWith('READ')) return scan();
  const scanned = new Set(nodes.map(nameOf));
  const tables = [...layout.tables.values()].filter(
    ({ kind, nodes: all }) => kind !== 'broadcast' && all.filter((node) => scanned.has(nameOf(node))).length > 1,
  );
  if (tables.length === 0) return scan();
  const check = await watchArrivals(
    names.map((name) => sources.get(name)),
    tables.map(({ name }) => name),
  );
  const result = await scan();
  await check().catch((error) => transaction.abort(error));
  return result;
}

function nameOf({ source, table }: Node): string {
  return `${source}.${table}`;
}
