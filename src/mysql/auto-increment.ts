import type { Value } from './quote.js';

/** Reads SHOW CREATE TABLE's text, since MySQL's information_schema may give a value that is a day old. */
export function autoIncrementIn(definition: string): bigint {
  // MySQL puts a TABLESPACE before the engine.
  return BigInt(/^\).*? ENGINE=\w+ AUTO_INCREMENT=(\d+)/m.exec(definition)?.[1] ?? 1);
}

/**
 * Takes `Field` and `Extra` of SHOW COLUMNS. Under sql_generate_invisible_primary_key, MySQL gives a table with no
 * primary key an AUTO_INCREMENT column of its own, which holds none of the application's IDs.
 */
export function isOwnAutoIncrement(name: string, extra: string): boolean {
  return /auto_increment/i.test(extra) && !(name === 'my_row_id' && /invisible/i.test(extra));
}

/**
 * MySQL tells only the first ID that it chose. The rest follow it, until a supplied one moves the counter.
 * `given` has null for each row that asked for one.
 */
export function insertedIds(given: readonly (Value | undefined)[], first: bigint, step: bigint): string[] {
  const ids: string[] = [];
  let next: bigint | undefined = first;
  for (const value of given) {
    const id: bigint | undefined =
      value === null ? next : /^-?\d+$/.test(String(value)) ? BigInt(String(value)) : undefined;
    if (id === undefined) break;
    ids.push(String(id));
    if (value === null) next = id + step;
    else if (next !== undefined && id >= next) next = undefined;
  }
  return ids;
}
