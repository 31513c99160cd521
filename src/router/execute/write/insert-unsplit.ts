import { invariant } from '../../../errors.js';
import type { Value } from '../../../mysql/quote.js';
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
  const answer = combine(await execution.shards.write([write], options));
  const header = answer[0] as WriteHeader;
  if (!header.insertId) return answer;
  if (generatesId) execution.generatedId = true;
  const step = autoIncrementStep(execution.shards, write);
  header.insertIds = givenIds ? idsOf(givenIds, BigInt(header.insertId), step) : [String(header.insertId)];
  return answer;
}

export function autoIncrementStep({ sources }: Shards, { source }: { source: string }): bigint {
  const { facts } = sources.get(source);
  invariant(facts, 'a source that has answered is known');
  return facts.autoIncrementStep;
}

/** MySQL tells only the first ID that it chose. The rest follow it, until a supplied one moves the counter. */
function idsOf(given: readonly (Value | undefined)[], first: bigint, step: bigint): string[] {
  const ids: string[] = [];
  let next: bigint | undefined = first;
  for (const value of given) {
    const id: bigint | undefined =
      value === null ? next : /^-?\d+$/.test(String(value)) ? BigInt(String(value)) : undefined;
    if (id === undefined) break;
    ids.push(String(id));
    if (value === null) next = id + step;
    else if (next !== undefined && id >= next) next = undefined;
  }
  return ids;
}
