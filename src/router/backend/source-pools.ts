import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type mysql from 'mysql2';
import { hasCode, invariant, messageOf, SegmintError } from '../../errors.js';
import { Connection } from '../../mysql/client/connection.js';
import { logIn } from '../../mysql/client/log-in.js';
import { type Address, addressOf } from '../../mysql/connection-options.js';
import type { Flavor } from '../../mysql/flavor.js';
import { capabilities } from '../../mysql/protocol/constants.js';
import { reshardSettings } from '../../mysql/reshard-connection.js';
import { Link, type LinkSource } from './link.js';
import { Pipeline } from './pipeline.js';
import { Pool, type Pooled, type PoolRequest } from './pool.js';
import { Borrower, SessionSettings } from './session-settings.js';
import { type ServerFacts, setUpSession } from './set-up-session.js';
import { SharedServer } from './shared-server.js';
import { Watchdog } from './watchdog.js';

/**
 * Each lane is a pool of its own, opened on first use, so that work holding one kind of connection never waits for
 * the same kind.
 * - `statement`: one statement, then released. Never hold one while waiting for another.
 * - `point`: point reads, while slower statements have every connection of that lane.
 * - `held`: transactions and streams, which take `Sources.admit()` first, then at most one on each source.
 * - `scratch`: temporary tables. Take it last, and wait for no other connection while holding it.
 * - `reader`: one statement's snapshot. A server drops these when they are silent, so a frozen router holds up no DDL.
 * - `locks`: a session's named locks and table locks. These leave their pool at once.
 * - `ddl`: one DDL statement and its locks. It takes the first source's before any other.
 * - `control`: the router's own SQL, with exact values whatever the `driver` options are.
 * - `reshard`: like `control`, for a reshard's copying and locks, on sessions with settings of their own.
 */
export type Lane =
  'statement' | 'point' | 'held' | 'scratch' | 'reader' | 'locks' | 'ddl' | 'control' | 'reshard' | 'watchdog';

export interface PoolSettings {
  /** Of these, the options for reaching a server and for the size of pools are used. */
  readonly driver: mysql.PoolOptions;
  /** Told whenever a server has no room for another connection. */
  readonly onFull: () => { holdsAny: boolean };
}

/** The sizes of the lanes that run only the router's own SQL, and so never take a caller's settings. */
const ownLanes: Partial<Record<Lane, number>> = { control: 4, reshard: 16, watchdog: 4 };
const pointConnections = 2;
const closeLimitMs = 2000;
const silenceLimitMs = 8000;
const readerSilenceSeconds = 10;

/** The connections to one database of the shard file, which all sessions share. */
export class SourcePools implements LinkSource {
  readonly name: string;
  readonly database: string;
  readonly mark: string;
  /** Known once any connection has been made. */
  facts: ServerFacts | undefined;
  /** By the key of a session's settings. */
  readonly sqlModes = new LRUCache<string, string>({ max: 100 });
  readonly pipeline = new Pipeline((borrower) =>
    this.acquire(this.#pool('statement').isFull ? 'point' : 'statement', borrower),
  );
  readonly #first: SourcePools | undefined;
  readonly #address: Address;
  readonly #location: string;
  readonly #server: SharedServer;
  readonly #driver: mysql.PoolOptions;
  readonly #pools = new Map<Lane, Pool>();
  readonly #itself = new Borrower(SessionSettings.initial);
  readonly #watchdog: Watchdog;
  #closed = false;

  /** This one follows the time zone of the first of the `earlier` sources. */
  constructor(name: string, url: string, { driver, onFull }: PoolSettings, earlier: readonly SourcePools[]) {
    this.#first = earlier[0];
    this.name = name;
    this.#address = addressOf(new URL(url), driver);
    this.database = this.#address.database;
    this.#location = this.#address.socketPath ?? `${new URL(url).hostname}:${this.#address.port}`;
    const neighbor = earlier.find((source) => source.#location === this.#location);
    this.#server = neighbor ? neighbor.#server : new SharedServer(onFull, driver.idleTimeout);
    this.mark = createHash('sha256').update(`${name}/${this.database}`).digest('hex').slice(0, 16);
    this.#driver = driver;
    this.#watchdog = new Watchdog(name, () => this.#answers());
  }

  /** Until this one has answered, the first source's. That one is asked before any statement is taken. */
  get flavor(): Flavor {
    const flavor = this.facts?.flavor ?? this.#first?.flavor;
    invariant(flavor, 'the first source has answered');
    return flavor;
  }

  /** The connections in use. */
  get links(): ReadonlySet<Link> {
    return this.#watchdog.links;
  }

  acquire(lane: Lane, caller = this.#itself): Promise<Link> {
    return new Promise((resolve, reject) => {
      if (this.#closed) throw new SegmintError('SEGMINT_CLOSED', 'The router is closed');
      const borrower = ownLanes[lane] ? this.#itself : caller;
      this.#watchdog.beginWait(reject);
      const request: PoolRequest = {
        settings: borrower.settings,
        take: (pooled: Pooled) => {
          if (!this.#watchdog.endWait(reject)) return pooled.pool.release(pooled);
          const link = new Link(this, pooled, borrower, this.#watchdog.links);
          resolve(pooled.checked ? link : this.#check(link, lane));
        },
        fail: (error) => {
          this.#watchdog.endWait(reject);
          reject(error instanceof SegmintError ? error : this.unavailable(error));
        },
      };
      // To the watchdog, "too many connections" is an answer.
      if (lane === 'watchdog') this.#pool(lane).ask(request);
      else this.#server.ask(this.#pool(lane), request);
    });
  }

  /** Lends a session the connection that it has kept. */
  lend(pooled: Pooled, borrower: Borrower): Link {
    return new Link(this, pooled, borrower, this.#watchdog.links);
  }

  async control<Rows = unknown>(sql: string): Promise<Rows> {
    const link = await this.acquire('control');
    return (await link.query<Rows>(sql).finally(() => link.release()))[0];
  }

  unavailable(cause: unknown): SegmintError {
    const message = `Source ${this.name} (${this.#location}) is unavailable: ${messageOf(cause)}`;
    return new SegmintError('SEGMINT_UNAVAILABLE', message, { cause });
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#watchdog.stop();
    this.#server.stop();
    const ended = [...this.#pools.values()].map((pool) => pool.close());
    for (const link of this.#watchdog.links) link.destroy(new Error('the router is closed'));
    // A server that has stopped answering would never confirm the end.
    await Promise.race([Promise.all(ended), new Promise((resolve) => setTimeout(resolve, closeLimitMs).unref())]);
  }

  #pool(lane: Lane): Pool {
    const pool = this.#pools.get(lane);
    if (pool) return pool;
    const { connectTimeout = silenceLimitMs, connectionLimit = 10, queueLimit, maxPreparedStatements } = this.#driver;
    const limits = {
      connections: ownLanes[lane] ?? (lane === 'point' ? pointConnections : connectionLimit || Infinity),
      waiting: queueLimit || 100_000,
      quietMs: lane === 'reader' ? (readerSilenceSeconds * 1000) / 2 : Infinity,
    };
    const several = lane === 'statement' || lane === 'point' ? 0 : capabilities.multiStatements;
    const connect = async (wanted: number): Promise<Connection> =>
      new Connection(await logIn(this.#address, wanted | several, connectTimeout), maxPreparedStatements || 256);
    const opened: Pool = new Pool(limits, connect, () => this.#server.onIdle(opened));
    this.#server.add(opened, { isUrgent: lane === 'control' });
    this.#pools.set(lane, opened);
    return opened;
  }

  async #check(link: Link, lane: Lane): Promise<Link> {
    try {
      this.facts = await setUpSession(link, this.#first?.facts, silenceLimitMs, this.facts);
      if (lane === 'reader') await link.query(`SET wait_timeout = ${readerSilenceSeconds}`);
      if (lane === 'reshard') await link.query(reshardSettings);
      link.pooled.checked = true;
      return link;
    } catch (error) {
      link.destroy();
      throw error;
    }
  }

  /** An error from the server is an answer too. */
  async #answers(): Promise<boolean> {
    try {
      const link = await this.acquire('watchdog');
      await link.query('DO 1', { timeout: silenceLimitMs / 2 }).finally(() => link.release());
      return true;
    } catch (error) {
      return !hasCode(error, 'SEGMINT_UNAVAILABLE') || 'sqlState' in (error.cause as object);
    }
  }
}
