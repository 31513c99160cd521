import type { Database } from './database.js';
import { defaultAsSql } from './definitions.js';
import { quoteName } from './quote.js';
import type { ValueType } from './values/codec.js';

// The expressions of generated columns and of indexes, as the server prints them: with every column in backquotes.

const stringOrName = /'(?:[^'\\]|\\.|'')*'|`((?:[^`]|``)*)`/gs;

/** From its text in `information_schema`, which is escaped as a default's is. */
export function expressionSql({ flavor }: Database, printed: string | null | undefined): string | undefined {
  return (printed && defaultAsSql(flavor, printed, 'DEFAULT_GENERATED')) || undefined;
}

export function replacingColumns(sql: string, sqlOf: (column: string) => string): string {
  return sql.replace(stringOrName, (whole, name?: string) => (name ? sqlOf(name.replaceAll('``', '`')) : whole));
}

export function columnsIn(sql: string): string[] {
  const names: string[] = [];
  replacingColumns(sql, (name) => (names.push(name), ''));
  return names;
}

/** The type of an index's expression. Undefined for one that gives several values. */
export async function typeOfExpression(source: Database, table: string, sql: string): Promise<ValueType | undefined> {
  if (/ array\)$/i.test(sql)) return undefined;
  const drop = 'DROP TEMPORARY TABLE IF EXISTS segmint_expression';
  const [, , [, column]] = await source.control<
    [unknown, unknown, [unknown, { Type: string; Collation: string | null }]]
  >(
    `${drop}; CREATE TEMPORARY TABLE segmint_expression (segmint_row INT DEFAULT 0 PRIMARY KEY)
      SELECT ${sql} AS segmint_value FROM ${quoteName(table)} LIMIT 0; SHOW FULL COLUMNS FROM segmint_expression; ${drop}`,
  );
  const columnType = String(column.Type);
  return { dataType: columnType.replace(/\W.*/s, ''), columnType, collation: column.Collation };
}
