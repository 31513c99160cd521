import { mysqlError } from '../../mysql/errors.js';
import type { Source } from '../../router/backend/source.js';
import { replacementSql } from '../../router/catalog/records.js';
import type { TableRecord } from '../../router/catalog/table.js';
import { fenceRows, reopenAbandoned } from '../../router/fencing/fences.js';
import { Hold } from '../../mysql/reshard-connection.js';
import type { Job } from '../../router/fencing/job.js';
import { Mirror, repairsPerBatch } from '../../router/fencing/copier.js';
import { settle } from '../../settle.js';
import { conflict } from '../job/state.js';
import { Gate, stallSeconds } from '../job/gate.js';
import { hasPassed } from './numbering.js';
import type { RebuildWatch } from './rebuild-watch.js';

/**
 * One attempt to make the new layout the authority. Writers wait meanwhile, and go on under one layout or the other.
 * Gives false, having changed nothing, if AUTO_INCREMENT has passed the reserved IDs.
 */
export async function cutOver(
  job: Job,
  round: number,
  ids: Pick<TableRecord, 'idFloor' | 'storeId'>,
  watch: RebuildWatch,
): Promise<boolean> {
  const { table, state, oldSources } = job;
  const mirror = new Mirror(job);
  const holds = new Map<Source, Hold>();
  await mirror.catchUp();
  try {
    for (const source of job.sources()) holds.set(source, await Hold.open(source));
    await mirror.catchUp();
    return await Gate.close(job, round, async (gate) => {
      // A runner that was replaced must close no fence.
      if (gate.version !== table.version) throw notYet();
      await settle([...holds.values()].map((hold) => hold.begin(stallSeconds)));
      for (const source of oldSources) {
        await gate.lock(
          holds.get(source)!,
          `SELECT 1 FROM segmint_fences WHERE ${fenceRows(job, 'writes')} FOR UPDATE`,
        );
      }
      for (const source of oldSources) {
        if ((await gate.poll(() => mirror.drain(source, { wait: false }))) === repairsPerBatch) throw notYet();
      }
      for (const hold of holds.values()) {
        await gate.lock(
          hold,
          `UPDATE segmint_fences SET closed_at = ${table.version + 1}, closed_time = UTC_TIMESTAMP(3) WHERE ${fenceRows(job)}`,
        );
      }
      // A prepared branch has lost its share lock on the fence, but not the lock on its entry in the queue.
      for (const source of oldSources) {
        const [left] = await gate.lock(
          holds.get(source)!,
          `SELECT problem FROM ${mirror.queue.name} LIMIT 1 FOR UPDATE`,
        );
        if (left) throw notYet();
      }
      if (await hasPassed(job, ids.idFloor)) return false;
      await watch.check();

      await settle([...holds.values()].map((hold) => hold.commit()));
      const record = {
        ...table,
        ...state.to,
        ...ids,
        reshard: { ...state, phase: 'finished' as const, readPercent: 100 },
      };
      const { affectedRows } = await gate.hold.query<{ affectedRows: number }>(replacementSql(record));
      if (affectedRows !== 1) throw notYet();
      await gate.hold.commit();
      return true;
    });
  } finally {
    await Promise.all([...holds.values()].map((hold) => hold.abandon()));
    await reopenAbandoned(job).catch(() => {});
  }
}

/** Refuses if a queued row has failed again and again, since waiting would not help. */
export async function checkQueue(job: Job): Promise<void> {
  for (const source of job.oldSources) {
    const [stuck] = await new Mirror(job).queue.read(source, 1, 'tries > 2');
    if (stuck)
      throw conflict(`A row of ${job.table.name} can't be copied: ${stuck.problem}. segmint reshard verify names it`);
  }
}

function notYet(): Error {
  return mysqlError('ER_LOCK_WAIT_TIMEOUT', 'The cutover must be tried again');
}
