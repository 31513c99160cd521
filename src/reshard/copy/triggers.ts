import { isNotHosting } from '../../mysql/carrying.js';
import { quoteName, quoteValue, sameName } from '../../mysql/quote.js';
import type { ReshardSource } from '../../mysql/reshard-connection.js';
import { isUnset } from '../../mysql/reshard-session.js';
import { copyingBytes } from '../../mysql/routers-zone.js';
import type { IndexSchema } from '../../mysql/schema.js';
import { fenceRows, followsParent, inPlace, type Job, type Node, nodeName, staleState } from '../../router/shard-io.js';
import { temporaryName } from '../cutover/names.js';
import { Gate } from '../job/gate.js';
import type { Move } from '../job/move.js';
import type { Runner } from '../job/runner.js';
import { type Case, differs, reachOf, when } from './cascades.js';

/** Starts the name of the trigger that stays on a shard whose name an earlier layout had too. */
export const placementGuard = 'segmint_placed_';

/** Some of an old shard's triggers: the SQL that creates each, by its name. */
export type Triggers = (job: Job, shard: number, move: Move) => Map<string, string>;

/** These queue every change under the old layout, whoever makes it. Each costs a write time, so they are few. */
export const captures: Triggers = (job, shard, move) => {
  const { beforeDelete, beforeUpdate, afterUpdate, afterInsert } = reachOf(move, job, shard);
  const { identityColumns } = job.format;
  const values = (row: string): string[] => identityColumns.map(({ name }) => `${row}.${quoteName(name)}`);
  const link = followsParent(job.after) ? job.after.link : undefined;
  const enqueue = (row: string): string => {
    const problem = link && row === 'NEW' ? inPlace : null;
    const repair = { shard, identity: values(row).join(), tries: 0, problem };
    return job.readShards.includes(shard) ? `${job.queue.insertion([repair])};` : '';
  };
  const exactly = (row: string): string[] =>
    values(row).map((value, at) => (identityColumns[at]?.collation ? `CAST(${value} AS BINARY)` : value));
  const isRenamed = `NOT ((${exactly('OLD')}) <=> (${exactly('NEW')}))`;
  const leaves: Case = [link ? `${isRenamed} OR ${differs(job, link.columns)}` : isRenamed, enqueue('OLD')];
  const trigger = (event: string, body: string, reaches: string): [string, string][] =>
    body ? [define(job, shard, event, job.kept > 0 ? unlessMarked(job, body) : body, reaches && 'reach_')] : [];
  return new Map([
    ...trigger('AFTER INSERT', enqueue('NEW') + afterInsert, afterInsert),
    ...trigger('BEFORE UPDATE', when(beforeUpdate), when(beforeUpdate)),
    ...trigger('AFTER UPDATE', enqueue('NEW') + when([leaves, ...afterUpdate]), when(afterUpdate)),
    ...trigger('BEFORE DELETE', beforeDelete, beforeDelete),
    ...trigger('AFTER DELETE', enqueue('OLD'), ''),
  ]);
};

/** These reject writes under the old layout once the fence is closed. They cost more, so they come only at the finish. */
export const guards: Triggers = (job, shard, move) => {
  const signal = (sqlState: string, text: string): string =>
    `SIGNAL SQLSTATE '${sqlState}' SET MESSAGE_TEXT = ${quoteValue(`${job.table.name} ${text}`)};`;
  // A plain read could see the fence as it was when the transaction began.
  const fence = `BEGIN DECLARE segmint_open INT;
    SELECT COUNT(*) INTO segmint_open FROM segmint_fences WHERE ${fenceRows(job.state, 'writes')} AND closed_at = 0 LOCK IN SHARE MODE;
    IF segmint_open = 0 THEN ${signal(staleState, 'has been resharded; write to it through a Segmint router')} END IF; END;`;
  const meetsMovedRow = signal('45000', 'has that key in a moved row; run segmint reshard cleanup');
  const node = job.oldNode(shard);
  const ownRows = (qualifier: string): string => job.ownRows(shard, qualifier);
  const clashes = keysHeldByMovedRows(job).map(({ parts }) => {
    const equal = parts.map(({ column }) => `held.${quoteName(column)} = NEW.${quoteName(column)}`);
    const count = (name: string): string => `SELECT COUNT(*) INTO segmint_moved FROM ${quoteName(name)} AS held
      WHERE ${equal.join(' AND ')} AND NOT (${ownRows('held')});`;
    // The table has another name from the finish on.
    return `BEGIN DECLARE segmint_moved INT; DECLARE CONTINUE HANDLER FOR SQLSTATE '42S02' ${count(node.table)}
      ${count(temporaryName(job.state.job, shard, node))} IF segmint_moved > 0 THEN ${meetsMovedRow} END IF; END;`;
  });
  const otherwise = clashes.length > 0 ? `ELSE ${clashes.join(' ')}` : '';
  const bodies = {
    'BEFORE INSERT': `${fence} ${otherwise}`,
    'BEFORE UPDATE': `${fence} ELSEIF NOT (${ownRows('OLD')}) THEN IF ${isNotHosting} THEN ${meetsMovedRow} END IF; ${otherwise}`,
    'BEFORE DELETE': fence,
  };
  const captured = captures(job, shard, move);
  return new Map(
    Object.entries(bodies).map(([event, body]) => {
      // A writer that queued its cascade first would wait at the fence, while the cutover waited for that entry.
      const reach = nameOf(job, shard, event, 'reach_');
      return define(job, shard, event, unlessMarked(job, body), '', captured.has(reach) ? `PRECEDES ${reach} ` : '');
    }),
  );
};

/**
 * Until the cleanup, a row that has left still holds its old values in the unique keys that lack the shard key. An
 * upsert that met one would vanish into it, and IGNORE would drop the write.
 */
export function keysHeldByMovedRows({ after, schema, kept }: Job): IndexSchema[] {
  const accepted = (name: string): boolean => after.acceptUnique.some((each) => sameName(each, name));
  return schema.indexes.filter(({ name, unique }) => kept > 0 && unique && accepted(name));
}

export const allTriggers: Triggers = (...of) => new Map([...guards(...of), ...captures(...of)]);

/** A writer of a kept table may say that it knows the new layout. */
function unlessMarked({ mark }: Job, body: string): string {
  return `IF ${isUnset(mark)} THEN ${body} END IF;`;
}

function nameOf(job: Job, shard: number, event: string, kind: string): string {
  return `segmint_${job.state.job}_${shard}_${kind}${event.toLowerCase().replace(' ', '_')}`;
}

function define(
  job: Job,
  shard: number,
  event: string,
  body: string,
  kind: string,
  order = '',
): [name: string, sql: string] {
  const name = nameOf(job, shard, event, kind);
  const table = quoteName(job.oldNode(shard).table);
  return [name, `CREATE TRIGGER ${name} ${event} ON ${table} FOR EACH ROW ${order}BEGIN ${body} END`];
}

export async function listTriggers(source: ReshardSource, { table }: Node): Promise<string[]> {
  const rows = await source.control<{ name: string }[]>(
    `SELECT trigger_name AS name FROM information_schema.triggers
      WHERE event_object_schema = DATABASE() AND event_object_table = ${quoteValue(table)}`,
  );
  return rows.map(({ name }) => name);
}

export async function createTriggers(runner: Runner, move: Move, triggers: Triggers): Promise<void> {
  for (const { job, shard, node } of move.oldShards)
    await replaceTriggers(runner, job, node, triggers(job, shard, move));
}

export async function dropTriggers(runner: Runner, job: Job): Promise<void> {
  for (const node of job.state.from) await replaceTriggers(runner, job, node, new Map(), `segmint_${job.state.job}_`);
}

/** Gives a table the `wanted` triggers, and drops any others whose names start with `prefix`. */
export async function replaceTriggers(
  runner: Runner,
  job: Job,
  node: Node,
  wanted: ReadonlyMap<string, string>,
  prefix?: string,
): Promise<void> {
  // A trigger keeps the mode that it was made in, and must queue the very instant.
  const keys = job.members.flatMap(({ schema }) => schema?.primaryKey ?? []);
  const mode = keys.some(({ dataType }) => dataType === 'timestamp') ? `, ${copyingBytes}` : '';
  const connection = await runner.on(job.sourceOf(node));
  await runner.insist(job, nodeName(node), async (round) => {
    const present = await listTriggers(job.sourceOf(node), node);
    const unwanted = present.filter((name) => prefix && name.startsWith(prefix) && !wanted.has(name));
    const changes = [
      ...[...wanted].filter(([name]) => !present.includes(name)).map(([, sql]) => sql),
      ...unwanted.map((name) => `DROP TRIGGER IF EXISTS ${name}`),
    ];
    if (changes.length === 0) return;
    // Without autocommit this takes InnoDB's own lock too, and so waits for a prepared branch whose owner is gone.
    await connection.query(`SET autocommit = ${wanted.size > 0 ? 0 : 1}, @segmint_mode = @@sql_mode`);
    await Gate.close(job, round, async (gate) => {
      try {
        await gate.lockTable(connection, `LOCK TABLES ${quoteName(node.table)} WRITE`);
        await connection.query(`SET lock_wait_timeout = 1${mode}; ${changes.join(';')}`);
      } finally {
        await connection.query('UNLOCK TABLES; SET autocommit = 1, sql_mode = @segmint_mode');
      }
    });
  });
}
