import { bundles } from '../../../bundles.js';
import { invariant } from '../../../errors.js';
import { quoteName } from '../../../mysql/quote.js';
import { codecOf } from '../../../mysql/values/index.js';
import { asBytes } from '../../backend/link.js';
import type { ShardKey } from '../../catalog/shard-key.js';
import type { Batches, Input, KeyMatch, Step } from '../../plan/select/read-plan.js';
import { thresholds } from '../../plan/select/thresholds.js';
import type { Shards } from '../shards.js';
import { loadedTable, type Scratch } from './scratch.js';
import { commandOf } from './send.js';

const maxCombinations = 20_000;
const maxHeldBatches = 8;

/** For an integer key. Undefined for NULL, and where only a server can read the value. */
export function shardOfKey(key: ShardKey, bytes: Buffer | null | undefined): number | undefined {
  const read = bytes ? key.type.read(bytes.toString('latin1')) : undefined;
  return read === undefined ? undefined : key.shardOf(read);
}

export interface KeyList {
  readonly match: KeyMatch;
  readonly keys: readonly Buffer[];
}

/**
 * The condition that a row of one shard has a key from each list. In an index of several columns a server would seek every
 * combination, or give up and scan. So once those are many, a list only filters.
 */
export function listsSql(lists: readonly KeyList[], shard: number): string {
  let combinations = 1;
  const tests = lists.map(({ match, keys }, at) => {
    const test = keysSql(match, keys, shard);
    if (match.sql === lists[0]?.match.sql && at > 0) return test;
    combinations *= keys.length;
    return at > 0 && combinations > maxCombinations ? `IF(${test}, 1, 0)` : test;
  });
  return tests.join(' AND ') || 'TRUE';
}

function keysSql({ sql, type, key }: KeyMatch, values: readonly Buffer[], shard: number): string {
  const own = key ? values.filter((bytes) => (shardOfKey(key, bytes) ?? shard) === shard) : values;
  return own.length > 0 ? codecOf(type).oneOf(sql, own) : 'FALSE';
}

/**
 * The keys that a copied input has, a few thousand at a time. There is at least one batch. The server tells them apart,
 * so that texts which compare equal can't fetch a row twice.
 */
export async function* keyBatches(scratch: Scratch, supplier: Input, match: KeyMatch): AsyncGenerator<Buffer[]> {
  const name = supplier.columns[match.column]?.name;
  invariant(name, 'a match names a column of its supplier');
  const [column, codec, count] = [quoteName(name), codecOf(match.type), thresholds.fewRows];
  for (let after = `${column} IS NOT NULL`; ;) {
    const keys = `SELECT DISTINCT ${column} FROM ${loadedTable(supplier)} WHERE ${after} ORDER BY ${column} LIMIT ${count}`;
    const sql = `SELECT ${codec.select(column)} FROM (${keys}) AS segmint_keys ORDER BY ${column} LIMIT ${count}`;
    const [rows] = await (await scratch.pause()).query<Buffer[][]>(sql, asBytes);
    const batch = rows.flat();
    yield batch;
    const last = batch[count - 1];
    if (!last) return;
    after = codec.compare(column, '>', last);
  }
}

/** The batches of the keys that pass a supplier's HAVING or LIMIT, which `last` is to apply again. Undefined if they are many. */
export async function passingBatches(
  shards: Shards,
  scratch: Scratch,
  last: Step,
  { match, passing, maxKeys }: Batches,
): Promise<Buffer[][] | undefined> {
  if (!passing) return undefined;
  const most = Math.floor(Math.min(maxKeys, maxHeldBatches * thresholds.fewRows));
  const limit = `LIMIT ${most + 1}`;
  const select = `SELECT ${codecOf(match.type).select('segmint_key')} FROM (${passing} ${limit}) AS segmint_keys ${limit}`;
  const { sql } = await commandOf(shards, { ...last, sql: [select] }, () => '');
  const [rows] = await (await scratch.pause()).query<(Buffer | null)[][]>(sql, { ...asBytes, dropsWarnings: true });
  if (rows.length > most) return undefined;
  const keys = rows.flatMap(([key]) => key ?? []);
  return keys.length > 0 ? bundles(keys, () => 1, thresholds.fewRows) : [[]];
}
