import { mysqlError } from '../../../mysql/errors.js';
import { quoteName, sameName } from '../../../mysql/quote.js';
import { dialectOf } from '../../../mysql/sql-mode.js';
import { refuse } from '../../refuse.js';
import type { Admin, Statement } from '../../sql/parse.js';
import { parseProcedure, type Procedure } from '../../sql/parse-procedure.js';
import { plainSql } from '../../sql/plain-sql.js';
import { nameAt } from '../../sql/table-names.js';
import type { Context } from '../context.js';
import { ownName } from '../ddl-names.js';
import { Code, type Part, tableVerbs, transactionVerbs } from './code.js';
import { asWritten, dialectModeOf } from './marks.js';
import { physicalName } from './reach.js';
import { calledRoutines, placeOf } from './routines.js';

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

/** A CALL that the router runs itself, statement by statement. */
export interface RoutedCall extends Routed {
  /** The functions that the router must run for it too, by their names in upper case. */
  readonly functions: ReadonlyMap<string, Routed>;
}

export interface Routed {
  readonly procedure: Procedure;
  /** The session variables that it was created under. */
  readonly settings: Readonly<Record<'sql_mode' | 'collation_connection', string>>;
}

/** The procedure is judged anew each time, since it may have been made past the router, or its tables split since. */
export async function planCall({ sql: whole, root }: Statement<Admin>, context: Context): Promise<Call | RoutedCall> {
  const { names } = context;
  const { layout } = names;
  const { tokens } = root;
  const target = nameAt(tokens, 1) ?? refuse('CALL with no name');
  const name = ownName(target, names);
  const call = new Code(`CREATE PROCEDURE ${quoteName(name)}() ${whole.slice(root.start, root.end)}`);
  const called = await calledRoutines(call, context);
  if (!called.some(({ head, target }) => head.noun === 'PROCEDURE' && sameName(target.name.value, name)))
    throw mysqlError('ER_SP_DOES_NOT_EXIST', `PROCEDURE ${layout.database}.${name} does not exist`);
  const place = placeOf(call, called, names);
  if (place === 'router') {
    const functions = new Map<string, Routed>();
    for (const { target } of called.filter(({ head, isRouted }) => isRouted && head.noun === 'FUNCTION'))
      functions.set(target.name.value.toUpperCase(), await readRouted('Function', target.name.value, context));
    return { ...(await readRouted('Procedure', name, context)), functions };
  }
  const source = place?.source ?? layout.firstSource.name;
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

/** The body in `information_schema` has lost its escapes, so this reads the whole definition. */
async function readRouted(
  noun: 'Procedure' | 'Function',
  name: string,
  { sources: { first } }: Context,
): Promise<Routed> {
  type Shown = Record<'sql_mode' | 'collation_connection' | `Create ${typeof noun}`, string>;
  const [shown] = await first.control<[Shown]>(`SHOW CREATE ${noun} ${quoteName(name)}`);
  const { sql_mode: mode, collation_connection: collation } = shown;
  const text = shown[`Create ${noun}`];
  if (!text) refuse(`the routine ${name}, which the router's account may not read`);
  const procedure = parseProcedure(plainSql(asWritten(text), first.flavor, dialectOf(mode)));
  return { procedure, settings: { sql_mode: dialectModeOf(text) ?? mode, collation_connection: collation } };
}
