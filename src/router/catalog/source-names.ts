import { hasCode, SegmintError } from '../../errors.js';
import type { Database } from '../../mysql/database.js';
import { isMysqlError } from '../../mysql/errors.js';
import { quoteValue } from '../../mysql/quote.js';
import { settle } from '../../settle.js';
import { withDeadline } from '../../waiting.js';
import { Records } from './records.js';

const patienceMs = 2000;

const createNames = `CREATE TABLE IF NOT EXISTS segmint_source (
  id INT PRIMARY KEY, name VARCHAR(32) NOT NULL, first_source VARCHAR(32) NOT NULL
) ENGINE = InnoDB`;

/**
 * Records and transactions know a source by its name, and only the first has the records. So each database notes both
 * names, and a shard file that reorders the sources or exchanges their addresses is refused before it can fork the data.
 */
export class SourceNames {
  readonly #confirmed = new Set<string>();
  readonly #changesNothing: boolean;

  constructor({ changesNothing = false }) {
    this.#changesNothing = changesNothing;
  }

  /** Passes over a source that is down, until a later call. Names are noted once the first source has records. */
  async check(first: Database, all: readonly Database[], hasRecords: boolean): Promise<void> {
    const ask = (source: Database): Promise<Database[]> =>
      withDeadline(patienceMs, () => this.#isUnnamed(source, first, hasRecords)).then(
        (unnamed) => (unnamed ? [source] : []),
        (error) => (hasCode(error, 'SEGMINT_UNAVAILABLE') ? [] : Promise.reject(error)),
      );
    const unnamed = await settle(all.filter(({ name }) => !this.#confirmed.has(name)).map(ask));
    for (const source of hasRecords && all.length > 1 && !this.#changesNothing ? unnamed.flat() : []) {
      const names = `${quoteValue(source.name)}, ${quoteValue(first.name)}`;
      // An account that may only read leaves this to another.
      await source.control(`${createNames}; INSERT IGNORE INTO segmint_source VALUES (1, ${names})`).catch(() => {});
      this.#confirmed.add(source.name);
    }
  }

  async #isUnnamed(source: Database, first: Database, hasRecords: boolean): Promise<boolean> {
    const [noted] = await source
      .control<{ name: string; first_source: string }[]>('SELECT name, first_source FROM segmint_source')
      .catch((error) => (isMysqlError(error, 'ER_NO_SUCH_TABLE') ? [] : Promise.reject(error)));
    if (noted && noted.name !== source.name) {
      throw misplaced(
        `The database of source ${source.name} has been source ${noted.name}. Give each source its own address again. ` +
          `If it is a copy that is to be a new source, drop its tables segmint_source and segmint_tallies`,
      );
    }
    // A source learns of a hand-over last.
    if (noted && noted.first_source !== first.name && !hasRecords) throw notFirst(noted.first_source, first);
    if (noted) this.#confirmed.add(source.name);
    // An earlier release noted no names.
    else if (!hasRecords && source.name !== first.name && (await new Records(source).readAll()).size > 0)
      throw notFirst(source.name, first);
    return !noted;
  }
}

function notFirst(name: string, first: Database): SegmintError {
  return misplaced(
    `Source ${name} holds the recorded layouts, but the shard file lists ${first.name} first. Put ${name} first`,
  );
}

function misplaced(message: string): SegmintError {
  return new SegmintError('SEGMINT_BAD_CONFIG', message);
}
