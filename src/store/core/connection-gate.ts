import { SegmintError } from '../../errors.js';
import { MAX_CONNECTIONS } from '../dialects/dialect.js';

const MAX_WAIT_MS = 2000;
/** A queue that moves is waited for this many times as long. */
const MAX_WAITS = 4;
const MAX_WAITERS = 50_000;
/** Work that has run for this long may be the start of a stall. */
const SUSPECT_MS = 250;
const STALL_MEMORY_MS = 3000;

/** `stalled` is a wait for a lock that ran out. `dropped` is any failure that cost the connection. */
export type Ending = 'done' | 'stalled' | 'dropped';

export interface Place {
  readonly startedMs: number;
  readonly isUrgent: boolean;
}

/**
 * Decides how many connections are in use. Work queues behind them, and one more is allowed only while the database is
 * seen to answer. So when it stalls, a fleet keeps the connections that it had.
 */
export class ConnectionGate {
  readonly #busy = new Set<Place>();
  readonly #urgent = new Set<() => void>();
  readonly #waiting = new Set<() => void>();
  #allowed = 1;
  #finished = 0;
  #stalledMs = -Infinity;
  #hasBeatenSinceStall = false;

  /** About how many connections are open and unused. */
  get idle(): number {
    return Math.max(0, this.#allowed - this.#busy.size);
  }

  /** Urgent work, the heartbeat, goes first. */
  enter(isUrgent: boolean): Place | Promise<Place> {
    if (this.idle > 0) return this.#occupy(isUrgent);
    if (this.#waiting.size >= MAX_WAITERS) throw noConnection();
    const queue = isUrgent ? this.#urgent : this.#waiting;
    return new Promise((resolve, reject) => {
      const admit = (): void => {
        clearTimeout(timer);
        resolve(this.#occupy(isUrgent));
      };
      let [waits, seen] = [1, this.#finished];
      const timer = setTimeout(() => {
        if (seen === this.#finished || waits++ === MAX_WAITS) return queue.delete(admit) && reject(noConnection());
        seen = this.#finished;
        timer.refresh();
      }, MAX_WAIT_MS);
      queue.add(admit);
    });
  }

  leave(place: Place, ending: Ending): void {
    const nowMs = performance.now();
    const waiting = this.#allowed < MAX_CONNECTIONS ? this.#urgent.size + this.#waiting.size : 0;
    const wasStalled = nowMs - this.#stalledMs < STALL_MEMORY_MS;
    this.#busy.delete(place);
    if (ending === 'done') {
      this.#finished++;
      this.#hasBeatenSinceStall ||= place.isUrgent;
      const [oldest] = this.#busy;
      const isQuick = nowMs - Math.min(place.startedMs, oldest?.startedMs ?? nowMs) < SUSPECT_MS;
      // One waiter takes this place. A place with no connection behind it would be filled at the next stall.
      if (waiting > 1 && isQuick && !wasStalled) this.#allowed++;
    } else {
      // A heartbeat that got through between two stalls shows that one row is locked, and not the database.
      if (ending === 'stalled' && waiting > 0 && wasStalled && this.#hasBeatenSinceStall) this.#allowed++;
      if (ending === 'dropped') this.#allowed = Math.max(1, this.#allowed - 1);
      this.#stalledMs = nowMs;
      this.#hasBeatenSinceStall = false;
    }
    for (const queue of [this.#urgent, this.#waiting]) {
      for (const admit of queue) {
        if (this.idle === 0) return;
        queue.delete(admit);
        admit();
      }
    }
  }

  #occupy(isUrgent: boolean): Place {
    const place = { startedMs: performance.now(), isUrgent };
    this.#busy.add(place);
    return place;
  }
}

function noConnection(): SegmintError {
  return new SegmintError('SEGMINT_UNAVAILABLE', `no connection was free for ${MAX_WAIT_MS} ms`);
}
