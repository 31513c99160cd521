import type { Allocator } from '../../allocator/allocator.js';
import { hasCode, SegmintError } from '../../errors.js';
import { MAX_BLOCK, toTag } from '../../limits.js';

/** The IDs in (currentId, maxId] that leave `remainder` when divided by `delta`. The fields are in tinyid's order. */
export type TinyidSegment = Record<'currentId' | 'loadingId' | 'maxId' | 'delta' | 'remainder', bigint>;

/** Takes a span of the tag's `step` for tinyid's client to issue from. */
export async function takeTinyidSegment({ segments, store }: Allocator, name: string): Promise<TinyidSegment> {
  const tag = toTag(name);
  await segments.open(tag);
  const { ordered, daily, scrambled } = store.tags.recall(tag) ?? (await store.tags.get(tag));
  const kind = (ordered && 'ordered') || (daily && 'daily') || (scrambled && 'scrambled');
  if (kind)
    throw new SegmintError('SEGMINT_CONFLICT', `Tag "${tag}" is ${kind}, so its IDs can't be held. Call nextId`);
  const { step, increment } = store.guard.recall(tag)!;
  const count = Math.min(Math.max(Math.ceil(step / increment), 1), MAX_BLOCK);
  const run = await segments.takeRun(tag, count).catch(async (error: unknown) => {
    if (!hasCode(error, 'SEGMINT_EXHAUSTED')) throw error;
    // Less than a step is left below the tag's max.
    const { ranges } = await segments.takeRanges(tag, count);
    return ranges.reduce((longest, range) => (range.count > longest.count ? range : longest));
  });
  const delta = BigInt(run.increment);
  const currentId = run.first - delta;
  const span = BigInt(run.count) * delta;
  return { currentId, loadingId: currentId + span / 5n, maxId: currentId + span, delta, remainder: run.first % delta };
}
