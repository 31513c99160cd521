import { invariant } from '../../errors.js';
import { quoteName } from '../../mysql/quote.js';
import { codecOf } from '../../mysql/values/index.js';
import { type Answer, asBytes } from '../backend/link.js';
import type { BoundQueue, Match } from '../plan/plan-queue.js';
import type { Plan } from '../plan/plan.js';
import type { Dml } from '../sql/ast.js';
import { Bound } from '../sql/bound.js';
import { parse, type Statement } from '../sql/parse.js';
import { type Edit, inserting, replacing } from '../sql/splice.js';
import type { Execution } from './execution.js';
import { type Candidate, lockFirstRows } from './read/lock-first-rows.js';
import { planRead } from './read/plan-read.js';

/**
 * Runs a statement whose subquery takes a queue's first rows. Those are locked first, by themselves. The statement is
 * then told which they are, or else it would lock rows on every shard, and hide them from other workers.
 */
export async function runQueue(
  plan: Plan,
  queue: BoundQueue,
  execution: Execution,
  run: (plan: Plan) => Promise<Answer>,
): Promise<Answer> {
  const { bound, query, options } = queue;
  const { firstRows } = await planRead(execution, parsed(bound.text(query)), { apart: true });
  if (!firstRows) return run(plan);
  const take = async (): Promise<Answer> => {
    const { taken } = await lockFirstRows({ ...firstRows, options: {} }, execution, asBytes);
    const sql = bound.text({ start: 0, end: bound.statement.sql.length }, editsFor(queue, taken));
    return run(await execution.plan(parsed(sql), options));
  };
  const refusesToWait = query.lock?.clauses.some(({ wait }) => /NOWAIT/i.test(wait));
  return execution.shards.atomically(take, refusesToWait ? { maxAttempts: 1 } : undefined);
}

function parsed(sql: string): Bound<Dml> {
  return Bound.of(parse(sql) as Statement<Dml>);
}

function editsFor({ query, select, block, matches }: BoundQueue, taken: readonly Candidate[]): Edit[] {
  invariant(query.limit, 'a queue has a LIMIT');
  const named = taken.map(({ condition }) => `(${condition})`).join(' OR ') || 'FALSE';
  const edits = [
    select.where ? replacing(select.where, ` ${named} `) : inserting(select.end, ` WHERE ${named} `),
    // Without a LIMIT, a server would not let an UPDATE read its own table.
    replacing(query.limit, ` LIMIT ${Math.max(taken.length, 1)} `),
  ];
  const narrowing = matches.flatMap((match) => conditionOf(match, taken) ?? []).join(' AND ');
  if (!block?.from || !narrowing) return edits;
  const { where } = block;
  if (where) return [...edits, inserting(where.start, ` ${narrowing} AND (`), inserting(where.end, ')')];
  if (block.kind === 'select' && (block.having || block.groupBy.length + block.windows.length > 0)) return edits;
  return [...edits, inserting(block.kind === 'select' ? block.end : block.whereEnd, ` WHERE ${narrowing} `)];
}

/** Undefined unless the column is among those that name a row. */
function conditionOf({ outer, inner }: Match, taken: readonly Candidate[]): string | undefined {
  if (taken.length === 0) return 'FALSE';
  const name = `${quoteName(inner.ref.alias)}.${quoteName(inner.column.name)}`;
  const values = taken.flatMap((candidate) => candidate.values.get(name) ?? []);
  const sql = `${quoteName(outer.ref.alias)}.${quoteName(outer.column.name)}`;
  return values.length > 0 ? codecOf(outer.column).oneOf(sql, values) : undefined;
}
