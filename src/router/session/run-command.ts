import { mysqlError } from '../../mysql/errors.js';
import type { Answer } from '../backend/link.js';
import { header } from '../execute/header.js';
import { isInformationSchema } from '../logical/names.js';
import { refuse } from '../refuse.js';
import type { Bound } from '../sql/bound.js';
import { words } from '../sql/cursor.js';
import type { Control } from '../sql/parse-control.js';
import type { SessionCommand } from '../sql/parse-session.js';
import { evaluate, selectInto } from './assignments.js';
import { ask, type Context } from './context.js';
import { loadData } from './load-data.js';
import { lockTables } from './lock-tables.js';
import { deallocate, execute, prepare } from './prepare-by-name.js';
import { setVariables } from './set-variables.js';
import { countWarnings, showSessions, showVariables, showWarnings } from './show-session.js';

/** These neither leave anything for a later statement, nor ask about an earlier one. */
const standAlone = words('nothing use do kill flush load set-for show-variables show-sessions');

/** Runs a statement that is about its session. Undefined when its result has gone to the sink already. */
export async function runCommand(
  bound: Bound<Control | SessionCommand>,
  context: Context,
): Promise<Answer | undefined> {
  const { root } = bound.statement;
  const { view, state, session } = context;
  if (session.isOnPool && !standAlone.has(root.action))
    refuse(
      'transaction statements, SHOW WARNINGS, locks and SET on the pool, where the next statement may use another connection; use transaction() or getConnection()',
    );
  switch (root.action) {
    case 'show-variables':
      return showVariables(bound, root, context);
    case 'show-warnings':
      return showWarnings(root, context);
    case 'count-warnings':
      return countWarnings(root, context);
    case 'show-sessions':
      return showSessions(root, context);
    case 'into':
      return selectInto(bound, root, context);
    case 'execute':
      return execute(bound, root, context);
    case 'load':
      return loadData(bound, root, context);
    case 'set-for':
      return runWithSettings(bound, root, context);
    case 'set':
      await setVariables(bound, root.settings, context);
      break;
    case 'do':
      await ask(`SELECT ${root.values.map((value) => bound.text(value)).join(', ')}`, context);
      break;
    case 'prepare':
      await prepare(bound, root, context);
      return header('Statement prepared');
    case 'deallocate':
      deallocate(root, context);
      break;
    case 'use': {
      const isOwn = view.catalog.layout.isOwnSchema(root.database);
      if (!isOwn && !isInformationSchema(root.database))
        throw mysqlError('ER_BAD_DB_ERROR', `Unknown database '${root.database}'`);
      if (!isOwn && session.isOnPool) refuse('USE of another database on the pool; use getConnection()');
      state.usesInformationSchema = !isOwn;
      break;
    }
    case 'kill': {
      const id = root.id.kind === 'literal' ? root.id.value : (await evaluate(bound, [root.id], context))[0]?.text;
      view.sessions.kill(session, Number(id ?? 0), root.onlyQuery);
      break;
    }
    case 'lock':
      await lockTables(root.tables, context);
      break;
    case 'unlock':
      if (state.tableLocks && !state.isLockedWhole) await state.transactions.end('commit');
      await state.unlockTables();
      break;
    // The router keeps no table open, and has nothing unwritten.
    case 'flush':
      await state.transactions.end('commit');
      break;
    case 'nothing':
      break;
    default:
      view.sources.borrower.isStoppable = false;
      await state.steer(root);
  }
  return header();
}

async function runWithSettings(
  bound: Bound,
  { settings, statement }: SessionCommand & { action: 'set-for' },
  context: Context,
): Promise<Answer | undefined> {
  const { state, session } = context;
  if (
    settings.some((each) => each.target !== 'system' || /^(autocommit|transaction_|tx_|character_set)/.test(each.name))
  )
    refuse('this variable in SET STATEMENT');
  const before = state.variables.values;
  await setVariables(bound, settings, context);
  const changed = [...state.variables.values].filter(([name, value]) => before.get(name) !== value);
  try {
    return await session.perform(bound.text(statement), context);
  } finally {
    state.variables = state.variables.with(new Map(changed.map(([name]) => [name, before.get(name)])));
  }
}
