import type { Database } from './database.js';
import { mysqlError } from './errors.js';
import type { Flavor } from './flavor.js';
import { quoteName, quoteValue } from './quote.js';

/** A foreign key, seen from its parent. */
export interface ChildKey {
  readonly name: string;
  readonly child: string;
  readonly parent: string;
}

/** The foreign keys that lead to these physical tables. MariaDB opens every table to tell, so `shard` skips the others'. */
export function readChildKeys(
  source: Database,
  parents: readonly string[],
  { shard }: { shard?: number } = {},
): Promise<ChildKey[]> {
  const near = shard === undefined ? 'TRUE' : `(table_name NOT RLIKE '_[0-9]+$' OR table_name RLIKE '_${shard}$')`;
  return source.control(`SELECT constraint_name AS name, referenced_table_name AS parent,
      table_name AS child
    FROM information_schema.referential_constraints WHERE constraint_schema = DATABASE() AND ${near}
      AND unique_constraint_schema = DATABASE() AND referenced_table_name IN (${parents.map(quoteValue).join(', ')})`);
}

/** What the server says to removing the rows of a table that another refers to. */
export function referencedError({ product }: Flavor, action: 'drop' | 'truncate', key: ChildKey): Error {
  const { name, child, parent } = key;
  if (action === 'truncate') {
    const constraint = `${quoteName(child)}, CONSTRAINT ${quoteName(name)}`;
    return mysqlError(
      'ER_TRUNCATE_ILLEGAL_FK',
      `Cannot truncate a table referenced in a foreign key constraint (${constraint})`,
    );
  }
  return product === 'mariadb'
    ? mysqlError('ER_ROW_IS_REFERENCED_2', 'Cannot delete or update a parent row: a foreign key constraint fails')
    : mysqlError(
        'ER_FK_CANNOT_DROP_PARENT',
        `Cannot drop table '${parent}' referenced by a foreign key constraint '${name}' on table '${child}'.`,
      );
}
