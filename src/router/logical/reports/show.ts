import { mysqlError } from '../../../mysql/errors.js';
import { quoteName, quoteValue } from '../../../mysql/quote.js';
import { nodeAt } from '../../catalog/table.js';
import type { Bound } from '../../sql/bound.js';
import { constantOf } from '../../sql/constant-of.js';
import type { Show } from '../../sql/parse-show.js';
import type { Admin } from '../../sql/parse.js';
import { type Edit, replacing, spliceText } from '../../sql/splice.js';
import { nameAt, type QualifiedName } from '../../sql/table-names.js';
import { Code } from '../code/code.js';
import { findTrigger } from '../code/triggers.js';
import type { Context } from '../context.js';
import { absentName, isInformationSchema } from '../names.js';
import { unknownDatabase } from '../other-databases.js';
import { askView, withViews } from '../views/describe-view.js';
import { askTables, logicalRow, type Question, withoutShardColumns } from './logical-rows.js';
import { ask, type Report, selectAll, sortedBy, textColumn } from './report.js';
import { showCreateTable, showCreateView } from './show-create.js';

/** A SELECT that gives what the SHOW or DESCRIBE would on one database. */
export async function showAsSelect(bound: Bound<Admin>, show: Show, context: Context): Promise<string> {
  const { kind, like, where } = show;
  const pattern = typeof like === 'object' ? constantOf(like, bound.values) : like;
  const { columns, rows } = await reportOf(show, context, typeof pattern === 'string' ? pattern : undefined);
  const matched = (kind === 'TRIGGERS' ? 'Table' : /^(ROUTINES|EVENTS)$/.test(kind) ? 'Name' : columns[0]?.name) ?? '';
  if (like === undefined) return selectAll({ columns, rows }) + (where ? ` WHERE ${bound.text(where)}` : '');
  const titled = (name: string): string =>
    name === matched && /^(TABLES|DATABASES)$/.test(kind) ? `${name} (${String(pattern)})` : name;
  const items = columns.map(({ name }) => `${quoteName(name)} AS ${quoteName(titled(name))}`);
  const likeSql = typeof like === 'object' ? bound.text(like) : quoteValue(like);
  return `SELECT ${items.join()}${selectAll({ columns, rows }).slice('SELECT *'.length)} WHERE ${quoteName(matched)} LIKE ${likeSql}`;
}

async function reportOf(show: Show, context: Context, pattern: string | undefined): Promise<Report> {
  const { sources, names } = context;
  const { layout } = names;
  const { first } = sources;
  const { kind, words, schema, name = '' } = show;
  const askFirst = async (sql: string): Promise<Report> => {
    const { columns, rows } = await ask(first, sql);
    return { columns, rows: rows.map((row) => logicalRow(row, names, first)) };
  };
  if (schema !== undefined && !layout.isOwnSchema(schema)) return askElsewhere(show, schema, context);
  // mysqldump asks for one table at a time, by a pattern with its wildcards escaped.
  const only = pattern !== undefined && /^(\\[_%]|[^\W_])+$/.test(pattern) ? [pattern.replaceAll('\\', '')] : undefined;
  switch (kind) {
    case 'DATABASES': {
      const rows = ['information_schema', layout.database].map((each) => ({ Database: each }));
      return { columns: [textColumn('Database')], rows: sortedBy(rows, 'Database') };
    }
    case 'CREATE DATABASE': {
      const { columns, rows } = await askFirst(`${words} ${quoteName(first.database)}`);
      const renamed = (text: string): string =>
        text.replace(quoteName(first.database), () => quoteName(layout.database));
      return {
        columns,
        rows: rows.map((row) => ({ ...row, 'Create Database': renamed(row['Create Database'] ?? '') })),
      };
    }
    case 'TABLES':
      return showTables(context, words.includes('FULL'));
    case 'TABLE STATUS': {
      const question: Question = {
        sql: (test) => `${words} WHERE Name ${test}`,
        tableColumn: 'Name',
        only,
        sums: true,
      };
      const { columns, rows } = await withViews(context, question, await askTables(context, question));
      return {
        columns: columns.map((each, at) => (at === 0 ? { ...textColumn('Table'), name: each.name } : each)),
        rows,
      };
    }
    case 'TRIGGERS':
      return askTables(context, { sql: (test) => `${words} WHERE \`Table\` ${test}`, tableColumn: 'Table', only });
    case 'ROUTINES':
      return askFirst(`${words} WHERE Db = DATABASE()`);
    case 'EVENTS':
      return askFirst(words);
    case 'OPEN TABLES':
      return askFirst(`${words} WHERE FALSE`);
    case 'CREATE ROUTINE':
      return askFirst(`${words} ${quoteName(name)}`);
    case 'CREATE TRIGGER':
      return showCreateTrigger(context, name);
    case 'CREATE TABLE':
    case 'CREATE VIEW':
    case 'COLUMNS':
    case 'INDEX':
      return aboutOneTable(show, context, name);
  }
}

async function aboutOneTable({ kind, words }: Show, context: Context, name: string): Promise<Report> {
  const { sources, names } = context;
  const view = names.layout.views.get(name);
  const sqlFor = (physical: string): string => `${words} ${quoteName(physical)}`;
  if (view) return kind.startsWith('CREATE') ? showCreateView(view) : askView(context, view, sqlFor);
  const table = names.tables.find((each) => each.name === name);
  if (!table) {
    const isAbsent = names.isHidden(name) || names.layout.tables.has(name);
    return ask(sources.first, sqlFor(isAbsent ? absentName(name) : name));
  }
  if (kind === 'CREATE TABLE') return showCreateTable(context, table);
  const node = nodeAt(table, 0);
  const source = sources.get(node.source);
  const { columns, rows } = await ask(source, sqlFor(node.table));
  return { columns, rows: withoutShardColumns(rows).map((row) => logicalRow(row, names, source, table)) };
}

export async function showTables({ sources, names }: Context, full: boolean): Promise<Report> {
  const { layout } = names;
  const title = `Tables_in_${layout.database}`;
  const physical = await sources.first.control<Record<string, string>[]>('SHOW FULL TABLES');
  const types = new Map(physical.map((row) => Object.values(row) as [string, string]));
  for (const name of types.keys()) if (names.isHidden(name) || layout.tables.has(name)) types.delete(name);
  for (const { name } of names.tables) types.set(name, 'BASE TABLE');
  for (const name of layout.views.keys()) types.set(name, 'VIEW');
  const rows = [...types].map(([name, type]) => ({ [title]: name, Table_type: type }));
  return {
    columns: [title, ...(full ? ['Table_type'] : [])].map((name) => textColumn(name)),
    rows: sortedBy(rows, title),
  };
}

async function showCreateTrigger(context: Context, name: string): Promise<Report> {
  const found = await findTrigger(context, name);
  if (!found) throw mysqlError('ER_TRG_DOES_NOT_EXIST', 'Trigger does not exist');
  const { table, physical } = found;
  const source = context.sources.get(nodeAt(table, 0).source);
  const { columns, rows } = await ask(source, `SHOW CREATE TRIGGER ${quoteName(physical)}`);
  const logical = rows.map((row) => logicalRow(row, context.names, source, table));
  // The server's head has the shard's names.
  const head = (text: string): string => {
    const { tokens, target } = new Code(text);
    const on = nameAt(tokens, target.next + 3);
    const edit = ({ name: token }: QualifiedName, logical: string): Edit =>
      replacing(token, token.kind === 'word' ? logical : quoteName(logical));
    return spliceText(text, [edit(target, found.name), ...(on ? [edit(on, table.name)] : [])]);
  };
  return {
    columns,
    rows: logical.map((row) => ({ ...row, 'SQL Original Statement': head(row['SQL Original Statement'] ?? '') })),
  };
}

/** `information_schema` describes itself. No other database is listed, so none is described. */
async function askElsewhere({ kind, words, name }: Show, schema: string, context: Context): Promise<Report> {
  if (!isInformationSchema(schema)) {
    throw unknownDatabase(schema);
  }
  const target =
    name === undefined
      ? `${kind === 'CREATE DATABASE' ? '' : 'FROM '}information_schema`
      : `information_schema.${quoteName(name)}`;
  return ask(context.sources.first, `${words} ${target}`);
}
