import { SegmintError } from '../../../errors.js';
import { settle } from '../../../settle.js';
import { type Answer, asText } from '../../backend/link.js';
import type { ByKeyStep, FindByIdStep, SendStep } from '../../plan/write/write-plan.js';
import type { WriteHeader } from '../header.js';
import type { Shards } from '../shards.js';

export async function writeById(
  step: FindByIdStep,
  shards: Shards,
  run: (next: SendStep | ByKeyStep) => Promise<Answer>,
): Promise<Answer> {
  const found = await findShards(step, shards);
  const answer = await run(stepFor(step, found));
  if (!step.idsMayMove || found.length === 0 || (answer[0] as WriteHeader).affectedRows !== 0) return answer;
  const now = await findShards(step, shards);
  return now.every((shard) => found.includes(shard)) ? answer : run(withoutLookup(step));
}

/** A write sees the latest rows and its transaction's own. The transaction's snapshot may be older than both. */
export async function findShards({ lookups }: FindByIdStep, shards: Shards): Promise<number[]> {
  const own = lookups.filter(({ source }) => shards.transaction?.hasWrittenTo(source));
  const answers = await settle([
    ...lookups.map((command) => shards.readCommitted<string[][]>(command, asText)),
    ...own.map((command) => shards.readUncommitted<string[][]>(command, asText)),
  ]);
  return [...new Set(answers.flatMap(([rows]) => rows.flat().map(Number)))];
}

export function stepFor(step: FindByIdStep, found: readonly number[]): SendStep | ByKeyStep {
  if (found.length === 0) return step.nowhere ?? withoutLookup(step);
  const writes = step.found.writes.filter(({ changes }) => changes.some(({ shard }) => found.includes(shard)));
  const serves = writes.length === found.length && (found.length === 1 || !step.oneShardOnly);
  return serves ? { ...step.found, writes } : withoutLookup(step);
}

function withoutLookup({ otherwise }: FindByIdStep): SendStep | ByKeyStep {
  if (otherwise.kind === 'refused') throw new SegmintError('SEGMINT_UNSUPPORTED_SQL', otherwise.message);
  return otherwise;
}
