import type { Database } from '../../mysql/database.js';
import { isMysqlError } from '../../mysql/errors.js';

/** Each DDL statement that is under way has a row here, on the first source, from which any router can end it. */
export const createJournal = `CREATE TABLE IF NOT EXISTS segmint_ddl (
  id VARCHAR(16) PRIMARY KEY, names MEDIUMTEXT NOT NULL, holds BOOL NOT NULL, state LONGTEXT NOT NULL
) ENGINE = InnoDB CHARSET = utf8mb4 COLLATE = utf8mb4_bin`;

export interface JournalEntry {
  readonly id: string;
  /** The tables that it changes. */
  readonly names: readonly string[];
  /** Whether it puts their shards out of reach for a while. */
  readonly holds: boolean;
}

export async function readJournal(firstSource: Database): Promise<JournalEntry[]> {
  const rows = await firstSource
    .control<Record<keyof JournalEntry, string>[]>('SELECT id, names, holds FROM segmint_ddl')
    .catch((error) => (isMysqlError(error, 'ER_NO_SUCH_TABLE') ? [] : Promise.reject(error)));
  return rows.map(({ id, names, holds }) => ({ id, names: JSON.parse(names) as string[], holds: Number(holds) === 1 }));
}
