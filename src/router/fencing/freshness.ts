import { groupBy } from '../../group-by.js';
import type { Layout } from '../catalog/layout.js';
import type { Node } from '../catalog/table.js';
import type { Cluster } from './cluster.js';
import { lowestVersions, StaleLayout } from './fences.js';

/** A layout is trusted this long after it was read. The runner announces a finish, and waits longer than that. */
export const leaseMs = 1500;

/** Asks the nodes' own sources whether their tables have moved on, so it works while the first source is down. */
export async function checkFences(cluster: Cluster, layout: Layout, nodes: readonly Node[]): Promise<void> {
  const bySource = await Promise.all(
    Array.from(
      groupBy(nodes, ({ source }) => source),
      async ([source, here]) => {
        const versions = await lowestVersions(cluster.sources.get(source));
        return here.map((node) => ({ node, versions }));
      },
    ),
  );
  for (const { node, versions } of bySource.flat()) {
    const table = layout.ownerOf(node);
    const name = table?.name ?? node.table;
    if ((versions.get(name) ?? 0) <= (table?.version ?? 0)) continue;
    // An unlisted table may have only the name of one that was resharded and dropped.
    if (table || (await cluster.catalog.refresh()).tables.has(name)) throw new StaleLayout(name);
  }
}
