import { invariant, SegmintError } from '../../errors.js';
import { isMysqlError } from '../../mysql/errors.js';
import type { Value } from '../../mysql/quote.js';
import { again, retry } from '../../retry.js';
import { settle } from '../../settle.js';
import type { Answer, Link, RowOptions } from '../backend/link.js';
import type { Sources } from '../backend/sources.js';
import { Branch, transactionEnded } from './branch.js';
import { Snapshot } from './snapshot.js';
import type { Isolation, Snapshots } from './snapshots.js';

interface Context {
  readonly sources: Sources;
  readonly snapshots: Snapshots;
}

export interface Query {
  readonly source: string;
  readonly sql: string;
  readonly options: RowOptions;
  readonly values?: readonly Value[] | undefined;
}

export interface ReaderOptions {
  /** These hold on each connection until it is closed. */
  readonly settings?: Record<string, number> | undefined;
  /** A lower level gives the latest rows, in no snapshot. */
  readonly isolation?: Isolation;
  /** Called before each try at opening the snapshot on several sources. */
  readonly onOpening?: () => void;
  /** Whether its reads are known to take a moment at most. */
  readonly isQuick?: boolean;
}

/** Runs `read` in one snapshot, and again if it misses. With `ahead`, its first run does not wait for the snapshot's check. */
export function withReader<T>(
  context: Context,
  sources: readonly string[],
  options: ReaderOptions & { readonly ahead: boolean },
  read: (reader: Reader) => Promise<T>,
): Promise<T> {
  // Each miss adds a source. A table that was rebuilt since the snapshot began can't be read in it.
  const maxAttempts = context.sources.all.length + 3;
  return retry({ maxAttempts, when: (error) => isMysqlError(error, 'ER_TABLE_DEF_CHANGED') }, async (attempt) => {
    const reader = new Reader(context, 'reader', options);
    try {
      await reader.open(sources, { ahead: attempt === 1 && options.ahead });
      // Even an error, such as for a subquery's second row, may come of a torn read.
      const result = await read(reader).finally(() => reader.confirm());
      if (reader.mayHaveWritten) await reader.commit();
      return result;
    } catch (error) {
      if (!reader.missed && error !== transactionEnded) throw error;
      sources = reader.sources;
      return again;
    } finally {
      void reader.close();
    }
  });
}

/** The connections of one statement that reads with several queries, all in one snapshot. */
export class Reader {
  /** Set once a source has turned out not to fit the snapshot. The statement must start again, with all its `sources`. */
  missed = false;
  /** Set while what is read ahead may yet turn out to be torn. */
  isTentative = false;
  /** When its sources had all opened their snapshots. The time since then is that of its queries. */
  openedAtMs: number | undefined;
  readonly #context: Context;
  readonly #lane: 'reader' | 'held';
  readonly #options: ReaderOptions;
  readonly #isolation: Isolation;
  readonly #snapshot: Snapshot | undefined;
  readonly #joined = new Map<string, Promise<Branch>>();
  readonly #wanted = new Set<string>();
  readonly #branches: Branch[] = [];

  constructor(context: Context, lane: 'reader' | 'held', options: ReaderOptions = {}) {
    const { isolation, onOpening } = options;
    this.#context = context;
    this.#lane = lane;
    this.#options = options;
    this.#isolation = isolation ?? 'REPEATABLE READ';
    this.#snapshot = isolation ? undefined : new Snapshot(context.snapshots, onOpening);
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

  /** Sends each open source its queries and the end of its branch in one write. That wipes the queries' warnings. */
  sendLast(queries: readonly Query[]): Promise<Answer[]> {
    const answers = queries.map(({ source, sql, options, values }) =>
      this.#branchOn(source).query(sql, options, values),
    );
    // A prepared statement takes several round trips.
    if (!queries.some(({ values }) => values)) for (const branch of this.#branches) void branch.rollback();
    return settle(answers);
  }

  abandon(): void {
    for (const { link } of this.#branches) link.abandon();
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
    const { sources, snapshots } = this.#context;
    const borrow = async (): Promise<void> => {
      for (const name of names) this.#begin(await sources.get(name).acquire(this.#lane));
    };
    await (names.length > 1 ? snapshots.inTurnFor([this.#lane, ...names], borrow) : borrow());
    if (names.length > 1 && ahead) {
      this.isTentative = true;
      await this.#snapshot?.openAhead(this.#branches, this.#options.isQuick ?? false);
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
    const verdicts = snapshot ? await settle(this.#branches.map((branch) => snapshot.admits(branch))) : [];
    this.openedAtMs ??= performance.now();
    return !verdicts.includes(false);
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
    const branch = new Branch(link, { isolation: this.#context.snapshots.unlessDefault(link, this.#isolation) });
    if (this.#options.settings) branch.set(this.#options.settings);
    this.#branches.push(branch);
    return branch;
  }
}

export function halfCommitted(sources: readonly string[]): SegmintError {
  const message = `A transaction is committed on only some of the sources ${sources.join(', ')}, and has not been finished`;
  return new SegmintError('SEGMINT_UNAVAILABLE', message);
}
