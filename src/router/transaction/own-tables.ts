import { isMysqlError } from '../../mysql/errors.js';
import type { LinkSource } from '../backend/link.js';

const definitions = `CREATE TABLE IF NOT EXISTS segmint_decisions (
  id VARBINARY(64) PRIMARY KEY, sources TEXT NOT NULL
) ENGINE = InnoDB;
CREATE TABLE IF NOT EXISTS segmint_tallies (
  peer VARCHAR(32) CHARSET ascii COLLATE ascii_bin NOT NULL, slot BIGINT NOT NULL,
  token BIGINT UNSIGNED NOT NULL DEFAULT 0, commits BIGINT NOT NULL DEFAULT 0, found_at BIGINT,
  PRIMARY KEY (peer, slot)
) ENGINE = InnoDB`;

/** Runs SQL on a source's tables of decisions and tallies. They are made on first use, and then it is run `again`. */
export function withOwnTables<T>(source: LinkSource, run: (again: boolean) => Promise<T>): Promise<T> {
  return run(false).catch(async (error) => {
    if (!isMysqlError(error, 'ER_NO_SUCH_TABLE')) throw error;
    await source.control(definitions).catch((refusal) => {
      // To an account that may only read, the tables are still missing.
      if (!('sqlState' in refusal)) throw refusal;
    });
    return run(true);
  });
}
