import { mysqlError } from '../../mysql/errors.js';
import type { Layout } from '../catalog/layout.js';
import { Analysis } from '../plan/analysis.js';
import type { Plan, Prepared } from '../plan/plan.js';
import { Rewriter } from '../plan/rewriter.js';
import { planRoutes } from '../plan/routes.js';
import { planSelect } from '../read/plan-select.js';
import type { Change, Dml, Insert, Query } from '../sql/ast.js';
import type { Statement } from '../sql/parse.js';
import { ChangePlan } from '../write/plan-change.js';
import { planInsert } from '../write/plan-insert.js';

export interface Planned {
  readonly prepared: Prepared;
  readonly plan: Plan;
}

/** A plan lives as long as its layout does, and its statement stays in the binder's cache. */
const plans = new WeakMap<Layout, WeakMap<Statement, Planned>>();

export function cachedPlan(statement: Statement, layout: Layout): Planned | undefined {
  return plans.get(layout)?.get(statement);
}

export async function planFor(statement: Statement<Dml>, layout: Layout): Promise<Planned> {
  const cached = cachedPlan(statement, layout);
  if (cached) return cached;
  const analysis = await Analysis.of(statement.root, layout);
  const missing = analysis.refs.find(({ table }) => table.listed && !table.schema);
  if (missing)
    throw mysqlError('ER_NO_SUCH_TABLE', `Table '${missing.table.name}' doesn't exist, or lacks some of its shards`);
  const prepared = {
    statement,
    layout,
    analysis,
    rewriter: new Rewriter(statement, analysis),
    route: planRoutes(analysis),
  };
  const planned = { prepared, plan: choose(prepared) };
  if (!plans.has(layout)) plans.set(layout, new WeakMap());
  plans.get(layout)!.set(statement, planned);
  return planned;
}

function choose(prepared: Prepared): Plan {
  const { kind } = prepared.statement.root;
  if (kind === 'query') return planSelect(prepared as Prepared<Query>);
  return kind === 'insert' ? planInsert(prepared as Prepared<Insert>) : new ChangePlan(prepared as Prepared<Change>);
}
