import { CharacterSet } from '../../mysql/character-set.js';
import { quoteValue } from '../../mysql/quote.js';
import { charsetOf } from '../../mysql/schema.js';
import type { Runtime } from '../../router/session/runtime.js';
import type { StoredSets } from '../../router/wire/encode-results.js';

/** A statement names its tables early, and a long one would make a long list. */
const MAX_SEARCHED = 2 ** 16;

/**
 * The sources give all text in utf8mb4. A dump in `binary` needs the bytes that are stored, or loading it would change
 * them, so this finds the sets of the columns that `sql` may read.
 */
export async function readStoredSets({ catalog, sources }: Runtime, sql: string): Promise<StoredSets> {
  const words = sql.slice(0, MAX_SEARCHED).matchAll(/`((?:[^`]|``){1,64})`|[\w$\u0080-\uffff]+/g);
  const names = new Set(Array.from(words, ([word, quoted]) => quoted?.replaceAll('``', '`') ?? word));
  const unlisted = await sources.first.control<Record<'owner' | 'name' | 'set_', string>[]>(
    `SELECT table_name AS owner, column_name AS name, character_set_name AS set_ FROM information_schema.columns
    WHERE table_schema = DATABASE() AND character_set_name IS NOT NULL AND table_name IN (${[...names].map(quoteValue).join()})`,
  );
  return ({ orgTable, orgName }) => {
    const listed = catalog.layout.tables.get(orgTable)?.schema?.columns.find(({ name }) => name === orgName);
    const set = listed
      ? charsetOf(listed)
      : unlisted.find(({ owner, name }) => owner === orgTable && name === orgName)?.set_;
    return set ? CharacterSet.named(set) : undefined;
  };
}
