import { invariant } from '../../../errors.js';
import type { Value } from '../../../mysql/quote.js';
import type { Answer, Link, RowOptions } from '../../backend/link.js';
import type { Source } from '../../backend/source.js';
import type { Command } from '../../plan/command.js';
import type { FinishRead } from '../../plan/select/read-plan.js';
import type { Dml } from '../../sql/ast.js';
import type { Bound } from '../../sql/bound.js';
import type { Execution } from '../execution.js';
import { scanShards } from '../scan-shards.js';
import { stepsOf } from './consistently.js';
import { beginGathering, onScratch } from './finish.js';
import type { Gathering } from './gather.js';
import { planRead } from './plan-read.js';
import { commandOf } from './send.js';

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
  const { transaction } = shards;
  const planned = async (apart: boolean): Promise<FinishRead> => {
    const { way } = await planRead(execution, select, { use: 'store', apart });
    invariant(way.kind === 'finish', 'rows that are to be stored are finished on one source');
    return way;
  };
  let plan = await planned(false);
  const inPlace = plan.inputs.every(({ copied }) => copied === 'never');
  const own = transaction && inPlace && (await transaction.takesTemporaryTables(plan.last.source));
  if (transaction && inPlace && !own) plan = await planned(true);
  const { last } = plan;
  const stepOn = (gathering: Gathering, link?: Link): LastStep => ({
    source: shards.sources.get(last.source),
    query: (sql, options, values) =>
      link ? shards.readOn(link, { ...last, sql, values }, options) : shards.read({ ...last, sql, values }, options),
    after: (head) => commandOf(shards, { ...last, sql: [`${head} `, ...last.sql] }, (slot) => gathering.textOf(slot)),
  });
  return scanShards(shards, stepsOf(plan), async () => {
    const [gathering] = await beginGathering(plan, execution);
    return own ? send(stepOn(gathering)) : onScratch(plan, shards, gathering, (link) => send(stepOn(gathering, link)));
  });
}
