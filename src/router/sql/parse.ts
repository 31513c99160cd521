import { mysqlError } from '../../mysql/errors.js';
import { refuse } from '../refuse.js';
import type { Dml, Param, Span } from './ast.js';
import { Cursor, type Grammar, words } from './cursor.js';
import { type Control, parseControl } from './parse-control.js';
import { operandLevel, parseExpression } from './parse-expression.js';
import { parseInto } from './parse-into.js';
import { parseQuery, parseWith } from './parse-query.js';
import { parseSessionCommand, type SessionCommand } from './parse-session.js';
import { parseChange, parseInsert } from './parse-write.js';
import { statementEnd } from './stored-code.js';
import { type Token, tokenize } from './tokenize.js';

/** DDL, SHOW and the like. MySQL judges their grammar; the router only finds the tables in their tokens. */
export interface Admin extends Span {
  readonly kind: 'admin';
  readonly tokens: readonly Token[];
}

export type StatementRoot = Dml | Control | SessionCommand | Admin;

export interface Statement<Root = StatementRoot> {
  readonly sql: string;
  readonly root: Root;
  /** Every `?`, in order. */
  readonly params: readonly Param[];
}

const adminVerbs = words(`CREATE ALTER DROP TRUNCATE RENAME SHOW DESCRIBE DESC EXPLAIN ANALYZE OPTIMIZE CHECK CHECKSUM
  REPAIR CALL`);
const queryStarts = words('SELECT VALUES (');
const dmlStarts = words('SELECT VALUES ( TABLE WITH INSERT REPLACE UPDATE DELETE');

export const grammar: Grammar = {
  query: parseQuery,
  expression: parseExpression,
  operand: (cursor) => parseExpression(cursor, operandLevel),
};

export function parse(sql: string): Statement {
  const markers: Span[] = [];
  const tokens = tokenize(sql, markers);
  if (markers.length > 0) return parse(withoutMarkers(sql, markers));
  if (tokens.length === 1 && sql.trim()) return { sql, root: { kind: 'control', action: 'nothing' }, params: [] };
  if (tokens.length === 1) throw mysqlError('ER_EMPTY_QUERY', 'Query was empty');
  const shorthands = dmlStarts.has(tokens[0]?.key ?? '') ? tokens.filter(({ key }) => key === 'TABLE') : [];
  // `TABLE t` is short for `SELECT * FROM t`.
  if (shorthands.length > 0) return parse(around(sql, shorthands).join('SELECT * FROM'));
  const into = /^(SELECT|WITH|\()$/.test(tokens[0]?.key ?? '') ? tokens.findIndex(({ key }) => key === 'INTO') : -1;
  if (into >= 0) return { sql, ...parseInto(sql, tokens, into, grammar) };
  const cursor = new Cursor(sql, tokens, grammar);
  const root =
    parseControl(cursor) ??
    parseSessionCommand(cursor) ??
    parseAdmin(cursor, tokens) ??
    parseDml(cursor.spending(tokens));
  if (!cursor.at(';') && cursor.peek().kind !== 'end') cursor.fail();
  while (cursor.take(';'));
  if (cursor.peek().kind !== 'end') refuse('several statements in one call');
  return { sql, root, params: cursor.params };
}

/** A space is left only where two tokens would touch, since a column may be named by this text. */
function withoutMarkers(sql: string, markers: readonly Span[]): string {
  return around(sql, markers).reduce(
    (text, part) => text + (/\s/.test(text.slice(-1) + part.slice(0, 1)) ? '' : ' ') + part,
  );
}

/** The pieces of text before, between and after the spans. */
function around(sql: string, spans: readonly Span[]): string[] {
  return [0, ...spans.map(({ end }) => end)].map((from, at) => sql.slice(from, spans[at]?.start));
}

function parseAdmin(cursor: Cursor, tokens: readonly Token[]): Admin | undefined {
  const { start } = cursor;
  if (!cursor.takeAny(adminVerbs)) return undefined;
  const last = tokens[statementEnd(tokens)];
  while (cursor.peek() !== last) cursor.next();
  return { kind: 'admin', tokens, ...cursor.from(start) };
}

function parseDml(cursor: Cursor): Dml {
  if (cursor.at('INSERT') || cursor.at('REPLACE')) return parseInsert(cursor);
  const ctes = parseWith(cursor);
  if (cursor.at('UPDATE') || cursor.at('DELETE')) return parseChange(cursor, ctes);
  return queryStarts.has(cursor.peek().key) ? parseQuery(cursor, ctes) : cursor.fail();
}
