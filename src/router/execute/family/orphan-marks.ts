import { again, retry } from '../../../retry.js';
import { sleep } from '../../../waiting.js';
import type { Catalog } from '../../catalog/catalog.js';
import { followsParent } from '../../catalog/family.js';
import type { TableRecord } from '../../catalog/table.js';
import { leaseMs } from '../../fencing/freshness.js';

const maxRivals = 20;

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
  return retry({ maxAttempts: maxRivals }, async () => {
    await amendRecords(catalog, due(), ({ orphans = 'unconfirmed' }) => ({ orphans }));
    await sleep(leaseMs);
    await amendRecords(catalog, due(), ({ orphans }) => ({ orphans: orphans && 'possible' }));
    return due().length === 0 || again;
  });
}

/** Changes the records that exist, and reads the layout again. */
export async function amendRecords(
  catalog: Catalog,
  names: readonly string[],
  fieldsFor: (record: TableRecord) => Partial<TableRecord>,
): Promise<void> {
  for (const name of names) {
    await retry({ maxAttempts: maxRivals }, async () => {
      const record = (await catalog.records.readAll()).get(name);
      return !record || (await catalog.records.replace({ ...record, ...fieldsFor(record) })) ? undefined : again;
    });
  }
  await catalog.refresh();
}
