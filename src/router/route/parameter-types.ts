import { type ParameterType, parameterTypeOf } from '../../mysql/parameter-type.js';
import type { Prepared } from '../plan/prepared.js';
import type { Routes } from '../plan/routes.js';
import { planTrial } from '../plan/trial.js';
import type { Dml } from '../sql/ast.js';
import type { Bound } from '../sql/bound.js';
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
