import { invariant } from '../../../errors.js';
import type { Answer, RowOptions } from '../../backend/link.js';
import type { ReadPlan } from '../../plan/select/read-plan.js';
import type { Execution } from '../execution.js';
import { consistently } from './consistently.js';
import { runFinish } from './finish.js';
import { lockFirstRows } from './lock-first-rows.js';
import { runMerge } from './merge.js';
import { trueFields, withTrueFields } from './true-fields.js';

export function runRead(plan: ReadPlan, execution: Execution, options: RowOptions | undefined): Promise<Answer> {
  const { way } = plan;
  const { shards } = execution;
  if (way.kind === 'single' && !shards.transaction) return shards.read(way.command, options);
  if (way.kind === 'single') return consistently(plan, shards, () => shards.read(way.command, options));
  const { firstRows } = plan;
  if (firstRows) {
    const lock = (): Promise<Answer> => lockFirstRows(firstRows, execution, options);
    return shards.transaction ? lock() : shards.atomically(lock, { maxAttempts: 1 });
  }
  invariant(way.kind !== 'page', 'a page is read by readPage');
  const decoding = withTrueFields(plan.fields, execution.driver, options);
  const running = consistently(plan, shards, () =>
    way.kind === 'merge' ? runMerge(way, execution, decoding) : runFinish(way, execution, decoding),
  );
  return running.then(([rows, fields]) => [rows, trueFields(plan.fields, fields)]);
}
