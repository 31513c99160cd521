import type { Socket } from 'node:net';
import mysql, { type ConnectionOptions, type Pool, type PoolConnection, type ResultSetHeader } from 'mysql2/promise';
import { describeUrl } from '../../database-url.js';
import { invariant, SegmintError } from '../../errors.js';
import { mysqlOptions } from '../../mysql/connection-options.js';
import { flavorOf } from '../../mysql/flavor.js';
import { freshReadSettings, GROUP_VARIABLES_SQL, replicationGroup } from '../../mysql/store-session.js';
import { abortable } from '../../waiting.js';
import {
  additionSql,
  type LastWrite,
  TryAgain,
  type Dialect,
  type ErrorKind,
  type Finding,
  MAX_CONNECTIONS,
  type Row,
  type Session,
} from './dialect.js';

/** Creation times are whole seconds, so a table must outlive its second before a later copy can be told from it. */
const SETTLE_SECONDS = 1.25;
const MAX_BOOT_READINGS = 5;
/** A table's update time is its commit's, which comes a little after the time that the statement read. */
const COMMIT_MS = 400;

const tableTimeSql = (column: string): string => `(SELECT UNIX_TIMESTAMP(${column}) FROM information_schema.tables
  WHERE table_schema = DATABASE() AND table_name = ?)`;

const ERROR_KINDS: Record<string, ErrorKind> = {
  ER_DUP_ENTRY: 'duplicate',
  ER_DUP_FIELDNAME: 'duplicate',
  ER_LOCK_WAIT_TIMEOUT: 'locked',
  ER_LOCK_DEADLOCK: 'locked',
  ER_NO_SUCH_TABLE: 'missing-table',
  ER_TABLEACCESS_DENIED_ERROR: 'denied',
  ER_ACCESS_DENIED_ERROR: 'refused',
  ER_DBACCESS_DENIED_ERROR: 'refused',
  ER_BAD_DB_ERROR: 'refused',
  HANDSHAKE_NO_SSL_SUPPORT: 'refused',
};

export class MysqlDialect implements Dialect {
  readonly name = 'mysql';
  readonly location: string;
  readonly nowMsSql = 'FLOOR(UNIX_TIMESTAMP(NOW(3)) * 1000)';
  /** Read as text, so that a server that gives the setting by name is not taken for writable. */
  readonly readOnlySql = "(CAST(@@global.read_only AS CHAR) NOT IN ('0', 'OFF')) + @@global.innodb_read_only";
  readonly #pool: Pool;
  /** Each connection's socket, by the connection's own settings. */
  readonly #sockets = new WeakMap<object, Socket>();
  readonly #sessions = new Map<Socket, Session>();
  readonly #boots = new WeakMap<Session, { connection: string; boot: number }>();
  readonly #groups = new WeakMap<Session, string>();

  constructor(url: URL) {
    this.location = describeUrl(url);
    const options = mysqlOptions(url);
    if (!options.database) throw new SegmintError('SEGMINT_BAD_CONFIG', `${this.location} names no database`);
    this.#pool = mysql.createPool({
      ...options,
      stream: (connection: { config: ConnectionOptions }) => {
        const socket = options.stream(connection);
        this.#sockets.set(connection.config, socket);
        return socket;
      },
      connectionLimit: MAX_CONNECTIONS,
      queueLimit: 50_000,
      connectTimeout: 2000,
      supportBigNumbers: true,
      bigNumberStrings: true,
      trace: false,
    });
  }

  async session<T>(signal: AbortSignal, work: (sql: Session) => Promise<T>): Promise<T> {
    const connection = await this.#pool.getConnection();
    if (signal.aborted) connection.release();
    signal.throwIfAborted();
    const socket = this.#sockets.get(connection.config);
    invariant(socket, 'a pooled connection has a socket');
    try {
      const result = await abortable(this.#prepare(connection, socket).then(work), signal);
      connection.release();
      return result;
    } catch (error) {
      // destroy() only half-closes, which a silent server never answers.
      connection.destroy();
      socket.destroy();
      throw error;
    }
  }

  async incarnation(sql: Session, tables: readonly string[]): Promise<string> {
    const { server, connection, created } = await this.#identify(sql, tables);
    // A group outlives each member's boot. When all of it restarts, `lastWrite` and the heartbeats show that.
    const boot = this.#groups.has(sql) ? 0 : await this.#boot(sql, `${server} ${connection}`);
    return `${server} ${boot} ${created}`;
  }

  async lineage(sql: Session, tables: readonly string[]): Promise<string> {
    const { server, created } = await this.#identify(sql, tables);
    return `${server} ${created}`;
  }

  /** InnoDB keeps this time in memory, and forgets it when a table is truncated, rebuilt or imported. */
  async lastWrite(sql: Session): Promise<LastWrite> {
    const [row] = await sql.rows(`SELECT ${tableTimeSql('update_time')} AS seconds`, ['segmint_epochs']);
    return row?.seconds ? Number(row.seconds) * 1000 - COMMIT_MS : 'wiped';
  }

  kindOf(error: unknown): ErrorKind {
    return ERROR_KINDS[(error as { code?: string }).code ?? ''] ?? 'other';
  }

  async checkDurability(sql: Session): Promise<Finding[]> {
    const [row] = await sql.rows(`SELECT @@innodb_flush_log_at_trx_commit AS innodb_flush_log_at_trx_commit,
      IF(@@log_bin, @@sync_binlog, 1) AS sync_binlog`);
    return Object.entries(row!).map(([name, value]) =>
      Number(value) === 1
        ? { check: 'durability', status: 'ok', detail: `${name} loses no commit` }
        : {
            check: 'durability',
            status: 'warning',
            detail: `${name} is ${value}, so a crash can lose leases, and only the rewind guard prevents duplicates`,
            mend: `Set ${name} = 1 on the server`,
          },
    );
  }

  async close(): Promise<void> {
    // A polite end keeps "aborted connection" out of the server's log, but a silent server must not hold up the exit.
    await abortable(this.#pool.end(), AbortSignal.timeout(500)).catch(() => {});
    for (const socket of this.#sessions.keys()) socket.destroy();
  }

  async #prepare(connection: PoolConnection, socket: Socket): Promise<Session> {
    const known = this.#sessions.get(socket);
    if (known) return known;
    const session: Session = {
      rows: async (sql, parameters = []) => (await connection.query(sql, [...parameters]))[0] as Row[],
      change: async (sql, parameters = []) =>
        (await connection.query<ResultSetHeader>(sql, [...parameters]))[0].affectedRows,
      async add(addition) {
        const [sql, parameters] = additionSql(addition, 'LAST_INSERT_ID(max_id + ?)');
        const [{ affectedRows, insertId }] = await connection.query<ResultSetHeader>(sql, [...parameters]);
        return affectedRows > 0 ? BigInt(insertId) : undefined;
      },
    };
    this.#sessions.set(socket, session);
    socket.once('close', () => this.#sessions.delete(socket));
    // The server's defaults could leave leases uncommitted, change how the driver's escapes are read, refuse a write
    // that names no key, or cut a result short. The lock waits end before this side's patience does, so a
    // stall costs no connection.
    await session.change(`SET autocommit = 1, sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION',
      sql_safe_updates = 0, sql_select_limit = 18446744073709551615, sql_big_selects = 1,
      time_zone = '+00:00', innodb_lock_wait_timeout = 1, lock_wait_timeout = 1`);
    const [server] = await session.rows('SELECT @@version AS version');
    const variables = await session.rows(GROUP_VARIABLES_SQL);
    const group = replicationGroup(new Map(variables.map((row) => [String(row.Variable_name), String(row.Value)])));
    const settings = freshReadSettings(flavorOf(String(server?.version)), group);
    if (settings.length > 0) await session.change(`SET ${settings.join(', ')}`);
    if (group) this.#groups.set(session, group);
    return session;
  }

  async #identify(
    sql: Session,
    tables: readonly string[],
  ): Promise<Record<'server' | 'connection' | 'created', string>> {
    const [row] = await sql.rows(
      `SELECT CONCAT_WS(' ', @@hostname, @@port, @@server_id) AS server, CONNECTION_ID() AS connection,
        UNIX_TIMESTAMP(NOW(3)) AS now, GREATEST(0, ${tables.map(() => tableTimeSql('create_time')).join(', ')}) AS created`,
      tables,
    );
    const { server, connection, now, created } = row!;
    if (created === null) throw new Error(`one of the tables ${tables.join(', ')} is missing`);
    if (Math.abs(Number(now) - Number(created)) < SETTLE_SECONDS)
      throw new TryAgain('its tables have just been created');
    return {
      server: this.#groups.get(sql) ?? String(server),
      connection: String(connection),
      created: String(created),
    };
  }

  /** When the server started. A connection can't outlive that, so it is read once for each. */
  async #boot(sql: Session, connection: string): Promise<number> {
    const known = this.#boots.get(sql);
    if (known?.connection === connection) return known.boot;
    const second = async (): Promise<number> => Number((await sql.rows('SELECT UNIX_TIMESTAMP() AS now'))[0]!.now);
    for (let reading = 0; reading < MAX_BOOT_READINGS; reading++) {
      const before = await second();
      const [uptime] = await sql.rows("SHOW GLOBAL STATUS LIKE 'Uptime'");
      if ((await second()) !== before) continue;
      const boot = before - Number(uptime!.Value);
      this.#boots.set(sql, { connection, boot });
      return boot;
    }
    throw new Error('its clock ticked each time that its uptime was read');
  }
}
