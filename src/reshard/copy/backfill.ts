import { inBatches, type Job } from '../../router/shard-io.js';
import { zip } from '../../zip.js';
import type { Move } from '../job/move.js';
import { Pace, type PaceOptions } from '../job/pace.js';
import { type Progress, readProgress, saveProgress } from '../job/progress.js';
import type { Runner } from '../job/runner.js';
import { sizeOf } from '../plan/estimate.js';
import { catchUp } from './catch-up.js';

const catchUpEveryMs = 250;
/** No writer waits for a batch, and its reads and writes overlap only within it. */
const largestBatch = 24_000;

/** Copies the old shards from where the last runner stopped. A batch that is copied twice does no harm. */
export async function backfill(runner: Runner, move: Move, options: PaceOptions): Promise<void> {
  const all = new Map(zip(move.jobs, await inBatches(move.jobs, countRows)));
  const pace = new Pace(runner, move.sources, options, largestBatch);
  const sum = (field: 'rowsCopied' | 'rowsTotal'): number => [...all.values()].reduce((n, each) => n + each[field], 0);
  await inBatches([...all], ([job, progress]) =>
    copyTable(runner, job, progress, pace, (latest) => {
      all.set(job, latest);
      pace.report('Copied', sum('rowsCopied'), sum('rowsTotal'));
    }),
  );
  runner.say(`Copied ${sum('rowsCopied')} rows`);
}

/** All tables are counted first, so that the status of the move has its total. */
async function countRows(job: Job): Promise<Progress> {
  const progress = await readProgress(job);
  if (progress.rowsTotal > 0 || progress.shard > 0) return progress;
  let rowsTotal = 0;
  for (const shard of job.readShards) rowsTotal += (await sizeOf(job, job.oldNode(shard))).rows;
  await saveProgress(job, { ...progress, rowsTotal });
  return { ...progress, rowsTotal };
}

async function copyTable(
  runner: Runner,
  job: Job,
  from: Progress,
  pace: Pace,
  onProgress: (progress: Progress) => void,
): Promise<void> {
  const { length } = job.readShards;
  let { shard, cursor, rowsCopied, rowsTotal } = from;
  let catchUpAtMs = performance.now() + catchUpEveryMs;
  while (shard < length) {
    const { count, last } = await job.copyRows(shard, cursor, pace.batchRows);
    [shard, cursor] = count < pace.batchRows ? [shard + 1, undefined] : [shard, last];
    rowsCopied += count;
    rowsTotal = shard < length ? Math.max(rowsTotal, rowsCopied) : rowsCopied;
    await pace.passed(count);
    const progress = { shard, cursor, rowsCopied, rowsTotal, rowsPerSecond: pace.rowsPerSecond };
    await saveProgress(job, progress);
    runner.progressed(job);
    onProgress(progress);
    // Routers seldom get their turn between batches. Repairs may take up to half of the time.
    const startedAtMs = performance.now();
    if (startedAtMs < catchUpAtMs) continue;
    await catchUp(job);
    catchUpAtMs = performance.now() + Math.max(catchUpEveryMs, performance.now() - startedAtMs);
  }
}
