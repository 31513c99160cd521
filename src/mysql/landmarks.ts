import { mysqlError } from './errors.js';
import { executedFrom } from './executable-comments.js';
import type { Flavor } from './flavor.js';
import type { Dialect } from './sql-mode.js';

/** A `marker` opens or closes a comment that the server runs, and `skipped` is a whole one that it does not. */
export interface Landmark {
  readonly start: number;
  readonly end: number;
  readonly kind: 'string' | 'name' | 'marker' | 'skipped' | ';' | '||';
}

/** Finds the parts of SQL whose meaning depends on the server or the dialect, without the cost of making tokens. */
export function* landmarks(sql: string, flavor: Flavor, dialect: Dialect | undefined): Generator<Landmark> {
  // eslint-disable-next-line no-control-regex -- MySQL starts a comment at two dashes and any control character
  const next = /['"`;]|\|\||\/\*|\*(?=\/)|(?:#|--(?=[\x00-\x20\x7f]|$))[^\n\0]*/g;
  let executing = false;
  for (let match; (match = next.exec(sql));) {
    const { 0: text, index: start } = match;
    const upTo = (kind: Landmark['kind'], end: number): Landmark => ({ kind, start, end: (next.lastIndex = end) });
    if (text === ';' || text === '||') yield upTo(text, next.lastIndex);
    else if (text === '`' || (text === '"' && dialect?.ansiQuotes)) yield upTo('name', endOfQuoted(sql, start, false));
    else if (text === "'" || text === '"') yield upTo('string', endOfQuoted(sql, start, !dialect?.noBackslashEscapes));
    else if (text === '*' && executing) {
      executing = false;
      yield upTo('marker', start + 2);
    } else if (text === '/*') {
      const from = executedFrom(flavor, sql, start);
      executing ||= from !== undefined;
      if (from !== undefined) yield upTo('marker', from);
      else if (/^M?!/.test(sql.slice(start + 2, start + 4))) yield upTo('skipped', endOfComment(sql, start, true));
      else next.lastIndex = endOfComment(sql, start, false);
    }
  }
  if (executing) throw neverClosed('comment');
}

function endOfQuoted(sql: string, start: number, hasEscapes: boolean): number {
  const quote = sql.charAt(start);
  for (let at = start; (at = sql.indexOf(quote, at + 1)) > 0;) {
    let backslashes = 0;
    while (hasEscapes && sql[at - backslashes - 1] === '\\') backslashes++;
    if (backslashes % 2 === 1) continue;
    if (sql[at + 1] !== quote) return at + 1;
    at++;
  }
  throw neverClosed(quote);
}

/** A comment for another version may have ordinary ones inside. */
function endOfComment(sql: string, start: number, nests: boolean): number {
  const next = nests ? /\/\*[^]*?(?:\*\/|$)|\*\//g : /\*\//g;
  next.lastIndex = start + 2;
  for (let match; (match = next.exec(sql));) if (match[0] === '*/') return next.lastIndex;
  throw neverClosed('comment');
}

function neverClosed(what: string): Error {
  return mysqlError('ER_PARSE_ERROR', `A ${what} is never closed`);
}

/** Text of the same length and structure that reads alike on every server and in the usual dialect. */
export function masked(sql: string, found: readonly Landmark[]): string {
  let text = '';
  for (const { kind, start, end } of found) {
    const quote = kind === 'name' ? '`' : "'";
    text += sql.slice(text.length, start);
    if (kind === 'marker' || kind === 'skipped') text += ' '.repeat(end - start);
    else if (kind === 'name' || kind === 'string')
      text += quote + sql.slice(start + 1, end - 1).replace(/['`\\]/g, '_') + quote;
  }
  return text + sql.slice(text.length);
}
