import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { groupBy } from '../../../group-by.js';
import { isMysqlError } from '../../../mysql/errors.js';
import { quoteName, quoteValue } from '../../../mysql/quote.js';
import type { Sources } from '../../backend/sources.js';
import { logicalConstraintName } from '../../catalog/constraint-names.js';
import { nodeName, type Table } from '../../catalog/table.js';
import { createFences } from '../../fencing/fences.js';
import { leaseMs } from '../../fencing/freshness.js';
import { refuse } from '../../refuse.js';

/** The layout of a table that is dropped or renamed, or whose shard key changes. */
export interface RetiredLayout {
  readonly name: string;
  readonly fingerprint: string;
  readonly sources: readonly string[];
  /** The last version of its record. */
  readonly version: number;
}

export function retiring(table: Table): RetiredLayout {
  const { name, nodes, version } = table;
  return { name, fingerprint: fingerprintOf(table), sources: [...new Set(nodes.map(({ source }) => source))], version };
}

/** Leaves a closed fence, which a router that has lost touch checks before it uses its layout. */
export async function fenceRetired(sources: Sources, retired: RetiredLayout): Promise<void> {
  const closedAt = retired.version + 1;
  const sql = `${createFences}; INSERT INTO segmint_fences (job, part, name, closed_at)
    VALUES ('${retired.fingerprint}', 'dropped', ${quoteValue(retired.name)}, ${closedAt})
    ON DUPLICATE KEY UPDATE closed_at = GREATEST(closed_at, ${closedAt})`;
  for (const name of new Set([sources.first.name, ...retired.sources])) await sources.get(name).control(sql);
}

/** If the last table of this name placed its rows otherwise, waits until no router can still trust that layout. */
export async function outwaitDropped(sources: Sources, table: Table): Promise<void> {
  const [last] = await sources.first
    .control<{ job: string }[]>(
      `SELECT job FROM segmint_fences WHERE part = 'dropped' AND name = ${quoteValue(table.name)}
      ORDER BY closed_at DESC LIMIT 1`,
    )
    .catch((error) => (isMysqlError(error, 'ER_NO_SUCH_TABLE') ? [] : Promise.reject(error)));
  if (!last || last.job === fingerprintOf(table) || table.awaitsKey) return;
  await checkNoTriggerUses(sources, table);
  await sleep(leaseMs);
}

/** Another table's trigger names the shard that its rows belonged in when it was made. */
export async function checkNoTriggerUses(sources: Sources, table: Table): Promise<void> {
  for (const [source, nodes] of groupBy(table.kind === 'split' ? table.nodes : [], (node) => node.source)) {
    const uses = nodes.map((node) => `LOCATE(${quoteValue(quoteName(node.table))}, action_statement)`);
    const [trigger] = await sources.get(source).control<{ name: string }[]>(
      `SELECT trigger_name AS name FROM information_schema.triggers
      WHERE trigger_schema = DATABASE() AND (${uses.join(' OR ')}) LIMIT 1`,
    );
    if (trigger)
      refuse(
        `another layout for ${table.name} while the trigger ${logicalConstraintName(table, trigger.name)} uses it`,
      );
  }
}

function fingerprintOf({ name, kind, nodes, key, id }: Table): string {
  const placement = [name, kind, nodes.map(nodeName), key?.column.name, key?.signature, id];
  return createHash('sha256').update(JSON.stringify(placement)).digest('hex').slice(0, 16);
}
