import type { Answer, RowOptions } from '../../backend/link.js';
import type { WritePlan, WriteStep } from '../../plan/write/write-plan.js';
import { setsLastInsertId } from '../../sql/functions.js';
import type { Execution } from '../execution.js';
import { writeInFamily } from '../family/write-in-family.js';
import { setInsertId, type WriteHeader } from '../header.js';
import { insertRows } from './insert-rows.js';
import { insertUnsplit } from './insert-unsplit.js';
import { movingStep, sendAsWritten } from './send-writes.js';
import { writeById } from './write-by-id.js';
import { writeByKey } from './write-by-key.js';

export function runWrite(
  { step, family }: WritePlan,
  execution: Execution,
  options: RowOptions | undefined,
): Promise<Answer> {
  if (family) return writeInFamily(family, execution, () => runWrite({ kind: 'write', step }, execution, options));
  const { lastInsertId } = execution.shards;
  return lastInsertId ? runNumbering(step, execution, options, lastInsertId) : runStep(step, execution, options);
}

function runStep(step: WriteStep, execution: Execution, options: RowOptions | undefined): Promise<Answer> {
  switch (step.kind) {
    case 'send':
      if (!step.keyChange) return sendAsWritten(step, execution, options);
      return movingStep(step).then((moving) =>
        moving ? writeByKey(moving, execution, options) : sendAsWritten(step, execution, options),
      );
    case 'find by ID':
      return writeById(step, execution.shards, (next) => runStep(next, execution, options));
    case 'by key':
      return writeByKey(step, execution, options);
    case 'insert':
      return insertRows(step, execution, options);
    case 'insert unsplit':
      return insertUnsplit(step, execution, options);
  }
}

/** Unless it generates an ID, an INSERT or UPDATE reports the last value that it gave to LAST_INSERT_ID(). */
async function runNumbering(
  step: WriteStep,
  execution: Execution,
  options: RowOptions | undefined,
  session: { value: string },
): Promise<Answer> {
  const { root } = execution.shards.bound.statement;
  const before = session.value;
  const answer = await runStep(step, execution, options);
  if (Array.isArray(answer[0]) || execution.generatedId || root.kind === 'delete') return answer;
  const header = answer[0] as WriteHeader;
  const forEachRow = setsLastInsertId(root.kind === 'insert' ? [root.rows, root.query] : root);
  if (session.value !== before || (forEachRow && header.affectedRows > 0)) setInsertId(header, session.value);
  return answer;
}
