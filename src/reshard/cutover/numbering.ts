import { isDeepStrictEqual } from 'node:util';
import { SegmintError } from '../../errors.js';
import type { TagState } from '../../ids.js';
import { explainOverlap, lowestIdOf } from '../../lowest-id.js';
import { autoIncrementIn } from '../../mysql/auto-increment.js';
import { quoteName } from '../../mysql/quote.js';
import { queryOnce, readEach } from '../../mysql/reshard-connection.js';
import { drawsIds, type Job, type Node, type TableRecord } from '../../router/shard-io.js';
import { settle } from '../../settle.js';
import { isPassing } from '../job/runner.js';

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

/** What the cutover records of a table's IDs. */
export type Reservation = Pick<TableRecord, 'idFloor' | 'storeId'>;

/** Whether routers already draw the table's IDs from where the new layout will. */
function drawsAlike({ table, after }: Job): boolean {
  return (
    drawsIds(table) && isDeepStrictEqual([table.id?.tag, table.id?.automatic], [after.id?.tag, after.id?.automatic])
  );
}

/** Whether the old tables may now hold an ID that the tag will give too. Routers that already draw from it pass any floor. */
export async function hasPassed(job: Job, idFloor: string | undefined): Promise<boolean> {
  return idFloor !== undefined && !drawsAlike(job) && (await firstUnusedId(job)) > BigInt(idFloor);
}

async function firstUnusedId(job: Job): Promise<bigint> {
  const [counter, highest = 0n] = await Promise.all([counterOf(job, job.state.from), job.highestId()]);
  return counter > highest ? counter : highest + 1n;
}

/** AUTO_INCREMENT is ahead of the rows once the newest are deleted. Gives the highest counter of some tables. */
async function counterOf(job: Job, nodes: readonly Node[]): Promise<bigint> {
  const definitions = await readEach<[string, string]>(
    nodes.map((node) => ({ source: job.sourceOf(node), sql: `SHOW CREATE TABLE ${quoteName(node.table)}` })),
  );
  return definitions.map(([row]) => autoIncrementIn(row?.[1] ?? '')).reduce((a, b) => (a > b ? a : b));
}

/**
 * Moves the new tables' AUTO_INCREMENT to where the old ones' stands. One shard of a split table keeps it too, since a
 * later move may hand the numbering back to MySQL.
 */
export async function passOnCounter(job: Job): Promise<void> {
  const { after, targets, state } = job;
  const column = after.schema?.columns.find(({ autoIncrement }) => autoIncrement);
  if (!column || job.kept > 0) return;
  const [id, next] = [quoteName(column.name), await counterOf(job, state.from)];
  const raise = async (node: Node): Promise<void> => {
    const name = quoteName(node.table);
    // A write that is taken back needs no lock on the table. But there may be no row to change, and none to be made up.
    const ways = [
      `BEGIN; UPDATE IGNORE ${name} SET ${id} = ${next - 1n} ORDER BY ${id} DESC LIMIT 1; ROLLBACK`,
      `BEGIN; INSERT IGNORE INTO ${name} (${id}) VALUES (${next - 1n}); ROLLBACK`,
    ];
    for (const sql of ways) {
      await queryOnce(job.sourceOf(node), sql).catch((error) => (isPassing(error) ? Promise.reject(error) : []));
      if ((await counterOf(job, [node])) >= next) return;
    }
    await queryOnce(job.sourceOf(node), `ALTER TABLE ${name} AUTO_INCREMENT = ${next}`);
  };
  if (next > 1n) await settle((after.kind === 'split' ? targets.slice(0, 1) : targets).map(raise));
}

/**
 * Moves the tag past AUTO_INCREMENT and the IDs that it may give until the cutover, which must not wait for the
 * store. Gives what to record, which is nothing unless finishing leaves a tag as all that keeps the table's IDs apart.
 */
export async function reserveIds(job: Job, store: TagStore | undefined, margin: bigint): Promise<Reservation> {
  const { table, state } = job;
  const { tag, column } = state.to.id ?? {};
  if (job.after.kind !== 'split' ? !drawsIds(job.after) : table.kind === 'split' && drawsAlike(job)) return {};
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
  if (drawsAlike(job)) return table.idFloor;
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
