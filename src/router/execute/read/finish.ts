import { invariant } from '../../../errors.js';
import type { Answer, Link, RowOptions } from '../../backend/link.js';
import type { Command } from '../../plan/command.js';
import type { FinishRead, Replanning } from '../../plan/select/read-plan.js';
import type { Execution } from '../execution.js';
import type { Shards } from '../shards.js';
import { type Batch, batches } from './batches.js';
import { heldRows, unguarded } from './byte-budget.js';
import { sourcesOf } from './consistently.js';
import { Gathering } from './gather.js';
import { CannotSend } from './literals.js';
import { planRead } from './plan-read.js';
import { Scratch } from './scratch.js';
import { commandOf } from './send.js';

export async function runFinish(
  plan: FinishRead,
  execution: Execution,
  options: RowOptions | undefined,
): Promise<Answer> {
  const { shards } = execution;
  const [gathering, command] = await beginGathering(plan, execution);
  // Sums are written into the statement, so it is of no use again.
  if (!gathering.copiesAny) return shards.read(command, plan.inputs[0]?.isSums ? { ...options, once: true } : options);
  const { leading } = plan;
  // A prepared statement would keep the tables that are about to be dropped.
  const asked = { ...(leading ? heldRows(execution.limits, options?.format) : options), once: true };
  const planAgain = async ({ bound, next }: Replanning): Promise<Answer> => {
    const { way } = await planRead(execution, bound, next);
    invariant(way.kind === 'finish', 'a join that is planned again still needs a last step');
    return runFinish(way, execution, options);
  };
  let answer;
  try {
    answer = await onScratch(plan, shards, gathering, (link) => shards.readOn<unknown[]>(link, command, asked));
  } catch (error) {
    if (error instanceof CannotSend && plan.unsent) return planAgain(plan.unsent);
    throw error;
  }
  if (!leading || answer[0].length >= leading.wanted || gathering.countOf(plan.inputs[0]) < leading.fetched)
    return answer;
  return planAgain(leading);
}

/** Streams the finishing source's answer. A transaction's own connections are free again before the first row comes. */
export async function* streamFinish(
  plan: FinishRead,
  { shards, limits }: Execution,
  options: RowOptions | undefined,
): AsyncGenerator<Batch<unknown>> {
  let scratch: Scratch | undefined;
  const load = async (): Promise<[Link, Command]> => {
    await scratch?.release();
    scratch = undefined;
    const [gathering, last] = await beginGathering(plan, { shards, limits: { ...limits, ...unguarded } });
    scratch = new Scratch(plan, shards, gathering);
    await gathering.copyTo(scratch);
    return [await scratch.seal(), last];
  };
  try {
    const [link, last] = await shards.inOneSnapshot(load, sourcesOf(plan));
    yield* batches(link, last, options);
  } finally {
    await scratch?.release();
  }
}

/** Reads the small inputs, which settles what the last step is. */
export async function beginGathering(
  plan: FinishRead,
  execution: Pick<Execution, 'shards' | 'limits'>,
): Promise<[Gathering, Command]> {
  const gathering = new Gathering(plan, execution);
  await gathering.readSmall();
  return [gathering, await commandOf(execution.shards, plan.last, (slot) => gathering.textOf(slot))];
}

/** Gives `use` a connection on which the inputs are in temporary tables. */
export async function onScratch<T>(
  plan: FinishRead,
  shards: Shards,
  gathering: Gathering,
  use: (link: Link) => Promise<T>,
): Promise<T> {
  const scratch = new Scratch(plan, shards, gathering);
  try {
    await gathering.copyTo(scratch);
    return await use(await scratch.seal());
  } finally {
    void scratch.release();
  }
}
