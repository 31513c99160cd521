import type { Socket } from 'node:net';
import mysql, { type Pool, type PoolConnection, type ResultSetHeader } from 'mysql2/promise';
import { describeUrl } from '../../database-url.js';
import { SegmintError } from '../../errors.js';
import { mysqlOptions } from '../../mysql/connection-options.js';
import { abortable } from '../../waiting.js';
import { type Dialect, type ErrorKind, type Finding, MAX_CONNECTIONS, type Row, type Session } from './dialect.js';

/** Creation times are whole seconds, so a table must outlive its second before a later copy can be told from it. */
const SETTLE_SECONDS = 1.25;
const MAX_BOOT_READINGS = 5;

const ERROR_KINDS: Record<string, ErrorKind> = {
  ER_DUP_ENTRY: 'duplicate',
  ER_DUP_FIELDNAME: 'duplicate',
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
  readonly #sessions = new Map<Socket, Session>();
  readonly #boots = new WeakMap<Session, { connection: string; boot: number }>();

  constructor(url: URL) {
    this.location = describeUrl(url);
    const options = mysqlOptions(url);
    if (!options.database) throw new SegmintError('SEGMINT_BAD_CONFIG', `${this.location} names no database`);
    this.#pool = mysql.createPool({
      ...options,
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
    const socket = (connection.connection as unknown as { stream: Socket }).stream;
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
    const createdSql = `(SELECT UNIX_TIMESTAMP(create_time) FROM information_schema.tables
      WHERE table_schema = DATABASE() AND table_name = ?)`;
    const [row] = await sql.rows(
      `SELECT CONCAT_WS(' ', @@hostname, @@port, @@server_id) AS server, CONNECTION_ID() AS connection,
        UNIX_TIMESTAMP(NOW(3)) AS now, GREATEST(0, ${tables.map(() => createdSql).join(', ')}) AS created`,
      tables,
    );
    const { server, connection, now, created } = row!;
    if (created === null) throw new Error(`one of the tables ${tables.join(', ')} is missing`);
    if (Math.abs(Number(now) - Number(created)) < SETTLE_SECONDS) throw new Error('its tables have just been created');
    return `${server} ${await this.#boot(sql, `${server} ${connection}`)} ${created}`;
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
    };
    this.#sessions.set(socket, session);
    socket.once('close', () => this.#sessions.delete(socket));
    // The server's defaults could leave leases uncommitted, change how the driver's escapes are read, refuse a write
    // that names no key, or cut a result short. The lock waits end statements that this side has given up on.
    await session.change(`SET autocommit = 1, sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION',
      sql_safe_updates = 0, sql_select_limit = 18446744073709551615, sql_big_selects = 1,
      time_zone = '+00:00', innodb_lock_wait_timeout = 2, lock_wait_timeout = 2`);
    return session;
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
