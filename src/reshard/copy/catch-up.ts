import { queryOnce } from '../../mysql/reshard-connection.js';
import type { Job } from '../../router/shard-io.js';

/** Tries once every repair that is queued now. */
export async function catchUp(job: Job): Promise<void> {
  while (await job.orphans.requeue());
  for (const source of job.oldSources) {
    const [[upTo]] = await queryOnce<[[string | null]]>(source, `SELECT MAX(id) FROM ${job.queue.name}`);
    while (upTo && (await job.repairRows(source, { upTo })));
  }
}
