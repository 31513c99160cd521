import { bundles } from '../../bundles.js';
import { invariant } from '../../errors.js';
import { cellsOf } from '../../mysql/protocol/rows.js';
import { quoteName, quoteValue, sameName } from '../../mysql/quote.js';
import { identityOf, identitySql, matching } from '../../mysql/row-identity.js';
import { checkOptionFailed } from '../../mysql/write-checks.js';
import type { Answer } from '../backend/link.js';
import { rowEffect } from '../catalog/row-effect.js';
import { type DefinedTable, isDefined } from '../catalog/table.js';
import type { WriteHeader } from '../execute/header.js';
import { refuse } from '../refuse.js';
import type { Change, Dml, Insert, TableRef } from '../sql/ast.js';
import type { Bound } from '../sql/bound.js';
import { constantOf } from '../sql/constant-of.js';
import { findAll } from '../sql/walk.js';
import { ask, type Context } from './context.js';

const rowsPerCondition = 1000;

/** A condition that finds so many of the written rows. */
type Written = readonly [where: string, count: number];

/**
 * Runs an INSERT or UPDATE through a view WITH CHECK OPTION, and undoes it unless the view then shows every row that it
 * wrote. `bound` already names the tables beneath the view.
 */
export async function withCheckOption(
  view: string,
  bound: Bound<Dml>,
  context: Context,
  write: () => Promise<Answer | undefined>,
): Promise<Answer | undefined> {
  const { binder, logical, catalog } = context.view;
  const { root } = bound.statement;
  const shown = await logical.resolve(binder.bind({ sql: `SELECT 1 FROM ${quoteName(view)}` }));
  invariant(root.kind !== 'query' && shown.is('query'), 'a write is checked by a read');
  const { body } = shown.statement.root;
  invariant(body.kind === 'select', 'a view that takes writes is merged');
  const target = findAll(root.kind === 'insert' ? root.table : root.from, 'table');
  const tables = await Promise.all(target.map(({ name }) => catalog.layout.table(name.value)));
  const assigned = new Map(
    root.kind === 'insert' ? [] : root.assignments.map(({ column }) => [column.name, undefined]),
  );
  const changes = ({ name }: { name: string }): boolean =>
    tables.some((table) => rowEffect(table, false, assigned).columns.has(name.toLowerCase()));
  if (root.kind !== 'insert' && !findAll(body, 'column').some(changes)) return write();

  const cannot = (what: string): never => refuse(`${what} through the view ${view}, which has WITH CHECK OPTION`);
  const [ref, table] = [target[0], tables[0]];
  if (!ref || !table || !isDefined(table) || target.length > 1 || body.from?.kind !== 'table')
    return cannot('changing what a join tests');
  if (root.ignore || (root.kind === 'insert' && root.onDuplicate.length > 0)) cannot('IGNORE or an upsert');
  if (root.kind !== 'insert' && identityOf(table.schema).columns.some(changes)) cannot('changing the primary key');

  const from = shown.text(body.from);
  const filter = body.where ? shown.text(body.where) : 'TRUE';
  // The transaction's snapshot may be older than a row that an UPDATE has left as it was.
  const lock = root.kind === 'insert' ? '' : 'FOR UPDATE';
  const countOf = async (where: string): Promise<number> =>
    ((await ask(`SELECT 1 FROM ${from} WHERE ${where} ${lock}`, context))[0] as unknown[]).length;
  return context.state.transactions.asOneStatement(async () => {
    const matched = root.kind !== 'insert' && (await rowsToUpdate(bound, root, ref, table, view, context));
    const answer = await write();
    const written = matched || (root.kind === 'insert' && rowsInserted(bound, root, table, answer));
    for (const [where, count] of written || cannot('rows whose primary key is computed')) {
      if ((await countOf(`(${where}) AND (${filter})`)) >= count) continue;
      if ((await countOf(where)) < count) cannot('rows whose primary key is converted');
      throw checkOptionFailed(catalog.layout.firstSource.flavor, catalog.layout.database, view);
    }
    return answer;
  });
}

/** Those that a LIMIT spares stay in the view, and do no harm. */
async function rowsToUpdate(
  bound: Bound<Dml>,
  { where }: Change,
  ref: TableRef,
  { schema }: DefinedTable,
  view: string,
  context: Context,
): Promise<Written[]> {
  const identity = identityOf(schema);
  const items = identitySql(identity, quoteName((ref.alias ?? ref.name).value)).map(([sql]) => sql);
  const sql = `SELECT ${items} FROM ${bound.text(ref)} WHERE ${where ? bound.text(where) : 'TRUE'} FOR UPDATE`;
  const rows = ((await ask(sql, context))[0] as Buffer[]).map((row) => cellsOf(row) as Buffer[]);
  return bundles(rows, () => 1, rowsPerCondition).map((some) => [
    matching(identity, quoteName(view), some),
    some.length,
  ]);
}

/** By their IDs, or else by the constants in their primary key. */
function rowsInserted(
  bound: Bound<Dml>,
  { columns, rows, query }: Insert,
  { schema, id }: DefinedTable,
  answer: Answer | undefined,
): Written[] | undefined {
  const { insertIds = [], affectedRows } = (answer?.[0] ?? {}) as Partial<WriteHeader>;
  const idColumn = id?.column ?? schema.columns.find(({ autoIncrement }) => autoIncrement)?.name;
  const identity = identityOf(schema);
  const testsOf = ({ values }: Insert['rows'][number]): (string | undefined)[] =>
    identity.columns.map(({ name }) => {
      const expr = values[columns?.findIndex((column) => sameName(column.name, name)) ?? -1];
      return expr && constantOf(expr, bound.values) !== undefined
        ? `${quoteName(name)} = ${bound.text(expr)}`
        : undefined;
    });
  const tests =
    idColumn && insertIds.length === (query ? affectedRows : rows.length)
      ? insertIds.map((each) => [`${quoteName(idColumn)} = ${quoteValue(each)}`])
      : identity.unique && !query && rows.map(testsOf);
  if (!tests || tests.flat().includes(undefined)) return undefined;
  const conditions = new Set(tests.map((each) => each.join(' AND ')));
  return bundles(conditions, () => 1, rowsPerCondition).map((some) => [some.join(' OR '), some.length]);
}
