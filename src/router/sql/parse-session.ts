import { refuse } from '../refuse.js';
import type { Expr, Query, Span } from './ast.js';
import { type Cursor, words } from './cursor.js';
import { type LoadData, parseLoad } from './parse-load.js';
import { parseUserVariable } from './parse-parts.js';

/** One item of a SET. Names are in lower case, and a user variable's has its `@`. */
export type Setting =
  | { readonly target: 'user'; readonly name: string; readonly value: Expr }
  /** `SET @@transaction_isolation` with no scope is for the next transaction alone, so `bare` tells that form. */
  | { readonly target: 'system'; readonly name: string; readonly value: Expr; readonly bare: boolean }
  /** What a dump says about its server's binary log. */
  | { readonly target: 'ignored'; readonly name: string }
  /** NAMES or CHARACTER SET. */
  | { readonly target: 'names'; readonly text: Span };

export interface TableLock {
  readonly schema: string | undefined;
  readonly name: string;
  readonly writes: boolean;
}

/** A statement about its session, which no shard is sent as it stands. */
export type SessionCommand = { readonly kind: 'control' } & (
  | LoadData
  | { readonly action: 'nothing' | 'unlock' | 'flush' }
  | { readonly action: 'set'; readonly settings: readonly Setting[] }
  /** MariaDB's SET STATEMENT ... FOR. */
  | { readonly action: 'set-for'; readonly settings: readonly Setting[]; readonly statement: Span }
  | { readonly action: 'use'; readonly database: string }
  | { readonly action: 'do'; readonly values: readonly Expr[] }
  | { readonly action: 'into'; readonly query: Query; readonly clause: Span; readonly names: readonly string[] }
  | { readonly action: 'prepare'; readonly name: string; readonly text: Expr }
  /** EXECUTE IMMEDIATE has a `text` in place of a name. */
  | { readonly action: 'execute'; readonly name: string; readonly text?: Expr; readonly values: readonly Expr[] }
  | { readonly action: 'deallocate'; readonly name: string }
  | { readonly action: 'kill'; readonly id: Expr; readonly onlyQuery: boolean }
  | { readonly action: 'lock'; readonly tables: readonly TableLock[] }
  | { readonly action: 'show-variables'; readonly isGlobal: boolean; readonly filter: Expr | undefined }
  | { readonly action: 'show-warnings'; readonly onlyErrors: boolean; readonly range: readonly [number, number] }
  | { readonly action: 'count-warnings'; readonly onlyErrors: boolean }
  | { readonly action: 'show-sessions'; readonly isFull: boolean }
);

const kind = 'control';
const sessionScopes = words('SESSION LOCAL');
const scopes = words('SESSION LOCAL GLOBAL');
const serverScopes = /^(global|persist|persist_only)$/i;
const accountSettings = words('PASSWORD ROLE DEFAULT RESOURCE');
const tableWords = words('TABLE TABLES');
const diagnostics = words('WARNINGS ERRORS');

/** Takes nothing and gives undefined for any other statement. */
export function parseSessionCommand(cursor: Cursor): SessionCommand | undefined {
  const name = (): string => cursor.name().value.toLowerCase();
  const using = (): Expr[] => (cursor.take('USING') ? cursor.list(cursor.expression) : []);
  if (cursor.at('SHOW')) return parseShow(cursor);
  if (cursor.take('SET')) return parseSet(cursor);
  if (cursor.take('USE')) return { kind, action: 'use', database: cursor.name().value };
  if (cursor.take('DO')) return { kind, action: 'do', values: cursor.list(cursor.expression) };
  if (cursor.take('PREPARE'))
    return { kind, action: 'prepare', name: name(), text: (cursor.expect('FROM'), cursor.expression()) };
  if (cursor.take('EXECUTE', 'IMMEDIATE'))
    return { kind, action: 'execute', name: '', text: cursor.expression(), values: using() };
  if (cursor.take('EXECUTE')) return { kind, action: 'execute', name: name(), values: using() };
  if (cursor.take('DEALLOCATE', 'PREPARE') || cursor.take('DROP', 'PREPARE'))
    return { kind, action: 'deallocate', name: name() };
  if (cursor.take('KILL')) {
    const onlyQuery = !cursor.take('CONNECTION') && cursor.take('QUERY');
    return { kind, action: 'kill', onlyQuery, id: cursor.expression() };
  }
  if (cursor.take('LOAD', 'DATA')) return parseLoad(cursor);
  if (cursor.take('FLUSH')) return parseFlush(cursor);
  if (!tableWords.has(cursor.peek(1).key)) return undefined;
  if (cursor.take('UNLOCK')) return (cursor.next(), { kind, action: 'unlock' });
  if (cursor.take('LOCK'))
    return (cursor.next(), { kind, action: 'lock', tables: cursor.list(() => parseLock(cursor)) });
  return undefined;
}

function parseSet(cursor: Cursor): SessionCommand {
  if (accountSettings.has(cursor.peek().key)) refuse(`SET ${cursor.peek().key}`);
  const isForOne = cursor.take('STATEMENT');
  const settings = cursor.list(() => parseSetting(cursor));
  if (!isForOne) return { kind, action: 'set', settings };
  cursor.expect('FOR');
  const { start } = cursor;
  do cursor.next();
  while (!cursor.at(';') && cursor.peek().kind !== 'end');
  return { kind, action: 'set-for', settings, statement: cursor.from(start) };
}

function parseSetting(cursor: Cursor): Setting {
  const { start, kind: tokenKind, value: first } = cursor.peek();
  if (cursor.take('NAMES') || cursor.take('CHARSET') || cursor.take('CHARACTER', 'SET') || cursor.take('CHAR', 'SET')) {
    cursor.next();
    if (cursor.take('COLLATE')) cursor.next();
    return { target: 'names', text: cursor.from(start) };
  }
  const value = (): Expr => {
    if (!cursor.take(':=')) cursor.expect('=');
    const { start: from, end } = cursor.peek();
    // These are reserved words, and so no expression.
    const isWord = /^(ON|ALL|BINARY)$/.test(cursor.peek().key) && /^(,|;|FOR|)$/.test(cursor.peek(1).key);
    return isWord && cursor.peek(1).kind !== 'string'
      ? { kind: 'column', name: cursor.next().value, start: from, end }
      : cursor.expression();
  };
  if (tokenKind === 'variable' && !first.startsWith('@@'))
    return { target: 'user', name: parseUserVariable(cursor).name, value: value() };
  const [, scope = '', rest = ''] =
    /^@@(?:(\w+)\.)?(.*)$/.exec(tokenKind === 'variable' ? cursor.next().value : '') ?? [];
  if (/^@@global\.gtid_purged$/i.test(first)) return (value(), { target: 'ignored', name: 'gtid_purged' });
  if (serverScopes.test(scope || (tokenKind === 'word' ? first : '')))
    refuse('SET GLOBAL, which is for each source to be told by itself');
  if (scope && !sessionScopes.has(scope.toUpperCase())) cursor.fail();
  if (tokenKind !== 'variable') cursor.takeAny(sessionScopes);
  const name = (rest || cursor.name().value).toLowerCase();
  if (!/^\w+$/.test(name)) cursor.fail();
  if (name === 'sql_log_bin') return (value(), { target: 'ignored', name });
  return { target: 'system', name, bare: tokenKind === 'variable' && !scope, value: value() };
}

function parseShow(cursor: Cursor): SessionCommand | undefined {
  const [second, third] = [cursor.peek(1).key, cursor.peek(2).key];
  if (cursor.take('SHOW', 'VARIABLES') || (scopes.has(second) && cursor.take('SHOW', second, 'VARIABLES'))) {
    const filter = cursor.take('LIKE') || cursor.take('WHERE') ? cursor.expression() : undefined;
    return { kind, action: 'show-variables', isGlobal: second === 'GLOBAL', filter };
  }
  if (cursor.take('SHOW', 'PROCESSLIST') || cursor.take('SHOW', 'FULL', 'PROCESSLIST'))
    return { kind, action: 'show-sessions', isFull: third === 'PROCESSLIST' };
  if (cursor.take('SHOW', 'COUNT', '(', '*', ')'))
    return { kind, action: 'count-warnings', onlyErrors: (cursor.takeAny(diagnostics) ?? cursor.fail()) === 'ERRORS' };
  if (!diagnostics.has(second) || !cursor.take('SHOW', second)) return undefined;
  const number = (): number => (cursor.peek().kind === 'number' ? Number(cursor.next().value) : cursor.fail());
  let [offset, count] = [0, cursor.take('LIMIT') ? number() : Infinity];
  if (cursor.take(',')) [offset, count] = [count, number()];
  else if (cursor.take('OFFSET')) offset = number();
  return { kind, action: 'show-warnings', onlyErrors: second === 'ERRORS', range: [offset, offset + count] };
}

function parseFlush(cursor: Cursor): SessionCommand {
  if (!cursor.take('LOCAL')) cursor.take('NO_WRITE_TO_BINLOG');
  if (!cursor.takeAny(tableWords)) refuse(`FLUSH ${cursor.peek().key}, which is for each source to be told by itself`);
  const named = cursor.atName() ? cursor.list(() => parseName(cursor)) : [];
  // With no names it locks every table.
  const tables = named.map((table) => ({ ...table, writes: false }));
  return cursor.take('WITH', 'READ', 'LOCK') ? { kind, action: 'lock', tables } : { kind, action: 'flush' };
}

function parseLock(cursor: Cursor): TableLock {
  const table = parseName(cursor);
  if (cursor.take('AS') || !/^(READ|WRITE|LOW_PRIORITY)$/.test(cursor.peek().key)) cursor.name();
  if (cursor.take('READ')) return (cursor.take('LOCAL'), { ...table, writes: false });
  cursor.take('LOW_PRIORITY');
  cursor.expect('WRITE');
  return { ...table, writes: true };
}

function parseName(cursor: Cursor): { schema: string | undefined; name: string } {
  const first = cursor.name().value;
  return cursor.take('.') ? { schema: first, name: cursor.name().value } : { schema: undefined, name: first };
}
