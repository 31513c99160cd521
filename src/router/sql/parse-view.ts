import type { Span } from './ast.js';
import { Cursor } from './cursor.js';
import { parseNames } from './parse-from.js';
import { grammar } from './parse.js';
import { type Head, headOf, statementEnd } from './stored-code.js';
import { nameAt, type QualifiedName } from './table-names.js';
import { type Token, tokenize } from './tokenize.js';

/** CREATE VIEW or ALTER VIEW. */
export interface ViewDefinition extends Head {
  readonly sql: string;
  readonly tokens: readonly Token[];
  readonly ifNotExists: boolean;
  readonly algorithm: string | undefined;
  readonly definer: (Span & { readonly user: string; readonly host: string }) | undefined;
  readonly target: QualifiedName;
  readonly columns: readonly string[] | undefined;
  readonly query: Span;
  readonly checkOption: 'LOCAL' | 'CASCADED' | undefined;
}

export function parseView(sql: string): ViewDefinition {
  const tokens = tokenize(sql);
  const head = headOf(tokens);
  const ifNotExists = tokens[head.next]?.key === 'IF';
  const target = nameAt(tokens, head.next + (ifNotExists ? 3 : 0));
  const cursor = new Cursor(sql, tokens.slice(target?.next ?? head.next), grammar);
  if (!target) return cursor.fail();
  const columns = cursor.at('(') ? parseNames(cursor) : undefined;
  cursor.expect('AS');
  const end = statementEnd(tokens);
  const hasCheckOption = tokens[end - 2]?.key === 'CHECK' && tokens[end - 1]?.key === 'OPTION';
  const last = hasCheckOption ? tokens.findLastIndex(({ key }, at) => key === 'WITH' && at < end) : end;
  const placeOf = (word: string): number => tokens.slice(0, head.next).findIndex(({ key }) => key === word);
  return {
    ...head,
    sql,
    tokens,
    ifNotExists,
    algorithm: placeOf('ALGORITHM') > 0 ? tokens[placeOf('ALGORITHM') + 2]?.key : undefined,
    definer: definerAt(tokens, placeOf('DEFINER')),
    target,
    columns,
    query: { start: cursor.start, end: tokens[last - 1]?.end ?? 0 },
    checkOption: hasCheckOption ? (tokens[end - 3]?.key === 'LOCAL' ? 'LOCAL' : 'CASCADED') : undefined,
  };
}

/** Undefined for CURRENT_USER. */
function definerAt(tokens: readonly Token[], at: number): ViewDefinition['definer'] {
  const [word, equals, user, sign, quotedHost] = at < 0 ? [] : tokens.slice(at, at + 5);
  if (!word || equals?.key !== '=' || !user || /^CURRENT_/.test(user.key)) return undefined;
  if (sign?.kind !== 'variable') return { start: word.start, end: user.end, user: user.value, host: '%' };
  const host = sign.value === '@' && quotedHost ? quotedHost : { ...sign, value: sign.value.slice(1) };
  return { start: word.start, end: host.end, user: user.value, host: host.value };
}
