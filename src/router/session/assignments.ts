import { isMysqlError, mysqlError } from '../../mysql/errors.js';
import { type Answer, Link } from '../backend/link.js';
import { variableSql } from '../backend/session-settings.js';
import { takeVariables, type VariableValue } from '../backend/variables.js';
import { header, type WriteHeader } from '../execute/header.js';
import type { Plan } from '../plan/plan.js';
import { refuse } from '../refuse.js';
import type { Expr } from '../sql/ast.js';
import type { Bound } from '../sql/bound.js';
import type { SessionCommand } from '../sql/parse-session.js';
import { hasUnknownCalls } from '../sql/portable.js';
import { type Edit, replacing } from '../sql/splice.js';
import { ask, type Context } from './context.js';
import { limiting } from './found-rows.js';
import { literalRows } from './literal-rows.js';

/**
 * Runs a statement that may set user variables, and takes their values from the connection that was sent `mark`. Each
 * query starts from the values before the statement, so one that is tried again counts nothing twice.
 */
export async function keepingAssignments<T>(
  names: readonly string[],
  mark: string,
  { view, state }: Pick<Context, 'view' | 'state'>,
  work: () => Promise<T>,
): Promise<T> {
  const { borrower } = view.sources;
  let values = new Map<string, VariableValue>();
  borrower.afterQuery = async (link, sql) => {
    if (link instanceof Link && sql.includes(mark) && !link.done) values = await takeVariables(link, names);
  };
  try {
    return await work();
  } finally {
    borrower.afterQuery = undefined;
    state.variables = state.variables.with(values);
  }
}

/** A variable carries its value from row to row only within one query. */
export function checkOneQuery(plan: Plan): void {
  const step = plan.kind === 'write' ? plan.step : undefined;
  const isOneWrite = step?.kind === 'insert unsplit' || (step?.kind === 'send' && step.writes.length === 1);
  const isOne =
    plan.kind === 'lookup' ? plan.bound.is('query') : plan.kind === 'read' ? plan.way.kind !== 'merge' : isOneWrite;
  if (!isOne) refuse('`:=` in a statement that takes several steps; set the variable with SELECT ... INTO');
}

/** The values of expressions, which may read any table, with their exact types. */
export async function evaluate(bound: Bound, exprs: readonly Expr[], context: Context): Promise<VariableValue[]> {
  const { state } = context;
  const names = exprs.map((expr, at) => (expr.kind === 'variable' && expr.name[1] !== '@' ? expr.name : `@#${at}`));
  const items = exprs.flatMap((expr, at) => (names[at] === `@#${at}` ? `@\`#${at}\` := (${bound.text(expr)})` : []));
  if (items.length > 0) await ask(`SELECT ${items.join(', ')}`, context);
  const values = names.map((name) => state.variables.values.get(name) ?? { sql: 'NULL', text: null });
  if (items.length > 0) state.variables = state.variables.with(new Map(names.map((_, at) => [`@#${at}`, undefined])));
  return values;
}

export async function selectInto(
  bound: Bound,
  { query, clause, names }: SessionCommand & { action: 'into' },
  context: Context,
): Promise<Answer> {
  const columns = names.map((_, at) => `c${at}`);
  const items = names.map((name, at) => `${variableSql(name)} := c${at}`);
  const before = context.state.variables;
  const take = (count: number, edits: readonly Edit[] = []): Promise<Answer> => {
    const inner = bound.text(query, [replacing(clause, ' '), ...edits]);
    return ask(
      `WITH \`#into\` (${columns.join()}) AS (${inner}) SELECT ${items.join()} FROM \`#into\` LIMIT ${count}`,
      context,
    );
  };
  const runsOnce = hasUnknownCalls(query);
  // Without a LIMIT of its own, a derived table may lose its order.
  const [rows, fields] = await take(2, runsOnce && query.orderBy.length > 0 ? limiting(query, '2') : []).catch(
    (error) => {
      if (!isMysqlError(error, 'ER_VIEW_WRONG_LIST', 'ER_WITH_COL_WRONG_LIST')) throw error;
      const message = 'The used SELECT statements have a different number of columns';
      throw mysqlError('ER_WRONG_NUMBER_OF_COLUMNS_IN_SELECT', message);
    },
  );
  const { length } = rows as Buffer[];
  if (length > 1) {
    context.state.variables = before;
    // MySQL keeps the first row, which the second has written over. A stored function must not run again for it.
    const [first = []] = literalRows(rows as Buffer[], fields);
    const assignments = names.map((name, at) => `${variableSql(name)} := ${first[at]}`);
    await (runsOnce ? ask(`SELECT ${assignments.join()}`, context) : take(1, limiting(query, '1')));
    throw mysqlError('ER_TOO_MANY_ROWS', 'Result consisted of more than one row');
  }
  const message = 'No data - zero rows fetched, selected, or processed';
  if (length === 0) context.view.sources.borrower.warn([{ level: 'Warning', code: 1329, message }]);
  const answer = header();
  (answer[0] as WriteHeader).affectedRows = length;
  return answer;
}
