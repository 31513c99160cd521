import { type ParameterType, parameterTypeOf } from '../../mysql/parameter-type.js';
import { columnOf, type ColumnSchema } from '../../mysql/schema.js';
import type { Prepared } from '../plan/prepared.js';
import type { Routes } from '../plan/routes.js';
import { planTrial } from '../plan/trial.js';
import type { Dml, Expr } from '../sql/ast.js';
import type { Bound } from '../sql/bound.js';
import { unwrap } from '../sql/walk.js';
import { type Describer, isMistake } from './describer.js';

/**
 * Asks how the server takes a statement's parameters, by preparing it over one shard of each table.
 * In `n + ?`, MySQL adds an integer to an integer column exactly, where a DOUBLE would round the sum.
 */
export function readParameterTypes(
  server: Describer,
  bound: Bound<Dml>,
  prepared: Prepared,
  routes: Routes,
): Promise<ParameterType[]> {
  const { source, edits } = planTrial(bound, prepared, routes);
  const { sql } = bound.sendable(bound.statement.root, edits);
  return server.describe({ source, nodes: [], sql }).then(
    ({ parameters }) => parameters.map(parameterTypeOf),
    (error) => (isMistake(error) ? [] : Promise.reject(error)),
  );
}

/** The columns that parameters are the whole values of, by the parameters' numbers. */
export function storedParameters({ statement: { root }, analysis }: Prepared): Map<number, ColumnSchema> {
  const found = new Map<number, ColumnSchema>();
  const note = (value: Expr, column: ColumnSchema | undefined): void => {
    const inner = unwrap(value);
    if (inner.kind === 'param' && column) found.set(inner.index, column);
  };
  if (root.kind === 'update')
    for (const { column, value } of root.assignments) note(value, analysis.resolve(column)?.column);
  if (root.kind !== 'insert') return found;
  const schema = analysis.refOf(root.table)?.table.schema;
  const given =
    root.columns?.map(({ name }) => columnOf(schema, name)) ?? schema?.columns.filter(({ invisible }) => !invisible);
  for (const { values } of root.rows) values.forEach((value, at) => note(value, given?.[at]));
  if (root.query?.body.kind === 'select') root.query.body.items.forEach(({ expr }, at) => note(expr, given?.[at]));
  for (const { column, value } of root.onDuplicate) note(value, columnOf(schema, column.name));
  return found;
}
