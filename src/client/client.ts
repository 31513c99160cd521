import { systemClock } from '../clock.js';
import type { CallOptions, Ids, Raise, Sequence, TagState } from '../ids.js';
import { checkCount, MAX_IDS_PER_CALL, toTag } from '../limits.js';
import { type Lease, type LeaseSize, listIds } from '../range.js';
import { LeasedSequence } from '../segment/leased-sequence.js';
import { abortable, withDeadline } from '../waiting.js';
import { type ClientOptions, toNodeSettings } from './client-options.js';
import { Fleet } from './fleet.js';
import { counterQuestion, healthQuestion, raiseQuestion, snowflakesQuestion, tagQuestion } from './questions.js';
import type { Question } from './remote-node.js';
import { TagSource } from './tag-source.js';

const CALL_TIMEOUT_MS = 10_000;

/** IDs from a service. It leases ranges and issues them from memory, and connects only when first asked. */
export function createClient(options: ClientOptions): Ids {
  return new Client(new Fleet(toNodeSettings(options)));
}

class Client implements Ids {
  readonly #fleet: Fleet;
  readonly #sequences = new Map<string, LeasedSequence>();
  /** Like an ordered tag: concurrent callers share a request, and nothing is kept, so each ID's time is current. */
  readonly #snowflakes: LeasedSequence;

  constructor(fleet: Fleet) {
    const source = async (_: string, { needed }: LeaseSize): Promise<Lease> => ({
      ranges: await fleet.ask(snowflakesQuestion(Math.min(needed, MAX_IDS_PER_CALL))),
      ordered: true,
    });
    this.#fleet = fleet;
    this.#snowflakes = new LeasedSequence('snowflakes', source, systemClock, true);
  }

  async next(tag: string, options?: CallOptions): Promise<bigint> {
    options?.signal?.throwIfAborted();
    const sequence = this.#open(tag);
    return sequence.tryNext() ?? sequence.next(options);
  }

  async nextMany(tag: string, count: number, options?: CallOptions): Promise<bigint[]> {
    options?.signal?.throwIfAborted();
    checkCount(count, MAX_IDS_PER_CALL);
    return this.#open(tag).nextMany(count, options);
  }

  async nextRun(tag: string, count: number): Promise<bigint[]> {
    checkCount(count, MAX_IDS_PER_CALL);
    const sequence = this.#open(tag);
    // Each call for an ordered tag's IDs is one lease.
    return listIds(await sequence.take({ count, partial: false, unbroken: !sequence.ordered }));
  }

  nextSnowflake(options?: CallOptions): Promise<bigint> {
    return this.#snowflakes.next(options);
  }

  nextSnowflakes(count: number, options?: CallOptions): Promise<bigint[]> {
    return this.#snowflakes.nextMany(count, options);
  }

  async sequence(tag: string, options?: CallOptions): Promise<Sequence> {
    options?.signal?.throwIfAborted();
    const sequence = this.#open(tag);
    await sequence.warm(options);
    return sequence;
  }

  async counter(tag: string, options?: CallOptions): Promise<bigint> {
    return this.#await(counterQuestion(toTag(tag)), options);
  }

  async getTag(tag: string): Promise<TagState> {
    return this.#await(tagQuestion(toTag(tag)), undefined);
  }

  async raise(tag: string, raise: Raise): Promise<TagState> {
    return this.#await(raiseQuestion(toTag(tag), raise), undefined);
  }

  async storeId(options?: CallOptions): Promise<string> {
    if (this.#fleet.storeId === undefined) await this.#await(healthQuestion, options);
    return this.#fleet.storeId!;
  }

  async close(): Promise<void> {
    for (const sequence of [this.#snowflakes, ...this.#sequences.values()]) sequence.close();
    this.#sequences.clear();
    this.#fleet.close();
  }

  #open(name: string): LeasedSequence {
    return this.#sequences.get(name) ?? this.#sequences.get(toTag(name)) ?? this.#create(toTag(name));
  }

  #create(tag: string): LeasedSequence {
    this.#fleet.closing.throwIfAborted();
    const tagSource = new TagSource(this.#fleet, tag);
    const source = (_: string, size: LeaseSize): Promise<Lease> =>
      tagSource.lease(size).catch((error: unknown) => {
        // A tag that never gave an ID leaves nothing behind.
        if (!tagSource.hasLeased) this.#sequences.delete(tag);
        throw error;
      });
    const sequence = new LeasedSequence(tag, source, systemClock);
    this.#sequences.set(tag, sequence);
    return sequence;
  }

  /** The deadline's timer is also what keeps the process alive while a caller waits. */
  async #await<T>(question: Question<T>, options: CallOptions | undefined): Promise<T> {
    options?.signal?.throwIfAborted();
    return withDeadline(CALL_TIMEOUT_MS, () => abortable(this.#fleet.ask(question), options?.signal));
  }
}
