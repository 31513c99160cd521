import { SegmintError } from '../errors.js';
import type { Tag } from '../store/tags/tag-settings.js';
import { sleep } from '../waiting.js';

const PAUSE_AFTER_MISS_MS = 50;
const NAMES_PER_QUERY = 500;
const MAX_PENDING_NAMES = 20_000;

interface Search {
  readonly result: Promise<Tag | undefined>;
  resolve(tag: Tag | undefined): void;
  reject(error: unknown): void;
}

/**
 * Looks up tags that this node has not met. No miss is remembered, so a new tag works at once and unknown ones cost
 * no memory. Searches share a query, with a pause after each miss, so a flood of them barely reaches the database.
 */
export class TagFinder {
  readonly #list: (tags: string[]) => Promise<Tag[]>;
  readonly #pending = new Map<string, Search>();
  #running = false;

  constructor(list: (tags: string[]) => Promise<Tag[]>) {
    this.#list = list;
  }

  find(tag: string): Promise<Tag | undefined> {
    const waiting = this.#pending.get(tag);
    if (waiting) return waiting.result;
    if (this.#pending.size >= MAX_PENDING_NAMES) {
      throw new SegmintError('SEGMINT_OVERLOADED', `${MAX_PENDING_NAMES} tags are already being looked up`);
    }
    let settle!: Omit<Search, 'result'>;
    const result = new Promise<Tag | undefined>((resolve, reject) => (settle = { resolve, reject }));
    this.#pending.set(tag, { result, ...settle });
    if (!this.#running) void this.#run();
    return result;
  }

  async #run(): Promise<void> {
    this.#running = true;
    while (this.#pending.size > 0) {
      const batch = [...this.#pending].slice(0, NAMES_PER_QUERY);
      for (const [tag] of batch) this.#pending.delete(tag);
      try {
        const found = new Map((await this.#list(batch.map(([tag]) => tag))).map((tag) => [tag.tag, tag]));
        for (const [tag, search] of batch) search.resolve(found.get(tag));
        if (found.size < batch.length) await sleep(PAUSE_AFTER_MISS_MS);
      } catch (error) {
        // Those still queued have waited through the same outage.
        for (const [, search] of [...batch, ...this.#pending]) search.reject(error);
        this.#pending.clear();
      }
    }
    this.#running = false;
  }
}
