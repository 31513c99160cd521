import { asBytes, type Link } from '../../backend/link.js';
import type { Source } from '../../backend/source.js';

/** What all of the process's spools may keep in memory between them. */
let freeCharacters = 2 ** 23;

/** Keeps SQL for a connection that is busy: a little in memory, and the rest in a temporary table of another connection. */
export class Spool {
  readonly #source: Source;
  readonly #kept: string[] = [];
  #link: Promise<Link> | undefined;
  #stored = 0;
  #taken = 0;

  constructor(source: Source) {
    this.#source = source;
  }

  async add(sql: string): Promise<void> {
    if (sql.length <= freeCharacters) {
      freeCharacters -= sql.length;
      return void this.#kept.push(sql);
    }
    const link = await (this.#link ??= this.#open());
    await link.query(`INSERT INTO segmint_spool VALUES (?, ?)`, undefined, [this.#stored++, Buffer.from(sql)]);
  }

  /** Any one of the texts. Undefined when none is left. */
  async take(): Promise<string | undefined> {
    const kept = this.#kept.pop();
    freeCharacters += kept?.length ?? 0;
    if (kept !== undefined || !this.#link || this.#taken === this.#stored) return kept;
    const sql = `SELECT text FROM segmint_spool WHERE n = ${this.#taken++}`;
    const [[row]] = await (await this.#link).query<Buffer[][]>(sql, asBytes);
    return row?.[0]?.toString();
  }

  /** Closing the connection drops the table. */
  close(): void {
    for (const sql of this.#kept.splice(0)) freeCharacters += sql.length;
    this.#link?.then((link) => link.destroy()).catch(() => {});
  }

  async #open(): Promise<Link> {
    const link = await this.#source.acquire('scratch');
    await link.query('CREATE TEMPORARY TABLE segmint_spool (n INT PRIMARY KEY, text LONGBLOB)').catch((error) => {
      link.destroy();
      throw error;
    });
    return link;
  }
}
