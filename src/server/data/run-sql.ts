import { SegmintError } from '../../errors.js';
import { quoteName, type Value } from '../../mysql/quote.js';
import { TooMuchToHold } from '../../router/execute/read/byte-budget.js';
import type { PageOptions, Router, WriteHeader } from '../../router/index.js';
import { ask, page as readPage } from '../../router/library/reading.js';
import type { Lent } from '../../router/library/session-pool.js';
import type { Bound, Constants } from '../../router/sql/bound.js';
import { constantOf } from '../../router/sql/constant-of.js';
import { type Claim, TooLargeForBudget } from '../memory/budget.js';
import { toJsonRows, toParam } from './json-values.js';
import { RowCounter, statementBytes, TOKEN_BYTES } from './statement-memory.js';

export interface SqlRequest {
  sql: string;
  params?: unknown[];
}

export type SqlAnswer = { rows: object[] } | { affectedRows: number; ids: string[] };

type Row = Record<string, unknown>;

const MAX_ROWS = 100_000;
const MAX_CELLS = 2_000_000;
/** Parsing a statement takes far more memory than its values do, so more cells than this go in several. */
const CELLS_PER_INSERT = 20_000;

/** The statement and its rows are counted in the node's budget. Outside a transaction there is no `lent`. */
export async function runSql(router: Router, request: SqlRequest, claim: Claim, lent?: Lent): Promise<SqlAnswer> {
  if (!lent) return router.sessions.borrow((borrowed) => runSql(router, request, claim, borrowed));
  const { sql, params = [] } = request;
  const planBytes = statementBytes(sql);
  claim.take(planBytes);
  const bound = router.runtime.binder.bind({ sql, values: params.map(toParam) });
  const [text, values] = limited(bound);
  const isRead = bound.statement.root.kind === 'query';
  const counter = new RowCounter(claim, isRead ? 'read' : 'write');
  const [result, fields] = await whileWanted(claim, lent, isRead, () =>
    ask<WriteHeader | unknown[][]>(lent, counter.decoding, (sink) => {
      sink.onGathered = counter.onGathered;
      return lent.session.run({ sql: bound.comment + text, values: values as Value[] }, sink);
    }),
  );
  claim.giveBack(planBytes);
  counter.giveBackGathered();
  if (!Array.isArray(result)) return { affectedRows: result.affectedRows, ids: result.insertIds ?? [] };
  if (isRead && result.length > MAX_ROWS) {
    throw new SegmintError('SEGMINT_TOO_LARGE', `The result has over ${MAX_ROWS} rows. Use "page"`);
  }
  return { rows: toJsonRows(result, fields) };
}

/** Stops the statement if its caller leaves. A result that is too large to hold is told how else it can be had. */
async function whileWanted<T>(claim: Claim, { session }: Lent, isRead: boolean, run: () => Promise<T>): Promise<T> {
  claim.onLeft = () => session.cancel();
  try {
    return await run();
  } catch (error) {
    if (!isRead || !(error instanceof TooMuchToHold || error instanceof TooLargeForBudget)) throw error;
    const message = `The result would not fit in the node's memory. Use "page", or the MySQL port, which streams`;
    throw new SegmintError('SEGMINT_TOO_LARGE', message);
  } finally {
    claim.onLeft = undefined;
  }
}

/** Runs statements as one transaction. Their results share one limit, since all are held until the last is done. */
export function runTransaction(router: Router, statements: SqlRequest[], claim: Claim): Promise<SqlAnswer[]> {
  return router.transaction(async (tx) => {
    const results: SqlAnswer[] = [];
    let rows = 0;
    for (const statement of statements) {
      const result = await runSql(router, statement, claim, tx.lent);
      rows += 'rows' in result ? result.rows.length : 0;
      if (rows > MAX_ROWS) throw new SegmintError('SEGMINT_TOO_LARGE', `The results have over ${MAX_ROWS} rows in all`);
      results.push(result);
    }
    return results;
  });
}

export async function runPage(
  router: Router,
  { sql, params = [] }: SqlRequest,
  page: PageOptions,
  claim: Claim,
): Promise<{ rows: object[]; cursor: string | null }> {
  claim.take(statementBytes(sql));
  const { decoding, onGathered } = new RowCounter(claim, 'read');
  const request = { sql, values: params.map(toParam) };
  const { rows, fields, cursor } = await router.sessions.borrow((lent) =>
    readPage<unknown[]>(lent, [request, decoding], page, onGathered),
  );
  return { rows: toJsonRows(rows, fields), cursor };
}

/** Makes a careless SELECT stop just past the limit, rather than fill the node's memory. */
function limited({ statement: { sql, root }, values }: Bound): [string, Constants] {
  if (root.kind !== 'query') return [sql, values];
  let query = root;
  while (!query.limit && query.body.kind === 'query') query = query.body;
  const { limit, lock, end } = query;
  const count = limit?.count;
  const put = (from: number, to: number, text: string): [string, Constants] => [
    sql.slice(0, from) + text + sql.slice(to),
    values,
  ];
  if (!limit) return put(lock?.start ?? end, lock?.start ?? end, ` LIMIT ${MAX_ROWS + 1} `);
  if (!count) return put(limit.end, limit.end, ` FETCH FIRST ${MAX_ROWS + 1} ROWS ONLY`);
  if (!(Number(constantOf(count, values)) > MAX_ROWS)) return [sql, values];
  return count.kind === 'param'
    ? [sql, values.with(count.index, MAX_ROWS + 1)]
    : put(count.start, count.end, String(MAX_ROWS + 1));
}

/** Inserts rows, all or none. A column that a row leaves out takes its default. */
export async function insertRows(router: Router, table: string, rows: Row[], claim: Claim): Promise<string[]> {
  const names = new Set<string>();
  for (const row of rows) for (const name in row) names.add(name);
  const columns = [...names];
  if (columns.length * rows.length > MAX_CELLS) {
    throw new SegmintError('SEGMINT_TOO_LARGE', `Rows times columns may be at most ${MAX_CELLS}`);
  }
  // A cell is a placeholder and a comma, and a row's parentheses count as one more.
  const rowsPerInsert = Math.ceil(CELLS_PER_INSERT / (columns.length + 1));
  claim.take(Math.min(rows.length, rowsPerInsert) * (columns.length + 1) * 2 * TOKEN_BYTES);
  if (rows.length <= rowsPerInsert) return router.sessions.borrow((lent) => insert(lent, table, columns, rows));
  return router.transaction(async (tx) => {
    const ids: string[][] = [];
    for (let from = 0; from < rows.length; from += rowsPerInsert)
      ids.push(await insert(tx.lent, table, columns, rows.slice(from, from + rowsPerInsert)));
    return ids.flat();
  });
}

async function insert(lent: Lent, table: string, columns: string[], rows: Row[]): Promise<string[]> {
  const values: Value[] = [];
  const tuples = rows.map((row) => {
    const cells = columns.map((column) =>
      Object.hasOwn(row, column) ? (values.push(toParam(row[column])), '?') : 'DEFAULT',
    );
    return `(${cells.join(',')})`;
  });
  const sql = `INSERT INTO ${quoteName(table)} (${columns.map(quoteName).join(',')}) VALUES ${tuples.join(',')}`;
  const [{ insertIds }] = await ask<WriteHeader>(lent, {}, (sink) => lent.session.run({ sql, values }, sink));
  return insertIds;
}
