import type { Socket } from 'node:net';
import type mysql from 'mysql2';
import { invariant, type SegmintError } from '../../errors.js';
import type { Database } from '../../mysql/database.js';
import { isMysqlError } from '../../mysql/errors.js';
import type { Value } from '../../mysql/quote.js';

/** How rows are shaped: mysql2's options for one query. */
export interface RowOptions extends Omit<mysql.QueryOptions, 'sql' | 'values'> {
  /** The router's own: prepares the statement to give its fields, and runs nothing. */
  fieldsOnly?: boolean;
  /** The router's own: the session's LAST_INSERT_ID, for SQL that sets it. */
  lastInsertId?: { value: string } | undefined;
  /** The router's own: told the length of each value that it holds and `typeCast` never sees. It may throw to stop the read. */
  onGathered?: ((bytes: number) => void) | undefined;
}
export type Answer<Rows = unknown> = [Rows, mysql.FieldPacket[]];

/** For the router's own reads on the caller's connections: arrays of strings, whatever the `driver` options are. */
export const asText: RowOptions = { rowsAsArray: true, nestTables: false, typeCast: (field) => field.string() };
export const asBytes: RowOptions = { ...asText, typeCast: (field) => field.buffer() };

/** What a server says of a statement that it has prepared. */
export interface Description {
  readonly parameters: mysql.FieldPacket[];
  readonly columns: mysql.FieldPacket[];
}

/** The source of a connection, without the pools that it came from. */
export interface LinkSource extends Database {
  /** Stands for it in XA identifiers, which all the databases of a server share. */
  readonly mark: string;
  unavailable(cause: unknown): SegmintError;
}

/** A connection taken from a source's pool. Release or destroy it, once. */
export class Link {
  readonly source: LinkSource;
  readonly raw: mysql.PoolConnection;
  readonly socket: Socket;
  /** When the statement under way was sent. The source's watchdog reads it. */
  busySinceMs: number | undefined;
  readonly #inUse: Set<Link>;
  readonly #waiting = new Set<(error: Error) => void>();
  #done = false;

  constructor(source: LinkSource, raw: mysql.PoolConnection, socket: Socket | undefined, inUse: Set<Link>) {
    invariant(socket, 'every connection is made over a socket of ours');
    this.socket = socket;
    this.source = source;
    this.raw = raw;
    this.#inUse = inUse.add(this);
  }

  /** Whether it has been released, destroyed or lost. */
  get done(): boolean {
    return this.#done;
  }

  /** With `values`, runs as a prepared statement. A lost connection gives SEGMINT_UNAVAILABLE, naming the source. */
  query<Rows = unknown>(sql: string, options?: RowOptions, values?: readonly Value[]): Promise<Answer<Rows>> {
    if (options?.fieldsOnly) return this.describe(sql).then(({ columns }) => [[] as Rows, columns]);
    const carried = options?.lastInsertId;
    if (carried)
      return this.#queryCarrying(carried, () => this.query(sql, { ...options, lastInsertId: undefined }, values));
    return this.#send<Answer<Rows>>((settled) => {
      const callback = (error: mysql.QueryError | null, rows: unknown, fields: mysql.FieldPacket[]): void =>
        settled(error, [rows as Rows, fields]);
      // mysql2 is faster with a string, which its types take apart from options.
      const request = (options ? { ...options, sql } : sql) as string;
      if (values) this.raw.execute(request, values as mysql.ExecuteValues, callback);
      else this.raw.query(request, callback);
    });
  }

  /** Prepares a statement, and runs nothing. */
  describe(sql: string): Promise<Description> {
    return this.#send((settled) =>
      this.raw.prepare(sql, (error, prepared) => {
        if (!error) this.raw.unprepare(sql);
        settled(error, prepared as typeof prepared & Description);
      }),
    );
  }

  release(): void {
    if (this.#finish()) this.raw.release();
  }

  /** Closes the socket, so that the server undoes whatever is open on it. */
  destroy(cause = new Error('the connection was closed')): void {
    if (!this.#finish()) return;
    this.raw.destroy();
    // mysql2 only ends its own side, and would go on reading a long result.
    this.socket.destroy();
    for (const reject of this.#waiting) reject(this.source.unavailable(cause));
  }

  /** Lends the connection a session's LAST_INSERT_ID for one statement, and takes back what that leaves. */
  async #queryCarrying<Rows>(carried: { value: string }, query: () => Promise<Answer<Rows>>): Promise<Answer<Rows>> {
    await this.query(`DO LAST_INSERT_ID(${carried.value})`);
    const answer = await query();
    const [[row]] = await this.query<string[][]>('SELECT LAST_INSERT_ID()', asText);
    carried.value = row?.[0] ?? carried.value;
    return answer;
  }

  #send<T>(start: (settled: (error: mysql.QueryError | null, answer: T) => void) => void): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.#done) return reject(this.source.unavailable(new Error('the connection is closed')));
      this.busySinceMs ??= performance.now();
      this.#waiting.add(reject);
      start((error, answer) => {
        this.#waiting.delete(reject);
        if (this.#waiting.size === 0) this.busySinceMs = undefined;
        if (!error) return resolve(answer);
        if (!isConnectionLost(error)) return reject(error);
        this.destroy();
        reject(this.source.unavailable(error));
      });
    });
  }

  #finish(): boolean {
    if (this.#done) return false;
    this.#inUse.delete(this);
    return (this.#done = true);
  }
}

const goodbyes = [
  'ER_SERVER_SHUTDOWN',
  'ER_CONNECTION_KILLED',
  'ER_NET_READ_INTERRUPTED',
  'ER_CLIENT_INTERACTION_TIMEOUT',
] as const;

export function isConnectionLost(error: mysql.QueryError): boolean {
  // After a timeout the statement still runs, so the connection is of no more use.
  return error.fatal || error.code === 'PROTOCOL_SEQUENCE_TIMEOUT' || isMysqlError(error, ...goodbyes);
}
