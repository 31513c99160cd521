import { isDeepStrictEqual } from 'node:util';
import type { Database } from '../../mysql/database.js';
import { isMysqlError } from '../../mysql/errors.js';
import { quoteName, quoteValue } from '../../mysql/quote.js';
import { spliceText } from '../sql/splice.js';
import { qualifiedNames, tableNames } from '../sql/table-names.js';
import { tokenize } from '../sql/tokenize.js';

/** A view that no one server could read, so routers write it out in each statement that uses it. */
export interface View {
  readonly name: string;
  /** As SHOW CREATE VIEW prints it on one database. */
  readonly definition: string;
  readonly collation: string;
}

export type ViewMap = ReadonlyMap<string, View>;

const createTable = `CREATE TABLE IF NOT EXISTS segmint_views (
  name VARCHAR(64) PRIMARY KEY, definition MEDIUMTEXT NOT NULL, collation_ VARCHAR(64) NOT NULL
) ENGINE = InnoDB CHARSET = utf8mb4 COLLATE = utf8mb4_bin`;

/**
 * The views in the table `segmint_views` of the first source. To those are added the source's real views that name a
 * listed table, such as one that was made before its table was split.
 */
export class Views {
  readonly #source: Database;
  #known: ViewMap = new Map();
  #adopted: { readonly over: string; readonly views: View[] } | undefined;

  constructor(source: Database) {
    this.#source = source;
  }

  /** Gives the same map until something changes. Real views are read again when `thorough`, or when the names change. */
  async read(listed: readonly string[], thorough: boolean): Promise<ViewMap> {
    const stored = await this.#source
      .control<View[]>('SELECT name, definition, collation_ AS `collation` FROM segmint_views')
      .catch(unlessMissing);
    const names = [...listed, ...stored.map(({ name }) => name)];
    const over = JSON.stringify(names);
    if (thorough || this.#adopted?.over !== over) this.#adopted = { over, views: await this.#realViewsOver(names) };
    const views = new Map([...this.#adopted.views, ...stored].map((view) => [view.name, { ...view }]));
    return isDeepStrictEqual(views, this.#known) ? this.#known : (this.#known = views);
  }

  /** Without `replace`, fails with a duplicate if the name is taken. */
  async put({ name, definition, collation }: View, replace: boolean): Promise<void> {
    const values = [name, definition, collation].map(quoteValue);
    await this.#source.control(
      `${createTable}; ${replace ? 'REPLACE' : 'INSERT'} INTO segmint_views VALUES (${values.join()})`,
    );
  }

  /** Puts the source's real views in the table, from where they can go to another source. */
  async storeReal(): Promise<void> {
    const real = await this.#source.control<{ name: string }[]>(`SELECT table_name AS name FROM information_schema.views
      WHERE table_schema = DATABASE() AND LEFT(table_name, 8) <> 'segmint_'`);
    const stored = await this.#source
      .control<{ name: string }[]>('SELECT name FROM segmint_views')
      .catch(unlessMissing);
    for (const { name } of real)
      if (!stored.some((view) => view.name === name)) await this.put(await readView(this.#source, name), true);
    if (real.length > 0)
      await this.#source.control(`DROP VIEW IF EXISTS ${real.map(({ name }) => quoteName(name)).join()}`);
  }

  async remove(name: string): Promise<void> {
    await this.#source.control(`DELETE FROM segmint_views WHERE name = ${quoteValue(name)}`).catch(unlessMissing);
  }

  async #realViewsOver(names: readonly string[]): Promise<View[]> {
    const real = await this.#source.control<{ name: string; text: string | null }[]>(
      'SELECT table_name AS name, view_definition AS text FROM information_schema.views WHERE table_schema = DATABASE()',
    );
    const wanted = new Set(names);
    const views: View[] = [];
    // A set's loop reaches what is added to it, so views on views are found too.
    for (const used of wanted) {
      for (const { name, text } of real) {
        const isNamed = text?.includes(`${quoteName(this.#source.database)}.${quoteName(used)}`);
        if (!isNamed || wanted.has(name) || name.startsWith('segmint_')) continue;
        // It may have been dropped since it was listed.
        const [view] = await readView(this.#source, name).then((each) => [each], unlessMissing);
        if (view && tableNames(tokenize(view.definition)).some((table) => !table.schema && table.name.value === used)) {
          views.push(view);
          wanted.add(name);
        }
      }
    }
    return views;
  }
}

/** A real view, with its own database left out of its names. */
export async function readView(source: Database, name: string): Promise<View> {
  const [row] = await source.control<[Record<string, string>]>(`SHOW CREATE VIEW ${quoteName(name)}`);
  const printed = row['Create View'] ?? '';
  const own = qualifiedNames(tokenize(printed)).filter(({ schema }) => schema.value === source.database);
  const definition = spliceText(
    printed,
    own.map(({ start, name }) => ({ start, end: name.start, text: '' })),
  );
  return { name, definition, collation: row.collation_connection ?? '' };
}

function unlessMissing(error: unknown): never[] {
  if (isMysqlError(error, 'ER_NO_SUCH_TABLE')) return [];
  throw error;
}
