import type { Assignment, Change, Column, Insert, Query, Row, RowAlias, SelectItem, With } from './ast.js';
import { type Cursor, words } from './cursor.js';
import { parseExpression } from './parse-expression.js';
import { parseFrom, parseNames, parseTableName } from './parse-from.js';
import { atQuery, parseColumn, parseLimit, parseOrderBy } from './parse-parts.js';
import { parseItems, parseQuery, parseRows } from './parse-query.js';

const modifiers = words('LOW_PRIORITY HIGH_PRIORITY QUICK IGNORE');

export function parseInsert(cursor: Cursor): Insert {
  const { start, key } = cursor.next();
  const ignore = parseModifiers(cursor);
  cursor.take('INTO');
  const table = parseTableName(cursor);
  let columns: Column[] | undefined;
  if (!cursor.take('(', ')') && cursor.at('(') && !atQuery(cursor)) {
    columns = cursor.parenthesized(() => cursor.list(() => parseColumn(cursor)));
  }
  let rows: Row[] = [];
  let query: Query | undefined;
  if (cursor.take('VALUES') || cursor.take('VALUE')) rows = parseRows(cursor);
  else if (cursor.take('SET')) {
    const assignments = parseAssignments(cursor);
    columns = assignments.map(({ column }) => column);
    rows = [{ values: assignments.map(({ value }) => value), ...cursor.from(assignments[0].start) }];
  } else query = parseQuery(cursor);
  const rowAlias = !query && cursor.at('AS') ? parseRowAlias(cursor) : undefined;
  const rowsEnd = cursor.end;
  const onDuplicate = cursor.take('ON', 'DUPLICATE', 'KEY', 'UPDATE') ? parseAssignments(cursor) : [];
  const returning = parseReturning(cursor);
  const replace = key === 'REPLACE';
  return {
    kind: 'insert',
    replace,
    ignore,
    table,
    columns,
    rows,
    query,
    rowsEnd,
    rowAlias,
    onDuplicate,
    returning,
    ...cursor.from(start),
  };
}

function parseRowAlias(cursor: Cursor): RowAlias {
  const { start } = cursor.next();
  const name = cursor.name().value;
  return { name, columns: cursor.at('(') ? parseNames(cursor) : undefined, ...cursor.from(start) };
}

export function parseChange(cursor: Cursor, ctes: With | undefined): Change {
  const start = ctes?.start ?? cursor.start;
  const kind = cursor.next().key === 'UPDATE' ? 'update' : 'delete';
  const ignore = parseModifiers(cursor);
  const targets = kind === 'delete' ? parseDeleteTargets(cursor) : [];
  const fromStart = cursor.start;
  const from = parseFrom(cursor);
  const fromSpan = cursor.from(fromStart);
  if (kind === 'update') cursor.expect('SET');
  const assignments = kind === 'update' ? parseAssignments(cursor) : [];
  const where = cursor.take('WHERE') ? parseExpression(cursor) : undefined;
  const whereEnd = cursor.end;
  const orderBy = parseOrderBy(cursor);
  const limit = parseLimit(cursor);
  if (limit?.offset) cursor.fail();
  const returning = parseReturning(cursor);
  return {
    kind,
    with: ctes,
    ignore,
    targets,
    from,
    fromSpan,
    assignments,
    where,
    whereEnd,
    orderBy,
    limit,
    returning,
    ...cursor.from(start),
  };
}

/** Takes `FROM`, `a, b FROM` or `FROM a, b USING`. */
function parseDeleteTargets(cursor: Cursor): Column[] {
  const fromFirst = cursor.take('FROM');
  let ahead = 1;
  while (['.', ','].includes(cursor.peek(ahead).key)) ahead += 2;
  if (fromFirst && cursor.peek(ahead).key !== 'USING') return [];
  const targets = cursor.list((): Column => {
    const column = parseColumn(cursor);
    if (column.name === '*') return column;
    const { start } = cursor.peek(-1);
    return { ...column, name: '*', table: { value: column.name, start, end: column.end }, schema: column.table };
  });
  cursor.expect(fromFirst ? 'USING' : 'FROM');
  return targets;
}

function parseModifiers(cursor: Cursor): boolean {
  let ignore = false;
  for (let modifier; (modifier = cursor.takeAny(modifiers));) ignore ||= modifier === 'IGNORE';
  return ignore;
}

function parseAssignments(cursor: Cursor): [Assignment, ...Assignment[]] {
  return cursor.list(() => {
    const column = parseColumn(cursor);
    if (!cursor.take(':=')) cursor.expect('=');
    return { column, value: parseExpression(cursor), ...cursor.from(column.start) };
  });
}

function parseReturning(cursor: Cursor): SelectItem[] {
  return cursor.take('RETURNING') ? parseItems(cursor) : [];
}
