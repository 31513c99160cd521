import { SegmintError } from '../../errors.js';
import type { Database } from '../../mysql/database.js';
import { isMysqlError } from '../../mysql/errors.js';
import type { Flavor } from '../../mysql/flavor.js';
import { quoteValue } from '../../mysql/quote.js';

/** A row of `segmint_layouts` with no name. It says that another source is the first, and holds the records. */
export interface Signpost {
  /** One that no earlier release reads, so those refuse the source. */
  readonly format: 4;
  readonly name: string;
  readonly first: string;
  /** Shared by the two signposts of one hand-over. */
  readonly token: string;
  /** Set on the source that is to be the first, whose copy counts once the other has a signpost with this token. */
  readonly awaits?: boolean;
}

interface Candidates {
  readonly first: Database;
  has(name: string): boolean;
  get(name: string): Database;
  makeFirst(name: string): void;
}

const maxSignposts = 32;

/** The first source, for the router's own tables there. It follows them when a reshard hands them to another source. */
export class Home implements Database {
  readonly #sources: Candidates;

  constructor(sources: Candidates) {
    this.#sources = sources;
  }

  get name(): string {
    return this.#sources.first.name;
  }

  get database(): string {
    return this.#sources.first.database;
  }

  get flavor(): Flavor {
    return this.#sources.first.flavor;
  }

  /** A write that no signpost follows came before the hand-over's copy. Any other is made again, so must do no harm twice. */
  async control<Rows = unknown>(sql: string): Promise<Rows> {
    for (;;) {
      const source = this.#sources.first;
      const rows = await source.control<Rows>(sql);
      if (await this.isAt(source)) return rows;
    }
  }

  /** Whether a source still holds the records, once any hand-over that is under way has ended. */
  async isAt(source: Database): Promise<boolean> {
    let at = source;
    let followed: Signpost | undefined;
    for (let count = 0; count < maxSignposts; count++) {
      const signpost = await readSignpost(at);
      // The runner may have died before it took this one down.
      if (signpost?.awaits && signpost.token === followed?.token && !followed.awaits)
        await at.control(removalSql(signpost));
      else if (signpost) {
        [at, followed] = [this.#named(at, signpost), signpost];
        continue;
      }
      if (followed) this.#sources.makeFirst(at.name);
      return !followed;
    }
    throw new SegmintError(
      'SEGMINT_BAD_CONFIG',
      'The sources name each other as the one that holds the recorded layouts',
    );
  }

  #named(at: Database, { first, awaits }: Signpost): Database {
    if (this.#sources.has(first)) return this.#sources.get(first);
    const problem = awaits
      ? `Source ${first} has yet to hand the recorded layouts to ${at.name}. Run segmint reshard cleanup with both in the shard file`
      : `Source ${first} now holds the recorded layouts, but the shard file lacks it. Put ${first} first`;
    throw new SegmintError('SEGMINT_BAD_CONFIG', problem);
  }
}

export function signpostSql(fields: Omit<Signpost, 'format' | 'name'>): string {
  const signpost: Signpost = { format: 4, name: `the tables that are now recorded on ${fields.first}`, ...fields };
  return `REPLACE INTO segmint_layouts (name, version, record) VALUES ('', 0, ${quoteValue(JSON.stringify(signpost))})`;
}

function removalSql(signpost: Signpost): string {
  return `DELETE FROM segmint_layouts WHERE name = '' AND record = ${quoteValue(JSON.stringify(signpost))}`;
}

async function readSignpost(source: Database): Promise<Signpost | undefined> {
  const [row] = await source
    .control<{ record: string }[]>("SELECT record FROM segmint_layouts WHERE name = '' LOCK IN SHARE MODE")
    .catch((error) => (isMysqlError(error, 'ER_NO_SUCH_TABLE') ? [] : Promise.reject(error)));
  return row && (JSON.parse(row.record) as Signpost);
}
