import { hasCode } from '../errors.js';
import type { Database } from './database.js';
import { isMysqlError } from './errors.js';

export const DENIED = [
  'ER_DBACCESS_DENIED_ERROR',
  'ER_TABLEACCESS_DENIED_ERROR',
  'ER_SPECIFIC_ACCESS_DENIED_ERROR',
] as const;
/** MySQL's answer to XA RECOVER without the right. MariaDB asks for none. */
const RECOVERY_DENIED = 'ER_XAER_RMERR';

/**
 * Trying a right takes roles and wildcards into account, as reading SHOW GRANTS would not. The server checks rights
 * first, and then finds a mistake in each statement that would write, so nothing is changed.
 */
const TRIALS = {
  SELECT: 'SELECT absent FROM segmint_decisions',
  INSERT: 'INSERT INTO segmint_decisions (absent) VALUES (0)',
  UPDATE: 'UPDATE segmint_decisions SET absent = 0',
  DELETE: 'DELETE FROM segmint_absent LIMIT 0',
  CREATE: 'CREATE TABLE segmint_absent (twice INT, twice INT)',
  DROP: 'DROP VIEW segmint_absent',
  'CREATE TEMPORARY TABLES': 'CREATE TEMPORARY TABLE segmint_absent (twice INT, twice INT)',
  XA_RECOVER_ADMIN: 'XA RECOVER',
};

export function isDenied(error: unknown): boolean {
  return isMysqlError(error, ...DENIED);
}

/** Whether the process list shows other accounts' connections too. That takes PROCESS, as does this table. */
export function seesAllConnections(source: Database): Promise<boolean> {
  return source.control<unknown[]>('SELECT 1 FROM information_schema.innodb_buffer_pool_stats').then(
    (rows) => rows.length > 0,
    (error) => (isDenied(error) ? false : Promise.reject(error)),
  );
}

export type Right = keyof typeof TRIALS;

/** Which of the rights that a router uses the account lacks. Those that an outage keeps it from trying are left out. */
export async function missingRights(run: (sql: string) => Promise<unknown>): Promise<Right[]> {
  const missing: Right[] = [];
  for (const [right, sql] of Object.entries(TRIALS) as [Right, string][]) {
    try {
      await run(sql);
    } catch (error) {
      if (hasCode(error, 'SEGMINT_UNAVAILABLE')) break;
      if (isDenied(error) || isMysqlError(error, RECOVERY_DENIED)) missing.push(right);
    }
  }
  return missing;
}
