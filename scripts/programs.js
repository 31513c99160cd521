import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { UNPACKED_PROGRAMS } from './unpack-mysql.js';

/**
 * Where the tests look for programs. The unpacked MySQL comes before PATH, where MariaDB's packages put a `mysqld` and a
 * `mysql` of their own. SEGMINT_TEST_PROGRAMS names a folder with another version.
 */
export const SEARCH_PATH = [process.env.SEGMINT_TEST_PROGRAMS, UNPACKED_PROGRAMS, process.env.PATH, '/usr/sbin']
  .filter(Boolean)
  .join(delimiter);

export function findProgram(name) {
  return SEARCH_PATH.split(delimiter)
    .map((folder) => join(folder, name))
    .find((path) => existsSync(path));
}
