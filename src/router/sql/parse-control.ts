import { type Cursor, words } from './cursor.js';

export interface TransactionOptions {
  isolation?: 'READ UNCOMMITTED' | 'READ COMMITTED' | 'REPEATABLE READ' | 'SERIALIZABLE' | undefined;
  readOnly?: boolean | undefined;
  /** WITH CONSISTENT SNAPSHOT: every source starts at once, rather than when first used. */
  snapshot?: boolean | undefined;
}

export type Control =
  | { readonly kind: 'control'; readonly action: 'commit' | 'rollback'; readonly chains?: boolean }
  | {
      readonly kind: 'control';
      readonly action: 'begin' | 'set-next' | 'set-session';
      readonly options: TransactionOptions;
    }
  | { readonly kind: 'control'; readonly action: 'savepoint' | 'rollback-to' | 'release'; readonly name: string }
  | { readonly kind: 'control'; readonly action: 'autocommit'; readonly on: boolean };

const isolations = ['READ UNCOMMITTED', 'READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE'] as const;
const sessionScopes = words('SESSION LOCAL');
const kind = 'control';

/** Parses a statement that steers transactions, or takes nothing and gives undefined. */
export function parseControl(cursor: Cursor): Control | undefined {
  if (cursor.take('BEGIN', 'WORK') || cursor.take('BEGIN') || cursor.take('START', 'TRANSACTION')) {
    return { kind, action: 'begin', options: parseOptions(cursor) };
  }
  if (cursor.take('COMMIT', 'WORK') || cursor.take('COMMIT'))
    return { kind, action: 'commit', chains: parseChain(cursor) };
  if (cursor.take('ROLLBACK', 'WORK') || cursor.take('ROLLBACK')) {
    if (!cursor.take('TO', 'SAVEPOINT') && !cursor.take('TO'))
      return { kind, action: 'rollback', chains: parseChain(cursor) };
    return { kind, action: 'rollback-to', name: cursor.name().value };
  }
  if (cursor.take('SAVEPOINT')) return { kind, action: 'savepoint', name: cursor.name().value };
  if (cursor.take('RELEASE', 'SAVEPOINT')) return { kind, action: 'release', name: cursor.name().value };
  if (!cursor.at('SET')) return undefined;

  const scope = sessionScopes.has(cursor.peek(1).key) ? [cursor.peek(1).key] : [];
  if (cursor.take('SET', ...scope, 'TRANSACTION'))
    return { kind, action: scope.length > 0 ? 'set-session' : 'set-next', options: parseOptions(cursor) };
  // Drivers send this around every transaction, and no server need be asked about it.
  const [name, sign, value, after] = [1, 2, 3, 4].map((ahead) => cursor.peek(ahead));
  const isAlone = name?.key === 'AUTOCOMMIT' && sign?.key === '=' && (after?.kind === 'end' || after?.key === ';');
  if (!isAlone || !value || !(value.kind === 'number' ? /^[01]$/ : /^(on|off)$/i).test(value.value)) return undefined;
  cursor.expect('SET', 'AUTOCOMMIT', '=');
  return { kind, action: 'autocommit', on: /^(1|on)$/i.test(cursor.next().value) };
}

function parseChain(cursor: Cursor): boolean {
  const chains = !cursor.take('AND', 'NO', 'CHAIN') && cursor.take('AND', 'CHAIN');
  cursor.take('NO', 'RELEASE');
  return chains;
}

function parseOptions(cursor: Cursor): TransactionOptions {
  const options: TransactionOptions = {};
  for (;;) {
    if (cursor.take('ISOLATION', 'LEVEL')) {
      options.isolation = isolations.find((level) => cursor.take(...level.split(' '))) ?? cursor.fail();
    } else if (cursor.take('READ', 'ONLY')) options.readOnly = true;
    else if (cursor.take('READ', 'WRITE')) options.readOnly = false;
    else if (cursor.take('WITH', 'CONSISTENT', 'SNAPSHOT')) options.snapshot = true;
    else if (!cursor.take(',')) return options;
  }
}
