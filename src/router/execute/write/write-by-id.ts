import type { Answer } from '../../backend/link.js';
import type { ByKeyStep, FindByIdStep, SendStep } from '../../plan/write/write-plan.js';
import { rowsMatched, type WriteHeader } from '../header.js';
import type { Shards } from '../shards.js';
import { lookAgain, lookUp } from './look-up-ids.js';
import { unlessRefused } from './send-writes.js';

const maxTries = 5;

/** Undoes a write that may have missed a row, which has moved since the lookup. */
class RowMoved extends Error {}

export async function writeById(
  step: FindByIdStep,
  shards: Shards,
  run: (next: SendStep | ByKeyStep) => Promise<Answer>,
): Promise<Answer> {
  if (shards.transaction?.isSerializable && step.otherwise.kind !== 'refused') return run(step.otherwise);
  // Inside another step, a write that had met only some of its rows could not be undone.
  const canRepeat = step.idCount === 1 || !shards.transaction?.isInStatement;
  for (let tries = 0; canRepeat && tries < maxTries; tries++) {
    const found = await findShards(step, shards);
    const next = stepFor(step, found);
    if (found.length === 0 || next === step.otherwise) return run(next);
    const write = async (): Promise<Answer> => {
      const answer = await run(next);
      if (Math.max(rowsMatched(answer), (answer[0] as WriteHeader).affectedRows ?? 0) >= step.idCount) return answer;
      // Only a transaction's locks keep the row from having come back by now.
      const now = shards.transaction && (await lookAgain(step, shards));
      if (now?.every((shard) => found.includes(Number(shard)))) return answer;
      throw new RowMoved();
    };
    try {
      return await (step.idCount === 1 && tries === 0 ? write() : shards.atomically(write));
    } catch (error) {
      if (!(error instanceof RowMoved)) throw error;
    }
  }
  return run(unlessRefused(step.otherwise));
}

export async function findShards(step: FindByIdStep, shards: Shards): Promise<number[]> {
  return (await lookUp(step, shards)).map(Number);
}

export function stepFor(step: FindByIdStep, found: readonly number[]): SendStep | ByKeyStep {
  if (found.length === 0) return step.nowhere ?? unlessRefused(step.otherwise);
  const writes = step.found.writes.filter(({ changes }) => changes.some(({ shard }) => found.includes(shard)));
  const serves = writes.length === found.length && (found.length === 1 || !step.oneShardOnly);
  return serves ? { ...step.found, writes } : unlessRefused(step.otherwise);
}
