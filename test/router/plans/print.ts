import { readdirSync } from 'node:fs';
import { planDdl } from '../../../src/router/plan/ddl/plan-ddl.ts';
import { isReadPlan, statementPlanner } from '../../../src/router/plan/plan.ts';
import { routesFor } from '../../../src/router/plan/routes.ts';
import { describeRead } from '../../../src/router/plan/select/describe-read.ts';
import { describeWrite } from '../../../src/router/plan/write/describe-write.ts';
import { StatementCache } from '../../../src/router/sql/statement-cache.ts';
import { findAll } from '../../../src/router/sql/walk.ts';
import { firstSource, layout, tableNamed } from './catalog.ts';

export const planFiles = readdirSync(import.meta.dirname)
  .filter((name) => name.endsWith('.plans'))
  .map((name) => `${import.meta.dirname}/${name}`);

const statements = new StatementCache();

export function planOf(sql) {
  const bound = statements.bindLiterals(sql);
  if (bound.is('admin')) return planDdl(bound, layout);
  const tables = new Map(findAll(bound.statement.root, 'table').map((node) => [node, tableNamed(node.name.value)]));
  const planner = statementPlanner(bound.statement, tables, { firstSource: 'a', flavor: firstSource.flavor });
  return planner.plan(bound, routesFor(planner.routing, bound.values), {});
}

function describe(sql) {
  try {
    const plan = planOf(sql);
    if (plan.kind !== 'read' && plan.kind !== 'write') return [plan.kind, ...(plan.sql ? [`a: ${plan.sql}`] : [])];
    const { plan: name, steps } = isReadPlan(plan) ? describeRead(plan) : describeWrite(plan);
    return [name, ...steps.map((step) => `${step.source}: ${step.sql}`)];
  } catch (error) {
    if (!error.code) throw error;
    return [`${error.code}: ${error.message}`];
  }
}

/** Quotes and repeated spaces are left out, and each shard of a union has a line. */
const readable = (line) =>
  line.replaceAll('`', '').replace(/ +/g, ' ').replaceAll(' UNION ALL (', '\n         UNION ALL (').trimEnd();

/** In a file of plans, a line at the margin is a statement or a # comment. The indented lines under it are its plan. */
export const statementsIn = (text) => text.split(/\r?\n/).filter((line) => /^[^\s#]/.test(line));

export function withPlans(text) {
  const lines = text.split(/\r?\n/).filter((line) => /^\S/.test(line));
  const blocks = lines.map((line) =>
    line.startsWith('#') ? line : [line, ...describe(line).map(readable)].join('\n    ') + '\n',
  );
  return blocks.join('\n');
}
