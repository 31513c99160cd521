import type { Change, Insert } from '../../sql/ast.js';
import type { Bound } from '../../sql/bound.js';
import type { Prepared } from '../prepared.js';
import type { Routes } from '../routes.js';
import { changePlanner } from './change-planner.js';
import { familyWriteOf } from './family-write.js';
import { insertPlanner } from './insert-planner.js';
import type { WritePlan } from './write-plan.js';

export function writePlanner(prepared: Prepared<Insert | Change>): (bound: Bound, routes: Routes) => WritePlan {
  const { statement } = prepared;
  const { root } = statement;
  const stepFor =
    root.kind === 'insert'
      ? insertPlanner({ ...prepared, statement: { ...statement, root } })
      : changePlanner({ ...prepared, statement: { ...statement, root } });
  const familyOf = familyWriteOf(prepared);
  return (bound, routes) => ({ kind: 'write', step: stepFor(bound, routes), family: familyOf?.(bound.values) });
}
