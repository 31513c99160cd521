import mysql from 'mysql2';
import type { Flavor } from './flavor.js';

const names = new Map(
  Object.entries(mysql.Charsets)
    .filter(([name]) => name.includes('_') || name === 'BINARY')
    .map(([name, id]) => [id, name.toLowerCase().replace(/^utf8_/, 'utf8mb3_')]),
);

/** The collation that a login asks for by number. Undefined where the server would use its default instead. */
export function loginCollation({ product }: Flavor, id: number): string | undefined {
  const name = names.get(id);
  return !name || /^(ucs2|utf16|utf32)/.test(name) || (product === 'mariadb' && name.includes('_0900_'))
    ? undefined
    : name;
}

export function characterSetOf(collation: string): string {
  return collation.replace(/_.*/, '');
}

/** The narrower set in which a cast to text has this very collation. No cast can name a collation. */
export function castSetOf(collation: string): string | undefined {
  return /^(utf8mb3(?=_general_ci$)|latin1(?=_swedish_ci$))/.exec(collation)?.[0];
}

/** The collation of utf8mb4 that compares most like this one. */
export function inUtf8mb4(collation: string): string {
  if (/^utf8(mb\d)?_(?!tolower|general_mysql500)/.test(collation)) return collation.replace(/^[^_]+/, 'utf8mb4');
  return /(^binary|_bin|_cs)$/.test(collation) ? 'utf8mb4_bin' : 'utf8mb4_general_ci';
}
