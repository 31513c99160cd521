import { invariant, SegmintError } from '../../../errors.js';
import { quoteName, sameName } from '../../../mysql/quote.js';
import { columnOf } from '../../../mysql/schema.js';
import type { Layout } from '../../catalog/layout.js';
import { type Alteration, isDefined, type Table, type TableRule } from '../../catalog/table.js';
import type { TableStatement } from '../../plan/ddl/shard-edits.js';
import { refuse } from '../../refuse.js';
import { Bound } from '../../sql/bound.js';
import { parseDdl } from '../../sql/parse-ddl.js';
import { parse } from '../../sql/parse.js';
import { restrictionsOf } from './check-alteration.js';
import type { DdlContext } from './hooks.js';
import { DdlLinks } from './links.js';
import { runJob } from './run-job.js';
import { type Trial, tryAlter } from './try-alter.js';

/** What an ALTER would make of a table, for a reshard to copy the rows into. Only an empty copy is changed. */
export async function rehearseAlter(
  context: DdlContext,
  name: string,
  clauses: string,
): Promise<TableRule & { altered: Alteration }> {
  const layout = await context.catalog.refresh({ thorough: true });
  const table = await layout.table(name);
  if (!isDefined(table)) throw new SegmintError('SEGMINT_NOT_FOUND', `The table ${name} does not exist`);
  const statement = statementOf(layout, name, clauses);
  const links = await DdlLinks.lock(context.sources, [name]);
  if (!links) throw new SegmintError('SEGMINT_CONFLICT', `Other DDL is running on ${name}. Wait for it to end`);
  const trials = runJob(context, links, [name], (job) => tryAlter(job, statement, table));
  const [trial] = await trials.finally(() => links.close());
  invariant(trial?.after.schema, 'a trial shows a definition');
  if (trial.shards[0]?.shard !== 0) refuse(`an online ALTER of ${name}, whose shards differ`);
  const { after, alteration, definition } = trial;
  for (const { construct } of restrictionsOf(table, after, alteration)) refuse(construct);
  checkChildren(layout, table, trial);

  const heirOf = (old: string): string =>
    trial.after.schema?.columns.find((column) => alteration.formerly(column.name)?.name === old)?.name ?? '';
  const renamed = table.schema.columns.map(({ name }) => [name, heirOf(name)]).filter(([old, now]) => old !== now);
  const altered = { definition, schema: trial.after.schema, renamed: Object.fromEntries(renamed), atMs: Date.now() };
  return { ...after, altered };
}

function statementOf(layout: Layout, name: string, clauses: string): TableStatement {
  const bound: Bound = Bound.of(parse(`ALTER TABLE ${quoteName(name)} ${clauses}`));
  const ddl = bound.is('admin') ? parseDdl(bound.statement) : undefined;
  if (!bound.is('admin') || !ddl?.clauses.length || /^\s*ALTER\s+TABLE\b/i.test(clauses))
    throw new SegmintError(
      'SEGMINT_INVALID_ARGUMENT',
      'Give what follows the name in ALTER TABLE, such as "MODIFY n BIGINT"',
    );
  const other =
    ddl.obstacle ??
    (ddl.newNames.length > 0 ? 'RENAME' : undefined) ??
    (ddl.partitionVerb && `${ddl.partitionVerb} PARTITION`) ??
    (ddl.autoIncrement && 'AUTO_INCREMENT = n');
  if (other) refuse(`${other} in an online ALTER; run it as an ordinary ALTER`);
  return { bound, ddl, layout };
}

/** A foreign key needs its columns to be of one type on both sides, and a child's are copied as they are. */
function checkChildren({ tables }: Layout, { name, nodes }: Table, { after, alteration }: Trial): void {
  const isKept = (column: string): boolean => {
    const [old, now] = [alteration.formerly(column), columnOf(after.schema, column)];
    return sameName(column, old?.name) && old?.dataType === now?.dataType && old?.collation === now?.collation;
  };
  for (const child of tables.values()) {
    const changed = child.schema?.foreignKeys
      .filter(({ parent }) => nodes.some(({ table }) => table === parent))
      .flatMap(({ parentColumns }) => parentColumns)
      .find((column) => !isKept(column));
    if (changed)
      refuse(`an online ALTER of ${name}.${changed}, to which ${child.name} refers; drop that foreign key first`);
  }
}
