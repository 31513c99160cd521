import type { ParameterType } from '../../mysql/parameter-type.js';
import type { Command } from '../plan/command.js';
import type { Prepared } from '../plan/prepared.js';
import type { Routes } from '../plan/routes.js';
import { planTrial } from '../plan/trial.js';
import type { Dml } from '../sql/ast.js';
import type { Bound } from '../sql/bound.js';
import { type ComputedParameters, computedParameters } from '../sql/parameters-as-text.js';

export type AskParameterTypes = (command: Command) => Promise<ParameterType[]>;

/**
 * Asks how the server takes the parameters that a statement computes with, by preparing it over one shard of each table.
 * In `n + ?`, MySQL adds an integer to an integer column exactly, where a DOUBLE would round the sum.
 */
export async function readParameterTypes(
  ask: AskParameterTypes,
  bound: Bound<Dml>,
  prepared: Prepared,
  routes: Routes,
): Promise<ComputedParameters> {
  const computed = computedParameters(bound.statement.root);
  if (computed.length === 0) return new Map();
  const { source, edits } = planTrial(bound, prepared, routes);
  const { sql } = bound.sendable(bound.statement.root, edits);
  const types = await ask({ source, nodes: [], sql });
  return new Map(computed.map((index) => [index, types[index] ?? 'as sent']));
}
