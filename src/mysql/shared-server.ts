import type { Pool, PoolConnection } from 'mysql2';

/** The server's limit on connections, its limit for each account, and an account's own. */
const FULL = ['ER_CON_COUNT_ERROR', 'ER_TOO_MANY_USER_CONNECTIONS', 'ER_USER_LIMIT_REACHED'];
const SWEEP_INTERVAL_MS = 1000;
const RETRY_INTERVAL_MS = 50;
/** How long a server takes to notice that a connection has ended. */
const HANDOVER_MS = 2;
/** Holders may be waiting for each other. This outlasts the time for which another process keeps idle connections. */
const STALL_LIMIT_MS = 8000;
/** A process that holds no connection keeps nobody waiting, so it can outwait a longer rush. */
const EMPTY_HANDED_LIMIT_MS = 25_000;

type Callback = Parameters<Pool['getConnection']>[0];

interface Request {
  readonly pool: Pool;
  readonly callback: Callback;
  refusedAtMs?: number;
}

/**
 * Lets several pools share one server's connections with each other and with other programs. Idle connections are
 * closed. While the server is full, callers queue for the connections that the pools have, whichever pool has them.
 */
export class SharedServer {
  readonly #onFull: () => { holdsAny: boolean };
  readonly #idleLimitMs: number;
  /** The oldest comes first. */
  readonly #idle = new Map<PoolConnection, { pool: Pool; sinceMs: number }>();
  readonly #queue: Request[] = [];
  readonly #sweeper = setInterval(() => this.#closeIdle(), SWEEP_INTERVAL_MS).unref();
  #retrying: NodeJS.Timeout | undefined;
  #usedAtMs = 0;

  /** `onFull` says whether this process is using a connection to any server. */
  constructor(onFull: () => { holdsAny: boolean }, idleLimitMs = 5000) {
    this.#onFull = onFull;
    this.#idleLimitMs = idleLimitMs;
  }

  /** The pool must have `gracefulEnd` set. */
  add(pool: Pool): void {
    pool.on('acquire', (connection) => this.#idle.delete(connection));
    pool.on('release', (connection) => {
      this.#idle.set(connection, { pool, sinceMs: (this.#usedAtMs = performance.now()) });
      this.#serveNext();
    });
  }

  getConnection(pool: Pool, callback: Callback): void {
    if (this.#queue.length === 0) return this.#ask({ pool, callback });
    this.#queue.push({ pool, callback, refusedAtMs: performance.now() });
    if (this.#idle.size > 0) this.#serveNext();
  }

  stop(): void {
    clearInterval(this.#sweeper);
  }

  #ask(request: Request): void {
    request.pool.getConnection((error, connection) => {
      if (error && FULL.includes(error.code ?? '')) return this.#requeue(request, [error, connection]);
      request.callback(error, connection);
      // What failed this one probably fails the others, who need not wait to hear it.
      if (error) this.#serveNext();
    });
  }

  /** Once no connection has come free for too long, everyone in the queue fails. */
  #requeue(request: Request, refusal: Parameters<Callback>): void {
    const nowMs = performance.now();
    const limitMs = this.#onFull().holdsAny ? STALL_LIMIT_MS : EMPTY_HANDED_LIMIT_MS;
    if (nowMs - Math.max(request.refusedAtMs ?? nowMs, this.#usedAtMs) > limitMs) {
      for (const { callback } of [request, ...this.#queue.splice(0)]) callback(...refusal);
      return;
    }
    if (request.refusedAtMs === undefined) this.#queue.push({ ...request, refusedAtMs: nowMs });
    else this.#queue.unshift(request);
    this.#retrying ??= setInterval(() => {
      if (this.#queue.length > 0) return this.#serveNext();
      clearInterval(this.#retrying);
      this.#retrying = undefined;
    }, RETRY_INTERVAL_MS);
  }

  /** If only another pool has an idle connection, that one is closed to make room. */
  #serveNext(): void {
    const request = this.#queue.shift();
    if (!request) return;
    const [spare] = this.#idle.keys();
    if (!spare || [...this.#idle.values()].some(({ pool }) => pool === request.pool)) return this.#ask(request);
    this.#close(spare);
    setTimeout(() => this.#ask(request), HANDOVER_MS);
  }

  /** Each pool keeps its newest, so that a quiet program does not connect for every statement. */
  #closeIdle(): void {
    const newest = new Map([...this.#idle].map(([connection, { pool }]) => [pool, connection]));
    for (const [connection, { pool, sinceMs }] of this.#idle) {
      if (performance.now() - sinceMs > this.#idleLimitMs && newest.get(pool) !== connection) this.#close(connection);
    }
  }

  #close(connection: PoolConnection): void {
    this.#idle.delete(connection);
    // It may have been lost already.
    connection.on('error', () => {}).end(() => {});
  }
}
