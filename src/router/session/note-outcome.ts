import { countRows } from '../../mysql/protocol/packet-run.js';
import { keepsWarningsWithoutTables } from '../../mysql/warnings.js';
import type { Answer } from '../backend/link.js';
import type { WriteHeader } from '../execute/header.js';
import type { Bound } from '../sql/bound.js';
import { findAll } from '../sql/walk.js';
import type { Context } from './context.js';
import { asOneTable } from './diagnostics.js';
import { amountOf } from './found-rows.js';

/** Keeps what later statements may ask about one that has ended well, and gives the number of its warnings. */
export function noteOutcome(answer: Answer | undefined, context: Context): number {
  const { view, state, session, observed } = context;
  const { diagnostics } = state;
  const { borrower } = view.sources;
  const { bound } = observed;
  const result = answer?.[0] ?? [];
  const header = Array.isArray(result) ? undefined : (result as WriteHeader);
  let count = header?.warningStatus || borrower.warningCount;
  let conditions = borrower.conditions;
  if (conditions && bound) {
    const named = conditions.map((each) => ({
      ...each,
      message: view.logical.names.inMessage(each.message, each.code),
    }));
    conditions = asOneTable(named, bound.statement.sql, bound.is('admin'));
    // A write's own count leaves out the warnings of the router's steps around it.
    const isCounted = header && !bound.is('control');
    count = Math.max(0, (isCounted ? header.warningStatus : borrower.listedCount) - (named.length - conditions.length));
    if (isCounted && header.warningStatus > 0)
      count = Math.max(count, Math.min(conditions.length, header.warningStatus));
    conditions = conditions.slice(0, count);
    if (header) withWarningCount(header, count);
  }
  // The next caller of a pool must find nothing.
  if (session.isOnPool || !bound) return count;

  diagnostics.rowCount = header?.affectedRows ?? -1;
  if (Array.isArray(result))
    diagnostics.foundRows = observed.foundRows ?? found(bound, countRows(result) + observed.rowsGiven);
  if (count > 0 || (diagnostics.warningCount > 0 && clearsWarnings(bound, context)))
    diagnostics.noteWarnings(conditions, count);
  return count;
}

export function noteFailure(error: unknown, { state, session }: Context): void {
  state.transactions.noteFailure();
  if (!session.isOnPool) state.diagnostics.noteError(error);
}

function withWarningCount(header: WriteHeader, count: number): void {
  header.warningStatus = count;
  header.info = header.info.replace(/(?<=Warnings: )\d+$/, String(count));
}

/** The rows that an OFFSET passed over were found too. */
function found(bound: Bound, given: number): number {
  const { root } = bound.statement;
  return root.kind === 'query' && given > 0 ? given + (amountOf(bound, root.limit?.offset) ?? 0) : given;
}

function clearsWarnings({ statement: { root } }: Bound, { state }: Context): boolean {
  if (root.kind === 'control' && root.action.endsWith('-warnings')) return false;
  return (
    !keepsWarningsWithoutTables(state.variables.flavor) || root.kind === 'admin' || findAll(root, 'table').length > 0
  );
}
