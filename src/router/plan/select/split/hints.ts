import { wholeStatementHint } from '../../../../mysql/statement-settings.js';
import type { Span } from '../../../sql/ast.js';
import type { Statement } from '../../../sql/parse.js';
import { findAll } from '../../../sql/walk.js';

/** What the hint comment of a SELECT holds, and where the keyword and that comment end. */
export function hintCommentOf({ sql }: Statement, { start, end }: Span): { text: string; end: number } {
  const [head = '', text = ''] = /^SELECT(?:\s*\/\*\+([^]*?)\*\/)?/i.exec(sql.slice(start, end)) ?? [];
  return { text, end: start + head.length };
}

/** The keyword of a shard's part of `select`, with its hints on tables and indexes. */
export function hintedSelect(statement: Statement, select: Span): string {
  const hints = hintCommentOf(statement, select).text.replace(wholeStatementHint, '').trim();
  return hints ? `SELECT /*+ ${hints} */` : 'SELECT';
}

/** The hints that hold for every step of a statement. A limit on its result's rows is not one of them. */
export function statementHints(statement: Statement): string[] {
  if (!statement.sql.includes('/*+')) return [];
  return findAll(statement.root, 'select')
    .flatMap((select) => hintCommentOf(statement, select).text.match(wholeStatementHint) ?? [])
    .filter((hint) => !/sql_select_limit/i.test(hint));
}
