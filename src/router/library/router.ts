import type mysql from 'mysql2';
import type { RouterOptions } from '../session/router-options.js';
import { Runtime } from '../session/runtime.js';
import { Session } from '../session/session.js';
import type { TransactionOptions } from '../sql/parse-control.js';
import { PoolCallbacks, type PoolEvent } from './callback-pool.js';
import { Connection } from './connection.js';
import { Queryable, requestOf, type Sql } from './queryable.js';
import { streamRows } from './sinks.js';

export type CallbackPool = PoolCallbacks<Router>;

/** Stands in for a mysql2/promise pool. A statement gives what one unsplit table would, or is refused having changed nothing. */
export class Router extends Queryable {
  /** The callback view, as in mysql2. Kysely takes this. */
  readonly pool: CallbackPool = new PoolCallbacks<Router>(this);
  /** @internal */
  readonly runtime: Runtime;
  readonly #session: Session;

  /** @internal */
  constructor(runtime: Runtime) {
    super();
    this.runtime = runtime;
    this.#session = new Session(runtime, { shared: true });
  }

  /** What has been passed to `onWarning`. */
  get warnings(): readonly string[] {
    return this.runtime.warnings;
  }

  /** The names of the listed tables. */
  get tables(): string[] {
    return [...this.runtime.catalog.layout.tables.keys()];
  }

  /** @internal */
  protected use<T>(work: (session: Session) => Promise<T>): Promise<T> {
    return work(this.#session);
  }

  stream<Row = mysql.RowDataPacket>(sql: Sql, params?: unknown): AsyncGenerator<Row> {
    const [request, options] = requestOf(sql, params);
    return streamRows(options, (sink) => this.#session.run(request, sink));
  }

  async getConnection(): Promise<Connection> {
    return new Connection(this.runtime);
  }

  /** As in mysql2, for the real connections to every source. Listen before the first statement to hear of them all. */
  on(event: PoolEvent, listener: (connection: mysql.PoolConnection) => void): this {
    this.runtime.poolEvents.on(event, listener);
    return this;
  }

  releaseConnection(connection: Connection): void {
    connection.release();
  }

  /** Commits when `work` resolves and rolls back when it rejects, on every source or none. */
  async transaction<T>(work: (tx: Connection) => Promise<T>, options?: TransactionOptions): Promise<T> {
    const connection = new Connection(this.runtime);
    try {
      await connection.beginTransaction(options);
      const result = await work(connection);
      await connection.commit();
      return result;
    } finally {
      await connection.end();
    }
  }

  /** Waits for the statements under way, then closes every connection. */
  end(): Promise<void> {
    return this.runtime.close();
  }
}

/** Opens a router, checking the shard file against the databases. */
export async function createRouter(options: RouterOptions): Promise<Router> {
  return new Router(await Runtime.open(options));
}
