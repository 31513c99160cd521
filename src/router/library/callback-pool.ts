import { Readable } from 'node:stream';
import type mysql from 'mysql2';
import type { Queryable, Sql } from './queryable.js';

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- each library declares its own result type
type Callback<T = any> = (error: any, result: T, fields?: mysql.FieldPacket[]) => void;

export interface PendingQuery {
  /** The rows as a stream, for a query that was given no callback. */
  stream(options?: { highWaterMark?: number }): Readable;
}

/** Calls back outside the promise chain, so that a callback's own error is not swallowed. */
function notify<T>(
  promise: Promise<T>,
  callback: Callback | undefined,
  spread = (value: T): unknown[] => [value],
): void {
  promise.then(
    (value) => callback && process.nextTick(callback, null, ...spread(value)),
    (error) => callback && process.nextTick(callback, error),
  );
}

class CallbackQueryable<Target extends Queryable> {
  readonly #target: Target;

  constructor(target: Target) {
    this.#target = target;
  }

  promise(): Target {
    return this.#target;
  }

  query(sql: Sql, params?: unknown, callback?: Callback): PendingQuery {
    return this.#send('query', sql, params, callback);
  }

  execute(sql: Sql, params?: unknown, callback?: Callback): PendingQuery {
    return this.#send('execute', sql, params, callback);
  }

  #send(method: 'query' | 'execute', sql: Sql, params: unknown, callback: Callback | undefined): PendingQuery {
    if (typeof params === 'function') return this.#send(method, sql, undefined, params as Callback);
    // Without a callback a SELECT waits to be streamed, and anything else runs unobserved.
    const waits = !callback && /^[\s(]*(select|with)\b/i.test(typeof sql === 'string' ? sql : sql.sql);
    if (!waits) notify(this.#target[method](sql, params), callback, (result) => result);
    return { stream: (options) => Readable.from(this.#target.stream(sql, params), options) };
  }
}

type ConnectionMethods = Record<'beginTransaction' | 'commit' | 'rollback' | 'end', () => Promise<void>>;

export class ConnectionCallbacks<
  Connection extends Queryable & ConnectionMethods & { release(): void },
> extends CallbackQueryable<Connection> {
  beginTransaction(callback?: Callback): void {
    notify(this.promise().beginTransaction(), callback);
  }

  commit(callback?: Callback): void {
    notify(this.promise().commit(), callback);
  }

  rollback(callback?: Callback): void {
    notify(this.promise().rollback(), callback);
  }

  release(): void {
    this.promise().release();
  }

  destroy(): void {
    this.release();
  }

  end(callback?: Callback): void {
    notify(this.promise().end(), callback);
  }
}

export type PoolEvent = 'connection' | 'acquire' | 'release' | 'enqueue';

interface PromisePool extends Queryable {
  getConnection(): Promise<{ connection: unknown }>;
  on(event: PoolEvent, listener: (connection: mysql.PoolConnection) => void): unknown;
  end(): Promise<void>;
}

/** The router in the shape of mysql2's callback pool. */
export class PoolCallbacks<Router extends PromisePool> extends CallbackQueryable<Router> {
  getConnection(callback: Callback<Awaited<ReturnType<Router['getConnection']>>['connection']>): void {
    notify(this.promise().getConnection(), callback, ({ connection }) => [connection]);
  }

  on(...listening: Parameters<PromisePool['on']>): this {
    this.promise().on(...listening);
    return this;
  }

  end(callback?: Callback): void {
    notify(this.promise().end(), callback);
  }
}
