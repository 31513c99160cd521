import { SegmintError } from '../../errors.js';
import { autoIncrementIn } from '../../mysql/auto-increment.js';
import { quoteName } from '../../mysql/quote.js';
import { columnOf } from '../../mysql/schema.js';
import { highestStoredId } from '../../router/catalog/highest-stored-id.js';
import { keyTypeOf } from '../../router/catalog/key-type.js';
import { drawsIds } from '../../router/catalog/table.js';
import type { Job } from '../../router/fencing/job.js';

/** What a finish needs of the ID store. */
export interface TagStore {
  readonly id: string;
  /**
   * Moves a tag's counter to at least `floor`, creating the tag if need be, and gives the counter. It need not wait
   * for nodes to confirm: routers drop whatever is below the floor that the table's record holds.
   */
  raise(tag: string, floor: bigint): Promise<bigint>;
}

/** Whether finishing leaves a tag as all that keeps the table's IDs apart. */
export function movesNumbering({ kept, state: { to } }: Job): boolean {
  return kept === 0 && to.id?.tag !== undefined;
}

/** Whether the old table may now hold an ID that the tag will give too. Routers that already draw from it pass any floor. */
export async function hasPassed(job: Job, idFloor: string | undefined): Promise<boolean> {
  return idFloor !== undefined && !drawsIds(job.table) && (await firstUnusedId(job)) > BigInt(idFloor);
}

/** AUTO_INCREMENT is ahead of the rows once the newest are deleted. */
async function firstUnusedId(job: Job): Promise<bigint> {
  const { table, state, cluster } = job;
  const node = state.from[0]!;
  const [row] = await job
    .sourceOf(node)
    .control<Record<string, string>[]>(`SHOW CREATE TABLE ${quoteName(node.table)}`);
  const counter = autoIncrementIn(row!['Create Table']!);
  const highest = (await highestStoredId(cluster.sources, { ...table, id: state.to.id })) ?? 0n;
  return counter > highest ? counter : highest + 1n;
}

/**
 * Moves the tag past AUTO_INCREMENT and the IDs that it may give until the cutover, which must not wait for the
 * store. Gives what to record.
 */
export async function reserveIds(
  job: Job,
  store: TagStore | undefined,
  margin: bigint,
): Promise<{ idFloor: string; storeId: string }> {
  const { table, state } = job;
  const tag = state.to.id!.tag!;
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
  const type = keyTypeOf(columnOf(table.schema, state.to.id!.column)!)!;
  const fits = (id: bigint): boolean => type.fits(type.family === 'integer' ? id : String(id));
  const next = await firstUnusedId(job);
  // A column that is nearly full must not lose what room it has.
  while (margin > 0n && !fits(next + 4n * margin)) margin /= 2n;
  const counter = await store.raise(tag, next + margin);
  if (!fits(counter)) {
    throw new SegmintError(
      'SEGMINT_EXHAUSTED',
      `The tag ${tag} is at ${counter}, which does not fit ${table.name}.${state.to.id!.column}`,
    );
  }
  return { idFloor: String(next + margin), storeId };
}
