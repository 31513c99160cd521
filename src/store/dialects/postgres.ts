import { Socket } from 'node:net';
import pg from 'pg';
import { describeUrl } from '../../database-url.js';
import { abortable } from '../../waiting.js';
import {
  additionSql,
  type Dialect,
  type ErrorKind,
  type Finding,
  MAX_CONNECTIONS,
  type Parameter,
  type Session,
} from './dialect.js';
import { postgresOptions, postgresSettings } from './postgres-options.js';
import { statementWriter } from './postgres-statement.js';

const ERROR_KINDS: Record<string, ErrorKind> = {
  '23505': 'duplicate', // a key; also the catalog's, when two nodes create one table
  '42P07': 'duplicate', // a table
  '42710': 'duplicate', // a table's row type
  '42701': 'duplicate', // a column
  '55P03': 'locked',
  '42P01': 'missing-table',
  '42501': 'denied',
  '28000': 'refused', // no such user, or pg_hba.conf
  '28P01': 'refused', // the password
  '3D000': 'refused', // no such database
  '3F000': 'refused', // no such schema
};

// Recovery from one backend's crash keeps the postmaster, but resets the statistics. A table that is dropped or
// truncated gets a new file, and a database copied from a template a new OID.
const INCARNATION_SQL = `SELECT relname, relhasindex::int AS keyed, concat_ws(' ',
    EXTRACT(EPOCH FROM pg_postmaster_start_time()), EXTRACT(EPOCH FROM (pg_stat_get_archiver()).stats_reset),
    (SELECT oid FROM pg_database WHERE datname = current_database()), oid, relfilenode) AS life
  FROM pg_class WHERE oid = ANY (?::regclass[]) ORDER BY oid`;

// A promotion, or recovery to a point in time, starts a new timeline. Segmint never deletes the store's record, so a
// deletion makes room for a dump of rows.
const LINEAGE_SQL = `SELECT concat_ws(' ', left(pg_walfile_name(pg_current_wal_lsn()), 8),
    (SELECT oid FROM pg_database WHERE datname = current_database()), oid, relfilenode,
    pg_stat_get_tuples_deleted('segmint_store'::regclass)) AS lineage
  FROM pg_class WHERE oid = ANY (?::regclass[]) ORDER BY oid`;

/** Integers stay text, whatever parsers the host program has given pg. */
const AS_TEXT = { getTypeParser: () => String } as unknown as pg.CustomTypesConfig;

export class PostgresDialect implements Dialect {
  readonly name = 'postgres';
  readonly location: string;
  readonly nowMsSql = 'FLOOR(EXTRACT(EPOCH FROM clock_timestamp()) * 1000)::bigint';
  readonly readOnlySql = "current_setting('transaction_read_only')::boolean::int";
  readonly #pool: pg.Pool;
  readonly #sockets = new Set<Socket>();
  readonly #write: ReturnType<typeof statementWriter>;

  constructor(url: URL) {
    this.location = describeUrl(url);
    this.#write = statementWriter(postgresSettings(url));
    this.#pool = new pg.Pool({
      ...postgresOptions(url),
      max: MAX_CONNECTIONS,
      connectionTimeoutMillis: 2000,
      types: AS_TEXT,
      stream: () => this.#newSocket(),
    });
    // A broken connection also fails its statement or leaves the pool. Unheard, these events would end the process.
    this.#pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}));
  }

  async session<T>(signal: AbortSignal, work: (sql: Session) => Promise<T>): Promise<T> {
    const client = await this.#pool.connect();
    if (signal.aborted) client.release();
    signal.throwIfAborted();
    try {
      const result = await abortable(work(this.#sessionOn(client)), signal);
      client.release();
      return result;
    } catch (error) {
      client.release(true);
      // Releasing only half-closes, which a silent server never answers.
      client.connection.stream.destroy();
      throw error;
    }
  }

  async incarnation(sql: Session, tables: readonly string[]): Promise<string> {
    const rows = await sql.rows(INCARNATION_SQL, [`{${tables.join(',')}}`]);
    if (rows.length < tables.length) throw new Error(`one of the tables ${tables.join(', ')} is missing`);
    // A dump adds the keys after the rows. Until then, nothing would stop two nodes from inserting one tag each.
    const keyless = rows.find(({ keyed }) => Number(keyed) === 0);
    if (keyless) throw new Error(`${keyless.relname} has no primary key, as during a restore`);
    return rows.map(({ life }) => life).join();
  }

  async lineage(sql: Session, tables: readonly string[]): Promise<string> {
    return (await sql.rows(LINEAGE_SQL, [`{${tables.join(',')}}`])).map(({ lineage }) => lineage).join();
  }

  kindOf(error: unknown): ErrorKind {
    return ERROR_KINDS[(error as { code?: string }).code ?? ''] ?? 'other';
  }

  async checkDurability(sql: Session): Promise<Finding[]> {
    const rows = await sql.rows("SELECT name, setting FROM pg_settings WHERE name IN ('fsync', 'synchronous_commit')");
    return rows.map(({ name, setting }) =>
      setting === 'off'
        ? {
            check: 'durability',
            status: 'warning',
            detail: `${name} is off, so a crash can lose leases, and only the rewind guard prevents duplicates`,
            mend: `Set ${name} = on in postgresql.conf`,
          }
        : { check: 'durability', status: 'ok', detail: `${name} loses no commit` },
    );
  }

  async close(): Promise<void> {
    await abortable(this.#pool.end(), AbortSignal.timeout(500)).catch(() => {});
    // A silent server must not hold up the exit.
    for (const socket of this.#sockets) socket.destroy();
  }

  #newSocket(): Socket {
    const socket = new Socket().once('close', () => this.#sockets.delete(socket));
    this.#sockets.add(socket);
    return socket;
  }

  #sessionOn(client: pg.PoolClient): Session {
    const query = async (sql: string, parameters: readonly Parameter[] = []): Promise<pg.QueryResult> => {
      // A text of several statements gives a result for each.
      const results = await client.query(this.#write(sql, parameters));
      return [results].flat().at(-1) ?? results;
    };
    return {
      rows: async (sql, parameters) => (await query(sql, parameters)).rows,
      change: async (sql, parameters) => (await query(sql, parameters)).rowCount ?? 0,
      async add(addition) {
        const [sql, parameters] = additionSql(addition);
        const [row] = (await query(`${sql} RETURNING max_id`, parameters)).rows;
        return row && BigInt(row.max_id);
      },
    };
  }
}
