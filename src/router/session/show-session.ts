import mysql from 'mysql2';
import { decodeRows } from '../../mysql/client/decode-rows.js';
import { Column } from '../../mysql/protocol/column.js';
import { unsignedFlag } from '../../mysql/protocol/constants.js';
import { textRow } from '../../mysql/protocol/rows.js';
import { type Answer, asText } from '../backend/link.js';
import type { Viewer } from '../logical/context.js';
import type { Row } from '../logical/reports/report.js';
import { refuse } from '../refuse.js';
import type { Bound } from '../sql/bound.js';
import type { SessionCommand } from '../sql/parse-session.js';
import { isSimple } from '../sql/portable.js';
import type { Context } from './context.js';
import { isOwnGlobal, systemValueOf } from './session-values.js';

type Command<Action> = SessionCommand & { action: Action };
type Cell = string | number | null;

const { Types, Charsets } = mysql;
const warningColumns = [text('Level', 7), number('Code', Types.LONG), text('Message', 512)];
const sessionColumns = [
  number('Id', Types.LONGLONG),
  ...['User', 'Host', 'db', 'Command'].map((name) => text(name, 255)),
  number('Time', Types.LONG),
  text('State', 30),
  text('Info', 65535),
];

export async function showVariables(
  bound: Bound,
  { isGlobal, filter }: Command<'show-variables'>,
  context: Context,
): Promise<Answer> {
  if (filter && !isSimple(filter)) refuse('a subquery, a variable or a stored function in SHOW VARIABLES');
  const sql = bound.text({ start: 0, end: bound.statement.sql.length });
  const [rows, columns] = await context.view.sources.first.query<string[][]>(sql, asText);
  const shown = rows.map(([name = '', value = '']) => {
    const own = isGlobal && !isOwnGlobal(name) ? undefined : systemValueOf(name, context);
    if (!own) return [name, value];
    const isSwitch = /^(ON|OFF)$/.test(value) && /^[01]$/.test(own.sql);
    return [name, isSwitch ? (own.sql === '1' ? 'ON' : 'OFF') : (own.text ?? '')];
  });
  return answerOf(columns, shown, context);
}

export function showWarnings({ onlyErrors, range }: Command<'show-warnings'>, context: Context): Answer {
  const listed = context.state.diagnostics.conditions.filter(({ level }) => !onlyErrors || level === 'Error');
  const rows = listed.slice(...range).map(({ level, code, message }) => [level, code, message]);
  return answerOf(warningColumns, rows, context);
}

export function countWarnings({ onlyErrors }: Command<'count-warnings'>, context: Context): Answer {
  const { errorCount, warningCount } = context.state.diagnostics;
  const column = number(`@@session.${onlyErrors ? 'error' : 'warning'}_count`, Types.LONGLONG);
  return answerOf([column], [[onlyErrors ? errorCount : warningCount]], context);
}

export function showSessions({ isFull }: Command<'show-sessions'>, context: Context): Answer {
  return answerOf(sessionColumns, sessionRows(context, { isFull }), context);
}

export function viewerOf(context: Pick<Context, 'view' | 'state' | 'session'>): Viewer {
  const named = (row: Cell[]): Row =>
    Object.fromEntries(sessionColumns.map(({ facts }, at) => [facts.name.toUpperCase(), row[at]?.toString() ?? null]));
  return {
    settings: context.state.variables.settings,
    processList: () => sessionRows(context, { isFull: true }).map(named),
  };
}

function sessionRows({ view, session }: Pick<Context, 'view' | 'session'>, { isFull }: { isFull: boolean }): Cell[][] {
  return view.sessions.seenBy(session).map(({ client: { id, user = '', host = 'localhost' }, sql, sinceMs }) => {
    const seconds = Math.floor((performance.now() - sinceMs) / 1000);
    const doing = sql
      ? ['Query', seconds, 'executing', sql.slice(0, isFull ? 65535 : 100)]
      : ['Sleep', seconds, '', null];
    return [id, user, host, view.catalog.layout.database, ...doing];
  });
}

function answerOf(columns: readonly Column[], rows: readonly Cell[][], { sink }: Context): Answer {
  const packets = rows.map((row) => textRow(row.map((cell) => (typeof cell === 'number' ? String(cell) : cell))));
  return [decodeRows(packets, columns, false, sink.format), columns];
}

function text(name: string, length: number): Column {
  const type = { characterSet: Charsets.UTF8MB4_GENERAL_CI, columnLength: 4 * length, columnType: Types.VAR_STRING };
  return Column.of({ schema: '', table: '', orgTable: '', name, orgName: '', ...type, flags: 0, decimals: 31 });
}

function number(name: string, columnType: number): Column {
  return text(name, 5).with({ characterSet: Charsets.BINARY, columnType, flags: unsignedFlag, decimals: 0 });
}
