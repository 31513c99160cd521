import { setImmediate as nextTurn } from 'node:timers/promises';
import { mysqlError } from '../../mysql/errors.js';
import { quoteName, sameName, type Value } from '../../mysql/quote.js';
import { hasTemporaryTablesInXa } from '../../mysql/temporary-tables.js';
import { settle } from '../../settle.js';
import type { Answer, Link, RowOptions } from '../backend/link.js';
import type { Layout } from '../catalog/layout.js';
import type { TransactionOptions } from '../sql/parse-control.js';
import type { Branch } from './branch.js';
import { Branches } from './branches.js';
import type { Coordinator } from './coordinator.js';
import { withDecisions } from './decision.js';

const ended = new Error('The transaction has ended');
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
      for (const name of this.#savepoints) branch.defer(`SAVEPOINT ${quoteName(name)}`);
      if (this.#stoppedAt) branch.defer(branch.set('timestamp', this.#stoppedAt));
    });
  }

  /** The transaction's connection to a source, for reading a stream from. Don't release it. */
  async link(source: string): Promise<Link> {
    const branch = await this.#branch(source);
    this.#branches.limitLockWait(branch);
    await branch.flush().catch((error) => this.abort(error));
    return branch.link;
  }

  /** Starts on every source now, each with its snapshot. */
  async joinAll(): Promise<void> {
    // An XA branch takes its snapshot at its first read of a table.
    const read = async (source: string): Promise<unknown> =>
      withDecisions(await this.#branch(source), 'SELECT 1 FROM segmint_decisions LIMIT 1');
    await settle(this.#coordinator.sources.all.map(({ name }) => read(name))).catch((error) => this.abort(error));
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

  hasWrittenTo(source: string): boolean {
    return this.#branches.open.some(({ link, wrote }) => wrote && link.source.name === source);
  }

  async query<Rows = unknown>(
    source: string,
    sql: string,
    options?: RowOptions,
    values?: readonly Value[],
  ): Promise<Answer<Rows>> {
    return this.#send(await this.#branch(source), sql, options, values);
  }

  /** Like `query`, for SQL that changes rows. */
  async write<Rows = unknown>(
    source: string,
    sql: string,
    options?: RowOptions,
    values?: readonly Value[],
  ): Promise<Answer<Rows>> {
    const branch = await this.#branch(source);
    branch.wrote = !this.#readOnly;
    if (this.#written && !this.#written.has(branch)) {
      this.#written.add(branch);
      branch.defer('SAVEPOINT segmint_statement');
    }
    return this.#send(branch, sql, options, values);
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
    for (const branch of this.#branches.open) branch.defer(branch.set('timestamp', time ?? 'DEFAULT'));
  }

  /** Runs one statement's steps. If they fail, their writes are undone on every source. */
  async statement<T>(steps: () => Promise<T>): Promise<T> {
    if (this.#written || this.oneStatement) return steps();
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
    this.#failure ??= ended;
    return this.#branches.rollback();
  }

  /** Rolls everything back, and makes every later statement fail with `error`. */
  async abort(error: unknown): Promise<never> {
    this.#failure ??= error;
    await this.rollback();
    throw error;
  }

  async #onAll(sql: string, branches: readonly Branch[]): Promise<void> {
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
    try {
      this.#branches.limitLockWait(branch);
      return await branch.query<Rows>(sql, options, values);
    } catch (error) {
      if (await branch.wasEndedBy(error)) return this.abort(error);
      throw error;
    }
  }

  #branch(source: string): Promise<Branch> {
    if (this.#failure) return Promise.reject(this.#failure);
    this.firstLayout ??= this.#coordinator.catalog.layout;
    return this.#branches.on(this.#coordinator.sources.get(source)).catch((error) => this.abort(error));
  }
}
