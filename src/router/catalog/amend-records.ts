import { again, retry } from '../../retry.js';
import type { Catalog } from './catalog.js';
import type { TableRecord } from './table.js';

const maxRivals = 20;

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
