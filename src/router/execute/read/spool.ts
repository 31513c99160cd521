import { quoteValue } from '../../../mysql/quote.js';
import { asBytes, type Link } from '../../backend/link.js';
import type { Source } from '../../backend/source.js';

const keptCharacters = 2 ** 22;

/** Keeps SQL for a connection that is busy: a little in memory, and the rest in a temporary table of another connection. */
export class Spool {
  readonly #source: Source;
  readonly #kept: string[] = [];
  #characters = 0;
  #link: Link | undefined;
  #stored = 0;

  constructor(source: Source) {
    this.#source = source;
  }

  async add(sql: string): Promise<void> {
    if ((this.#characters += sql.length) <= keptCharacters) return void this.#kept.push(sql);
    if (!this.#link) {
      this.#link = await this.#source.acquire('statement');
      await this.#link.query('CREATE TEMPORARY TABLE segmint_spool (n INT PRIMARY KEY, text LONGBLOB)');
    }
    await this.#link.query(`INSERT INTO segmint_spool VALUES (${this.#stored++}, ${quoteValue(Buffer.from(sql))})`);
  }

  async sendTo(link: Link): Promise<void> {
    for (const sql of this.#kept.splice(0)) await link.query(sql);
    for (let n = 0; this.#link && n < this.#stored; n++) {
      const [rows] = await this.#link.query<Buffer[][]>(`SELECT text FROM segmint_spool WHERE n = ${n}`, asBytes);
      await link.query(rows.join());
    }
    this.close();
  }

  /** Closing the connection drops the table. */
  close(): void {
    this.#link?.destroy();
  }
}
