import type { RowOptions } from '../../backend/link.js';
import type { LookupPlan } from '../../plan/lookups.js';
import { hasUnknownCalls } from '../../sql/portable.js';
import type { Execution } from '../execution.js';
import type { Batch } from '../read/batches.js';
import { ByteBudget, TooMuchToHold } from '../read/byte-budget.js';
import { planRead } from '../read/plan-read.js';
import { streamRead } from '../read/stream.js';
import { everywhere, runLookup } from './run-lookup.js';

const maxHeldBytes = 4 * 2 ** 20;

/** Most reads by key are short, and are read whole from the shards that hold them. A long one streams from every shard. */
export async function* streamLookup(
  plan: LookupPlan,
  execution: Execution,
  format: RowOptions['format'],
): AsyncGenerator<Batch<unknown>> {
  const { bound, options, lookups } = plan;
  const { limits } = execution;
  // A stored function may write, and so must not run twice.
  if (!hasUnknownCalls(bound.statement.root) && lookups.every(({ lock }) => !lock)) {
    const budget = new ByteBudget(maxHeldBytes, limits.onGathered);
    execution.limits = { ...limits, maxHeldBytes: Math.min(limits.maxHeldBytes, maxHeldBytes) };
    const whole = { ...plan, options: { ...options, use: undefined } };
    const answer = await runLookup(whole, execution, { ...budget.options, format }).catch((error) =>
      error instanceof TooMuchToHold ? undefined : Promise.reject(error),
    );
    execution.limits = limits;
    if (answer && !budget.exceeded) return yield { rows: answer[0] as unknown[], fields: answer[1] };
  }
  execution.foundShards = everywhere;
  yield* streamRead(await planRead(execution, bound, options), execution, { format });
}
