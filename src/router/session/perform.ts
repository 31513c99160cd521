import type { Answer } from '../backend/link.js';
import { runDdl } from '../execute/ddl/run-ddl.js';
import { inInformationSchema } from '../logical/in-information-schema.js';
import { checkedViewOf } from '../logical/views/checked-view.js';
import { refuse } from '../refuse.js';
import type { Dml } from '../sql/ast.js';
import type { Bound } from '../sql/bound.js';
import type { Admin } from '../sql/parse.js';
import { keepingAssignments } from './assignments.js';
import { isCall, runCall } from './call.js';
import { withCheckOption } from './check-option.js';
import type { Context } from './context.js';
import { dropDatabase, dropsDatabase } from './drop-database.js';
import { withLimit } from './found-rows.js';
import { heedTableLocks } from './lock-tables.js';
import { NamedLocks, usesOnlyLocks } from './named-locks.js';
import { resolveReadOnly } from './read-only.js';
import { runCommand } from './run-command.js';
import { runDml } from './run-dml.js';
import { assignedIn, mentionsSession, withSessionValues } from './session-values.js';
import { viewerOf } from './show-session.js';
import { runOnTemporary } from './temporary-ddl.js';
import { startTimer } from './time-limit.js';

/** Runs one statement of any kind. Undefined when its result has gone to the sink already. */
export function perform(given: Bound, context: Context): Promise<Answer | undefined> {
  const { view, state, session } = context;
  const isPlain =
    !session.isConfined &&
    !session.isReadOnly &&
    state.isPlain &&
    !view.lockWatch.isWary &&
    !mentionsSession(given.statement);
  const known = isPlain ? view.logical.known(given) : undefined;
  return known?.isDml() ? runDml(known, context) : performAny(given, context);
}

/** Checks that the session may run a statement, and gives it as it is to be run. */
export async function admit(written: Bound, context: Omit<Context, 'sink'>): Promise<Bound> {
  const { view, state, session } = context;
  const { listedTablesOnly, catalog, logical } = view;
  const given = state.usesInformationSchema ? inInformationSchema(written, catalog.layout) : written;
  if (session.isConfined)
    await listedTablesOnly.check(given.statement, catalog.layout, state.transactions.current !== undefined);
  await state.checkHeld();
  const bound = given.isDml() && mentionsSession(given.statement) ? withSessionValues(given, context) : given;
  const resolved = await (session.isReadOnly
    ? resolveReadOnly(bound, context)
    : (logical.known(bound) ?? logical.resolve(bound, viewerOf(context))));
  if (state.tableLocks || view.lockWatch.isWary) await heedTableLocks(resolved.statement, context);
  return resolved;
}

async function performAny(given: Bound, context: Context): Promise<Answer | undefined> {
  const { view, state, session, sink } = context;
  if (given.is('admin') && !session.isConfined && !session.isReadOnly) {
    const answer = await state.joinOwnFirst().then(() => runOnTemporary(given, context));
    if (answer) return answer;
  }
  const bound = await admit(given, context);
  if (bound.is('control')) return runCommand(bound, context);
  state.transactions.beginUnlessAutocommit(bound.statement);
  await state.joinOwnFirst();
  if (!bound.is('query')) state.transactions.checkMayWrite();
  if (isCall(bound)) return runCall(bound, context);
  if (bound.is('admin') && dropsDatabase(bound.statement.root, view.catalog.layout.database))
    return dropDatabase(context);
  if (!bound.isDml()) return runAdmin(bound as Bound<Admin>, context);

  const { selectLimit } = state.variables;
  const limited = selectLimit && bound.is('query') && !sink.isInternal ? withLimit(bound, selectLimit) : bound;
  const checkedView = given.isDml() && checkedViewOf(given.statement.root, view.catalog.layout);
  const run = (): Promise<Answer | undefined> => {
    if (checkedView) return withCheckOption(checkedView, bound, context, () => runDml(bound, context));
    return usesOnlyLocks(limited.statement) ? runWithLocks(limited, context) : runDml(limited, context);
  };
  const assigned = assignedIn(bound.statement.root);
  const stop = startTimer(bound, context);
  try {
    return await (assigned.length > 0 ? keepingAssignments(assigned, ':=', context, run) : run());
  } finally {
    clearTimeout(stop);
  }
}

async function runAdmin(bound: Bound<Admin>, { view, state, sink }: Context): Promise<Answer> {
  const { logical, sources } = view;
  const options = { format: sink.format };
  const commit = (): Promise<void> => state.transactions.end('commit');
  sources.borrower.isStoppable = false;
  const dialectMode = state.variables.dialect && (state.variables.values.get('sql_mode')?.text ?? undefined);
  const answer = await logical.run(bound, { sources, options, commit, dialectMode });
  return answer ?? runDdl(view, bound, options, commit, { onGathered: sink.onGathered, ...view.limits });
}

async function runWithLocks(bound: Bound<Dml>, { view, state, session, sink }: Context): Promise<Answer> {
  if (session.isOnPool) refuse('named locks on the pool; use getConnection()');
  state.namedLocks ??= await NamedLocks.open(view.sources.first);
  return state.namedLocks.run(bound, { format: sink.format });
}
