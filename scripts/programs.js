import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { basename, delimiter, join, resolve } from 'node:path';
import { UNPACKED_PROGRAMS } from './unpack-mysql.js';

/** Debian keeps PostgreSQL's server programs off PATH, in a folder for each version. */
const POSTGRES = '/usr/lib/postgresql';
const postgresFolders = (existsSync(POSTGRES) ? readdirSync(POSTGRES) : [])
  .sort((a, b) => b - a)
  .map((version) => join(POSTGRES, version, 'bin'));

/** Where the tests look for programs. SEGMINT_TEST_PROGRAMS names a folder with other versions. */
export const SEARCH_PATH = [
  process.env.SEGMINT_TEST_PROGRAMS,
  UNPACKED_PROGRAMS,
  ...postgresFolders,
  process.env.PATH,
  '/usr/sbin',
]
  .filter(Boolean)
  .join(delimiter);

/** MariaDB's packages link `mysqld`, `mysql` and `mysqldump` to their own programs. */
const posesAsMysql = (path) => basename(path).startsWith('mysql') && basename(realpathSync(path)).startsWith('maria');

/** Takes a program's name, or any file's absolute path. */
export function findProgram(name) {
  return SEARCH_PATH.split(delimiter)
    .map((folder) => resolve(folder, name))
    .find((path) => existsSync(path) && !posesAsMysql(path));
}
