import { mysqlError } from '../../mysql/errors.js';
import { quoteValue } from '../../mysql/quote.js';
import { isInformationSchema } from '../logical/names.js';
import type { Query, TableRef } from '../sql/ast.js';
import type { Bound } from '../sql/bound.js';
import { words } from '../sql/cursor.js';
import { describeVerbs, parseShow } from '../sql/parse-show.js';
import { parse } from '../sql/parse.js';
import { unknownCalls } from '../sql/portable.js';
import { findAll } from '../sql/walk.js';
import type { Context } from './context.js';
import { viewerOf } from './show-session.js';

type Asker = Pick<Context, 'view' | 'state' | 'session'>;

const changingFunctions = words('GET_LOCK RELEASE_LOCK RELEASE_ALL_LOCKS NEXTVAL SETVAL LOAD_FILE');
const maxViewDepth = 20;
const queryStarts = words('SELECT WITH TABLE VALUES ( INSERT REPLACE UPDATE DELETE');

/**
 * For a session that may change nothing: gives a statement as `logical` makes it, or fails. What runs inside a command,
 * such as a SET's subquery, comes here by itself.
 */
export async function resolveReadOnly(bound: Bound, asker: Asker): Promise<Bound> {
  const { logical } = asker.view;
  const { root, sql } = bound.statement;
  if (bound.is('admin') && root.kind === 'admin') {
    const verb = root.tokens[0]?.key ?? '';
    if (verb !== 'SHOW' && !describeVerbs.has(verb)) throw denied(verb);
    const show = parseShow(bound.statement);
    // A server may call a function while it explains a statement, and does while it filters a SHOW.
    const explained = !show && verb !== 'SHOW' && root.tokens.find(({ key }) => queryStarts.has(key));
    const filter = show ? undefined : root.tokens.find(({ key }) => key === 'WHERE');
    const inner = explained ? sql.slice(explained.start) : filter && `SELECT 1 ${sql.slice(filter.start)}`;
    if (inner) await resolveReadOnly(bound.with(parse(inner)), asker);
  } else if (root.kind === 'control' ? /^(lock|flush|load)$/.test(root.action) : root.kind !== 'query')
    throw denied((root.kind === 'control' ? root.action : root.kind).toUpperCase());
  // Only now are the views' own queries to be seen.
  const resolved = logical.known(bound) ?? (await logical.resolve(bound, viewerOf(asker)));
  if (resolved.is('query')) await checkQuery(resolved.statement.root, resolved.statement.sql, asker);
  return resolved;
}

async function checkQuery(root: Query, sql: string, asker: Asker, depth = 0): Promise<void> {
  const { view, state } = asker;
  for (const ref of findAll(root, 'table')) await checkIfView(ref, asker, depth);
  if (findAll(root, 'query').some(({ lock }) => lock)) throw denied('A locking read');
  if (findAll(root, 'table').length > 0 && state.transactions.options?.isolation === 'SERIALIZABLE')
    throw denied('A SERIALIZABLE read, which locks its rows,');
  // A stored function can have a built-in one's name, and is called when a space or quotes keep the two apart.
  const spaced = findAll(root, 'call').filter(({ start, name }) => sql[start + name.length] !== '(');
  const names = [...new Set([...unknownCalls(root), ...spaced.map(({ name }) => name)])];
  const barred = names.find((name) => changingFunctions.has(name) || /^[^.]+\./.test(name));
  if (barred) throw denied(`${barred}()`);
  if (names.length === 0) return;
  const question = `SELECT routine_name AS name FROM information_schema.routines WHERE routine_schema = DATABASE()
    AND routine_type = 'FUNCTION' AND routine_name IN (${names.map((name) => quoteValue(name.replace(/^\./, ''))).join()})`;
  const lists = await Promise.all(view.sources.all.map((source) => source.control<{ name: string }[]>(question)));
  // What it says of itself, such as READS SQL DATA, is not enforced.
  const [stored] = lists.flat();
  if (stored) throw denied(`The stored function ${stored.name}()`);
}

/** A view of unsplit tables is the source's own, and is not written out. */
async function checkIfView({ schema, name }: TableRef, asker: Asker, depth: number): Promise<void> {
  const { catalog, sources } = asker.view;
  if (!schema && (await catalog.layout.table(name.value)).schema?.engine) return;
  if (isInformationSchema(schema?.value)) return;
  const [found] = await sources.first.control<
    { text: string }[]
  >(`SELECT view_definition AS text FROM information_schema.views
    WHERE table_schema = ${quoteValue(schema?.value ?? sources.first.database)} AND table_name = ${quoteValue(name.value)}`);
  if (!found) return;
  // An account that may not see the definition gets an empty one.
  const statement = found.text && depth < maxViewDepth ? parse(found.text) : undefined;
  if (statement?.root.kind !== 'query') throw denied(`The view ${name.value}`);
  await checkQuery(statement.root, statement.sql, asker, depth + 1);
}

function denied(what: string): Error {
  return mysqlError('ER_TABLEACCESS_DENIED_ERROR', `${what} is denied to a read-only session`);
}
