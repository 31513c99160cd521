import mysql from 'mysql2';
import { invariant, SegmintError } from '../../errors.js';
import type { Runtime } from '../session/runtime.js';
import type { Session } from '../session/session.js';
import { type Extras, InProcess } from './in-process.js';

type Callback = (error: Error | null, result?: unknown, fields?: unknown) => void;
type Send = (...args: unknown[]) => unknown;

/** One of the pool's connections, and the router's end of it. */
export interface Lent {
  readonly connection: mysql.PoolConnection;
  readonly end: InProcess;
  readonly session: Session;
  /** Gives it back as it is. */
  readonly release: () => void;
  /** What to stop when a caller gives it back. */
  readonly streams: Set<AsyncGenerator<unknown>>;
  /** Resolves once the last caller's transaction and locks are gone. */
  cleared: Promise<void>;
}

export interface PoolOptions {
  readonly driver?: mysql.PoolOptions | undefined;
  readonly listedTablesOnly?: boolean | undefined;
}

/** These connections cost no socket. The sources' own pools decide how many statements run at once. */
const maxConnections = 1000;
const drainLimitMs = 30_000;
/** The options that are about reaching a source, not about this connection. */
const unreaching = { uri: undefined, ssl: undefined, socketPath: undefined, compress: false, authPlugins: undefined };

/** A real mysql2 pool whose connections lead to sessions. It adds what the protocol lacks, and clears a session that is given back. */
export class SessionPool {
  readonly pool: mysql.Pool;
  /** With these, any mysql2 connection or pool leads to the router. */
  readonly connectionOptions: mysql.ConnectionOptions;
  readonly #runtime: Runtime;
  readonly #ends = new WeakMap<object, InProcess>();
  readonly #lent = new WeakMap<object, Lent>();
  readonly #take: mysql.Pool['getConnection'];
  #calls = 0;
  #onIdle: (() => void) | undefined;
  #closing: Promise<void> | undefined;

  constructor(runtime: Runtime, { driver, listedTablesOnly }: PoolOptions) {
    this.#runtime = runtime;
    const stream = ({ config }: { config: object }): unknown => {
      const end = new InProcess(runtime, { listedTablesOnly });
      this.#ends.set(config, end);
      return end.stream;
    };
    this.connectionOptions = { ...unreaching, database: runtime.catalog.layout.database, stream };
    const pool = (this.pool = mysql.createPool({
      trace: false,
      supportBigNumbers: true,
      bigNumberStrings: true,
      ...driver,
      ...this.connectionOptions,
      connectionLimit: maxConnections,
      maxIdle: maxConnections,
      waitForConnections: true,
      queueLimit: 100_000,
      resetOnRelease: false,
      gracefulEnd: true,
    }));
    this.#take = pool.getConnection.bind(pool);
    const end = pool.end.bind(pool);
    Object.assign(pool, {
      getConnection: (callback: Callback) => this.#lend(callback, ({ connection }) => callback(null, connection)),
      query: this.#forOneStatement('query', pool.query.bind(pool) as Send),
      execute: this.#forOneStatement('execute', pool.execute.bind(pool) as Send),
      end: (callback?: Callback) => void (this.#closing ??= this.#close(end)).then(() => callback?.(null), callback),
    });
  }

  lend(): Promise<Lent> {
    return new Promise((resolve, reject) => this.#lend(reject, resolve));
  }

  /** Lends a connection to `work`, an async function that may leave no state on it. */
  borrow<T>(work: (lent: Lent) => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      this.#lend(reject, (lent) => {
        const end = (): void => (this.takeBack(lent), this.#endCall());
        this.#calls++;
        lent.session.isOnPool = true;
        work(lent).then(
          (result) => (end(), resolve(result)),
          (error) => (end(), reject(error)),
        );
      });
    });
  }

  takeBack(lent: Lent): void {
    // A call with several statements may have left state.
    if (!lent.session.isOnPool) return lent.connection.release();
    lent.session.isOnPool = false;
    lent.release();
  }

  /** A call with no callback is a stream, which is left to mysql2. */
  #forOneStatement(method: 'query' | 'execute', native: Send): Send {
    return (...args) => {
      const callback = args.at(-1) as Callback;
      if (typeof callback !== 'function') return native(...args);
      this.#lend(callback, (lent) => {
        lent.session.isOnPool = true;
        const done: Callback = (error, result, fields) => (this.takeBack(lent), callback(error, result, fields));
        try {
          (lent.connection[method] as Send)(...args.with(-1, done));
        } catch (error) {
          done(error as Error);
        }
      });
      return undefined;
    };
  }

  #lend(fail: (error: Error) => void, use: (lent: Lent) => void): void {
    if (this.#closing) return process.nextTick(fail, new SegmintError('SEGMINT_CLOSED', 'The router is closed'));
    this.#calls++;
    const give = (lent: Lent): void => (use(lent), this.#endCall());
    this.#take((error, connection) => {
      if (error) return (this.#endCall(), fail(error));
      const known = this.#lent.get(connection);
      if (known) return give(known);
      const lent = this.#adopt(connection);
      // What the `connection` listeners sent goes first, and holds for every later caller.
      connection.ping(() => (lent.session.keepSettings(), give(lent)));
    });
  }

  #adopt(connection: mysql.PoolConnection): Lent {
    const end = this.#ends.get(connection.config);
    invariant(end?.session, 'a connection of the pool has logged in');
    const { session } = end;
    const release = connection.release.bind(connection);
    const lent: Lent = { connection, end, session, release, streams: new Set(), cleared: Promise.resolve() };
    let clearing = false;
    const clear = async (): Promise<void> => {
      session.leaveStream();
      for (const rows of lent.streams) rows.return(undefined).catch(() => {});
      lent.streams.clear();
      // mysql2 sends what was queued in a callback once that has returned. A ping then comes back after all of it.
      await Promise.resolve();
      if (!end.isIdle) await new Promise((resolve) => connection.ping(resolve));
      await session.reset();
      clearing = false;
      release();
    };
    Object.assign(connection, {
      query: this.#withExtras(end, connection.query.bind(connection) as Send),
      execute: this.#withExtras(end, connection.execute.bind(connection) as Send),
      release: () => {
        if (!clearing) [clearing, lent.cleared] = [true, clear()];
      },
    });
    this.#lent.set(connection, lent);
    return lent;
  }

  #withExtras(end: InProcess, native: Send): Send {
    return (...args) => {
      const callback = args.at(-1) as Callback;
      if (typeof callback !== 'function') return native(...args);
      let ended = false;
      const done: Callback = (error, result, fields) => {
        if (!ended) [ended, end.wholeCalls] = [true, end.wholeCalls - 1];
        // mysql2 gives up on a call at its `timeout`, and would leave the statement running.
        if (error && 'code' in error && error.code === 'PROTOCOL_SEQUENCE_TIMEOUT') end.session?.cancel();
        if (!error) addInsertIds(result, end.extras);
        callback(error && (end.extras?.error ?? error), result, fields);
        this.#endCall();
      };
      const command = native(...args.with(-1, done));
      end.wholeCalls++;
      this.#calls++;
      return command;
    };
  }

  #endCall(): void {
    if (--this.#calls === 0) this.#onIdle?.();
  }

  async #close(endPool: (callback: () => void) => void): Promise<void> {
    if (this.#calls > 0) {
      await new Promise<void>((resolve) => {
        this.#onIdle = resolve;
        setTimeout(resolve, drainLimitMs).unref();
      });
    }
    await this.#runtime.close();
    await new Promise<void>((resolve) => endPool(() => resolve()));
  }
}

function addInsertIds(result: unknown, extras: Extras | undefined): void {
  if (!extras?.headers.length) return;
  const given = [result].flat().filter((each) => !Array.isArray(each)) as object[];
  for (const [at, header] of given.entries()) {
    const { insertIds = [], insertId } = extras.headers[at] ?? {};
    Object.assign(header, { insertIds }, insertId && { insertId });
  }
}
