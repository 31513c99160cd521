import { join } from 'node:path';
import { createInterface } from 'node:readline';
import oracledb from 'oracledb';
import { launch, need, root } from './processes.ts';

const ORACLE_CODES = { 23505: 'ORA-00001', 42101: 'ORA-00955', 42102: 'ORA-00942', 42104: 'ORA-00942' };

/** H2 has none of Oracle's dictionary. These stand in for the parts that Segmint reads, and tests may change them. */
const DICTIONARY = [
  'CREATE TABLE userenv (name VARCHAR2(30), setting VARCHAR2(30))',
  "INSERT INTO userenv VALUES ('DATABASE_ROLE', 'PRIMARY'), ('CURRENT_SCHEMA', 'PUBLIC'), ('DB_UNIQUE_NAME', 'MAIN')",
  'CREATE TABLE gv$instance AS SELECT SYSDATE AS startup_time FROM dual',
  'CREATE TABLE gv$containers AS SELECT SYSTIMESTAMP AS open_time FROM dual',
  'CREATE TABLE data_objects AS SELECT 1 AS data_object_id FROM dual',
  `CREATE VIEW all_objects AS SELECT table_schema AS owner, table_name AS object_name, 'TABLE' AS object_type,
    ORA_HASH(table_name) AS object_id, data_object_id FROM information_schema.tables, data_objects`,
  `CREATE VIEW all_constraints AS SELECT table_schema AS owner, table_name, LEFT(constraint_type, 1) AS constraint_type
    FROM information_schema.table_constraints`,
  `CREATE TABLE all_sequences (sequence_owner VARCHAR2(30), sequence_name VARCHAR2(30), last_number NUMBER(28),
    max_value NUMBER(28), increment_by NUMBER(28), cycle_flag VARCHAR2(1), scale_flag VARCHAR2(1))`,
  `CREATE TABLE all_tab_identity_cols (owner VARCHAR2(30), table_name VARCHAR2(30), column_name VARCHAR2(30),
    sequence_name VARCHAR2(30))`,
  `CREATE VIEW all_tab_columns AS SELECT table_schema AS owner, table_name, column_name,
    REPLACE(data_type, 'NUMERIC', 'NUMBER') AS data_type, numeric_precision AS data_precision,
    numeric_scale AS data_scale FROM information_schema.columns`,
];

const encode = (value) =>
  value === null ? '0' : `${typeof value === 'string' ? 's' : 'n'}${encodeURIComponent(value)}`;

/**
 * Puts H2, in its Oracle mode, behind node-oracledb's `getConnection` in this process. Like the driver, it rounds a
 * NUMBER unless asked for text. It runs one statement at a time, so it says nothing of Oracle's locks.
 */
export async function startH2() {
  const bridge = join(root, 'test/support/h2-bridge.java');
  const java = launch('java', [
    '-XX:TieredStopAtLevel=1',
    '-Duser.timezone=Asia/Kolkata',
    '-cp',
    need('h2.jar', '/usr/share/java/h2.jar'),
    bridge,
  ]);
  const waiting = [];
  createInterface({ input: java.child.stdout }).on('line', (line) => waiting.shift()(line.split(' ')));
  const ended = java.exited.then(({ stderr }) => Promise.reject(new Error(`H2 has stopped: ${stderr}`)));
  ended.catch(() => {});

  async function query(sql, binds = [], { fetchTypeHandler } = {}) {
    const text = sql.replace(/SYS_CONTEXT\('USERENV', ('\w+')\)/g, '(SELECT setting FROM userenv WHERE name = $1)');
    java.child.stdin.write(`${[text, ...binds].map(encode).join(' ')}\n`);
    const fields = await Promise.race([new Promise((resolve) => waiting.push(resolve)), ended]);
    const exact = fetchTypeHandler?.({ dbType: oracledb.DB_TYPE_NUMBER })?.type === oracledb.STRING;
    const [kind, number, ...values] = fields.map((field) => {
      const value = decodeURIComponent(field.slice(1));
      return field === '0' ? null : field[0] === 'n' && !exact ? Number(value) : value;
    });
    if (kind === 'error') throw Object.assign(new Error(values[0]), { code: ORACLE_CODES[number] });
    if (kind === 'changed') return { rowsAffected: Number(number) };
    const lines = [];
    while (values.length > 0) lines.push(values.splice(0, Number(number)));
    return { metaData: lines.shift().map((name) => ({ name })), rows: lines };
  }
  for (const statement of DICTIONARY) await query(statement);

  const { getConnection } = oracledb;
  const h2 = {
    url: 'oracle://app:secret@127.0.0.1/ids',
    query,
    /** Each connection made, with its `options`, `settings` and `closed`. */
    connections: [],
    /** While true, no statement is answered. */
    silent: false,
    /** The names of the settings that a session may not change. */
    lockedSettings: [],
    stop() {
      oracledb.getConnection = getConnection;
      return java.kill();
    },
  };
  oracledb.getConnection = async (options) => {
    const connection = {
      options,
      settings: [],
      closed: false,
      close: async () => void (connection.closed = true),
      async execute(sql, binds, options) {
        if (h2.silent) await new Promise(() => {});
        if (h2.lockedSettings.some((name) => sql.startsWith(`ALTER SESSION SET ${name}`)))
          throw Object.assign(new Error('ORA-01031: insufficient privileges'), { code: 'ORA-01031' });
        if (sql.startsWith('ALTER SESSION SET ')) return void connection.settings.push(sql.slice(18));
        // H2 takes all of these, and Oracle 12.1 does not.
        const foreign = /\?|;|\bLIMIT\b|IF NOT EXISTS|\bBIGINT\b|^SELECT(?![^]*\bFROM\b)|\b\w{31}|FROM \w+ AS\b/i.exec(
          sql,
        );
        if (foreign || !options.autoCommit) throw new Error(`Oracle would refuse, or not commit: ${sql}`);
        const text = sql.replace(/ ?(?<=[ (]):(\d+)/g, ' ?$1');
        const [, update, column] = /^([^]*) RETURNING (\w+) INTO \?\d+$/.exec(text) ?? [];
        if (!update) return query(text, binds, options);
        const { rows } = await query(`SELECT ${column} FROM FINAL TABLE (${update})`, binds.slice(0, -1), options);
        return { outBinds: [rows.flat()] };
      },
    };
    h2.connections.push(connection);
    return connection;
  };
  return h2;
}
