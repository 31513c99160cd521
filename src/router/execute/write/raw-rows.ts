import { cellsOf } from '../../../mysql/protocol/rows.js';
import { codecOf } from '../../../mysql/values/index.js';
import type { Need } from '../../../mysql/values/codec.js';
import type { RowOptions } from '../../backend/link.js';
import type { SelectedColumn } from '../../plan/write/selection.js';
import type { Execution } from '../execution.js';
import { Guard } from '../read/byte-budget.js';
import { Spool } from '../read/spool.js';
import { refuseToHold, valueBytes } from './within-limits.js';

/** Each value is as its codec selects it. */
export type RawRow = (Buffer | null)[];

/** What a write has in memory at a time. More would outlive the young heap, and hold up the event loop for longer. */
const partBytes = 2 ** 20;
/** A value, its literal in hexadecimal, and that on its way to a shard. */
const copies = 4;

/** The rows that a write reads first, however many. They are all read before any is given, so the write never meets its own. */
export class RawRows {
  /** For the read. Pass the rows of its answer to `add`. */
  readonly options: RowOptions = { format: 'text packets', overflow: (rows) => this.add(rows as Buffer[]) };
  /** As in the selection, except that an operand may be converted for its target. Set it before any row comes. */
  columns: readonly SelectedColumn[];
  count = 0;
  /** Whether any has a date such as 2020-06-00. */
  hasOddDate = false;
  /** For each column, whether it is anything but NULL in some row. */
  readonly hasValues: boolean[] = [];
  readonly #execution: Pick<Execution, 'shards' | 'limits'>;
  readonly #guard: Guard;
  readonly #spool: Spool;
  #bytes = 0;

  constructor({ shards, limits }: Execution, columns: readonly SelectedColumn[]) {
    this.columns = columns;
    this.#execution = { shards, limits };
    this.#guard = new Guard(limits);
    this.#spool = new Spool(shards.sources.get(shards.touchedSource));
  }

  get areOnePart(): boolean {
    return this.#bytes <= partBytes || this.count === 1;
  }

  add(rows: Buffer[]): Promise<boolean> | undefined {
    this.#guard.count(rows);
    const cells = rows.map((row) => cellsOf(row));
    this.hasOddDate ||= this.needs(cells, 'sql_mode');
    for (const at of this.columns.keys()) this.hasValues[at] ||= cells.some((row) => row[at] !== null);
    for (const row of rows) {
      // One part stands for them all, since each takes the place of the last.
      if (this.#bytes <= partBytes) this.#execution.limits.onGathered?.(row.length, this.columns.length);
      this.#bytes += this.#bytesOf(row);
    }
    this.count += rows.length;
    return this.#spool.add(rows);
  }

  needs(rows: readonly RawRow[], need: Need): boolean {
    const { flavor } = this.#execution.shards.sources.first;
    return this.columns.some((column, at) => {
      const codec = column.kind === 'stored' && codecOf(column.column);
      return codec && rows.some(({ [at]: bytes }) => bytes && codec.needs(bytes, flavor).includes(need));
    });
  }

  /** There is at least one. With `whole` there is only one, if it fits in memory. */
  async *parts(whole: boolean): AsyncGenerator<RawRow[]> {
    const { limits } = this.#execution;
    if (whole && this.#bytes > limits.maxHeldBytes && !this.areOnePart) refuseToHold(limits);
    let part: RawRow[] = [];
    let bytes = 0;
    for await (const rows of this.#spool.read()) {
      for (const row of rows) {
        if ((bytes += this.#bytesOf(row)) > partBytes && part.length > 0 && !whole) {
          yield part;
          [part, bytes] = [[], this.#bytesOf(row)];
        }
        part.push(cellsOf(row));
      }
    }
    yield part;
  }

  close(): void {
    this.#spool.close();
  }

  #bytesOf(row: Buffer): number {
    return copies * row.length + valueBytes * this.columns.length;
  }
}
