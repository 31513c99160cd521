import { quoteName } from '../../mysql/quote.js';
import type { Statement } from '../sql/parse.js';
import { type Edit, splice } from '../sql/splice.js';
import { findAll } from '../sql/walk.js';

/** The statement's text with a connection's own value in place of LAST_INSERT_ID(), which no one shard knows. */
export function withLastInsertId(statement: Statement, id: string): string {
  const { root, sql } = statement;
  const calls = findAll(root, 'call').filter(({ name, args }) => name === 'LAST_INSERT_ID' && args.length === 0);
  const edits: Edit[] = calls.map(({ start, end }) => ({ start, end, text: `(${id} | 0)` }));
  for (const { alias, start, end } of findAll(root, 'select').flatMap(({ items }) => items)) {
    if (!alias && calls.some((call) => call.start >= start && call.end <= end)) {
      edits.push({ start: end, end, text: ` AS ${quoteName(sql.slice(start, end))}` });
    }
  }
  return splice(statement, { start: 0, end: sql.length }, edits);
}
