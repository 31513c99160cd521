import { Records } from '../../catalog/records.js';
import type { Table } from '../../catalog/table.js';
import { StaleLayout } from '../../fencing/fences.js';
import type { Shards } from '../shards.js';

/** Before a table's first INSERT. Whoever takes the flag out, the statement then starts again with the latest record. */
export async function beginWriting({ sources }: Shards, { name }: Table): Promise<never> {
  const records = new Records(sources.home);
  const record = (await records.readAll()).get(name);
  if (record?.unwritten) await records.replace({ ...record, unwritten: undefined });
  throw new StaleLayout(name);
}
