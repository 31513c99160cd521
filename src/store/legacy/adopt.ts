import { SegmintError } from '../../errors.js';
import { toTag } from '../../limits.js';
import type { LegacyCounter } from './legacy-counter.js';
import { fixed, isNumbered } from '../numbered/numbered-settings.js';
import type { Store } from '../store.js';
import type { Tag } from '../tags/tag-settings.js';

/** Starts a tag above every legacy counter, within the narrowest column. A tag that exists is advanced there. */
export async function adopt(
  store: Store,
  name: string,
  counters: readonly LegacyCounter[],
  ordered?: boolean,
): Promise<Tag> {
  const tag = toTag(name);
  const highest = counters.reduce((a, b) => (b.next > a.next ? b : a));
  const narrowest = counters.reduce((a, b) => (b.max < a.max ? b : a));
  if (highest.next > narrowest.max) {
    const message = `${highest.name} has reached ${highest.next}, and ${narrowest.name} ends at ${narrowest.max}. Widen it first`;
    throw new SegmintError('SEGMINT_EXHAUSTED', message);
  }
  const [existing] = await store.tags.list([tag]);
  if (existing && isNumbered(existing)) throw fixed(tag, `is ${existing.daily ? 'daily' : 'scrambled'}`);
  if (!existing) return store.tags.put(tag, { start: highest.next, max: narrowest.max, ordered });
  await store.tags.put(tag, { max: existing.max < narrowest.max ? existing.max : narrowest.max, ordered });
  return store.advance(tag, highest.next);
}
