import type { Job } from '../../router/shard-io.js';
import { Pace, type PaceOptions } from '../job/pace.js';
import { readProgress, saveProgress } from '../job/progress.js';
import type { Runner } from '../job/runner.js';
import { sizeOf } from '../plan/estimate.js';
import { catchUp } from './catch-up.js';

const catchUpEveryMs = 250;

/** Copies the old shards from where the last runner stopped. A batch that is copied twice does no harm. */
export async function backfill(runner: Runner, job: Job, options: PaceOptions): Promise<void> {
  const { from } = job.state;
  let { shard, cursor, rowsCopied, rowsTotal } = await readProgress(job);
  for (const node of rowsTotal === 0 ? from : []) rowsTotal += (await sizeOf(job, node)).rows;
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
    await catchUp(job);
    catchUpAtMs = performance.now() + Math.max(catchUpEveryMs, performance.now() - startedAtMs);
  }
  runner.say(`Copied ${rowsCopied} rows`);
}
