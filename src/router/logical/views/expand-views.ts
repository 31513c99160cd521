import { mysqlError } from '../../../mysql/errors.js';
import { quoteName } from '../../../mysql/quote.js';
import type { ColumnSchema } from '../../../mysql/schema.js';
import { type Layout, unlistedTable } from '../../catalog/layout.js';
import type { Table } from '../../catalog/table.js';
import type { View } from '../../catalog/views.js';
import { Analysis } from '../../plan/analysis.js';
import { locksOf, lockSql } from '../../plan/lock.js';
import { writtenRefs } from '../../plan/rewriter.js';
import { refuse } from '../../refuse.js';
import type { Dml, TableRef } from '../../sql/ast.js';
import { parseView } from '../../sql/parse-view.js';
import type { Statement } from '../../sql/parse.js';
import { type Edit, replacing } from '../../sql/splice.js';
import { findAll } from '../../sql/walk.js';
import { cteFinder, edited } from '../edit-statement.js';
import { invalidView } from './describe-view.js';
import { mergeEdits } from './merge-view.js';
import { columnNames, plainViewOf } from './plain-view.js';
import { ownTables, queryOf, viewsIn } from './view-query.js';

/** Two routers could each make one half of a loop. */
const maxViews = 256;

/**
 * Writes out the routers' views. One that only filters and joins is merged into the statement, so that the statement's
 * conditions choose its shards, and it can be written through. Any other becomes a derived table.
 */
export async function expandViews(given: Statement<Dml>, layout: Layout): Promise<Statement<Dml>> {
  let statement = given;
  for (let count = 0; layout.views.size > 0; count++) {
    const [ref, view] = viewsIn(statement.root, layout)[0] ?? [];
    if (!ref || !view) break;
    if (count === maxViews) throw mysqlError('ER_VIEW_RECURSIVE', `${quoteName(view.name)} contains view recursion`);
    statement = edited(statement, await viewEdits(statement, ref, view, layout), layout.firstSource.flavor);
  }
  return statement;
}

async function viewEdits(statement: Statement<Dml>, node: TableRef, view: View, layout: Layout): Promise<Edit[]> {
  const { root } = statement;
  const definition = parseView(view.definition);
  const query = queryOf(definition);
  const meetsCte = cteFinder(root);
  const beneath: Table[] = [];
  for (const { name } of ownTables(query.root, layout)) {
    if (meetsCte({ ...node, name }))
      refuse(`a CTE named ${name.value} beside the view ${view.name}, which uses that table`);
    const table = await tableOrView(name.value, layout);
    if (!table.schema) throw invalidView(view, layout);
    beneath.push(table);
  }
  const tables = new Map<TableRef, Table>();
  for (const each of findAll(root, 'table'))
    tables.set(each, await tableOrView(each.name.value, layout, each.schema?.value));
  const analysis = new Analysis(statement, tables);
  const ref = analysis.refOf(node);
  const isWritten = writtenRefs(root, analysis).includes(ref);
  const plain = plainViewOf(definition, query, beneath);
  const merged = plain && ref && mergeEdits(analysis, ref, plain, isWritten);
  if (merged) return merged;
  if (isWritten && root.kind === 'insert')
    throw mysqlError('ER_NON_INSERTABLE_TABLE', `The target table ${view.name} of the INSERT is not insertable-into`);
  if (isWritten && plain?.isOneTable)
    refuse(`this ${root.kind.toUpperCase()} through the view ${view.name}; write to its table`);
  if (isWritten)
    throw mysqlError(
      'ER_NON_UPDATABLE_TABLE',
      `The target table ${view.name} of the ${root.kind.toUpperCase()} is not updatable`,
    );

  const alias = (node.alias ?? node.name).value;
  // A lock reaches into a view that MySQL merges, but into no derived table.
  const locks = plain ? locksOf(root, node).filter(({ tables }) => tables?.includes(alias) ?? true) : [];
  const lock = lockSql(
    locks.map((each) => ({ ...each, tables: undefined })),
    () => true,
  );
  const outerLocks = findAll(root, 'query').flatMap(({ body, lock }) =>
    lock && body === ref?.owner
      ? replacing(
          lock,
          lockSql(lock.clauses, (name) => name !== alias),
        )
      : [],
  );
  const columns = definition.columns ? ` (${definition.columns.map(quoteName).join()})` : '';
  const qualifiers = findAll(root, 'column').flatMap(({ schema, table }) =>
    schema && table?.value === alias && layout.isOwnSchema(schema.value)
      ? { start: schema.start, end: table.start, text: '' }
      : [],
  );
  return [replacing(node, `(${query.sql}${lock}) AS ${quoteName(alias)}${columns}`), ...qualifiers, ...outerLocks];
}

/** Of a view, only the names of its columns are known, which is enough to tell what a statement's names mean. */
async function tableOrView(name: string, layout: Layout, schema?: string): Promise<Table> {
  const view = layout.isOwnSchema(schema) ? layout.views.get(name) : undefined;
  if (!view) return layout.table(name, schema);
  const definition = parseView(view.definition);
  const columns = columnNames(definition, queryOf(definition).root).map((each) => ({ name: each }) as ColumnSchema);
  return unlistedTable(
    name,
    { columns, indexes: [], primaryKey: [], foreignKeys: [], engine: null },
    layout.firstSource.name,
  );
}
