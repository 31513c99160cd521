import { bundles } from '../../bundles.js';
import { hasCode, messageOf } from '../../errors.js';
import { groupBy, type NonEmpty } from '../../group-by.js';
import { isMysqlError } from '../../mysql/errors.js';
import { quoteName } from '../../mysql/quote.js';
import { queryOnce, type ReshardConnection } from '../../mysql/reshard-connection.js';
import type { Identity } from '../../mysql/row-format.js';
import {
  convertingFor,
  hasExpressions,
  inRoutersZone,
  isBadValue,
  isFailedCheck,
  type Staging,
  stagingFor,
  toUtc,
} from '../../mysql/routers-zone.js';
import type { Job } from './job.js';

export interface Copy {
  readonly identity: Identity;
  /** Its shard in the new layout. */
  readonly home: number;
}

/** A row as an old shard holds it now. */
export interface Image extends Copy {
  readonly shard: number;
  /** Null for a large row, which is read when its turn comes. */
  readonly literals: string | null;
  readonly documents: readonly (Buffer | null)[];
}

/** A row that another row's unique key kept out, or that has a document which can't be written. */
export interface Refused extends Image {
  readonly problem: string;
}

interface Insertion {
  readonly image: Image;
  /** What goes in VALUES. Null for a row that is sent alone. */
  readonly values: string | null;
  readonly home: number;
}

const statementLength = 2 ** 20;

/** Writes the new tables of one source. Its round trips don't grow with the number of tables. */
export class CopyWriter {
  readonly #job: Job;
  readonly #connection: ReshardConnection;
  readonly #onProgress: () => void;
  /** Whether rows are inserted in the routers' time zone, which is slower. */
  #isStaged: boolean;
  /** Whether a copy is updated where it stands, which costs half as much as to delete and insert it. */
  readonly #overwrites: boolean;

  constructor(job: Job, connection: ReshardConnection, onProgress: () => void) {
    this.#job = job;
    this.#connection = connection;
    this.#onProgress = onProgress;
    this.#isStaged = hasExpressions(job.schema) || job.state.altered !== undefined;
    this.#overwrites = !this.#isStaged && meetsOnlyOwnCopy(job);
  }

  /** Puts rows in place of their copies, and leaves none of the `stale` ones. */
  async put(images: readonly Image[], stale: readonly Copy[]): Promise<Refused[]> {
    const refused: Refused[] = [];
    const all = images.map((image) => ({ image, home: image.home, values: this.#valuesOf(image) }));
    // A row that is sent alone may be gone by then.
    const overwritten = this.#overwrites && stale.length > 0 ? all.filter(({ values }) => values !== null) : [];
    const names = new Set(overwritten.map(({ image }) => nameOf(image)));
    await this.#remove(stale.filter((copy) => !names.has(nameOf(copy))));
    const inserts = byTable(all).flatMap((rows) => bundles(rows, lengthOf, statementLength));
    for (const bundle of bundles(
      inserts,
      (rows) => rows.reduce((sum, row) => sum + lengthOf(row), 0),
      statementLength,
    )) {
      const problem = await this.#insert(bundle);
      for (const rows of problem ? bundle : []) refused.push(...(await this.#replace(rows)));
    }
    return refused;
  }

  async #remove(copies: readonly Copy[]): Promise<void> {
    const format = this.#job.formats.new;
    // An ALTER may give the table another primary key, or none.
    const hint = this.#job.state.altered ? '' : format.indexHint;
    const deletes = byTable(copies).flatMap((rows) => {
      const table = this.#tableOf(rows[0]);
      return format
        .matchingInAnyZone(rows.map(({ identity }) => identity))
        .map((condition) => `DELETE ${table} FROM ${table} ${hint} WHERE ${condition}`);
    });
    if (deletes.length > 0) await this.#inUtcAfter(inRoutersZone(deletes.join(';')));
  }

  #valuesOf({ literals, documents }: Image): string | null {
    try {
      return this.#job.format.valuesOf(literals, documents, this.#connection.source.flavor);
    } catch (error) {
      // It fails again when it is sent alone, and so holds up no other row.
      if (isUnwritable(error)) return null;
      throw error;
    }
  }

  async #replace(rows: NonEmpty<Insertion>): Promise<Refused[]> {
    await this.#remove(rows.map(({ image }) => image));
    if (rows.length > 1 && !(await this.#insert([rows]))) return [];
    const refused: Refused[] = [];
    for (const row of rows) {
      const problem = await this.#insert([[row]]);
      if (problem) refused.push({ ...row.image, problem });
    }
    return refused;
  }

  /** Sends one INSERT for each list of rows. Gives the reason if a row was kept out. */
  async #insert(lists: NonEmpty<NonEmpty<Insertion>>): Promise<string | undefined> {
    this.#onProgress();
    const [[first]] = lists;
    const inline = (rows: NonEmpty<Insertion>): string =>
      this.#insertion(rows[0], rows.map(({ values }) => values).join('),('))
        .filter(Boolean)
        .join(';');
    try {
      await (first.values === null ? this.#insertAlone(first.image) : this.#inUtcAfter(lists.map(inline).join(';')));
      return undefined;
    } catch (error) {
      // A CHECK may depend on the zone too. The rows are tried again.
      if (isFailedCheck(error)) this.#isStaged = true;
      else if (!isMysqlError(error, 'ER_DUP_ENTRY') && !isUnwritable(error) && !this.#isUnconvertible(error))
        throw error;
      return messageOf(error);
    }
  }

  #isUnconvertible(error: unknown): boolean {
    return this.#job.state.altered !== undefined && isBadValue(error);
  }

  async #insertAlone(image: Image): Promise<void> {
    const { format } = this.#job;
    const node = this.#job.oldNode(image.shard);
    const [row] = await queryOnce<(Buffer | null)[][]>(
      this.#job.sourceOf(node),
      `SELECT ${format.largeItems} FROM ${quoteName(node.table)} WHERE ${format.matching([image.identity])[0]}`,
      'bytes',
    );
    if (!row) return;
    const [values, parameters] = format.largeValuesOf(row, this.#connection.source.flavor);
    const [before, insert, after] = this.#insertion(image, values);
    if (before) await this.#connection.query(before);
    await this.#connection.execute(insert, parameters);
    if (after) await this.#inUtcAfter(after);
  }

  #insertion(row: Pick<Copy, 'home'>, values: string): [before: string, insert: string, after: string] {
    const { columns, overwriting } = this.#job.format;
    const into = (table: string): string => `INSERT INTO ${table} (${columns}) VALUES (${values})`;
    if (!this.#isStaged) return ['', `${into(this.#tableOf(row))} ${this.#overwrites ? overwriting : ''}`, ''];
    const { create, stage, move } = this.#stagingFor(this.#job.newNode(row.home).table);
    return [create, into(stage), move];
  }

  #stagingFor(table: string): Staging {
    const { format, formats, state } = this.#job;
    if (!formats.copied || !state.altered) return stagingFor(table, format.columns);
    return convertingFor(table, formats.copied, state.altered.schema, state.altered.atMs);
  }

  /** Runs SQL that may fail while it is in the routers' zone. */
  async #inUtcAfter(sql: string): Promise<void> {
    try {
      await this.#connection.query(sql);
    } catch (error) {
      await this.#connection.query(toUtc).catch(() => this.#connection.destroy());
      throw error;
    }
  }

  #tableOf({ home }: Pick<Copy, 'home'>): string {
    return quoteName(this.#job.newNode(home).table);
  }
}

/** An upsert could hit another row through a second unique key, or one that has its primary key in another old shard. */
function meetsOnlyOwnCopy({ schema, readShards, oldKey }: Job): boolean {
  const isPlacedByKey = oldKey?.exact && schema.primaryKey.some(({ name }) => name === oldKey.column.name);
  return schema.indexes.filter(({ unique }) => unique).length === 1 && (readShards.length === 1 || !!isPlacedByKey);
}

function nameOf({ home, identity }: Copy): string {
  return `${home} ${identity}`;
}

function isUnwritable(error: unknown): boolean {
  return hasCode(error, 'SEGMINT_TOO_LARGE', 'SEGMINT_UNSUPPORTED_SQL');
}

function byTable<Row extends Pick<Copy, 'home'>>(rows: readonly Row[]): NonEmpty<Row>[] {
  return [...groupBy(rows, ({ home }) => home).values()];
}

function lengthOf({ values }: Insertion): number {
  return values?.length ?? Infinity;
}
