import type { ReshardConnection } from '../../mysql/reshard-connection.js';
import { again } from '../../retry.js';
import { fenceRows, type Job, type TableRecord } from '../../router/shard-io.js';
import { settle } from '../../settle.js';
import { catchUp } from '../copy/catch-up.js';
import { Gate, stallSeconds } from '../job/gate.js';
import { conflict } from '../job/state.js';
import { hasPassed } from './numbering.js';
import type { RebuildWatch } from './rebuild-watch.js';

/**
 * One attempt to make the new layout the authority. Writers wait meanwhile, and go on under one layout or the other.
 * Gives false, having changed nothing, if AUTO_INCREMENT has passed the reserved IDs, and `again` if it is too soon.
 */
export async function cutOver(
  job: Job,
  round: number,
  ids: Pick<TableRecord, 'idFloor' | 'storeId'>,
  watch: RebuildWatch,
): Promise<boolean | typeof again> {
  const { table, state, oldSources } = job;
  const connections: ReshardConnection[] = [];
  await catchUp(job);
  try {
    for (const source of job.sources()) connections.push(await source.connectForReshard());
    const onOldSources = connections.filter(({ source }) => oldSources.includes(source));
    await catchUp(job);
    return await Gate.close(job, round, async (gate) => {
      // A runner that was replaced must close no fence.
      if (gate.version !== table.version) return again;
      await settle(connections.map((connection) => connection.begin(stallSeconds)));
      for (const connection of onOldSources) {
        await gate.lock(connection, `SELECT 1 FROM segmint_fences WHERE ${fenceRows(job.state, 'writes')} FOR UPDATE`);
      }
      for (const source of oldSources) {
        if (await gate.poll(() => job.repairRows(source, { wait: false }))) return again;
      }
      for (const connection of connections) {
        await gate.lock(
          connection,
          `UPDATE segmint_fences SET closed_at = ${table.version + 1}, closed_time = UTC_TIMESTAMP(3) WHERE ${fenceRows(job.state)}`,
        );
      }
      // A prepared branch has lost its share lock on the fence, but not the lock on its entry in the queue.
      for (const connection of onOldSources) {
        const [left] = await gate.lock(connection, `SELECT problem FROM ${job.queue.name} LIMIT 1 FOR UPDATE`);
        if (left) return again;
      }
      if (await hasPassed(job, ids.idFloor)) return false;
      await watch.check();

      await settle(connections.map((connection) => connection.commit()));
      const record = {
        ...table,
        ...state.to,
        ...ids,
        reshard: { ...state, phase: 'finished' as const, readPercent: 100 },
      };
      if (!(await job.io.replaceRecord(record, gate.connection))) return again;
      await gate.connection.commit();
      return true;
    });
  } finally {
    await Promise.all(connections.map((connection) => connection.abandon()));
    await job.reopenFences().catch(() => {});
  }
}

/** Refuses if a queued row has failed again and again, since waiting would not help. */
export async function checkQueue(job: Job): Promise<void> {
  for (const source of job.oldSources) {
    const [stuck] = await job.queue.read(source, 1, 'tries > 2');
    if (stuck)
      throw conflict(`A row of ${job.table.name} can't be copied: ${stuck.problem}. segmint reshard verify names it`);
  }
}
