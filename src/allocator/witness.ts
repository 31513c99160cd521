import type { Clock } from '../clock.js';
import { SILENT_AFTER_MS, TENURE_MS } from '../store/core/timing.js';
import type { Session } from '../store/dialects/dialect.js';
import type { Observation } from '../store/epochs/epoch.js';
import { testify } from '../store/epochs/witnesses.js';
import type { Store } from '../store/store.js';
import type { Tenure } from './tenure.js';

/**
 * A node can't tell a database that is down from one that it is cut off from, where others lease. A restart may take
 * long, but a switchover or a rebuild is over quickly.
 */
const LONGEST_SWITCH_MS = 30_000;

/** A heartbeat that the store took. */
export interface Beat {
  readonly seen: Observation;
  /** On the monotonic clock, before it was sent. */
  readonly askedMs: number;
  /** Whether the store still had the one before. */
  readonly isIntact: boolean;
}

export interface WitnessParts {
  readonly store: Store;
  readonly clock: Clock;
  readonly tenure: Tenure;
  readonly nodeId: string;
  /** Whether the store still has the snowflake time that this node leased. */
  isTimeKept(sql: Session): Promise<boolean>;
}

/** In each new epoch, this node looks for its own leases, puts back what is missing, and vouches or objects. */
export class Witness {
  readonly #parts: WitnessParts;
  /** The last heartbeat in an epoch that was settled, and that this node had testified in. */
  #steady: Beat | undefined;
  #losses = 0;
  /** Leaf's and tinyid's own nodes can't testify, so this one watches how far their counters have come. */
  #foreignTotal = 0;
  #testified: { generation: string; losses: number } | undefined;
  #testifying: Promise<void> | undefined;
  #reviewedGeneration: string | undefined;
  #isReviewing = false;

  constructor(parts: WitnessParts) {
    this.#parts = parts;
  }

  /** Runs beside the heartbeats, since many tags may take longer than a node may be silent. */
  async hear(beat: Beat): Promise<void> {
    const { generation, epoch } = beat.seen;
    if (!beat.isIntact) this.#losses++;
    const hasTestified = (): boolean =>
      this.#testified?.generation === generation && this.#testified.losses === this.#losses;
    if (!hasTestified()) await (this.#testifying ??= this.#testify(beat).finally(() => (this.#testifying = undefined)));
    if (!hasTestified() || !epoch.isSettled) return;
    if (beat.askedMs >= (this.#steady?.askedMs ?? -Infinity)) this.#steady = beat;
    const foreignTotal = await this.#parts.store.review.foreignTotal();
    if (hasTestified()) this.#foreignTotal = Math.max(this.#foreignTotal, foreignTotal);
    if (this.#reviewedGeneration === generation || this.#isReviewing) return;
    this.#isReviewing = true;
    await this.#reviewAll(beat).finally(() => (this.#isReviewing = false));
  }

  async #testify({ seen }: Beat): Promise<void> {
    const { store, clock, tenure, nodeId, isTimeKept } = this.#parts;
    const [steady, losses] = [this.#steady, this.#losses];
    // A store that has a heartbeat has all that was committed before it.
    const sinceMs = steady && losses === this.#testified?.losses ? steady.askedMs - SILENT_AFTER_MS : -Infinity;
    const hasLostLeases = await store.review.mend(sinceMs, seen.nowMs);
    const foreignTotal = await store.review.foreignTotal();
    await store.database.run(
      async (sql) => {
        // The next heartbeat has this node look again.
        if (!store.epochs.isCurrent(seen)) return;
        const hasLost = hasLostLeases || foreignTotal < this.#foreignTotal || !(await isTimeKept(sql));
        if (hasLost) await store.epochs.object(sql, seen, steady?.seen.nowMs ?? 0);
        else await store.epochs.upholdObjection(sql, seen);
        this.#foreignTotal = foreignTotal;
        const longestMs = seen.epoch.cause === 'restarted' ? TENURE_MS : LONGEST_SWITCH_MS;
        const hasWatched =
          !!steady && clock.monotonicMs() - steady.askedMs < longestMs && tenure.isAwakeSince(steady.askedMs);
        await testify(store.database, sql, { nodeId, generation: seen.generation, hasWatched });
      },
      { isUrgent: true },
    );
    this.#testified = { generation: seen.generation, losses };
  }

  /** A restore of the tags' table alone may have taken a tag that was idle. */
  async #reviewAll({ seen }: Beat): Promise<void> {
    const { review, record } = this.#parts.store;
    await review.mend(-Infinity, seen.nowMs);
    if (record.opened.tagTable !== 'native') await review.enrolForeignRows();
    this.#reviewedGeneration = seen.generation;
  }
}
