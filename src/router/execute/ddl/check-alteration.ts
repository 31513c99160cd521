import type { Alteration } from '../../../mysql/alteration.js';
import { quoteName } from '../../../mysql/quote.js';
import { holdsEveryValue } from '../../../mysql/widening.js';
import type { Table } from '../../catalog/table.js';
import { hasVolatileDefault } from '../../plan/column-defaults.js';

/** What an ALTER may not do to a table that has certain rows. */
export interface Restriction {
  readonly construct: string;
  /** The condition that those rows meet. */
  readonly rowsSql: string;
  /** Set for a new ID column, which a held table can have after all if each shard counts from a number of its own. */
  readonly needsNumbering?: boolean;
}

/** Where an ALTER would misplace the rows that are there, or each shard would fill them in its own way. */
export function restrictionsOf(before: Table, after: Table, alteration: Alteration): Restriction[] {
  const { name, key, kind } = before;
  const restrictions: Restriction[] = [];
  const add = (construct: string, rowsSql = 'TRUE'): void => void restrictions.push({ construct, rowsSql });
  const shardKey = `the shard key ${name}.${before.shardKey} while the table holds rows`;
  if (key && !after.key) add(`dropping ${shardKey}`);
  else if (key && after.key && alteration.formerly(after.key.column.name)?.name !== key.column.name)
    add(`putting another column in place of ${shardKey}`);
  else if (key && after.key) {
    // Rounding a time can change its day. Any other value that does not fit is an error.
    const rounds = key.type.family === 'date' && !holdsEveryValue(key.column, after.key.column);
    if (rounds || key.signature !== after.key.signature) add(`changing the type or collation of ${shardKey}`);
  }
  for (const column of kind === 'whole' ? [] : (after.schema?.columns ?? [])) {
    const old = alteration.formerly(column.name);
    const filled = `${name}.${column.name}, which each shard would fill differently`;
    if (!old && (column.autoIncrement || (kind === 'broadcast' && hasVolatileDefault(column))))
      restrictions.push({
        construct: `adding ${filled}; add it as a plain column, fill it, and then modify it`,
        rowsSql: 'TRUE',
        needsNumbering: after.id?.automatic === true,
      });
    if (old && column.autoIncrement && !old.autoIncrement)
      add(`AUTO_INCREMENT on ${filled} where it is 0 or NULL`, `COALESCE(${quoteName(old.name)}, 0) = 0`);
  }
  return restrictions;
}
