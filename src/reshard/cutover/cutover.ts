import type { ReshardConnection } from '../../mysql/reshard-connection.js';
import { again } from '../../retry.js';
import { fenceRows, hiddenNodes, inBatches, type Job, nextVersion, type TableRecord } from '../../router/shard-io.js';
import { settle } from '../../settle.js';
import { zip } from '../../zip.js';
import { catchUp } from '../copy/catch-up.js';
import { Gate, stallSeconds } from '../job/gate.js';
import type { Move } from '../job/move.js';
import { conflict } from '../job/state.js';
import { hasPassed, passOnCounter, type Reservation } from './numbering.js';
import type { RebuildWatch } from './rebuild-watch.js';

/**
 * One attempt to make the new layout the authority. Writers wait meanwhile, and go on under one layout or the other.
 * Gives false, having changed nothing, if a table's IDs have passed those reserved, and `again` if it is too soon.
 */
export async function cutOver(
  move: Move,
  round: number,
  reservations: readonly Reservation[],
  watch: RebuildWatch,
): Promise<boolean | typeof again> {
  const { jobs, first, oldSources } = move;
  const connections: ReshardConnection[] = [];
  await inBatches(jobs, catchUp);
  try {
    for (const source of move.sources) connections.push(await source.connectForReshard());
    const onOldSources = connections.filter(({ source }) => oldSources.includes(source));
    await inBatches(jobs, catchUp);
    return await Gate.close(first, round, async (gate) => {
      // A runner that was replaced must close no fence.
      if (move.tables.some(({ name, version }) => gate.versions.get(name) !== version)) return again;
      await settle(connections.map((connection) => connection.begin(stallSeconds)));
      for (const connection of onOldSources) {
        await gate.lock(
          connection,
          `SELECT 1 FROM segmint_fences WHERE ${fenceRows(first.state, 'writes')} FOR UPDATE`,
        );
      }
      if ((await inBatches(jobs, (job) => hasMoreRepairs(job, gate))).includes(true)) return again;
      const closing = `UPDATE segmint_fences SET closed_at = ${nextVersion(move.tables)}, closed_time = UTC_TIMESTAMP(3)
        WHERE ${fenceRows(first.state)}`;
      for (const connection of connections) await gate.lock(connection, closing);
      if ((await settle(onOldSources.map((each) => holdsEntries(move, each, gate)))).includes(true)) return again;
      const reserved = zip(jobs, reservations);
      const [passed, adopted] = await Promise.all([
        inBatches(reserved, ([job, { idFloor }]) => hasPassed(job, idFloor)),
        inBatches(jobs, ({ orphans }) => orphans.adopted()),
        watch.check(),
      ]);
      if (passed.includes(true)) return false;
      if (adopted.flat(2).length > 0) return again;
      await inBatches(jobs, passOnCounter);

      await settle(connections.map((connection) => connection.commit()));
      const records = reserved.map(([job, reservation]) => ({ ...finished(job), ...reservation }));
      return (await move.io.replaceRecords(records, gate.connection)) || again;
    });
  } finally {
    await Promise.all(connections.map((connection) => connection.abandon()));
    await move.reopenFences().catch(() => {});
  }
}

async function hasMoreRepairs(job: Job, gate: Gate): Promise<boolean> {
  for (const source of job.oldSources) if (await gate.poll(() => job.repairRows(source, { wait: false }))) return true;
  return false;
}

/** A prepared branch has lost its share lock on the fence, but not the lock on its entry in a queue. */
async function holdsEntries({ jobs }: Move, connection: ReshardConnection, gate: Gate): Promise<boolean> {
  const reads = jobs
    .filter(({ oldSources }) => oldSources.includes(connection.source))
    .map(({ queue }) => `(SELECT problem FROM ${queue.name} LIMIT 1 FOR UPDATE)`);
  return (await gate.lock(connection, reads.join(' UNION ALL '))).length > 0;
}

function finished({ table, state, after }: Job): TableRecord {
  const oldKeys = table.keyTables?.filter((key) => !after.keyTables?.includes(key)).flatMap(hiddenNodes);
  const reshard = { ...state, phase: 'finished' as const, readPercent: 100, oldKeys };
  return { ...after, nodes: state.to.nodes, placedBy: state.job, unwritten: undefined, reshard };
}

/** Refuses if a queued row has failed again and again, since waiting would not help. */
export async function checkQueue(job: Job): Promise<void> {
  for (const source of job.oldSources) {
    const [stuck] = await job.queue.read(source, 1, 'tries > 2');
    if (stuck)
      throw conflict(`A row of ${job.table.name} can't be copied: ${stuck.problem}. segmint reshard verify names it`);
  }
}
