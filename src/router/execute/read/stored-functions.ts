import { quoteValue } from '../../../mysql/quote.js';
import type { Source } from '../../backend/source.js';
import { refuse } from '../../refuse.js';
import { tableNames } from '../../sql/table-names.js';
import { tokenize } from '../../sql/tokenize.js';

/** For a statement that must finish outside its transaction, where a function's reads and writes would be too. */
export async function refuseStoredFunctions(first: Source, calls: readonly string[]): Promise<void> {
  const names = calls.map((name) => quoteValue(name.replace(/^\./, '')));
  if (names.length === 0) return;
  const found = await first.control<{ name: string; body: string | null; callsAnother: string }[]>(
    `SELECT routine_name AS name, routine_definition AS body,
      (SELECT COUNT(*) FROM information_schema.routines AS other
        WHERE other.routine_schema <> 'sys' AND LOCATE(UPPER(other.routine_name), UPPER(own.routine_definition))) AS callsAnother
    FROM information_schema.routines AS own
    WHERE routine_type = 'FUNCTION' AND sql_data_access <> 'NO SQL'
      AND (routine_schema = DATABASE() AND UPPER(routine_name) IN (${names.join()})
        OR UPPER(CONCAT(routine_schema, '.', routine_name)) IN (${names.join()}))`,
  );
  const unsafe = found.find(
    ({ body, callsAnother }) => !body || Number(callsAnother) > 0 || tableNames(tokenize(body)).length > 0,
  );
  if (!unsafe) return;
  refuse(
    `the stored function ${unsafe.name}() over gathered rows in a transaction or a write; declare it NO SQL if it uses no table`,
  );
}
