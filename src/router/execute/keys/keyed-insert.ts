import { setImmediate as nextTurn } from 'node:timers/promises';
import { invariant } from '../../../errors.js';
import { isMysqlError } from '../../../mysql/errors.js';
import { settle } from '../../../settle.js';
import { zip } from '../../../zip.js';
import type { Answer } from '../../backend/link.js';
import { followsParent } from '../../catalog/family.js';
import type { GlobalKey } from '../../catalog/global-key.js';
import { partOf } from '../../catalog/key-definition.js';
import type { InsertTarget } from '../../plan/write/insert-target.js';
import type { InsertStep } from '../../plan/write/write-plan.js';
import type { Execution } from '../execution.js';
import { type Batch, type NewRow } from '../write/new-row.js';
import { asOneStatement } from '../write/send-writes.js';
import { type Entry, isWhole, ownerFrom, ownerOf, rowDigest } from './entry.js';
import { foresee, plainReader } from './foresee.js';
import { HiddenTables } from './hidden-tables.js';
import { KeyWatch } from './key-watch.js';
import { expectRows, KeyedUpsert, namingParts, type SendRows } from './keyed-upsert.js';
import { identityParts } from './row-images.js';

/** An INSERT or REPLACE that may change the entries of keys. `prepare` makes the SQL for all the rows ahead of time. */
export function insertKeyed(
  step: InsertStep,
  batch: Batch,
  execution: Execution,
  send: SendRows,
  prepare: () => void,
): Promise<Answer[]> {
  const { target, clockSource } = step;
  const { shards } = execution;
  if (target.ignore || target.upsert || target.replace)
    return asOneStatement(shards, clockSource, async () => (await KeyedUpsert.of(step, batch, execution, send)).run());

  const entries = plainEntries(target, batch);
  if (entries) return shards.atomically(() => insertWithEntries(target, batch.rows, entries, execution, send, prepare));
  return asOneStatement(shards, clockSource, async () => {
    const parts = namingParts(target.table);
    const fieldOf = await foresee(target, batch, parts, execution);
    const watch = new KeyWatch(execution);
    await expectRows(watch, target.table, batch.rows, (row) => parts.map((part) => fieldOf(row, part)), {
      surely: true,
    });
    const answers = await send(batch.rows);
    await watch.settle();
    return answers;
  });
}

/** The entries go first, so that of two inserts of one value, the second waits while it holds nothing. */
async function insertWithEntries(
  { table }: InsertTarget,
  rows: readonly NewRow[],
  entries: ReadonlyMap<GlobalKey, readonly Entry[]>,
  execution: Execution,
  send: SendRows,
  prepare: () => void,
): Promise<Answer[]> {
  let isPrepared = rows.length === 1;
  for (const [key, some] of entries) {
    try {
      const inserting = new HiddenTables(execution.shards, table.name, key).insert(some);
      await (isPrepared ? inserting : settle([inserting, onceSent().then(prepare)]));
      isPrepared = true;
    } catch (duplicate) {
      // One table checks a row's values, and its primary key, before its other keys.
      if (rows.length === 1 && isMysqlError(duplicate, 'ER_DUP_ENTRY'))
        await send(rows).catch((error) => (isMysqlError(error, 'ER_NO_REFERENCED_ROW_2') ? [] : Promise.reject(error)));
      throw duplicate;
    }
  }
  return send(rows);
}

/** Commands leave at the end of a turn. The router would then only wait for the servers. */
async function onceSent(): Promise<void> {
  await nextTurn();
  await nextTurn();
}

/** The rows' entries, where Node can tell them all without reading the rows back. */
function plainEntries(target: InsertTarget, batch: Batch): Map<GlobalKey, Entry[]> | undefined {
  const { table } = target;
  const { key: shardKey, globalKeys = [], schema } = table;
  invariant(shardKey, 'only a split table has keys across shards');
  if (schema.hasTriggers || globalKeys.some(({ ready }) => !ready)) return undefined;
  const readKey = plainReader(target, batch, partOf(shardKey.column));
  const isChild = followsParent(table);
  const owners: Buffer[] = [];
  for (const row of batch.rows) {
    const bytes = isChild ? ownerOf(row.shard) : readKey(row);
    const owner = bytes && ownerFrom(shardKey.type, bytes);
    if (!owner) return undefined;
    owners.push(owner);
  }

  const entries = new Map<GlobalKey, Entry[]>();
  for (const key of globalKeys) {
    const readers = key.parts.map((part) => plainReader(target, batch, part));
    const naming = key.unique ? [] : identityParts(table).map((part) => plainReader(target, batch, part));
    const found: Entry[] = [];
    for (const [row, owner] of zip(batch.rows, owners)) {
      const value = readers.map((read) => read(row));
      if (value.includes(null)) continue;
      const identity = naming.map((read) => read(row));
      if (!isWhole(value) || !isWhole(identity)) return undefined;
      found.push({ value, owner, row: key.unique ? undefined : rowDigest(identity) });
    }
    entries.set(key, found);
  }
  return entries;
}
