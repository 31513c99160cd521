import { SegmintError } from '../../errors.js';
import type { TagState } from '../../ids.js';
import { explainOverlap, lowestIdOf } from '../../lowest-id.js';
import { autoIncrementIn } from '../../mysql/auto-increment.js';
import { quoteName } from '../../mysql/quote.js';
import type { Job, TableRecord } from '../../router/shard-io.js';

/** What a finish needs of the ID store. */
export interface TagStore {
  readonly id: string;
  find(tag: string): Promise<TagState | undefined>;
  /**
   * Moves a tag's counter to at least `floor`, creating the tag if need be, and gives the counter. It need not wait
   * for nodes to confirm: routers drop whatever is below the floor that the table's record holds.
   */
  raise(tag: string, floor: bigint): Promise<bigint>;
}

/** Whether the old table may now hold an ID that the tag will give too. Routers that already draw from it pass any floor. */
export async function hasPassed(job: Job, idFloor: string | undefined): Promise<boolean> {
  return idFloor !== undefined && !job.drawsIds && (await firstUnusedId(job)) > BigInt(idFloor);
}

/** AUTO_INCREMENT is ahead of the rows once the newest are deleted. */
async function firstUnusedId(job: Job): Promise<bigint> {
  const node = job.oldNode(0);
  const [row] = await job
    .sourceOf(node)
    .control<[{ 'Create Table': string }]>(`SHOW CREATE TABLE ${quoteName(node.table)}`);
  const counter = autoIncrementIn(row['Create Table']);
  const highest = (await job.highestId()) ?? 0n;
  return counter > highest ? counter : highest + 1n;
}

/**
 * Moves the tag past AUTO_INCREMENT and the IDs that it may give until the cutover, which must not wait for the
 * store. Gives what to record, which is nothing unless finishing leaves a tag as all that keeps the table's IDs apart.
 */
export async function reserveIds(
  job: Job,
  store: TagStore | undefined,
  margin: bigint,
): Promise<Pick<TableRecord, 'idFloor' | 'storeId'>> {
  const { table, state } = job;
  const { tag, column } = state.to.id ?? {};
  if (job.kept > 0) return {};
  // The routers make an automatic tag when they need it, and start it at the floor.
  if (job.after.id?.automatic) return { idFloor: String(await floorAbove(job, margin)) };
  if (tag === undefined) return {};
  if (!store)
    throw new SegmintError(
      'SEGMINT_BAD_CONFIG',
      `Finishing ${table.name} needs the store of the tag ${tag}. Set SEGMINT_DATABASE_URL`,
    );
  const storeId = store.id;
  if ((table.storeId ?? storeId) !== storeId) {
    throw new SegmintError(
      'SEGMINT_STORE_MISMATCH',
      `The IDs of ${table.name} come from store ${table.storeId}, not ${storeId}`,
    );
  }
  const found = await store.find(tag);
  if (found?.daily || found?.scrambled) return { idFloor: await floorUnder(job, tag, found), storeId };
  const floor = await floorAbove(job, margin);
  const counter = await store.raise(tag, floor);
  if (!job.fitsId(counter)) {
    throw new SegmintError(
      'SEGMINT_EXHAUSTED',
      `The tag ${tag} is at ${counter}, which does not fit ${table.name}.${column}`,
    );
  }
  return { idFloor: String(floor), storeId };
}

async function floorAbove(job: Job, margin: bigint): Promise<bigint> {
  const next = await firstUnusedId(job);
  // A column that is nearly full must not lose what room it has.
  while (margin > 0n && !job.fitsId(next + 4n * margin)) margin /= 2n;
  return next + margin;
}

/** A daily or scrambled tag can't be moved past the table's IDs, so it must lie above them as it is. */
async function floorUnder(job: Job, tag: string, state: TagState): Promise<string | undefined> {
  const { table } = job;
  if (job.drawsIds && table.id?.tag === tag) return table.idFloor;
  const column = `${table.name}.${job.state.to.id?.column}`;
  if (!job.fitsId(state.max)) {
    throw new SegmintError(
      'SEGMINT_EXHAUSTED',
      `The tag ${tag} gives IDs up to ${state.max}, which does not fit ${column}`,
    );
  }
  const [next, lowest] = [await firstUnusedId(job), lowestIdOf(state)];
  if (next > lowest) throw new SegmintError('SEGMINT_BAD_CONFIG', explainOverlap(tag, state, column, next));
  return String(lowest);
}
