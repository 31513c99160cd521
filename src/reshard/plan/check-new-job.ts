import { messageOf, SegmintError } from '../../errors.js';
import { readDefinition } from '../../mysql/definition.js';
import { quoteName, sameName } from '../../mysql/quote.js';
import { queryOnce, type ReshardSource } from '../../mysql/reshard-connection.js';
import { holdsRows } from '../../mysql/schema.js';
import { type Job, type Node, nodeName, refuse } from '../../router/shard-io.js';
import { keysHeldByMovedRows } from '../copy/triggers.js';
import { conflict } from '../job/state.js';
import { checkAttachments, checkDefinitions } from '../verify/check-tampering.js';

/** Refuses, by name, a job that could not be carried through. */
export async function checkNewJob(job: Job): Promise<void> {
  const { table, schema, state, io } = job;
  const { name } = table;
  await checkAttachments(job, state.from);
  if (schema.indexes.some((index) => index.name === 'PRIMARY' && index.parts.some(({ prefix }) => prefix))) {
    refuse(`resharding ${name}, whose primary key holds only a prefix of a column`);
  }
  for (const index of keysHeldByMovedRows(job)) {
    if (index.parts.some(({ column, prefix }) => prefix || !column))
      refuse(`resharding ${name}, whose accepted unique key ${index.name} holds a prefix or an expression`);
  }
  const counter = schema.columns.find(({ autoIncrement }) => autoIncrement);
  if (job.kept === 0 && counter && !sameName(counter.name, job.after.id?.column)) {
    refuse(
      `splitting ${name} while AUTO_INCREMENT numbers it; add id: { column: ${counter.name}, tag: ... } to the shard file`,
    );
  }
  const others = [...io.knownTables().values()].filter((other) => other.name !== name);
  job.checkNewLayout();

  const key = job.key.column;
  for (const node of key.nullable ? state.from : []) {
    const sql = `SELECT 1 FROM ${quoteName(node.table)} WHERE ${quoteName(key.name)} IS NULL LIMIT 1`;
    const [row] = await job.sourceOf(node).control<unknown[]>(sql);
    if (row) refuse(`resharding ${name}, which has rows whose shard key ${key.name} is NULL`);
  }
  const taken = new Set(
    [...others.flatMap((other) => other.reshard?.to.nodes ?? other.nodes), ...state.from].map(nodeName),
  );
  const existing: Node[] = [];
  for (const node of job.targets) {
    if (node.table.length > 64) refuse(`the name ${node.table}, which is over MySQL's 64 characters`);
    if (taken.has(nodeName(node))) throw conflict(`The target ${nodeName(node)} is already part of a layout`);
    if ((await readDefinition(job.sourceOf(node), node.table)) === undefined) continue;
    if (await holdsRows(job.sourceOf(node), node.table))
      throw conflict(`The target ${nodeName(node)} already holds rows`);
    existing.push(node);
  }
  await checkAttachments(job, existing);
  await checkDefinitions(job, [...state.from, ...existing]);
  for (const source of new Set([io.first, ...job.sources()])) await checkRights(job, source);
}

/** The errors of a trial that a setting of the server causes, rather than a missing right. */
const neededSettings: Record<string, string> = {
  ER_BINLOG_CREATE_ROUTINE_NEED_SUPER: 'log_bin_trust_function_creators = 1, to create triggers',
  ER_BINLOG_STMT_MODE_AND_ROW_ENGINE: 'a binlog_format of ROW or MIXED',
};

/** Tries each right on a scratch table, since grants can come by role, by pattern or for single tables. */
async function checkRights(job: Job, source: ReshardSource): Promise<void> {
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
      await queryOnce(source, sql).catch((error) => {
        if (error instanceof SegmintError) throw error;
        const needs = neededSettings[error.code] ?? `the ${right} privilege`;
        throw new SegmintError(
          'SEGMINT_FORBIDDEN',
          `Resharding needs ${needs} on source ${source.name}: ${messageOf(error)}`,
        );
      });
    }
  } finally {
    await source.control(trials.DROP).catch(() => {});
  }
}
