import { refuse } from '../refuse.js';
import type { Param } from './ast.js';
import { Cursor, type Grammar } from './cursor.js';
import { parseUserVariable } from './parse-parts.js';
import type { SessionCommand } from './parse-session.js';
import type { Token } from './tokenize.js';

/** Parses a SELECT whose INTO is the token at `at`. The clause may stand in three places, so it is read apart. */
export function parseInto(
  sql: string,
  tokens: readonly Token[],
  at: number,
  grammar: Grammar,
): { root: SessionCommand; params: Param[] } {
  const targets = new Cursor(sql, tokens.slice(at), grammar);
  const { start } = targets.next();
  if (targets.peek().kind !== 'variable') refuse('SELECT ... INTO anything but user variables');
  const names = targets.list(() => parseUserVariable(targets).name);
  const clause = targets.from(start);
  const cursor = new Cursor(
    sql,
    tokens.filter((token) => token.start < start || token.start >= clause.end),
    grammar,
  );
  const query = cursor.query();
  while (cursor.take(';'));
  if (cursor.peek().kind !== 'end') cursor.fail();
  return { root: { kind: 'control', action: 'into', query, clause, names }, params: cursor.params };
}
