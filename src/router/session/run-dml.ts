import { invariant } from '../../errors.js';
import { countRows, type RowPackets } from '../../mysql/protocol/packet-run.js';
import type { Answer, Overflow, RowOptions } from '../backend/link.js';
import type { Limits } from '../execute/execution.js';
import type { Executor } from '../execute/executor.js';
import type { WriteHeader } from '../execute/header.js';
import { streamLookup } from '../execute/keys/stream-lookup.js';
import type { Batch } from '../execute/read/batches.js';
import { HeldResult, heldRows, TooMuchToHold } from '../execute/read/byte-budget.js';
import { streamRead } from '../execute/read/stream.js';
import { Shards } from '../execute/shards.js';
import { isReadPlan, type Plan } from '../plan/plan.js';
import type { ReadOptions } from '../plan/select/read-plan.js';
import { refuse } from '../refuse.js';
import type { Dml, Query } from '../sql/ast.js';
import type { Bound } from '../sql/bound.js';
import { setsLastInsertId } from '../sql/functions.js';
import { hasUnknownCalls } from '../sql/portable.js';
import { checkOneQuery } from './assignments.js';
import type { Context } from './context.js';
import { countingOption, readAndCount } from './found-rows.js';
import { holdAssigned } from './hold-assigned.js';
import { type How, runStatement } from './run-statement.js';

export const shown: ReadOptions = { showsFields: true };
const mentionsLastInsertId = /last_insert_id/i;
/** A merge that can go on as a stream is given up beyond this, since what it has gathered is then thrown away. */
const firstTryBytes = 4 * 2 ** 20;

/** Runs a read or a write over the shards. Undefined when its rows have all gone to the sink. */
export async function runDml(bound: Bound<Dml>, context: Context): Promise<Answer | undefined> {
  const { view, state, observed, sink } = context;
  const shorter = view.limits.maxCopiedBytes === undefined ? undefined : holdAssigned(bound);
  if (shorter) return runDml(shorter.bound, context).finally(shorter.release);
  let held: HeldResult | undefined;
  const hold = (executor: Executor): void => {
    held?.release();
    counting(executor, (held = new HeldResult(executor.limits, (error) => view.sources.interrupt(error))).onGathered);
  };
  const work = async (executor: Executor): Promise<Answer> => {
    counting(executor, sink.onGathered);
    if (bound.is('query') && bound.statement.root.limit && countingOption(bound.statement.root)) {
      if (!sink.onGathered) hold(executor);
      const [answer, found] = await readAndCount(bound, executor, shown, heldRows(executor.limits, sink.format));
      observed.foundRows = found;
      return answer;
    }
    const plan = executor.planAtOnce(bound, shown) ?? (await executor.plan(bound, shown));
    if (view.sources.borrower.afterQuery) checkOneQuery(plan);
    if (sink.holdsAll && !sink.onGathered && bound.is('query') && !isPointRead(plan)) hold(executor);
    const mayBecomeStream = !sink.holdsAll && isStreamableMerge(plan, bound, context);
    if (mayBecomeStream) {
      const maxHeldBytes = Math.min(executor.limits.maxHeldBytes, firstTryBytes);
      executor.limits = { ...executor.limits, maxHeldBytes };
    }
    const wanted = mayBecomeStream ? { format: sink.format } : rowOptions(plan, executor, context);
    const answer = await executor.run(plan, wanted);
    const { insertId } = answer[0] as WriteHeader;
    if (executor.generatedId && insertId) state.diagnostics.lastInsertId.value = String(insertId);
    return answer;
  };
  try {
    return await execute(bound, context, work, { progress: observed });
  } catch (error) {
    if (sink.holdsAll || observed.gaveRows || !(error instanceof TooMuchToHold) || !isRepeatable(bound)) throw error;
    const sendAll = await beginStream(bound, context);
    await sendAll();
    return undefined;
  } finally {
    held?.release();
  }
}

/** Reads the first batch, until when a stale layout can still be put right. Gives the function that sends them all. */
export async function beginStream(bound: Bound<Query>, context: Context): Promise<() => Promise<void>> {
  const { view, sink } = context;
  let batches: AsyncGenerator<Batch<unknown>> | undefined;
  const begin = async (executor: Executor): Promise<() => Promise<void>> => {
    await batches?.return(undefined);
    const plan = await counting(executor, sink.onGathered).plan(bound, { ...shown, use: 'stream' });
    invariant(plan.kind === 'lookup' || isReadPlan(plan), 'a SELECT has the plan of a read');
    const { format } = sink;
    const rest = (batches =
      plan.kind === 'lookup' ? streamLookup(plan, executor, format) : streamRead(plan, executor, { format }));
    const first = await rest.next();
    return async () => {
      try {
        for (let next = first; !next.done; next = await rest.next()) {
          if (view.sources.borrower.interruption) throw view.sources.borrower.interruption;
          if ((await give(next.value.rows, next.value.fields, context)) === false) return;
        }
        await view.fencing.checkRead(executor.shards);
        sink.end(view.sources.borrower.warningCount);
      } finally {
        await rest.return(undefined);
      }
    };
  };
  return execute(bound, context, begin, { repeatable: false }).catch(async (error) => {
    await batches?.return(undefined);
    throw error;
  });
}

export function execute<T>(
  bound: Bound<Dml>,
  context: Omit<Context, 'sink'>,
  work: (executor: Executor) => Promise<T>,
  how: How = {},
): Promise<T> {
  const { view, state, session, observed } = context;
  const { temporary, transactions } = state;
  if (temporary?.isUsedBy(bound.statement) && !how.amend) {
    if (how.repeatable === false) refuse('streaming a long result that needs a temporary table');
    // Only a transaction keeps to the connection that has the tables.
    const run = (): Promise<T> =>
      state.joinOwnFirst().then(() => execute(bound, context, work, { ...how, amend: temporary.amend }));
    return transactions.current ? run() : transactions.asOneStatement(run);
  }
  const sets = mentionsLastInsertId.test(bound.statement.sql) && setsLastInsertId(bound.statement.root);
  const lent = {
    transaction: state.transactions.current,
    isolation: transactions.current ? undefined : transactions.isolationAlone(bound.statement),
    lastInsertId: sets ? state.diagnostics.lastInsertId : undefined,
    onPool: session.isOnPool,
  };
  return runStatement(view, () => (observed.shards = new Shards(view, view.fencing, bound, lent)), work, how);
}

export function counting(executor: Executor, onGathered: Limits['onGathered']): Executor {
  // A property that follows a spread takes V8 many times as long.
  if (onGathered) executor.limits = { onGathered, ...executor.limits };
  return executor;
}

export function give(rows: unknown[], columns: Answer[1], { view, observed, sink }: Context): ReturnType<Overflow> {
  observed.rowsGiven += countRows(rows);
  return sink.rows(rows as RowPackets[], view.logical.names.inColumns(columns));
}

/** A write that gives rows has been done by the time that they come, so they are neither counted nor held back. */
function rowOptions(plan: Plan, executor: Executor, context: Context): RowOptions {
  const { format, holdsAll } = context.sink;
  if (!executor.shards.bound.is('query')) return { format };
  if (holdsAll) return heldRows(executor.limits, format);
  const overflow: Overflow = (rows, columns) => {
    if (executor.isTentative) refuse('a long result from the new layout');
    context.observed.gaveRows = true;
    return give(rows, columns, context);
  };
  return { format, overflow, inRuns: isReadPlan(plan) && plan.way.kind === 'single' && !plan.queue };
}

function isPointRead(plan: Plan): boolean {
  return isReadPlan(plan) && plan.way.kind === 'single' && plan.way.isPointRead === true;
}

function isStreamableMerge(plan: Plan, bound: Bound<Dml>, { state }: Context): boolean {
  if (!isReadPlan(plan) || plan.way.kind !== 'merge' || plan.locking) return false;
  return !state.temporary?.isUsedBy(bound.statement) && isRepeatable(bound);
}

/** A stored function may write, and so must not run twice. A stream can't count the rows beyond its LIMIT. */
function isRepeatable(bound: Bound): bound is Bound<Query> {
  if (!bound.is('query')) return false;
  const { root } = bound.statement;
  return !hasUnknownCalls(root) && !(root.limit && countingOption(root));
}
