import { createHash } from 'node:crypto';
import type { Source } from '../../backend/source.js';
import { SideTable } from '../read/side-table.js';
import type { FoundRow } from './keyed-rows.js';

const maxNameLength = 128;

/** The rows that earlier parts of an UPDATE have had. A join may give a row again, and it is changed only once. */
export class SeenRows {
  readonly #table: SideTable;

  constructor(source: Source) {
    this.#table = new SideTable(source, `segmint_seen (name VARBINARY(${maxNameLength}) PRIMARY KEY)`);
  }

  /** Notes the rows, and gives those that are new. */
  async add(rows: readonly FoundRow[]): Promise<FoundRow[]> {
    if (rows.length === 0) return [];
    const named = new Map(rows.map((row) => [shortened(row.name), row]));
    const list = (separator: string): string => [...named.keys()].join(separator);
    for (const [name] of await this.#table.query(`SELECT name FROM segmint_seen WHERE name IN ('${list("','")}')`))
      named.delete(name.toString());
    if (named.size > 0) await this.#table.query(`INSERT INTO segmint_seen VALUES ('${list("'),('")}')`);
    return [...named.values()];
  }

  close(): void {
    this.#table.close();
  }
}

/** A name that stays as it is keeps the order of its key, in which the table is quickest to fill. */
function shortened(name: string): string {
  return name.length <= maxNameLength ? name : createHash('sha256').update(name).digest('hex');
}
