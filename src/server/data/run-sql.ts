import { SegmintError } from '../../errors.js';
import type { Queryable, Router, WriteHeader } from '../../router/index.js';
import type { Bound, Constants } from '../../router/sql/bound.js';
import { constantOf } from '../../router/sql/constant-of.js';
import { toJsonRows, toParam } from './json-values.js';

export interface SqlRequest {
  sql: string;
  params?: unknown[];
}

export type SqlAnswer = { rows: object[] } | { affectedRows: number; ids: string[] };

const MAX_ROWS = 100_000;
const MAX_CELLS = 2_000_000;

export async function runSql(router: Router, db: Queryable, { sql, params = [] }: SqlRequest): Promise<SqlAnswer> {
  const bound = router.runtime.binder.bind(sql, params.map(toParam), 'query');
  const [text, values] = limited(bound);
  const [result, fields] = await db.query<WriteHeader | unknown[][]>({ sql: text, rowsAsArray: true }, values);
  if (!Array.isArray(result)) return { affectedRows: result.affectedRows, ids: result.insertIds ?? [] };
  if (bound.statement.root.kind === 'query' && result.length > MAX_ROWS) {
    throw new SegmintError('SEGMINT_TOO_LARGE', `The result has over ${MAX_ROWS} rows. Use "page"`);
  }
  return { rows: toJsonRows(result, fields) };
}

/** Runs statements as one transaction. Their results share one limit, since all are held until the last is done. */
export function runTransaction(router: Router, statements: SqlRequest[]): Promise<SqlAnswer[]> {
  return router.transaction(async (tx) => {
    const results: SqlAnswer[] = [];
    let rows = 0;
    for (const statement of statements) {
      const result = await runSql(router, tx, statement);
      rows += 'rows' in result ? result.rows.length : 0;
      if (rows > MAX_ROWS) throw new SegmintError('SEGMINT_TOO_LARGE', `The results have over ${MAX_ROWS} rows in all`);
      results.push(result);
    }
    return results;
  });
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

/** Inserts rows in one statement. A column that a row leaves out takes its default. */
export async function insertRows(router: Router, table: string, rows: Record<string, unknown>[]): Promise<string[]> {
  const columns = [...new Set(rows.flatMap(Object.keys))];
  if (columns.length * rows.length > MAX_CELLS) {
    throw new SegmintError('SEGMINT_TOO_LARGE', `Rows times columns may be at most ${MAX_CELLS}`);
  }
  const values: unknown[] = [];
  const tuples = rows.map((row) => {
    const cells = columns.map((column) =>
      Object.hasOwn(row, column) ? (values.push(toParam(row[column])), '?') : 'DEFAULT',
    );
    return `(${cells.join(',')})`;
  });
  const quote = (name: string): string => router.escapeId(name, true);
  const [{ insertIds }] = await router.query<WriteHeader>(
    `INSERT INTO ${quote(table)} (${columns.map(quote).join(',')}) VALUES ${tuples.join(',')}`,
    values,
  );
  return insertIds;
}
