import { SegmintError } from '../../errors.js';
import type { Value } from '../../mysql/quote.js';
import { columnOf } from '../../mysql/schema.js';
import { callerMaySetId } from '../catalog/check-table.js';
import { type KeyType, keyTypeOf } from '../catalog/key-type.js';
import type { Table } from '../catalog/table.js';
import type { Draw } from '../execute/row-ids.js';
import { refuse } from '../refuse.js';
import type { Constants } from '../sql/bound.js';
import { constantOf } from '../sql/constant-of.js';
import { isBlank } from './insert-syntax.js';
import type { NewRow } from './new-row.js';

/** The column of an INSERT that the router fills with IDs. */
export class IdColumn {
  /** Its place among the columns that are sent. */
  readonly at: number;
  readonly #table: Table;
  readonly #type: KeyType;
  readonly #zeroIsBlank: boolean;

  constructor(table: Table, at: number) {
    const column = columnOf(table.schema, table.id!.column)!;
    this.at = at;
    this.#table = table;
    this.#type = keyTypeOf(column)!;
    this.#zeroIsBlank = column.autoIncrement;
  }

  /** Gives an ID to each row that asks for one, and notes the IDs that were supplied. */
  async fill(rows: readonly NewRow[], values: Constants, draw: Draw): Promise<void> {
    const blank = rows.filter((row) => {
      const expr = row.written[this.at];
      if (isBlank(expr, values, this.#zeroIsBlank)) return true;
      row.id = this.read(constantOf(expr!, values));
      return false;
    });
    if (blank.length < rows.length && !callerMaySetId(this.#table)) {
      refuse(
        `supplying the generated ID ${this.#name}, which no shard could keep unique; leave it out, or list its index in acceptUnique`,
      );
    }
    if (blank.length === 0) return;
    const ids = await draw(blank.length);
    const last = ids.at(-1)!;
    if (!this.#type.fits(this.#type.family === 'integer' ? last : String(last)))
      throw new SegmintError('SEGMINT_EXHAUSTED', `The ID ${last} does not fit ${this.#name}`);
    blank.forEach((row, index) => {
      row.id = ids[index]!.toString();
      row.generated = true;
    });
  }

  /** An ID in the one form that its spellings share, or undefined when only MySQL can tell. */
  read(value: Value | undefined): string | undefined {
    return value === undefined
      ? undefined
      : this.#type.read(Buffer.isBuffer(value) ? value : String(value))?.toString();
  }

  get #name(): string {
    return `${this.#table.name}.${this.#table.id!.column}`;
  }
}
