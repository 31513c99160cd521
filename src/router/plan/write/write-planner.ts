import type { Change, Insert } from '../../sql/ast.js';
import type { Bound } from '../../sql/bound.js';
import { ChangePlan } from '../../write/plan-change.js';
import { planInsert } from '../../write/plan-insert.js';
import type { Prepared } from '../prepared.js';
import type { Routes } from '../routes.js';
import type { WritePlan } from './write-plan.js';

export function writePlanner(prepared: Prepared<Insert | Change>): (bound: Bound, routes: Routes) => WritePlan {
  const legacy =
    prepared.statement.root.kind === 'insert'
      ? planInsert(prepared as Prepared<Insert>)
      : new ChangePlan(prepared as Prepared<Change>);
  return (bound) => ({ kind: 'write', bound, legacy });
}
