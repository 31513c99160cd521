import { createHash, randomBytes } from 'node:crypto';
import { mysqlError } from '../../mysql/errors.js';
import { settle } from '../../settle.js';
import type { Source } from '../backend/source.js';
import type { Branch } from './branch.js';
import { withOwnTables } from './own-tables.js';
import { latestTallies, tallySql, uncommittedTallies } from './tallies.js';
import { commitSilenceSeconds } from './two-phase.js';

/** A table's arrivals are tallied like commits, under a name that no source can have. */
function peerOf(table: string): string {
  return `*${createHash('sha256').update(table).digest('hex').slice(0, 16)}`;
}

/** The first step of a commit that has moved rows. Until then they are still on their old shards, and locked there. */
export async function countArrivals(branch: Branch): Promise<void> {
  if (!branch.arrivals) return;
  const sql = tallySql(Array.from(branch.arrivals, peerOf), randomBytes(8).readBigUInt64BE());
  branch.set({ wait_timeout: commitSilenceSeconds });
  await withOwnTables(branch.link.source, () => branch.query(sql));
}

/**
 * Without gap locks, a row can move from a shard that a statement has yet to scan to one that it has passed. Call this
 * before the scan. After it, the function that it gives fails if a row of the tables has moved to one of the sources.
 */
export async function watchArrivals(
  sources: readonly Source[],
  tables: readonly string[],
): Promise<() => Promise<void>> {
  const peers = tables.map(peerOf);
  const read = async (talliesOf: typeof latestTallies): Promise<string> =>
    (await settle(sources.map(talliesOf))).map((tallies) => peers.map((peer) => tallies.get(peer))).join();
  const before = await read(latestTallies);
  return async () => {
    // The row may have left its old shard while its arrival is only prepared.
    if ((await read(uncommittedTallies)) === before) return;
    throw mysqlError('ER_LOCK_DEADLOCK', 'A row moved between shards during the statement; try restarting transaction');
  };
}
