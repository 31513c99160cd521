import { isMysqlError, mysqlError } from '../../../mysql/errors.js';
import { quoteName } from '../../../mysql/quote.js';
import type { Answer } from '../../backend/link.js';
import { header } from '../../execute/header.js';
import { refuse } from '../../refuse.js';
import { parseView, type ViewDefinition } from '../../sql/parse-view.js';
import { spliceText } from '../../sql/splice.js';
import { nameAt, type QualifiedName, tableNames } from '../../sql/table-names.js';
import type { Token } from '../../sql/tokenize.js';
import type { Caller, Context } from '../context.js';
import { checkNewName, databaseCalls, ddlNameEdits, ownName } from '../ddl-names.js';
import { absentName, isInformationSchema, type Names } from '../names.js';
import { Probe } from './probe.js';

/** CREATE VIEW or ALTER VIEW. A view that the first source can read alone is a real one there. */
export async function defineView(sql: string, context: Context, caller: Caller): Promise<Answer> {
  const { catalog, names } = context;
  const view = parseView(sql);
  const name = ownName(view.target, names);
  const existing = await kindOf(name, names);
  const replaces = view.orReplace || view.verb === 'ALTER';
  const exists = mysqlError('ER_TABLE_EXISTS_ERROR', `Table '${name}' already exists`);
  if (!existing && view.verb === 'ALTER') throw mysqlError('ER_NO_SUCH_TABLE', `Table '${name}' doesn't exist`);
  if (existing && view.ifNotExists) return header();
  if (existing && !replaces) throw exists;
  if (existing === 'table') throw notView(name, names);
  checkNewName(view.target, names);
  if (names.layout.tables.has(name)) refuse(`a view named ${name}, which the shard file lists as a table`);

  if (!needsRouter(view.tokens, names)) {
    const answer = await caller.sources.first.query(realViewSql(view, names), caller.options);
    await catalog.views.remove(name);
    return answer;
  }
  const stored = await Probe.use(
    context,
    view,
    (physical, probe) => probe.read(physical, view),
    (each) => caller.sources.first.query(each),
  );
  await catalog.views
    .put(stored, replaces)
    .catch((error) => Promise.reject(isMysqlError(error, 'ER_DUP_ENTRY') ? exists : error));
  if (existing) await context.sources.first.control(`DROP VIEW IF EXISTS ${quoteName(name)}`);
  return header();
}

/** `next` is the place of the token after DROP VIEW. */
export async function dropViews(
  tokens: readonly Token[],
  next: number,
  { catalog, names }: Context,
  caller: Caller,
): Promise<Answer> {
  const { layout } = names;
  const lenient = tokens[next]?.key === 'IF';
  const all: string[] = [];
  for (
    let each = nameAt(tokens, next + (lenient ? 2 : 0));
    each;
    each = tokens[each.next]?.key === ',' ? nameAt(tokens, each.next + 1) : undefined
  )
    all.push(ownName(each, names));
  const table = all.find((name) => layout.tables.get(name)?.schema);
  if (table && !lenient) throw notView(table, names);
  const ours = all.filter((name) => layout.views.has(name));
  const real = all
    .filter((name) => !ours.includes(name))
    .map((name) => (names.isHidden(name) ? absentName(name) : name));
  const drop = (list: string[], ifExists: boolean): Promise<Answer> =>
    caller.sources.first.query(
      `DROP VIEW ${ifExists ? 'IF EXISTS ' : ''}${list.map(quoteName).join()}`,
      caller.options,
    );
  const answer = real.length > 0 || ours.length === 0 ? await drop(real, lenient) : header();
  for (const name of ours) await catalog.views.remove(name);
  // One that was adopted is a real view as well.
  if (ours.length > 0) await drop(ours, true);
  return answer;
}

/** RENAME TABLE of one of the routers' views. */
export async function renameView(
  from: QualifiedName,
  to: QualifiedName,
  context: Context,
  caller: Caller,
): Promise<Answer> {
  const old = parseView(context.names.layout.views.get(from.name.value)?.definition ?? '');
  await defineView(
    spliceText(old.sql, [{ ...old.target, text: quoteName(ownName(to, context.names)) }]),
    context,
    caller,
  );
  return dropViews([from.name], 0, context, caller);
}

/** Whether the first source, by itself, would give another answer than one database. */
export function needsRouter(tokens: readonly Token[], { layout }: Names): boolean {
  return (
    databaseCalls(tokens).length > 0 ||
    tableNames(tokens).some(({ schema, name: { value } }) =>
      layout.isOwnSchema(schema?.value)
        ? layout.tables.has(value) || layout.views.has(value)
        : isInformationSchema(schema?.value),
    )
  );
}

/** It may take the place of one of the routers' views, which the server does not know. */
function realViewSql({ sql, tokens, verb, target }: ViewDefinition, names: Names): string {
  const replacesOurs = verb === 'ALTER' && names.layout.views.has(target.name.value);
  const start = replacesOurs ? [{ start: 0, end: tokens[0]?.end ?? 0, text: 'CREATE OR REPLACE' }] : [];
  return spliceText(sql, [...start, { ...target, text: quoteName(target.name.value) }, ...ddlNameEdits(tokens, names)]);
}

async function kindOf(name: string, names: Names): Promise<'table' | 'view' | undefined> {
  if (names.layout.views.has(name)) return 'view';
  const schema = names.isHidden(name) ? undefined : (await names.layout.table(name)).schema;
  return schema && (schema.engine === null ? 'view' : 'table');
}

function notView(name: string, { layout }: Names): Error {
  return mysqlError('ER_WRONG_OBJECT', `'${layout.database}.${name}' is not VIEW`);
}
