import pg from 'pg';
import type { Parameter } from './dialect.js';

// The server's defaults could acknowledge a lease before it is on disk, or fail a lost swap instead of matching no
// row. The lock wait ends before this side's patience does, so a stall costs no connection.
const ISOLATION_SQL = 'SET TRANSACTION ISOLATION LEVEL READ COMMITTED';
const OWN_SETTINGS_SQL = `SET LOCAL lock_timeout = '1s';
  SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`;

/**
 * A pooler may give each transaction another server connection, and refuses most settings at start-up. So a statement
 * travels with its settings, as one text, which the server runs as one transaction. Such a text can't have parameters.
 */
export function statementWriter(settings: [string, string][]): (sql: string, values: readonly Parameter[]) => string {
  const calls = settings.map(([name, value]) => `SELECT set_config(${literal(name)}, ${literal(value)}, true)`);
  const preamble = [ISOLATION_SQL, ...calls, OWN_SETTINGS_SQL].join('; ');
  return (sql, values) => {
    let position = 0;
    return `${preamble}; ${values.length > 0 ? sql.replaceAll('?', () => literal(values[position++] ?? null)) : sql}`;
  };
}

/** A quoted number takes its type from where it stands, as a parameter does. */
function literal(value: Parameter): string {
  return value === null ? 'NULL' : pg.escapeLiteral(String(value));
}
