import { createHash } from 'node:crypto';
import { SegmintError } from '../../../errors.js';
import { quoteValue } from '../../../mysql/quote.js';
import { rereadingDefaults } from '../../../mysql/write-checks.js';
import { type Answer, asText, type Link, type RowOptions } from '../../backend/link.js';
import type { Sources } from '../../backend/sources.js';

/** The session variables that decide what DDL does. A router that finishes another's statement takes them over. */
const variables = [
  'sql_mode',
  'foreign_key_checks',
  'time_zone',
  'timestamp',
  'collation_connection',
  'explicit_defaults_for_timestamp',
  'lock_wait_timeout',
  'wait_timeout',
] as const;

export type Settings = Readonly<Record<(typeof variables)[number], string>>;

/** A server closes the connection of a router that has been silent for this long, and so frees its locks. */
const silenceSeconds = 5;
const pingMs = 1000;
/** The last holder's connections may close a moment apart. */
const handoverSeconds = 1;

interface Connection {
  readonly link: Link;
  readonly own: Settings;
  now: Settings;
}

/**
 * One connection to each source, which holds a named lock for each table and runs all of the DDL. So whoever has the
 * locks knows that an earlier holder's statements have ended there, and that it can send no more, even if it wakes up.
 */
export class DdlLinks {
  /** The session's, with its clock stopped so that every shard fills a new column with the same time. */
  settings: Settings;
  readonly #sources: Sources;
  readonly #names: readonly string[];
  readonly #first: Connection;
  readonly #connections = new Map<string, Connection>();
  readonly #timer = setInterval(() => this.#ping(), pingMs).unref();

  /** Undefined while another holds one of the tables. */
  static async lock(sources: Sources, names: readonly string[]): Promise<DdlLinks | undefined> {
    const first = await connect(sources, sources.first.name, names, 0);
    return first && new DdlLinks(sources, names, first);
  }

  private constructor(sources: Sources, names: readonly string[], first: Connection) {
    this.#sources = sources;
    this.#names = names;
    this.#first = first;
    this.#connections.set(sources.first.name, first);
    this.settings = { ...first.own, wait_timeout: String(silenceSeconds) };
  }

  /** Takes the locks on a source too. Call it before judging the state of a shard there. */
  async reach(source: string): Promise<Connection> {
    let connection = this.#connections.get(source);
    if (!connection) {
      connection = await connect(this.#sources, source, this.#names, handoverSeconds);
      if (!connection) throw new SegmintError('SEGMINT_CONFLICT', `Earlier DDL is still running on source ${source}`);
      this.#connections.set(source, connection);
      // If the first connection has lasted, nobody has taken over meanwhile.
      await this.#first.link.query('DO 1');
    }
    if (this.#first.link.done) throw this.#sources.first.unavailable(new Error('the lock on the table was lost'));
    if (connection.link.done) throw this.#sources.get(source).unavailable(new Error('the connection was lost'));
    return connection;
  }

  async run(source: string, sql: string, overrides?: Partial<Settings>, options?: RowOptions): Promise<Answer> {
    const connection = await this.reach(source);
    const wanted = { ...this.settings, ...overrides };
    // Where the first source has its system's zone, the others were given that zone's offset.
    await change(
      connection,
      wanted.time_zone === 'SYSTEM' ? { ...wanted, time_zone: connection.own.time_zone } : wanted,
    );
    return connection.link.query(sql, options);
  }

  /** Never fails. */
  async close(): Promise<void> {
    clearInterval(this.#timer);
    // The first source's locks go last, so that their next holder finds the others free.
    for (const connection of [...this.#connections.values()].reverse()) await disconnect(connection);
  }

  #ping(): void {
    for (const { link } of this.#connections.values())
      if (link.busySinceMs === undefined) link.query('DO 1').catch(() => {});
  }
}

async function connect(
  sources: Sources,
  name: string,
  tables: readonly string[],
  waitSeconds: number,
): Promise<Connection | undefined> {
  const source = sources.get(name);
  const link = await source.acquire('ddl');
  try {
    await rereadDefaults(link, source.database);
    const [[row = []]] = await link.query<string[][]>(`SELECT ${variables.map(reading).join(', ')}`, asText);
    const own = Object.fromEntries(variables.map((variable, at) => [variable, row[at]])) as Settings;
    const connection = { link, own, now: { ...own, timestamp: '0' } };
    await change(connection, { ...connection.now, wait_timeout: String(silenceSeconds) });
    const locks = tables.map((table) => `GET_LOCK('${lockName(source.database, table)}', ${waitSeconds})`);
    const [[taken]] = await link.query<string[][]>(`SELECT ${locks.toSorted().join(' AND ')}`, asText);
    if (taken?.[0] === '1') return connection;
    await disconnect(connection);
    return undefined;
  } catch (error) {
    link.destroy();
    throw error;
  }
}

/** A new table must get the collation that its database has now. */
export async function rereadDefaults(link: Link, database: string): Promise<void> {
  try {
    for (const sql of rereadingDefaults(link.source.flavor, database)) await link.query(sql);
  } catch (error) {
    link.destroy();
    throw error;
  }
}

async function disconnect(connection: Connection): Promise<void> {
  try {
    await change(connection, { ...connection.own, timestamp: '0' });
    await connection.link.query('ROLLBACK; DO RELEASE_ALL_LOCKS()');
    connection.link.release();
  } catch {
    connection.link.destroy();
  }
}

async function change(connection: Connection, wanted: Settings): Promise<void> {
  const assignments = variables
    .filter((name) => wanted[name] !== connection.now[name])
    .map((name) => `${name} = ${/^[\d.]+$/.test(wanted[name]) ? wanted[name] : quoteValue(wanted[name])}`);
  if (assignments.length > 0) await connection.link.query(`SET ${assignments.join(', ')}`);
  connection.now = wanted;
}

function reading(variable: string): string {
  if (variable === 'timestamp') return 'CAST(@@timestamp AS DECIMAL(20, 6))';
  return /checks|explicit/.test(variable) ? `@@${variable} + 0` : `@@${variable}`;
}

/** A server's named locks are shared by all of its databases, and are at most 64 characters long. */
function lockName(database: string, table: string): string {
  return `segmint_ddl_${createHash('sha256').update(`${database}\0${table}`).digest('hex').slice(0, 32)}`;
}
