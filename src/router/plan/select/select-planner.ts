import { planSelect } from '../../read/plan-select.js';
import type { Query } from '../../sql/ast.js';
import type { Bound } from '../../sql/bound.js';
import type { Prepared } from '../prepared.js';
import type { Routes } from '../routes.js';
import type { ReadOptions, ReadPlan } from './read-plan.js';

export function selectPlanner(
  prepared: Prepared<Query>,
): (bound: Bound, routes: Routes, options: ReadOptions) => ReadPlan {
  const legacy = planSelect(prepared);
  return (bound) => ({ kind: 'read', prepared, bound, legacy });
}
