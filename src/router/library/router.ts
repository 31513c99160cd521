import callbacks from 'mysql2';
import type mysql from 'mysql2/promise';
import type { PageOptions } from '../execute/read/page.js';
import type { RouterOptions } from '../session/router-options.js';
import { Runtime } from '../session/runtime.js';
import type { TransactionOptions } from '../sql/parse-control.js';
import { type Connection, connectionOver, type Reader } from './connection.js';
import { isDirectWrite, writeDirectly } from './direct-write.js';
import { explain, page, requestOf, type Sql, stoppable, stream } from './reading.js';
import { type Lent, type PoolOptions, SessionPool } from './session-pool.js';

/** What a write gives. `insertId` is a number while that is exact, and a string past 2^53. */
export interface WriteHeader extends mysql.ResultSetHeader {
  /** The IDs of the rows that an INSERT stored, in row order, as decimal strings. */
  insertIds: string[];
}

/** A mysql2/promise pool. A statement gives what one unsplit table would, or is refused having changed nothing. */
export interface Router extends mysql.Pool, Reader {
  getConnection(): Promise<Connection>;
  /** Commits when `work` resolves and rolls back when it rejects, on every source or none. */
  transaction<T>(work: (tx: Connection) => Promise<T>, options?: TransactionOptions): Promise<T>;
  /** For a library that opens mysql2 connections from options, such as Knex. */
  readonly connectionOptions: mysql.ConnectionOptions;
  /** For a library that takes the mysql2 module, such as TypeORM or Sequelize. Its connections lead to the router. */
  readonly driver: typeof callbacks;
  /** What has been passed to `onWarning`. */
  readonly warnings: readonly string[];
  /** The names of the listed tables. */
  readonly tables: string[];
  /** @internal */
  readonly runtime: Runtime;
  /** @internal */
  readonly sessions: SessionPool;
}

/** Opens a router, checking the shard file against the databases. */
export async function createRouter(options: RouterOptions): Promise<Router> {
  return routerOver(await Runtime.open(options), options);
}

/** Ending it closes the runtime. */
export function routerOver(runtime: Runtime, options: PoolOptions): Router {
  const sessions = new SessionPool(runtime, options);
  const { connectionOptions } = sessions;
  const pool = sessions.pool.promise();
  const query = pool.query.bind(pool) as (sql: unknown, params: unknown) => Promise<unknown>;
  const getConnection = async (): Promise<Connection> => connectionOver(await sessions.lend());
  const createConnection = (own: mysql.ConnectionOptions): callbacks.Connection =>
    callbacks.createConnection({ ...own, ...connectionOptions });
  const createPool = (own: mysql.PoolOptions): callbacks.Pool => callbacks.createPool({ ...own, ...connectionOptions });
  const router = Object.assign(pool, {
    runtime,
    sessions,
    connectionOptions,
    driver: Object.assign(Object.create(callbacks), { createConnection, createPool }),
    warnings: runtime.warnings,
    tables: [],
    getConnection,
    query: (sql: unknown, params: unknown) =>
      isDirectWrite(sql, params)
        ? sessions.borrow((lent) => writeDirectly(lent, sql, params as unknown[]))
        : query(sql, params),
    ping: async () => void (await pool.query('SELECT 1')),
    explain: (sql: Sql, params?: unknown) =>
      sessions.borrow(async (lent) => explain(lent, requestOf(lent, sql, params)[0])),
    page: <Row>(sql: Sql, params: unknown, wanted: PageOptions) =>
      sessions.borrow(async (lent) => page<Row>(lent, requestOf(lent, sql, params), wanted)),
    stream<Row>(sql: Sql, params?: unknown): AsyncGenerator<Row> {
      let lent: Lent | undefined;
      async function* rows(): AsyncGenerator<Row> {
        const own = (lent = await sessions.lend());
        own.session.isOnPool = true;
        try {
          yield* stream<Row>(own, requestOf(own, sql, params));
        } finally {
          lent = undefined;
          sessions.takeBack(own);
        }
      }
      return stoppable(rows(), () => lent?.session.leaveStream());
    },
    async transaction<T>(work: (tx: Connection) => Promise<T>, how?: TransactionOptions): Promise<T> {
      const connection = await getConnection();
      try {
        await connection.beginTransaction(how);
        const result = await work(connection);
        await connection.commit();
        return result;
      } finally {
        await connection.end();
      }
    },
  });
  return Object.defineProperty(router, 'tables', { get: () => [...runtime.catalog.layout.tables.keys()] }) as Router;
}
