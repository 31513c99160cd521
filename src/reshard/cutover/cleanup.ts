import { messageOf } from '../../errors.js';
import { isMysqlError } from '../../mysql/errors.js';
import { quoteName } from '../../mysql/quote.js';
import { queryOnce } from '../../mysql/reshard-connection.js';
import { inRoutersZone } from '../../mysql/routers-zone.js';
import type { Identity } from '../../mysql/row-format.js';
import { fenceRows, type Job, type Resharded, shardIoOf, writerLock } from '../../router/shard-io.js';
import { dropPins } from '../copy/prevent-truncate.js';
import { dropTriggers } from '../copy/triggers.js';
import { dropWorkTables } from '../copy/work-tables.js';
import { Pace, type PaceOptions } from '../job/pace.js';
import { readProgress, saveProgress } from '../job/progress.js';
import { Runner } from '../job/runner.js';
import { conflict, type RunOptions } from '../job/state.js';
import { checkAttachments } from '../verify/check-tampering.js';
import { retire, retiredName } from './finish.js';

const rowsPerTransaction = 200;

/** Removes the old rows of a finished job, and all that the job made to guard them. */
export function cleanUpReshard(router: Resharded, name: string, options: RunOptions & PaceOptions = {}): Promise<void> {
  return Runner.run(shardIoOf(router), name, options, async (runner) => {
    let job = await runner.jobIn('finished', 'cleaning');
    const retired = { ...job.oldNode(0), table: retiredName(job) };
    if (job.state.phase === 'finished') {
      await retire(runner, job);
      await checkAttachments(job, job.kept > 0 ? job.state.from : [retired]);
      if (job.kept > 0) await deleteMovedRows(runner, job, options);
      job = await runner.advance(job, { phase: 'cleaning' });
    }
    if (job.kept > 0) {
      await runner.outwaitRouters();
      await disconnectSleepers(job);
      await dropTriggers(runner, job);
    }
    await dropPins(runner, job);
    if (job.kept === 0)
      await runner.ddl(job, job.sourceOf(retired), retired.table, `DROP TABLE IF EXISTS ${quoteName(retired.table)}`);
    await dropWorkTables(runner, job);
    await runner.end(job);
  });
}

/** Rows are found without locks and deleted one by one, since a scan would wait for the rows that stay. */
async function deleteMovedRows(runner: Runner, job: Job, options: PaceOptions): Promise<void> {
  const { format } = job;
  const { rowsTotal } = await readProgress(job);
  const pace = new Pace(runner, job.sources(), options);
  let seen = 0;
  for (const [shard, node] of job.state.from.entries()) {
    const connection = await runner.on(job.sourceOf(node));
    const table = quoteName(node.table);
    const ownRows = job.ownRows(shard, table);
    await connection.query(`SET ${job.mark} = 1, foreign_key_checks = 0`);
    let after: Identity | undefined;
    do {
      const rows = await connection.query<[Identity, unknown][]>(
        `SELECT ${format.identity}, ${ownRows} FROM ${table} WHERE ${format.between(after)}
          ORDER BY ${format.order} LIMIT ${pace.batchRows}`,
      );
      const moved = rows.filter(([, own]) => own !== null && Number(own) === 0).map(([identity]) => identity);
      const deletes = moved.map(
        (identity) => `DELETE FROM ${table} WHERE ${format.matchingInAnyZone([identity])[0]} AND NOT (${ownRows});`,
      );
      while (deletes.length > 0)
        await connection.query(inRoutersZone(`BEGIN; ${deletes.splice(0, rowsPerTransaction).join('')} COMMIT`));
      after = rows.length < pace.batchRows ? undefined : rows.at(-1)?.[0];
      await pace.passed(rows.length);
      await saveProgress(job);
      runner.progressed(job);
      pace.report('Cleaned', (seen += rows.length), rowsTotal);
    } while (after);
  }
}

/**
 * Closes the routers' writing connections that have been idle since the cutover. One of them may belong to a process
 * that was paused as it was about to send a write for the old layout, which no trigger would now stop.
 */
async function disconnectSleepers(job: Job): Promise<void> {
  for (const source of job.oldSources) {
    const sleepers = await queryOnce(
      source,
      `SELECT id FROM information_schema.processlist, segmint_fences WHERE ${fenceRows(job.state, 'writes')}
        AND db = DATABASE() AND command = 'Sleep' AND time + 1 >= TIMESTAMPDIFF(SECOND, closed_time, UTC_TIMESTAMP(3))
        AND IS_USED_LOCK(CONCAT('${writerLock}', id)) IS NOT NULL`,
    );
    for (const [id] of sleepers) {
      await source.control(`KILL ${id}`).catch((error) => {
        if (!isMysqlError(error, 'ER_NO_SUCH_THREAD'))
          throw conflict(`A router's idle connection must be closed first: ${messageOf(error)}`);
      });
    }
  }
}
