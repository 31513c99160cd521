import type { Clock } from '../clock.js';
import { hasCode, invariant, messageOf, SegmintError } from '../errors.js';
import type { CallOptions } from '../ids.js';
import { checkCount, MAX_BLOCK, MAX_IDS_PER_CALL, toTag } from '../limits.js';
import type { Lease, LeaseSize, Range } from '../range.js';
import { LeasedSequence } from '../segment/leased-sequence.js';
import type { Store } from '../store/store.js';
import { unknownTag } from '../store/tags/tag-rows.js';
import { describeTag, type Tag } from '../store/tags/tag-settings.js';
import { abortable } from '../waiting.js';
import type { Heartbeat } from './heartbeat.js';
import { TagFinder } from './tag-finder.js';

/** Two end a lapse, and one may be under way. */
const MAX_BEATS_FOR_TENURE = 3;

export type TagFigures = Tag & ReturnType<LeasedSequence['figures']>;

/** The sequences of the tags that this node serves, leased from the store. */
export class Segments {
  readonly #store: Store;
  readonly #heartbeat: Heartbeat;
  readonly #clock: Clock;
  readonly #finder: TagFinder;
  readonly #sequences = new Map<string, LeasedSequence>();
  #closed = false;

  constructor(store: Store, heartbeat: Heartbeat, clock: Clock) {
    this.#heartbeat = heartbeat;
    this.#store = store;
    this.#clock = clock;
    this.#finder = new TagFinder((tags) => store.tags.list(tags));
  }

  /** The sequence of a tag that is in use here. */
  known(name: string): LeasedSequence | undefined {
    return this.#sequences.get(name) ?? this.#sequences.get(toTag(name));
  }

  async open(name: string, options?: CallOptions): Promise<LeasedSequence> {
    const tag = toTag(name);
    const known = this.#sequences.get(tag);
    if (known) return known;
    const found = this.#store.guard.recall(tag) ?? (await abortable(this.#finder.find(tag), options?.signal));
    if (!found) throw unknownTag(tag);
    if (this.#closed) throw new SegmintError('SEGMINT_CLOSED', `Tag "${tag}" was drawn from after close()`);
    const source = (_: string, size: LeaseSize): Promise<Lease> => this.#lease(tag, size);
    const sequence =
      this.#sequences.get(tag) ?? new LeasedSequence(tag, source, this.#clock, found.ordered, this.#heartbeat.tenure);
    this.#sequences.set(tag, sequence);
    return sequence;
  }

  /** `count` IDs at once from memory, or undefined: then await `take`. */
  tryTake(name: string, count: number): Range[] | undefined {
    return this.known(name)?.tryTake(checkCount(count, MAX_IDS_PER_CALL));
  }

  async take(name: string, count: number, options?: CallOptions): Promise<Range[]> {
    checkCount(count, MAX_IDS_PER_CALL);
    return (this.known(name) ?? (await this.open(name, options))).take({ count, partial: false }, options);
  }

  /** `count` IDs as one range, at the tag's own increment. */
  async takeRun(name: string, count: number, options?: CallOptions): Promise<Range> {
    checkCount(count, MAX_BLOCK);
    const sequence = this.known(name) ?? (await this.open(name, options));
    const [run, ...more] = await sequence.take({ count, partial: false, unbroken: true }, options);
    invariant(run && more.length === 0, 'a run is one range');
    return run;
  }

  /** Up to `count` IDs. Past what one call for IDs could get, the grant is cut to what a skip would clear. */
  async takeRanges(name: string, count: number, options?: CallOptions): Promise<Lease> {
    checkCount(count, MAX_BLOCK);
    const sequence = await this.open(name, options);
    const tag = toTag(name);
    if (count > MAX_IDS_PER_CALL && !this.#store.guard.recall(tag)) await this.#store.tags.get(tag);
    const granted = Math.min(count, this.#store.tags.grantLimit(tag));
    return { ranges: await sequence.take({ count: granted, partial: true }, options), ordered: sequence.ordered };
  }

  applyFloors(floors: ReadonlyMap<string, bigint>): void {
    for (const [tag, floor] of floors) this.#sequences.get(tag)?.dropBelow(floor);
  }

  dropBlocks(): void {
    for (const [tag, sequence] of this.#sequences) sequence.dropBelow(this.#store.guard.recall(tag)?.counter ?? 0n);
  }

  figures(): TagFigures[] {
    return [...this.#sequences].flatMap(([tag, sequence]) => {
      const row = this.#store.guard.recall(tag);
      return row ? [Object.assign(describeTag(row), sequence.figures())] : [];
    });
  }

  close(): void {
    this.#closed = true;
    for (const sequence of this.#sequences.values()) sequence.close();
  }

  async #awaitTenure(): Promise<void> {
    for (let beats = 0; !this.#heartbeat.tenure.holds(); beats++) {
      if (beats === MAX_BEATS_FOR_TENURE)
        throw new SegmintError('SEGMINT_UNAVAILABLE', 'This node has long been out of touch with the store');
      await this.#heartbeat.beatNow();
    }
  }

  async #lease(tag: string, size: LeaseSize): Promise<Lease> {
    const { tags, telemetry } = this.#store;
    const startedMs = this.#clock.monotonicMs();
    let attempts = 0;
    try {
      await this.#awaitTenure();
      const lease = await tags.lease(tag, size, () => attempts++);
      telemetry.leases++;
      telemetry.leaseSeconds += (this.#clock.monotonicMs() - startedMs) / 1000;
      return lease;
    } catch (error) {
      if (hasCode(error, 'SEGMINT_EXHAUSTED', 'SEGMINT_UNKNOWN_TAG', 'SEGMINT_CLOSED')) throw error;
      telemetry.leaseFailures++;
      telemetry.log.warn({ event: 'lease-failed', tag }, messageOf(error));
      throw error;
    } finally {
      telemetry.leaseRetries += Math.max(0, attempts - 1);
    }
  }
}
