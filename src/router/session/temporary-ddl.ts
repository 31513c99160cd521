import { mysqlError } from '../../mysql/errors.js';
import { textsOf } from '../../mysql/protocol/rows.js';
import { quoteName, quoteValue } from '../../mysql/quote.js';
import type { Answer } from '../backend/link.js';
import { withoutRows } from '../execute/ddl/fill-table.js';
import { header } from '../execute/header.js';
import { refuse } from '../refuse.js';
import { Bound } from '../sql/bound.js';
import { type Ddl, parseDdl } from '../sql/parse-ddl.js';
import { parseShow } from '../sql/parse-show.js';
import { type Admin, parse, type Statement } from '../sql/parse.js';
import { replacing, spliceText } from '../sql/splice.js';
import { tableNames } from '../sql/table-names.js';
import { ask, type Context } from './context.js';
import { TemporaryTables } from './temporary-tables.js';

/** Runs DDL or a SHOW that is about temporary tables. Undefined for any other. */
export function runOnTemporary(given: Bound<Admin>, context: Context): Promise<Answer> | undefined {
  const { view, state, session, sink } = context;
  const [verb = '', second] = given.statement.root.tokens.map(({ key }) => key);
  const saysTemporary = second === 'TEMPORARY';
  if (!saysTemporary && !state.temporary) return undefined;
  const isTemporary = (name: string, schema: string | undefined): boolean =>
    view.catalog.layout.isOwnSchema(schema) && state.temporary?.tables.has(name) === true;

  const show = parseShow(given.statement);
  if (show) {
    if (!show.name || !isTemporary(show.name, show.schema)) return undefined;
    if (show.where) refuse('WHERE in a SHOW about a temporary table');
    const like = typeof show.like === 'object' ? given.text(show.like) : show.like && quoteValue(show.like);
    const sql = `${show.words} ${quoteName(show.name)}${like ? ` LIKE ${like}` : ''}`;
    return state.temporary?.send(sql, state.transactions.current, { format: sink.format });
  }
  const named = tableNames(given.statement.root.tokens);
  const own = named.filter(({ name, schema, isNew }) => !isNew && isTemporary(name.value, schema?.value));
  const isNewTable = verb === 'CREATE' && named[0]?.isNew === true;
  if (!saysTemporary && (own.length === 0 || verb === 'CALL')) return undefined;
  if (session.isOnPool) refuse('temporary tables on the pool; use getConnection()');
  const others = named.filter((each) => !each.isNew && !own.includes(each));
  if (verb === 'DROP' && (saysTemporary || second === 'TABLE'))
    return drop(
      own.map(({ name }) => name.value),
      others.map((name) => given.text(name)),
      given,
      context,
    );
  if (saysTemporary && isNewTable) return create(given, context);
  if (
    isNewTable ||
    others.length > 0 ||
    !/^(ALTER|TRUNCATE|CREATE|DROP)$/.test(verb) ||
    /^(VIEW|TRIGGER)$/.test(second ?? '')
  )
    refuse(`this ${verb} with a temporary table`);
  return change(own[0]?.name.value ?? '', named.find(({ isNew }) => isNew)?.name.value, given, context);
}

async function create(given: Bound<Admin>, context: Context): Promise<Answer> {
  const { view, state } = context;
  const { sql, root } = given.statement;
  const plain = parse(given.text(root, [replacing(root.tokens[1] ?? root, '')])) as Statement<Admin>;
  const ddl = parseDdl(plain);
  if (!ddl || ddl.obstacle || ddl.parents.length > 0) refuse(ddl?.obstacle ?? `${sql.slice(0, 60)}`);
  const [{ name, schema, end }] = ddl.tables;
  checkName(name.value, schema?.value, context);
  const start = `CREATE TEMPORARY TABLE ${ddl.lenient ? 'IF NOT EXISTS ' : ''}${quoteName(name.value)}`;
  // MySQL gives the error, or the note.
  if (state.temporary?.tables.has(name.value))
    return state.temporary.send(`${start} (a INT)`, state.transactions.current);

  const query = ddl.query && plain.sql.slice(ddl.query.start, ddl.query.end);
  const empty = query && (await emptyResult(query, context));
  const edits = ddl.query && empty ? [replacing(ddl.query, empty)] : [];
  const body = ddl.like
    ? await bodyLike(plain.sql.slice(ddl.like.start, ddl.like.end), context)
    : spliceText(plain.sql, edits, { start: end, end: plain.root.end });
  checkLocal(plain.root);
  // Only now, since each statement above lets go of a session's temporary tables if there are none.
  const temporary = (state.temporary ??= new TemporaryTables(view.sources));
  const answer = await temporary.send(`${start} ${body}`, state.transactions.current);
  try {
    await temporary.learn(name.value, state.transactions.current);
    return query && empty ? await fill(ddl, query, empty, context) : answer;
  } catch (error) {
    temporary.forget(name.value);
    await temporary.send(`DROP TEMPORARY TABLE ${quoteName(name.value)}`, state.transactions.current).catch(() => {});
    throw error;
  }
}

/** The query as the first source can run it, for the types of its columns. */
async function emptyResult(query: string, context: Context): Promise<string> {
  const { view, state, session } = context;
  const { statement } = await session.admit(Bound.of(parse(query)), context);
  const { layout } = view.catalog;
  return withoutRows(view, state.temporary?.amend(layout) ?? layout, statement.sql, view.sources.first.name);
}

async function fill({ tables, query: clause }: Ddl, query: string, empty: string, context: Context): Promise<Answer> {
  const { temporary, transactions } = context.state;
  const [, columns = []] = (await temporary?.send(empty, transactions.current, { format: 'bytes' })) ?? [];
  const verb = { IGNORE: 'INSERT IGNORE', REPLACE: 'REPLACE' }[clause?.onDuplicate ?? ''] ?? 'INSERT';
  const names = columns.map(({ facts }) => quoteName(facts.name));
  return ask(`${verb} INTO ${quoteName(tables[0].name.value)} (${names.join()}) ${query}`, context);
}

/** LIKE copies neither foreign keys nor the counter. */
async function bodyLike(table: string, context: Context): Promise<string> {
  const [rows] = await ask(`SHOW CREATE TABLE ${table}`, context);
  const [, definition] = (rows as Buffer[]).flatMap((row) => textsOf(row));
  if (!definition?.includes(' (\n')) throw mysqlError('ER_WRONG_OBJECT', `${table} is not BASE TABLE`);
  return definition
    .slice(definition.indexOf(' (\n'))
    .replace(/,\n {2}CONSTRAINT `(?:[^`]|``)*` FOREIGN KEY [^\n]*?(?=,?\n)/g, '')
    .replace(/(?<=\n\) ENGINE=\w+) AUTO_INCREMENT=\d+/, '');
}

async function change(
  name: string,
  newName: string | undefined,
  given: Bound<Admin>,
  context: Context,
): Promise<Answer> {
  const { view, state } = context;
  const { root } = given.statement;
  const named = tableNames(root.tokens);
  if (newName) checkName(newName, named.find(({ isNew }) => isNew)?.schema?.value, context);
  checkLocal(root);
  const temporary = (state.temporary ??= new TemporaryTables(view.sources));
  // As in MySQL, only CREATE and DROP leave a transaction open.
  await state.transactions.end('commit');
  const unqualified = named.map((each) => replacing(each, quoteName(each.name.value)));
  const answer = await temporary.send(given.text(root, unqualified), undefined);
  temporary.forget(name);
  await temporary.learn(newName ?? name, undefined);
  return answer;
}

async function drop(own: string[], others: string[], given: Bound<Admin>, context: Context): Promise<Answer> {
  const { view, state } = context;
  const keys = given.statement.root.tokens.map(({ key }) => key);
  const isLenient = keys.includes('EXISTS');
  let answer = header();
  if (keys[1] !== 'TEMPORARY') {
    await state.transactions.end('commit');
    if (others.length > 0) answer = await ask(`DROP TABLE ${isLenient ? 'IF EXISTS ' : ''}${others.join()}`, context);
  } else if (others.length > 0) {
    const message = `Unknown table '${view.catalog.layout.database}.${others.join()}'`;
    if (!isLenient) throw mysqlError('ER_BAD_TABLE_ERROR', message);
    view.sources.borrower.warn([{ level: 'Note', code: 1051, message }]);
    Object.assign(answer[0] as object, { warningStatus: 1 });
  }
  if (own.length > 0)
    await state.temporary?.send(`DROP TEMPORARY TABLE ${own.map(quoteName).join()}`, state.transactions.current);
  for (const name of own) state.temporary?.forget(name);
  return answer;
}

/** Under a shard's name it would hide that shard from the session's own statements. */
function checkName(name: string, schema: string | undefined, { view }: Context): void {
  const { layout } = view.catalog;
  if (!layout.isOwnSchema(schema)) refuse('a temporary table in another database');
  if (view.logical.names.isHidden(name) || layout.views.has(name))
    refuse(`a temporary table named ${name}, as a view or one of Segmint's own tables is`);
}

/** These would give it rows that are kept elsewhere. */
function checkLocal({ tokens }: Admin): void {
  const option = tokens.find(
    ({ key }, at) =>
      key === 'DIRECTORY' ||
      ((key === 'UNION' || key === 'CONNECTION') && tokens[at + 1]?.key === '=') ||
      /^(MERGE|MRG_MYISAM|FEDERATED)$/.test(key),
  );
  if (option) refuse(`${option.key} for a temporary table`);
}
