import { parseDatabaseUrl } from '../../database-url.js';
import { SegmintError } from '../../errors.js';
import type { Dialect } from './dialect.js';

const openMysql = async (url: URL): Promise<Dialect> => new (await import('./mysql.js')).MysqlDialect(url);
const openPostgres = async (url: URL): Promise<Dialect> =>
  new (await import('./postgres.js').catch(explainMissing('pg'))).PostgresDialect(url);
const openOracle = async (url: URL): Promise<Dialect> =>
  new (await import('./oracle.js').catch(explainMissing('oracledb'))).OracleDialect(url);

// Drivers load on use, so that a node pays only for its own.
const servers = new Map([
  ['mysql', openMysql],
  ['mariadb', openMysql],
  ['postgres', openPostgres],
  ['postgresql', openPostgres],
  ['oracle', openOracle],
]);

/** The file that a `sqlite:` URL names. */
export function sqlitePath(databaseUrl: string): string | undefined {
  return /^sqlite:(?:\/\/)?(.+)$/i.exec(databaseUrl)?.[1];
}

export async function openDialect(databaseUrl: string): Promise<Dialect> {
  const path = sqlitePath(databaseUrl);
  if (path) return new (await import('./sqlite.js')).SqliteDialect(path);
  const open = servers.get(/^(\w+):\/\//.exec(databaseUrl)?.[1]?.toLowerCase() ?? '');
  if (open) return open(parseDatabaseUrl(databaseUrl));
  const schemes = [...servers.keys()].map((scheme) => `${scheme}://`).join(', ');
  throw new SegmintError('SEGMINT_BAD_CONFIG', `The database URL must start with ${schemes} or be sqlite:<file>`);
}

function explainMissing(driver: string): (cause: NodeJS.ErrnoException) => never {
  return (cause) => {
    if (cause.code !== 'ERR_MODULE_NOT_FOUND') throw cause;
    const message = `This database needs the optional package "${driver}". Run "npm install ${driver}" beside segmint`;
    throw new SegmintError('SEGMINT_BAD_CONFIG', message, { cause });
  };
}
