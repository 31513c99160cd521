import { cellsOf, textRow } from '../../../mysql/protocol/rows.js';
import type { Source } from '../../backend/source.js';
import { SideTable } from './side-table.js';

/** What each spool may keep in memory, so that a small statement never needs the disk. */
const ownBytes = 2 ** 17;
/** What all of the process's spools may keep beyond that, between them. */
let sharedBytes = 2 ** 23;
/** A Buffer, and its place in a list. */
const rowBytes = 112;

/** Keeps any number of rows for later, in numbered runs: a few in memory, and the rest on a source's disk. */
export class Spool {
  readonly #table: SideTable;
  /** Each batch is its rows, or its number in the table. */
  readonly #runs: (Buffer[] | number)[][] = [];
  #keptBytes = 0;
  #stored = 0;
  #storing: Promise<boolean> | undefined;
  #failure: Error | undefined;

  constructor(source: Source) {
    this.#table = new SideTable(source, 'segmint_spool (n INT PRIMARY KEY, batch LONGBLOB)');
  }

  /** Gives what to await before adding more, as an `Overflow` does. Throws once an earlier batch could not be stored. */
  add(rows: Buffer[], run = 0): Promise<boolean> | undefined {
    if (this.#failure) throw this.#failure;
    const batches = (this.#runs[run] ??= []);
    if (this.#keeps(rows.reduce((sum, row) => sum + row.length + rowBytes, 0))) return void batches.push(rows);
    batches.push(this.#stored);
    const storing = this.#table.query('INSERT INTO segmint_spool VALUES (?, ?)', [this.#stored++, textRow(rows)]);
    return (this.#storing = storing.then(
      () => true,
      (error) => ((this.#failure ??= error), true),
    ));
  }

  /** A run's batches, in the order in which they were added. It can be read again. */
  async *read(run = 0): AsyncGenerator<Buffer[]> {
    await this.#storing;
    if (this.#failure) throw this.#failure;
    for (const batch of this.#runs[run] ?? []) {
      if (typeof batch !== 'number') yield batch;
      else
        for (const [stored] of await this.#table.query(`SELECT batch FROM segmint_spool WHERE n = ${batch}`))
          yield cellsOf(stored) as Buffer[];
    }
  }

  close(): void {
    this.#keeps(-this.#keptBytes);
    this.#runs.length = 0;
    this.#table.close();
  }

  #keeps(bytes: number): boolean {
    const more = Math.max(ownBytes, this.#keptBytes + bytes) - Math.max(ownBytes, this.#keptBytes);
    if (more > sharedBytes) return false;
    sharedBytes -= more;
    this.#keptBytes += bytes;
    return true;
  }
}
