import { quoteName, quoteValue } from '../../../mysql/quote.js';
import { matching } from '../../../mysql/row-identity.js';
import { settle } from '../../../settle.js';
import { type Answer, asBytes, type RowOptions } from '../../backend/link.js';
import type { FirstRows } from '../../plan/select/read-plan.js';
import type { Query } from '../../sql/ast.js';
import { Bound } from '../../sql/bound.js';
import { parse, type Statement } from '../../sql/parse.js';
import type { Execution } from '../execution.js';

/** Other workers usually hold a few of the first rows. */
const spareCandidates = 16;
const rowsAtOnce = 100;

/**
 * Runs SKIP LOCKED or NOWAIT with a LIMIT. If each shard applied the LIMIT, it would lock rows that are not returned, and
 * hide them from other workers. So the first rows are found without locks, and the statement is run for one at a time.
 */
export async function lockFirstRows(
  plan: FirstRows,
  execution: Execution,
  options: RowOptions | undefined,
): Promise<Answer> {
  const { around, bound, start, end } = plan;
  const lock = async (condition: string): Promise<Answer<unknown[]>> => {
    const statement = parse(`${around[0]}${condition} ${around[1]}`) as Statement<Query>;
    return execution.run(await execution.plan(bound.with(statement), plan.options), options);
  };
  const rows: unknown[] = [];
  const tried = new Set<string>();
  let fields: Answer[1] | undefined;
  for (let count = end + spareCandidates, more = true; more && rows.length < end; count *= 4) {
    const found = await findCandidates(plan, execution, count);
    const untried = found.filter((condition) => !tried.has(condition));
    while (untried.length > 0 && rows.length < end) {
      const next = untried.splice(0, Math.min(end - rows.length, rowsAtOnce));
      for (const condition of next) tried.add(condition);
      // No lock is waited for, so the order in which they are taken does not matter. Rows that are copied need turns.
      const answers = plan.tables.length === 1 ? await settle(next.map(lock)) : await inTurn(next, lock);
      for (const [given, columns] of answers) [fields] = [columns, rows.push(...given)];
    }
    more = found.length === count;
  }
  return [rows.slice(start), fields ?? (await lock('FALSE'))[1]];
}

/** A condition for each of the first `count` rows, in order. */
async function findCandidates(plan: FirstRows, execution: Execution, count: number): Promise<string[]> {
  const { shards } = execution;
  const statement = parse(`${plan.candidates} LIMIT ${count}`) as Statement<Query>;
  const [rows] = await shards.snapshot.runOnLatest(shards.transaction, async () =>
    execution.run<(Buffer | null)[][]>(await execution.plan(Bound.of(statement)), asBytes),
  );
  return rows.map((row) => {
    const values = row.slice(-plan.keyCount);
    return plan.tables
      .map((table) => conditionOn(table, values.splice(0, 1 + table.identity.columns.length)))
      .join(' AND ');
  });
}

function conditionOn(
  { alias, identity, shardKey }: FirstRows['tables'][number],
  [key, ...parts]: (Buffer | null)[],
): string {
  const present = parts.flatMap((bytes) => bytes ?? []);
  // An outer join has made this row up.
  if (present.length === 0)
    return identity.columns.map(({ name }) => `${alias}.${quoteName(name)} IS NULL`).join(' AND ');
  const named = matching(identity, alias, [present]);
  if (!shardKey || !key) return named;
  // It is written as a caller would write it, since planning must read it to find the shard.
  const { sql, family } = shardKey;
  return `${named} AND ${sql} = ${family === 'integer' ? String(key) : quoteValue(family === 'binary' ? key : String(key))}`;
}

async function inTurn<T>(conditions: readonly string[], lock: (condition: string) => Promise<T>): Promise<T[]> {
  const answers = [];
  for (const condition of conditions) answers.push(await lock(condition));
  return answers;
}
