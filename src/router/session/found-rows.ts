import { cellsOf, textRow, toBinaryRow, toTextRow } from '../../mysql/protocol/rows.js';
import { type Answer, asText, type RowOptions } from '../backend/link.js';
import type { Execution } from '../execute/execution.js';
import type { ReadOptions } from '../plan/select/read-plan.js';
import type { Limit, Query, QueryBody, Select, Span } from '../sql/ast.js';
import type { Bound } from '../sql/bound.js';
import { parse, type Statement } from '../sql/parse.js';
import { isAggregate, contains } from '../sql/portable.js';
import { type Edit, inserting, replacing, splice } from '../sql/splice.js';
import { Overtaken } from '../transaction/between-commits.js';

/** Where the statement says SQL_CALC_FOUND_ROWS. */
export function countingOption({ body }: Query): Select['countsAll'] {
  return firstSelect(body)?.countsAll;
}

/** Runs a SELECT that has that option, and counts the rows that it would give without its LIMIT. */
export async function readAndCount(
  bound: Bound<Query>,
  execution: Execution,
  planning: ReadOptions,
  options: RowOptions,
): Promise<[Answer, number]> {
  const { root } = bound.statement;
  const option = countingOption(root);
  const edits = option ? [replacing(option, '')] : [];
  const plain = withEdits(bound, edits);
  const both = async (): Promise<[Answer, number]> => {
    const answer = await execution.run<unknown[]>(await execution.plan(plain, planning), options);
    const [{ length }, columns] = answer;
    const [offset, count] = [amountOf(bound, root.limit?.offset) ?? 0, amountOf(bound, root.limit?.count) ?? Infinity];
    if (length < count && (length > 0 || offset === 0)) return [answer, offset + length];
    const counting = countSql(bound, edits, columns.length);
    const { isAbsent } = execution.shards.snapshot;
    if (isAbsent && length > 0) return readWithCount(bound, [edits, counting], execution, planning, options);
    const [[total]] = await execution.run<string[][]>(await execution.plan(counting), asText);
    const found = Number(total?.[0]);
    if (isAbsent && count > 0 && found > offset) throw new Overtaken();
    return [answer, found];
  };
  return root.lock ? both() : execution.shards.inOneSnapshot(both);
}

/** With no snapshot, only one statement gives the rows and the count of one moment. So the count comes as a last column. */
async function readWithCount(
  bound: Bound<Query>,
  [edits, counting]: [readonly Edit[], string],
  execution: Execution,
  planning: ReadOptions,
  options: RowOptions,
): Promise<[Answer, number]> {
  const added = lastItems(bound.statement.root).map(({ end }) => inserting(end, `, (${counting}) AS \`#found\` `));
  const plan = await execution.plan(withEdits(bound, [...edits, ...added]), planning);
  const [rows, fields] = await execution.run<Buffer[]>(plan, options);
  const columns = fields.slice(0, -1);
  const isBinary = options.format === 'binary packets';
  const cells = rows.map((row) => cellsOf(isBinary ? toTextRow(row, fields) : row));
  if (!cells[0]) throw new Overtaken();
  const page = cells.map((each) => textRow(each.slice(0, -1)));
  return [[isBinary ? page.map((row) => toBinaryRow(row, columns)) : page, columns], Number(String(cells[0].at(-1)))];
}

/** What gives the last column, on each side of a union. */
function lastItems(body: QueryBody): Span[] {
  if (body.kind === 'query') return lastItems(body.body);
  if (body.kind === 'set-operation') return [body.left, body.right].flatMap(lastItems);
  return body.kind === 'select' ? body.items.slice(-1) : body.rows.flatMap(({ values }) => values.slice(-1));
}

export function amountOf({ values }: Bound, amount: Limit['count']): number | undefined {
  return amount && Number(amount.kind === 'param' ? values[amount.index] : amount.value);
}

/** What `sql_select_limit` makes of a SELECT. */
export function withLimit(bound: Bound<Query>, limit: string): Bound<Query> {
  const edits = limiting(bound.statement.root, limit);
  return edits.length > 0 ? withEdits(bound, edits) : bound;
}

/** Gives a LIMIT to a query that has none. Without one, MariaDB ignores the ORDER BY of a derived table. */
export function limiting({ limit, body, lock, end }: Query, count: string): Edit[] {
  return limit || (body.kind === 'query' && body.limit) ? [] : [inserting(lock?.start ?? end, ` LIMIT ${count} `)];
}

function withEdits(bound: Bound<Query>, edits: readonly Edit[]): Bound<Query> {
  const { statement } = bound;
  return bound.with(parse(splice(statement, { start: 0, end: statement.sql.length }, edits)) as Statement<Query>);
}

function countSql(bound: Bound<Query>, edits: readonly Edit[], columnCount: number): string {
  const { root } = bound.statement;
  const { body, orderBy, limit, lock } = root;
  const [first, last] = body.kind === 'select' ? [body.items[0], body.items.at(-1)] : [];
  const groups = contains([first && body, orderBy], (node) => isAggregate(node));
  if (
    body.kind === 'select' &&
    first &&
    last &&
    !groups &&
    !body.distinct &&
    !body.having &&
    body.groupBy.length === 0
  ) {
    const items = replacing({ start: first.start, end: last.end }, ' COUNT(*) ');
    const text = bound.text({ start: root.start, end: body.end }, [...edits, items]);
    return `${text} ${lock ? bound.text(lock) : ''}`;
  }
  const columns = Array.from({ length: columnCount }, (_, at) => `c${at}`);
  // MariaDB looks for a union's sort columns under their new names, and a count needs no order.
  const unsorted = body.kind === 'select' ? [] : orderBy.map(({ expr }) => replacing(expr, ' 1 '));
  const query = bound.text(root, [...edits, ...unsorted, ...(limit ? [replacing(limit, '')] : [])]);
  return `WITH \`#found\` (${columns.join()}) AS (${query}) SELECT COUNT(*) FROM \`#found\``;
}

function firstSelect(body: QueryBody): Select | undefined {
  if (body.kind === 'query') return firstSelect(body.body);
  if (body.kind === 'set-operation') return firstSelect(body.left);
  return body.kind === 'select' ? body : undefined;
}
