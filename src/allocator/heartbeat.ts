import type { Clock } from '../clock.js';
import { messageOf } from '../errors.js';
import { HEARTBEAT_MS, SILENT_AFTER_MS } from '../store/core/timing.js';
import { type Session, TryAgain } from '../store/dialects/dialect.js';
import type { Observation } from '../store/epochs/epoch.js';
import { Registration } from '../store/fleet/registration.js';
import type { Store } from '../store/store.js';
import { Tenure } from './tenure.js';
import { Witness } from './witness.js';

export interface HeartbeatDuties {
  applyFloors(floors: ReadonlyMap<string, bigint>): void;
  dropBlocks(): void;
  /** `askedMs` is the monotonic time before the beat's own time was read. */
  renew(sql: Session, beat: Observation, askedMs: number): Promise<void>;
  isTimeKept(sql: Session): Promise<boolean>;
}

/** The node's one loop: it stays registered, obeys advances, keeps its worker slot and watches for rewinds. */
export class Heartbeat {
  readonly tenure: Tenure;
  readonly #store: Store;
  readonly #clock: Clock;
  readonly #duties: HeartbeatDuties;
  readonly #registration: Registration;
  readonly #witness: Witness;
  #timer: NodeJS.Timeout | undefined;
  #beating: Promise<void> | undefined;
  #hearing: Promise<void> | undefined;
  #stopped = false;
  #last: Observation | undefined;
  #lastMs = -Infinity;
  #failing = false;
  #isIntroducing = false;
  #isKnown = true;

  constructor(store: Store, clock: Clock, duties: HeartbeatDuties) {
    this.#store = store;
    this.#clock = clock;
    this.#duties = duties;
    this.#registration = new Registration(store.database, store.epochs);
    this.tenure = new Tenure(clock);
    this.#witness = new Witness({
      store,
      clock,
      tenure: this.tenure,
      nodeId: this.nodeId,
      isTimeKept: duties.isTimeKept,
    });
  }

  get nodeId(): string {
    return this.#registration.nodeId;
  }

  /** Whether the store has answered lately. */
  get isFresh(): boolean {
    return this.#clock.monotonicMs() - this.#lastMs < SILENT_AFTER_MS;
  }

  /** Registers the node before its first lease, so that no advance can miss it and no other node vouch without it. */
  async join(): Promise<void> {
    await this.#store.settled();
    await this.beatNow();
    await this.#hearing;
    await this.#store.nodes.awaitIntroduction(this.nodeId);
  }

  /** The others vouch without waiting for a node that has been silent. So it is introduced again before it leases. */
  checkKnown(): void {
    if (!this.#isKnown || this.tenure.isSilent) throw new TryAgain('this node has been out of touch with it');
  }

  /** Beats at once, or joins the beat under way. The loop goes on from there. */
  beatNow(): Promise<void> {
    if (this.#stopped) return Promise.resolve();
    clearTimeout(this.#timer);
    return (this.#beating ??= this.#beat().finally(() => {
      this.#beating = undefined;
      if (this.#stopped) return;
      // A failed beat has retried for seconds already, and the node has news to catch up on when the store is back.
      const isHurried = this.#failing || !this.#last?.epoch.isSettled || !this.tenure.holds();
      this.#timer = setTimeout(() => void this.beatNow().catch(() => {}), HEARTBEAT_MS / (isHurried ? 4 : 1)).unref();
    }));
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    clearTimeout(this.#timer);
    this.tenure.stop();
    await this.#beating?.catch(() => {});
  }

  /** A last beat, since nobody can learn from this node afterwards that the store lost its leases. Then it leaves. */
  async leave(): Promise<void> {
    if (this.#last) {
      await this.#store.database.run((sql) => this.#attempt(sql, true));
      await this.#hearing;
    }
    await this.#store.nodes.remove(this.nodeId);
  }

  async #beat(): Promise<void> {
    const { database, telemetry, location } = this.#store;
    try {
      await database.run((sql) => this.#attempt(sql, false), { isUrgent: true });
    } catch (error) {
      if (this.#last && !this.#failing) telemetry.log.error({ event: 'store-down' }, messageOf(error));
      this.#failing = true;
      throw error;
    }
    if (this.#failing) telemetry.log.info({ event: 'store-up' }, `The store ${location} is back`);
    this.#failing = false;
  }

  /** If it fails, the next beat tries again. */
  async #introduce(): Promise<void> {
    this.#isIntroducing = true;
    await this.#store.nodes.awaitIntroduction(this.nodeId).then(
      () => (this.#isKnown = true),
      () => {},
    );
    this.#isIntroducing = false;
  }

  async #attempt(sql: Session, isLast: boolean): Promise<void> {
    const { epochs, tags } = this.#store;
    const asked = this.tenure.now();
    const seen = await epochs.observe(sql);
    // A node that is just starting holds nothing, and will lease above every floor.
    if (this.#last) this.#duties.applyFloors(await tags.floorsBetween(sql, this.#last, seen));
    const isIntact = await this.#registration.beat(sql, seen, { isLast });
    // An advance may have gone on without this node, and a restore may have lost its floor since.
    if (this.tenure.hasLapsed) this.#duties.dropBlocks();
    if (this.tenure.isSilent) this.#isKnown = false;
    this.tenure.renew(asked);
    if (!this.#isKnown && !this.#isIntroducing && !isLast) void this.#introduce();
    this.#last = seen;
    this.#lastMs = asked.monotonicMs;
    try {
      await this.#duties.renew(sql, seen, asked.monotonicMs);
    } finally {
      // If this fails, the next beat tries again, and reports the outage if there is one.
      this.#hearing = this.#witness.hear({ seen, askedMs: asked.monotonicMs, isIntact });
      this.#hearing.catch(() => {});
    }
  }
}
