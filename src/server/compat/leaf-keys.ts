import { LRUCache } from 'lru-cache';
import type { Allocator } from '../../allocator/allocator.js';
import { hasCode, SegmintError } from '../../errors.js';

const FILE_EXTENSION = /\.(json|txt|xml|html?|do|action)$/i;
const MAX_REMEMBERED_KEYS = 10_000;
const MAX_REMEMBERED_CHARACTERS = 2 ** 20;

/** Spring drops `;jsessionid=...` and the like from a path. */
export function withoutParameters(key: string): string {
  const end = key.indexOf(';');
  return end < 0 ? key : key.slice(0, end);
}

/**
 * Finds the tag that a key in Leaf's path means. Leaf takes all after the last dot for a file extension, so there
 * `order.v2` draws from the row `order`. A caller that is moved from one row to another would be given IDs twice.
 */
export class LeafKeys {
  readonly #allocator: Allocator;
  readonly #tags = new LRUCache<string, string>({
    max: MAX_REMEMBERED_KEYS,
    maxSize: MAX_REMEMBERED_CHARACTERS,
    sizeCalculation: (_tag, key) => key.length,
  });

  constructor(allocator: Allocator) {
    this.#allocator = allocator;
  }

  /** The tag, if no look at the store is needed. */
  known(key: string): string | undefined {
    return key.includes('.') ? this.#tags.get(key) : key;
  }

  async resolve(key: string): Promise<string> {
    const stem = key.slice(0, key.lastIndexOf('.'));
    // Where no Leaf has served, `order.item` is a tag that may be made tomorrow, and must not draw from `order` today.
    const mayBeCut = this.#allocator.store.record.opened.tagTable === 'leaf' || FILE_EXTENSION.test(key);
    const [hasWhole, hasStem] = await Promise.all([this.#exists(key), mayBeCut && this.#exists(stem)]);
    if (hasWhole && hasStem && this.#allocator.store.record.opened.tagTable === 'leaf') {
      const message = `Leaf reads "${key}" as "${stem}", and both are rows. Ask for "${stem}/" or "${key}/"`;
      throw new SegmintError('SEGMINT_CONFLICT', message);
    }
    const tag = hasStem && !hasWhole ? stem : key;
    if (hasWhole || hasStem) this.#tags.set(key, tag);
    return tag;
  }

  async #exists(name: string): Promise<boolean> {
    try {
      return Boolean(await this.#allocator.segments.open(name));
    } catch (error) {
      if (hasCode(error, 'SEGMINT_UNKNOWN_TAG', 'SEGMINT_INVALID_ARGUMENT')) return false;
      throw error;
    }
  }
}
