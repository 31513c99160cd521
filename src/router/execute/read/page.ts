import { cellsOf, lengthOfCells } from '../../../mysql/protocol/rows.js';
import type { Column } from '../../../mysql/protocol/column.js';
import { hasCode, invariant, SegmintError } from '../../../errors.js';
import { isMysqlError } from '../../../mysql/errors.js';
import { quoteValue } from '../../../mysql/quote.js';
import {
  hiddenPrefix,
  type PageList,
  type PageRead,
  type PageSlot,
  type ReadOptions,
} from '../../plan/select/read-plan.js';
import { filled } from '../../plan/slots.js';
import type { Query } from '../../sql/ast.js';
import { Bound } from '../../sql/bound.js';
import { parse, type Statement } from '../../sql/parse.js';
import type { Execution } from '../execution.js';
import { withShardsFound } from '../keys/run-lookup.js';
import type { Batch } from './batches.js';
import { heldRows } from './byte-budget.js';
import { afterSql, readCursor, type SortValue, sortValueOf, upToSql, writeCursor } from './cursor.js';
import { trueFields } from './true-fields.js';

export interface PageOptions {
  /** From 1 to 10,000. */
  size: number;
  /** From the page before. Leave it out for the first. */
  cursor?: string | null | undefined;
}

export interface Page<Row, Field = Column> {
  rows: Row[];
  fields: readonly Field[];
  /** Null after the last page. */
  cursor: string | null;
}

const maxSize = 10_000;
/** Text, a date or a DOUBLE in a cursor's condition. Such a literal can't become a placeholder, so each page's SQL is new. */
const typedLiteral = /'|\de[-+]?\d/;

/** Runs the statement from after the cursor's row, in a total order. One row more than a page tells whether another follows. */
export async function readPage(
  bound: Bound<Query>,
  execution: Execution,
  reading: ReadOptions,
  wanted: PageOptions,
): Promise<Page<Buffer>> {
  const { size, cursor } = wanted ?? {};
  if (!Number.isInteger(size) || size < 1 || size > maxSize)
    throw new SegmintError('SEGMINT_INVALID_ARGUMENT', `A page's size must be a whole number from 1 to ${maxSize}`);
  const plan = await execution.plan(bound, { ...reading, use: 'page' }).catch(async (error) => {
    // A statement may be refused only because it has a mistake, which gets MySQL's own error.
    const { root } = bound.statement;
    if (hasCode(error, 'SEGMINT_UNSUPPORTED_SQL') && root.body.kind === 'select' && !root.lock && !root.limit)
      await execution.run(await execution.plan(`${bound.text(root)} LIMIT 0`));
    throw error;
  });
  if (plan.kind === 'lookup') {
    return withShardsFound(plan, execution.shards, (found) => {
      execution.foundShards = found;
      return readPage(bound, execution, reading, wanted);
    });
  }
  invariant(plan.kind === 'read' && plan.way.kind === 'page', 'a page has the plan of one');
  const { way } = plan;
  const after = cursor === undefined || cursor === null ? undefined : readCursor(bound, cursor, way.keys);
  const { rows, fields: sent, values } = await new PageReader(way, execution, size + 1).read(after);
  const fields = trueFields(plan.fields, sent);
  const last = rows.length > size ? values[size - 1] : undefined;
  return {
    rows: rows.slice(0, size).map((row) => row.subarray(0, lengthOfCells(row, fields.length))),
    fields,
    cursor: last ? writeCursor(bound, last) : null,
  };
}

/** Its rows start with the statement's own columns. */
interface Found extends Batch<Buffer> {
  /** For each row. */
  readonly values: SortValue[][];
}

/** Reads `count` rows from any place in a statement's order. */
class PageReader {
  readonly #plan: PageRead;
  readonly #execution: Execution;
  readonly #count: number;

  constructor(plan: PageRead, execution: Execution, count: number) {
    this.#plan = plan;
    this.#execution = execution;
    this.#count = count;
  }

  async read(after: readonly SortValue[] | undefined): Promise<Found> {
    const { indexHint, list } = this.#plan;
    const seek = after ? ` AND ${afterSql(after)}` : '';
    if (after && indexHint) {
      try {
        return await this.#run({ seek, hint: indexHint });
      } catch (error) {
        // Shards that the router did not create may each have their own name for the index.
        if (!isMysqlError(error, 'ER_KEY_DOES_NOT_EXITS')) throw error;
      }
    }
    const many = list && list.length > this.#count && !list.locks && !this.#execution.shards.transaction?.lacksSnapshot;
    return (
      (many && (await this.#execution.shards.inOneSnapshot(() => this.#readByHeads(list, seek)))) || this.#run({ seek })
    );
  }

  /**
   * Of many keys, only the `count` whose first rows come soonest can be on the page, and only up to the last of those
   * rows. Undefined if some of them went away in between.
   */
  async #readByHeads({ column, family }: PageList, seek: string): Promise<Found | undefined> {
    const heads = await this.#run({ seek, items: `${column} AS ${hiddenPrefix}head` }, 1);
    if (heads.rows.length === 0) return undefined;
    // They are written as a caller would write them, since planning must read them to find their shards.
    const listed = heads.rows
      .map((row) => cellsOf(row))
      .map(([bytes]) =>
        family === 'integer' ? String(bytes) : quoteValue(family === 'binary' ? (bytes as Buffer) : String(bytes)),
      );
    const last = heads.values[this.#count - 1];
    const list = `${column} IN (${listed.join(', ')})`;
    const found = await this.#run({ seek: last ? `${seek} AND ${upToSql(last)}` : seek, list });
    return found.rows.length >= heads.rows.length ? found : undefined;
  }

  async #run(given: Partial<Record<PageSlot['slot'], string>>, rowsPerKey?: number): Promise<Found> {
    const { sql, items, list, keys, options } = this.#plan;
    const texts = { items, list: list?.sql ?? '', count: String(this.#count), hint: '', seek: '', ...given };
    const written = filled(sql, ({ slot }) => texts[slot]);
    const byKey = list && (texts.seek !== '' || list.length > 1) ? { byKey: { maxRows: rowsPerKey } } : {};
    const recurs = !typedLiteral.test(texts.seek);
    const statement = recurs ? written : Bound.of(parse(written) as Statement<Query>);
    const plan = await this.#execution.plan(statement, { recurs, ...options, ...byKey });
    const [rows, all] = await this.#execution.run<Buffer[]>(plan, heldRows(this.#execution.limits, 'text packets'));
    const width = all.length - keys.length;
    const values = rows.map((row) => {
      const cells = cellsOf(row, lengthOfCells(row, width));
      return keys.map((key, at) => {
        const field = all[width + at];
        invariant(field, 'each key of a page has its column');
        return sortValueOf(key, cells[at] ?? null, field.facts);
      });
    });
    return { rows, fields: all.slice(0, width), values };
  }
}
