import { quoteName } from '../../../mysql/quote.js';
import type { Context } from '../context.js';
import { Code } from './code.js';
import { calledRoutines } from './routines.js';
import type { Trigger } from './triggers.js';

/** How a statement can set off stored code. */
export interface Causes {
  /** The names that it calls. */
  readonly calls: readonly string[];
  /** The tables that it writes. */
  readonly written: readonly string[];
}

/** The tables that routines and triggers may use on a source, through others too. */
export async function tablesReached(
  { calls, written }: Causes,
  triggers: readonly Trigger[],
  context: Context,
): Promise<string[]> {
  const reached = new Set<string>();
  // A set's loop also meets what is added meanwhile.
  const changed = new Set(written);
  const follow = async (sql: string): Promise<void> => {
    const code = new Code(sql);
    // The router sees each statement of a procedure that it runs itself.
    for (const { parts } of [code, ...(await calledRoutines(code, context))].filter(({ isRouted }) => !isRouted)) {
      for (const { name } of parts.flatMap(({ tables }) => tables)) reached.add(name.value);
      for (const { name } of parts.flatMap((part) => part.written)) changed.add(name.value);
    }
  };
  if (calls.length > 0) await follow(`CREATE PROCEDURE p() DO ${calls.map((name) => `${quoteName(name)}()`).join()}`);
  for (const name of changed) for (const { table, sql } of triggers) if (table.name === name) await follow(sql);
  return [...reached];
}
