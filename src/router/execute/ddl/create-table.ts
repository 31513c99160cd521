import { invariant } from '../../../errors.js';
import { groupBy } from '../../../group-by.js';
import { constraintStem, exactDefinition, readDefinition, shapeOf } from '../../../mysql/definition.js';
import { partsOf } from '../../../mysql/definition-parts.js';
import { mysqlError } from '../../../mysql/errors.js';
import { quoteName } from '../../../mysql/quote.js';
import { columnOf, holdsRows } from '../../../mysql/schema.js';
import type { Answer, RowOptions } from '../../backend/link.js';
import { checkAmongOthers } from '../../catalog/check-table.js';
import { linkOf } from '../../catalog/family.js';
import { buildTable } from '../../catalog/layout.js';
import { isSplit, nodeAt, type Table, type TableRule } from '../../catalog/table.js';
import { type DdlTarget, definitionFor } from '../../plan/ddl/shard-edits.js';
import { refuse } from '../../refuse.js';
import { combine } from '../header.js';
import { existingShards } from './drop-tables.js';
import { outwaitDropped } from './dropped-layouts.js';
import { changeOf } from './hooks.js';
import type { Job } from './job.js';
import type { Settings } from './links.js';
import { runTrials, ScratchTable } from './scratch-table.js';

/** What a new table is made from. */
export interface Blueprint {
  /** The CREATE TABLE for one shard, or for a scratch table. */
  sqlFor(target: DdlTarget): string;
  readonly constraintNames: readonly string[];
  readonly autoIncrement?: string | undefined;
  readonly settings?: Partial<Settings>;
}

export function alreadyExists(name: string): Error {
  return mysqlError('ER_TABLE_EXISTS_ERROR', `Table '${name}' already exists`);
}

/** Makes a table's shards and records it. Shards that are there already are kept, if they are as it would make them. */
export async function createTable(
  job: Job,
  rule: TableRule,
  blueprint: Blueprint,
  { listed = true, options }: { listed?: boolean; options?: RowOptions | undefined } = {},
): Promise<Answer> {
  const { sources, ids } = job.context;
  const planned = { ...buildTable({ ...rule, version: 0 }, undefined, sources.first), listed };
  const existing = await existingShards(job, [planned]);
  if (existing.length === rule.nodes.length) throw alreadyExists(rule.name);
  const { table, shapes } = await tryOut(job, rule, planned, blueprint);
  for (const node of existing) {
    const source = sources.get(node.source);
    if (!shapes.has(shapeOf((await readDefinition(source, node.table)) ?? ''))) throw alreadyExists(rule.name);
    if ((table.kind === 'broadcast' || table.awaitsKey) && (await holdsRows(source, node.table)))
      refuse(`empty copies of ${rule.name}, which holds rows on ${node.source}`);
  }
  const { autoIncrement, constraintNames } = blueprint;
  if (listed) await outwaitDropped(sources, table);
  const change = { ...changeOf('create', rule.name), autoIncrement, before: undefined, after: table };
  const fields = listed ? await job.propose(change) : {};

  await job.save({ created: rule.nodes.filter((node) => !existing.includes(node)) });
  const answers: Answer[] = [];
  for (const [shard, node] of rule.nodes.entries()) {
    const sql = blueprint.sqlFor(targetOf(planned, shard));
    if (!existing.includes(node)) answers.push(await job.run(node, sql, blueprint.settings, options));
  }
  if (listed) {
    const { awaitsKey, key, link } = table;
    const found = { awaitsKey, link, algorithm: key?.algorithm ?? rule.algorithm, ...(await ids.firstUse(table)) };
    const longNames = withLongNames(undefined, constraintNames);
    job.add({ records: [{ name: rule.name, from: undefined, fields: { ...rule, ...found, longNames, ...fields } }] });
  }
  await job.save({ stage: 'decided' });
  if (table.awaitsKey) job.context.warn(`${rule.name} takes no rows until it has its shard key ${rule.shardKey}`);
  return combine(answers.slice(0, 1));
}

/** A temporary table's constraints need a suffix too, since the table that it is to replace has their names. */
export function targetOf(table: Table, shard: number): DdlTarget {
  const needsSuffix = table.kind === 'split' || (table.listed && table.name.startsWith('segmint_'));
  return { table, shard, physical: nodeAt(table, shard).table, suffix: needsSuffix ? shard : undefined };
}

/** The names that a record must keep, since a shard's constraint has no room for them. */
export function withLongNames(known: readonly string[] | undefined, names: readonly string[]): string[] | undefined {
  const all = [...new Set([...(known ?? []), ...names.filter((name) => constraintStem(name) !== name)])];
  return all.length > 0 ? all : undefined;
}

/** A table like a physical one, wherever that is. */
export async function blueprintFrom(job: Job, model: DdlTarget, settings: Partial<Settings> = {}): Promise<Blueprint> {
  const { sources, catalog } = job.context;
  const source = sources.get(nodeAt(model.table, model.shard).source);
  const printed = await readDefinition(source, model.physical, { counter: true });
  invariant(printed, 'a model exists');
  const definition = await exactDefinition(source, model.physical, printed);
  return {
    sqlFor: (target) =>
      `CREATE TABLE ${quoteName(target.physical)} ${definitionFor(catalog.layout, definition, model, target)}`,
    constraintNames: [...(model.table.longNames ?? []), ...partsOf(definition).keys.map(({ name }) => name)],
    settings,
  };
}

/** Has each source make an empty one first, and refuses what is not safe. */
async function tryOut(
  job: Job,
  rule: TableRule,
  planned: Table,
  blueprint: Blueprint,
): Promise<{ table: Table; shapes: Set<string> }> {
  const { sources, catalog } = job.context;
  const shapes = new Set<string>();
  let table = planned;
  const firsts = [...groupBy(rule.nodes, ({ source }) => source).values()].map(([node]) => node);
  const trials = await runTrials(job, firsts, blueprint.sqlFor(targetOf(planned, 0)), async (node) => {
    const scratch = await ScratchTable.beside(job, planned, rule.nodes.indexOf(node));
    await job.run(node, blueprint.sqlFor(scratch), blueprint.settings);
    const described = await scratch.describe();
    await scratch.drop();
    return { source: node.source, ...described };
  });
  for (const { source, schema, definition } of trials) {
    const awaitsKey = (isSplit(rule) && !columnOf(schema, rule.shardKey)) || undefined;
    const link = linkOf(schema, catalog.layout.tables.get(rule.parent ?? ''));
    table = buildTable({ ...rule, awaitsKey, link, version: 0 }, schema, sources.first);
    checkAmongOthers(table, catalog.layout, source);
    shapes.add(shapeOf(definition));
  }
  const collations = new Set([...shapes].map((shape) => /^\).*?(CHARSET=\w+( COLLATE=\w+)?)/m.exec(shape)?.[1]));
  if (collations.size > 1) refuse(`${rule.name} on sources with different default collations; name one with COLLATE`);
  return { table, shapes };
}
