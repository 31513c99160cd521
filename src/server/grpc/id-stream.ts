import type { ServerDuplexStream, StatusObject } from '@grpc/grpc-js';
import { SegmintError } from '../../errors.js';
import { MAX_IDS_PER_CALL } from '../../limits.js';
import type { Range } from '../../range.js';
import { atEndOfTurn } from '../../stages.js';
import { bytesForIds, type Claim } from '../memory/budget.js';
import type { Meter } from '../metrics.js';
import type { IdRequest } from './definition.js';
import { toStatus } from './to-status.js';

export type Answer<T> = (failure: StatusObject | undefined, value?: T) => void;

const MAX_UNANSWERED = 16;
/** Keeps one stream from taking the room of many. */
const MAX_UNSENT_BYTES = 2 ** 20;
/** What HTTP/2 lets a caller send to a stream that is no longer read, and Node's buffer. */
const UNREAD_BYTES = 96 * 2 ** 10;

/** What to reserve for the answer. A count past the limit is refused by name later. */
export function answerBytes({ count = 1 }: IdRequest): number {
  return count <= MAX_IDS_PER_CALL ? bytesForIds(count) : 0;
}

type Serve = (request: IdRequest, answer: Answer<Range[]>) => void;

/** Answers one stream's requests in order. It soon stops reading when one waits for IDs, or when the caller lags. */
export class IdStream {
  readonly #call: ServerDuplexStream<IdRequest, Range[]>;
  readonly #meter: Meter;
  readonly #claim: Claim;
  readonly #serve: Serve;
  readonly #unanswered: IdRequest[] = [];
  #waiting = false;
  #hasLagged = false;
  /** Reserved for answers that the caller has not yet taken. */
  #unsentBytes = 0;
  /** What ends the stream once the request in hand is answered. */
  #ending: StatusObject | undefined;

  constructor(call: ServerDuplexStream<IdRequest, Range[]>, meter: Meter, claim: Claim, serve: Serve) {
    this.#call = call;
    this.#meter = meter;
    this.#claim = claim;
    this.#serve = serve;
    const proceed = (): void => this.#proceed();
    call.on('data', (request: IdRequest) => {
      const unanswered = this.#unanswered.push(request);
      if (unanswered === 1) atEndOfTurn(proceed);
      else if (unanswered >= MAX_UNANSWERED) this.#pause();
    });
    call.on('drain', proceed).on('end', proceed);
  }

  /** Ends with UNAVAILABLE, after the answers already made. */
  end(reason: string): void {
    this.#ending ??= toStatus(new SegmintError('SEGMINT_CLOSED', `${reason}. Open another stream`));
    this.#proceed();
  }

  #pause(): void {
    this.#call.pause();
    if (!this.#hasLagged && !this.#claim.tryTake(UNREAD_BYTES)) this.#claim.drop();
    this.#hasLagged = true;
  }

  #proceed(): void {
    const call = this.#call;
    while (!this.#waiting && call.writable) {
      if (this.#ending) return this.#fail(this.#ending);
      if (call.writableNeedDrain || this.#unsentBytes > MAX_UNSENT_BYTES) return;
      const request = this.#unanswered.shift();
      if (!request) return void (call.readableEnded ? call.end() : call.resume());
      this.#answer(request);
    }
  }

  #answer(request: IdRequest): void {
    const answered = this.#meter.start();
    let isLate = false;
    this.#waiting = true;
    this.#serve(request, (failure, ranges) => {
      this.#waiting = false;
      if (failure) return this.#fail(failure);
      this.#send(ranges!, answerBytes(request));
      answered?.();
      if (isLate) this.#proceed();
    });
    isLate = true;
  }

  #send(ranges: Range[], bytes: number): void {
    this.#claim.noteProgress();
    if (bytes === 0) return void this.#call.write(ranges);
    this.#unsentBytes += bytes;
    this.#call.write(ranges, () => {
      this.#unsentBytes -= bytes;
      this.#claim.giveBack(bytes);
      this.#proceed();
    });
  }

  /** This is how grpc-js takes a stream's status. It sends what was written first. */
  #fail(failure: StatusObject): void {
    this.#call.emit('error', failure);
  }
}
