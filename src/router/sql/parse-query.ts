import { refuse } from '../refuse.js';
import type { LockClause, Query, QueryBody, Row, SelectItem, With } from './ast.js';
import { type Cursor, words } from './cursor.js';
import { parseWindow } from './parse-call.js';
import { parseExpression } from './parse-expression.js';
import { parseAlias, parseFrom, parseNames, parseTableName } from './parse-from.js';
import { parseLimit, parseOrderBy, parseOrderings } from './parse-parts.js';

const selectOptions = words(`ALL DISTINCT DISTINCTROW HIGH_PRIORITY STRAIGHT_JOIN SQL_SMALL_RESULT SQL_BIG_RESULT
  SQL_BUFFER_RESULT SQL_CACHE SQL_NO_CACHE SQL_CALC_FOUND_ROWS`);

export function parseWith(cursor: Cursor): With | undefined {
  const { start } = cursor;
  if (!cursor.take('WITH')) return undefined;
  const recursive = cursor.take('RECURSIVE');
  const ctes = cursor.list(() => {
    const name = cursor.name();
    const columns = cursor.at('(') ? parseNames(cursor) : undefined;
    cursor.expect('AS');
    const query = cursor.parenthesized(() => parseQuery(cursor));
    if (cursor.take('CYCLE')) {
      cursor.list(() => cursor.name());
      cursor.expect('RESTRICT');
    }
    return { name, columns, query, ...cursor.from(name.start) };
  });
  return { recursive, ctes, ...cursor.from(start) };
}

export function parseQuery(cursor: Cursor, ctes = parseWith(cursor)): Query {
  const start = ctes?.start ?? cursor.start;
  const body = parseSetOperations(cursor, ['UNION', 'EXCEPT'], () =>
    parseSetOperations(cursor, ['INTERSECT'], () => parseOperand(cursor)),
  );
  const orderBy = parseOrderBy(cursor);
  const limit = parseLimit(cursor);
  const lock = parseLock(cursor);
  if (cursor.at('INTO')) refuse('SELECT ... INTO');
  return { kind: 'query', with: ctes, body, orderBy, limit, lock, ...cursor.from(start) };
}

function parseSetOperations(
  cursor: Cursor,
  operators: ('UNION' | 'INTERSECT' | 'EXCEPT')[],
  operand: () => QueryBody,
): QueryBody {
  const { start } = cursor;
  for (let left = operand(); ;) {
    const operator = operators.find((key) => cursor.take(key));
    if (!operator) return left;
    const all = !cursor.take('DISTINCT') && cursor.take('ALL');
    left = { kind: 'set-operation', operator, all, left, right: operand(), ...cursor.from(start) };
  }
}

function parseOperand(cursor: Cursor): QueryBody {
  const { start } = cursor;
  if (cursor.at('(')) return cursor.parenthesized(() => parseQuery(cursor));
  if (cursor.take('VALUES')) return { kind: 'values', rows: parseRows(cursor), ...cursor.from(start) };
  cursor.expect('SELECT');
  let distinct = false;
  let countsAll;
  for (let option; (option = cursor.takeAny(selectOptions));) {
    distinct ||= option.startsWith('DISTINCT');
    if (option === 'SQL_CALC_FOUND_ROWS') countsAll = cursor.from(cursor.end - option.length);
  }
  const items = parseItems(cursor);
  if (cursor.at('INTO')) refuse('SELECT ... INTO');
  const from = cursor.take('FROM') && !cursor.take('DUAL') ? parseFrom(cursor) : undefined;
  const where = cursor.take('WHERE') ? parseExpression(cursor) : undefined;
  const listsRollup = cursor.at('GROUP', 'BY', 'ROLLUP', '(') && cursor.take('GROUP', 'BY', 'ROLLUP');
  const groupBy = listsRollup ? cursor.parenthesized(() => parseOrderings(cursor)) : parseOrderBy(cursor, 'GROUP');
  const rollup = listsRollup || cursor.take('WITH', 'ROLLUP');
  const having = cursor.take('HAVING') ? parseExpression(cursor) : undefined;
  const windows = !cursor.take('WINDOW')
    ? []
    : cursor.list(() => {
        cursor.name();
        cursor.expect('AS');
        return parseWindow(cursor);
      });
  const clauses = { from, where, groupBy, rollup, having, windows };
  return { kind: 'select', distinct, countsAll, items, ...clauses, ...cursor.from(start) };
}

export function parseItems(cursor: Cursor): SelectItem[] {
  return cursor.list(() => {
    const expr = parseExpression(cursor);
    return { expr, alias: parseAlias(cursor), ...cursor.from(expr.start) };
  });
}

export function parseRows(cursor: Cursor): Row[] {
  return cursor.list(() => {
    const { start } = cursor;
    cursor.take('ROW');
    const values = cursor.parenthesized(() => (cursor.at(')') ? [] : cursor.list(() => parseExpression(cursor))));
    return { values, start, end: cursor.end };
  });
}

function parseLock(cursor: Cursor): Query['lock'] {
  const { start } = cursor;
  const takeOne = (...phrases: string[]): string | undefined => phrases.find((each) => cursor.take(...each.split(' ')));
  const clauses: LockClause[] = [];
  for (let strength; (strength = takeOne('FOR UPDATE', 'FOR SHARE', 'LOCK IN SHARE MODE'));) {
    const tables = cursor.take('OF') ? cursor.list(() => parseTableName(cursor).name.value) : undefined;
    const waits = cursor.peek(1).kind === 'number' && cursor.take('WAIT');
    const wait = waits ? `WAIT ${cursor.next().value}` : (takeOne('NOWAIT', 'SKIP LOCKED') ?? '');
    clauses.push({ strength, tables, wait });
  }
  return clauses.length > 0 ? { clauses, ...cursor.from(start) } : undefined;
}
