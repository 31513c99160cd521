import type { Database } from '../core/database.js';
import { DAY_MS } from '../core/timing.js';
import type { Session } from '../dialects/dialect.js';

/** A tag's row in segmint_usage. It sizes skips, and outlasts a restore of the tag's own table. */
export interface Usage {
  /** The counter has been this high. */
  readonly reached: bigint;
  /** How far leases have moved the counter, and the most that one did. Both fade over about a day. */
  readonly dayIds: number;
  readonly blockIds: number;
  readonly usedMs: number;
}

export async function readUsage(sql: Session, tag: string): Promise<Usage | undefined> {
  const [row] = await sql.rows('SELECT * FROM segmint_usage WHERE tag = ?', [tag]);
  if (!row) return undefined;
  const [dayIds, blockIds, usedMs] = [Number(row.day_ids), Number(row.block_ids), Number(row.used_ms)];
  return { reached: BigInt(row.reached_id!), dayIds, blockIds, usedMs };
}

/** The usage once the counter has `reached` a value, `leased` of the way by leases. */
export function usageAfter(usage: Usage | undefined, reached: bigint, leased: number, nowMs: number): Usage {
  const { dayIds = 0, blockIds = 0, usedMs = nowMs } = usage ?? {};
  const kept = Math.exp(-Math.max(0, nowMs - usedMs) / DAY_MS);
  return {
    reached,
    dayIds: Math.round(dayIds * kept) + leased,
    blockIds: Math.max(Math.round(blockIds * kept), leased),
    usedMs: nowMs,
  };
}

/** Never lowers `reached`. Of two nodes that write at once, one's lease may go uncounted. */
export async function writeUsage(
  database: Database,
  sql: Session,
  tag: string,
  usage: Usage,
  isNew: boolean,
): Promise<void> {
  const { reached, dayIds, blockIds, usedMs } = usage;
  const row = { reached_id: reached, day_ids: dayIds, block_ids: blockIds, used_ms: usedMs, tag };
  if (isNew && (await database.insert(sql, 'segmint_usage', row))) return;
  await sql.change(
    'UPDATE segmint_usage SET reached_id = ?, day_ids = ?, block_ids = ?, used_ms = ? WHERE tag = ? AND reached_id < ?',
    [...Object.values(row), reached],
  );
}
