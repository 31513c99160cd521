import type mysql from 'mysql2';
import { SegmintError } from '../../errors.js';
import type { Call } from '../execute/call.js';
import type { Prepared } from '../plan/prepared.js';
import { refuse } from '../refuse.js';
import type { Query } from '../sql/ast.js';
import { readCursor, writeCursor } from './page/cursor.js';
import { PageQuery } from './page/page-query.js';
import { rowShaper } from './run/row-shape.js';
import { Block } from './split/block.js';

export interface PageOptions {
  /** From 1 to 10,000. */
  size: number;
  /** From the page before. Leave it out for the first. */
  cursor?: string | null | undefined;
}

export interface Page<Row> {
  rows: Row[];
  fields: mysql.FieldPacket[];
  /** Null after the last page. */
  cursor: string | null;
}

const maxSize = 10_000;

/** Runs the statement from after the cursor's row, in a total order. One row more than a page tells whether another follows. */
export async function page(call: Call, prepared: Prepared<Query>, options: PageOptions): Promise<Page<unknown>> {
  const { size, cursor } = options ?? {};
  if (!Number.isInteger(size) || size < 1 || size > maxSize) {
    throw new SegmintError('SEGMINT_INVALID_ARGUMENT', `A page's size must be a whole number from 1 to ${maxSize}`);
  }
  const query = new PageQuery(call, await pagedBlock(call, prepared));
  const after = cursor === undefined || cursor === null ? undefined : readCursor(call, cursor, query.keys.length);
  const { rows, fields, values } = await query.read(size + 1, after);
  return {
    rows: rows.slice(0, size).map(rowShaper(call, fields)),
    fields,
    cursor: rows.length > size ? writeCursor(call, values[size - 1]!) : null,
  };
}

async function pagedBlock(call: Call, prepared: Prepared<Query>): Promise<Block> {
  const { root } = prepared.statement;
  if (root.limit) refuse('paging a statement with LIMIT; give the size instead');
  const block = Block.ofQuery(prepared.analysis, root);
  // A mistake gets MySQL's own error.
  if (root.body.kind === 'select' && !root.lock && !block?.sortTerms(root.orderBy))
    await call.run(`${call.text(root)} LIMIT 0`);
  if (!block) return refuse('paging a UNION, a derived table or a CTE, whose rows have no primary key');
  const { distinct, having } = block.select;
  if (block.grouped || block.windowed || distinct || having)
    refuse('paging with DISTINCT, GROUP BY, HAVING, an aggregate or a window');
  return block;
}
