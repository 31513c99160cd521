import { singleTarget } from '../../plan/colocation.js';
import { planTrial } from '../../plan/trial.js';
import { refuse } from '../../refuse.js';
import { findRoutes } from '../../route/find-routes.js';
import type { Dml } from '../../sql/ast.js';
import type { Bound } from '../../sql/bound.js';
import { hasUnknownCalls } from '../../sql/portable.js';
import type { Context } from '../context.js';
import { ask, type Report } from './report.js';

/** MySQL's plan for the whole statement over one shard of each table. `head` is EXPLAIN with its options. */
export async function explainOnShard(
  head: string,
  bound: Bound<Dml>,
  { sources, planners, names }: Context,
): Promise<Report> {
  const { layout } = names;
  const { root } = bound.statement;
  const { prepared, routing } = await planners.plannerOf(bound.statement, layout);
  const routes = await findRoutes(routing, bound.values);
  const staysPut = root.kind === 'query' && !hasUnknownCalls(root) && singleTarget(routes, sources.first.name);
  if (/ANALYZE/i.test(head) && !staysPut) refuse('EXPLAIN ANALYZE of anything but a plain SELECT on one shard');
  const { source, edits } = planTrial(
    bound,
    prepared,
    routes,
    root.kind === 'query' ? undefined : prepared.analysis.refs[0],
  );
  const { database } = sources.get(source);
  const { columns, rows } = await ask(sources.get(source), `${head} ${bound.text(root, edits)}`);
  const logical = (text: string): string =>
    text.replace(/[\w$]+/g, (word) => (word === database ? layout.database : names.ofAny(word)));
  return {
    columns,
    rows: rows.map((row) =>
      Object.fromEntries(Object.entries(row).map(([name, value]) => [name, value && logical(value)])),
    ),
  };
}
