import { mysqlError } from '../../mysql/errors.js';
import type { Table } from '../catalog/table.js';
import { refuse } from '../refuse.js';
import type { Dml, TableRef } from '../sql/ast.js';
import type { Bound } from '../sql/bound.js';
import type { Statement } from '../sql/parse.js';
import { Analysis } from './analysis.js';
import { singleTarget } from './colocation.js';
import type { LookupPlan } from './lookups.js';
import { type BoundQueue, queueIn } from './plan-queue.js';
import type { Prepared } from './prepared.js';
import { Rewriter } from './rewriter.js';
import { type Routes, type Routing, routingOf } from './routes.js';
import type { ReadOptions, ReadPlan } from './select/read-plan.js';
import { selectPlanner } from './select/select-planner.js';
import type { Surroundings } from './surroundings.js';
import type { WritePlan } from './write/write-plan.js';
import { writePlanner } from './write/write-planner.js';

/** How to run one call of a statement: plain data, which one executor runs and `explain` prints. */
export type Plan = (ReadPlan | WritePlan | LookupPlan) & { readonly queue?: BoundQueue };

/** The half of planning that is kept for a statement and its layout. All of it is pure. */
export interface StatementPlanner {
  readonly prepared: Prepared;
  readonly routing: readonly Routing[];
  /** The other half, for one call. `routes` are where its values lead. */
  plan(bound: Bound, routes: Routes, options: ReadOptions): Plan;
}

export function statementPlanner(
  statement: Statement<Dml>,
  tables: ReadonlyMap<TableRef, Table>,
  surroundings: Surroundings,
): StatementPlanner {
  const { root } = statement;
  const analysis = new Analysis(statement, tables);
  const missing = analysis.refs.find(({ table }) => table.listed && !table.schema);
  if (missing)
    throw mysqlError('ER_NO_SUCH_TABLE', `Table '${missing.table.name}' doesn't exist, or lacks some of its shards`);
  const keyless = statement.root.kind === 'insert' && tables.get(statement.root.table);
  if (keyless && keyless.awaitsKey)
    refuse(`rows in ${keyless.name} before it has its shard key column ${keyless.shardKey}`);
  const prepared = { statement, analysis, rewriter: new Rewriter(statement, analysis, surroundings), ...surroundings };
  const plan =
    root.kind === 'query'
      ? selectPlanner({ ...prepared, statement: { ...statement, root } })
      : writePlanner({ ...prepared, statement: { ...statement, root } });
  const queue = queueIn(analysis);
  const planWithQueue: StatementPlanner['plan'] = (bound, routes, options) => {
    const made = plan(bound, routes, options);
    const isSpread = queue && options.showsFields && !singleTarget(routes, surroundings.firstSource);
    return isSpread ? { ...made, queue: { ...queue, bound, options } } : made;
  };
  return { prepared, routing: routingOf(analysis, surroundings.listed), plan: queue ? planWithQueue : plan };
}

export function isReadPlan(plan: Plan): plan is ReadPlan {
  return plan.kind === 'read';
}
