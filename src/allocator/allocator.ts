import { systemClock } from '../clock.js';
import { messageOf, SegmintError } from '../errors.js';
import type { CallOptions, Ids, Raise, Sequence } from '../ids.js';
import { checkCount, MAX_IDS_PER_CALL, MIN_BLOCK, toId, toTag } from '../limits.js';
import type { DecodedId } from '../numbering/numbering.js';
import { type Lease, listIds } from '../range.js';
import type { DecodedSnowflake } from '../snowflake/snowflake-layout.js';
import type { Dialect } from '../store/dialects/dialect.js';
import { Store, type StoreOptions } from '../store/store.js';
import type { Tag, TagSettings } from '../store/tags/tag-settings.js';
import { abortable, withDeadline } from '../waiting.js';
import { Heartbeat } from './heartbeat.js';
import { Segments } from './segments.js';
import { type SnowflakeOptions, Snowflakes } from './snowflakes.js';

const LEAVE_TIMEOUT_MS = 3000;

export interface AllocatorOptions extends StoreOptions, SnowflakeOptions {
  /** `mysql://user:password@host/database`, `postgres://...`, `oracle://...` or `sqlite:<file>`. */
  databaseUrl: string;
}

/** Opens the store, migrating it if need be, and joins it as a node. Call `close()` before the process ends. */
export async function createAllocator(options: AllocatorOptions): Promise<Allocator> {
  if (typeof options?.databaseUrl !== 'string') {
    throw new SegmintError('SEGMINT_BAD_CONFIG', 'databaseUrl is required: a default would start a second counter');
  }
  return Allocator.open(options.databaseUrl, options);
}

/** IDs straight from the store, in this process. */
export class Allocator implements Ids {
  /** @internal */
  readonly store: Store;
  /** @internal */
  readonly segments: Segments;
  /** @internal */
  readonly snowflakes: Snowflakes;
  /** @internal */
  readonly heartbeat: Heartbeat;
  #closed: Promise<void> | undefined;

  private constructor(store: Store, options: StoreOptions & SnowflakeOptions) {
    const clock = options.clock ?? systemClock;
    this.store = store;
    this.heartbeat = new Heartbeat(store, clock, {
      applyFloors: (floors) => this.segments.applyFloors(floors),
      dropBlocks: () => this.segments.dropBlocks(),
      renew: (sql, beat, askedMs) => {
        this.segments.applyTime(beat.nowMs);
        return this.snowflakes.renew(sql, beat, askedMs);
      },
      isTimeKept: (sql) => this.snowflakes.isTimeKept(sql),
    });
    this.segments = new Segments(store, this.heartbeat, clock);
    this.snowflakes = new Snowflakes(store, this.heartbeat, clock, options);
  }

  /** @internal */
  static async open(where: string | Dialect, options: StoreOptions & SnowflakeOptions): Promise<Allocator> {
    const store = await Store.open(where, options);
    let allocator: Allocator | undefined;
    try {
      allocator = new Allocator(store, options);
      await allocator.heartbeat.join();
      return allocator;
    } catch (error) {
      await (allocator ?? store).close();
      throw error;
    }
  }

  async next(tag: string, options?: CallOptions): Promise<bigint> {
    options?.signal?.throwIfAborted();
    return this.segments.known(tag)?.tryNext() ?? (await this.segments.take(tag, 1, options))[0]!.first;
  }

  async nextMany(tag: string, count: number, options?: CallOptions): Promise<bigint[]> {
    return listIds(await this.segments.take(tag, count, options));
  }

  async nextRun(tag: string, count: number): Promise<bigint[]> {
    return listIds([await this.segments.takeRun(tag, checkCount(count, MAX_IDS_PER_CALL))]);
  }

  /** Up to `count` IDs, at most 2^30, as ranges. Fewer are granted near the tag's end. */
  nextRanges(tag: string, count: number, options?: CallOptions): Promise<Lease> {
    return this.segments.takeRanges(tag, count, options);
  }

  async nextSnowflake(options?: CallOptions): Promise<bigint> {
    options?.signal?.throwIfAborted();
    return (this.snowflakes.tryTake(1) ?? (await this.snowflakes.take(1, options)))[0]!.first;
  }

  async nextSnowflakes(count: number, options?: CallOptions): Promise<bigint[]> {
    return listIds(await this.snowflakes.take(count, options));
  }

  decodeSnowflake(id: bigint | number | string): DecodedSnowflake {
    return this.snowflakes.layout.decode(id);
  }

  sequence(tag: string, options?: CallOptions): Promise<Sequence> {
    return this.segments.warm(tag, options);
  }

  async counter(tag: string, options?: CallOptions): Promise<bigint> {
    return (await abortable(this.getTag(tag), options?.signal)).counter;
  }

  async storeId(): Promise<string> {
    return this.store.id;
  }

  /** Creates a tag. For one that exists it may change `step` and `max`, and never moves the counter. */
  async createTag(tag: string, settings: TagSettings = {}): Promise<Tag> {
    return this.store.tags.put(toTag(tag), settings);
  }

  async getTag(tag: string): Promise<Tag> {
    await this.segments.open(tag);
    return this.store.tags.get(toTag(tag));
  }

  /** The counter behind an ID of a scrambled or daily tag. */
  async decode(tag: string, id: bigint | number | string): Promise<DecodedId> {
    return this.store.tags.decode(toTag(tag), toId(id, 'id'));
  }

  listTags(): Promise<Tag[]> {
    return this.store.tags.list();
  }

  /** Moves a tag forward, and resolves once no node will issue an ID below `to`. `forget` dismisses dead nodes. */
  advance(
    tag: string,
    to: bigint | number | string,
    options?: { forget?: readonly string[] | undefined },
  ): Promise<Tag> {
    return this.store.advance(tag, to, options?.forget);
  }

  async raise(name: string, { floor, max, ordered }: Raise): Promise<Tag> {
    const [tag, { tags }] = [toTag(name), this.store];
    if (max !== undefined) {
      const [found] = await tags.list([tag]);
      if (!found || found.max < max) await tags.put(tag, found ? { max } : { max, ordered, step: MIN_BLOCK });
    }
    if (floor !== undefined) {
      await tags.raiseFloor(tag, floor);
      this.segments.applyFloors(new Map([[tag, floor]]));
    }
    return this.getTag(tag);
  }

  /** Stops issuing, frees the worker slot and leaves the registry. IDs still held are never used. */
  close(): Promise<void> {
    return (this.#closed ??= this.#close());
  }

  async #close(): Promise<void> {
    this.segments.close();
    this.snowflakes.stop();
    try {
      await withDeadline(LEAVE_TIMEOUT_MS, async () => {
        await this.heartbeat.stop();
        await this.snowflakes.release();
        await this.heartbeat.leave();
      });
    } catch (error) {
      const { nodeId } = this.heartbeat;
      this.store.telemetry.log.warn({ nodeId }, `Node ${nodeId} stopped but stays registered: ${messageOf(error)}`);
    }
    await this.store.close();
  }
}
