import { isUtf8 } from 'node:buffer';
import mysql from 'mysql2';
import type { Flavor } from './flavor.js';

/**
 * A column's default as SQL, from its COLUMN_DEFAULT and EXTRA in `information_schema`. Null without one. A constant
 * that is not a number starts with a quote.
 */
export function defaultAsSql({ product }: Flavor, printed: string | null, extra: string): string | null {
  if (printed === null) return null;
  if (product === 'mariadb') return printed === 'NULL' ? null : printed;
  if (!extra.includes('DEFAULT_GENERATED')) return mysql.escape(printed);
  // MySQL escapes an expression once more, and gives each of its bytes as a character.
  const expression = printed.replace(/\\(.)/gs, '$1');
  const bytes = Buffer.from(expression, 'latin1');
  return isUtf8(bytes) && bytes.toString('latin1') === expression ? bytes.toString() : expression;
}

/** Whether a default's SQL may give another value. An emoji is printed as "?", and bytes are cut short or replaced. */
export function mayBeMisprinted(defaultSql: string, dataType: string): boolean {
  return defaultSql.includes('?') || (dataType.endsWith('binary') && /^'[^']/.test(defaultSql));
}

/** A column's collation, from `information_schema`. MySQL gives none for an ENUM or SET of bytes. */
export function collationOf(dataType: string, printed: string | null): string | null {
  return printed ?? (/^(enum|set)$/.test(dataType) ? 'binary' : null);
}

/**
 * SHOW CREATE TABLE's text, with each column's collation in one spelling. MySQL prints a collation that was written out
 * otherwise than one that was inherited, so a table made from its own definition would not look like it.
 */
export function withPlainCollations(definition: string): string {
  const inherited = /^\).* COLLATE=(\w+)/m.exec(definition)?.[1];
  return definition.replace(/(?: CHARACTER SET \w+)? COLLATE (\w+)/g, (_, name: string) =>
    name === inherited ? '' : ` COLLATE ${name}`,
  );
}
