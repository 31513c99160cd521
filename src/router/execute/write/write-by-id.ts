import type { Answer } from '../../backend/link.js';
import type { ByKeyStep, FindByIdStep, SendStep } from '../../plan/write/write-plan.js';
import type { WriteHeader } from '../header.js';
import type { Shards } from '../shards.js';
import { lookAgain, lookUp } from './look-up-ids.js';
import { unlessRefused } from './send-writes.js';

export async function writeById(
  step: FindByIdStep,
  shards: Shards,
  run: (next: SendStep | ByKeyStep) => Promise<Answer>,
): Promise<Answer> {
  const found = await findShards(step, shards);
  const next = stepFor(step, found);
  if (found.length === 0 || next === step.otherwise) return run(next);
  const write = async (): Promise<Answer> => {
    const answer = await run(next);
    const [outcome] = answer;
    const count = Array.isArray(outcome) ? outcome.length : (outcome as WriteHeader).affectedRows;
    if (count >= step.idCount || (await lookAgain(step, shards)).every((shard) => found.includes(Number(shard))))
      return answer;
    // A row has moved since the lookup.
    if (count > 0) throw new RowMoved();
    return run(unlessRefused(step.otherwise));
  };
  if (step.idCount === 1) return write();
  if (shards.transaction?.isInStatement) return run(unlessRefused(step.otherwise));
  return shards
    .atomically(write)
    .catch((error) => (error instanceof RowMoved ? run(unlessRefused(step.otherwise)) : Promise.reject(error)));
}

/** Undoes a write that has met only some of its rows. */
class RowMoved extends Error {}

export async function findShards(step: FindByIdStep, shards: Shards): Promise<number[]> {
  return (await lookUp(step, shards)).map(Number);
}

export function stepFor(step: FindByIdStep, found: readonly number[]): SendStep | ByKeyStep {
  if (found.length === 0) return step.nowhere ?? unlessRefused(step.otherwise);
  const writes = step.found.writes.filter(({ changes }) => changes.some(({ shard }) => found.includes(shard)));
  const serves = writes.length === found.length && (found.length === 1 || !step.oneShardOnly);
  return serves ? { ...step.found, writes } : unlessRefused(step.otherwise);
}
