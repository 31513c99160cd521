import { mysqlError } from '../../mysql/errors.js';
import type { Answer } from '../backend/link.js';
import { combine, header } from '../execute/header.js';
import { refuse } from '../refuse.js';
import type { Head } from '../sql/stored-code.js';
import type { Token } from '../sql/tokenize.js';
import type { Caller, Context } from './context.js';
import { denied } from './other-databases.js';
import { showTables } from './reports/show.js';

const options = /^(DEFAULT|CHARACTER|CHARSET|COLLATE|ENCRYPTION|COMMENT|READ)$/;

/** Callers can make no other database than the logical one. While that is empty, it counts as missing too. */
export async function runDatabaseDdl(
  sql: string,
  tokens: readonly Token[],
  head: Head,
  context: Context,
  caller: Caller,
): Promise<Answer> {
  const { names } = context;
  const lenient = tokens[head.next]?.key === 'IF';
  const name = tokens[head.next + (lenient ? (head.verb === 'DROP' ? 2 : 3) : 0)];
  const isNamed = name !== undefined && !(head.verb === 'ALTER' && options.test(name.key));
  if (isNamed && !names.layout.isOwnSchema(name.value)) throw denied(name.value);
  if (head.verb === 'DROP' || head.orReplace) refuse('replacing the database; drop it, and create it');
  if (head.verb === 'CREATE') {
    const isEmpty = (await showTables(context, false)).rows.length === 0;
    if (!isEmpty && !lenient)
      throw mysqlError('ER_DB_CREATE_EXISTS', `Can't create database '${names.layout.database}'; database exists`);
    if (!isEmpty || !tokens.some(({ key }) => options.test(key))) return header();
  }
  if (tokens.some(({ key }) => key === 'READ')) refuse('ALTER DATABASE ... READ ONLY, which would stop the router too');
  const change = `ALTER DATABASE ${sql.slice(isNamed ? name.end : name?.start)}`;
  const answers: Answer[] = [];
  for (const source of caller.sources.all) answers.push(await source.query(change, caller.options));
  return combine(answers.slice(0, 1));
}
