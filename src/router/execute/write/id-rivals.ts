import { invariant } from '../../../errors.js';
import { duplicateEntry } from '../../../mysql/duplicate-entry.js';
import { mysqlError } from '../../../mysql/errors.js';
import { retry } from '../../../retry.js';
import { idColumnOf, keyOnIdAlone } from '../../catalog/id-column.js';
import type { Table } from '../../catalog/table.js';
import type { Shards } from '../shards.js';
import { glimpseIds, type IdPlace, lockIds } from './find-ids.js';

type GivesWay = 'always' | 'to earlier shards' | 'never';

/**
 * Rows on other shards that have the IDs of `own`, locked. Each of two transactions that give one ID to a row first
 * writes its row and then calls this, so at least one of them sees the other.
 */
export async function rivalsOf(
  shards: Shards,
  table: Table,
  own: readonly IdPlace[],
  givesWay: GivesWay = 'never',
): Promise<IdPlace[]> {
  const column = idColumnOf(table);
  if (!column || own.length === 0 || !keyOnIdAlone(table)) return [];
  const shardOf = new Map(own.map(({ id, shard }) => [id, shard]));
  const seen = await glimpseIds(shards, table, column, [...shardOf.keys()]);
  const others = seen.filter(({ id, shard }) => shardOf.get(id) !== shard);
  const goesFirst = others.some(({ id, shard, isGoing }) => !isGoing && shard < (shardOf.get(id) ?? 0));
  if (givesWay === 'always' ? others.length > 0 : givesWay !== 'never' && goesFirst) throw new GiveWay();
  return lockIds(shards, table, column, others);
}

/** An ID that `places` have on two shards. */
export function repeatedIn(places: readonly IdPlace[]): IdPlace | undefined {
  const shardOf = new Map<string, number>();
  return places.find(({ id, shard }) => (shardOf.get(id) ?? shardOf.set(id, shard).get(id)) !== shard);
}

export function duplicateId({ sources }: Shards, table: Table, { id }: IdPlace): Error {
  const index = keyOnIdAlone(table);
  invariant(index, 'only a unique key has duplicates');
  return duplicateEntry(sources.first.flavor, id, table.name, index.name);
}

/** Two that each wait for the other's row would deadlock, so they take their rows back first. */
class GiveWay extends Error {}

/** Runs `write` atomically, and again after it has given way. Then it looks for rivals before it writes, too. */
export function givingWay<T>(
  shards: Shards,
  alwaysLooksFirst: boolean,
  write: (givesWay: GivesWay, looksFirst: boolean) => Promise<T>,
): Promise<T> {
  // Inside another step, a failure would not undo it.
  const isNested = shards.transaction?.isInStatement;
  const policy = { maxAttempts: 10, pauseMs: (attempt: number) => Math.random() * attempt * 4, when: isGiveWay };
  return retry(policy, (attempt) => {
    const looksFirst = alwaysLooksFirst || attempt > 1;
    return shards.atomically(() => write(isNested ? 'never' : looksFirst ? 'to earlier shards' : 'always', looksFirst));
  }).catch((error) => (isGiveWay(error) ? failAsDeadlock(shards) : Promise.reject(error)));
}

/** Callers know to run their transaction again after this error, and the router does so for a single statement. */
export function failAsDeadlock({ transaction }: Shards): Promise<never> {
  const error = mysqlError('ER_LOCK_DEADLOCK', 'Another insert took the same ID meanwhile; try restarting transaction');
  return transaction ? transaction.abort(error) : Promise.reject(error);
}

function isGiveWay(error: unknown): boolean {
  return error instanceof GiveWay;
}
