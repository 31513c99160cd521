import { Records } from './records.js';
import type { TableRecord } from './table.js';

/** Reads the stored records, and keeps those that are added in memory. */
export class UnstoredRecords extends Records {
  readonly #added = new Map<string, TableRecord>();

  override async readAll(): Promise<Map<string, TableRecord>> {
    return new Map([...this.#added, ...(await super.readAll())]);
  }

  override async add(record: Omit<TableRecord, 'version'>): Promise<void> {
    this.#added.set(record.name, { ...record, version: 1 });
  }
}
