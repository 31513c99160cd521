import { invariant } from '../../../errors.js';
import { mysqlError } from '../../../mysql/errors.js';
import type { Answer, Overflow, RowOptions } from '../../backend/link.js';
import type { ReadPlan } from '../../plan/select/read-plan.js';
import type { Execution } from '../execution.js';
import { consistently } from './consistently.js';
import { runFinish } from './finish.js';
import { runMerge } from './merge.js';
import { trueFields } from './true-fields.js';

export function runRead(plan: ReadPlan, execution: Execution, wanted: RowOptions | undefined): Promise<Answer> {
  const { way } = plan;
  const { shards } = execution;
  if (way.kind === 'single' && !shards.transaction) return shards.read(way.command, wanted, way.isPointRead);
  invariant(way.kind !== 'page', 'a page is read by readPage');
  let gaveRows = false;
  const overflow: Overflow = (rows, fields) => (
    (gaveRows = true),
    wanted?.overflow?.(rows, trueFields(plan.fields, fields))
  );
  const options = wanted?.overflow ? { ...wanted, overflow } : wanted;
  const read = (): Promise<Answer> => {
    if (gaveRows) throw mysqlError('ER_LOCK_DEADLOCK', 'The read must start again, but has given rows; try it again');
    if (way.kind === 'single') return shards.read(way.command, options);
    return way.kind === 'merge' ? runMerge(way, execution, options) : runFinish(way, execution, options);
  };
  return consistently(plan, shards, read).then(([rows, fields]) => [rows, trueFields(plan.fields, fields)]);
}
