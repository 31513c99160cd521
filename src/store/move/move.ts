import { isTagName } from '../../limits.js';
import type { Logger } from '../../logger.js';
import { Database } from '../core/database.js';
import type { Dialect } from '../dialects/dialect.js';
import { migrate } from '../core/migrate.js';
import { MoveSource } from './move-source.js';
import { MoveTarget } from './move-target.js';
import { openDialect } from '../dialects/open-dialect.js';
import { Store } from '../store.js';

export interface MoveOptions {
  /** Leaves Leaf's or tinyid's table behind, on the operator's word that their own nodes have stopped for good. */
  toNative?: boolean | undefined;
  /** Hears of the skips that were due. */
  logger?: Logger | undefined;
  onStep?: ((step: string) => void) | undefined;
}

export interface MoveResult {
  readonly storeId: string;
  readonly from: string;
  readonly to: string;
  /** Null if an earlier run had finished the move. */
  readonly copied: { tags: number; workers: number; tokens: number; nodes: string[] } | null;
}

const PROGRESS_EVERY_ROWS = 1000;

/**
 * Moves a store to another database: reserve the target, fence the source, copy, open the target. At no moment are
 * both open, and after a crash at any point the same call goes on from there.
 */
export async function moveStore(
  from: string | Dialect,
  to: string | Dialect,
  options: MoveOptions = {},
): Promise<MoveResult> {
  return withDatabase(from, (source) => withDatabase(to, (target) => move(source, target, options)));
}

async function move(
  from: Database,
  to: Database,
  { toNative = false, onStep, logger }: MoveOptions,
): Promise<MoveResult> {
  const [source, target] = [new MoveSource(from), new MoveTarget(to)];
  const found = await source.inspect(toNative);
  // The epochs stay behind, and a tag that still needed them would get a larger skip than is due.
  if (found.kind === 'open')
    await (await Store.on(from, { tagTable: String(found.record.tag_table), logger })).tags.catchUp();
  const end = await source.inspect(toNative);
  const result = { storeId: String(end.record.store_id), from: from.dialect.location, to: to.dialect.location };
  if (end.kind === 'left' && !(await target.awaits(end))) return { ...result, copied: null };

  onStep?.(`Preparing ${result.to}`);
  await migrate(from);
  await migrate(to);
  const moveId = end.moveId ?? (await target.reserve(result.storeId));
  onStep?.(`Fencing ${result.from}`);
  await source.fence(end, result.to, moveId);
  const snapshot = await source.snapshot(moveId);
  const open = await target.fill(moveId, snapshot, (copied, total) => {
    if (copied % PROGRESS_EVERY_ROWS === 0 || copied === total) onStep?.(`Copied ${copied} of ${total} rows`);
  });
  await source.confirm(moveId, snapshot);
  await open();

  // As a node would, which proves that it is open, and starts the clock of a rewind that was carried over.
  await (await Store.on(to, { tagTable: 'native', logger })).settled();
  const { tags, workers, tokens, nodes } = snapshot;
  const counts = {
    tags: tags.filter(({ row }) => isTagName(String(row.tag))).length,
    workers: workers.length,
    tokens: tokens.length,
  };
  return { ...result, copied: { ...counts, nodes: nodes.map(({ node_id }) => String(node_id)) } };
}

async function withDatabase<T>(where: string | Dialect, work: (database: Database) => Promise<T>): Promise<T> {
  const database = new Database(typeof where === 'string' ? await openDialect(where) : where);
  return work(database).finally(() => database.close());
}
