import { invariant } from '../../../errors.js';
import { isReadPlan } from '../../plan/plan.js';
import type { ReadOptions, ReadPlan } from '../../plan/select/read-plan.js';
import type { Dml } from '../../sql/ast.js';
import type { Bound } from '../../sql/bound.js';
import type { Execution } from '../execution.js';

export async function planRead(
  execution: Execution,
  select: string | Bound<Dml>,
  options: ReadOptions,
): Promise<ReadPlan> {
  const plan = await execution.plan(select, options);
  invariant(isReadPlan(plan), 'a SELECT has the plan of a read');
  return plan;
}
