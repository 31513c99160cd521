import type { Layout } from '../catalog/layout.js';
import { type Node, nodeName, type Table } from '../catalog/table.js';
import type { Call } from '../execute/call.js';
import { lowestVersions, StaleLayout } from './fences.js';

/** A layout is trusted this long after it was read. The runner announces a finish, and waits longer than that. */
export const leaseMs = 1500;

const owners = new WeakMap<Layout, Map<string, Table>>();

export function ownerOf(layout: Layout, node: Node): Table | undefined {
  if (!owners.has(layout)) {
    const tables = [...layout.tables.values()];
    owners.set(layout, new Map(tables.flatMap((table) => table.nodes.map((each) => [nodeName(each), table]))));
  }
  return owners.get(layout)!.get(nodeName(node));
}

/** Asks the nodes' own sources whether their tables have moved on, so it works while the first source is down. */
export async function checkFences({ runtime, layout }: Call, nodes: readonly Node[]): Promise<void> {
  const sources = [...new Set(nodes.map(({ source }) => source))];
  const fences = await Promise.all(sources.map((source) => lowestVersions(runtime.sources.get(source))));
  for (const node of nodes) {
    const table = ownerOf(layout, node);
    const name = table?.name ?? node.table;
    if ((fences[sources.indexOf(node.source)]!.get(name) ?? 0) <= (table?.version ?? 0)) continue;
    // An unlisted table may have only the name of one that was resharded and dropped.
    if (table || (await runtime.catalog.refresh()).tables.has(name)) throw new StaleLayout(name);
  }
}
