import driver, { type AuthPlugin, type ConnectionOptions } from 'mysql2';
import mysql from 'mysql2/promise';
import { isLoopback } from '../is-loopback.js';
import { addressOf, mysqlOptions } from './connection-options.js';
import type { Database } from './database.js';
import { keepsBinaryLog } from './reshard-session.js';

export interface Replica {
  readonly host: string;
  readonly port: number;
  /** Set where only its own word says that it is a replica. Anyone with the right to replicate can name any host. */
  readonly isUnproven?: boolean;
}

type Row = Record<string, string | number | null>;

const timeoutMs = 2000;
const fastLoginPassed = 3;

/** How many statements the server is running, besides the one that asks. */
export async function runningStatements(source: Database): Promise<number> {
  const [row] = await source.control<Row[]>("SHOW GLOBAL STATUS LIKE 'Threads_running'");
  return Number(row?.Value ?? 1) - 1;
}

/** The replicas that are connected to a server. One that has no `report_host` on MySQL is looked for where it calls from. */
export async function findReplicas(source: Database, sourceUrl: URL): Promise<Replica[]> {
  if (!(await keepsBinaryLog(source))) return [];
  const listed = await source.control<Row[]>(
    source.flavor.product === 'mariadb' ? 'SHOW SLAVE HOSTS' : 'SHOW REPLICAS',
  );
  const callers = listed.every((row) => row.Host)
    ? []
    : await source.control<Row[]>(
        "SELECT DISTINCT REGEXP_REPLACE(host, ':[0-9]+$', '') AS Host FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'",
      );
  if (listed.some((row) => !row.Host) && callers.length === 0) throw new Error('the account lacks PROCESS');
  return listed.flatMap((row) =>
    (row.Host ? [row] : callers).map(({ Host }) => foundAt(String(Host), Number(row.Port), sourceUrl)),
  );
}

/** A verified certificate proves it, and so does being on the source's own machine. */
export function foundAt(host: string, port: number, sourceUrl: URL): Replica {
  const source = addressOf(sourceUrl);
  const isBeside = host === source.host || (isLoopback(host) && isLoopback(source.host));
  const isVerified = source.ssl !== undefined && source.ssl.rejectUnauthorized !== false;
  return { host, port, isUnproven: !isVerified && !isBeside };
}

function withhold(): never {
  throw new Error('it asks for the password itself. If it is yours, name it with --replicas');
}

const cachingSha2: AuthPlugin = (connection) => {
  const step = driver.authPlugins.caching_sha2_password({})(connection);
  let hasProved = false;
  return (data) => (hasProved && data[0] !== fastLoginPassed ? withhold() : ((hasProved = true), step(data)));
};

/** Logs in only in the ways that show a server a proof of the password, and never the password. */
const proofsOnly: ConnectionOptions = {
  enableCleartextPlugin: false,
  authPlugins: { caching_sha2_password: cachingSha2, sha256_password: () => withhold },
};

/**
 * How many seconds a replica is behind, beyond any delay that it was given. Infinity if it applies nothing.
 * It is asked with the account and the TLS settings of `sourceUrl`.
 */
export async function lagOf({ host, port, isUnproven }: Replica, sourceUrl: URL): Promise<number> {
  const url = new URL(sourceUrl);
  url.host = `${host.includes(':') ? `[${host}]` : host}:${port}`;
  url.searchParams.delete('socketPath');
  const connection = await mysql.createConnection({
    ...mysqlOptions(url),
    ...(isUnproven && proofsOnly),
    database: '',
    connectTimeout: timeoutMs,
  });
  connection.on('error', () => {});
  try {
    const [channels] = await connection.query({ sql: 'SHOW REPLICA STATUS', timeout: timeoutMs });
    const lags = (channels as Row[]).map(
      (row) => Number(row.Seconds_Behind_Source ?? row.Seconds_Behind_Master ?? Infinity) - Number(row.SQL_Delay),
    );
    if (lags.length === 0) throw new Error('it is not a replica');
    await connection.end();
    return Math.max(0, ...lags);
  } finally {
    connection.destroy();
  }
}
