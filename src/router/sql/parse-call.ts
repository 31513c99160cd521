import type { Expr, FunctionCall, Window } from './ast.js';
import { type Cursor, words } from './cursor.js';
import { parseColumn, parseLimit, parseOrderBy } from './parse-parts.js';

const keywordFirst = words('EXTRACT TIMESTAMPADD TIMESTAMPDIFF GET_FORMAT');
const trimSides = words('BOTH LEADING TRAILING');
const separators = words(', FROM FOR IN');
/** After these comes a type, a character set or an option, up to the closing parenthesis. */
const tails = words('AS USING RETURNING LEVEL NULL ABSENT AT DEFAULT ERROR');
const frameStarts = words('PARTITION ORDER ROWS RANGE GROUPS');

/** Parses what follows a function's name. */
export function parseCall(cursor: Cursor, start: number, name: string): FunctionCall {
  const inside: Arguments = cursor.at('(')
    ? cursor.parenthesized(() => parseArguments(cursor, name))
    : { args: [], distinct: false, orderBy: [] };
  if (name === 'MATCH') {
    if (inside.args.length === 0) inside.args.push(...cursor.list(() => parseColumn(cursor)));
    cursor.expect('AGAINST');
    cursor.parenthesized(() => {
      inside.args.push(cursor.operand());
      cursor.skipToClose();
    });
  }
  if (cursor.take('WITHIN', 'GROUP')) inside.orderBy = cursor.parenthesized(() => parseOrderBy(cursor));
  if (name === 'NTH_VALUE') cursor.take('FROM', 'FIRST');
  cursor.take('RESPECT', 'NULLS');
  const over = cursor.take('OVER') ? parseWindow(cursor) : undefined;
  return { kind: 'call', name, ...inside, over, ...cursor.from(start) };
}

type Arguments = { args: Expr[]; orderBy: FunctionCall['orderBy'] } & Pick<
  FunctionCall,
  'distinct' | 'separator' | 'limit'
>;

function parseArguments(cursor: Cursor, name: string): Arguments {
  const args: Expr[] = [];
  const distinct = cursor.take('DISTINCT');
  cursor.take('ALL');
  if (keywordFirst.has(name)) {
    cursor.next();
    cursor.takeAny(separators);
  }
  if (name === 'TRIM' && cursor.takeAny(trimSides)) cursor.take('FROM');
  if (!cursor.at(')')) {
    do args.push(cursor.at('*') ? parseColumn(cursor) : name === 'POSITION' ? cursor.operand() : cursor.expression());
    while (name !== 'CONVERT' && cursor.takeAny(separators));
  }
  const orderBy = parseOrderBy(cursor);
  const separator = cursor.take('SEPARATOR') ? cursor.expression() : undefined;
  const limit = parseLimit(cursor);
  if (name === 'CONVERT' || tails.has(cursor.peek().key)) cursor.skipToClose();
  return { args, distinct, orderBy, separator, limit };
}

/** A window's name, or its definition in parentheses. */
export function parseWindow(cursor: Cursor): Window {
  const { start } = cursor;
  if (cursor.atName()) return { kind: 'window', partitionBy: [], orderBy: [], start, end: cursor.name().end };
  const parts = cursor.parenthesized(() => {
    if (cursor.atName() && !frameStarts.has(cursor.peek().key)) cursor.name();
    const partitionBy = cursor.take('PARTITION', 'BY') ? cursor.list(() => cursor.expression()) : [];
    const orderBy = parseOrderBy(cursor);
    cursor.skipToClose();
    return { partitionBy, orderBy };
  });
  return { kind: 'window', ...parts, ...cursor.from(start) };
}
