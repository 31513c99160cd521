import { refuse } from '../refuse.js';
import type { Column, Expr, Limit, Literal, Name, Ordering, Param, Variable } from './ast.js';
import { type Cursor, words } from './cursor.js';
import { hasStandIn } from '../../mysql/held-strings.js';

// The small parts that expressions, tables and queries all have.

const stringPrefix = /^(_\w+|N|DATE|TIME|TIMESTAMP)$/;
const queryStarts = words('SELECT WITH');
const afterOperand = words(') UNION INTERSECT EXCEPT ORDER LIMIT');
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

export function parseOrderBy(cursor: Cursor, keyword = 'ORDER'): Ordering[] {
  return cursor.take(keyword, 'BY') ? parseOrderings(cursor) : [];
}

export function parseOrderings(cursor: Cursor): Ordering[] {
  return cursor.list(() => {
    const expr = cursor.expression();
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

export function parseConstant(cursor: Cursor): Expr | undefined {
  const { kind, key, value, start } = cursor.peek();
  const literal = (known?: bigint | string | boolean | null | Buffer): Expr => {
    cursor.next();
    return { kind: 'literal', value: known, start, end: cursor.end };
  };
  if (key === '?') {
    cursor.next();
    return cursor.params.at(-1);
  }
  if (kind === 'number') return literal(/^\d{1,65}$/.test(value) ? BigInt(value) : undefined);
  if (kind === 'bits') return literal(/^x/i.test(value) ? Buffer.from(value.slice(2, -1), 'hex') : undefined);
  if (kind === 'string') {
    let text = '';
    while (cursor.peek(1).kind === 'string') text += cursor.next().value;
    text += cursor.peek().value;
    return literal(hasStandIn(text) ? undefined : text);
  }
  if (key === 'NULL') return literal(null);
  if (key === 'TRUE' || key === 'FALSE') return literal(key === 'TRUE');
  const following = cursor.peek(1);
  // With a space, `n 'text'` is a column and its alias.
  const isPrefix = stringPrefix.test(key) && (key !== 'N' || following.start === start + 1);
  if (isPrefix && (following.kind === 'string' || following.kind === 'bits' || following.key === '?')) {
    cursor.next();
    while (/^[_N]/.test(key) && cursor.peek().kind === 'string' && cursor.peek(1).kind === 'string') cursor.next();
    return literal();
  }
  return undefined;
}

export function parseColumn(cursor: Cursor): Column {
  const { start } = cursor;
  const part = (): Name => (cursor.at('*') ? cursor.nextAsName() : cursor.name());
  let [name, table, schema]: [Name, Name?, Name?] = [part()];
  while (!schema && name.value !== '*' && cursor.take('.')) [name, table, schema] = [part(), name, table];
  return { kind: 'column', name: name.value, table, schema, start, end: cursor.end };
}

export function parseUserVariable(cursor: Cursor): Variable {
  const { kind, value, start, end } = cursor.peek();
  if (kind !== 'variable' || value.startsWith('@@')) cursor.fail();
  cursor.next();
  const isQuoted = value === '@' && cursor.start === end && /^(string|quoted)$/.test(cursor.peek().kind);
  const name = (isQuoted ? `@${cursor.next().value}` : value).toLowerCase();
  if (name === '@') cursor.fail();
  if (/^@(segmint_|@)/.test(name)) refuse(`the variable ${name}, whose name is kept for Segmint`);
  return { kind, name, ...cursor.from(start) };
}
