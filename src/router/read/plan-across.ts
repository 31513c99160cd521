import type { Answer } from '../backend/link.js';
import type { Call, LegacyPlan } from '../execute/call.js';
import { explained } from '../plan/explanation.js';
import type { Prepared } from '../plan/prepared.js';
import type { Routes } from '../plan/routes.js';
import type { Query } from '../sql/ast.js';
import { Finish } from './run/finish.js';
import { mergeCommands, planMerge, runMerge } from './run/merge.js';
import { shipCommands } from './run/shipment.js';
import { Splitter } from './split/splitter.js';

const splitters = new WeakMap<Prepared, Splitter>();

export function splitterOf(prepared: Prepared<Query>): Splitter {
  if (!splitters.has(prepared)) splitters.set(prepared, new Splitter(prepared));
  return splitters.get(prepared)!;
}

/** The cheapest exact way to run one call of a SELECT whose rows are on several shards. With `rowsPerKey`, it may
 * leave out all but that many rows for each value of a list of keys. */
export async function planAcross(
  call: Call,
  prepared: Prepared<Query>,
  routes: Routes,
  rowsPerKey?: number,
): Promise<LegacyPlan> {
  const splitter = splitterOf(prepared);
  const split = await splitter.split(call, routes, rowsPerKey);
  const finish = new Finish(call, splitter, split);
  const named = (result: Answer): Answer => (split.top?.nameTables(result[1]), result);
  const merge = finish.shipped.length > 0 ? planMerge(call, splitter, split) : undefined;
  if (merge)
    return {
      run: () => runMerge(call, merge).then(named),
      explain: async () => explained('merge', mergeCommands(call, merge)),
    };
  const name =
    finish.shipped.length === 0 ? 'one source' : split.top && split.relations.length === 1 ? 'combine' : 'gather';
  return {
    run: () => finish.run().then(named),
    explain: async () =>
      explained(name, [
        ...finish.shipped.flatMap((relation) => shipCommands(relation, call.execution.limits.maxGatheredRows)),
        finish.command(),
      ]),
  };
}
