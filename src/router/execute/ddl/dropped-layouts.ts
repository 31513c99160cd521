import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { isMysqlError } from '../../../mysql/errors.js';
import { quoteValue } from '../../../mysql/quote.js';
import type { Sources } from '../../backend/sources.js';
import { nodeName, type Table } from '../../catalog/table.js';
import { createFences } from '../../fencing/fences.js';
import { leaseMs } from '../../fencing/freshness.js';

/** Leaves a closed fence for a dropped table, which a router that has lost touch checks before it uses its layout. */
export async function fenceDropped(sources: Sources, table: Table): Promise<void> {
  const closedAt = table.version + 1;
  const sql = `${createFences}; INSERT INTO segmint_fences (job, part, name, closed_at)
    VALUES ('${fingerprintOf(table)}', 'dropped', ${quoteValue(table.name)}, ${closedAt})
    ON DUPLICATE KEY UPDATE closed_at = ${closedAt}`;
  for (const name of new Set([sources.first.name, ...table.nodes.map(({ source }) => source)]))
    await sources.get(name).control(sql);
}

/** If the last table of this name placed its rows otherwise, waits until no router can still trust that layout. */
export async function outwaitDropped(sources: Sources, table: Table): Promise<void> {
  const [last] = await sources.first
    .control<{ job: string }[]>(
      `SELECT job FROM segmint_fences WHERE part = 'dropped' AND name = ${quoteValue(table.name)}
      ORDER BY closed_at DESC LIMIT 1`,
    )
    .catch((error) => (isMysqlError(error, 'ER_NO_SUCH_TABLE') ? [] : Promise.reject(error)));
  if (last && last.job !== fingerprintOf(table)) await sleep(leaseMs);
}

function fingerprintOf({ name, kind, nodes, key, id }: Table): string {
  const placement = [name, kind, nodes.map(nodeName), key?.column.name, key?.signature, id];
  return createHash('sha256').update(JSON.stringify(placement)).digest('hex').slice(0, 16);
}
