import { groupBy } from '../group-by.js';
import { queryOnce, type ReshardSource } from '../mysql/reshard-connection.js';
import { type Job, moveIdOf, type Phase, type Resharded, shardIoOf } from '../router/shard-io.js';
import { withDeadline } from '../waiting.js';
import { secondsLeft } from './job/pace.js';
import { readProgress } from './job/progress.js';
import { runnerLock } from './job/runner.js';
import { currentTable } from './job/state.js';

export interface ReshardStatus {
  readonly table: string;
  /** The same for the tables that share a cutover. */
  readonly move: string;
  readonly phase: Phase;
  /** Whether a command is at work on it. */
  readonly isRunning: boolean;
  /** Why the last command gave up, unless one has worked since. */
  readonly failure: string | null;
  readonly shards: { readonly from: number; readonly to: number };
  /** The old rows that the backfill has passed, whether they move or stay. */
  readonly rowsCopied: number;
  readonly rowsTotal: number;
  /** Of the backfill, while it is copying this table. Otherwise 0. */
  readonly rowsPerSecond: number;
  readonly secondsLeft: number | null;
  /** Changes that the new layout has yet to get. Null while a queue can't be read. */
  readonly queuedRepairs: number | null;
  readonly readPercent: number;
  /** Since a runner last did anything. It grows by design while a job waits for its next command. */
  readonly secondsSinceProgress: number;
  /** Why a running router could not use the new layout. */
  readonly objection: string | null;
}

const queueDeadlineMs = 2000;

/** Every job that is under way. Changes nothing. */
export async function reshardStatuses(router: Resharded): Promise<ReshardStatus[]> {
  const io = shardIoOf(router);
  const tables = [...(await io.readTables()).values()];
  return Promise.all(
    tables.filter(({ reshard, schema }) => reshard && schema).map((table) => statusOf(io.jobOf(table))),
  );
}

/** The names of the tables of each move. */
export async function movesUnderWay(router: Resharded): Promise<string[][]> {
  const tables = [...(await shardIoOf(router).readTables()).values()];
  const members = tables.flatMap(({ name, reshard }) => (reshard ? { name, move: moveIdOf(reshard) } : []));
  return [...groupBy(members, ({ move }) => move).values()].map((move) => move.map(({ name }) => name));
}

/** One table's job, or only its number of shards if it has none. */
export async function reshardStatus(
  router: Resharded,
  name: string,
): Promise<ReshardStatus | { table: string; phase: 'none'; shards: number }> {
  const io = shardIoOf(router);
  const table = await currentTable(io, name);
  return table.reshard ? statusOf(io.jobOf(table)) : { table: name, phase: 'none', shards: table.nodes.length };
}

async function statusOf(job: Job): Promise<ReshardStatus> {
  const { phase, from, to, readPercent } = job.state;
  // With no condition MySQL counts on several threads, which takes five times as long on a busy server.
  const lengthOn = async (source: ReshardSource): Promise<number> =>
    Number((await queryOnce<[[string]]>(source, `SELECT COUNT(*) FROM ${job.queue.name} WHERE id > 0`))[0][0]);
  const { first } = job.io;
  const [[lock], progress, lengths] = await Promise.all([
    first.control<[{ holder: unknown }]>(`SELECT IS_USED_LOCK('${runnerLock(first, job.table.name)}') AS holder`),
    readProgress(job),
    withDeadline(queueDeadlineMs, () => Promise.all(job.oldSources.map(lengthOn))).catch(() => null),
  ]);
  const { rowsCopied, rowsTotal, secondsSinceProgress } = progress;
  const isRunning = lock.holder !== null;
  const rowsPerSecond = phase === 'backfill' && isRunning && rowsCopied < rowsTotal ? progress.rowsPerSecond : 0;
  return {
    table: job.table.name,
    move: moveIdOf(job.state),
    phase,
    isRunning,
    failure: isRunning ? null : (progress.failure ?? null),
    shards: { from: from.length, to: to.nodes.length },
    rowsCopied,
    rowsTotal,
    rowsPerSecond,
    secondsLeft: secondsLeft(rowsCopied, rowsTotal, rowsPerSecond) ?? null,
    queuedRepairs: lengths && lengths.reduce((sum, length) => sum + length, 0),
    readPercent,
    secondsSinceProgress,
    objection: progress.objection ?? null,
  };
}
