import { refuse } from '../../mysql/errors.js';
import { quoteValue } from '../../mysql/quote.js';
import type { Call } from '../execute/call.js';
import { words } from '../sql/cursor.js';
import { volatileFunctions } from '../sql/functions.js';
import { isBuiltIn } from '../sql/portable.js';
import { findAll } from '../sql/walk.js';

const keywordCalls = words('VALUES VALUE DEFAULT MATCH LAST_INSERT_ID');

/** The called names that the router does not know. Each may be a stored function, which can read and write tables. */
export function unknownCalls(root: object | undefined): string[] {
  return findAll(root, 'call').flatMap((call) =>
    isBuiltIn(call) || volatileFunctions.has(call.name) || keywordCalls.has(call.name) ? [] : call.name,
  );
}

/** For a statement that must finish outside its transaction, where a function's reads and writes would be too. */
export async function refuseStoredFunctions({ statement, layout }: Call): Promise<void> {
  const names = unknownCalls(statement.root).map((name) => quoteValue(name.replace(/^\./, '')));
  if (names.length === 0) return;
  const [found] = await layout.firstSource.control<{ name: string }[]>(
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
