import type { Value } from '../../../mysql/quote.js';
import { asBytes, type Link } from '../../backend/link.js';
import type { Source } from '../../backend/source.js';

/**
 * A temporary table for what a statement can't keep in memory. It is made on first use, on a connection that is outside
 * the statement's transaction and outside the pools, so that it waits for nobody who waits for it.
 */
export class SideTable {
  readonly #source: Source;
  readonly #definition: string;
  #link: Promise<Link> | undefined;

  /** `definition` is its name and its columns. */
  constructor(source: Source, definition: string) {
    this.#source = source;
    this.#definition = definition;
  }

  /** Statements run in the order of the calls. A SELECT gives one column. */
  async query(sql: string, values?: readonly Value[]): Promise<[Buffer][]> {
    const link = await (this.#link ??= this.#open());
    return (await link.query<[Buffer][]>(sql, asBytes, values))[0];
  }

  /** The connection is closed, which drops the table. */
  close(): void {
    this.#link?.then((link) => link.release()).catch(() => {});
  }

  async #open(): Promise<Link> {
    const link = await this.#source.acquireForLocks();
    await link.query(`CREATE TEMPORARY TABLE ${this.#definition}`).catch((error) => {
      link.destroy();
      throw error;
    });
    return link;
  }
}
