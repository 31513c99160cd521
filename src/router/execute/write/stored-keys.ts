import { quoteName } from '../../../mysql/quote.js';
import { keyInBytes } from '../../catalog/key-type.js';
import type { Key } from '../../catalog/placement.js';
import type { Table } from '../../catalog/table.js';
import { refuse } from '../../refuse.js';

/** SQL that reads a row's shard key as bytes for `shardsOfStored`, whatever the session's character set. */
export function storedKeySql({ key }: Table, qualifier = ''): string {
  const name = qualifier + quoteName(key?.column.name ?? '');
  return key?.type.family === 'binary' ? name : `CAST(CONVERT(${name} USING utf8mb4) AS BINARY)`;
}

export async function shardsOfStored(table: Table, stored: readonly Buffer[]): Promise<number[]> {
  return table.key ? table.key.shardsOf(stored.map((bytes) => readStoredKey(table, bytes))) : stored.map(() => 0);
}

export function readStoredKey({ name, key }: Table, bytes: Buffer): Key {
  return keyInBytes(key?.type, bytes) ?? refuse(`the stored shard key ${bytes.toString()} of ${name}`);
}
