import type { Database } from '../core/database.js';
import { SILENT_AFTER_MS } from '../core/timing.js';
import type { Session } from '../dialects/dialect.js';
import { type Cause, type Epoch, isAtLeast } from './epoch.js';

/** Time for a node that a restored registry lacks to find the database back, and to say what it had leased. */
const HEAR_STRANGERS_MS = 500;

/** Records that a node has looked for its leases in this epoch. If it missed any, it has objected by now. */
export async function testify(
  database: Database,
  sql: Session,
  { nodeId, generation, hasWatched }: { nodeId: string; generation: string; hasWatched: boolean },
): Promise<void> {
  const row = { generation, has_watched: Number(hasWatched), node_id: nodeId };
  const update = 'UPDATE segmint_witnesses SET generation = ?, has_watched = ? WHERE node_id = ?';
  if (!(await sql.change(update, Object.values(row)))) await database.insert(sql, 'segmint_witnesses', row);
}

/** The cause to settle the epoch with, or undefined while nodes may still be heard. */
export async function judge(sql: Session, epoch: Epoch, nowMs: number): Promise<Cause | undefined> {
  const waitedMs = Math.abs(nowMs - epoch.noticedMs);
  if (waitedMs >= SILENT_AFTER_MS) return epoch.cause;
  const live = await sql.rows('SELECT node_id FROM segmint_nodes WHERE seen_ms >= ?', [
    epoch.sinceMs - SILENT_AFTER_MS,
  ]);
  const heard = await sql.rows('SELECT * FROM segmint_witnesses WHERE generation = ?', [epoch.generation]);
  const heardIds = new Set(heard.map(({ node_id }) => node_id));
  if (!live.every(({ node_id }) => heardIds.has(node_id))) return undefined;
  if (!isAtLeast(epoch.cause, 'lost') && heard.some(({ has_watched }) => Number(has_watched) !== 0)) return 'vouched';
  return waitedMs >= HEAR_STRANGERS_MS ? epoch.cause : undefined;
}
