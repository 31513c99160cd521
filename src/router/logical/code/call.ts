import { mysqlError } from '../../../mysql/errors.js';
import { quoteName, sameName } from '../../../mysql/quote.js';
import { refuse } from '../../refuse.js';
import type { Admin, Statement } from '../../sql/parse.js';
import { nameAt } from '../../sql/table-names.js';
import type { Context } from '../context.js';
import { ownName } from '../ddl-names.js';
import { Code, type Part, tableVerbs, transactionVerbs } from './code.js';
import { physicalName } from './reach.js';
import { calledRoutines, checkRoutine } from './routines.js';

/** Where a CALL runs, and what it may leave on its connection. */
export interface Call {
  readonly source: string;
  readonly sql: string;
  /** Such as `the procedure close_day`, for refusals. */
  readonly title: string;
  /** The user variables that it may set, each with its `@`. */
  readonly variables: readonly string[];
  /** Whether it may begin or end a transaction, as DDL does too. */
  readonly controlsTransactions: boolean;
  readonly makesTemporaryTables: boolean;
}

/** The procedure is judged anew each time, since it may have been made past the router, or its tables split since. */
export async function planCall({ sql: whole, root }: Statement<Admin>, context: Context): Promise<Call> {
  const { names } = context;
  const { layout } = names;
  const { tokens } = root;
  const target = nameAt(tokens, 1) ?? refuse('CALL with no name');
  const name = ownName(target, names);
  const call = new Code(`CREATE PROCEDURE ${quoteName(name)}() ${whole.slice(root.start, root.end)}`);
  const called = await calledRoutines(call, context);
  if (!called.some(({ head, target }) => head.noun === 'PROCEDURE' && sameName(target.name.value, name)))
    throw mysqlError('ER_SP_DOES_NOT_EXIST', `PROCEDURE ${layout.database}.${name} does not exist`);
  for (const routine of called) routine.check(names);
  const source = checkRoutine(call, called, names)?.source ?? layout.firstSource.name;
  const parts = called.flatMap((routine) => routine.parts);
  const isTemporary = ({ tokens }: Part): boolean => tokens.slice(0, 4).some(({ key }) => key === 'TEMPORARY');
  return {
    source,
    sql: call.bodyFor(names, (table) => physicalName(layout, table, source)),
    title: call.title,
    variables: [...new Set([call, ...called].flatMap(({ variablesSet }) => variablesSet.map(({ value }) => value)))],
    controlsTransactions: parts.some(
      (part) => transactionVerbs.has(part.verb) || (tableVerbs.has(part.verb) && !isTemporary(part)),
    ),
    makesTemporaryTables: parts.some((part) => part.verb === 'CREATE' && isTemporary(part)),
  };
}
