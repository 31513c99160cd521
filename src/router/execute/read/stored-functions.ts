import { quoteValue } from '../../../mysql/quote.js';
import type { Source } from '../../backend/source.js';
import { refuse } from '../../refuse.js';

/** For a statement that must finish outside its transaction, where a function's reads and writes would be too. */
export async function refuseStoredFunctions(first: Source, calls: readonly string[]): Promise<void> {
  const names = calls.map((name) => quoteValue(name.replace(/^\./, '')));
  if (names.length === 0) return;
  const [found] = await first.control<{ name: string }[]>(
    `SELECT routine_name AS name FROM information_schema.routines
    WHERE routine_type = 'FUNCTION' AND sql_data_access <> 'NO SQL'
      AND (routine_schema = DATABASE() AND UPPER(routine_name) IN (${names.join()})
        OR UPPER(CONCAT(routine_schema, '.', routine_name)) IN (${names.join()}))`,
  );
  if (!found) return;
  refuse(
    `the stored function ${found.name}() over gathered rows in a transaction or a write; declare it NO SQL if it uses no table`,
  );
}
