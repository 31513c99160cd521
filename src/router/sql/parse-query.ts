import { refuse } from '../refuse.js';
import type { Limit, Literal, LockClause, Ordering, Param, Query, QueryBody, Row, SelectItem, With } from './ast.js';
import { type Cursor, words } from './cursor.js';
import { parseWindow } from './parse-call.js';
import { parseConstant, parseExpression } from './parse-expression.js';
import { parseAlias, parseFrom, parseNames, parseTableName } from './parse-from.js';

const queryStarts = words('SELECT WITH');
const afterOperand = words(') UNION INTERSECT EXCEPT ORDER LIMIT');
const selectOptions = words(`ALL DISTINCT DISTINCTROW HIGH_PRIORITY STRAIGHT_JOIN SQL_SMALL_RESULT SQL_BIG_RESULT
  SQL_BUFFER_RESULT SQL_CACHE SQL_NO_CACHE SQL_CALC_FOUND_ROWS`);
const rowWords = words('ROW ROWS');

/** Whether the parenthesis that comes next holds a query, unlike the outer one of `((SELECT 1) + 2)`. */
export function atQuery(cursor: Cursor): boolean {
  let opened = 0;
  while (cursor.peek(opened).key === '(') opened++;
  const { key } = cursor.peek(opened);
  const isValues = key === 'VALUES' && cursor.peek(opened + 1).key === 'ROW';
  if (opened === 0 || !(queryStarts.has(key) || isValues)) return false;
  for (let ahead = opened, depth = opened; opened > 1 && cursor.peek(ahead).kind !== 'end'; ahead++) {
    const { key } = cursor.peek(ahead);
    depth += key === '(' ? 1 : key === ')' ? -1 : 0;
    if (depth === opened) continue;
    if (depth < opened && !afterOperand.has(cursor.peek(ahead + 1).key)) return false;
    opened = Math.min(opened, depth);
  }
  return true;
}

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
  for (let option; (option = cursor.takeAny(selectOptions));) distinct ||= option.startsWith('DISTINCT');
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
  return { kind: 'select', distinct, items, from, where, groupBy, rollup, having, windows, ...cursor.from(start) };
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

export function parseOrderBy(cursor: Cursor, keyword = 'ORDER'): Ordering[] {
  return cursor.take(keyword, 'BY') ? parseOrderings(cursor) : [];
}

function parseOrderings(cursor: Cursor): Ordering[] {
  return cursor.list(() => {
    const expr = parseExpression(cursor);
    return { expr, descending: !cursor.take('ASC') && cursor.take('DESC'), ...cursor.from(expr.start) };
  });
}

export function parseLimit(cursor: Cursor): Limit | undefined {
  const { start } = cursor;
  const amount = (): Literal | Param => {
    const constant = parseConstant(cursor);
    if (constant?.kind === 'param') return Object.assign(constant, { inLimit: true });
    return constant?.kind === 'literal' ? constant : cursor.fail();
  };
  if (cursor.take('LIMIT')) {
    const first = amount();
    if (cursor.take(',')) return { offset: first, count: amount(), ...cursor.from(start) };
    return { count: first, offset: cursor.take('OFFSET') ? amount() : undefined, ...cursor.from(start) };
  }
  const offset = cursor.take('OFFSET') ? amount() : undefined;
  if (offset) cursor.takeAny(rowWords);
  if (!cursor.take('FETCH', 'FIRST') && !cursor.take('FETCH', 'NEXT')) {
    return offset && { count: undefined, offset, ...cursor.from(start) };
  }
  const one: Literal = { kind: 'literal', value: 1n, start: cursor.end, end: cursor.end };
  const count = rowWords.has(cursor.peek().key) ? one : amount();
  cursor.takeAny(rowWords);
  return { count, offset, withTies: !cursor.take('ONLY') && cursor.take('WITH', 'TIES'), ...cursor.from(start) };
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
