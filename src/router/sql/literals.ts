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

/**
 * Matches a string or a plain number, or else what hides both: a quoted name or a comment. It is many
 * times quicker than the tokenizer, and need not be as exact, since `movableLiterals` lets the parser judge each shape.
 */
const piece =
  /('[^'\\]*(?:(?:\\[^]|'')[^'\\]*)*'|"[^"\\]*(?:(?:\\[^]|"")[^"\\]*)*")|(?<![\w$.@\u0080-\uffff])(\d+(?:\.\d+)?)(?![\w$.\u0080-\uffff])|`[^`]*`|\/\*[^]*?(?:\*\/|$)|(?:#|--\s)[^\n]*|['"`][^]*/g;

export function scanLiterals(sql: string): ScannedLiteral[] {
  const literals: ScannedLiteral[] = [];
  piece.lastIndex = 0;
  for (let match; (match = piece.exec(sql));) {
    const text = match[1] ?? match[2];
    if (text) literals.push({ start: match.index, end: piece.lastIndex, text, isString: match[1] !== undefined });
  }
  return literals;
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
  if (isString) return readQuoted(text, 0, text.charAt(0)).value;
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

function namingParts(root: Dml): object {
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
