import { isMysqlError } from '../../mysql/errors.js';
import { DENIED } from '../../mysql/rights.js';
import { again, retry } from '../../retry.js';
import { settle } from '../../settle.js';
import type { Table } from '../catalog/table.js';
import type { Cluster } from './cluster.js';
import { outlastRouters } from './outlast-routers.js';

const maxRivals = 20;

/**
 * Returns once no router of release 0.1 can use the recorded tables, and says whether any could before. Their commits
 * can be read torn, and they know nothing of supplied IDs, keys across shards or DDL under way. One that starts is
 * refused by the records' format, and one that runs by the fences.
 */
export async function shutOutOldRouters(cluster: Cluster, ownRouter: string): Promise<boolean> {
  const shared = (): Table[] => [...cluster.catalog.layout.tables.values()].filter((table) => table.mayHaveOldRouters);
  if (shared().length === 0) return false;
  // Or the old routers would be stopped for a new one that then can't start.
  await settle(cluster.sources.all.map((source) => source.control('DO 1')));
  try {
    await rewriteShared(cluster, true);
  } catch (error) {
    if (!isMysqlError(error, ...DENIED)) throw error;
    cluster.warn('Routers of release 0.1 can use these tables until a router that may write has opened them');
    return false;
  }
  await settle(shared().map((table) => outlastRouters(cluster, table, ownRouter)));
  await rewriteShared(cluster, undefined);
  return true;
}

async function rewriteShared({ catalog }: Cluster, mayHaveOldRouters: true | undefined): Promise<void> {
  await retry({ maxAttempts: maxRivals }, async () => {
    const shared = [...(await catalog.records.readAll()).values()].filter((record) => record.mayHaveOldRouters);
    const stored = await settle(shared.map((record) => catalog.records.replace({ ...record, mayHaveOldRouters })));
    return stored.includes(false) ? again : undefined;
  });
  await catalog.refresh();
}
