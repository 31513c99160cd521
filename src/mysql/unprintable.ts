import { SegmintError } from '../errors.js';
import type { Database } from './database.js';
import { quoteName } from './quote.js';

// The server describes a table in utf8mb3, with "?" for anything else, such as an emoji. A copy of a column keeps it.

/** A string as the server prints it in a definition. */
export const printedString = /'(?:[^'\\]|''|\\.)*'/g;

/** A column's type with an ENUM's or SET's true members. */
export async function exactType(source: Database, table: string, column: string, printed: string): Promise<string> {
  if (!printed.includes('?')) return printed;
  const kind = printed.slice(0, printed.indexOf('('));
  const numbers = Array.from(printed.matchAll(printedString), (_, at) => (kind === 'set' ? 1n << BigInt(at) : at + 1));
  const members = await storeInCopy(source, table, column, numbers.join('),('));
  return `${kind}(${members.map((hex) => `x'${hex}'`).join()})`;
}

/** What a text or binary column's default gives for `count` rows, as SQL. */
export async function exactDefaults(
  source: Database,
  table: string,
  column: { name: string; collation: string | null },
  count = 1,
): Promise<string[]> {
  const values = await storeInCopy(source, table, column.name, Array(count).fill('DEFAULT').join('),('));
  // A copy of a column may lose a default that is an expression.
  if (values.some((hex) => hex === null))
    throw new SegmintError(
      'SEGMINT_UNSUPPORTED_SQL',
      `Not supported: the default of ${column.name}, which the server may not print exactly; give the column a value`,
    );
  return values.map((hex) => `_${column.collation?.split('_')[0] ?? 'binary'} x'${hex}'`);
}

/**
 * A FLOAT's default, of which the server prints six digits, and keeps six in a copy of the column. The outer join gives an
 * empty table a row, and only outside that join is a NOT NULL column's default not taken for NULL.
 */
export async function exactFloatDefault(source: Database, table: string, column: string): Promise<string | undefined> {
  const name = quoteName(column);
  const [found] = await source.control<{ value: string | null }[]>(
    `SELECT CONCAT(DEFAULT(copy.${name}) * 1e0) AS value
      FROM (SELECT t.${name} FROM (SELECT 1) AS one LEFT JOIN (${quoteName(table)} AS t) ON TRUE LIMIT 1) AS copy`,
  );
  return found?.value ?? undefined;
}

async function storeInCopy(source: Database, table: string, column: string, values: string): Promise<string[]> {
  const [copy, name] = ['segmint_column', quoteName(column)];
  const results = await source.control<
    [unknown, unknown, unknown, { hex: string }[]]
  >(`DROP TEMPORARY TABLE IF EXISTS ${copy};
    CREATE TEMPORARY TABLE ${copy} (segmint_row INT AUTO_INCREMENT PRIMARY KEY)
      SELECT ${name} FROM ${quoteName(table)} LIMIT 0;
    INSERT INTO ${copy} (${name}) VALUES (${values});
    SELECT HEX(CONCAT(${name})) AS hex FROM ${copy} ORDER BY segmint_row;
    DROP TEMPORARY TABLE ${copy}`);
  return results[3].map(({ hex }) => hex);
}
