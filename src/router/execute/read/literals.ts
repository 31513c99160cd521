import type { Flavor } from '../../../mysql/flavor.js';
import { invariant } from '../../../errors.js';
import { jsonRows, literalTable } from '../../../mysql/values/literal-table.js';
import type { Sources } from '../../backend/sources.js';
import type { Input } from '../../plan/select/read-plan.js';
import { thresholds } from '../../plan/select/thresholds.js';
import type { Batch } from './batches.js';
import { type CopiedColumn, copiedColumns } from './copied-columns.js';

/** The statement must be planned again, with nothing sent. */
export class CannotSend extends Error {}

interface Chunk {
  readonly sql: string;
  readonly count: number;
  readonly firstNumber: number;
  /** Undefined if any shard may need its rows. */
  readonly shard: number | undefined;
}

/** Holds the inputs of one statement that are sent in the text of the shards' SELECTs. */
export class Literals {
  readonly #sources: Sources;
  readonly #inputs = new Map<Input, { columns: CopiedColumn[]; chunks: Chunk[] }>();
  #bytes = 0;
  #hasFailed = false;

  constructor(sources: Sources) {
    this.#sources = sources;
  }

  /** Rows that can't be sent are dropped, since an error in the middle of a result would cost the transaction. */
  add(input: Input, { rows, fields }: Batch<Buffer>, firstNumber: number, shard?: number): void {
    const held = this.#inputs.get(input) ?? { columns: copiedColumns(input, fields), chunks: [] };
    this.#inputs.set(input, held);
    if (this.#hasFailed || rows.length === 0) return;
    const sql = jsonRows(
      rows,
      held.columns.map(({ valueType }) => valueType),
    );
    this.#bytes += Buffer.byteLength(sql ?? '');
    if (sql === undefined || this.#bytes > this.#maxBytes) this.#hasFailed = true;
    else held.chunks.push({ sql, count: rows.length, firstNumber, shard });
  }

  /** Throws if any rows were dropped. */
  check(): void {
    if (this.#hasFailed) throw new CannotSend();
  }

  /** The derived table of the rows that one shard may need, in an order that does not depend on which source was quicker. */
  tableOf(input: Input, shard: number, flavor: Flavor): string {
    const held = this.#inputs.get(input);
    invariant(held, 'an input is read before those that join it');
    const chunks = held.chunks.filter((chunk) => (chunk.shard ?? shard) === shard);
    return literalTable(
      flavor,
      held.columns.map(({ name, declared }) => ({ name, type: declared })),
      chunks.sort((a, b) => a.firstNumber - b.firstNumber).map(({ sql }) => sql),
      chunks.reduce((sum, { count }) => sum + count, 0),
    );
  }

  /** A server closes the connection that sends it too long a statement. */
  get #maxBytes(): number {
    const packets = this.#sources.all.map(({ facts }) => facts?.maxPacketBytes ?? Infinity);
    return Math.min(thresholds.maxLiteralBytes, Math.min(...packets) / 2);
  }
}
