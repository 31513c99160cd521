import { SegmintError } from '../../errors.js';
import type { Database } from '../../mysql/database.js';
import { isMysqlError } from '../../mysql/errors.js';
import { queryOnce, type ReshardSource } from '../../mysql/reshard-connection.js';
import { again, retry } from '../../retry.js';
import { settle } from '../../settle.js';
import { replacementSql } from '../catalog/records.js';
import { isFinished, moveIdOf } from '../catalog/reshard-state.js';
import type { ReshardState } from '../catalog/table.js';
import type { Job } from './job.js';

/**
 * Each of a job's sources has three rows in `segmint_fences`:
 * - `writes`: from the finish on, triggers share-lock it and reject the write once it is closed. All of a move's
 *   tables use that of its first, so that no transaction can hold one and wait for another.
 * - `copies`: whoever writes the new tables holds it from before reading the old rows, so no image overtakes a later one.
 * - `drains`: counts the times that repairs were taken off the queue, for reads of the new layout to check.
 *
 * `closed_at` is 0, or the version of the record that the new layout is to be published as. The rows of a finished job
 * stay for good, since they are how a router that slept through it finds out.
 */
export type FencePart = 'writes' | 'copies' | 'drains';

export const createFences = `CREATE TABLE IF NOT EXISTS segmint_fences (
  job VARCHAR(16) NOT NULL, part VARCHAR(8) NOT NULL, name VARCHAR(64) NOT NULL,
  closed_at BIGINT NOT NULL DEFAULT 0, closed_time DATETIME(3), counter BIGINT NOT NULL DEFAULT 0,
  PRIMARY KEY (job, part)
) ENGINE = InnoDB CHARSET = utf8mb4 COLLATE = utf8mb4_bin`;

/** The SQLSTATE with which a trigger rejects a write under the old layout. */
export const staleState = '45SG1';

/** The prefix, before its ID, of the user lock that shows a connection to be one of a router's writers. */
export const writerLock = 'segmint_writer_';

const maxRivals = 20;

/** The layout that a statement ran under has been replaced. */
export class StaleLayout extends SegmintError {
  readonly sqlState = staleState;

  constructor(table: string) {
    super('SEGMINT_CONFLICT', `The layout of ${table} changed under the statement; run it again`);
  }
}

/** The condition that finds one of a job's rows, or all those of its move. */
export function fenceRows(state: ReshardState, part?: FencePart): string {
  const move = moveIdOf(state);
  return part ? `job = '${part === 'writes' ? move : state.job}' AND part = '${part}'` : `job LIKE '${move}%'`;
}

/** For each table that was ever resharded here, the lowest version of its record that is still valid. */
export async function lowestVersions(source: Database): Promise<Map<string, number>> {
  const rows = await source
    .control<{ name: string; version: string }[]>(
      'SELECT name, MAX(closed_at) AS version FROM segmint_fences GROUP BY name',
    )
    .catch((error) => (isMysqlError(error, 'ER_NO_SUCH_TABLE') ? [] : Promise.reject(error)));
  return new Map(rows.map(({ name, version }) => [name, Number(version)]));
}

/**
 * Opens fences that a runner closed and then died. One of the records first takes the version that the runner meant to
 * publish, so that it never can; a live runner has the record locked, and wins. `beforeOpening` may give up locks.
 */
export async function reopenAbandoned(
  job: Job,
  sources = job.sources(),
  beforeOpening?: () => Promise<unknown>,
): Promise<void> {
  // One source that is down must not keep writers out of the others.
  await settle(sources.map((source) => reopenOn(job, source, beforeOpening)));
}

async function reopenOn(job: Job, source: ReshardSource, beforeOpening?: () => Promise<unknown>): Promise<void> {
  const { catalog } = job.cluster;
  const [row] = await source.control<{ version: string }[]>(
    `SELECT closed_at AS version FROM segmint_fences WHERE ${fenceRows(job.state)} AND closed_at > 0`,
  );
  if (!row) return;
  const closedAt = Number(row.version);
  const abandoned = await retry({ maxAttempts: maxRivals }, async () => {
    const table = (await catalog.refresh()).tables.get(job.table.name);
    if (table?.reshard?.job !== job.state.job || isFinished(table.reshard)) return false;
    if (table.version >= closedAt) return true;
    await job.cluster.sources.first.control(replacementSql(table, closedAt));
    return again;
  });
  if (!abandoned) return;
  await beforeOpening?.();
  await queryOnce(
    source,
    `UPDATE segmint_fences SET closed_at = 0 WHERE ${fenceRows(job.state)} AND closed_at = ${closedAt}`,
  );
}
