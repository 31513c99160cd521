import { invariant } from '../../../errors.js';
import type { Value } from '../../../mysql/quote.js';
import type { Answer, RowOptions } from '../../backend/link.js';
import type { Source } from '../../backend/source.js';
import type { Command } from '../../plan/command.js';
import { isReadPlan } from '../../plan/plan.js';
import { splitterOf } from '../../read/plan-across.js';
import { Finish } from '../../read/run/finish.js';
import { gatherRest } from '../../read/run/gather.js';
import { asStep } from '../../read/run/send.js';
import type { Dml } from '../../sql/ast.js';
import type { Bound } from '../../sql/bound.js';
import { Call } from '../call.js';
import type { Execution } from '../execution.js';

/** A SELECT whose rows are all within reach of one connection. */
export interface LastStep {
  readonly source: Source;
  /** Sends any SQL on that connection, which takes several statements at once. */
  query<Rows = unknown>(sql: string, options?: RowOptions, values?: readonly Value[]): Promise<Answer<Rows>>;
  /** The SELECT after `head`, such as `INSERT INTO t (a, b)`, with the settings that it must run under. */
  after(head: string): Promise<Pick<Command, 'sql' | 'values'>>;
}

/** Runs a SELECT up to its last step, which `send` is to send. It must leave the connection as it found it. */
export async function withLastStep<T>(
  select: string | Bound<Dml>,
  execution: Execution,
  send: (step: LastStep) => Promise<T>,
): Promise<T> {
  const { shards } = execution;
  const plan = await execution.plan(select);
  invariant(isReadPlan(plan), 'a SELECT has the plan of a read');
  const call = new Call(execution, plan.bound, undefined);
  const splitter = splitterOf(plan.prepared);
  const split = await splitter.split(call, await call.route(plan.prepared));
  const source = shards.sources.get(split.home);
  const stepOf = (command: Command, query: LastStep['query']): LastStep => ({
    source,
    query,
    after: (head) => asStep(call, { ...command, sql: `${head} ${command.sql}` }),
  });
  let finish = new Finish(call, splitter, split);
  if (shards.transaction && finish.shipped.length === 0) {
    const command = finish.command();
    if (await shards.transaction.takesTemporaryTables(split.home))
      return send(stepOf(command, (sql, options, values) => shards.read({ ...command, sql, values }, options)));
    finish = new Finish(call, splitter, split, true);
  }
  const gathered = await finish.gatherSmall();
  await gatherRest(call, finish.shipped, gathered);
  const scratch = await finish.open('scratch');
  try {
    await finish.fill(scratch, gathered);
    const command = finish.command(gathered);
    return await send(
      stepOf(command, (sql, options, values) => shards.readOn(scratch.link, { ...command, sql, values }, options)),
    );
  } finally {
    void scratch.release();
  }
}
