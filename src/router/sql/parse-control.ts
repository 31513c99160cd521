import { refuse } from '../refuse.js';
import { type Cursor, words } from './cursor.js';

export interface TransactionOptions {
  isolation?: 'READ UNCOMMITTED' | 'READ COMMITTED' | 'REPEATABLE READ' | 'SERIALIZABLE' | undefined;
  readOnly?: boolean | undefined;
  /** WITH CONSISTENT SNAPSHOT: every source starts at once, rather than when first used. */
  snapshot?: boolean | undefined;
}

export type Control =
  | { readonly kind: 'control'; readonly action: 'commit' | 'rollback' }
  | {
      readonly kind: 'control';
      readonly action: 'begin' | 'set-next' | 'set-session';
      readonly options: TransactionOptions;
    }
  | { readonly kind: 'control'; readonly action: 'savepoint' | 'rollback-to' | 'release'; readonly name: string }
  | { readonly kind: 'control'; readonly action: 'autocommit'; readonly on: boolean }
  | { readonly kind: 'control'; readonly action: 'set'; readonly names: readonly string[] };

const isolations = ['READ UNCOMMITTED', 'READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE'] as const;
const sessionScopes = words('SESSION LOCAL');
const kind = 'control';

/** Parses a statement that steers a connection, or takes nothing and gives undefined. */
export function parseControl(cursor: Cursor): Control | undefined {
  if (cursor.take('BEGIN', 'WORK') || cursor.take('BEGIN') || cursor.take('START', 'TRANSACTION')) {
    return { kind, action: 'begin', options: parseOptions(cursor) };
  }
  if (cursor.take('COMMIT', 'WORK') || cursor.take('COMMIT')) return { kind, action: 'commit' };
  if (cursor.take('ROLLBACK', 'WORK') || cursor.take('ROLLBACK')) {
    if (!cursor.take('TO', 'SAVEPOINT') && !cursor.take('TO')) return { kind, action: 'rollback' };
    return { kind, action: 'rollback-to', name: cursor.name().value };
  }
  if (cursor.take('SAVEPOINT')) return { kind, action: 'savepoint', name: cursor.name().value };
  if (cursor.take('RELEASE', 'SAVEPOINT')) return { kind, action: 'release', name: cursor.name().value };
  if (!cursor.take('SET')) return undefined;

  const session = cursor.takeAny(sessionScopes);
  if (cursor.take('TRANSACTION'))
    return { kind, action: session ? 'set-session' : 'set-next', options: parseOptions(cursor) };
  const name = cursor.next().value;
  if (/^(@@(session\.)?)?autocommit$/i.test(name) && cursor.take('=')) {
    const { value } = cursor.next();
    if (/^(0|1|on|off|true|false)$/i.test(value))
      return { kind, action: 'autocommit', on: /^(1|on|true)$/i.test(value) };
  }
  const names = [name];
  for (let depth = 0; !cursor.at(';') && cursor.peek().kind !== 'end';) {
    const { key } = cursor.next();
    depth += Number(key === '(') - Number(key === ')');
    if (key === ',' && depth === 0) names.push((cursor.takeAny(sessionScopes), cursor.next().value));
    if (key === 'SELECT') refuse('a subquery in SET');
  }
  const bare = names.map((each) =>
    each
      .toLowerCase()
      .replace(/^@@(session\.)?/, '')
      .replace(/^names$/, 'collation_connection'),
  );
  if (bare.some((each) => !/^(?!global$|persist|password$)\w+$/.test(each))) refuse(`SET ${name}`);
  return { kind, action: 'set', names: bare };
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
