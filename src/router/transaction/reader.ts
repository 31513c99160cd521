import { invariant, SegmintError } from '../../errors.js';
import { settle } from '../../settle.js';
import { withDeadline } from '../../waiting.js';
import type { Link } from '../backend/link.js';
import { Branch } from './branch.js';
import type { Coordinator } from './coordinator.js';
import { releaseWhenGiven } from './presence.js';
import { Snapshot } from './snapshot.js';
import type { Isolation } from './snapshots.js';

/** Connections that are not taken in order of name could be waited for in a circle. */
const lateWaitMs = 100;

/** The connections of one statement that reads with several queries, all in one snapshot. */
export class Reader {
  /** Set once a source has turned out not to fit the snapshot. The statement must start again, with all its `sources`. */
  missed = false;
  /** Set while what is read ahead may yet turn out to be torn. */
  isTentative = false;
  readonly #coordinator: Coordinator;
  readonly #lane: 'reader' | 'held';
  readonly #settings: Record<string, number> | undefined;
  readonly #isolation: Isolation;
  readonly #snapshot: Snapshot | undefined;
  readonly #joined = new Map<string, Promise<Branch>>();
  readonly #branches: Branch[] = [];
  /** A source for each of the queries that are known to be its last. */
  #expected: string[] = [];

  /** `settings` hold on each connection until it is closed. A lower `isolation` gives the latest rows, in no snapshot. */
  constructor(
    coordinator: Coordinator,
    lane: 'reader' | 'held',
    settings?: Record<string, number>,
    isolation?: Isolation,
  ) {
    this.#coordinator = coordinator;
    this.#lane = lane;
    this.#settings = settings;
    this.#isolation = isolation ?? 'REPEATABLE READ';
    this.#snapshot = isolation ? undefined : new Snapshot(coordinator.snapshots);
  }

  /** The sources that it has been asked for. */
  get sources(): string[] {
    return [...this.#joined.keys()];
  }

  get mayHaveWritten(): boolean {
    return this.#branches.some(({ wrote }) => wrote);
  }

  /**
   * Opens the snapshot on the first sources that are known to be needed. Any others join when they are used. What is read
   * `ahead` of the sources' answers counts only after `confirm`.
   */
  async open(sources: readonly string[], { ahead = false } = {}): Promise<void> {
    if (this.#joined.size > 0 || sources.length === 0) return;
    const names = [...new Set(sources)].sort();
    const opening = this.#openAll(names, ahead);
    for (const name of names)
      this.#joined.set(
        name,
        opening.then(() => this.#branchOn(name)),
      );
    await Promise.all(this.#joined.values());
  }

  async on(source: string): Promise<Branch> {
    if (this.#joined.size === 0) await this.open([source]);
    let joining = this.#joined.get(source);
    if (!joining) this.#joined.set(source, (joining = this.#joinLate(source, [...this.#joined.values()])));
    return joining;
  }

  /** Lets a branch's end go in one write with its last query. If more queries come, the statement must start again. */
  expect(queries: readonly string[]): void {
    if (this.isTentative) this.#expected = [...queries];
  }

  noteSent(source: string): void {
    if (!this.#expected.includes(source)) return;
    this.#expected.splice(this.#expected.indexOf(source), 1);
    if (!this.#expected.includes(source)) void this.#branchOn(source).rollback();
  }

  async confirm(): Promise<void> {
    if (await this.#isWhole()) return;
    this.missed = true;
    throw halfCommitted(this.sources);
  }

  /** For what a stored function has written. */
  async commit(): Promise<void> {
    await Promise.all(this.#branches.splice(0).map((branch) => branch.commitAlone()));
  }

  /** Never fails. */
  async close(): Promise<void> {
    await Promise.allSettled(this.#joined.values());
    await Promise.all(this.#branches.splice(0).map((branch) => branch.rollback()));
  }

  async #openAll(names: readonly string[], ahead: boolean): Promise<void> {
    const { sources, snapshots } = this.#coordinator;
    const borrow = async (): Promise<void> => {
      for (const name of names) this.#begin(await sources.get(name).acquire(this.#lane));
    };
    await (names.length > 1 ? snapshots.inTurnFor([this.#lane, ...names], borrow) : borrow());
    if (names.length > 1 && ahead && !snapshots.isContended) {
      this.isTentative = true;
      await this.#snapshot?.openAhead(this.#branches);
      return void this.#isWhole().then(
        (whole) => (this.isTentative = !whole),
        () => {},
      );
    }
    if (names.length > 1) await this.#snapshot?.open(this.#branches);
    if (!(await this.#isWhole())) throw halfCommitted(names);
  }

  async #isWhole(): Promise<boolean> {
    const snapshot = this.#snapshot;
    return !snapshot || !(await settle(this.#branches.map((branch) => snapshot.admits(branch)))).includes(false);
  }

  #branchOn(name: string): Branch {
    const branch = this.#branches.find(({ source }) => source === name);
    invariant(branch, 'an open source has its branch');
    return branch;
  }

  async #joinLate(name: string, earlier: readonly Promise<Branch>[]): Promise<Branch> {
    await Promise.all(earlier);
    const acquired = this.#coordinator.sources.get(name).acquire(this.#lane);
    const link = await withDeadline(lateWaitMs, () => acquired).catch(() => releaseWhenGiven(acquired));
    if (!link) {
      this.missed = true;
      throw halfCommitted(this.sources);
    }
    const branch = this.#begin(link);
    await this.confirm();
    return branch;
  }

  #begin(link: Link): Branch {
    const isDefault = this.#coordinator.snapshots.hasByDefault(link, this.#isolation);
    const branch = new Branch(link, isDefault ? {} : { isolation: this.#isolation });
    if (this.#settings) branch.set(this.#settings);
    this.#branches.push(branch);
    return branch;
  }
}

export function halfCommitted(sources: readonly string[]): SegmintError {
  const message = `A transaction is committed on only some of the sources ${sources.join(', ')}, and has not been finished`;
  return new SegmintError('SEGMINT_UNAVAILABLE', message);
}
