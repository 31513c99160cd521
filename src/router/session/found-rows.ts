import { cellsOf, textRow, toBinaryRow, toTextRow } from '../../mysql/protocol/rows.js';
import { type Answer, asText, type RowOptions } from '../backend/link.js';
import type { Execution } from '../execute/execution.js';
import { endOfName } from '../plan/item-name.js';
import type { ReadOptions } from '../plan/select/read-plan.js';
import type { Limit, Query, QueryBody, Select, Span } from '../sql/ast.js';
import type { Bound } from '../sql/bound.js';
import { parse, type Statement } from '../sql/parse.js';
import { contains, hasUnknownCalls, isAggregate } from '../sql/portable.js';
import { type Edit, inserting, replacing, splice } from '../sql/splice.js';
import { firstSelect } from '../sql/walk.js';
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
    const { snapshot, sources } = execution.shards;
    const withCount = (columnCount: number): Promise<[Answer, number] | undefined> =>
      readWithCount(bound, [edits, columnCount], execution, planning, options);
    // A stored function may write, and so must not make the page twice.
    if (snapshot.isAbsent && root.limit && hasUnknownCalls(root)) {
      const noRows = bound.text(root, [...edits, replacing(root.limit, ' LIMIT 0 ')]);
      const [, { length }] = await execution.run(await execution.plan(noRows), asText);
      const counted = await withCount(length);
      if (counted) return counted;
    }
    const forgetWarnings = sources.borrower.markWarnings();
    const answer = await execution.run<unknown[]>(await execution.plan(plain, planning), options);
    const [{ length }, columns] = answer;
    const [offset, count] = [amountOf(bound, root.limit?.offset) ?? 0, amountOf(bound, root.limit?.count) ?? Infinity];
    if (length < count && (length > 0 || offset === 0)) return [answer, offset + length];
    if (snapshot.isAbsent && length > 0) {
      forgetWarnings();
      return (await withCount(columns.length)) ?? Promise.reject(new Overtaken());
    }
    const { sql, definitions } = countOf(bound, edits, columns.length);
    const counting = `${bound.text({ start: root.start, end: root.with?.end ?? root.start }, definitions)} ${sql}`;
    const [[total]] = await execution.run<string[][]>(await execution.plan(counting), asText);
    const found = Number(total?.[0]);
    if (snapshot.isAbsent && count > 0 && found > offset) throw new Overtaken();
    return [answer, found];
  };
  return root.lock ? both() : execution.shards.inOneSnapshot(both);
}

/**
 * With no snapshot, only one statement gives the rows and the count of one moment. So the count comes as a last column.
 * Undefined if there is no row to carry it.
 */
async function readWithCount(
  bound: Bound<Query>,
  [edits, columnCount]: [readonly Edit[], number],
  execution: Execution,
  planning: ReadOptions,
  options: RowOptions,
): Promise<[Answer, number] | undefined> {
  const { statement } = bound;
  const { root } = statement;
  const { sql, definitions } = countOf(bound, edits, columnCount);
  const added = lastItems(root).map((item) => inserting(endOfName(statement, item), `, (${sql}) AS \`#found\` `));
  const plan = await execution.plan(withEdits(bound, [...definitions, ...edits, ...added]), planning);
  const [rows, fields] = await execution.run<Buffer[]>(plan, options);
  const columns = fields.slice(0, -1);
  const isBinary = options.format === 'binary packets';
  const cells = rows.map((row) => cellsOf(isBinary ? toTextRow(row, fields) : row));
  if (!cells[0]) return undefined;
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

/** A SELECT of the count. It needs the statement's WITH, to which `definitions` add. */
function countOf(
  bound: Bound<Query>,
  edits: readonly Edit[],
  columnCount: number,
): { sql: string; definitions: Edit[] } {
  const { root } = bound.statement;
  const start = root.with?.end ?? root.start;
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
    body.windows.length === 0 &&
    body.groupBy.length === 0
  ) {
    const items = replacing({ start: first.start, end: last.end }, ' COUNT(*) ');
    const text = bound.text({ start, end: body.end }, [...edits, items]);
    return { sql: `${text} ${lock ? bound.text(lock) : ''}`, definitions: [] };
  }
  const columns = Array.from({ length: columnCount }, (_, at) => `c${at}`);
  // MariaDB looks for a union's sort columns under their new names, and a count needs no order.
  const unsorted = body.kind === 'select' ? [] : orderBy.map(({ expr }) => replacing(expr, ' 1 '));
  const query = bound.text({ start, end: root.end }, [...edits, ...unsorted, ...(limit ? [replacing(limit, '')] : [])]);
  const definition = `${root.with ? ',' : 'WITH'} \`#found\` (${columns.join()}) AS (${query}) `;
  return { sql: 'SELECT COUNT(*) FROM `#found`', definitions: [inserting(start, definition)] };
}
