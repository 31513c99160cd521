import { invariant, SegmintError } from '../../errors.js';
import { settle } from '../../settle.js';
import type { Link } from '../backend/link.js';
import { Branch } from './branch.js';
import type { Coordinator } from './coordinator.js';
import { Snapshot } from './snapshot.js';
import type { Isolation } from './snapshots.js';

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
  readonly #wanted = new Set<string>();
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
    return [...this.#wanted];
  }

  get mayHaveWritten(): boolean {
    return this.#branches.some(({ wrote }) => wrote);
  }

  /**
   * Opens the snapshot on the first sources that are known to be needed. A use of any other is a miss. What is read
   * `ahead` of the sources' answers counts only after `confirm`.
   */
  async open(sources: readonly string[], { ahead = false } = {}): Promise<void> {
    for (const source of sources) this.#wanted.add(source);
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
    if (!this.#joined.has(source)) await this.open([source]);
    return this.#joined.get(source) ?? this.#miss();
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
    if (this.missed || !(await this.#isWhole())) this.#miss();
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

  #miss(): never {
    this.missed = true;
    throw halfCommitted(this.sources);
  }

  #begin(link: Link): Branch {
    const branch = new Branch(link, { isolation: this.#coordinator.snapshots.unlessDefault(link, this.#isolation) });
    if (this.#settings) branch.set(this.#settings);
    this.#branches.push(branch);
    return branch;
  }
}

export function halfCommitted(sources: readonly string[]): SegmintError {
  const message = `A transaction is committed on only some of the sources ${sources.join(', ')}, and has not been finished`;
  return new SegmintError('SEGMINT_UNAVAILABLE', message);
}
