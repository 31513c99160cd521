import { quoteName } from '../../../mysql/quote.js';
import { createOrdered } from '../../../mysql/temporary-tables.js';
import { takeVariables, type VariableValue } from '../../backend/variables.js';
import type { Context } from '../context.js';
import type { Local, Scope } from './scope.js';

const table = 'segmint_local';
let declared = 0;

export function declareLocal(scope: Scope, name: string, type: string): Local {
  const local = { name, type, variable: `@local$${++declared}` };
  scope.declare('local', name, local);
  return local;
}

/** Undefined forgets the variable. */
export function setVariable(name: string, value: VariableValue | undefined, { state }: Context): void {
  state.variables = state.variables.with(new Map([[name, value]]));
}

/** The value passes through a column of the variable's type, so that rounding and errors are MySQL's own. */
export async function assign({ name, type, variable }: Local, sql: string, context: Context): Promise<void> {
  if (sql === 'NULL') return setVariable(variable, undefined, context);
  const column = quoteName(name);
  const link = await context.view.sources.first.acquire('scratch');
  try {
    await link.query(`${createOrdered(table, [`${column} ${type} NULL`])};
      INSERT INTO ${table} (${column}) VALUES (${sql}); SELECT ${column} INTO ${variable} FROM ${table} LIMIT 1`);
    setVariable(variable, (await takeVariables(link, [variable])).get(variable), context);
  } finally {
    await link.query(`DROP TEMPORARY TABLE IF EXISTS ${table}`).then(
      () => link.release(),
      () => link.destroy(),
    );
  }
}
