import { quoteName, quoteValue } from '../../../mysql/quote.js';
import { matching } from '../../../mysql/row-identity.js';
import { settle } from '../../../settle.js';
import { zip } from '../../../zip.js';
import { type Answer, asBytes, type RowOptions } from '../../backend/link.js';
import type { FirstRows } from '../../plan/select/read-plan.js';
import type { Query } from '../../sql/ast.js';
import { Bound } from '../../sql/bound.js';
import { parse, type Statement } from '../../sql/parse.js';
import type { Execution } from '../execution.js';

/** Other workers usually hold a few of the first rows. */
const spareCandidates = 16;
const rowsAtOnce = 100;

/** A row that a statement would give. */
export interface Candidate {
  /** Only this row meets it. */
  readonly condition: string;
  /** Of the columns that name it, by their quoted and qualified names. */
  readonly values: ReadonlyMap<string, Buffer>;
}

/**
 * Runs SKIP LOCKED or NOWAIT with a LIMIT. If each shard applied the LIMIT, it would lock rows that are not returned, and
 * hide them from other workers. So the first rows are found without locks, and the statement is run for one at a time.
 */
export async function lockFirstRows(
  plan: FirstRows,
  execution: Execution,
  options: RowOptions | undefined,
): Promise<{ answer: Answer; taken: Candidate[] }> {
  const { around, bound, start, end } = plan;
  const lock = async ({ condition }: Pick<Candidate, 'condition'>): Promise<Answer<unknown[]>> => {
    const statement = parse(`${around[0]}${condition} ${around[1]}`) as Statement<Query>;
    return execution.run(await execution.plan(bound.with(statement), plan.options), options);
  };
  const rows: unknown[] = [];
  const taken: Candidate[] = [];
  const tried = new Set<string>();
  let fields: Answer[1] | undefined;
  for (let count = end + spareCandidates, more = true; more && rows.length < end; count *= 4) {
    const found = await findCandidates(plan, execution, count);
    const untried = found.filter(({ condition }) => !tried.has(condition));
    while (untried.length > 0 && rows.length < end) {
      const next = untried.splice(0, Math.min(end - rows.length, rowsAtOnce));
      for (const { condition } of next) tried.add(condition);
      // No lock is waited for, so the order in which they are taken does not matter. Rows that are copied need turns.
      const answers = plan.tables.length === 1 ? await settle(next.map(lock)) : await inTurn(next, lock);
      for (const [candidate, [given, columns]] of zip(next, answers)) {
        fields = columns;
        rows.push(...given);
        if (given.length > 0) taken.push(candidate);
      }
    }
    more = found.length === count;
  }
  fields ??= (await lock({ condition: 'FALSE' }))[1];
  return { answer: [rows.slice(start), fields], taken: taken.slice(start) };
}

/** The first `count` rows, in order. */
async function findCandidates(plan: FirstRows, execution: Execution, count: number): Promise<Candidate[]> {
  const { shards } = execution;
  const statement = parse(`${plan.candidates} LIMIT ${count}`) as Statement<Query>;
  const [rows] = await shards.snapshot.runOnLatest(shards.transaction, async () =>
    execution.run<(Buffer | null)[][]>(await execution.plan(Bound.of(statement)), asBytes),
  );
  return rows.map((row) => {
    const cells = row.slice(-plan.keyCount);
    const values = new Map<string, Buffer>();
    const conditions = plan.tables.map((table) => {
      const own = cells.splice(0, 1 + table.identity.columns.length);
      for (const [{ name }, bytes] of zip(table.identity.columns, own.slice(1)))
        if (bytes) values.set(`${table.alias}.${quoteName(name)}`, bytes);
      return conditionOn(table, own);
    });
    return { condition: conditions.join(' AND '), values };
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

async function inTurn<T>(candidates: readonly Candidate[], lock: (candidate: Candidate) => Promise<T>): Promise<T[]> {
  const answers = [];
  for (const candidate of candidates) answers.push(await lock(candidate));
  return answers;
}
