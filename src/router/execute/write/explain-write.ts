import { explained, type ExplainedStep, type Explanation } from '../../plan/explanation.js';
import { describeWrite, nameOf, selectionsIn, spreadName } from '../../plan/write/describe-write.js';
import type { WritePlan, WriteStep } from '../../plan/write/write-plan.js';
import type { Execution } from '../execution.js';
import { completeRows } from './complete-rows.js';
import { insertWrites } from './insert-writes.js';
import type { IdSource } from './new-ids.js';
import { movingStep } from './send-writes.js';
import { findShards, stepFor } from './write-by-id.js';

const exampleIds: IdSource = {
  admit: async () => {},
  draw: async (count) => Array.from({ length: count }, (_, index) => BigInt(index + 1)),
};

/** Like `describeWrite`, with the shards that only the sources can tell. It changes nothing, and draws no ID. */
export function explainWrite({ step }: WritePlan, execution: Execution): Promise<Explanation> {
  return explainStep(step, execution);
}

async function explainStep(step: WriteStep, execution: Execution): Promise<Explanation> {
  if (step.kind === 'find by ID') {
    const next = stepFor(step, await findShards(step, execution.shards));
    const rest = await explainStep(next, execution);
    const { plan, steps } = explained(`find by ID, then ${rest.plan}`, step.lookups);
    return next.kind === 'send' ? { plan, steps: [...steps, ...rest.steps] } : rest;
  }
  const moving = step.kind === 'send' && (await movingStep(step));
  if (moving) return explainStep(moving, execution);
  if (step.kind === 'send' || step.kind === 'insert unsplit') return describeWrite({ kind: 'write', step });

  const steps: ExplainedStep[] = [];
  for (const { sql, plainSql } of selectionsIn(step))
    steps.push(...(await execution.explain(await execution.plan(plainSql ?? sql))).steps);
  if (step.kind === 'by key' || steps.length > 0) return { plan: nameOf(step), steps };
  const batch = await completeRows(step, execution, exampleIds);
  const writes = insertWrites(step, batch, batch.rows);
  const name = spreadName(writes);
  return explained(batch.rows.some(({ generated }) => generated) ? `${name}, with example IDs` : name, writes);
}
