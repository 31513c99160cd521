import { statuses } from '../../mysql/protocol/constants.js';
import type { Column } from '../../mysql/protocol/column.js';
import type { Answer, RowOptions } from '../backend/link.js';
import type { WriteHeader } from '../execute/header.js';
import { heldRows } from '../execute/read/byte-budget.js';
import type { Call } from '../logical/code/call.js';
import { refuse } from '../refuse.js';
import type { Bound } from '../sql/bound.js';
import type { Admin } from '../sql/parse.js';
import type { Transaction } from '../transaction/transaction.js';
import { keepingAssignments } from './assignments.js';
import type { Context } from './context.js';
import { runProcedure } from './procedure/run-procedure.js';
import type { RuntimeView } from './runtime.js';

export function isCall(bound: Bound): bound is Bound<Admin> {
  return bound.is('admin') && bound.statement.root.tokens[0]?.key === 'CALL';
}

/** Sends a procedure's results to the sink, and gives the header that ends them. */
export async function runCall(bound: Bound<Admin>, context: Context): Promise<Answer> {
  const { view: runtime, state, sink } = context;
  const transaction = state.transactions.current;
  const call = await runtime.logical.planCall(bound);
  if ('procedure' in call) return runProcedure(bound, call, context);
  const options = heldRows(runtime.limits, sink.format);
  const send = (): Promise<Answer> =>
    transaction ? callIn(transaction, call, bound, options) : callAlone(runtime, call, options);
  const names = [...new Set(call.variables.map((name) => name.toLowerCase()))];
  if (names.includes('@')) refuse(`${call.title} with a user variable whose name is quoted`);
  const [given, columns] = await (names.length > 0 ? keepingAssignments(names, call.sql, context, send) : send());
  const results = Array.isArray(given) ? given : [given];
  const last = results.pop() as WriteHeader;
  if (!transaction && last.serverStatus & statuses.inTransaction)
    refuse(`${call.title}, which left a transaction open; that has been rolled back`);
  for (const [at, rows] of results.entries()) {
    await sink.rows(rows as Buffer[], runtime.logical.names.inColumns(columns[at] as unknown as Column[]), true);
    sink.end(0, true);
  }
  return [{ ...last, insertIds: [] }, []];
}

async function callAlone({ sources }: RuntimeView, call: Call, options: RowOptions): Promise<Answer> {
  const link = await sources.get(call.source).acquire('statement');
  link.isSpoiled = call.controlsTransactions || call.makesTemporaryTables;
  try {
    return await link.query(call.sql, options);
  } finally {
    link.release();
  }
}

async function callIn(
  transaction: Transaction,
  call: Call,
  { statement }: Bound,
  options: RowOptions,
): Promise<Answer> {
  // It would commit this source's part alone.
  if (call.controlsTransactions) refuse(`${call.title} in a transaction, which it may end`);
  if ((await transaction.isolation(call.source)) === 'REPEATABLE READ')
    await transaction.enterSnapshot([call.source], statement);
  if (call.makesTemporaryTables) (await transaction.link(call.source)).isSpoiled = true;
  return transaction.write(call.source, call.sql, options);
}
