import type mysql from 'mysql2';
import { SegmintError } from '../../errors.js';
import type { Runtime } from '../session/runtime.js';
import { Session } from '../session/session.js';
import type { TransactionOptions } from '../sql/parse-control.js';
import { ConnectionCallbacks } from './callback-pool.js';
import { Queryable, requestOf, type Sql } from './queryable.js';
import { streamRows } from './sinks.js';

export interface PreparedStatement {
  execute<T = mysql.QueryResult>(params?: unknown): Promise<[T, mysql.FieldPacket[]]>;
  close(): Promise<void>;
}

export type CallbackConnection = ConnectionCallbacks<Connection>;

/** A logical connection. Its statements run one after another, and it holds real connections only for a transaction or a lock. */
export class Connection extends Queryable {
  readonly #session: Session;
  #last: Promise<unknown> = Promise.resolve();
  readonly #streams = new Set<AsyncGenerator<unknown>>();
  #released = false;

  /** @internal */
  constructor(runtime: Runtime) {
    super();
    this.#session = new Session(runtime, { shared: false });
  }

  /** The callback view, as in mysql2. */
  get connection(): CallbackConnection {
    return new ConnectionCallbacks<Connection>(this);
  }

  /** @internal */
  protected use<T>(work: (session: Session) => Promise<T>): Promise<T> {
    if (this.#released) return Promise.reject(new SegmintError('SEGMINT_CLOSED', 'The connection has been released'));
    const result = this.#last.then(() => work(this.#session));
    this.#last = result.catch(() => {});
    return result;
  }

  async *stream<Row = mysql.RowDataPacket>(sql: Sql, params?: unknown): AsyncGenerator<Row> {
    const [request, options] = requestOf(sql, params);
    // It waits for its turn, but does not keep it, so that the loop can run other statements.
    const rows = await this.use(async (session) => streamRows<Row>(options, (sink) => session.run(request, sink)));
    this.#streams.add(rows);
    try {
      if (!this.#released) yield* rows;
      if (this.#released)
        throw new SegmintError('SEGMINT_CLOSED', 'The connection was released before its stream ended');
    } finally {
      this.#streams.delete(rows);
    }
  }

  /** As in mysql2, except that a mistake in the SQL shows when it is executed. The router prepares on each shard used. */
  async prepare(sql: Sql): Promise<PreparedStatement> {
    return { execute: (params) => this.execute(sql, params), close: async () => {} };
  }

  async beginTransaction(options: TransactionOptions = {}): Promise<void> {
    await this.use((session) => session.steer({ kind: 'control', action: 'begin', options }));
  }

  async commit(): Promise<void> {
    await this.use((session) => session.steer({ kind: 'control', action: 'commit' }));
  }

  async rollback(): Promise<void> {
    await this.use((session) => session.rollback());
  }

  /** Stops its streams, rolls back a transaction that is still open, and frees its named locks. */
  release(): void {
    if (this.#released) return;
    for (const rows of this.#streams) rows.return(undefined).catch(() => {});
    this.#streams.clear();
    void this.use((session) => session.close());
    this.#released = true;
  }

  destroy(): void {
    this.release();
  }

  async end(): Promise<void> {
    this.release();
    await this.#last;
  }
}
