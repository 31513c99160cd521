import { groupBy } from '../../group-by.js';
import { quoteName, quoteValue } from '../../mysql/quote.js';
import { isUnset, routerMark } from '../../mysql/reshard-session.js';
import { inRoutersZone } from '../../mysql/routers-zone.js';
import type { Identity } from '../../mysql/row-format.js';
import { fenceRows, type Job, type Node, nodeName, type Resharded, shardIoOf } from '../../router/shard-io.js';
import { settle } from '../../settle.js';
import { dropPins, pinsOf } from '../copy/prevent-truncate.js';
import { dropTriggers, placementGuard, replaceTriggers } from '../copy/triggers.js';
import { dropWorkTables } from '../copy/work-tables.js';
import { Pace, type PaceOptions } from '../job/pace.js';
import { readProgress, saveProgress } from '../job/progress.js';
import { Runner } from '../job/runner.js';
import type { RunOptions } from '../job/state.js';
import { checkAttachments } from '../verify/check-tampering.js';
import { handOver } from './hand-over.js';
import { restoreNames, retire, retiredNodes } from './names.js';

const rowsPerTransaction = 200;
/** Far more than can pass between closing a fence and committing that, since a runner which stalls is cut off. */
const closingMs = 30_000;

/** Removes the old rows of a finished move, and all that it made to guard them. */
export function cleanUpReshard(router: Resharded, name: string, options: RunOptions & PaceOptions = {}): Promise<void> {
  return Runner.run(shardIoOf(router), name, options, async (runner) => {
    let move = await runner.moveIn('finished', 'cleaning');
    if (move.phase === 'finished') {
      move = await retire(runner, move);
      for (const job of move.jobs) await checkAttachments(job, job.kept > 0 ? job.state.from : retiredNodes(job));
      for (const job of move.jobs) if (job.kept > 0) await deleteMovedRows(runner, job, options);
      move = await runner.advance(move, { phase: 'cleaning' });
    }
    // A router that was paused as it was about to write for the old layout would find those names again.
    await settle(
      move.jobs.filter(reusesNames).map(async (job) => move.io.outlastRouters(job.table, await cutOverByMs(job))),
    );
    for (const job of move.jobs) {
      await guardPlacement(runner, job);
      if (job.kept === 0) continue;
      await dropTriggers(runner, job);
      await dropPins(runner, job);
    }
    for (const [name, nodes] of groupBy(move.jobs.flatMap(unusedNodes), ({ source }) => source)) {
      const tables = nodes.map(({ table }) => quoteName(table)).join();
      await runner.ddl(move.first, move.io.source(name), nodes[0].table, `DROP TABLE IF EXISTS ${tables}`);
    }
    for (const job of move.jobs) await dropWorkTables(runner, job);
    move = await restoreNames(runner, move);
    await move.io.buildKeys();
    const { first } = move.first.state;
    if (first) {
      await runner.on(move.io.source(first));
      await handOver(move.io, first);
      runner.say(`Source ${first} is now the first`);
    }
    await runner.end(move);
  });
}

/** A time by which the cutover had happened. Connections that were used since then are left alone. */
async function cutOverByMs(job: Job): Promise<number> {
  const [row] = await job.sourceOf(job.oldNode(0)).control<{ agoMs: string | null }[]>(
    `SELECT TIMESTAMPDIFF(SECOND, closed_time, UTC_TIMESTAMP(3)) * 1000 AS agoMs
      FROM segmint_fences WHERE ${fenceRows(job.state, 'writes')}`,
  );
  return performance.now() - Math.max(Number(row?.agoMs ?? 0) - closingMs, 0);
}

function unusedNodes(job: Job): Node[] {
  return [...pinsOf(job), ...retiredNodes(job), ...(job.state.oldKeys ?? [])];
}

function reusesNames({ kept, state: { names, from, to } }: Job): boolean {
  const old = new Set(from.map(nodeName));
  return (
    kept > 0 || to.nodes.some((node, shard) => old.has(nodeName({ ...node, table: names?.[shard] ?? node.table })))
  );
}

/**
 * A program that goes by the old layout would put rows where no router looks. So a shard that keeps a name of that
 * layout takes a row past the routers only if SQL can tell that it belongs there.
 */
async function guardPlacement(runner: Runner, job: Job): Promise<void> {
  const { after, key, state } = job;
  if (after.kind !== 'split' || !reusesNames(job) || state.altered) return;
  const { length } = after.nodes;
  const message = `${after.name} has been resharded; write to it through a Segmint router`;
  for (const [shard, node] of state.to.nodes.entries()) {
    if (
      !state.from.some((old, at) =>
        at < job.kept ? at === shard : nodeName(old) === `${node.source}.${state.names?.[shard]}`,
      )
    )
      continue;
    const name = `${placementGuard}${state.job}_${shard}`;
    const belongs =
      key?.algorithm === 'mod' && `MOD(NEW.${quoteName(key.column.name)}, ${length}) IN (${shard}, ${shard - length})`;
    const create = `CREATE TRIGGER ${name} AFTER INSERT ON ${quoteName(node.table)} FOR EACH ROW IF ${isUnset(routerMark)} THEN
      IF (${belongs || 'FALSE'}) IS NOT TRUE THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = ${quoteValue(message)}; END IF; END IF`;
    await replaceTriggers(runner, job, node, new Map([[name, create]]), placementGuard);
  }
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
    await connection.query(`SET ${job.mark} = 1`);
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
