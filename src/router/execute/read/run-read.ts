import type { Answer, RowOptions } from '../../backend/link.js';
import type { Explanation } from '../../plan/explanation.js';
import type { ReadPlan } from '../../plan/select/read-plan.js';
import { type Page, page, type PageOptions } from '../../read/page.js';
import { streamBatches } from '../../read/stream.js';
import { Call } from '../call.js';
import type { Execution } from '../execution.js';

export function runRead(plan: ReadPlan, execution: Execution, options: RowOptions | undefined): Promise<Answer> {
  return plan.legacy.run(new Call(execution, plan.bound, options));
}

export function explainRead(plan: ReadPlan, execution: Execution): Promise<Explanation> {
  return plan.legacy.explain(new Call(execution, plan.bound, undefined));
}

/** A SELECT's rows, a batch at a time. */
export function streamRead(
  plan: ReadPlan,
  execution: Execution,
  options: RowOptions | undefined,
): AsyncGenerator<unknown[]> {
  return streamBatches(new Call(execution, plan.bound, options), plan.prepared);
}

export function readPage(
  plan: ReadPlan,
  execution: Execution,
  options: RowOptions | undefined,
  wanted: PageOptions,
): Promise<Page<unknown>> {
  return page(new Call(execution, plan.bound, options), plan.prepared, wanted);
}
