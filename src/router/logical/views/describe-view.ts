import { createHash } from 'node:crypto';
import { isMysqlError, mysqlError } from '../../../mysql/errors.js';
import { quoteName, quoteValue, sameName } from '../../../mysql/quote.js';
import type { Layout } from '../../catalog/layout.js';
import type { View } from '../../catalog/views.js';
import { parseView } from '../../sql/parse-view.js';
import { inserting, spliceText } from '../../sql/splice.js';
import { findAll } from '../../sql/walk.js';
import type { Context } from '../context.js';
import { logicalRow, type Question } from '../reports/logical-rows.js';
import { ask, type Report, type Row, sortedBy } from '../reports/report.js';
import { Probe } from './probe.js';
import { ownTables, queryOf } from './view-query.js';

/** Adds to a report about tables its rows for the routers' views. */
export async function withViews(context: Context, question: Question, report: Report): Promise<Report> {
  const { layout } = context.names;
  const { tableColumn, only } = question;
  const sqlFor = (probe: string): string => question.sql(`= ${quoteValue(probe)}`);
  const rows = [...report.rows];
  for (const view of layout.views.values()) {
    if (only && !only.some((name) => sameName(name, view.name))) continue;
    // As in MySQL, a view whose tables are gone is still listed, with no columns.
    const found = await askView(context, view, sqlFor).catch(async (error) => {
      if (!isMysqlError(error, 'ER_VIEW_INVALID')) throw error;
      const empty = await askView(context, { ...view, definition: 'CREATE VIEW segmint_empty AS SELECT 1' }, sqlFor);
      return { rows: empty.rows.filter((row) => !('COLUMN_NAME' in row)) };
    });
    for (const row of found.rows)
      rows.push({ ...row, [tableColumn]: view.name, ...('VIEW_DEFINITION' in row && asDefined(view, layout)) });
  }
  return { ...report, rows: sortedBy(rows, tableColumn) };
}

/** Asks about a view by its probe. The answer is kept for as long as the view and its tables stay as they are. */
export async function askView(context: Context, view: View, sqlFor: (probe: string) => string): Promise<Report> {
  const { sources, names, viewReports } = context;
  const key = createHash('sha256')
    .update(JSON.stringify([sqlFor(''), await dependencies(view, names.layout)]))
    .digest('hex');
  const known = viewReports.get(key);
  if (known) return known;
  const { columns, rows } = await Probe.use(context, parseView(view.definition), (probe) =>
    ask(sources.first, sqlFor(probe)),
  ).catch((error) => {
    const isBroken = isMysqlError(
      error,
      'ER_NO_SUCH_TABLE',
      'ER_BAD_FIELD_ERROR',
      'ER_SP_DOES_NOT_EXIST',
      'ER_VIEW_RECURSIVE',
    );
    throw isBroken ? invalidView(view, names.layout) : error;
  });
  const report = { columns, rows: rows.map((row) => logicalRow(row, names, sources.first)) };
  viewReports.set(key, report);
  return report;
}

export function invalidView({ name }: View, { database }: Layout): Error {
  return mysqlError(
    'ER_VIEW_INVALID',
    `View '${database}.${name}' references invalid table(s) or column(s) or function(s) or definer/invoker of view lack rights to use them`,
  );
}

async function dependencies(view: View, layout: Layout): Promise<unknown[]> {
  const views = new Set([view]);
  const found: unknown[] = [];
  for (const { definition } of views) {
    found.push(definition);
    for (const { name } of ownTables(queryOf(parseView(definition)).root, layout)) {
      const inner = layout.views.get(name.value);
      if (inner) views.add(inner);
      else found.push((await layout.table(name.value)).schema);
    }
  }
  return found;
}

/** `information_schema` prints a view's query with the database before each table. */
function asDefined({ definition, collation }: View, layout: Layout): Row {
  const view = parseView(definition);
  const { root, sql } = queryOf(view);
  const tables = ownTables(root, layout).filter(({ schema }) => !schema);
  const columns = findAll(root, 'column').flatMap(({ schema, table }) =>
    table && !schema && tables.some(({ name, alias }) => !alias && name.value === table.value) ? table : [],
  );
  const edits = [...tables.map(({ name }) => name), ...columns].map(({ start }) =>
    inserting(start, `${quoteName(layout.database)}.`),
  );
  return {
    // That column is utf8mb3.
    VIEW_DEFINITION: spliceText(sql, edits).replace(/[^\0-\uffff]/gu, '?'),
    DEFINER: `${view.definer?.user}@${view.definer?.host}`,
    COLLATION_CONNECTION: collation,
  };
}
