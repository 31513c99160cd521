import { groupBy } from '../../../group-by.js';
import { readChildKeys, referencedError } from '../../../mysql/child-keys.js';
import { isMysqlError, mysqlError } from '../../../mysql/errors.js';
import { quoteName } from '../../../mysql/quote.js';
import { listTables } from '../../../mysql/schema.js';
import type { Answer } from '../../backend/link.js';
import { logicalConstraintName } from '../../catalog/constraint-names.js';
import type { Node, Table } from '../../catalog/table.js';
import { addWarnings, header } from '../header.js';
import { namingShards } from '../naming-shards.js';
import { deleteAll } from './delete-all.js';
import { retiring } from './dropped-layouts.js';
import { hold, release } from './hold.js';
import { changeOf } from './hooks.js';
import type { Job } from './job.js';

/** Drops all of the tables, or none. */
export async function dropTables(job: Job, tables: readonly Table[], lenient: boolean): Promise<Answer> {
  const dropped = await existingShards(job, tables);
  const exists = (table: Table): boolean =>
    table.version > 0 || (table.schema?.engine !== null && table.nodes.some((node) => dropped.includes(node)));
  const [found, missing] = [tables.filter(exists), tables.filter((table) => !exists(table))];
  if (missing.length > 0 && !lenient) {
    const names = missing.map(({ name }) => `${job.context.catalog.layout.database}.${name}`);
    throw mysqlError('ER_BAD_TABLE_ERROR', `Unknown table '${names.join()}'`);
  }
  if (found.length > 0) {
    await checkUnreferenced(job, found, 'drop');
    await proposeDrop(job, found);
    await job.save({ stage: 'decided', dropped: found.flatMap(({ nodes }) => nodes) });
  }
  return addWarnings(header(), missing.length);
}

async function proposeDrop(job: Job, tables: readonly Table[]): Promise<void> {
  for (const before of tables.filter(({ version }) => version > 0)) {
    await job.propose({ ...changeOf('drop', before.name), before, after: undefined });
    job.add({ forgotten: [before.name], retired: [retiring(before)] });
  }
}

/** The shards are held meanwhile, so that no statement finds some of them emptied and others not. */
export async function truncateTable(job: Job, table: Table): Promise<Answer> {
  await checkUnreferenced(job, [table], 'truncate');
  if (table.listed) {
    const fields = await job.propose({ ...changeOf('truncate', table.name), before: table, after: table });
    job.add({ records: [{ name: table.name, from: table.name, fields }] });
  }
  const held = await hold(job, [{ table }]).catch((error) =>
    isMysqlError(error, 'ER_TABLEACCESS_DENIED_ERROR') ? undefined : Promise.reject(error),
  );
  if (!held) return emptyInPlace(job, table);
  await job.takeSteps(held.map(({ source, heldAs }) => ({ source, table: heldAs, sql: truncateSql(heldAs) })));
  return header();
}

/**
 * MySQL asks only for DROP, but holding takes ALTER. The table stays in use, so the job must leave nothing for another
 * router to empty later. Several shards can be emptied at once only by DELETE, after which the numbering goes on.
 */
async function emptyInPlace(job: Job, table: Table): Promise<Answer> {
  for (const source of new Set(table.nodes.map((node) => node.source))) await release(job, source, 'table');
  const [only, ...others] = table.nodes;
  if (only && others.length === 0) {
    await job.run(only, truncateSql(only.table));
    await job.save({ stage: 'decided' });
  } else await deleteAll(job.context, table);
  return header();
}

function truncateSql(physical: string): string {
  return `TRUNCATE TABLE ${quoteName(physical)}`;
}

/** Also takes the locks on their sources, so that one which is down fails the statement before anything changes. */
export async function existingShards(job: Job, tables: readonly Table[]): Promise<Node[]> {
  const found: Node[] = [];
  const all = tables.flatMap((table) => table.nodes);
  for (const [source, nodes] of groupBy(all, (node) => node.source)) {
    await job.links.reach(source).catch((error) => Promise.reject(namingShards(error, nodes)));
    const names = await listTables(
      job.context.sources.get(source),
      nodes.map(({ table }) => table),
    );
    found.push(...nodes.filter(({ table }) => names.has(table)));
  }
  return found;
}

/** Asks every source first, since a child table may be on only some of them. */
export async function checkUnreferenced(
  job: Job,
  tables: readonly Table[],
  action: 'drop' | 'truncate',
): Promise<void> {
  if (job.links.settings.foreign_key_checks === '0') return;
  const { sources, catalog } = job.context;
  const all = tables.flatMap((table) => table.nodes);
  for (const [name, nodes] of groupBy(all, (node) => node.source)) {
    const [source, parents] = [sources.get(name), nodes.map(({ table }) => table)];
    const key = (await readChildKeys(source, parents)).find(({ child }) => !parents.includes(child));
    if (!key) continue;
    const [child, parent] = [key.child, key.parent].map((table) => catalog.layout.ownerOf({ source: name, table }));
    throw referencedError(source.flavor, action, {
      name: child ? logicalConstraintName(child, key.name) : key.name,
      child: child?.name ?? key.child,
      parent: parent?.name ?? key.parent,
    });
  }
}
