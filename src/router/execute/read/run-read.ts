import { invariant } from '../../../errors.js';
import { mysqlError } from '../../../mysql/errors.js';
import type { Answer, Overflow, RowOptions } from '../../backend/link.js';
import type { ReadPlan } from '../../plan/select/read-plan.js';
import type { Execution } from '../execution.js';
import { consistently } from './consistently.js';
import { runFinish } from './finish.js';
import { lockFirstRows } from './lock-first-rows.js';
import { runMerge } from './merge.js';
import { trueFields } from './true-fields.js';

export function runRead(plan: ReadPlan, execution: Execution, wanted: RowOptions | undefined): Promise<Answer> {
  const { way } = plan;
  const { shards } = execution;
  if (way.kind === 'single' && (shards.transaction?.hasInSnapshot(way.command.source) ?? true))
    return shards.read(way.command, wanted, way.isPointRead);
  invariant(way.kind !== 'page', 'a page is read by readPage');
  const { firstRows } = plan;
  if (firstRows) {
    const lock = (): Promise<Answer> => lockFirstRows(firstRows, execution, { ...wanted, overflow: undefined });
    return shards.transaction ? lock() : shards.atomically(lock, { maxAttempts: 1 });
  }
  let gaveRows = false;
  let held: unknown[] = [];
  const overflow: Overflow = (rows, fields) => {
    for (const row of rows) held.push(row);
    if (shards.snapshot.isTentative) return undefined;
    gaveRows = true;
    return wanted?.overflow?.(held.splice(0), trueFields(plan.fields, fields));
  };
  const options = wanted?.overflow ? { ...wanted, overflow } : wanted;
  const read = (): Promise<Answer> => {
    if (gaveRows) throw mysqlError('ER_LOCK_DEADLOCK', 'The read must start again, but has given rows; try it again');
    held = [];
    if (way.kind === 'single') return shards.read(way.command, options);
    return way.kind === 'merge' ? runMerge(way, execution, options) : runFinish(way, execution, options);
  };
  return consistently(plan, shards, read).then(([rows, fields]) => [
    held.length > 0 ? held.concat(rows) : rows,
    trueFields(plan.fields, fields),
  ]);
}
