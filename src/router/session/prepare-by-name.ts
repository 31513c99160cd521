import { mysqlError } from '../../mysql/errors.js';
import type { Answer } from '../backend/link.js';
import { editedSql } from '../logical/edit-statement.js';
import type { Dml, Expr } from '../sql/ast.js';
import { Bound } from '../sql/bound.js';
import type { SessionCommand } from '../sql/parse-session.js';
import { parse, type Statement } from '../sql/parse.js';
import { replacing, spliceText } from '../sql/splice.js';
import { evaluate } from './assignments.js';
import type { Context } from './context.js';

type Command<Action> = SessionCommand & { action: Action };

const maxStatements = 1000;
const maxCharacters = 2 ** 22;

export async function prepare(bound: Bound, { name, text }: Command<'prepare'>, context: Context): Promise<void> {
  const prepared = (context.state.prepared ??= new Map<string, Statement>());
  prepared.delete(name);
  const statement = await statementOf(bound, text, context);
  const characters = [...prepared.values(), statement].reduce((sum, { sql }) => sum + sql.length, 0);
  if (prepared.size >= maxStatements || characters > maxCharacters) {
    const message = `A session may PREPARE ${maxStatements} statements, of 4 MiB together`;
    throw mysqlError('ER_MAX_PREPARED_STMT_COUNT_REACHED', message);
  }
  if (Bound.of(statement).isDml()) await context.session.describePlain(statement.sql);
  prepared.set(name, statement);
}

export async function execute(
  bound: Bound,
  command: Command<'execute'>,
  context: Context,
): Promise<Answer | undefined> {
  const { name, text } = command;
  const statement = text ? await statementOf(bound, text, context) : find(name, 'EXECUTE', context);
  if (command.values.length !== statement.params.length)
    throw mysqlError('ER_WRONG_ARGUMENTS', 'Incorrect arguments to EXECUTE');
  const values = await evaluate(bound, command.values, context);
  const edits = statement.params.map((param, at) => {
    const { sql = 'NULL', text = null } = values[at] ?? {};
    // As a parameter, text takes the collation of what it is compared with.
    return replacing(param, ` ${param.inLimit && /^\d+$/.test(text ?? '') ? text : sql.replace(/ COLLATE \w+$/, '')} `);
  });
  const { flavor } = context.state.variables;
  const isDml = Bound.of(statement).isDml();
  const sql = isDml ? editedSql(statement as Statement<Dml>, edits, flavor) : spliceText(statement.sql, edits);
  return context.session.perform(sql, context);
}

export function deallocate({ name }: Command<'deallocate'>, context: Context): void {
  find(name, 'DEALLOCATE PREPARE', context);
  context.state.prepared?.delete(name);
}

function find(name: string, verb: string, { state }: Context): Statement {
  const statement = state.prepared?.get(name);
  if (statement) return statement;
  throw mysqlError('ER_UNKNOWN_STMT_HANDLER', `Unknown prepared statement handler (${name}) given to ${verb}`);
}

async function statementOf(bound: Bound, text: Expr, context: Context): Promise<Statement> {
  const isText = text.kind === 'literal' && typeof text.value === 'string';
  const given = isText ? text.value : (await evaluate(bound, [text], context))[0]?.text;
  const statement = parse(context.state.variables.plain(String(given ?? 'NULL')));
  const { root } = statement;
  if (root.kind === 'control' && /^(prepare|execute|deallocate|set-for)$/.test(root.action))
    throw mysqlError('ER_UNSUPPORTED_PS', 'This command is not supported in the prepared statement protocol yet');
  return statement;
}
