import { mysqlError } from './errors.js';
import type { Flavor } from './flavor.js';

/** Error 1062, in the server's own words. */
export function duplicateEntry({ product, version }: Flavor, entry: string, table: string, index: string): Error {
  const key = product === 'mysql' && version >= 80019 ? `${table}.${index}` : index;
  return mysqlError('ER_DUP_ENTRY', `Duplicate entry '${entry}' for key '${key}'`);
}
