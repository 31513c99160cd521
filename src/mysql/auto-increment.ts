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
