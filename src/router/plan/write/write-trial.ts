import { isSafeWithLimit } from '../../../mysql/safe-updates.js';
import type { Change, Insert } from '../../sql/ast.js';
import type { Bound } from '../../sql/bound.js';
import { hasUnknownCalls } from '../../sql/portable.js';
import type { Ref } from '../analysis.js';
import type { Prepared } from '../prepared.js';
import type { Routes } from '../routes.js';
import { planTrial } from '../trial.js';

/**
 * No server sees the whole of a write that runs in steps, so none would refuse it as it does for one table. A trial
 * shows the statement to one source, over one shard of each table, and changes no row.
 */
export interface WriteTrial {
  /** Stands for the statement under its layout, so that a trial that has passed is not made again. */
  readonly subject: object;
  readonly source: string;
  readonly sql: string;
  readonly hasStandIn: boolean;
  readonly callsStoredFunction: boolean;
  /** For `sql_safe_updates`: the verdict where a LIMIT gives one, or else the tables that must not be scanned. */
  readonly safe: boolean | readonly string[];
}

export function planWriteTrial(
  bound: Bound,
  prepared: Prepared<Change | Insert>,
  routes: Routes,
  written: readonly Ref[],
): WriteTrial {
  const { root } = prepared.statement;
  const { source, edits, hasStandIn } = planTrial(bound, prepared, routes, written[0]);
  const names = written.flatMap(({ alias, table }) => [alias, ...table.nodes.map((node) => node.table)]);
  return {
    subject: prepared.analysis,
    source,
    sql: bound.text(root, edits),
    hasStandIn,
    callsStoredFunction: hasUnknownCalls(root),
    safe:
      root.kind === 'insert' ||
      (root.limit ? isSafeWithLimit(prepared.flavor, root.kind, root.where !== undefined) : names),
  };
}
