import { invariant } from '../../../errors.js';
import { readChildKeys } from '../../../mysql/child-keys.js';
import { quoteName, quoteValue } from '../../../mysql/quote.js';
import type { Answer } from '../../backend/link.js';
import type { Layout } from '../../catalog/layout.js';
import { isDefined, nodeAt, type Table, type TableRule } from '../../catalog/table.js';
import { shardSql, type TableStatement } from '../../plan/ddl/shard-edits.js';
import { refuse } from '../../refuse.js';
import { Bound } from '../../sql/bound.js';
import { inserting, replacing } from '../../sql/splice.js';
import { Executor } from '../executor.js';
import type { WriteHeader } from '../header.js';
import { Shards } from '../shards.js';
import { type Blueprint, blueprintFrom, createTable, targetOf } from './create-table.js';
import { hold } from './hold.js';
import type { DdlContext } from './hooks.js';
import type { Job } from './job.js';
import { holdForMoves, type Move } from './rename-tables.js';
import { runJob } from './run-job.js';
import { copying, ScratchTable, scratchPrefix } from './scratch-table.js';

const rowsAtOnce = 5000;

/** CREATE TABLE ... SELECT. The table is filled under another name, so nobody sees it before it is whole. */
export async function createFromQuery(job: Job, statement: TableStatement, planned: Table): Promise<Answer> {
  const { bound, ddl } = statement;
  invariant(ddl.query, 'the statement has a query');
  const query = bound.text(ddl.query);
  const empty = await withoutRows(job.context, job.context.catalog.layout, query, nodeAt(planned, 0).source);
  const result = await ScratchTable.beside(job, planned, 0);
  await result.run(`CREATE TABLE ${quoteName(result.physical)} AS ${empty}`);
  const model = await ScratchTable.beside(job, planned, 0);
  await model.run(`${shardSql(statement, model)} AS ${empty}`);

  const constraintNames = ddl.constraints.map(({ value }) => value);
  const blueprint = { ...(await blueprintFrom(job, model)), constraintNames };
  const table = await createTemporary(job, planned.name, blueprint);
  const columns = (await result.describe()).schema.columns.filter(({ invisible }) => !invisible);
  const verb = { IGNORE: 'INSERT IGNORE', REPLACE: 'REPLACE' }[ddl.query.onDuplicate ?? ''] ?? 'INSERT';
  const answer = await insert(job.context, `${verb} INTO ${quoteName(table.name)} (${listOf(columns)}) ${query}`);
  await holdForMoves(job, [{ table, name: planned.name }]);
  await job.save({ stage: 'decided' });
  return answer;
}

/** An unlisted table that takes a listed name takes its layout too. Gives the copy that is to get the name. */
export async function copyToLayout(job: Job, { table, name }: Move): Promise<Move> {
  const { first } = job.context.sources;
  invariant(isDefined(table), 'a table that is renamed exists');
  await checkCopyable(job, table, name);
  const copy = await createTemporary(job, name, await blueprintFrom(job, targetOf(table, 0), copying));
  const [held] = await hold(job, [{ table }]);
  invariant(held, 'a table has a node');
  job.add({ dropped: [{ source: held.source, table: held.heldAs }] });

  const from = quoteName(held.heldAs);
  const id = copy.id && `SELECT 1 FROM ${from} WHERE COALESCE(${quoteName(copy.id.column)}, '0') = '0' LIMIT 1`;
  if (id && (await first.control<unknown[]>(id)).length > 0)
    refuse(`renaming ${table.name} to ${name}, where a row whose ID is 0 or NULL would get another`);
  const { columns, primaryKey } = table.schema;
  const names = listOf(columns.filter(({ generated }) => !generated));
  const order = primaryKey.length > 0 ? `ORDER BY ${listOf(primaryKey)}` : '';
  for (let offset = 0; ; offset += rowsAtOnce) {
    const rows = `SELECT ${names} FROM ${from} ${order} LIMIT ${offset}, ${rowsAtOnce}`;
    const [outcome] = await insert(job.context, `INSERT INTO ${quoteName(copy.name)} (${names}) ${rows}`);
    if ((outcome as WriteHeader).affectedRows < rowsAtOnce) return { table: copy, name };
  }
}

async function checkCopyable(job: Job, { name, schema }: Table, newName: string): Promise<void> {
  const { first } = job.context.sources;
  const triggers = await first.control<unknown[]>(`SELECT 1 FROM information_schema.triggers
    WHERE event_object_schema = DATABASE() AND event_object_table = ${quoteValue(name)}`);
  const child = (await readChildKeys(first, [name])).find((key) => key.child !== name)?.child;
  const reason = !schema?.engine ? 'it is a view' : child ? `${child} refers to it` : triggers[0] && 'it has triggers';
  if (reason) refuse(`renaming ${name} to the listed name ${newName}, since ${reason}`);
}

/** Makes an empty table with the layout that `name` is to have. The job drops it, unless it is renamed. */
async function createTemporary(job: Job, name: string, blueprint: Blueprint): Promise<Table> {
  const { context, links, names } = job;
  const { catalog, sources } = context;
  const listed = catalog.file.tables.get(name);
  const temporary = `${scratchPrefix(job).replace('probe', listed ? 'new' : 'probe')}${job.aliases.size}`;
  const nodes = (listed?.nodes ?? [{ source: sources.first.name }]).map(({ source }, shard) => ({
    source,
    table: listed ? `${temporary}_${shard}` : temporary,
  }));
  const rule: TableRule = { broadcast: false, acceptUnique: [], ...listed, name: temporary, nodes };
  job.aliases.set(temporary, name);
  job.add({ temporary: [temporary], scratchSources: [sources.first.name] });
  await job.save({});
  await runJob(context, links, names, (inner) => createTable(inner, rule, blueprint, { listed: listed !== undefined }));
  return catalog.layout.table(temporary);
}

/** The query as one source can run it, to learn the types of its columns. */
export async function withoutRows(
  { binder, planners }: Pick<DdlContext, 'binder' | 'planners'>,
  layout: Layout,
  sql: string,
  source: string,
): Promise<string> {
  const bound = Bound.of(binder.statements.parse(sql));
  if (!bound.is('query')) return refuse('CREATE TABLE from anything but a SELECT');
  const { prepared } = await planners.plannerOf(bound.statement, layout);
  const places = prepared.analysis.refs.map((ref) => {
    const node = ref.table.nodes.find((each) => each.source === source);
    return [ref, node ?? refuse(`CREATE TABLE ... SELECT from ${ref.table.name}, which is not on ${source}`)] as const;
  });
  const { root } = bound.statement;
  const none = root.limit ? replacing(root.limit, 'LIMIT 0') : inserting(root.lock?.start ?? root.end, ' LIMIT 0 ');
  const edits = prepared.rewriter.edits(bound, new Map(places.map(([ref, { table }]) => [ref, { source, table }])));
  return bound.text(root, [...edits, none]);
}

async function insert(context: DdlContext, sql: string): Promise<Answer> {
  const bound = Bound.of(context.binder.statements.parse(sql));
  invariant(bound.isDml(), 'it is a write');
  const shards = new Shards(context, context.fencing, bound, {
    transaction: undefined,
    lastInsertId: undefined,
    onPool: true,
  });
  const executor = new Executor(context, shards, shards.layout);
  return executor.run(await executor.plan(bound));
}

function listOf(columns: readonly { name: string }[]): string {
  return columns.map(({ name }) => quoteName(name)).join(', ');
}
