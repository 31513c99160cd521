import { quoteValue } from '../../mysql/quote.js';
import type { Call } from '../execute/call.js';
import type { Prepared } from '../plan/prepared.js';
import type { Routes } from '../plan/routes.js';
import { planTrial } from '../plan/trial.js';
import type { Query } from '../sql/ast.js';
import { contains, isAggregate } from '../sql/portable.js';
import { findAll } from '../sql/walk.js';
import { sqlModeOf } from './run/send.js';

/** What ONLY_FULL_GROUP_BY raises. The last four are MySQL 8's. */
const groupingErrnos = [1055, 1140, 1463, 3029, 3065, 3087, 3088];

const passed = { text: new WeakSet<Prepared>(), binary: new WeakSet<Prepared>() };

/**
 * A split statement runs without ONLY_FULL_GROUP_BY. Where that mode is on, MySQL first prepares the whole statement
 * over one shard of each table, which checks it and reads no row.
 */
export async function checkGrouping(
  call: Call,
  prepared: Prepared<Query>,
  home: string,
  routes: Routes,
): Promise<void> {
  const known = call.binary ? passed.binary : passed.text;
  if (known.has(prepared)) return;
  const { statement, analysis } = prepared;
  const { root } = statement;
  const selects = findAll(root, 'select');
  const groups =
    contains(root, isAggregate) || selects.some(({ groupBy, having, distinct }) => groupBy[0] ?? having ?? distinct);
  // Named in the error if that source is down.
  const nodes = analysis.refs
    .flatMap((ref) => (routes.get(ref) ?? []).map((shard) => ref.table.nodes[shard]!))
    .filter(({ source }) => source === home);
  if (!groups || !(await sqlModeOf(call.shards, home, nodes)).includes('ONLY_FULL_GROUP_BY'))
    return void known.add(prepared);

  const { source, edits } = planTrial(call.bound, prepared, routes);
  const { sql } = call.bound.sendable(root, edits);
  try {
    // Each connection keeps one statement of this name at most.
    await call.read({ source, nodes: [], sql: `PREPARE segmint_grouping FROM ${quoteValue(sql)}` });
  } catch (error) {
    const { errno, sqlState } = error as { errno?: number; sqlState?: string };
    // Any other mistake in the statement is left for its run to report.
    if (groupingErrnos.includes(errno!) || !/^(42|21|HY)/.test(sqlState ?? '') || errno === 1205) throw error;
    return;
  }
  // Whether `n + ?` is the grouped `n + ?` depends on the values.
  if (call.binary || !selects.some(({ groupBy }) => findAll(groupBy, 'param').length > 0)) known.add(prepared);
}
