import { invariant } from '../../../errors.js';
import { insertedIds } from '../../../mysql/auto-increment.js';
import type { Answer, RowOptions } from '../../backend/link.js';
import type { UnsplitInsertStep } from '../../plan/write/write-plan.js';
import type { Execution } from '../execution.js';
import { combine, type WriteHeader } from '../header.js';
import type { Shards } from '../shards.js';

export async function insertUnsplit(
  { write, givenIds, generatesId }: UnsplitInsertStep,
  execution: Execution,
  options: RowOptions | undefined,
): Promise<Answer> {
  const { shards } = execution;
  // Asking takes two more round trips, and only a connection has a use for the answer.
  const lastInsertId = generatesId === undefined && !shards.onPool ? { value: '0' } : undefined;
  const answer = combine(await shards.write([write], lastInsertId ? { ...options, lastInsertId } : options));
  const header = answer[0] as WriteHeader;
  if (!header.insertId) return answer;
  if (generatesId || Number(lastInsertId?.value)) execution.generatedId = true;
  const step = autoIncrementStep(shards, write);
  header.insertIds = givenIds ? insertedIds(givenIds, BigInt(header.insertId), step) : [String(header.insertId)];
  return answer;
}

export function autoIncrementStep({ sources }: Shards, { source }: { source: string }): bigint {
  const { facts } = sources.get(source);
  invariant(facts, 'a source that has answered is known');
  return facts.autoIncrementStep;
}
