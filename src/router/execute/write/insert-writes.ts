import { bundles } from '../../../bundles.js';
import { groupBy } from '../../../group-by.js';
import { quoteName } from '../../../mysql/quote.js';
import { type Node, nodeAt } from '../../catalog/table.js';
import type { Write } from '../../plan/command.js';
import type { InsertTarget } from '../../plan/write/insert-target.js';
import { fill } from '../../plan/write/template.js';
import type { InsertStep } from '../../plan/write/write-plan.js';
import { type Batch, byShard, type NewRow, sqlAt } from './new-row.js';

/** Characters of selected rows in one statement. */
const batchLength = 2 ** 20;

/** Some rows for one shard. Their SQL is made when it is needed, so that other shards' can be on their way first. */
export class InsertWrite implements Write {
  readonly source: string;
  readonly nodes: readonly [Node];
  readonly changes: Write['changes'];
  readonly rows: readonly NewRow[];
  readonly #step: InsertStep;
  readonly #batch: Batch;
  #sql: string | undefined;

  constructor(step: InsertStep, batch: Batch, shard: number, rows: readonly NewRow[]) {
    const { table } = step.target;
    this.nodes = [nodeAt(table, shard)];
    this.source = this.nodes[0].source;
    this.changes = [{ table, shard }];
    this.rows = rows;
    this.#step = step;
    this.#batch = batch;
  }

  get sql(): string {
    return (this.#sql ??= insertSql(this.#step, this.#batch, this.nodes[0], this.rows));
  }
}

/** The statements that insert `rows`. With `inOrder`, they keep the rows' order across shards too. */
export function insertWrites(step: InsertStep, batch: Batch, rows: readonly NewRow[], inOrder = false): InsertWrite[] {
  const { table } = step.target;
  const writes: InsertWrite[] = [];
  const mustCut = inOrder || rows[0]?.tail !== undefined;
  for (const [shard, group] of inOrder ? [[0, rows] as const] : byShard(rows)) {
    for (const run of mustCut ? runsOf(group) : [group]) {
      const places = table.kind === 'broadcast' ? table.nodes.keys() : [run[0]?.shard ?? shard];
      for (const place of places) writes.push(new InsertWrite(step, batch, place, run));
    }
  }
  return writes;
}

/** Cuts rows where the shard or the statement's tail changes, and where they grow too long. */
function runsOf(rows: readonly NewRow[]): NewRow[][] {
  let last: string | undefined;
  let count = 0;
  const runs = groupBy(rows, ({ shard, tail = [], from }) => {
    const name = [shard, ...tail].join();
    if (name !== last || from) count++;
    last = from ? undefined : name;
    return count;
  });
  const lengthOf = ({ cells = [] }: NewRow): number => cells.reduce((sum, cell) => sum + (cell?.sql.length ?? 0), 0);
  return [...runs.values()].flatMap((run) => bundles(run, lengthOf, batchLength));
}

function insertSql(
  { target, tail, rows: source }: InsertStep,
  batch: Batch,
  node: Node,
  rows: readonly NewRow[],
): string {
  const rowSql = (row: NewRow): string => {
    let sql = target.width > 0 ? cellSql(target, batch, row, 0) : '';
    for (let at = 1; at < target.width; at++) sql = sql + ',' + cellSql(target, batch, row, at);
    return sql;
  };
  const filling = { table: quoteName(node.table), values: rows[0]?.tail };
  // VALUES of one row is judged more harshly: NULL for a NOT NULL column is an error there in any mode.
  const isSelect = source.kind === 'selected' && rows.length === 1;
  const before = fill(target.head, filling) + (isSelect ? 'SELECT ' : 'VALUES (');
  const { ending } = batch;
  const note = ending?.note && rows.at(-1)?.written === ending.row.written ? fill(ending.note, filling) : '';
  const after = (isSelect ? ` FROM ${rows[0]?.from || 'DUAL'}` : ')') + target.aliasSql + fill(tail, filling) + note;
  // The ends go in before the rows are joined. Added afterwards, they would have the whole list copied again.
  return rows
    .map((row, at) => (at === 0 ? before : '') + rowSql(row) + (at === rows.length - 1 ? after : ''))
    .join('),(');
}

export function cellSql({ id }: InsertTarget, { bound }: Batch, row: NewRow, at: number): string {
  return row.generated && at === id?.at && row.id ? row.id : sqlAt(row, at, bound);
}
