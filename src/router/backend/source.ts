import { invariant, type SegmintError } from '../../errors.js';
import type { Flavor } from '../../mysql/flavor.js';
import { capabilities } from '../../mysql/protocol/constants.js';
import type { Value } from '../../mysql/quote.js';
import { ReshardConnection } from '../../mysql/reshard-connection.js';
import type { Answer, Link, LinkSource, RowOptions } from './link.js';
import type { Pooled } from './pool.js';
import type { Borrower } from './session-settings.js';
import type { ServerFacts } from './set-up-session.js';
import type { Lane, SourcePools } from './source-pools.js';

export type { Lane };

/** One database of the shard file, as one session sees it: the connections that it borrows take its settings. */
export class Source implements LinkSource {
  readonly name: string;
  readonly database: string;
  readonly mark: string;
  readonly #pools: SourcePools;
  readonly #borrower: Borrower;
  /** The connection that holds the session's temporary tables. */
  #own: Pooled | undefined;

  constructor(pools: SourcePools, borrower: Borrower) {
    this.name = pools.name;
    this.database = pools.database;
    this.mark = pools.mark;
    this.#pools = pools;
    this.#borrower = borrower;
  }

  get flavor(): Flavor {
    return this.#pools.flavor;
  }

  /** Known once any connection has been made. */
  get facts(): ServerFacts | undefined {
    return this.#pools.facts;
  }

  /** Whether a row that a write matches counts as affected even if it stays as it was. */
  get countsFoundRows(): boolean {
    return (this.#borrower.settings.capabilities & capabilities.foundRows) !== 0;
  }

  /** The `sql_mode` of the session's statements. The first statement that needs it asks, for all sessions with these settings. */
  get callersSqlMode(): string | undefined {
    return this.#pools.sqlModes.get(this.#borrower.settings.key);
  }

  set callersSqlMode(mode: string) {
    this.#pools.sqlModes.set(this.#borrower.settings.key, mode);
  }

  get connectionsInUse(): number {
    return this.#pools.links.size;
  }

  acquire(lane: Lane): Promise<Link> {
    return this.#pools.acquire(lane, this.#borrower);
  }

  /** A connection that may be held for as long as its locks are, and is closed when it is released. */
  async acquireForLocks(): Promise<Link> {
    const link = await this.acquire('locks');
    link.pooled.pool.detach(link.pooled, 'close');
    return link;
  }

  /** The connection that the session has pinned, or else a `held` one. */
  acquireOwn(): Promise<Link> {
    return this.#own ? Promise.resolve(this.#pools.lend(this.#own, this.#borrower)) : this.acquire('held');
  }

  pin({ pooled }: Link): void {
    invariant(!this.#own || this.#own === pooled, 'a session pins one connection');
    pooled.pool.detach(pooled, 'keep');
    this.#own = pooled;
  }

  /** Closes it, so that nothing on it outlasts the session. */
  unpin(): void {
    void this.#own?.connection.end();
    this.#own = undefined;
  }

  /** Runs one statement on a connection of its own. */
  async query<Rows = unknown>(
    sql: string,
    options?: RowOptions,
    values?: readonly Value[],
    lane: Lane = 'statement',
  ): Promise<Answer<Rows>> {
    const link = await this.acquire(lane);
    try {
      return await link.query<Rows>(sql, options, values);
    } finally {
      link.release();
    }
  }

  /** Like `query`, for a read of one row by a unique key, which may share a connection with others. */
  pointRead<Rows = unknown>(sql: string, options?: RowOptions, values?: readonly Value[]): Promise<Answer<Rows>> {
    // One caller's slow socket must not pause the others.
    const shared = { format: options?.format, keeps: options?.keeps };
    const apart = (): Promise<Answer> => this.query(sql, options, values);
    return this.#pools.pipeline.read(this.#borrower.settings, sql, shared, values, apart) as Promise<Answer<Rows>>;
  }

  /** Runs the router's own SQL, which may be several statements, and gives the rows. */
  control<Rows = unknown>(sql: string): Promise<Rows> {
    return this.#pools.control<Rows>(sql);
  }

  async connectForReshard(): Promise<ReshardConnection> {
    return new ReshardConnection(this, await this.acquire('reshard'));
  }

  unavailable(cause: unknown): SegmintError {
    return this.#pools.unavailable(cause);
  }
}
