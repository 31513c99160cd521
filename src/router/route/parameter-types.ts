import type { ParameterType } from '../../mysql/parameter-type.js';
import type { Command } from '../plan/command.js';
import type { Prepared } from '../plan/prepared.js';
import type { Routes } from '../plan/routes.js';
import { planTrial } from '../plan/trial.js';
import type { Dml } from '../sql/ast.js';
import type { Bound } from '../sql/bound.js';

export type AskParameterTypes = (command: Command) => Promise<ParameterType[]>;

/**
 * Asks how the server takes a statement's parameters, by preparing it over one shard of each table.
 * In `n + ?`, MySQL adds an integer to an integer column exactly, where a DOUBLE would round the sum.
 */
export function readParameterTypes(
  ask: AskParameterTypes,
  bound: Bound<Dml>,
  prepared: Prepared,
  routes: Routes,
): Promise<ParameterType[]> {
  const { source, edits } = planTrial(bound, prepared, routes);
  const { sql } = bound.sendable(bound.statement.root, edits);
  return ask({ source, nodes: [], sql });
}
