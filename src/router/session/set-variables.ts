import { unsupportedFlag } from '../../mysql/sql-mode.js';
import { treatmentOf } from '../../mysql/system-variables.js';
import type { Link } from '../backend/link.js';
import { variableSql } from '../backend/session-settings.js';
import { readVariables, takeVariables, type VariableValue } from '../backend/variables.js';
import { refuse } from '../refuse.js';
import type { Expr } from '../sql/ast.js';
import type { Bound } from '../sql/bound.js';
import type { TransactionOptions } from '../sql/parse-control.js';
import type { Setting } from '../sql/parse-session.js';
import { contains, isBuiltIn } from '../sql/portable.js';
import { evaluate } from './assignments.js';
import type { Context } from './context.js';
import { systemVariableEdits } from './session-values.js';

type Values = Map<string, VariableValue | undefined>;

const connectionPair = ['character_set_connection', 'collation_connection'];
const characterSets = ['character_set_client', 'character_set_results', ...connectionPair];
/** Setting one of these sets the others too. */
const tied = [connectionPair, ['max_join_size', 'sql_big_selects']];
/** A connection's own can't be put back, so a user variable takes the value. */
const insertIdStandIn = '@#last_insert_id';

/** Has the first source run a SET, so that the checks, the conversions and the warnings are MySQL's own, and keeps the outcome. */
export async function setVariables(bound: Bound, given: readonly Setting[], context: Context): Promise<void> {
  const settings = given.filter((setting) => setting.target !== 'ignored');
  for (const { name } of given.filter((setting) => setting.target === 'ignored')) {
    const message = `${name} is ignored: each source keeps its own binary log, and logs every write`;
    context.view.sources.borrower.warn([{ level: 'Warning', code: 1105, message }]);
  }
  if (settings.length === 0) return;
  const sql = await setSqlOf(bound, settings, context);
  const names = [...new Set(settings.flatMap(namesOf))];
  const link = await context.view.sources.first.acquire('scratch');
  const values = await tryOn(link, sql, names).finally(() => link.release());
  const flag = unsupportedFlag(values.get('sql_mode')?.text ?? '');
  if (flag) refuse(`the SQL mode ${flag}`);

  const { state } = context;
  for (const setting of settings) {
    const [name = ''] = namesOf(setting);
    const text = values.get(name)?.text ?? '';
    const options = transactionOptionsOf(name, text);
    const isForNext = setting.target === 'system' && setting.bare;
    if (options)
      await state.transactions.apply({ kind: 'control', action: isForNext ? 'set-next' : 'set-session', options });
    if (name === 'autocommit') await state.transactions.apply({ kind: 'control', action: name, on: text === '1' });
    if (name === insertIdStandIn) state.diagnostics.lastInsertId.value = /^\d+$/.test(text) ? text : '0';
  }
  values.delete(insertIdStandIn);
  state.variables = state.variables.with(values);
}

function namesOf(setting: Setting): string[] {
  if (setting.target === 'names') return characterSets;
  const { name } = setting;
  if (name === 'last_insert_id' || name === 'identity') return [insertIdStandIn];
  return tied.find((names) => names.includes(name)) ?? [name];
}

/** As in MySQL, every value is worked out before any variable changes. */
async function setSqlOf(
  bound: Bound,
  settings: readonly Exclude<Setting, { target: 'ignored' }>[],
  context: Context,
): Promise<string> {
  const routed = settings.flatMap((setting) =>
    setting.target !== 'names' && needsRouter(setting.value) ? setting.value : [],
  );
  const values = await evaluate(bound, routed, context);
  const items = settings.map((setting) => {
    if (setting.target === 'names') return bound.text(setting.text);
    const { name, value } = setting;
    const target = namesOf(setting)[0] === insertIdStandIn ? insertIdStandIn : name;
    const sql = values[routed.indexOf(value)]?.sql ?? bound.text(value, systemVariableEdits(value, context));
    return `${variableSql(target)} = ${sql}`;
  });
  return `SET ${items.join(', ')}`;
}

function needsRouter(value: Expr): boolean {
  return contains(value, (node) =>
    node.kind === 'call'
      ? !isBuiltIn(node)
      : node.kind === 'query' || (node.kind === 'operation' && node.operator === ':='),
  );
}

async function tryOn(link: Link, sql: string, names: readonly string[]): Promise<Values> {
  const fixed = names.filter((name) => !name.startsWith('@') && treatmentOf(name) === 'fixed');
  // One that is unknown or global is for the SET to report.
  const before = fixed.length > 0 ? await readVariables(link, fixed).catch(() => undefined) : undefined;
  // A SET that fails may have done a part of its work.
  link.isSpoiled = true;
  await link.query(sql);
  if (fixed.length > 0) {
    const after = await readVariables(link, fixed);
    const changed = fixed.find((name) => after.get(name)?.sql !== before?.get(name)?.sql);
    if (changed) refuse(`changing ${changed}, which the router relies on`);
  }
  const earlier = names.includes('timestamp') && (await readVariables(link, ['timestamp'])).get('timestamp');
  const kept = names.filter((name) => !fixed.includes(name));
  const values: Values = kept.length > 0 ? await takeVariables(link, kept) : new Map();
  // A clock that has moved meanwhile was set running again.
  if (earlier && earlier.sql !== values.get('timestamp')?.sql) values.set('timestamp', undefined);
  link.isSpoiled = fixed.length > 0;
  return values;
}

function transactionOptionsOf(name: string, text: string): TransactionOptions | undefined {
  if (/^(transaction|tx)_read_only$/.test(name)) return { readOnly: text === '1' };
  const isolation = text.replace('-', ' ') as TransactionOptions['isolation'];
  return /^(transaction|tx)_isolation$/.test(name) ? { isolation } : undefined;
}
