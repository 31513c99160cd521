import type { Connection } from '../../mysql/client/connection.js';
import { SegmintError } from '../../errors.js';
import { SessionSettings } from './session-settings.js';

/** A pool's connection, and what is known of its session. */
export interface Pooled {
  readonly connection: Connection;
  readonly pool: Pool;
  settings: SessionSettings;
  /** As SQL, for the variables whose first value is not their DEFAULT. */
  firstValues?: ReadonlyMap<string, string>;
  /** Whether `setUpSession` has passed it. */
  checked: boolean;
  idleSinceMs: number;
  /** Set once it no longer counts towards its pool: what becomes of it when it is released. */
  detached?: 'close' | 'keep';
}

export interface PoolRequest {
  readonly settings: SessionSettings;
  take(pooled: Pooled): void;
  fail(error: unknown): void;
}

export interface PoolLimits {
  readonly connections: number;
  readonly waiting: number;
  /** How long a connection may send nothing, and still be sure that its server keeps it. */
  readonly quietMs: number;
}

/** Up to so many connections to one source. They are opened when needed. */
export class Pool {
  /** The oldest comes first. */
  readonly idle: Pooled[] = [];
  readonly #limits: PoolLimits;
  readonly #connect: (capabilities: number) => Promise<Connection>;
  readonly #onIdle: () => void;
  readonly #waiting = new Set<PoolRequest>();
  /** Counts those that are being opened too. */
  #open = 0;
  #opening = 0;
  #closed = false;

  constructor(limits: PoolLimits, connect: (capabilities: number) => Promise<Connection>, onIdle: () => void) {
    this.#limits = limits;
    this.#connect = connect;
    this.#onIdle = onIdle;
  }

  get connected(): number {
    return this.#open - this.#opening;
  }

  get isFull(): boolean {
    return this.idle.length === 0 && this.#open >= this.#limits.connections;
  }

  /** Whether a connection that is on loan must show its server that this process is alive. */
  get needsPings(): boolean {
    return this.#limits.quietMs < Infinity;
  }

  closeQuiet(): void {
    const sinceMs = performance.now() - this.#limits.quietMs;
    for (const { connection } of this.idle.filter(({ idleSinceMs }) => idleSinceMs < sinceMs)) void connection.end();
  }

  /** Gives a connection with the request's capabilities, and if it can, one that has its other settings too. */
  ask(request: PoolRequest): void {
    if (this.#closed) return request.fail(new Error('the router is closed'));
    if (this.needsPings) this.closeQuiet();
    const { key, capabilities } = request.settings;
    let at = this.idle.findLastIndex(({ settings }) => settings.key === key);
    if (at < 0) at = this.idle.findLastIndex(({ settings }) => settings.capabilities === capabilities);
    const [found] = at < 0 ? [] : this.idle.splice(at, 1);
    if (found) return request.take(found);
    if (this.#open < this.#limits.connections) return this.#add(request);
    if (this.#waiting.size >= this.#limits.waiting)
      return request.fail(new SegmintError('SEGMINT_OVERLOADED', 'Too many statements are waiting for a connection'));
    this.#waiting.add(request);
    // One with other capabilities makes room.
    void this.idle[0]?.connection.end();
  }

  /** For a connection that one session needs for long. Another may be opened in its place. */
  detach(pooled: Pooled, onRelease: 'close' | 'keep'): void {
    if (pooled.detached || pooled.connection.lost) return;
    pooled.detached = onRelease;
    pooled.connection.onLost = undefined;
    this.#remove(undefined);
  }

  release(pooled: Pooled): void {
    if (pooled.connection.lost || (pooled.detached === 'keep' && !this.#closed)) return;
    if (this.#closed || pooled.detached) return void pooled.connection.end();
    pooled.idleSinceMs = performance.now();
    this.idle.push(pooled);
    if (this.#waiting.size > 0) this.#serveNext();
    else this.#onIdle();
  }

  async close(): Promise<void> {
    this.#closed = true;
    while (this.#waiting.size > 0) this.#serveNext();
    await Promise.all([...this.idle].map(({ connection }) => connection.end()));
  }

  #add(request: PoolRequest): void {
    const { capabilities } = request.settings;
    this.#open++;
    this.#opening++;
    this.#connect(capabilities).then(
      (connection) => {
        this.#opening--;
        const pooled = this.#adopt(connection, capabilities);
        if (!this.#closed) return request.take(pooled);
        void connection.end();
        this.ask(request);
      },
      (error) => (this.#opening--, request.fail(error), this.#remove(undefined)),
    );
  }

  /** Apart from `#add`, or `onLost` would keep the first borrower, and its last statement, as long as the connection. */
  #adopt(connection: Connection, capabilities: number): Pooled {
    const settings = new SessionSettings(capabilities);
    const pooled = { connection, pool: this, settings, checked: false, idleSinceMs: 0 };
    connection.onLost = () => this.#remove(pooled);
    return pooled;
  }

  #remove(pooled: Pooled | undefined): void {
    if (pooled && this.idle.includes(pooled)) this.idle.splice(this.idle.indexOf(pooled), 1);
    this.#open--;
    this.#serveNext();
  }

  #serveNext(): void {
    const [request] = this.#waiting;
    if (!request) return;
    this.#waiting.delete(request);
    this.ask(request);
  }
}
