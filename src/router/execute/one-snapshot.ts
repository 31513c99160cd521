import { isMysqlError } from '../../mysql/errors.js';
import { lockingOf } from '../plan/lock.js';
import type { Dml } from '../sql/ast.js';
import { hasUnknownCalls } from '../sql/portable.js';
import type { Statement } from '../sql/parse.js';
import { readBetweenCommits } from '../transaction/between-commits.js';
import type { Branch } from '../transaction/branch.js';
import type { Coordinator } from '../transaction/coordinator.js';
import { Reader, withReader } from '../transaction/reader.js';
import type { SharedReads } from '../transaction/shared-reads.js';
import type { Isolation } from '../transaction/snapshots.js';
import type { Transaction } from '../transaction/transaction.js';

/** A transaction's second connection would wait for ever behind DDL that waits for its first. */
export const besideTransaction = { lock_wait_timeout: 1 };

/** Keeps the reads of one statement in one snapshot, in the way that its transaction allows. */
export class OneSnapshot {
  /** How long the last reads on connections of their own took, without the wait for their snapshot. */
  readingMs: number | undefined;
  readonly #coordinator: Coordinator;
  readonly #statement: Statement<Dml>;
  /** Set while the reads are made on connections of their own. */
  #reader: Reader | undefined;
  /** Set while they are made in the transaction. It is told of each source before that is read. */
  #beforeRead: ((sources: readonly string[]) => unknown) | undefined;
  /** Set once a READ COMMITTED transaction is known to need its own connections for the statement. */
  #isBetweenCommits = false;

  constructor(coordinator: Coordinator, statement: Statement<Dml>) {
    this.#coordinator = coordinator;
    this.#statement = statement;
  }

  get isOpen(): boolean {
    return this.#reader !== undefined || this.#beforeRead !== undefined;
  }

  /** Whether the rows that are being read may yet have to be read again, and so must not go to the caller. */
  get isTentative(): boolean {
    return this.#reader?.isTentative ?? this.#isBetweenCommits;
  }

  /** Whether each query sees the latest rows. A read must then ask each source once, or else throw `Overtaken`. */
  get isAbsent(): boolean {
    return this.#isBetweenCommits && this.#beforeRead !== undefined;
  }

  /** Set while the reads are made on connections of their own. */
  get reader(): Reader | undefined {
    return this.#reader;
  }

  /** Set if the statement's reads may be made among those of others. */
  get sharedReads(): SharedReads | undefined {
    return !this.isOpen && this.#onlyLooks ? this.#coordinator.sharedReads : undefined;
  }

  /** Readies a source for a read. Gives the branch to send it on, unless that is the transaction's. */
  async branchOn(source: string): Promise<Branch | undefined> {
    await this.#beforeRead?.([source]);
    return this.#reader?.on(source);
  }

  /** The branch on which temporary tables can be joined with the snapshot's rows, if it has connections of its own. */
  ownBranchOn(source: string): Promise<Branch> | undefined {
    return this.#reader?.on(source);
  }

  async run<T>(transaction: Transaction | undefined, sources: readonly string[], read: () => Promise<T>): Promise<T> {
    if (this.isOpen) {
      await (this.#reader ? this.#reader.open(sources) : this.#beforeRead?.(sources));
      return read();
    }
    if (!transaction) return this.#runApart(sources, read);
    const isolation = await transaction.isolation(sources[0]);
    if (isolation === 'REPEATABLE READ') {
      const enter = (names: readonly string[]): Promise<void> => transaction.enterSnapshot(names, this.#statement);
      await enter(sources);
      return this.#runInTransaction(enter, read);
    }
    // SERIALIZABLE locks what it reads, and READ UNCOMMITTED promises nothing.
    if (isolation !== 'READ COMMITTED') return read();
    if (this.#mayLeave(transaction)) {
      try {
        return await this.#runApart(sources, read, besideTransaction);
      } catch (error) {
        if (!isMysqlError(error, 'ER_LOCK_WAIT_TIMEOUT')) throw error;
      }
    }
    this.#isBetweenCommits = true;
    const names = new Set(sources);
    const note = (more: readonly string[]): void => more.forEach((name) => names.add(name));
    const reach = { names, mayWrite: hasUnknownCalls(this.#statement.root) };
    return this.#runInTransaction(note, () => readBetweenCommits(this.#coordinator, transaction, reach, read));
  }

  /** Runs reads that start no snapshot and take no lock. They see the latest rows, and the transaction's own. */
  async runOnLatest<T>(transaction: Transaction | undefined, read: () => Promise<T>): Promise<T> {
    const [reader, beforeRead] = [this.#reader, this.#beforeRead];
    this.#beforeRead = undefined;
    try {
      return await this.#runApart([], read, undefined, transaction?.hasWritten ? 'READ UNCOMMITTED' : 'READ COMMITTED');
    } finally {
      [this.#reader, this.#beforeRead] = [reader, beforeRead];
    }
  }

  /** For rows that are read as the caller takes them. If this opens no snapshot, `rows` must call `run` itself. */
  async *stream<T>(
    transaction: Transaction | undefined,
    sources: readonly string[],
    rows: () => AsyncGenerator<T>,
  ): AsyncGenerator<T> {
    if (transaction && !((await transaction.isolation(sources[0])) === 'READ COMMITTED' && this.#mayLeave(transaction)))
      return yield* rows();
    const leave = transaction ? undefined : await this.#coordinator.sources.admit();
    const reader = new Reader(this.#coordinator, transaction ? 'reader' : 'held', {
      settings: transaction && besideTransaction,
    });
    let begun = false;
    try {
      await (this.#reader = reader).open(sources);
      for await (const batch of rows()) {
        begun = true;
        yield batch;
      }
      if (reader.mayHaveWritten) await reader.commit();
      return;
    } catch (error) {
      if (begun || !transaction || !isMysqlError(error, 'ER_LOCK_WAIT_TIMEOUT')) throw error;
    } finally {
      this.#reader = undefined;
      await reader.close();
      leave?.();
    }
    this.#isBetweenCommits = true;
    yield* rows();
  }

  /** Whether other connections would give the same answer as the transaction's own. */
  #mayLeave(transaction: Transaction): boolean {
    return !this.#isBetweenCommits && !transaction.hasWritten && this.#onlyLooks;
  }

  get #onlyLooks(): boolean {
    const { root } = this.#statement;
    return root.kind === 'query' && !hasUnknownCalls(root) && !lockingOf(root);
  }

  #runApart<T>(
    sources: readonly string[],
    read: () => Promise<T>,
    settings?: Record<string, number>,
    isolation?: Isolation,
  ): Promise<T> {
    return withReader(this.#coordinator, sources, { settings, isolation, ahead: this.#onlyLooks }, (reader) => {
      this.#reader = reader;
      return read();
    }).finally(() => {
      this.readingMs = performance.now() - (this.#reader?.openedAtMs ?? 0);
      this.#reader = undefined;
    });
  }

  async #runInTransaction<T>(beforeRead: (sources: readonly string[]) => unknown, read: () => Promise<T>): Promise<T> {
    this.#beforeRead = beforeRead;
    try {
      return await read();
    } finally {
      this.#beforeRead = undefined;
    }
  }
}
