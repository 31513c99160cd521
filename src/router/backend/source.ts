import { createHash } from 'node:crypto';
import type { EventEmitter } from 'node:events';
import type { Socket } from 'node:net';
import mysql from 'mysql2';
import { hasCode, invariant, messageOf, SegmintError } from '../../errors.js';
import { type MysqlOptions, mysqlOptions } from '../../mysql/connection-options.js';
import type { Flavor } from '../../mysql/flavor.js';
import type { Value } from '../../mysql/quote.js';
import { ReshardConnection, reshardSettings } from '../../mysql/reshard-connection.js';
import { SharedServer } from '../../mysql/shared-server.js';
import { type Answer, Link, type LinkSource, type RowOptions } from './link.js';
import { offerSession, type ServerFacts, setUpSession } from './set-up-session.js';
import { Watchdog } from './watchdog.js';

/**
 * Each lane is a pool of its own, opened on first use, so that work holding one kind of connection never waits for
 * the same kind.
 * - `statement`: one statement, then released. Never hold one while waiting for another.
 * - `held`: transactions and streams, which take `Sources.admit()` first, then at most one on each source.
 * - `scratch`: temporary tables. Take it last, and wait for no other connection while holding it.
 * - `locks`: a logical connection's named locks, until it is released.
 * - `control`: the router's own SQL, with exact values whatever the `driver` options are.
 * - `reshard`: like `control`, for a reshard's copying and locks, on sessions with settings of their own.
 */
export type Lane = 'statement' | 'held' | 'scratch' | 'locks' | 'control' | 'reshard' | 'watchdog';

/** What the caller says of the pools that run its statements, and where it hears of them. */
export interface PoolSettings {
  readonly driver: mysql.PoolOptions;
  readonly events: EventEmitter;
  /** Told whenever a server has no room for another connection. */
  readonly onFull: () => { holdsAny: boolean };
}

const ownLanes: readonly Lane[] = ['control', 'reshard', 'watchdog'];
const closeLimitMs = 2000;
const silenceLimitMs = 8000;

/** Values as the server prints them, with nothing rounded or moved to another zone. */
export const exactValues = { supportBigNumbers: true, bigNumberStrings: true, dateStrings: true, jsonStrings: true };

/** One database of the shard file. */
export class Source implements LinkSource {
  readonly name: string;
  readonly database: string;
  readonly mark: string;
  /** Known once any connection has been made. */
  facts: ServerFacts | undefined;
  /** Kept by the first statement that needs it. A `connection` listener may have set it. */
  callersSqlMode: string | undefined;
  readonly #first: Source | undefined;
  readonly #address: MysqlOptions;
  readonly #location: string;
  readonly #server: SharedServer;
  readonly #driver: mysql.PoolOptions;
  readonly #events: EventEmitter;
  readonly #pools = new Map<Lane, mysql.Pool>();
  /** Each connection's socket, by the connection's own settings. */
  readonly #sockets = new WeakMap<object, Socket>();
  readonly #checked = new WeakSet<object>();
  readonly #watchdog: Watchdog;
  #closed = false;

  /** This one follows the time zone of the first of the `earlier` sources. */
  constructor(name: string, url: string, { driver, events, onFull }: PoolSettings, earlier: readonly Source[]) {
    this.#first = earlier[0];
    this.name = name;
    this.#address = mysqlOptions(new URL(url), driver);
    this.database = this.#address.database;
    this.#location = this.#address.socketPath ?? `${new URL(url).hostname}:${this.#address.port}`;
    const neighbor = earlier.find((source) => source.#location === this.#location);
    this.#server = neighbor ? neighbor.#server : new SharedServer(onFull, driver.idleTimeout);
    this.mark = createHash('sha256').update(`${name}/${this.database}`).digest('hex').slice(0, 16);
    this.#driver = driver;
    this.#events = events;
    this.#watchdog = new Watchdog(name, () => this.#answers());
  }

  /** Until this one has answered, the first source's. That one is asked before any statement is taken. */
  get flavor(): Flavor {
    const flavor = this.facts?.flavor ?? this.#first?.flavor;
    invariant(flavor, 'the first source has answered');
    return flavor;
  }

  get connectionsInUse(): number {
    return this.#watchdog.links.size;
  }

  acquire(lane: Lane): Promise<Link> {
    return new Promise((resolve, reject) => {
      if (this.#closed) throw new SegmintError('SEGMINT_CLOSED', 'The router is closed');
      this.#watchdog.beginWait(reject);
      const take = (error: Error | null, raw: mysql.PoolConnection): void => {
        const wanted = this.#watchdog.endWait(reject);
        if (error) return reject(this.unavailable(error));
        if (!wanted) return raw.release();
        const link = new Link(this, raw, this.#sockets.get(raw.config), this.#watchdog.links);
        resolve(this.#checked.has(raw) ? link : this.#check(link, lane));
      };
      // To the watchdog, "too many connections" is an answer.
      if (lane === 'watchdog') this.#pool(lane).getConnection(take);
      else this.#server.getConnection(this.#pool(lane), take);
    });
  }

  /** Runs one statement on a connection of its own. */
  async query<Rows = unknown>(
    sql: string,
    options?: RowOptions,
    values?: readonly Value[],
    lane: Lane = 'statement',
  ): Promise<Answer<Rows>> {
    const link = await this.acquire(lane);
    try {
      return await link.query<Rows>(sql, options, values);
    } finally {
      link.release();
    }
  }

  /** Runs the router's own SQL, which may be several statements, and gives the rows. */
  async control<Rows = unknown>(sql: string): Promise<Rows> {
    return (await this.query<Rows>(sql, undefined, undefined, 'control'))[0];
  }

  async connectForReshard(): Promise<ReshardConnection> {
    return new ReshardConnection(this, await this.acquire('reshard'));
  }

  unavailable(cause: unknown): SegmintError {
    const message = `Source ${this.name} (${this.#location}) is unavailable: ${messageOf(cause)}`;
    return new SegmintError('SEGMINT_UNAVAILABLE', message, { cause });
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#watchdog.stop();
    this.#server.stop();
    for (const link of this.#watchdog.links) link.destroy(new Error('the router is closed'));
    // A server that has stopped answering would never confirm the end.
    const ended = [...this.#pools.values()].map((pool) => new Promise((resolve) => pool.end(resolve)));
    await Promise.race([Promise.all(ended), new Promise((resolve) => setTimeout(resolve, closeLimitMs).unref())]);
  }

  #pool(lane: Lane): mysql.Pool {
    let pool = this.#pools.get(lane);
    if (pool) return pool;
    const { connectTimeout = silenceLimitMs, authPlugins } = this.#driver;
    const own = ownLanes.includes(lane);
    const options: mysql.PoolOptions = own
      ? { authPlugins, ...exactValues, connectionLimit: lane === 'reshard' ? 16 : 4 }
      : {
          supportBigNumbers: true,
          bigNumberStrings: true,
          maxPreparedStatements: 256,
          queueLimit: 100_000,
          ...this.#driver,
        };
    const flags = [...(options.flags ?? []), '-LOCAL_FILES'];
    pool = mysql.createPool({
      ...options,
      ...this.#address,
      stream: (connection: { config: mysql.ConnectionOptions }) => {
        const socket = this.#address.stream(connection);
        this.#sockets.set(connection.config, socket);
        return socket;
      },
      queryFormat: undefined,
      connectTimeout,
      flags,
      gracefulEnd: true,
      // A reset would drop the time zone, and the marks by which a reshard knows a writer.
      resetOnRelease: false,
      namedPlaceholders: false,
      multipleStatements: lane !== 'statement',
    });
    for (const event of own ? [] : ['acquire', 'release', 'enqueue'])
      pool.on(event, (raw) => this.#events.emit(event, raw));
    this.#server.add(pool);
    this.#pools.set(lane, pool);
    return pool;
  }

  async #check(link: Link, lane: Lane): Promise<Link> {
    try {
      this.facts = await setUpSession(link, this.#first?.facts, silenceLimitMs);
      if (!ownLanes.includes(lane) && this.#events.listenerCount('connection') > 0)
        await offerSession(link, () => this.#events.emit('connection', link.raw), silenceLimitMs);
      if (lane === 'reshard') await link.query(reshardSettings);
      this.#checked.add(link.raw);
      return link;
    } catch (error) {
      link.destroy();
      throw error;
    }
  }

  /** An error from the server is an answer too. */
  #answers(): Promise<boolean> {
    return this.query('DO 1', { timeout: silenceLimitMs / 2 }, undefined, 'watchdog').then(
      () => true,
      (error) => !hasCode(error, 'SEGMINT_UNAVAILABLE') || 'sqlState' in (error.cause as object),
    );
  }
}
