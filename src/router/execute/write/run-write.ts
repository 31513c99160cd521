import type { Answer, RowOptions } from '../../backend/link.js';
import type { Explanation } from '../../plan/explanation.js';
import type { WritePlan } from '../../plan/write/write-plan.js';
import { Call } from '../call.js';
import type { Execution } from '../execution.js';

export function runWrite(plan: WritePlan, execution: Execution, options: RowOptions | undefined): Promise<Answer> {
  return plan.legacy.run(new Call(execution, plan.bound, options));
}

export function explainWrite(plan: WritePlan, execution: Execution): Promise<Explanation> {
  return plan.legacy.explain(new Call(execution, plan.bound, undefined));
}
