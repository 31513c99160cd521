import { inBatches, type Job } from '../../router/shard-io.js';
import type { Move } from '../job/move.js';
import { Pace, type PaceOptions } from '../job/pace.js';
import { readProgress, saveProgress } from '../job/progress.js';
import type { Runner } from '../job/runner.js';
import { sizeOf } from '../plan/estimate.js';
import { catchUp } from './catch-up.js';

const catchUpEveryMs = 250;

/** Copies the old shards from where the last runner stopped. A batch that is copied twice does no harm. */
export async function backfill(runner: Runner, move: Move, options: PaceOptions): Promise<void> {
  for (const job of move.jobs) await countRows(job);
  for (const job of move.jobs) await copyTable(runner, move, job, options);
}

/** All tables are counted first, so that the status of the move has its total. */
async function countRows(job: Job): Promise<void> {
  const progress = await readProgress(job);
  if (progress.rowsTotal > 0 || progress.shard > 0) return;
  let rowsTotal = 0;
  for (const shard of job.readShards) rowsTotal += (await sizeOf(job, job.oldNode(shard))).rows;
  await saveProgress(job, { ...progress, rowsTotal });
}

async function copyTable(runner: Runner, move: Move, job: Job, options: PaceOptions): Promise<void> {
  const from = job.readShards;
  let { shard, cursor, rowsCopied, rowsTotal } = await readProgress(job);
  const pace = new Pace(runner, job.sources(), options);
  let catchUpAtMs = performance.now() + catchUpEveryMs;
  while (shard < from.length) {
    const { count, last } = await job.copyRows(shard, cursor, pace.batchRows);
    [shard, cursor] = count < pace.batchRows ? [shard + 1, undefined] : [shard, last];
    rowsCopied += count;
    rowsTotal = shard < from.length ? Math.max(rowsTotal, rowsCopied) : rowsCopied;
    await pace.passed(count);
    await saveProgress(job, { shard, cursor, rowsCopied, rowsTotal, rowsPerSecond: pace.rowsPerSecond });
    runner.progressed(job);
    pace.report('Copied', rowsCopied, rowsTotal);
    // Routers seldom get their turn between batches. Repairs may take up to half of the time.
    const startedAtMs = performance.now();
    if (startedAtMs < catchUpAtMs) continue;
    await inBatches(move.jobs, catchUp);
    catchUpAtMs = performance.now() + Math.max(catchUpEveryMs, performance.now() - startedAtMs);
  }
  runner.say(`Copied ${rowsCopied} rows of ${job.table.name}`);
}
