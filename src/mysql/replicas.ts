import mysql from 'mysql2/promise';
import { mysqlOptions } from './connection-options.js';
import type { Database } from './database.js';
import { keepsBinaryLog } from './reshard-session.js';

export interface Replica {
  readonly host: string;
  readonly port: number;
}

type Row = Record<string, string | number | null>;

const timeoutMs = 2000;

/** How many statements the server is running, besides the one that asks. */
export async function runningStatements(source: Database): Promise<number> {
  const [row] = await source.control<Row[]>("SHOW GLOBAL STATUS LIKE 'Threads_running'");
  return Number(row?.Value ?? 1) - 1;
}

/** The replicas that are connected to a server. One that has no `report_host` on MySQL is looked for where it calls from. */
export async function findReplicas(source: Database): Promise<Replica[]> {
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
    (row.Host ? [row] : callers).map(({ Host }) => ({ host: String(Host), port: Number(row.Port) })),
  );
}

/**
 * How many seconds a replica is behind, beyond any delay that it was given. Infinity if it applies nothing.
 * It is asked with the account and the TLS settings of `sourceUrl`.
 */
export async function lagOf({ host, port }: Replica, sourceUrl: URL): Promise<number> {
  const url = new URL(sourceUrl);
  url.host = `${host.includes(':') ? `[${host}]` : host}:${port}`;
  url.searchParams.delete('socketPath');
  const connection = await mysql.createConnection({ ...mysqlOptions(url), database: '', connectTimeout: timeoutMs });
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
