import { refuse } from '../refuse.js';
import type { Expr, Operation, Subquery } from './ast.js';
import { type Cursor, words } from './cursor.js';
import { parseCall } from './parse-call.js';
import { atQuery, parseColumn, parseConstant, parseUserVariable } from './parse-parts.js';

/** MySQL's precedence, loosest first. */
const levels = [
  'OR ||',
  'XOR',
  'AND &&',
  '', // NOT
  '= <=> >= > <= < <> != IS',
  'IN BETWEEN LIKE REGEXP RLIKE SOUNDS MEMBER',
  '|',
  '&',
  '<< >>',
  '+ -',
  '* / % DIV MOD',
  '^',
  '', // signs
  'COLLATE -> ->>',
];
const levelOf = new Map(levels.flatMap((keys, level) => (keys ? keys.split(' ').map((key) => [key, level]) : [])));
const notLevel = 3;
const predicateLevel = 5;
const signLevel = 12;
/** Binds tighter than IN, for `POSITION(a IN b)`. */
export const operandLevel = predicateLevel + 1;

const synonyms: Record<string, string> = { '||': 'OR', '&&': 'AND', '!=': '<>', SOME: 'ANY', '!': 'NOT' };
const signs = words('- + ~ ! BINARY');
const quantifiers = words('ANY SOME ALL');
const truths = words('NULL TRUE FALSE UNKNOWN');
const bareFunctions = words(`CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP CURRENT_USER CURRENT_ROLE LOCALTIME
  LOCALTIMESTAMP UTC_DATE UTC_TIME UTC_TIMESTAMP`);
export const unit = /^(MICROSECOND|SECOND|MINUTE|HOUR|DAY|WEEK|MONTH|QUARTER|YEAR)(_[A-Z]+)?$/;

export function parseExpression(cursor: Cursor, minLevel = 0): Expr {
  return cursor.nested(() => {
    const { start } = cursor;
    let left = parsePrefixed(cursor);
    for (;;) {
      const negated = cursor.at('NOT') && levelOf.get(cursor.peek(1).key) === predicateLevel;
      const { key } = cursor.peek(negated ? 1 : 0);
      const level = levelOf.get(key);
      if (level === undefined || level < minLevel) return left;
      if (key === 'SOUNDS' || key === 'MEMBER') {
        if (!cursor.take(key, key === 'SOUNDS' ? 'LIKE' : 'OF') && !(cursor.at('MEMBER', '(') && cursor.next()))
          return left;
      } else cursor.expect(...(negated ? ['NOT', key] : [key]));

      let operator = (negated ? 'NOT ' : '') + (synonyms[key] ?? key);
      let operands = [left];
      if (key === 'IS') operator = `IS ${cursor.take('NOT') ? 'NOT ' : ''}${cursor.takeAny(truths) ?? cursor.fail()}`;
      else if (key === 'COLLATE') cursor.next();
      else operands = operands.concat(parseRightSide(cursor, key, level));
      while ((operator === 'AND' || operator === 'OR') && levelOf.get(cursor.peek().key) === level) {
        cursor.next();
        operands.push(parseExpression(cursor, level + 1));
      }
      left = operation(cursor, start, operator, operands);
    }
  });
}

function parseRightSide(cursor: Cursor, key: string, level: number): Expr[] {
  if (key === 'IN') {
    if (atQuery(cursor)) return [parseSubquery(cursor)];
    return cursor.parenthesized(() => cursor.list(() => parseExpression(cursor)));
  }
  const right = parseExpression(cursor, level + 1);
  if (key === 'BETWEEN') {
    cursor.expect('AND');
    return [right, parseExpression(cursor, level)];
  }
  return key === 'LIKE' && cursor.take('ESCAPE') ? [right, parseExpression(cursor, level + 1)] : [right];
}

function operation(cursor: Cursor, start: number, operator: string, operands: Expr[]): Operation {
  return { kind: 'operation', operator, operands, start, end: cursor.end };
}

function parsePrefixed(cursor: Cursor): Expr {
  const { start } = cursor;
  if (cursor.take('NOT')) return operation(cursor, start, 'NOT', [parseExpression(cursor, notLevel)]);
  const sign = cursor.takeAny(signs);
  if (sign) return operation(cursor, start, synonyms[sign] ?? sign, [parseExpression(cursor, signLevel)]);
  return parseConstant(cursor) ?? parsePrimary(cursor);
}

function parsePrimary(cursor: Cursor): Expr {
  const { kind, key, value, start } = cursor.peek();
  const opens = cursor.peek(1).key === '(';
  if (key === '(' || (key === 'ROW' && opens)) {
    if (atQuery(cursor)) return parseSubquery(cursor);
    cursor.take('ROW');
    const operands = cursor.parenthesized(() => cursor.list(() => parseExpression(cursor)));
    return operation(cursor, start, operands.length > 1 ? 'ROW' : '()', operands);
  }
  if (kind === 'variable') {
    if (value.startsWith('@@')) return { kind, name: value, start, end: cursor.next().end };
    const variable = parseUserVariable(cursor);
    return cursor.take(':=') ? operation(cursor, start, ':=', [variable, parseExpression(cursor)]) : variable;
  }
  if (opens && (key === 'EXISTS' || quantifiers.has(key))) {
    cursor.next();
    return operation(cursor, start, synonyms[key] ?? key, [parseSubquery(cursor)]);
  }
  if (cursor.take('{')) return parseOdbcEscape(cursor, start);
  if (cursor.take('CASE')) return parseCase(cursor, start);
  if (key === 'INTERVAL' && !opensList(cursor)) {
    cursor.next();
    const amount = parseExpression(cursor);
    if (unit.test(cursor.peek().key)) cursor.next();
    return operation(cursor, start, 'INTERVAL', [amount]);
  }
  if (kind === 'word' && key !== 'SELECT' && (opens || key === 'MATCH' || bareFunctions.has(key))) {
    return parseCall(cursor, start, cursor.next().key);
  }
  if (cursor.take('DEFAULT')) return operation(cursor, start, 'DEFAULT', []);
  if ((key === 'NEXT' || key === 'PREVIOUS') && cursor.peek(1).key === 'VALUE') refuse(`${key} VALUE FOR`);
  const column = parseColumn(cursor);
  if (!cursor.at('(')) return column;
  return parseCall(cursor, start, `${column.table?.value ?? ''}.${column.name}`.toUpperCase());
}

/** Tells the function `INTERVAL(a, b)` from `INTERVAL (a) DAY`. */
function opensList(cursor: Cursor): boolean {
  for (let ahead = 1, depth = 0; ; ahead++) {
    const { key, kind } = cursor.peek(ahead);
    depth += key === '(' ? 1 : key === ')' ? -1 : 0;
    if (depth <= 0 || kind === 'end') return false;
    if (depth === 1 && key === ',') return true;
  }
}

/** `{d '2020-01-02'}` or `{fn length(a)}`. */
function parseOdbcEscape(cursor: Cursor, start: number): Expr {
  cursor.name();
  const inside = parseExpression(cursor);
  cursor.expect('}');
  return operation(cursor, start, '{}', [inside]);
}

function parseCase(cursor: Cursor, start: number): Expr {
  const operands = cursor.at('WHEN') ? [] : [parseExpression(cursor)];
  while (cursor.take('WHEN') || cursor.take('THEN') || cursor.take('ELSE')) operands.push(parseExpression(cursor));
  cursor.expect('END');
  return operation(cursor, start, 'CASE', operands);
}

function parseSubquery(cursor: Cursor): Subquery {
  const { start } = cursor;
  return { kind: 'subquery', query: cursor.parenthesized(() => cursor.query()), ...cursor.from(start) };
}
