import { isolationSql } from '../../mysql/isolation.js';
import { sleep } from '../../waiting.js';
import { asText, type Link } from '../backend/link.js';
import type { Sources } from '../backend/sources.js';
import type { TransactionOptions } from '../sql/parse-control.js';
import { Gate } from './gate.js';
import { Habit } from './habit.js';
import { LostHalves } from './lost-halves.js';
import { Presence } from './presence.js';
import type { Recovery } from './recovery.js';
import { Respite } from './respite.js';
import { latestTallies, type Mismatch, mismatchesOf } from './tallies.js';
import { Turns } from './turns.js';

/** Behind the closed gate, the commits that were decided before it end within these pauses, unless their router failed. */
const drainPausesMs = [0, 0, 1, 2, 4, 8, 16];
const recoveryPauseMs = 50;
const contentionMs = 100;
/** Quick readers share the cost of the gate, so they try without it more seldom. */
const quickContentionMs = 500;
/** Time for a server to drop a frozen router, and for recovery to finish its commit. */
const waitLimitMs = 10_000;

export type Isolation = TransactionOptions['isolation'];

/** Reads the tallies of several sources, and gives those that don't match. */
export type Look = () => Promise<readonly Mismatch[]>;

/** What a router's readers share in finding a moment at which no commit is half visible. */
export class Snapshots {
  readonly turns = new Turns();
  readonly presence: Presence;
  readonly lostHalves: LostHalves;
  readonly #gate: Gate;
  readonly #respite = new Respite();
  readonly #recovery: Recovery;
  readonly #habits = new WeakMap<object, Habit>();
  readonly #defaultIsolations = new WeakMap<Link['pooled'], Isolation>();
  /** When each mismatch that outlasted a closed gate was first seen, by its difference. */
  readonly #stuckSinceMs = new Map<bigint, number>();
  readonly #borrowing = new Map<string, Promise<void>>();
  /** The tries without the gate that have failed in a row. */
  #misses = 0;
  #missedAtMs = 0;

  constructor(sources: Sources, recovery: Recovery, warn: (message: string) => void) {
    this.presence = new Presence(sources);
    this.#gate = new Gate(sources, this.presence);
    this.#recovery = recovery;
    this.lostHalves = new LostHalves(sources, this.presence, (look) => this.#behindGate(look), warn);
  }

  /** To be called every few seconds. Never fails. */
  upkeep(): Promise<void> {
    this.presence.callSilent();
    return this.lostHalves.check();
  }

  /** The level of the transactions that are begun on a connection without one, once it has been asked. */
  knownIsolation(link: Link): Isolation {
    return this.#defaultIsolations.get(link.pooled);
  }

  /** Closes the connection if it fails. */
  async askIsolation(link: Link): Promise<Isolation> {
    const [[row]] = await link.query<Isolation[][]>(isolationSql(link.source.flavor), asText).catch((error) => {
      link.destroy();
      throw error;
    });
    this.#defaultIsolations.set(link.pooled, row?.[0]);
    return row?.[0];
  }

  /** The level that a transaction must name on a connection. Its default is asked for the next time, and not waited for. */
  unlessDefault(link: Link, isolation: Isolation): Isolation {
    const known = this.knownIsolation(link);
    if (!known) this.askIsolation(link).catch(() => {});
    return known === isolation ? undefined : isolation;
  }

  habitOf(statement: object): Habit {
    let habit = this.#habits.get(statement);
    if (!habit) this.#habits.set(statement, (habit = new Habit()));
    return habit;
  }

  /** Repeats `look` until it finds no mismatch, and says whether it did. The first try makes no other router wait. */
  async align(look: Look): Promise<boolean> {
    if (this.#respite.isOn && (await this.#respite.use(look)).length === 0) return true;
    return (!this.#isContended() && (await this.#lookUngated(look))) || this.#persist(look);
  }

  /** Whether other routers commit so often that a try without the gate would mostly be wasted. */
  #isContended(isQuick = false): boolean {
    return this.#misses >= 2 && performance.now() - this.#missedAtMs < (isQuick ? quickContentionMs : contentionMs);
  }

  /** Runs `look` exactly once. If its reads are quick, commits may be held a little longer for those that follow. */
  async lookOnce(look: Look, isQuick: boolean): Promise<void> {
    if (this.#respite.isOn) return void (await this.#respite.use(look));
    const askedAtMs = performance.now();
    const held = async (isGated: boolean): ReturnType<Look> => {
      const waitedMs = performance.now() - askedAtMs;
      const mismatches = await look();
      // Behind the gate, the commit that was in the way is ending, and the reader will be back.
      if (isQuick && (isGated || mismatches.length === 0)) await this.#respite.offer(askedAtMs, waitedMs);
      return mismatches;
    };
    if (!this.#isContended(isQuick) || !(await this.#gate.whileClosed(() => held(true))))
      await this.#lookUngated(() => held(false));
  }

  async #lookUngated(look: Look): Promise<boolean> {
    const matched = (await this.turns.take('open', look)).length === 0;
    this.#misses = matched ? 0 : this.#misses + 1;
    if (!matched) this.#missedAtMs = performance.now();
    return matched;
  }

  /** Readers take their connections one reader after another. On a full server they would otherwise each hold a part. */
  inTurnFor(sources: readonly string[], borrow: () => Promise<void>): Promise<void> {
    const key = sources.join();
    // What fails one would fail those behind it, who need not wait to hear it.
    const turn = this.#borrowing.get(key)?.then(borrow) ?? borrow();
    this.#borrowing.set(key, turn);
    return turn.finally(() => this.#borrowing.get(key) === turn && this.#borrowing.delete(key));
  }

  /** For snapshots that can't be opened twice: runs `open` behind the closed gate, once no commit is half done. */
  async alignOnce(open: () => Promise<unknown>): Promise<void> {
    const opened = await this.#persist(async () => {
      const mismatches = mismatchesOf(await this.presence.askAll(latestTallies));
      if (mismatches.length === 0) await open();
      return mismatches;
    });
    if (!opened) await open();
  }

  async #persist(look: Look): Promise<boolean> {
    const deadlineMs = performance.now() + waitLimitMs;
    while (performance.now() < deadlineMs) {
      const mismatches = await this.#behindGate(look);
      if (mismatches?.length === 0) return true;
      if (!mismatches) continue;
      if (mismatches.every((mismatch) => this.#isHopeless(mismatch))) break;
      // A router has failed in the middle of a commit, or a source has lost its half of one.
      void this.#recovery.run();
      void this.lostHalves.check();
      await sleep(recoveryPauseMs);
    }
    return false;
  }

  #behindGate(look: Look): Promise<readonly Mismatch[] | undefined> {
    return this.#gate.whileClosed(async () => {
      let mismatches = await look();
      for (const ms of drainPausesMs) {
        if (mismatches.length === 0) break;
        if (ms) await sleep(ms);
        mismatches = await look();
      }
      return mismatches;
    });
  }

  /** A commit can't be finished while the source that decided it is down, and not every reader should wait to learn that. */
  #isHopeless({ difference }: Mismatch): boolean {
    const sinceMs = this.#stuckSinceMs.get(difference);
    if (sinceMs !== undefined) return performance.now() - sinceMs > waitLimitMs;
    if (this.#stuckSinceMs.size >= 100) this.#stuckSinceMs.clear();
    this.#stuckSinceMs.set(difference, performance.now());
    return false;
  }
}
