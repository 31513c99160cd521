import { isServerFull } from '../../mysql/errors.js';
import type { Pool, Pooled, PoolRequest } from './pool.js';

const SWEEP_INTERVAL_MS = 1000;
const RETRY_INTERVAL_MS = 50;
/** How long a server takes to notice that a connection has ended. */
const HANDOVER_MS = 2;
/** Holders may be waiting for each other. This outlasts the time for which another process keeps idle connections. */
const STALL_LIMIT_MS = 8000;
/** A process that holds no connection keeps nobody waiting, so it can outwait a longer rush. */
const EMPTY_HANDED_LIMIT_MS = 25_000;
/** To swap the kept connection for another is to risk losing its place, so an urgent request first waits for any other. */
const KEPT_GRACE_MS = 200;

interface Request {
  readonly pool: Pool;
  readonly asked: PoolRequest;
  refusedAtMs?: number;
}

/**
 * Lets several pools share one server's connections with each other and with other programs. Idle connections are
 * closed. While the server is full, callers queue for the connections that the pools have, whichever pool has them.
 * Urgent pools serve the router's own SQL, which a transaction may need before it can give its connection back. They
 * go first, and one connection is kept for them.
 */
export class SharedServer {
  readonly #onFull: () => { holdsAny: boolean };
  readonly #idleLimitMs: number;
  readonly #pools: Pool[] = [];
  readonly #urgentPools = new Set<Pool>();
  readonly #queue: Request[] = [];
  readonly #urgentQueue: Request[] = [];
  readonly #sweeper = setInterval(() => this.#closeIdle(), SWEEP_INTERVAL_MS).unref();
  #retrying: NodeJS.Timeout | undefined;
  #usedAtMs = 0;
  /** Urgent requests for which a connection has been closed. Nobody else connects meanwhile. */
  #urgentHandovers = 0;

  /** `onFull` says whether this process is using a connection to any server. */
  constructor(onFull: () => { holdsAny: boolean }, idleLimitMs = 5000) {
    this.#onFull = onFull;
    this.#idleLimitMs = idleLimitMs;
  }

  add(pool: Pool, { isUrgent }: { isUrgent: boolean }): void {
    if (isUrgent) this.#urgentPools.add(pool);
    this.#pools.push(pool);
  }

  /** Told by a pool that one of its connections has come free. */
  onIdle(pool: Pool): void {
    if (!this.#isFull()) return;
    // The kept connection comes free even while all the others are stuck.
    if (!this.#urgentPools.has(pool)) this.#usedAtMs = performance.now();
    this.#serveNext();
  }

  ask(pool: Pool, asked: PoolRequest): void {
    if (!this.#isFull() || (pool.idle.length > 0 && this.#urgentPools.has(pool))) return this.#ask({ pool, asked });
    this.#queueOf(pool).push({ pool, asked, refusedAtMs: performance.now() });
    if (this.#pools.some(({ idle }) => idle.length > 0)) this.#serveNext();
  }

  stop(): void {
    clearInterval(this.#sweeper);
  }

  #isFull(): boolean {
    return this.#queue.length > 0 || this.#urgentQueue.length > 0;
  }

  #queueOf(pool: Pool): Request[] {
    return this.#urgentPools.has(pool) ? this.#urgentQueue : this.#queue;
  }

  #ask(request: Request, onAnswer?: () => void): void {
    const { settings, take, fail } = request.asked;
    request.pool.ask({
      settings,
      take: onAnswer ? (pooled) => (onAnswer(), take(pooled)) : take,
      fail: (error) => {
        onAnswer?.();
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
      for (const { asked } of [request, ...this.#urgentQueue.splice(0), ...this.#queue.splice(0)]) asked.fail(refusal);
      return;
    }
    if (request.refusedAtMs === undefined) this.#queueOf(request.pool).push({ ...request, refusedAtMs: nowMs });
    else this.#queueOf(request.pool).unshift(request);
    this.#retrying ??= setInterval(() => {
      if (this.#isFull()) return this.#serveNext();
      clearInterval(this.#retrying);
      this.#retrying = undefined;
    }, RETRY_INTERVAL_MS);
  }

  /** If only another pool has an idle connection, that one is closed to make room. */
  #serveNext(): void {
    const request = this.#urgentQueue[0] ?? this.#queue[0];
    if (!request) return;
    const { pool, asked } = request;
    const isUrgent = this.#urgentPools.has(pool);
    const fits = pool.idle.some(({ settings }) => settings.capabilities === asked.settings.capabilities);
    const spare = fits ? undefined : this.#spareFor(request);
    if (!fits && !spare && !isUrgent && this.#urgentHandovers > 0) return;
    this.#queueOf(pool).shift();
    if (!spare) return this.#ask(request);
    void spare.connection.end();
    if (isUrgent) this.#urgentHandovers++;
    setTimeout(() => this.#ask(request, isUrgent ? () => this.#urgentHandovers-- : undefined), HANDOVER_MS);
  }

  /** The idle connection to close. None is kept if the rest would not make one for each source. */
  #spareFor({ pool, refusedAtMs = 0 }: Request): Pooled | undefined {
    const idle = this.#pools.flatMap((each) => each.idle).sort((a, b) => a.idleSinceMs - b.idleSinceMs);
    const kept = idle.findLast((each) => this.#urgentPools.has(each.pool));
    const mayTakeKept = this.#urgentPools.has(pool)
      ? performance.now() - refusedAtMs > KEPT_GRACE_MS
      : this.#pools.reduce((sum, { connected }) => sum + connected, 0) <= this.#urgentPools.size;
    return idle.find((each) => each !== kept) ?? (mayTakeKept ? kept : undefined);
  }

  /** Each pool keeps its newest, so that a quiet program does not connect for every statement. */
  #closeIdle(): void {
    for (const pool of this.#pools) pool.closeQuiet();
    for (const { connection, idleSinceMs } of this.#pools.flatMap(({ idle }) => idle.slice(0, -1)))
      if (performance.now() - idleSinceMs > this.#idleLimitMs) void connection.end();
  }
}
