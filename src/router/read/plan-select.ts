import type { LegacyPlan } from '../execute/call.js';
import { singleTarget } from '../plan/colocation.js';
import { commandFor } from '../plan/command.js';
import { explained } from '../plan/explanation.js';
import type { Prepared } from '../plan/prepared.js';
import type { Query } from '../sql/ast.js';
import { unknownCalls } from '../sql/portable.js';
import { planAcross } from './plan-across.js';

export function planSelect(prepared: Prepared<Query>): LegacyPlan {
  const mayWrite = unknownCalls(prepared.statement.root).length > 0;
  return {
    async run(call) {
      const routes = await call.route(prepared);
      const target = singleTarget(routes, call.shards.sources.first.name);
      if (!target) return (await planAcross(call, prepared, routes)).run(call);
      const command = commandFor(call.bound, prepared, target);
      return call.read(mayWrite ? { ...command, mayWrite } : command, call.options);
    },
    async explain(call) {
      const routes = await call.route(prepared);
      const target = singleTarget(routes, call.shards.sources.first.name);
      if (target) return explained('single shard', [commandFor(call.bound, prepared, target)]);
      return (await planAcross(call, prepared, routes)).explain(call);
    },
  };
}
