import { mysqlError } from '../../mysql/errors.js';
import { refuse } from '../refuse.js';
import type { Span } from './ast.js';

export interface Token extends Span {
  readonly kind: 'word' | 'quoted' | 'string' | 'number' | 'bits' | 'variable' | 'symbol' | 'end';
  /** Names and strings are unquoted. */
  readonly value: string;
  /** A word in upper case or a symbol; otherwise empty, so that quoted text never reads as syntax. */
  readonly key: string;
}

const letter = String.raw`[\w$\u0080-\uffff]`;
const patterns = {
  // eslint-disable-next-line no-control-regex -- MySQL starts a comment at two dashes and any control character
  blank: /[ \t-\r]+|(?:#|--(?=[\x00-\x20\x7f]|$))[^\n\0]*|\/\*[^]*?\*\//y,
  opening: /\/\*!(?:(?:[34]\d|50)[0-6]\d\d)?(?!\d)/y,
  closing: /\*\//y,
  bits: new RegExp(String.raw`[xX]'[\da-fA-F]*'|[bB]'[01]*'|(?:0x[\da-fA-F]+|0b[01]+)(?!${letter})`, 'y'),
  number: new RegExp(String.raw`(?:\d+(?:\.\d*)?|\.\d+)[eE][+-]?\d+|\d+\.\d*|\.\d+|\d+(?!${letter})`, 'y'),
  word: new RegExp(`${letter}+`, 'y'),
  variable: new RegExp(`@@?(?:${letter}|\\.)*`, 'y'),
  symbol: /<=>|->>|->|<<|>>|<=|>=|<>|!=|&&|\|\||:=|\?\?|[^]/y,
};
const kinds = ['bits', 'number', 'word', 'variable', 'symbol'] as const;
const escapes: Record<string, string> = {
  0: '\0',
  b: '\b',
  n: '\n',
  r: '\r',
  t: '\t',
  Z: '\x1a',
  '%': '\\%',
  _: '\\_',
};

/** Splits a statement as MySQL does in its default SQL mode. Comments are dropped; the last token is `end`.
 * An executable comment that every server runs is read as SQL, and its opening and closing are added to `markers`.
 */
export function tokenize(sql: string, markers: Span[] = []): Token[] {
  const tokens: Token[] = [];
  const endOf = (pattern: RegExp, start: number): number => {
    pattern.lastIndex = start;
    return pattern.test(sql) ? pattern.lastIndex : 0;
  };
  const next = (start: number): Token => {
    const char = sql.charAt(start);
    if (char === "'" || char === '"' || char === '`') return readQuoted(sql, start, char);
    // In `t.1a` the dot separates two names, though `.1` could start a number.
    const previous = tokens.at(-1);
    const touching = previous?.end === start;
    const dotted = touching && (previous.key === '.' || (char === '.' && /^(word|quoted)$/.test(previous.kind)));
    for (const kind of kinds) {
      const end = dotted && (kind === 'number' || kind === 'bits') ? 0 : endOf(patterns[kind], start);
      if (!end) continue;
      const value = sql.slice(start, end);
      if (kind === 'word' && dotted) return { kind: 'quoted', value, key: '', start, end };
      return { kind, value, key: kind === 'word' ? upper(value) : kind === 'symbol' ? value : '', start, end };
    }
    throw new Error('unreachable: any character is a symbol');
  };

  for (let start = sql[0] === '\ufeff' ? 1 : 0; start < sql.length;) {
    const markerEnd = endOf(markers.length % 2 === 0 ? patterns.opening : patterns.closing, start);
    if (markerEnd) {
      markers.push({ start, end: (start = markerEnd) });
      continue;
    }
    const blankEnd = endOf(patterns.blank, start);
    if (sql.startsWith('/*', start)) {
      if (!blankEnd) throw mysqlError('ER_PARSE_ERROR', 'A comment is never closed');
      if (/^(!|M!)/.test(sql.slice(start + 2, start + 4))) refuse('executable comments that depend on the server');
    }
    const token = blankEnd ? undefined : next(start);
    if (token) tokens.push(token);
    start = token?.end ?? blankEnd;
  }
  if (markers.length % 2 === 1) throw mysqlError('ER_PARSE_ERROR', 'A comment is never closed');
  tokens.push({ kind: 'end', value: '', key: '', start: sql.length, end: sql.length });
  return tokens;
}

/** Only ASCII words can be keywords, though `ſ` has the capital `S`. */
function upper(word: string): string {
  return /^[\w$]+$/.test(word) ? word.toUpperCase() : word;
}

export function readQuoted(sql: string, start: number, quote: string): Token {
  let value = '';
  let from = start + 1;
  for (let at = from; at < sql.length; at++) {
    const char = sql[at];
    if (char === quote && sql[at + 1] !== quote) {
      return {
        kind: quote === '`' ? 'quoted' : 'string',
        value: value + sql.slice(from, at),
        key: '',
        start,
        end: at + 1,
      };
    }
    if (char === quote || (char === '\\' && quote !== '`')) {
      const escaped = sql[at + 1] ?? '';
      value += sql.slice(from, at) + (escapes[escaped] ?? escaped);
      from = ++at + 1;
    }
  }
  throw mysqlError('ER_PARSE_ERROR', `A ${quote} is never closed`);
}
