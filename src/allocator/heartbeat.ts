import type { Clock } from '../clock.js';
import { messageOf } from '../errors.js';
import type { Session } from '../store/dialects/dialect.js';
import { HEARTBEAT_MS, SILENT_AFTER_MS } from '../store/fleet/nodes.js';
import { Registration } from '../store/fleet/registration.js';
import type { Observation } from '../store/core/store-record.js';
import type { Store } from '../store/store.js';

export interface HeartbeatDuties {
  applyFloors(floors: ReadonlyMap<string, bigint>): void;
  /** `askedMs` is the monotonic time before the beat's own time was read. */
  renew(sql: Session, beat: Observation, askedMs: number): Promise<void>;
}

/** The node's one loop: it stays registered, obeys advances, keeps its worker slot and watches for rewinds. */
export class Heartbeat {
  readonly #store: Store;
  readonly #clock: Clock;
  readonly #duties: HeartbeatDuties;
  readonly #registration: Registration;
  #timer: NodeJS.Timeout | undefined;
  #beating: Promise<void> | undefined;
  #stopped = false;
  #last: Observation | undefined;
  #lastMs = -Infinity;
  #failing = false;
  #reviewedStamp: string | undefined;
  #reviewing = false;

  constructor(store: Store, clock: Clock, duties: HeartbeatDuties) {
    this.#store = store;
    this.#clock = clock;
    this.#duties = duties;
    this.#registration = new Registration(store);
  }

  get nodeId(): string {
    return this.#registration.nodeId;
  }

  /** Whether the store has answered lately. */
  get isFresh(): boolean {
    return this.#clock.monotonicMs() - this.#lastMs < SILENT_AFTER_MS;
  }

  /** Beats at once, or joins the beat under way. The loop goes on from there. */
  beatNow(): Promise<void> {
    if (this.#stopped) return Promise.resolve();
    clearTimeout(this.#timer);
    return (this.#beating ??= this.#beat().finally(() => {
      this.#beating = undefined;
      if (this.#stopped) return;
      // A failed beat has retried for seconds already, and the node has news to catch up on when the store is back.
      const pauseMs = this.#failing ? HEARTBEAT_MS / 4 : HEARTBEAT_MS;
      this.#timer = setTimeout(() => void this.beatNow().catch(() => {}), pauseMs).unref();
    }));
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    clearTimeout(this.#timer);
    await this.#beating?.catch(() => {});
  }

  async #beat(): Promise<void> {
    const { database, telemetry, location } = this.#store;
    try {
      await database.run((sql) => this.#attempt(sql));
    } catch (error) {
      if (this.#last && !this.#failing) telemetry.log.error({ event: 'store-down' }, messageOf(error));
      this.#failing = true;
      throw error;
    }
    if (this.#failing) telemetry.log.info({ event: 'store-up' }, `The store ${location} is back`);
    this.#failing = false;
    void this.#review();
  }

  async #attempt(sql: Session): Promise<void> {
    const { record, tags, telemetry } = this.#store;
    const askedMs = this.#clock.monotonicMs();
    const last = this.#last;
    const beat = await record.observe(sql, last);
    // A node that is just starting holds nothing, and will lease above every floor.
    if (last && (beat.floorsVersion !== last.floorsVersion || beat.stamp !== last.stamp)) {
      this.#duties.applyFloors(await tags.floors(sql));
    }
    await this.#registration.beat(sql, beat);
    if (last && beat.incarnation !== last.incarnation) {
      telemetry.rewind('incarnation', 'every tag will skip forward before its next lease');
    }
    this.#last = beat;
    this.#lastMs = askedMs;
    await this.#duties.renew(sql, beat, askedMs);
  }

  /** Runs beside the loop, since many tags may take longer than a node may be silent. */
  async #review(): Promise<void> {
    const { stamp } = this.#last!;
    if (stamp === this.#reviewedStamp || this.#reviewing) return;
    this.#reviewing = true;
    try {
      await this.#store.guard.review();
      this.#reviewedStamp = stamp;
    } catch {
      // The next beat tries again, and reports the outage if there is one.
    }
    this.#reviewing = false;
  }
}
