import type { Value } from '../../mysql/quote.js';
import type { Dml, Span } from './ast.js';
import { parse } from './parse.js';
import { readQuoted } from './tokenize.js';
import { findAll } from './walk.js';

/** A number or a string, as it stands in SQL that has not been parsed. */
export interface ScannedLiteral extends Span {
  readonly text: string;
  readonly isString: boolean;
}

const [singleQuote, doubleQuote, backtick, backslash, dot, slash, hash, minus] = Array.from(`'"\`\\./#-`, (char) =>
  char.charCodeAt(0),
);
const comment = /\/\*[^]*?(?:\*\/|$)|(?:#|--\s)[^\n]*/y;
const inWords = Array.from({ length: 128 }, (_, code) => /[\w$.@]/.test(String.fromCharCode(code)));

/**
 * Finds the strings and plain numbers. It is many times quicker than the tokenizer, and need not be as exact, since
 * `movableLiterals` lets the parser judge each shape.
 */
export function scanLiterals(sql: string): ScannedLiteral[] {
  const literals: ScannedLiteral[] = [];
  for (let start = 0, end; start < sql.length; start = end) {
    const code = sql.charCodeAt(start);
    end = start + 1;
    if (code === singleQuote || code === doubleQuote || code === backtick) {
      end = endOfQuoted(sql, start);
      if (code !== backtick && end <= sql.length)
        literals.push({ start, end, text: sql.slice(start, end), isString: true });
    } else if (isInWord(code)) {
      while (end < sql.length && isInWord(sql.charCodeAt(end))) end++;
      if (isNumber(sql, start, end)) literals.push({ start, end, text: sql.slice(start, end), isString: false });
    } else if (code === slash || code === hash || code === minus) {
      comment.lastIndex = start;
      if (comment.test(sql)) end = comment.lastIndex;
    }
  }
  return literals;
}

/** Past the end of the text if it is never closed. */
function endOfQuoted(sql: string, start: number): number {
  const quote = sql.charCodeAt(start);
  for (let at = start + 1; at < sql.length; at++) {
    const code = sql.charCodeAt(at);
    if (code === quote && sql.charCodeAt(at + 1) !== quote) return at + 1;
    if (code === quote || (code === backslash && quote !== backtick)) at++;
  }
  return sql.length + 1;
}

function isInWord(code: number): boolean {
  return code > 127 || inWords[code] === true;
}

/** Digits, with at most one point among them. */
function isNumber(sql: string, start: number, end: number): boolean {
  let points = 0;
  for (let at = start; at < end; at++) {
    const code = sql.charCodeAt(at);
    if (code === dot ? points++ > 0 || at === start || at === end - 1 : code < 48 || code > 57) return false;
  }
  return true;
}

export function withLiteralsReplaced(
  sql: string,
  literals: readonly ScannedLiteral[],
  replacement: (literal: ScannedLiteral) => string,
): string {
  let text = '';
  let at = 0;
  for (const literal of literals) {
    text += sql.slice(at, literal.start) + replacement(literal);
    at = literal.end;
  }
  return text + sql.slice(at);
}

export function valueOfLiteral({ text, isString }: ScannedLiteral): Value | undefined {
  if (isString) {
    const isPlain = !text.includes('\\') && text.indexOf(text.charAt(0), 1) === text.length - 1;
    return isPlain ? text.slice(1, -1) : readQuoted(text, 0, text.charAt(0)).value;
  }
  if (text.includes('.') || text.length > 65) return undefined;
  return text.length < 16 ? Number(text) : BigInt(text);
}

/**
 * Which literals mean what a placeholder would: those in conditions, new values and LIMIT. Elsewhere one may name a
 * column of the result, be a position in ORDER BY, or be a part of a type.
 */
export function movableLiterals(sql: string, literals: readonly ScannedLiteral[]): boolean[] {
  const statement = parse(sql);
  const { root } = statement;
  // Executable comments have been taken out of a statement whose text differs, which moves every offset.
  if (statement.sql !== sql || statement.params.length > 0 || root.kind === 'admin' || root.kind === 'control')
    return [];
  const fixed = new Set(findAll(namingParts(root), 'literal'));
  const ends = new Map(findAll(root, 'literal').flatMap((each) => (fixed.has(each) ? [] : [[each.start, each.end]])));
  const movable = literals.map(({ start, end }) => ends.get(start) === end);
  const moved = literals.filter((_, at) => movable[at]);
  try {
    return parse(withLiteralsReplaced(sql, moved, () => '?')).params.length === moved.length ? movable : [];
  } catch {
    // The grammar wants a literal at one of those places.
    return [];
  }
}

/** The parts in which a literal may mean more than its value. */
export function namingParts(root: Dml): object {
  const selects = findAll(root, 'select').map(({ items, groupBy, having, windows }) => [
    items,
    groupBy,
    having,
    windows,
  ]);
  const orders = findAll(root, 'query').map(({ orderBy }) => orderBy);
  const own = root.kind === 'query' ? [] : [root.returning, root.kind === 'insert' ? [] : root.orderBy];
  return [selects, orders, own, findAll(root, 'values'), findAll(root, 'table-function')];
}
