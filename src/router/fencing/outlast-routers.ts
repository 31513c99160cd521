import { SegmintError } from '../../errors.js';
import { isMysqlError } from '../../mysql/errors.js';
import { quoteValue } from '../../mysql/quote.js';
import { seesAllConnections } from '../../mysql/rights.js';
import { again, retry } from '../../retry.js';
import { sleep } from '../../waiting.js';
import type { Source } from '../backend/source.js';
import type { Table } from '../catalog/table.js';
import type { Cluster } from './cluster.js';
import { createFences, writerLock } from './fences.js';
import { leaseMs } from './freshness.js';
import { routerLock } from './writer-marks.js';

/** The server counts a connection's idle time in whole seconds. */
const tickMs = 1000;
/** So one that was used a moment ago may show 1. */
const surelyIdleSeconds = 2;

/**
 * Returns once no router can write to a table by an older version of its record. One that has lost touch asks the fence
 * first, and a transaction asks again after its write. But a lone write may have been paused after asking, so the
 * connections of other routers that have been idle since then are closed. `fencedAtMs` is for a caller whose
 * own fence had stopped such writes by an earlier time.
 */
export async function outlastRouters(
  { sources }: Cluster,
  table: Table,
  ownRouter: string,
  fencedAtMs?: number,
): Promise<void> {
  const { name, nodes, version } = table;
  const all = [...new Set(nodes.map(({ source }) => source))].map((source) => sources.get(source));
  // Raising the fence again would end the transactions that are writing by a version which is as good.
  if (fencedAtMs === undefined) {
    for (const source of all) {
      await source.control(`${createFences}; INSERT INTO segmint_fences (job, part, name, closed_at)
      VALUES (LEFT(SHA2(${quoteValue(name)}, 256), 16), 'keys', ${quoteValue(name)}, ${version})
      ON DUPLICATE KEY UPDATE closed_at = GREATEST(closed_at, ${version})`);
    }
  }
  const expiresMs = fencedAtMs ?? performance.now() + leaseMs;
  await sleep(leaseMs);
  if (fencedAtMs === undefined && (await Promise.all(all.map((each) => isQuiet(each, ownRouter)))).every(Boolean))
    return;
  await sleep(tickMs);
  const giveUp = (): Error => new SegmintError('SEGMINT_CONFLICT', `An earlier write is still running beside ${name}`);
  for (const source of all) {
    await retry({ withinMs: 60_000, pauseMs: () => 200, giveUp }, async () => {
      const seconds = Math.floor((performance.now() - expiresMs) / tickMs);
      const writers = await writersSince(source, Math.max(seconds, 1), ownRouter);
      const idle = writers.filter(({ command, own }) => command === 'Sleep' && !own);
      if (idle.length > 0 && seconds < surelyIdleSeconds) return again;
      for (const { id } of idle) {
        await source.control(`KILL ${id}`).catch((error) => {
          if (!isMysqlError(error, 'ER_NO_SUCH_THREAD')) throw error;
        });
      }
      return writers.some(({ command }) => command !== 'Sleep') ? again : undefined;
    });
  }
}

/** Whether no lone write is under way, or could be paused. Each marks its connection before it asks the fence. */
async function isQuiet(source: Source, ownRouter: string): Promise<boolean> {
  const writers = await writersSince(source, 0, ownRouter);
  return writers.every(({ command, own }) => command === 'Sleep' && own) && seesAllConnections(source);
}

/** The routers' writing connections that have been idle, or at one statement, for so long. */
function writersSince(
  source: Source,
  seconds: number,
  ownRouter: string,
): Promise<{ id: string; command: string; own: string | null }[]> {
  return source.control(
    `SELECT id AS id, command AS command, IS_USED_LOCK(CONCAT('${routerLock(ownRouter)}', id)) AS own
      FROM information_schema.processlist WHERE db = DATABASE() AND time >= ${seconds}
      AND IS_USED_LOCK(CONCAT('${writerLock}', id)) IS NOT NULL AND IFNULL(info, '') NOT LIKE 'SELECT%'`,
  );
}
