import { setTimeout as sleep } from 'node:timers/promises';
import { isMysqlError } from '../../mysql/errors.js';
import type { Call } from '../execute/call.js';
import { cachedPlan, planFor, type Planned } from '../route/planner.js';
import type { Dml } from '../sql/ast.js';
import type { Statement } from '../sql/parse.js';

const maxAttempts = 8;

/**
 * Plans a statement and hands it to `use`. If the layout turns out to be stale, does so again with a fresh one.
 * A read that is not `repeatable`, such as a stream, stays on the authoritative layout.
 */
export async function runStatement<T>(
  first: Call,
  use: (call: Call, planned: Planned) => Promise<T>,
  { repeatable = true } = {},
): Promise<T> {
  const { catalog, phases } = first.runtime;
  const statement = first.statement as Statement<Dml>;
  const run = (call: Call): Promise<T> => {
    const planned = cachedPlan(statement, call.layout);
    return planned ? use(call, planned) : planFor(statement, call.layout).then((made) => use(call, made));
  };
  let rechecked = false;
  for (let attempt = 1, call = first; ; attempt++) {
    try {
      const concerned = phases.concerns(call);
      if (concerned) call = await phases.enter(call, attempt > 1);
      const result = await (concerned ? phases.run(call, repeatable, run) : run(call));
      if (!phases.trusts(call)) await phases.checkResult(call, result);
      return result;
    } catch (error) {
      const stale = phases.isStale(error) && attempt < maxAttempts;
      // Another router, or a person, may have changed the table.
      const redefined: boolean =
        !rechecked && isMysqlError(error, 'ER_NO_SUCH_TABLE', 'ER_BAD_FIELD_ERROR', 'ER_WRONG_VALUE_COUNT_ON_ROW');
      if (!stale && !redefined) throw error;
      rechecked ||= redefined;
      if (attempt > 1) await sleep(2 ** attempt);
      first.touched.clear();
      call = first.with({ layout: await catalog.refresh({ thorough: redefined }) });
    }
  }
}
