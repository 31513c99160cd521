import { quoteValue } from '../../mysql/quote.js';
import type { Identity } from '../../mysql/row-format.js';
import type { Job, ShardIo } from '../../router/shard-io.js';

/** How far a job's backfill is. It is kept apart from the record, whose every change makes routers reload the table. */
export interface Progress {
  /** The old shards before this one are done, and this one up to `cursor`. */
  readonly shard: number;
  readonly cursor: Identity | undefined;
  readonly rowsCopied: number;
  readonly rowsTotal: number;
  readonly rowsPerSecond: number;
}

export interface StoredProgress extends Progress {
  readonly secondsSinceProgress: number;
  /** Why a running router could not use the new layout. */
  readonly objection: string | undefined;
  readonly failure?: string | undefined;
}

export const createProgress = `CREATE TABLE IF NOT EXISTS segmint_reshards (
  job VARCHAR(16) PRIMARY KEY, progress MEDIUMTEXT NOT NULL, progressed_at DATETIME(3) NOT NULL,
  objection TEXT, objected_at DATETIME(3)
) ENGINE = InnoDB CHARSET = utf8mb4`;

const objectionSeconds = 2;
const none: Progress = { shard: 0, cursor: undefined, rowsCopied: 0, rowsTotal: 0, rowsPerSecond: 0 };

export async function readProgress({ io, state }: Job): Promise<StoredProgress> {
  const [row] = await io.first.control<{ progress: string; idle: string; objection: string | null }[]>(
    `SELECT progress, TIMESTAMPDIFF(SECOND, progressed_at, UTC_TIMESTAMP(3)) AS idle,
      IF(objected_at > UTC_TIMESTAMP(3) - INTERVAL ${objectionSeconds} SECOND, objection, NULL) AS objection
      FROM segmint_reshards WHERE job = '${state.job}'`,
  );
  const progress = row && (JSON.parse(row.progress) as Progress);
  return { ...none, ...progress, secondsSinceProgress: Number(row?.idle ?? 0), objection: row?.objection ?? undefined };
}

/** Without `progress`, only notes that the job is alive. */
export async function saveProgress({ io, state }: Job, progress?: Progress): Promise<void> {
  const json = quoteValue(JSON.stringify(progress ?? none, Object.keys(none)));
  await io.first.control(
    `INSERT INTO segmint_reshards (job, progress, progressed_at) VALUES ('${state.job}', ${json}, UTC_TIMESTAMP(3))
      ON DUPLICATE KEY UPDATE progress = ${progress ? json : 'progress'}, progressed_at = UTC_TIMESTAMP(3)`,
  );
}

/** Notes why a move's runner gave up, or that it did not. */
export async function saveFailure({ first }: ShardIo, moveId: string, message: string | undefined): Promise<void> {
  const progress = message
    ? `JSON_SET(progress, '$.failure', ${quoteValue(message)})`
    : "JSON_REMOVE(progress, '$.failure')";
  await first.control(`UPDATE segmint_reshards SET progress = ${progress} WHERE job LIKE '${moveId}%'`);
}
