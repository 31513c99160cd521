import { bundles } from '../../bundles.js';
import { groupBy } from '../../group-by.js';
import { isMysqlError } from '../../mysql/errors.js';
import { quoteName } from '../../mysql/quote.js';
import { Hold } from './hold.js';
import type { Job } from './job.js';
import type { Identity } from './row-format.js';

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
}

/** A row that another row's unique key kept out, with the server's words. */
export interface Refused extends Image {
  readonly problem: string;
}

const statementLength = 2 ** 20;

/** Writes the new tables of one source. Its round trips don't grow with the number of tables. */
export class CopyWriter {
  readonly #job: Job;
  readonly #hold: Hold;
  readonly #onProgress: () => void;

  constructor(job: Job, hold: Hold, onProgress: () => void) {
    this.#job = job;
    this.#hold = hold;
    this.#onProgress = onProgress;
  }

  async remove(copies: readonly Copy[]): Promise<void> {
    const deletes = byTable(copies).flatMap((rows) =>
      this.#job.format
        .matching(rows.map(({ identity }) => identity))
        .map((condition) => `DELETE FROM ${this.#tableOf(rows[0]!)} WHERE ${condition}`),
    );
    await this.#hold.query(deletes.join(';'));
  }

  /** Puts rows in place of their copies. An upsert could hit another row through a second unique key. */
  async put(images: readonly Image[]): Promise<Refused[]> {
    const refused: Refused[] = [];
    const inserts = byTable(images).flatMap((rows) => bundles(rows, lengthOf, statementLength));
    for (const bundle of bundles(
      inserts,
      (rows) => rows.reduce((sum, row) => sum + lengthOf(row), 0),
      statementLength,
    )) {
      const metDuplicate = await this.#insert(bundle);
      for (const rows of metDuplicate ? bundle : []) refused.push(...(await this.#replace(rows)));
    }
    return refused;
  }

  async #replace(rows: readonly Image[]): Promise<Refused[]> {
    await this.remove(rows);
    if (rows.length > 1 && !(await this.#insert([rows]))) return [];
    const refused: Refused[] = [];
    for (const row of rows) {
      const problem = await this.#insert([[row]]);
      if (problem) refused.push({ ...row, problem });
    }
    return refused;
  }

  /** Sends one INSERT for each list of rows. Gives the server's message if a duplicate key stopped them. */
  async #insert(lists: readonly (readonly Image[])[]): Promise<string | undefined> {
    this.#onProgress();
    const first = lists[0]![0]!;
    const inline = (rows: readonly Image[]): string =>
      this.#insertion(rows[0]!, rows.map(({ literals }) => literals).join('),('));
    try {
      await (first.literals === null ? this.#insertLarge(first) : this.#hold.query(lists.map(inline).join(';')));
      return undefined;
    } catch (error) {
      if (!isMysqlError(error, 'ER_DUP_ENTRY')) throw error;
      return (error as Error).message;
    }
  }

  async #insertLarge(image: Image): Promise<void> {
    const { format, state } = this.#job;
    const node = state.from[image.shard]!;
    const [row] = await Hold.once(
      this.#job.sourceOf(node),
      `SELECT ${format.large.items} FROM ${quoteName(node.table)} WHERE ${format.matching([image.identity])[0]}`,
    );
    if (!row) return;
    const [values, bytes] = format.large.values(row);
    const sql = this.#insertion(image, values);
    const { link } = this.#hold;
    try {
      await this.#hold.query(sql, bytes);
    } finally {
      if (!link.done) link.raw.unprepare({ sql, rowsAsArray: true } as never);
    }
  }

  #insertion(row: Copy, values: string): string {
    return `INSERT INTO ${this.#tableOf(row)} (${this.#job.format.columns}) VALUES (${values})`;
  }

  #tableOf({ home }: Copy): string {
    return quoteName(this.#job.state.to.nodes[home]!.table);
  }
}

function byTable<Row extends Copy>(rows: readonly Row[]): Row[][] {
  return [...groupBy(rows, ({ home }) => home).values()];
}

function lengthOf({ literals }: Image): number {
  return literals?.length ?? Infinity;
}
