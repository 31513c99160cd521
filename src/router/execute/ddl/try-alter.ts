import { groupBy } from '../../../group-by.js';
import { Alteration } from '../../../mysql/alteration.js';
import { exactDefinition, readDefinition, shapeOf } from '../../../mysql/definition.js';
import { mysqlError } from '../../../mysql/errors.js';
import { sameName } from '../../../mysql/quote.js';
import { columnOf, type TableSchema } from '../../../mysql/schema.js';
import { checkAmongOthers } from '../../catalog/check-table.js';
import { linkOf } from '../../catalog/family.js';
import { buildTable } from '../../catalog/layout.js';
import { type Node, nodeAt, type Table, type TableRecord } from '../../catalog/table.js';
import { type DdlTarget, definitionFor, shardSql, type TableStatement } from '../../plan/ddl/shard-edits.js';
import { namingShards } from '../naming-shards.js';
import { targetOf } from './create-table.js';
import type { Job } from './job.js';
import { runTrials, ScratchTable } from './scratch-table.js';

/** A shard as it is now. */
export interface Shard extends DdlTarget {
  readonly node: Node;
  readonly definition: string;
}

/** What an ALTER would make of some shards that are alike. */
export interface Trial {
  readonly shards: readonly Shard[];
  readonly alteration: Alteration;
  readonly after: Table;
  /** What the first of the shards would be defined as. */
  readonly definition: string;
  /** How the table's record would change. */
  readonly fields: Partial<TableRecord>;
}

export function noSuchTable(job: Job, name: string): Error {
  return mysqlError('ER_NO_SUCH_TABLE', `Table '${job.context.catalog.layout.database}.${name}' doesn't exist`);
}

/** `physical` is its name while it is held. */
export async function readShard(job: Job, table: Table, shard: number, physical?: string): Promise<Shard> {
  const own = nodeAt(table, shard);
  const node = { source: own.source, table: physical ?? own.table };
  const definition = await job.links
    .reach(node.source)
    .then(() => readDefinition(job.context.sources.get(node.source), node.table))
    .catch((error) => Promise.reject(namingShards(error, [own])));
  if (definition === undefined) throw noSuchTable(job, table.name);
  return { ...targetOf(table, shard), physical: node.table, node, definition };
}

/**
 * Runs an ALTER on an empty copy for each source, and refuses an outcome that is not safe. Shards that have had it
 * already, by hand or from an earlier release, are left out.
 */
export async function tryAlter(job: Job, statement: TableStatement, table: Table): Promise<Trial[]> {
  const shards: Shard[] = [];
  for (const shard of table.nodes.keys()) shards.push(await readShard(job, table, shard));
  const groups = groupBy(shards, ({ node, definition }) => node.source + shapeOf(definition));
  const outcomes: { shape: string; made?: string; trial?: Trial; error?: unknown }[] = await runTrials(
    job,
    [...groups.values()].map((alike) => ({ source: alike[0].node.source, alike })),
    statement.bound.statement.sql + shards.map(({ definition }) => definition).join(),
    async ({ alike }) => ({
      shape: shapeOf(alike[0].definition),
      ...(await tryOn(job, statement, alike).catch((error: unknown) => ({ error }))),
    }),
  );
  const due = outcomes.filter(({ shape }) => !outcomes.some((other) => other.shape !== shape && other.made === shape));
  return (due.length > 0 ? due : outcomes).map(({ trial, error }) => {
    if (!trial) throw error;
    return trial;
  });
}

async function tryOn(
  job: Job,
  statement: TableStatement,
  shards: readonly [Shard, ...Shard[]],
): Promise<{ made: string; trial: Trial }> {
  const [{ table, shard, node }] = shards;
  const { ddl, layout } = statement;
  const scratch = await ScratchTable.beside(job, table, shard);
  await scratch.copyDefinition(shards[0]);
  const before = await scratch.describe();
  await scratch.run(shardSql(statement, scratch, scratch));
  const made = await scratch.describe();
  const exact = await exactDefinition(job.context.sources.get(node.source), scratch.physical, made.definition);
  const definition = definitionFor(layout, exact, scratch, shards[0]);
  await scratch.drop();

  const { sql_mode: mode, foreign_key_checks: checks } = job.links.settings;
  const alteration = new Alteration(before, made, {
    ...ddl,
    strict: mode.includes('STRICT'),
    checksForeignKeys: checks !== '0',
  });
  const fields = fieldsAfter(job, table, statement, made.schema);
  const after = buildTable({ ...table, ...fields }, made.schema, layout.firstSource);
  checkAmongOthers(after, layout, node.source, ddl.renamedColumns);
  const algorithm = after.key ? { algorithm: after.key.algorithm } : {};
  return {
    made: shapeOf(made.definition),
    trial: { shards, alteration, after, definition, fields: { ...fields, ...algorithm } },
  };
}

/** The shard key, the ID and the link to a parent follow their columns to new names, unless another column takes the old one. */
function fieldsAfter(
  job: Job,
  table: Table,
  { ddl, layout }: TableStatement,
  schema: TableSchema,
): Partial<TableRecord> {
  const renamed = (column: string | undefined): string | undefined =>
    columnOf(schema, column) ? undefined : ddl.renamedColumns.find(([from]) => sameName(from, column))?.[1];
  const [idColumn, shardKey = table.shardKey] = [
    table.id?.automatic ? undefined : renamed(table.id?.column),
    renamed(table.shardKey),
  ];
  const fields = { shardKey, ...(table.id && idColumn ? { id: { ...table.id, column: idColumn } } : {}) };
  if (table.kind !== 'split') return fields;
  const column = columnOf(schema, shardKey);
  const [wasNumber, isNumber] = [table.key?.column, column].map((each) => /int|decimal/.test(each?.dataType ?? ''));
  const algorithm =
    wasNumber === isNumber ? table.algorithm : job.context.catalog.file.tables.get(table.name)?.algorithm;
  const former = table.link && { ...table.link, columns: table.link.columns.map((name) => renamed(name) ?? name) };
  const link = linkOf(schema, layout.tables.get(table.parent ?? ''), former);
  return { ...fields, algorithm, link, awaitsKey: column ? undefined : true };
}
