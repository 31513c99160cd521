import { type Answer, asText, type RowOptions } from '../backend/link.js';
import type { Execution } from '../execute/execution.js';
import type { ReadOptions } from '../plan/select/read-plan.js';
import type { Limit, Query, QueryBody, Select } from '../sql/ast.js';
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
    const plan = await execution.plan(countSql(bound, edits, columns.length));
    const [[total]] = await execution.run<string[][]>(plan, asText);
    const found = Number(total?.[0]);
    const fitsPage = length > 0 ? found >= offset + length : count === 0 || found <= offset;
    if (!fitsPage && execution.shards.snapshot.isAbsent) throw new Overtaken();
    return [answer, found];
  };
  return root.lock ? both() : execution.shards.inOneSnapshot(both);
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
  const query = bound.text(root, limit ? [...edits, replacing(limit, '')] : edits);
  return `WITH \`#found\` (${columns.join()}) AS (${query}) SELECT COUNT(*) FROM \`#found\``;
}

function firstSelect(body: QueryBody): Select | undefined {
  if (body.kind === 'query') return firstSelect(body.body);
  if (body.kind === 'set-operation') return firstSelect(body.left);
  return body.kind === 'select' ? body : undefined;
}
