import { setImmediate as nextTurn } from 'node:timers/promises';
import { invariant } from '../../../errors.js';
import { isMysqlError, mysqlError, stateOf } from '../../../mysql/errors.js';
import type { Condition } from '../../../mysql/warnings.js';
import type { Answer } from '../../backend/link.js';
import type { VariableValue } from '../../backend/variables.js';
import { header, type WriteHeader } from '../../execute/header.js';
import type { Routed, RoutedCall } from '../../logical/code/call.js';
import { refuse } from '../../refuse.js';
import { Bound } from '../../sql/bound.js';
import { type Body, type Instruction, parseArguments } from '../../sql/parse-procedure.js';
import { type Admin, parse } from '../../sql/parse.js';
import { replacing, spliceText } from '../../sql/splice.js';
import { findAll } from '../../sql/walk.js';
import { evaluate } from '../assignments.js';
import { ask, type Context } from '../context.js';
import { literalRows } from '../literal-rows.js';
import { noteOutcome } from '../note-outcome.js';
import type { ResultSink } from '../result-sink.js';
import { give } from '../run-dml.js';
import { textValue } from '../variables.js';
import { assign, declareLocal, setVariable } from './locals.js';
import { type Local, type OpenCursor, type Raised, Scope } from './scope.js';
import { standInFor, withLocals } from './with-locals.js';

/** Where control goes, if not on to the next instruction: to a label, or out of a block whose handler has run. */
interface Jump {
  readonly to: string | Scope;
  readonly repeats?: boolean;
}

/** The name of a function's result, and the label that RETURN leaves. */
const result = '#result';

/** The warnings of a SELECT that are errors in an assignment, under a strict mode. */
const strictErrors = new Map<number, Parameters<typeof mysqlError>[0]>([
  [1292, 'ER_TRUNCATED_WRONG_VALUE'],
  [1365, 'ER_DIVISION_BY_ZERO'],
  [1411, 'ER_WRONG_VALUE_FOR_TYPE'],
]);

/** Follows a procedure that no one source could run, and gives each of its statements to the caller's session. */
export async function runProcedure(given: Bound<Admin>, call: RoutedCall, context: Context): Promise<Answer> {
  const { name, parameters } = call.procedure;
  const { state, session } = context;
  if (session.isOnPool) refuse(`the procedure ${name} on the pool, since a router runs it; use getConnection()`);
  const sql = given.text(given.statement.root);
  const args = parseArguments(sql);
  const targets = args.map((arg, at) => {
    if ((parameters[at]?.mode ?? 'IN') === 'IN') return undefined;
    if (arg.kind === 'variable' && !arg.name.startsWith('@@')) return arg.name;
    throw mysqlError('ER_SP_NOT_VAR_ARG', `OUT or INOUT argument ${at + 1} for routine ${name} is not a variable`);
  });
  const transaction = state.transactions.current;
  try {
    const values = await invoke(call, await evaluate(Bound.of(parse(sql)), args, context), call.functions, context);
    for (const [at, target] of targets.entries()) if (target) setVariable(target, values[at], context);
  } catch (error) {
    // Its handlers have had no chance to take back half of its work.
    if (!isForHandlers(error) && state.transactions.current !== transaction) await state.transactions.end('rollback');
    throw error;
  }
  const answer = header();
  (answer[0] as WriteHeader).affectedRows = Math.max(0, state.diagnostics.rowCount);
  return answer;
}

/** Gives the last values of the parameters, and after them a function's result. */
async function invoke(
  { procedure: { name, parameters, returns, body }, settings }: Routed,
  args: readonly VariableValue[],
  functions: RoutedCall['functions'],
  { procedures = [], ...outer }: Context,
): Promise<(VariableValue | undefined)[]> {
  if (procedures.includes(name)) refuse(`the routine ${name}, which only a router could run, calling itself`);
  if (args.length !== parameters.length) {
    const counts = `expected ${parameters.length}, got ${args.length}`;
    const title = `${returns ? 'FUNCTION' : 'PROCEDURE'} ${outer.view.catalog.layout.database}.${name}`;
    throw mysqlError('ER_SP_WRONG_NO_OF_ARGS', `Incorrect number of arguments for ${title}; ${counts}`);
  }
  const context = { ...outer, procedures: [...procedures, name] };
  const { state } = context;
  const before = state.variables.values;
  const scope = new Scope();
  const locals = parameters.map((each) => declareLocal(scope, each.name, each.type));
  try {
    for (const [at, local] of locals.entries())
      if (parameters[at]?.mode !== 'OUT') await assign(local, args[at]?.sql ?? 'NULL', context);
    for (const [setting, text] of Object.entries(settings)) setVariable(setting, textValue(text), context);
    if (returns) locals.push(declareLocal(scope, result, returns));
    const jump = await new Run(context, functions).all(body, scope);
    if (returns && !jump) throw mysqlError('ER_SP_NORETURNEND', `FUNCTION ${name} ended without RETURN`);
    return locals.map(({ variable }) => state.variables.values.get(variable));
  } finally {
    for (const each of [...Object.keys(settings), ...locals.map(({ variable }) => variable)])
      setVariable(each, before.get(each), context);
  }
}

/** A handler is written for MySQL's errors. It must not hide a refusal, a lost source or a KILL. */
function isForHandlers(error: unknown): error is Error & { errno: number; sqlState: string } {
  const isMysqls = error instanceof Error && 'errno' in error && 'sqlState' in error;
  return isMysqls && !/^(0A|08|70)/.test(String(error.sqlState)) && !isMysqlError(error, 'ER_QUERY_TIMEOUT');
}

class Run {
  readonly #context: Context;
  readonly #sink: ResultSink;
  readonly #functions: RoutedCall['functions'];

  constructor(context: Context, functions: RoutedCall['functions']) {
    const { sink } = context;
    this.#functions = functions;
    this.#context = context;
    this.#sink = {
      format: sink.format,
      holdsAll: sink.holdsAll,
      isInternal: true,
      rows: (rows, columns) => sink.rows(rows, columns, true),
      end: (warnings) => sink.end(warnings, true),
      ok() {},
    };
  }

  async all(body: Body, scope: Scope): Promise<Jump | undefined> {
    for (const instruction of body) {
      const jump = await this.#follow(instruction, scope);
      if (jump) return jump;
    }
    return undefined;
  }

  async #follow(instruction: Instruction, scope: Scope): Promise<Jump | undefined> {
    switch (instruction.kind) {
      case 'block':
        return this.#block(instruction.label, instruction.body, new Scope(scope));
      case 'loop':
        return this.#loop(instruction.label, instruction.body, scope);
      case 'leave':
      case 'iterate': {
        const { when, label, kind } = instruction;
        // A loop whose test fails is left too.
        let goesOn = false;
        const test = async (sql: string): Promise<unknown> => (goesOn = (await this.#value(sql, scope)).text === '0');
        const jump = when === undefined ? undefined : await this.#handling(scope, () => test(when));
        return jump ?? (goesOn ? undefined : { to: label, repeats: kind === 'iterate' });
      }
      case 'return': {
        let returned: Jump | undefined;
        const jump = await this.#handling(scope, async () => {
          await this.#simple({ kind: 'set', name: result, value: instruction.value, sql: '' }, scope);
          returned = { to: result };
        });
        return jump ?? returned;
      }
      case 'choice': {
        let branch: Body = [];
        const jump = await this.#handling(scope, async () => {
          const { text } = await this.#value(instruction.pick, scope);
          branch = instruction.branches[Number(text ?? -1)] ?? instruction.otherwise;
        });
        return jump ?? this.all(branch, scope);
      }
      default:
        return this.#handling(scope, () => this.#simple(instruction, scope));
    }
  }

  async #block(label: string, body: Body, scope: Scope): Promise<Jump | undefined> {
    try {
      const jump = await this.all(body, scope);
      return jump?.to === label || jump?.to === scope ? undefined : jump;
    } finally {
      for (const { variable } of scope.locals) setVariable(variable, undefined, this.#context);
    }
  }

  async #loop(label: string, body: Body, scope: Scope): Promise<Jump | undefined> {
    for (;;) {
      const jump = await this.all(body, scope);
      if (jump && !(jump.to === label && jump.repeats)) return jump.to === label ? undefined : jump;
      // A loop that asks no source anything must still let others run, and be stopped.
      await nextTurn();
      this.#beginStatement();
    }
  }

  async #handling(scope: Scope, work: () => Promise<unknown>): Promise<Jump | undefined> {
    this.#beginStatement();
    try {
      await work();
      return undefined;
    } catch (error) {
      if (!isForHandlers(error)) throw error;
      const found = scope.handlerFor(error);
      if (!found) throw error;
      const { handler, block } = found;
      const jump = await this.all(handler.body, new Scope(block, { error, block }));
      return jump ?? (handler.exits ? { to: block } : undefined);
    }
  }

  #beginStatement(): void {
    const { borrower } = this.#context.view.sources;
    if (borrower.interruption) throw borrower.interruption;
    borrower.beginStatement();
  }

  async #simple(instruction: Instruction, scope: Scope): Promise<void> {
    switch (instruction.kind) {
      case 'statement':
        return this.#statement(instruction.sql, scope);
      case 'set': {
        const local = scope.find('local', instruction.name);
        if (!local) return this.#statement(instruction.sql, scope);
        return this.#set([local], this.#value(instruction.value, scope));
      }
      case 'variables': {
        // Its names are looked up at once, so they don't mean the new variables.
        const value = instruction.value === 'NULL' ? undefined : this.#value(instruction.value, scope);
        const locals = instruction.names.map((name) => declareLocal(scope, name, instruction.type));
        return value && this.#set(locals, value);
      }
      case 'condition':
        return scope.declare('condition', instruction.name, instruction.condition);
      case 'handler':
        return void scope.handlers.push(instruction);
      case 'cursor':
        return scope.declare('cursor', instruction.name, { sql: instruction.sql, scope });
      case 'resignal':
        throw (
          scope.handledError ?? mysqlError('ER_RESIGNAL_WITHOUT_ACTIVE_HANDLER', 'RESIGNAL when handler not active')
        );
      case 'open':
      case 'fetch':
      case 'close': {
        const cursor = scope.find('cursor', instruction.name);
        invariant(cursor, 'MySQL has checked the names');
        if (instruction.kind === 'open') return this.#open(cursor);
        if (!cursor.rows) throw mysqlError('ER_SP_CURSOR_NOT_OPEN', 'Cursor is not open');
        if (instruction.kind === 'fetch') return this.#fetch(cursor.rows.next().value, instruction.into, scope);
        cursor.rows = undefined;
      }
    }
  }

  /** As in MySQL, a strict mode takes no doubtful value, and an assignment that fails leaves NULL. */
  async #set(locals: readonly Local[], value: Promise<VariableValue>): Promise<void> {
    const context = this.#context;
    try {
      const { sql } = await value;
      const doubt = context.view.sources.borrower.conditions?.find(({ code }) => strictErrors.has(code));
      const name = doubt && strictErrors.get(doubt.code);
      if (name && /STRICT_/.test(context.state.variables.values.get('sql_mode')?.text ?? ''))
        throw mysqlError(name, doubt.message);
      for (const local of locals) await assign(local, sql, context);
    } catch (error) {
      for (const { variable } of locals) setVariable(variable, undefined, context);
      throw error;
    }
  }

  async #statement(written: string, scope: Scope): Promise<void> {
    const { view, state, session } = this.#context;
    const { sql, targets } = withLocals(written, scope, state.variables);
    if (/^SIGNAL\b/i.test(sql)) return void (await view.sources.first.query(sql));
    const bound = view.binder.bind({ sql });
    const context = { ...this.#context, observed: this.#context.observed.ofPart(bound), sink: this.#sink };
    for (const local of targets) setVariable(standInFor(local), state.variables.values.get(local.variable), context);
    const assignTargets = async (): Promise<void> => {
      for (const local of targets)
        await assign(local, state.variables.values.get(standInFor(local))?.sql ?? 'NULL', context);
    };
    try {
      const answer = await session.perform(sql, context).catch(async (error) => {
        if (bound.is('control') && isMysqlError(error, 'ER_TOO_MANY_ROWS')) await assignTargets();
        throw error;
      });
      const warnings = noteOutcome(answer, context);
      const [result, columns = []] = answer ?? [];
      if (Array.isArray(result)) {
        await give(result, columns, context);
        context.sink.end(warnings);
      }
      // The warnings that a called procedure has dealt with may still be listed.
      const raised = /^CALL\b/i.test(sql)
        ? []
        : (view.sources.borrower.conditions ?? []).map((each) => new Warned(each));
      await assignTargets();
      const handled = raised.findLast((warning) => scope.handlerFor(warning));
      if (handled) throw handled;
    } finally {
      for (const local of targets) setVariable(standInFor(local), undefined, context);
    }
  }

  async #value(written: string, scope: Scope): Promise<VariableValue> {
    return this.#evaluated(withLocals(`SELECT ${written} AS v`, scope, this.#context.state.variables).sql);
  }

  /** The one value of a SELECT. The functions that no source can run go first, innermost ones before others. */
  async #evaluated(sql: string): Promise<VariableValue> {
    const statement = parse(sql);
    const call = findAll(statement.root, 'call').findLast(({ name }) => this.#functions.has(name));
    const routed = call && this.#functions.get(call.name);
    if (routed) {
      const args = await evaluate(Bound.of(statement), call.args, this.#context);
      const given = (await invoke(routed, args, this.#functions, this.#context)).at(-1);
      return this.#evaluated(spliceText(sql, [replacing(call, ` (${given?.sql ?? 'NULL'}) `)]));
    }
    const exprs = findAll(statement.root, 'select')[0]?.items.map(({ expr }) => expr) ?? [];
    const [value] = await evaluate(Bound.of(statement), exprs, this.#context);
    invariant(value, 'an expression has a value');
    return value;
  }

  async #open(cursor: OpenCursor): Promise<void> {
    if (cursor.rows) throw mysqlError('ER_SP_CURSOR_ALREADY_OPEN', 'Cursor is already open');
    const { sql } = withLocals(cursor.sql, cursor.scope, this.#context.state.variables);
    const [rows, columns] = await ask(sql, { ...this.#context, observed: this.#context.observed.ofPart() });
    cursor.rows = literalRows(rows as Buffer[], columns);
  }

  async #fetch(row: readonly string[] | undefined, names: readonly string[], scope: Scope): Promise<void> {
    if (!row) throw mysqlError('ER_SP_FETCH_NO_DATA', 'No data - zero rows fetched, selected, or processed');
    if (row.length !== names.length)
      throw mysqlError('ER_SP_WRONG_NO_OF_FETCH_ARGS', 'Incorrect number of FETCH variables');
    for (const [at, name] of names.entries()) {
      const local = scope.find('local', name);
      invariant(local, 'MySQL has checked the names');
      await assign(local, row[at] ?? 'NULL', this.#context);
    }
  }
}

/** A warning stops nothing, but a handler may take it up. */
class Warned extends Error implements Raised {
  readonly errno: number;
  readonly sqlState: string;
  readonly isWarning = true;

  constructor({ code, message }: Condition) {
    super(message);
    this.errno = code;
    this.sqlState = stateOf(code) ?? '';
  }
}
