import type { Clock } from '../clock.js';
import { hasCode, invariant, messageOf, SegmintError } from '../errors.js';
import type { CallOptions } from '../ids.js';
import { checkCount, isTagName, MAX_BLOCK, MAX_IDS_PER_CALL, toTag } from '../limits.js';
import type { Numbering } from '../numbering/numbering.js';
import type { Lease, LeaseSize, Range } from '../range.js';
import { LeasedSequence } from '../segment/leased-sequence.js';
import { isNumbered } from '../store/numbered/numbered-settings.js';
import { ownerOf } from '../store/numbered/row-names.js';
import type { Store } from '../store/store.js';
import { unknownTag } from '../store/tags/tag-rows.js';
import type { Tag } from '../store/tags/tag-settings.js';
import { abortable } from '../waiting.js';
import type { Heartbeat } from './heartbeat.js';
import { ScrambledSequence } from './scrambled-sequence.js';
import { TagFinder } from './tag-finder.js';

/** Two end a lapse, and one may be under way. */
const MAX_BEATS_FOR_TENURE = 3;

/** Each takes some 50 bytes to send, where a block of a plain tag takes as many in all. */
const MAX_SCRAMBLED_GRANT = 10_000;

type TagSequence = LeasedSequence | ScrambledSequence;

export type TagFigures = Tag & ReturnType<LeasedSequence['figures']>;

/** The sequences of the tags that this node serves, leased from the store. */
export class Segments {
  readonly #store: Store;
  readonly #heartbeat: Heartbeat;
  readonly #clock: Clock;
  readonly #finder: TagFinder;
  readonly #sequences = new Map<string, LeasedSequence>();
  /** For a scrambled tag, the sequence above holds counters, which must not be issued. */
  readonly #issuing = new Map<string, TagSequence>();
  readonly #daily: { sequence: LeasedSequence; numbering: Numbering }[] = [];
  #closed = false;

  constructor(store: Store, heartbeat: Heartbeat, clock: Clock) {
    this.#heartbeat = heartbeat;
    this.#store = store;
    this.#clock = clock;
    this.#finder = new TagFinder((tags) => store.tags.list(tags));
  }

  /** The sequence of a tag that is in use here. */
  known(name: string): TagSequence | undefined {
    return this.#issuing.get(name) ?? this.#issuing.get(toTag(name));
  }

  async open(name: string, options?: CallOptions): Promise<TagSequence> {
    const tag = toTag(name);
    const known = this.#issuing.get(tag);
    if (known) return known;
    const { tags } = this.#store;
    const found = tags.recall(tag) ?? (await abortable(this.#finder.find(tag), options?.signal));
    if (!found) throw unknownTag(tag);
    if (isNumbered(found) && !tags.recall(tag)) await abortable(tags.get(tag), options?.signal);
    if (this.#closed) throw new SegmintError('SEGMINT_CLOSED', `Tag "${tag}" was drawn from after close()`);
    return this.#issuing.get(tag) ?? this.#create(found);
  }

  /** The same, once it holds its first block. */
  async warm(name: string, options?: CallOptions): Promise<TagSequence> {
    const sequence = await this.open(name, options);
    await this.#sequences.get(toTag(name))?.warm(options);
    return sequence;
  }

  /** `count` IDs at once from memory, or undefined: then await `take`. */
  tryTake(name: string, count: number): Range[] | undefined {
    return this.known(name)?.tryTake(checkCount(count, MAX_IDS_PER_CALL));
  }

  /** Not async, which would add promises to every call for an ordered tag. */
  take(name: string, count: number, options?: CallOptions): Promise<Range[]> {
    try {
      const demand = { count: checkCount(count, MAX_IDS_PER_CALL), partial: false };
      return (
        this.known(name)?.take(demand, options) ??
        this.open(name, options).then((sequence) => sequence.take(demand, options))
      );
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** `count` IDs as one range, at the tag's own increment. */
  async takeRun(name: string, count: number, options?: CallOptions): Promise<Range> {
    checkCount(count, MAX_BLOCK);
    const sequence = this.known(name) ?? (await this.open(name, options));
    const [run, ...more] = await sequence.take({ count, partial: false, unbroken: true }, options);
    invariant(run && more.length === 0, 'a run is one range');
    return run;
  }

  /** `count` whole numbers in a row. Refused, with none used, on a tag whose IDs don't come so. */
  async takeConsecutive(name: string, count: number): Promise<Range> {
    const tag = toTag(name);
    await this.open(tag);
    if (!this.#store.guard.recall(tag)) await this.#store.tags.get(tag);
    const run = this.#store.guard.recall(tag)?.increment === 1 ? await this.takeRun(tag, count) : undefined;
    if (run?.increment === 1) return run;
    throw new SegmintError('SEGMINT_CONFLICT', `The IDs of tag "${tag}" are not consecutive. Draw them one by one`);
  }

  /**
   * Up to `count` IDs. Past what one call for IDs could get, the grant is cut to what a skip would clear. Of a daily
   * tag, little more is granted than is `needed` at once.
   */
  async takeRanges(
    name: string,
    count: number,
    options?: CallOptions & { needed?: number | undefined },
  ): Promise<Lease> {
    checkCount(count, MAX_BLOCK);
    const sequence = await this.open(name, options);
    const [tag, { tags }] = [toTag(name), this.#store];
    if (count > MAX_IDS_PER_CALL && !tags.recall(tag)) await tags.get(tag);
    const limit = sequence.scrambled ? MAX_SCRAMBLED_GRANT : tags.grantLimit(tag);
    const dayLimit = tags.numberingOf(tag)?.daily ? Math.max(options?.needed ?? count, tags.spareLimit(tag)) : count;
    const ranges = await sequence.take({ count: Math.min(count, limit, dayLimit), partial: true }, options);
    const { ordered = false, dayEnd } = this.#sequences.get(tag) ?? {};
    const lease = { ranges, ordered, ...(sequence.scrambled && { scrambled: true }) };
    if (!dayEnd || ordered) return lease;
    // A caller who knows nothing of expiry keeps no IDs of an ordered tag, and so none past midnight.
    const day = Number(String(ranges[0]?.first).slice(0, 8));
    return {
      ...lease,
      ordered: true,
      day,
      expiresInMs: day === dayEnd.day ? Math.max(0, Math.floor(dayEnd.leftMs)) : 0,
    };
  }

  /** About the most ranges that `takeRanges` answers with. A tag that this node has not met may be scrambled. */
  mostRanges(name: string, count: number): number {
    const sequence = isTagName(name) ? this.known(name) : undefined;
    return sequence?.scrambled === false ? 1 : Math.min(count, MAX_SCRAMBLED_GRANT);
  }

  applyFloors(floors: ReadonlyMap<string, bigint>): void {
    for (const [name, floor] of floors) {
      const { tag, date } = ownerOf(name);
      // A placeholder has no IDs to advance.
      if (name !== tag || !this.#store.tags.numberingOf(tag)) this.#sequences.get(tag)?.applyFloor(floor, date);
    }
  }

  /** Drops numbers that are not today's by the store's clock, which may have been set since they were leased. */
  applyTime(nowMs: number): void {
    for (const { sequence, numbering } of this.#daily) {
      const span = numbering.spanAt(nowMs);
      const day = sequence.dayEnd?.day;
      if (day !== span.date && day !== numbering.nearSpanAfter(span, nowMs)?.date) sequence.dropHeld();
    }
  }

  dropBlocks(): void {
    for (const [tag, sequence] of this.#sequences) {
      const row = this.#store.tags.recallCounter(tag);
      sequence.dropHeld();
      if (row) sequence.applyFloor(row.counter, ownerOf(row.tag).date);
    }
  }

  figures(): TagFigures[] {
    return [...this.#sequences].flatMap(([tag, sequence]) => {
      const known = this.#store.tags.recall(tag);
      return known ? [Object.assign(known, sequence.figures())] : [];
    });
  }

  close(): void {
    this.#closed = true;
    for (const sequence of this.#sequences.values()) sequence.close();
  }

  #create({ tag, ordered }: Tag): TagSequence {
    const numbering = this.#store.tags.numberingOf(tag);
    const source = async (_: string, size: LeaseSize): Promise<Lease> => {
      const lease = await this.#lease(tag, size);
      invariant(this.#store.tags.numberingOf(tag) === numbering, `tag "${tag}" keeps its kind`);
      return lease;
    };
    const sequence = new LeasedSequence(tag, source, this.#clock, ordered, this.#heartbeat.tenure);
    const issuing = numbering?.scrambled ? new ScrambledSequence(sequence, numbering) : sequence;
    this.#sequences.set(tag, sequence);
    this.#issuing.set(tag, issuing);
    if (numbering?.daily) this.#daily.push({ sequence, numbering });
    return issuing;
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
      const lease = await tags.lease(tag, size, () => {
        attempts++;
        this.#heartbeat.checkKnown();
      });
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
