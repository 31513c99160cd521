import { setImmediate as nextTurn } from 'node:timers/promises';
import { isMysqlError, mysqlError } from '../../mysql/errors.js';
import { quoteName, sameName, type Value } from '../../mysql/quote.js';
import { hasTemporaryTablesInXa } from '../../mysql/temporary-tables.js';
import { settle } from '../../settle.js';
import type { Answer, Link, RowOptions } from '../backend/link.js';
import type { Layout } from '../catalog/layout.js';
import type { TransactionOptions } from '../sql/parse-control.js';
import { type Branch, transactionEnded } from './branch.js';
import { Branches } from './branches.js';
import type { Coordinator } from './coordinator.js';
import type { Habit } from './habit.js';
import { Snapshot } from './snapshot.js';
import type { Isolation } from './snapshots.js';
import { touchTallies } from './tallies.js';

/** A server times a wait by its own clock. */
const clockSlackMs = 100;
const savepointVerbs = { savepoint: 'SAVEPOINT', 'rollback-to': 'ROLLBACK TO', release: 'RELEASE SAVEPOINT' };

/** Makes the branches on any number of sources act as one transaction: one failure, one clock, one set of savepoints. */
export class Transaction {
  /** Whether it was opened for one statement, rather than by the caller. */
  readonly oneStatement: boolean;
  /** The layout when it first used a source. No snapshot of it is older. */
  firstLayout: Layout | undefined;
  /** The reads of a reshard's fences that it has made, and need not repeat. */
  readonly fencesRead = new Set<string>();
  readonly #coordinator: Coordinator;
  readonly #readOnly: boolean;
  readonly #branches: Branches;
  #savepoints: string[] = [];
  /** From its first plain read under REPEATABLE READ. */
  #snapshot: Promise<Snapshot> | undefined;
  /** The sources that are known to be in that snapshot. */
  readonly #admitted = new Set<string>();
  #habit: Habit | undefined;
  /** The Unix time at which the sources' clocks are stopped. */
  #stoppedAt: string | undefined;
  /** The branches that the statement under way has written to, when it takes several steps. */
  #written: Set<Branch> | undefined;
  /** Why it was rolled back. Everything but a rollback then fails with this, so no later statement commits alone. */
  #failure: unknown;

  constructor(coordinator: Coordinator, options: TransactionOptions & { oneStatement?: boolean } = {}) {
    this.#coordinator = coordinator;
    this.#readOnly = options.readOnly ?? false;
    this.oneStatement = options.oneStatement ?? false;
    this.#branches = new Branches(coordinator, options, (branch) => {
      if (this.#stoppedAt) branch.set({ timestamp: this.#stoppedAt });
      if (this.#savepoints.length > 0) return this.#enterEngine(branch).then(() => this.#setSavepoints(branch));
      return undefined;
    });
  }

  /** The transaction's connection to a source, for reading a stream from. Don't release it. */
  async link(source: string): Promise<Link> {
    const branch = await this.#branch(source);
    this.#branches.limitLockWait(branch);
    await branch.flush().catch((error) => this.abort(error));
    return branch.link;
  }

  /** If the caller named no level, it is the default of the first source that is used. */
  async isolation(source = this.#coordinator.sources.first.name): Promise<Isolation> {
    if (!this.#branches.isolation) await this.#branch(source);
    return this.#branches.isolation;
  }

  /** Whether it must also lock the places of rows that it does not find. */
  get isSerializable(): boolean {
    return this.#branches.isolation === 'SERIALIZABLE';
  }

  /** Whether its reads must use its own connections, where each query sees the latest rows. */
  get lacksSnapshot(): boolean {
    return this.#branches.isolation === 'READ COMMITTED' && this.hasWritten;
  }

  /** WITH CONSISTENT SNAPSHOT, which only REPEATABLE READ heeds. */
  async joinAll(): Promise<void> {
    const { snapshots, catalog } = this.#coordinator;
    this.firstLayout ??= catalog.layout;
    const branches = await this.#branches.everywhere().catch((error) => this.abort(error));
    if (this.#branches.isolation !== 'REPEATABLE READ') return;
    const { open } = this.#branches;
    const snapshot = new Snapshot(snapshots);
    this.#snapshot = Promise.resolve(snapshot);
    const spares = branches.filter((branch) => !open.includes(branch));
    await snapshot.open([...open], spares).catch((error) => this.abort(error));
  }

  /** Readies sources for the plain reads of a statement under REPEATABLE READ. The first such read opens the snapshot. */
  async enterSnapshot(sources: readonly string[], statement: object): Promise<void> {
    if (sources.length === 0) return;
    try {
      const branches = await settle(sources.map((source) => this.#branch(source)));
      const snapshot = await (this.#snapshot ??= this.#openSnapshot(new Set(branches), statement));
      const verdicts = await settle(branches.map((branch) => snapshot.admits(branch)));
      if (snapshot.sourcesRead > 1 && this.#habit) this.#habit.hasCrossed = true;
      if (verdicts.includes(false)) throw missedSnapshot(sources);
      for (const source of sources) this.#admitted.add(source);
    } catch (error) {
      await this.abort(error);
    }
  }

  /** Whether a read of the source needs no `enterSnapshot`. */
  hasInSnapshot(source: string): boolean {
    return this.#admitted.has(source);
  }

  /** Runs `work` for several sources at the same time. */
  async together(sources: readonly string[], work: (source: string) => Promise<void>): Promise<void> {
    await settle(sources.map((source) => this.#branch(source)));
    const run = async (source: string, turn: number): Promise<void> => {
      // The first source starts while the SQL for the rest is being made, and so has time to spare at the end.
      if (turn > 0) await nextTurn();
      await work(source);
      if (this.oneStatement && !this.#failure) await this.#branches.beginCommit(this.#coordinator.sources.get(source));
    };
    await settle(sources.map(run));
  }

  /** Joins the source, and says whether the transaction's connection to it may use temporary tables. */
  async takesTemporaryTables(source: string): Promise<boolean> {
    const { xid, link } = await this.#branch(source);
    return !this.#readOnly && (!xid || hasTemporaryTablesInXa(link.source.flavor));
  }

  get hasFailed(): boolean {
    return this.#failure !== undefined;
  }

  get hasWritten(): boolean {
    return this.#branches.open.some(({ wrote }) => wrote);
  }

  hasWrittenTo(source: string): boolean {
    return this.#branches.open.some((branch) => branch.wrote && branch.source === source);
  }

  query<Rows = unknown>(
    source: string,
    sql: string,
    options?: RowOptions,
    values?: readonly Value[],
  ): Promise<Answer<Rows>> {
    const joined = this.#joined(source);
    if (joined) return this.#send(joined, sql, options, values);
    return this.#branch(source).then((branch) => this.#send(branch, sql, options, values));
  }

  /** Like `query`, for SQL that changes rows. */
  async write<Rows = unknown>(
    source: string,
    sql: string,
    options?: RowOptions,
    values?: readonly Value[],
  ): Promise<Answer<Rows>> {
    const branch = this.#joined(source) ?? (await this.#branch(source));
    branch.wrote = !this.#readOnly;
    if (this.#written && !this.#written.has(branch)) {
      this.#written.add(branch);
      branch.defer('SAVEPOINT segmint_statement');
    }
    return await this.#send(branch, sql, options, values);
  }

  /** Notes that a row of the table has been moved to a shard on this source. */
  async noteArrival(source: string, table: string): Promise<void> {
    ((await this.#branch(source)).arrivals ??= new Set()).add(table);
  }

  get stoppedAt(): string | undefined {
    return this.#stoppedAt;
  }

  get clockIsStopped(): boolean {
    return this.#stoppedAt !== undefined;
  }

  /** Stops the clock of every source at a Unix time, for what is sent next. Undefined lets them run again. */
  setClock(time: string | undefined): void {
    this.#stoppedAt = time;
    for (const branch of this.#branches.open) branch.set({ timestamp: time ?? branch.link.settingOf('timestamp') });
  }

  /** Sets session variables on one source until the transaction ends. */
  async set(source: string, variables: Readonly<Record<string, string | number>>): Promise<void> {
    (await this.#branch(source)).set(variables);
  }

  /** Whether `statement` would be part of another, whose steps it could not undo alone. */
  get isInStatement(): boolean {
    return this.#written !== undefined || this.oneStatement;
  }

  /** Runs one statement's steps. If they fail, their writes are undone on every source. */
  async statement<T>(steps: () => Promise<T>): Promise<T> {
    if (this.isInStatement) return steps();
    const written = (this.#written = new Set());
    try {
      return await steps();
    } catch (error) {
      if (!this.#failure) await this.#onAll('ROLLBACK TO segmint_statement', [...written]).catch(() => {});
      throw error;
    } finally {
      this.#written = undefined;
    }
  }

  async savepoint(action: keyof typeof savepointVerbs, name: string): Promise<void> {
    if (this.#failure) throw this.#failure;
    const at = this.#savepoints.findIndex((known) => sameName(known, name));
    if (action === 'savepoint') this.#savepoints = [...this.#savepoints.filter((_, index) => index !== at), name];
    else if (at < 0) throw mysqlError('ER_SP_DOES_NOT_EXIST', `SAVEPOINT ${name} does not exist`);
    else this.#savepoints.length = action === 'release' ? at : at + 1;
    if (action === 'savepoint')
      await settle(this.#branches.open.map((branch) => this.#enterEngine(branch))).catch((error) => this.abort(error));
    await this.#onAll(`${savepointVerbs[action]} ${quoteName(name)}`, this.#branches.open);
  }

  async commit(): Promise<void> {
    try {
      if (this.#failure) throw this.#failure;
      await this.#branches.commit();
    } finally {
      await this.rollback();
    }
  }

  /** Never fails. */
  rollback(): Promise<void> {
    this.#failure ??= transactionEnded;
    this.#habit?.noteEnd();
    this.#habit = undefined;
    return this.#branches.rollback();
  }

  /** Rolls everything back, and makes every later statement fail with `error`. */
  async abort(error: unknown): Promise<never> {
    this.#failure ??= error;
    await this.rollback();
    throw error;
  }

  async #openSnapshot(needed: ReadonlySet<Branch>, statement: object): Promise<Snapshot> {
    const { sources, snapshots } = this.#coordinator;
    const snapshot = new Snapshot(snapshots);
    if (sources.all.length === 1) return snapshot;
    const habit = (this.#habit = snapshots.habitOf(statement));
    habit.noteStart();
    // The router itself starts a lone statement again, so that needs no proof.
    const needsNoMore = this.oneStatement ? !habit.hasCrossed : needed.size === 1 && habit.keepsToOneSource;
    if (needsNoMore && needed.size === 1) return snapshot;
    const all = needsNoMore ? [] : await this.#branches.everywhere();
    const open = [...this.#branches.open];
    await snapshot.open(
      open,
      all.filter((branch) => !open.includes(branch)),
    );
    // These may have been begun again, which forgets savepoints.
    for (const branch of open) if (!branch.used) this.#setSavepoints(branch);
    return snapshot;
  }

  /** A rollback to before a branch's first use of InnoDB would drop its snapshot, while the other sources keep theirs. */
  async #enterEngine(branch: Branch): Promise<void> {
    if (this.#branches.isolation !== 'REPEATABLE READ' || this.#coordinator.sources.all.length === 1) return;
    if (!branch.wrote && !this.#admitted.has(branch.source)) await touchTallies(branch);
  }

  #setSavepoints(branch: Branch): void {
    for (const name of this.#savepoints) branch.defer(`SAVEPOINT ${quoteName(name)}`);
  }

  async #onAll(sql: string, branches: readonly Branch[]): Promise<void> {
    if (sql.startsWith('ROLLBACK')) {
      this.#admitted.clear();
      (await this.#snapshot)?.doubt();
    }
    // If only some sources obeyed, no state is left that the caller asked for.
    await settle(branches.map((branch) => this.#send(branch, sql))).catch((error) => this.abort(error));
  }

  async #send<Rows>(
    branch: Branch,
    sql: string,
    options?: RowOptions,
    values?: readonly Value[],
  ): Promise<Answer<Rows>> {
    if (this.#failure) throw this.#failure;
    this.#branches.limitLockWait(branch);
    const cutAtMs = branch.cutsWaitsAtMs === undefined ? Infinity : performance.now() + branch.cutsWaitsAtMs;
    try {
      branch.used = true;
      return await branch.query<Rows>(sql, options, values);
    } catch (error) {
      // Its locks must go for the other side to get on. MariaDB's NOWAIT gives the same error, but sooner.
      const wasCut = isMysqlError(error, 'ER_LOCK_WAIT_TIMEOUT') && performance.now() > cutAtMs - clockSlackMs;
      if (wasCut && !this.oneStatement) return this.abort(suspectedDeadlock());
      if (await branch.wasEndedBy(error)) return this.abort(error);
      throw error;
    }
  }

  #joined(source: string): Branch | undefined {
    return this.#branches.open.find((branch) => branch.source === source);
  }

  #branch(source: string): Promise<Branch> {
    if (this.#failure) return Promise.reject(this.#failure);
    this.firstLayout ??= this.#coordinator.catalog.layout;
    return this.#branches.on(this.#coordinator.sources.get(source)).catch((error) => this.abort(error));
  }
}

function suspectedDeadlock(): Error {
  const message = 'Deadlock found when trying to get lock, or a long wait across sources; try restarting transaction';
  return mysqlError('ER_LOCK_DEADLOCK', message);
}

function missedSnapshot(sources: readonly string[]): Error {
  const message = `The transaction's snapshot can't be extended to ${sources.join(', ')}; try restarting transaction`;
  return mysqlError('ER_LOCK_DEADLOCK', message);
}
