import { isServerFull } from '../../mysql/errors.js';
import type { Pool, PoolRequest } from './pool.js';

const SWEEP_INTERVAL_MS = 1000;
const RETRY_INTERVAL_MS = 50;
/** How long a server takes to notice that a connection has ended. */
const HANDOVER_MS = 2;
/** Holders may be waiting for each other. This outlasts the time for which another process keeps idle connections. */
const STALL_LIMIT_MS = 8000;
/** A process that holds no connection keeps nobody waiting, so it can outwait a longer rush. */
const EMPTY_HANDED_LIMIT_MS = 25_000;

interface Request {
  readonly pool: Pool;
  readonly asked: PoolRequest;
  refusedAtMs?: number;
}

/**
 * Lets several pools share one server's connections with each other and with other programs. Idle connections are
 * closed. While the server is full, callers queue for the connections that the pools have, whichever pool has them.
 */
export class SharedServer {
  readonly #onFull: () => { holdsAny: boolean };
  readonly #idleLimitMs: number;
  readonly #pools: Pool[] = [];
  readonly #queue: Request[] = [];
  readonly #sweeper = setInterval(() => this.#closeIdle(), SWEEP_INTERVAL_MS).unref();
  #retrying: NodeJS.Timeout | undefined;
  #usedAtMs = 0;

  /** `onFull` says whether this process is using a connection to any server. */
  constructor(onFull: () => { holdsAny: boolean }, idleLimitMs = 5000) {
    this.#onFull = onFull;
    this.#idleLimitMs = idleLimitMs;
  }

  add(pool: Pool): void {
    this.#pools.push(pool);
  }

  /** Told by a pool that one of its connections has come free. */
  onIdle(): void {
    if (this.#queue.length === 0) return;
    this.#usedAtMs = performance.now();
    this.#serveNext();
  }

  ask(pool: Pool, asked: PoolRequest): void {
    if (this.#queue.length === 0) return this.#ask({ pool, asked });
    this.#queue.push({ pool, asked, refusedAtMs: performance.now() });
    if (this.#pools.some(({ idle }) => idle.length > 0)) this.#serveNext();
  }

  stop(): void {
    clearInterval(this.#sweeper);
  }

  #ask(request: Request): void {
    const { settings, take, fail } = request.asked;
    request.pool.ask({
      settings,
      take,
      fail: (error) => {
        if (isServerFull(error)) return this.#requeue(request, error);
        fail(error);
        // What failed this one probably fails the others, who need not wait to hear it.
        this.#serveNext();
      },
    });
  }

  /** Once no connection has come free for too long, everyone in the queue fails. */
  #requeue(request: Request, refusal: unknown): void {
    const nowMs = performance.now();
    const limitMs = this.#onFull().holdsAny ? STALL_LIMIT_MS : EMPTY_HANDED_LIMIT_MS;
    if (nowMs - Math.max(request.refusedAtMs ?? nowMs, this.#usedAtMs) > limitMs) {
      for (const { asked } of [request, ...this.#queue.splice(0)]) asked.fail(refusal);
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
    const { pool, asked } = request;
    const fits = pool.idle.some(({ settings }) => settings.capabilities === asked.settings.capabilities);
    const [spare] = this.#pools.flatMap(({ idle }) => idle).sort((a, b) => a.idleSinceMs - b.idleSinceMs);
    if (!spare || fits) return this.#ask(request);
    void spare.connection.end();
    setTimeout(() => this.#ask(request), HANDOVER_MS);
  }

  /** Each pool keeps its newest, so that a quiet program does not connect for every statement. */
  #closeIdle(): void {
    for (const { connection, idleSinceMs } of this.#pools.flatMap(({ idle }) => idle.slice(0, -1)))
      if (performance.now() - idleSinceMs > this.#idleLimitMs) void connection.end();
  }
}
