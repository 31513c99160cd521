import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { groupBy } from '../../../group-by.js';
import { isMysqlError } from '../../../mysql/errors.js';
import { quoteName, quoteValue } from '../../../mysql/quote.js';
import type { Sources } from '../../backend/sources.js';
import { logicalConstraintName } from '../../catalog/constraint-names.js';
import { keyOnIdAlone } from '../../catalog/id-column.js';
import { wantedKeys } from '../../catalog/key-definition.js';
import { isDefined, nodeName, type Table } from '../../catalog/table.js';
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
  const sql = `${createFences}; INSERT INTO segmint_fences (job, part, name, closed_at, closed_time)
    VALUES ('${retired.fingerprint}', 'dropped', ${quoteValue(retired.name)}, ${closedAt}, UTC_TIMESTAMP(3))
    ON DUPLICATE KEY UPDATE closed_at = GREATEST(closed_at, ${closedAt}), closed_time = UTC_TIMESTAMP(3)`;
  for (const name of new Set([sources.first.name, ...retired.sources])) await sources.get(name).control(sql);
}

/** Waits until no router can still trust an earlier table of this name that placed or checked its rows otherwise. */
export async function outwaitDropped(sources: Sources, table: Table): Promise<void> {
  if (table.awaitsKey) return;
  const earlier = await droppedLayouts(sources, table.name);
  if (earlier[0] && !earlier[0].fingerprint.startsWith(placementOf(table))) await checkNoTriggerUses(sources, table);
  await outwait(earlier.filter(({ fingerprint }) => fingerprint !== fingerprintOf(table)));
}

/** The same for every earlier table of the name. */
export async function outwaitAllDropped(sources: Sources, name: string): Promise<void> {
  await outwait(await droppedLayouts(sources, name));
}

interface Dropped {
  readonly fingerprint: string;
  readonly agoMs: string | null;
}

/** The latest is first. */
function droppedLayouts({ first }: Sources, name: string): Promise<Dropped[]> {
  return first
    .control<Dropped[]>(
      `SELECT job AS fingerprint, TIMESTAMPDIFF(MICROSECOND, closed_time, UTC_TIMESTAMP(3)) DIV 1000 AS agoMs
      FROM segmint_fences WHERE part = 'dropped' AND name = ${quoteValue(name)} ORDER BY closed_at DESC`,
    )
    .catch((error) => (isMysqlError(error, 'ER_NO_SUCH_TABLE') ? [] : Promise.reject(error)));
}

async function outwait(layouts: readonly Dropped[]): Promise<void> {
  const leftMs = leaseMs - Math.min(...layouts.map(({ agoMs }) => Math.max(Number(agoMs), 0)));
  if (leftMs > 0) await sleep(leftMs);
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

/** A router that knows the same keys finds their hidden tables gone, and so learns of the new table. */
function fingerprintOf(table: Table): string {
  const keys = table.key && isDefined(table) ? wantedKeys(table).map(({ unique, parts }) => [unique, parts]) : [];
  return placementOf(table) + digest([keys, keyOnIdAlone(table) !== undefined]);
}

function placementOf({ name, kind, nodes, key, id }: Table): string {
  return digest([name, kind, nodes.map(nodeName), key?.column.name, key?.signature, id]);
}

function digest(facts: unknown): string {
  return createHash('sha256').update(JSON.stringify(facts)).digest('hex').slice(0, 8);
}
