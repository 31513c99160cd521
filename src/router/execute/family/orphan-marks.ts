import { again, retry } from '../../../retry.js';
import { sleep } from '../../../waiting.js';
import { amendRecords } from '../../catalog/amend-records.js';
import type { Catalog } from '../../catalog/catalog.js';
import { followsParent } from '../../catalog/family.js';
import { leaseMs } from '../../fencing/freshness.js';

/**
 * A new parent row looks for children only while their record says that they may be orphans. So every router must have
 * heard of that before the first orphan is committed. Says whether it had to wait for them.
 */
export async function allowOrphans(catalog: Catalog, names: readonly string[]): Promise<boolean> {
  const due = (): string[] =>
    names.filter((name) => {
      const table = catalog.layout.tables.get(name);
      return table?.schema && followsParent(table) && table.orphans !== 'possible';
    });
  if (due().length === 0) return false;
  return retry({ maxAttempts: 3 }, async () => {
    await amendRecords(catalog, due(), ({ orphans = 'unconfirmed' }) => ({ orphans }));
    await sleep(leaseMs);
    await amendRecords(catalog, due(), ({ orphans }) => ({ orphans: orphans && 'possible' }));
    return due().length === 0 || again;
  });
}
