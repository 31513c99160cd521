import type { Database } from './database.js';
import { isMysqlError } from './errors.js';

/** What is known of the triggers that callers have put on a table. */
export interface TriggerFacts {
  /** Whether one may change a row before it is stored. */
  readonly hasTriggers?: boolean;
  /** The columns that those may set, in lower case, as far as they can be read. */
  readonly setByTriggers?: readonly string[];
  /** Whether the account lacks the right to read them. */
  readonly hidesTriggers?: boolean;
}

export type TriggerRow = Record<'timing' | 'event', string> & { body: string | null };

/** For the tables whose names pass a test such as `IN ('a', 'b')`. */
export function triggersSql(test: string): string {
  return `SELECT event_object_table AS table_, action_timing AS timing, event_manipulation AS event, action_statement AS body
    FROM information_schema.triggers
    WHERE event_object_schema = DATABASE() AND event_object_table ${test} AND LEFT(trigger_name, 8) <> 'segmint_'`;
}

/** Without the TRIGGER right, MySQL lists none. MariaDB may list them without their bodies. */
export async function triggerFacts(
  rows: readonly TriggerRow[],
  hasRight: () => Promise<boolean>,
): Promise<TriggerFacts> {
  const changing = rows.filter(({ timing, event }) => timing === 'BEFORE' && event !== 'DELETE');
  const hidesTriggers = rows.length > 0 ? rows.some(({ body }) => !body) : !(await hasRight());
  return {
    hasTriggers: changing.length > 0 || (hidesTriggers && rows.length === 0),
    setByTriggers: changing.flatMap(({ body }) => columnsSetBy(body ?? '')),
    hidesTriggers,
  };
}

/** A comparison counts too, and so does whatever a procedure could be given. */
function columnsSetBy(body: string): string[] {
  const calls = /\bCALL\b/i.test(body);
  const uses = [...body.matchAll(/\bNEW`?\s*\.\s*(?:`((?:[^`]|``)+)`|([\w$\x80-\uffff]+))(\s*:?=)?/gi)];
  return uses.flatMap(([, quoted, bare = '', sign]) =>
    sign || calls ? (quoted?.replaceAll('``', '`') ?? bare).toLowerCase() : [],
  );
}

/** Trying this right would wait behind a backup's lock. The list includes the rights of the account's roles. */
export async function hasTriggerRight(source: Database): Promise<boolean> {
  const rows = await source.control<Record<string, string>[]>('SHOW GRANTS').catch((error) => {
    // The server was started without accounts.
    if (isMysqlError(error, 'ER_OPTION_PREVENTS_STATEMENT')) return undefined;
    throw error;
  });
  const verbs = rows?.flatMap((row) => {
    const [, verb, rights = '', pattern = '%'] =
      /^(GRANT|REVOKE) (.*?) ON (?:\*|`(.*?)`)\.\* /.exec(Object.values(row).join()) ?? [];
    return /\b(TRIGGER|ALL PRIVILEGES)\b/.test(rights) && isLike(source.database, pattern) ? [verb] : [];
  });
  return !verbs || (verbs.includes('GRANT') && !verbs.includes('REVOKE'));
}

function isLike(name: string, pattern: string): boolean {
  const source = pattern.replace(/\\?./gs, (sign) =>
    sign === '%' ? '.*' : sign === '_' ? '.' : sign.slice(-1).replace(/\W/, '\\$&'),
  );
  return new RegExp(`^${source}$`).test(name);
}
