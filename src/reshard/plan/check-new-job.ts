import { messageOf, SegmintError } from '../../errors.js';
import { readDefinition } from '../../mysql/definition.js';
import { quoteName, sameName } from '../../mysql/quote.js';
import { queryOnce, type ReshardSource } from '../../mysql/reshard-connection.js';
import { holdsRows } from '../../mysql/schema.js';
import { type Job, type Node, nodeName } from '../../router/shard-io.js';
import { keysHeldByMovedRows } from '../copy/triggers.js';
import { conflict } from '../job/state.js';
import { checkDefinitions, findAttachments } from '../verify/check-tampering.js';
import { Blockers } from './blockers.js';
import { findDependents } from './dependents.js';

/** Refuses a job that could not be carried through, and names every reason. */
export async function checkNewJob(job: Job): Promise<void> {
  const { table, schema, state, io } = job;
  const { name } = table;
  const blockers = new Blockers();
  for (const what of [...(await findAttachments(job, state.from)), ...(await findDependents(job))])
    await blockers.refuse(`resharding ${name} with ${what}`);
  if (schema.primaryKey.length === 0) await blockers.refuse(`resharding ${name}, which has no primary key`);
  if (schema.indexes.some((index) => index.name === 'PRIMARY' && index.parts.some(({ prefix }) => prefix))) {
    await blockers.refuse(`resharding ${name}, whose primary key holds only a prefix of a column`);
  }
  for (const index of keysHeldByMovedRows(job)) {
    if (index.parts.some(({ column, prefix }) => prefix || !column))
      await blockers.refuse(
        `resharding ${name}, whose accepted unique key ${index.name} holds a prefix or an expression`,
      );
  }
  const counter = schema.columns.find(({ autoIncrement }) => autoIncrement);
  if (job.kept === 0 && counter && !sameName(counter.name, job.after.id?.column)) {
    await blockers.refuse(
      `splitting ${name} while AUTO_INCREMENT numbers it; add id: { column: ${counter.name}, tag: ... } to the shard file`,
    );
  }
  const others = [...io.knownTables().values()].filter((other) => other.name !== name);
  await blockers.check(() => job.checkNewLayout());

  const key = job.key.column;
  for (const node of key.nullable ? state.from : []) {
    const sql = `SELECT 1 FROM ${quoteName(node.table)} WHERE ${quoteName(key.name)} IS NULL LIMIT 1`;
    const [row] = await job.sourceOf(node).control<unknown[]>(sql);
    if (row) await blockers.refuse(`resharding ${name}, which has rows whose shard key ${key.name} is NULL`);
  }
  const taken = new Set(
    [...others.flatMap((other) => other.reshard?.to.nodes ?? other.nodes), ...state.from].map(nodeName),
  );
  const existing: Node[] = [];
  for (const node of job.targets) {
    if (node.table.length > 64) await blockers.refuse(`the name ${node.table}, which is over MySQL's 64 characters`);
    else if (taken.has(nodeName(node)))
      blockers.add(conflict(`The target ${nodeName(node)} is already part of a layout`));
    else if ((await readDefinition(job.sourceOf(node), node.table)) !== undefined) existing.push(node);
  }
  for (const what of await findAttachments(job, existing)) await blockers.refuse(`resharding ${name} with ${what}`);
  for (const node of existing) {
    if (await holdsRows(job.sourceOf(node), node.table))
      blockers.add(conflict(`The target ${nodeName(node)} already holds rows`));
  }
  for (const node of [...state.from.slice(1), ...existing])
    await blockers.check(() => checkDefinitions(job, [job.oldNode(0), node]));
  for (const source of new Set([io.first, ...job.sources()])) await checkRights(job, source, blockers);
  blockers.throwIfAny(name);
}

const [triggerNeedsSuper, logsStatements] = [1419, 1665];

/** The errors of a trial that a setting of the server causes, rather than a missing right. */
const neededSettings: Record<number, string> = {
  [triggerNeedsSuper]: 'log_bin_trust_function_creators = 1, to create triggers',
  [logsStatements]: 'a binlog_format of ROW or MIXED',
};

/** Tries each right on a scratch table, since grants can come by role, by pattern or for single tables. */
async function checkRights(job: Job, source: ReshardSource, blockers: Blockers): Promise<void> {
  const probe = `segmint_probe_${job.state.job}`;
  const onOldTables = {
    TRIGGER: `CREATE TRIGGER ${probe} AFTER INSERT ON ${probe} FOR EACH ROW DO 1`,
    'LOCK TABLES': `LOCK TABLES ${probe} WRITE; UNLOCK TABLES`,
    ALTER: `ALTER TABLE ${probe} COMMENT ''`,
    REFERENCES: `ALTER TABLE ${probe} ADD parent INT, ADD FOREIGN KEY (parent) REFERENCES ${probe} (id)`,
  };
  const trials = {
    DROP: `DROP TABLE IF EXISTS ${probe}`,
    CREATE: `CREATE TABLE ${probe} (id INT PRIMARY KEY)`,
    INSERT: `INSERT INTO ${probe} VALUES (1)`,
    SELECT: `SELECT id FROM ${probe}`,
    UPDATE: `UPDATE ${probe} SET id = 2`,
    DELETE: `DELETE FROM ${probe}`,
    'CREATE TEMPORARY TABLES': `CREATE TEMPORARY TABLE ${probe} (id INT PRIMARY KEY); DROP TEMPORARY TABLE ${probe}`,
    ...(job.oldSources.includes(source) && onOldTables),
  };
  try {
    for (const [right, sql] of Object.entries(trials)) {
      try {
        await queryOnce(source, sql);
      } catch (error) {
        if (error instanceof SegmintError) throw error;
        const { errno } = error as { errno: number };
        const needs = neededSettings[errno] ?? `the ${right} privilege`;
        const message = `Resharding needs ${needs} on source ${source.name}: ${messageOf(error)}`;
        blockers.add(new SegmintError('SEGMINT_FORBIDDEN', message));
        // The other trials need the scratch table, or would leave it behind, or would fail for the same reason.
        if (right === 'DROP' || right === 'CREATE' || errno === logsStatements) return;
      }
    }
  } finally {
    await source.control(trials.DROP).catch(() => {});
  }
}
