import { quoteValue } from '../../mysql/quote.js';
import type { VariableValue } from '../backend/variables.js';
import { edited, editedSql } from '../logical/edit-statement.js';
import { refuse } from '../refuse.js';
import type { Dml, FunctionCall, Variable } from '../sql/ast.js';
import type { Bound } from '../sql/bound.js';
import { setsLastInsertId } from '../sql/functions.js';
import { namingParts } from '../sql/literals.js';
import type { Statement } from '../sql/parse.js';
import { type Edit, inserting, replacing } from '../sql/splice.js';
import { findAll } from '../sql/walk.js';
import type { Context } from './context.js';
import { unsigned } from './session-state.js';
import { textValue } from './variables.js';

type Asker = Pick<Context, 'view' | 'state' | 'session'>;

const sessionWords =
  /@|last_insert_id|row_count|found_rows|connection_id|_lock|max_execution_time|current_user|(user|version)\s*\(/i;

const leftByEarlier = /^(last_insert_id|identity|row_count|found_rows|warning_count|error_count)$/i;

/** True of every statement that asks something of its session, so that the others are spared the search. */
export function mentionsSession({ sql }: Statement): boolean {
  return sessionWords.test(sql);
}

export function versionOf({ sources }: Pick<Context['view'], 'sources'>): string {
  return `${sources.first.facts?.version}-segmint`;
}

/** The user variables that are given a value with `:=`. */
export function assignedIn(root: object): string[] {
  return findAll(root, 'operation').flatMap(({ operator, operands: [target] }) =>
    operator === ':=' && target?.kind === 'variable' ? target.name : [],
  );
}

/** The statement with the session's own values in place of what a source would answer for its connection. */
export function withSessionValues(bound: Bound<Dml>, asker: Asker): Bound<Dml> {
  const { statement } = bound;
  const { root } = statement;
  const { variables } = asker.state;
  const settings = systemVariableEdits(root, asker);
  const edits = [...settings, ...findAll(root, 'call').flatMap((call) => callEdits(call, root, asker))];
  const used = findAll(root, 'variable').filter(({ name }) => !name.startsWith('@@'));
  // Drivers ask for the same settings again and again, so those statements and their plans are kept.
  if (used.length === 0 && edits.length > 0 && edits.length === settings.length)
    return bound.with(
      asker.view.binder.statements.parse(editedSql(statement, edits, variables.flavor)) as Statement<Dml>,
    );
  if (used.length === 0) return bound.with(edited(statement, edits, variables.flavor));
  // The connections have the variables too, but only a literal can choose a shard.
  const [assigned, naming] = [assignedIn(root), findAll(namingParts(root), 'variable')];
  for (const variable of used.filter((each) => !assigned.includes(each.name) && !naming.includes(each))) {
    const literal = variables.literalOf(variable.name);
    if (literal) edits.push(replacing(variable, ` ${literal} `));
  }
  // A copy is planned anew. The types of its result depend on this session's values.
  return bound.with({ ...edited(statement, edits, variables.flavor) });
}

export function systemVariableEdits(root: object, asker: Asker): Edit[] {
  return findAll(root, 'variable').flatMap((variable: Variable) => {
    const [, scope = '', name] = /^@@(?:(\w+)\.)?(.*)$/.exec(variable.name.toLowerCase()) ?? [];
    if (!name || (scope === 'global' && !isOwnGlobal(name))) return [];
    checkOnPool(name, variable.name, asker);
    // The steps of a read across shards run under a mode of their own.
    const isMasked = name === 'sql_mode' && findAll(root, 'table').length > 0;
    const value = systemValueOf(name, asker) ?? (isMasked ? textValue(asker.state.variables.firstSqlMode) : undefined);
    return value ? replacing(variable, typedAs(variable.name, value.sql)) : [];
  });
}

/**
 * No one source's GTIDs describe the database. Told that there are some, mysqldump would lock every table to read them,
 * and write them into its dump.
 */
export function isOwnGlobal(name: string): boolean {
  return /^(version|gtid_(mode|executed|purged))$/.test(name);
}

export function systemValueOf(name: string, { view, state, session }: Asker): VariableValue | undefined {
  if (name === 'version') return textValue(versionOf(view));
  if (isOwnGlobal(name)) return textValue(name === 'gtid_mode' ? 'OFF' : '');
  return name === 'pseudo_thread_id' ? unsigned(session.client.id) : state.systemValue(name);
}

function callEdits(call: FunctionCall, root: Dml, asker: Asker): Edit[] {
  const { view, state, session } = asker;
  const { name, args } = call;
  const { id, user, host = 'localhost' } = session.client;
  const { lastInsertId, rowCount, foundRows } = state.diagnostics;
  if (name === 'IS_USED_LOCK') return asSessionId(call, asker);
  if (args.length > 0 || (name === 'LAST_INSERT_ID' && setsLastInsertId(root))) return [];
  checkOnPool(name, `${name}()`, asker);
  const is = (sql: string): Edit[] => [replacing(call, sql)];
  const isText = (text: string): Edit[] => is(typedAs('@@version', quoteValue(text)));
  if (name === 'LAST_INSERT_ID') return is(unsigned(lastInsertId.value).sql);
  if (name === 'CONNECTION_ID') return is(unsigned(id).sql);
  if (name === 'ROW_COUNT' || name === 'FOUND_ROWS') return is(asBigint(name === 'ROW_COUNT' ? rowCount : foundRows));
  if (name === 'VERSION') return isText(versionOf(view));
  if (user === undefined || !/^((SESSION|SYSTEM|CURRENT)_)?USER$/.test(name)) return [];
  return isText(`${user}@${name === 'CURRENT_USER' ? '%' : host}`);
}

/** Turns the source's thread that holds a lock into the session that it serves. Any other gets a number that none has. */
function asSessionId({ start, end }: FunctionCall, { view }: Asker): Edit[] {
  const holders = view.sessions.all.filter(({ lockThreadId }) => lockThreadId !== undefined);
  const cases = holders.map(({ client, lockThreadId }) => `WHEN ${lockThreadId} THEN ${client.id}`);
  const rest = `, 0) WHEN 0 THEN NULL ${cases.join(' ')} ELSE ${2 ** 32 - 1} END AS UNSIGNED)`;
  return [inserting(start, ' CAST(CASE IFNULL('), { start: end - 1, end, text: `)${rest}` }];
}

/** MariaDB would give a small constant a smaller type. */
function asBigint(number: number): string {
  return `IF(TRUE, ${number}, 9223372036854775807)`;
}

/** It has the variable's type and collation, and fails as the variable would on a server that lacks it. */
function typedAs(variable: string, sql: string): string {
  return `IF(TRUE, ${sql}, ${variable})`;
}

function checkOnPool(name: string, shown: string, { session }: Asker): void {
  if (session.isOnPool && leftByEarlier.test(name))
    refuse(`${shown} on the pool, since each statement may use another connection; use getConnection()`);
}
