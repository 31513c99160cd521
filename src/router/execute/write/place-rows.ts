import { invariant } from '../../../errors.js';
import { mysqlError } from '../../../mysql/errors.js';
import type { Value } from '../../../mysql/quote.js';
import type { Key } from '../../catalog/placement.js';
import type { ShardKey } from '../../catalog/shard-key.js';
import type { Table } from '../../catalog/table.js';
import type { Write } from '../../plan/command.js';
import type { NewKey } from '../../plan/write/assignments.js';
import type { InsertTarget, Placed } from '../../plan/write/insert-target.js';
import { refuse } from '../../refuse.js';
import type { Execution } from '../execution.js';
import { spellingsMayClash } from './check-spellings.js';
import { type Batch, type NewRow, sqlAt, valueAt } from './new-row.js';
import { keyName, workOutKeys } from './work-out-keys.js';

/** Gives each row its shard. A key that MySQL had to work out takes the place of its expression. */
export async function placeRows(
  target: InsertTarget,
  { at }: Placed,
  batch: Batch,
  execution: Execution,
): Promise<void> {
  const { table } = target;
  const { key } = table;
  invariant(key, 'a split table has a key');
  const isId = at === target.id?.at;
  const keyOf = (row: NewRow): Key | undefined => {
    const value = isId && row.generated && row.id ? BigInt(row.id) : valueAt(row, at, batch.bound);
    return value === undefined ? undefined : storedKey(table, key, value);
  };
  let keys = batch.rows.map(keyOf);
  if (keys.includes(undefined)) {
    const pending = batch.rows.filter((_, index) => keys[index] === undefined);
    await workOutKeys(target, key, at, pending, batch, execution);
    for (const row of pending) {
      const found = keyOf(row) ?? refuse(`${sqlAt(row, at, batch.bound)} as ${keyName(table)}`);
      if (key.column.autoIncrement && Number(found) === 0)
        refuse(`an expression that gives 0 as the AUTO_INCREMENT key of ${table.name}`);
      if (isId) row.id = String(found);
    }
    keys = batch.rows.map(keyOf);
  }
  const known = keys as Key[];
  const shards = key.isWeighed ? await key.shardsOf(known) : known.map((each) => key.shardOf(each));
  batch.rows.forEach((row, index) => (row.shard = shards[index] as number));
}

/** The key that a column would store for a value, or undefined when only MySQL can tell. */
function storedKey(table: Table, { type, column, algorithm }: ShardKey, value: Value): Key | undefined {
  if (value === null) refuse(`NULL as ${keyName(table)}`);
  const integer = type.family === 'integer';
  if (!integer && (typeof value === 'bigint' || Number.isSafeInteger(value))) value = String(value);
  const key = type.read(value);
  if (key === undefined) return undefined;
  if (algorithm === 'java-string' && !integer && key !== value)
    refuse(`trailing spaces in ${keyName(table)}, which java-string would place apart`);
  if (type.fits(key)) return key;
  // Under IGNORE or a lax SQL mode MySQL would store another key, whose place is elsewhere.
  throw integer
    ? mysqlError('ER_WARN_DATA_OUT_OF_RANGE', `Out of range value for column '${column.name}'`)
    : mysqlError('ER_DATA_TOO_LONG', `Data too long for column '${column.name}'`);
}

/** Whether each new shard key is a constant that belongs in every shard of its table that is written to. */
export async function keysBelongIn(newKeys: readonly NewKey[], changes: Write['changes']): Promise<boolean> {
  for (const { table, value } of newKeys) {
    if (!table.key) continue;
    const key = value === undefined ? undefined : table.key.type.read(value);
    if (key === undefined || !table.key.type.fits(key) || spellingsMayClash(table)) return false;
    const [home] = await table.key.shardsOf([storedKey(table, table.key, value ?? null) ?? key]);
    if (changes.some((change) => change.table === table && change.shard !== home)) return false;
  }
  return true;
}

/** The shards of keys that an UPDATE's SELECT has worked out. */
export function shardsOfNewKeys(table: Table, values: readonly (Value | undefined)[]): Promise<number[]> {
  const { key } = table;
  invariant(key, 'a split table has a key');
  if (spellingsMayClash(table)) refuse(`changing ${keyName(table)}, which java-string places by its spelling`);
  if (values.includes(null) && !key.column.nullable)
    throw mysqlError('ER_BAD_NULL_ERROR', `Column '${key.column.name}' cannot be null`);
  const keyOf = (value: Value | undefined): Key =>
    (value === undefined ? undefined : storedKey(table, key, value)) ?? refuse(`${String(value)} as ${keyName(table)}`);
  return key.shardsOf(values.map(keyOf));
}
