import oracledb, { type Connection, type ConnectionAttributes, type ExecuteOptions, type Result } from 'oracledb';
import { describeUrl } from '../../database-url.js';
import { SegmintError } from '../../errors.js';
import {
  additionSql,
  type Dialect,
  type ErrorKind,
  type Finding,
  type Parameter,
  type Row,
  type Session,
} from './dialect.js';
import { oracleOptions, oracleSchema } from './oracle-options.js';
import { OraclePool } from './oracle-pool.js';

const ERROR_KINDS: Record<string, ErrorKind> = {
  'ORA-00001': 'duplicate', // a key
  'ORA-00955': 'duplicate', // a table
  'ORA-01430': 'duplicate', // a column
  'ORA-00942': 'missing-table', // or one that this user has no right on at all
  'ORA-01031': 'denied',
  'ORA-41900': 'denied', // a right on one table, since 23ai
  'ORA-01950': 'denied', // no quota
  'ORA-01017': 'refused', // the user or password; trying again would lock the account
  'ORA-01045': 'refused', // no CREATE SESSION
  'ORA-01435': 'refused', // no such schema
  'ORA-28000': 'refused', // locked
  'ORA-28001': 'refused', // expired
};

// The server's defaults could acknowledge a lease before it is on disk, or compare text without its case.
const WAIT_FOR_COMMITS = 'COMMIT_WAIT = FORCE_WAIT';
const SETTINGS = ['NLS_COMP = BINARY', 'DDL_LOCK_TIMEOUT = 2'];
/** How a lockdown profile, such as Autonomous Database's, refuses a setting. */
const SETTING_REFUSED = ['ORA-01031', 'ORA-02097'];

const EXECUTE_OPTIONS: ExecuteOptions = {
  autoCommit: true,
  // These two undo what the host program may have set for the whole driver.
  outFormat: oracledb.OUT_FORMAT_ARRAY,
  maxRows: 0,
  // A NUMBER would come as a double, rounded past 2^53.
  fetchTypeHandler: ({ dbType }) => (dbType === oracledb.DB_TYPE_NUMBER ? { type: oracledb.STRING } : undefined),
};

// The oldest instance stands for a whole cluster, so that nodes on different instances agree. A pluggable database
// can be restored while its instance runs, but must be opened again. A truncated table gets a new data object.
const INCARNATION_SQL = `SELECT o.object_name, SYS_CONTEXT('USERENV', 'DB_UNIQUE_NAME')
    || ' ' || (SELECT TO_CHAR(MIN(startup_time), 'YYYYMMDDHH24MISS') FROM gv$instance)
    || ' ' || (SELECT TO_CHAR(MIN(open_time), 'YYYYMMDDHH24MISSFF3') FROM gv$containers)
    || ' ' || o.object_id || ' ' || o.data_object_id AS life,
    SYS_CONTEXT('USERENV', 'DB_UNIQUE_NAME') || ' ' || o.object_id || ' ' || o.data_object_id AS lineage,
    (SELECT COUNT(*) FROM all_constraints c
      WHERE c.owner = o.owner AND c.table_name = o.object_name AND c.constraint_type IN ('P', 'U')) AS keyed
  FROM all_objects o WHERE o.owner = SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA') AND o.object_type = 'TABLE'`;

export class OracleDialect implements Dialect {
  readonly name = 'oracle';
  readonly location: string;
  /** Whole days and the milliseconds since midnight, both in UTC, whatever the zones of server and session. */
  readonly nowMsSql = `(CAST(EXTRACT(DAY FROM (SYSTIMESTAMP - TIMESTAMP '1970-01-01 00:00:00 +00:00')) AS NUMBER(19))
    * 86400000 + CAST(TO_CHAR(SYSTIMESTAMP AT TIME ZONE '+00:00', 'SSSSSFF3') AS NUMBER(19)))`;
  readonly readOnlySql = "CASE SYS_CONTEXT('USERENV', 'DATABASE_ROLE') WHEN 'PRIMARY' THEN 0 ELSE 1 END";
  readonly #pool: OraclePool;
  #forcesWait = true;

  constructor(url: URL) {
    this.location = describeUrl(url);
    const [options, schema] = [oracleOptions(url), oracleSchema(url)];
    this.#pool = new OraclePool(() =>
      this.#connect(options, schema ? [...SETTINGS, `CURRENT_SCHEMA = ${schema}`] : SETTINGS),
    );
  }

  session<T>(signal: AbortSignal, work: (sql: Session) => Promise<T>): Promise<T> {
    return this.#pool.use(signal, (connection) => {
      const execute = (sql: string, parameters: readonly Parameter[] = []): Promise<Result<Parameter[]>> => {
        signal.throwIfAborted();
        return connection.execute(toOracleSql(sql, parameters), [...parameters], EXECUTE_OPTIONS);
      };
      return work({
        rows: async (sql, parameters) => toRows(await execute(sql, parameters)),
        change: async (sql, parameters) => (await execute(sql, parameters)).rowsAffected ?? 0,
        async add(addition) {
          signal.throwIfAborted();
          const [sql, parameters] = additionSql(addition);
          const { outBinds } = await connection.execute<string[][]>(
            toOracleSql(`${sql} RETURNING max_id INTO ?`, parameters),
            [...parameters, { dir: oracledb.BIND_OUT, type: oracledb.STRING }],
            EXECUTE_OPTIONS,
          );
          const counter = outBinds?.[0]?.[0];
          return counter === undefined ? undefined : BigInt(counter);
        },
      });
    });
  }

  async incarnation(sql: Session, tables: readonly string[]): Promise<string> {
    return (await this.#describe(sql, tables)).map(({ life }) => life).join();
  }

  async lineage(sql: Session, tables: readonly string[]): Promise<string> {
    return (await this.#describe(sql, tables)).map(({ lineage }) => lineage).join();
  }

  kindOf(error: unknown): ErrorKind {
    return ERROR_KINDS[(error as { code?: string }).code ?? ''] ?? 'other';
  }

  async checkDurability(): Promise<Finding[]> {
    const check = 'durability';
    if (this.#forcesWait) return [{ check, status: 'ok', detail: `Segmint sets ${WAIT_FOR_COMMITS} for its sessions` }];
    const detail = 'Sessions may not set COMMIT_WAIT, so the server decides whether a commit waits for the disk';
    const mend = "See that the server's COMMIT_WAIT is not NOWAIT. By default, commits wait";
    return [{ check, status: 'warning', detail, mend }];
  }

  close(): Promise<void> {
    return this.#pool.close();
  }

  async #describe(sql: Session, tables: readonly string[]): Promise<Row[]> {
    const statement = `${INCARNATION_SQL} AND o.object_name IN (${tables.map(() => 'UPPER(?)').join(', ')}) ORDER BY 1`;
    const rows = await sql.rows(statement, tables).catch((cause: unknown) => {
      if (!['missing-table', 'denied'].includes(this.kindOf(cause))) throw cause;
      const message = `To notice a restore of ${this.location}, this user needs SELECT on SYS.GV_$INSTANCE and SYS.GV_$CONTAINERS`;
      throw new SegmintError('SEGMINT_BAD_CONFIG', message, { cause });
    });
    if (rows.length < tables.length) throw new Error(`one of the tables ${tables.join(', ')} is missing`);
    // An import adds the keys after the rows. Until then, nothing would stop two nodes from inserting one tag each.
    const keyless = rows.find(({ keyed }) => Number(keyed) === 0);
    if (keyless) throw new Error(`${keyless.object_name} has no primary key, as during an import`);
    return rows;
  }

  async #connect(options: ConnectionAttributes, settings: readonly string[]): Promise<Connection> {
    const connection = await oracledb.getConnection(options);
    // An UPDATE waits for a row lock without end, unless the client interrupts it.
    connection.callTimeout = 2000;
    try {
      await connection.execute(`ALTER SESSION SET ${WAIT_FOR_COMMITS}`).catch((error) => {
        if (!SETTING_REFUSED.includes(error.code)) throw error;
        this.#forcesWait = false;
      });
      for (const setting of settings) await connection.execute(`ALTER SESSION SET ${setting}`);
      return connection;
    } catch (error) {
      connection.close().catch(() => {});
      throw error;
    }
  }
}

function toOracleSql(sql: string, parameters: readonly Parameter[]): string {
  let position = 0;
  const text = parameters.length > 0 ? sql.replaceAll('?', () => `:${++position}`) : sql;
  return text.startsWith('SELECT') && !/\bFROM\b/.test(text) ? `${text} FROM dual` : text;
}

function toRows({ rows = [], metaData = [] }: Result<Parameter[]>): Row[] {
  const names = metaData.map(({ name }) => name.toLowerCase());
  return rows.map((values) => Object.fromEntries(names.map((name, column) => [name, values[column] ?? null])));
}
