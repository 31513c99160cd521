import type { EventEmitter } from 'node:events';
import { type handleUnaryCall, Metadata, type ServerDuplexStream, type StatusObject } from '@grpc/grpc-js';
import { SegmintError } from '../../errors.js';
import type { CallOptions } from '../../ids.js';
import type { Range } from '../../range.js';
import { bearerToken } from '../access.js';
import { atEndOfTurn } from '../end-of-turn.js';
import { isForwarded } from '../is-forwarded.js';
import { toFailure } from '../problem.js';
import type { Service } from '../service.js';
import type { IdRequest } from './definition.js';
import { type Answer, IdStream } from './id-stream.js';
import { toStatus } from './to-status.js';

type Call = EventEmitter & { cancelled: boolean };

/** Who is calling. An admin needs no further check; any other token may be revoked in the middle of a stream. */
type Caller = 'admin' | { token: string | undefined };

/** Given no options, it answers at once from memory or not at all. Given options, it may wait. */
type Draw<T> = (request: IdRequest, options?: CallOptions) => T | Promise<T> | undefined;

export interface IdServiceOptions {
  isOverloaded?: (() => boolean) | undefined;
  maxStreamAgeMs: number;
}

/** The handlers of `segmint.v1.IdService`. They make no promise while IDs are in memory. */
export class IdService {
  readonly #service: Service;
  readonly #options: IdServiceOptions;
  /** Not sent with plain unary IDs, where one more header costs several percent. */
  readonly #headers = new Metadata();
  readonly #streams = new Set<IdStream>();

  constructor(service: Service, options: IdServiceOptions) {
    this.#service = service;
    this.#options = options;
    this.#headers.set('segmint-store', service.allocator.store.id);
  }

  handlers(): Record<
    string,
    handleUnaryCall<IdRequest, unknown> | ((call: ServerDuplexStream<IdRequest, Range[]>) => void)
  > {
    const { segments, snowflakes } = this.#service.allocator;
    const ids: Draw<Range[]> = ({ tag = '', count = 1 }, options) =>
      options ? segments.take(tag, count, options) : segments.tryTake(tag, count);
    return {
      Next: this.#unary('grpc_ids', ids),
      NextRanges: this.#unary(
        'grpc_ranges',
        ({ tag = '', count = 1 }, options) => options && segments.takeRanges(tag, count, options),
        this.#headers,
      ),
      NextSnowflakes: this.#unary('grpc_snowflakes', ({ count = 1 }, options) =>
        options ? snowflakes.take(count, options) : snowflakes.tryTake(count),
      ),
      Stream: this.#streaming('grpc_stream', ids),
    };
  }

  endStreams(): void {
    for (const stream of this.#streams) stream.end('The node is stopping');
  }

  #unary<T>(route: string, draw: Draw<T>, headers?: Metadata): handleUnaryCall<IdRequest, T> {
    const meter = this.#service.metrics.meter(route);
    const { isOverloaded } = this.#options;
    return (call, respond) => {
      if (isOverloaded?.()) {
        return respond(this.#toStatus(new SegmintError('SEGMINT_OVERLOADED', 'The node is overloaded')));
      }
      const answered = meter.start();
      this.#answer(call, this.#callerOf(call.metadata), call.request, draw, (failure, value) => {
        if (failure) return respond(failure);
        if (headers) call.sendMetadata(headers);
        atEndOfTurn(() => respond(null, value));
        answered?.();
      });
    };
  }

  #streaming(route: string, draw: Draw<Range[]>): (call: ServerDuplexStream<IdRequest, Range[]>) => void {
    const meter = this.#service.metrics.meter(route);
    return (call) => {
      const caller = this.#callerOf(call.metadata);
      const stream = new IdStream(call, meter, (request, answer) => this.#answer(call, caller, request, draw, answer));
      const timer = setTimeout(() => stream.end('The stream has reached its age'), this.#options.maxStreamAgeMs);
      this.#streams.add(stream);
      call.once('cancelled', () => {
        clearTimeout(timer);
        this.#streams.delete(stream);
      });
      call.sendMetadata(this.#headers);
    };
  }

  /** An open node listens only on loopback, and a web page can't speak gRPC. */
  #callerOf(metadata: Metadata): Caller {
    const { access } = this.#service;
    const token = bearerToken(metadata.get('authorization')[0]?.toString());
    const isAdmin = access.isOpen ? !isForwarded(metadata.getMap()) : access.isAdmin(token);
    return isAdmin ? 'admin' : { token };
  }

  #answer<T>(call: Call, caller: Caller, request: IdRequest, draw: Draw<T>, answer: Answer<T>): void {
    let held: T | undefined;
    let checked: Promise<void> | undefined;
    try {
      if (caller !== 'admin') checked = this.#service.access.admitToken(caller.token, 'ids', request.tag);
      if (!checked) held = draw(request) as T | undefined;
    } catch (error) {
      return answer(this.#toStatus(error));
    }
    if (held) answer(undefined, held);
    else this.#answerLater(call, request, draw, answer, checked);
  }

  #answerLater<T>(call: Call, request: IdRequest, draw: Draw<T>, answer: Answer<T>, checked?: Promise<void>): void {
    // A call that is cancelled, or passes its deadline, leaves the queue and uses no ID.
    const cancelling = new AbortController();
    const cancel = (): void => cancelling.abort();
    call.once('cancelled', cancel);
    Promise.resolve(checked)
      .then(() => draw(request, { signal: cancelling.signal }))
      .finally(() => call.off('cancelled', cancel))
      .then(
        (value) => answer(undefined, value),
        (error: unknown) => call.cancelled || answer(this.#toStatus(error)),
      );
  }

  #toStatus(error: unknown): StatusObject {
    return toStatus(toFailure(error, this.#service));
  }
}
