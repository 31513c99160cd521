import type { Ids } from '../../../ids.js';
import { AUTOMATIC_TAG_PREFIX, MAX_ID } from '../../../limits.js';
import { autoIncrementIn } from '../../../mysql/auto-increment.js';
import { readDefinition } from '../../../mysql/definition.js';
import { mysqlError } from '../../../mysql/errors.js';
import type { ColumnSchema } from '../../../mysql/schema.js';
import type { Sources } from '../../backend/sources.js';
import { highestStoredId } from '../../catalog/highest-stored-id.js';
import { largestIntegerOf } from '../../catalog/key-type.js';
import type { Node, Table } from '../../catalog/table.js';
import { explaining, type Supply, TagSupply } from './supply.js';

/** A router that stops takes its blocks along, which a TINYINT or SMALLINT can't spare. Their tags are ordered, and have none. */
const smallestWithBlocks = 2n ** 16n;

export function maxOf(column: ColumnSchema): bigint {
  const largest = largestIntegerOf(column) ?? MAX_ID;
  return largest < MAX_ID ? largest : MAX_ID;
}

/** Makes or widens the tag of an AUTO_INCREMENT column, and moves it to where AUTO_INCREMENT stands. */
export async function automaticSupply(
  { ids, sources }: { ids: Ids; sources: Sources },
  table: Table,
  column: ColumnSchema,
  era: string,
): Promise<Supply> {
  const tag = `${AUTOMATIC_TAG_PREFIX}${table.name.replace(/\W/g, '_')}:${era}`;
  const max = maxOf(column);
  // The shards are read first, since the counter only rises.
  const next = await nextAutoIncrement(sources, table, max);
  const state = ids.raise && (await explaining(tag, ids.raise(tag, { max, ordered: max < smallestWithBlocks })));
  // Even if the tag is ahead, the rows may have come from elsewhere since its blocks were leased, as in a restore.
  const isAhead = next <= (state?.counter ?? 1n);
  const supply = new TagSupply(ids, tag, isAhead ? next : 0n);
  if (!isAhead) await supply.pass(next);
  return supply;
}

/** The shards' own counters know of `AUTO_INCREMENT = n`, of deleted rows and of those that are not committed yet. */
async function nextAutoIncrement(sources: Sources, table: Table, max: bigint): Promise<bigint> {
  const counterOf = async (node: Node): Promise<bigint> => {
    const definition = await readDefinition(sources.get(node.source), node.table, { counter: true });
    if (definition === undefined) throw mysqlError('ER_NO_SUCH_TABLE', `Table '${table.name}' doesn't exist`);
    return autoIncrementIn(definition);
  };
  const counters = await Promise.all(table.nodes.map(counterOf));
  // A counter stops at the end of its type, where there may be a row.
  if (counters.some((counter) => counter >= max))
    counters.push(((await highestStoredId(sources, table, max)) ?? 0n) + 1n);
  return counters.reduce(
    (next, counter) => (counter > next && counter <= max + 1n ? counter : next),
    BigInt(table.idFloor ?? 1),
  );
}
