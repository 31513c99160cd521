import type { EventEmitter } from 'node:events';
import { type handleUnaryCall, Metadata, type ServerDuplexStream, type StatusObject } from '@grpc/grpc-js';
import { SegmintError } from '../../errors.js';
import type { CallOptions } from '../../ids.js';
import type { Range } from '../../range.js';
import { atEndOfTurn } from '../../stages.js';
import { bytesForIds, IDS_PER_RANGE } from '../memory/budget.js';
import { toFailure } from '../problem.js';
import type { Service } from '../service.js';
import { type Ticket, ticketOf } from './call-gate.js';
import type { IdRequest } from './definition.js';
import { type Answer, answerBytes, IdStream } from './id-stream.js';
import { toStatus } from './to-status.js';

type Call = EventEmitter & { cancelled: boolean };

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
      Next: this.#unary('grpc_ids', ids, answerBytes),
      NextRanges: this.#unary(
        'grpc_ranges',
        ({ tag = '', count = 1 }, options) => options && segments.takeRanges(tag, count, options),
        ({ tag = '', count = 1 }) => bytesForIds(segments.mostRanges(tag, count) * IDS_PER_RANGE),
        this.#headers,
      ),
      NextSnowflakes: this.#unary(
        'grpc_snowflakes',
        ({ count = 1 }, options) => (options ? snowflakes.take(count, options) : snowflakes.tryTake(count)),
        answerBytes,
      ),
      Stream: this.#streaming('grpc_stream', ids),
    };
  }

  endStreams(): void {
    for (const stream of this.#streams) stream.end('The node is stopping');
  }

  #unary<T>(
    route: string,
    draw: Draw<T>,
    bytesFor: (request: IdRequest) => number,
    headers?: Metadata,
  ): handleUnaryCall<IdRequest, T> {
    const meter = this.#service.metrics.meter(route);
    const { isOverloaded } = this.#options;
    return (call, respond) => {
      if (isOverloaded?.()) {
        return respond(this.#toStatus(new SegmintError('SEGMINT_OVERLOADED', 'The node is overloaded')));
      }
      const ticket = ticketOf(call);
      if (!ticket) return;
      const answered = meter.start();
      this.#answer(call, ticket, call.request, draw, bytesFor(call.request), (failure, value) => {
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
      const ticket = ticketOf(call);
      if (!ticket) return;
      const stream = new IdStream(call, meter, ticket.claim, (request, answer) =>
        this.#answer(call, ticket, request, draw, answerBytes(request), answer),
      );
      const timer = setTimeout(() => stream.end('The stream has reached its age'), this.#options.maxStreamAgeMs);
      this.#streams.add(stream);
      call.once('cancelled', () => {
        clearTimeout(timer);
        this.#streams.delete(stream);
      });
      call.sendMetadata(this.#headers);
    };
  }

  #answer<T>(call: Call, ticket: Ticket, request: IdRequest, draw: Draw<T>, bytes: number, answer: Answer<T>): void {
    const { caller, claim } = ticket;
    let held: T | undefined;
    let ready: Promise<void> | undefined;
    try {
      if (caller !== 'admin') ready = this.#service.access.admitToken(caller.token, 'ids', request.tag);
      if (bytes > 0) ready = ready?.then(() => claim.reserve(bytes)) ?? claim.reserve(bytes);
      if (!ready) held = draw(request) as T | undefined;
    } catch (error) {
      return answer(this.#toStatus(error));
    }
    if (held) return answer(undefined, held);

    // A call that is cancelled, or passes its deadline, leaves the queue and uses no ID.
    const cancelling = new AbortController();
    const cancel = (): void => cancelling.abort();
    call.once('cancelled', cancel);
    claim
      .during(Promise.resolve(ready).then(() => draw(request, { signal: cancelling.signal })))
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
