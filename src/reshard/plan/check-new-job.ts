import { readDefinition } from '../../mysql/definition.js';
import { quoteName, sameName } from '../../mysql/quote.js';
import { columnOf, holdsRows, type ColumnSchema, type IndexSchema, type TableSchema } from '../../mysql/schema.js';
import {
  columnsBehind,
  followsParent,
  isAccepted,
  isLocal,
  isSpelledAlike,
  type Job,
  type Node,
  nodeName,
  partsOf,
} from '../../router/shard-io.js';
import { reachOf } from '../copy/cascades.js';
import { keysHeldByMovedRows } from '../copy/triggers.js';
import type { Move } from '../job/move.js';
import { conflict } from '../job/state.js';
import { checkDefinitions, findAttachments } from '../verify/check-tampering.js';
import type { Blockers } from './blockers.js';
import { checkRights } from './check-rights.js';
import { findDependents } from './dependents.js';

/** Notes every reason why a move could not be carried through. */
export async function checkNewMove(move: Move, blockers: Blockers): Promise<void> {
  for (const job of move.jobs) {
    await checkDefinition(move, job, blockers);
    await blockers.check(() => checkOldTables(job, blockers));
    await blockers.check(() => checkTargets(job, blockers));
  }
  for (const source of new Set([move.io.first, ...move.sources]))
    await blockers.check(() => checkRights(move, source, blockers));
}

async function checkDefinition(move: Move, job: Job, blockers: Blockers): Promise<void> {
  const { table, schema, after } = job;
  const { name } = table;
  if (schema.primaryKey.length === 0) await blockers.refuse(`resharding ${name}, which has no primary key; add one`);
  if (schema.indexes.some((index) => index.name === 'PRIMARY' && index.parts.some(({ prefix }) => prefix))) {
    await blockers.refuse(
      `resharding ${name}, whose primary key holds only a prefix of a column; give it whole columns`,
    );
  }
  for (const index of keysHeldByMovedRows(job)) {
    if (index.parts.some(({ column, prefix }) => prefix || !column))
      await blockers.refuse(
        `resharding ${name}, whose accepted unique key ${index.name} holds a prefix or an expression`,
      );
  }
  if (
    followsParent(table) &&
    schema.indexes.some((index) => index.name === 'PRIMARY' && isAccepted(table, index) && !isLocal(table, index))
  )
    await blockers.refuse(`resharding ${name}, whose primary key may repeat; take PRIMARY out of acceptUnique`);
  const counter = after.schema?.columns.find(({ autoIncrement }) => autoIncrement);
  if (job.kept === 0 && after.kind === 'split' && counter && !sameName(counter.name, after.id?.column)) {
    await blockers.refuse(
      `splitting ${name} while AUTO_INCREMENT numbers it; add id: { column: ${counter.name}, tag: ... } to the shard file`,
    );
  }
  for (const what of alterationProblems(job))
    await blockers.refuse(`an online ALTER of ${name} that ${what}; run it as an ordinary ALTER`);
  await blockers.check(() => reachOf(move, job, 0));
  const known = blockers.all.length;
  for (const check of job.newLayoutChecks()) await blockers.check(check);
  const model = job.oldNode(0);
  // A parent that is on none of the child's sources shows only here.
  await blockers.check(async () => {
    const definition = blockers.all.length === known && (await readDefinition(job.sourceOf(model), model.table));
    for (const shard of definition ? job.placement.filled : []) job.definitionOf(shard, definition || '');
  });
}

/** Rows are known by their keys on both sides, and no copy is checked against another shard or table. */
function alterationProblems({ table, state, formats, schema, after, key }: Job): string[] {
  const made = state.altered?.schema;
  if (!made) return [];
  const [old, identity] = [formats.old.identityColumns, formats.new.identityColumns];
  const isIndexed = made.indexes.some(({ parts }) =>
    formats.new.primaryKey.every(({ name }, at) => sameName(name, parts[at]?.column) && !parts[at]?.prefix),
  );
  const isCopiedAsIs = (name: string): boolean =>
    formats.copied?.some(
      ([was, now]) => sameName(now.name, name) && sameName(was.name, name) && isSpelledAlike(was, now),
    ) === true;
  const isUnchanged = (columns: readonly string[], before: readonly (readonly string[])[]): boolean =>
    columns.every(isCopiedAsIs) && before.some((each) => each.join() === columns.join());
  const holdsAsBefore = (now: ColumnSchema): boolean => {
    const was = columnOf(schema, now.name);
    return now.generated
      ? !!was && was.expression === now.expression && isSpelledAlike(was, now)
      : isCopiedAsIs(now.name);
  };
  const valuesOf = (of: TableSchema, index: IndexSchema): string | undefined =>
    partsOf(of, index)
      ?.map(({ sql }) => sql)
      .join();
  const enforced = schema.indexes.filter((index) => index.unique && !isAccepted(table, index));
  const wasEnforced = (index: IndexSchema): boolean =>
    enforced.some((each) => valuesOf(schema, each) === valuesOf(made, index)) &&
    columnsBehind(made, partsOf(made, index) ?? []).every(holdsAsBefore);
  const spanning = made.indexes.filter(
    (index) => index.unique && after.kind === 'split' && !isLocal(after, index) && !isAccepted(after, index),
  );
  const problems = {
    'drops, renames or converts a column of the primary key or the shard key':
      ![...old.map(({ name }) => name), ...(key ? [key.column.name] : []), ...(after.link?.columns ?? [])].every(
        isCopiedAsIs,
      ) || identity.length < old.length,
    'leaves no index on the present primary key': !isIndexed,
    'adds a foreign key, or converts its columns': !made.foreignKeys.every(({ columns, parent }) =>
      isUnchanged(
        columns,
        schema.foreignKeys.filter((each) => each.parent === parent).map((each) => each.columns),
      ),
    ),
    'adds a unique key across shards, or converts its columns': !spanning.every(wasEnforced),
    'adds an AUTO_INCREMENT column': made.columns.some(
      ({ name, autoIncrement }) => autoIncrement && !isCopiedAsIs(name),
    ),
  };
  return Object.entries(problems).flatMap(([what, isSo]) => (isSo ? [what] : []));
}

async function checkOldTables(job: Job, blockers: Blockers): Promise<void> {
  const { name } = job.table;
  const { from } = job.state;
  for (const what of [...(await findAttachments(job, from)), ...(await findDependents(job))])
    await blockers.refuse(`resharding ${name} with ${what}; drop that until the cleanup`);
  const key = job.key && columnOf(job.schema, job.key.column.name);
  for (const node of key?.nullable ? from : []) {
    const sql = `SELECT 1 FROM ${quoteName(node.table)} WHERE ${quoteName(key?.name ?? '')} IS NULL LIMIT 1`;
    const [row] = await job.sourceOf(node).control<unknown[]>(sql);
    if (row)
      await blockers.refuse(`resharding ${name}, which has rows whose shard key ${key?.name} is NULL; give them one`);
  }
  for (const node of from.slice(1)) await blockers.check(() => checkDefinitions(job, [job.oldNode(0), node]));
}

async function checkTargets(job: Job, blockers: Blockers): Promise<void> {
  const { table, state, io } = job;
  const others = [...io.knownTables().values()].filter((other) => !job.members.some(({ name }) => name === other.name));
  const taken = new Set(others.flatMap(({ nodes, reshard }) => [...nodes, ...(reshard?.to.nodes ?? [])]).map(nodeName));
  const existing: Node[] = [];
  for (const node of job.targets) {
    if (node.table.length > 64) await blockers.refuse(`the name ${node.table}, which is over MySQL's 64 characters`);
    else if (taken.has(nodeName(node)))
      blockers.add(conflict(`The target ${nodeName(node)} is already part of a layout; list other nodes`));
    else if ((await readDefinition(job.sourceOf(node), node.table)) !== undefined) existing.push(node);
  }
  for (const what of await findAttachments(job, existing))
    await blockers.refuse(`resharding ${table.name} with ${what}; drop that`);
  for (const node of existing) {
    if (await holdsRows(job.sourceOf(node), node.table))
      blockers.add(conflict(`The target ${nodeName(node)} already holds rows; drop it`));
    // Its parents and its number can't be told from its shape.
    else if (state.altered || followsParent(job.after) || job.schema.foreignKeys.length > 0)
      blockers.add(conflict(`The target ${nodeName(node)} exists already; drop it`));
    await blockers.check(() => checkDefinitions(job, [job.oldNode(0), node]));
  }
}
