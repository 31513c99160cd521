import { invariant } from '../../errors.js';
import { isMysqlError } from '../../mysql/errors.js';
import { statuses } from '../../mysql/protocol/constants.js';
import type { Answer, Description } from '../backend/link.js';
import { Borrower, SessionSettings } from '../backend/session-settings.js';
import type { Limits } from '../execute/execution.js';
import type { WriteHeader } from '../execute/header.js';
import { type Page, type PageOptions, readPage } from '../execute/read/page.js';
import { informationSchema } from '../logical/in-information-schema.js';
import { isInformationSchema } from '../logical/names.js';
import type { Explanation } from '../plan/explanation.js';
import { refuse } from '../refuse.js';
import { vagueDescription } from '../route/describe-statement.js';
import type { Query } from '../sql/ast.js';
import type { Request } from '../sql/binder.js';
import type { Bound } from '../sql/bound.js';
import type { Control } from '../sql/parse-control.js';
import { firstStatement } from '../sql/split-statements.js';
import type { Caller, Context } from './context.js';
import { usesOnlyLocks } from './named-locks.js';
import { noteFailure, noteOutcome } from './note-outcome.js';
import { Observed } from './observe.js';
import { admit, perform } from './perform.js';
import type { ResultSink } from './result-sink.js';
import { beginStream, counting, execute, give, shown } from './run-dml.js';
import type { Runtime, RuntimeView } from './runtime.js';
import { type FirstState, SessionState } from './session-state.js';
import { type Client, interrupted } from './sessions.js';
import { startTimer } from './time-limit.js';
import { type CharacterSets, Variables } from './variables.js';

export type { Request };

export interface SessionOptions {
  /** The client's, as the protocol numbers them. */
  readonly capabilities: number;
  /** The number of the collation that it logged in with. */
  readonly collation?: number | undefined;
  /** The one that it logged in to, if it named one. */
  readonly database?: string | undefined;
  readonly client?: Client | undefined;
  /** Refuses whatever could change or lock anything. */
  readonly readOnly?: boolean | undefined;
  /** Refuses whatever reaches beyond the shard file's tables. */
  readonly listedTablesOnly?: boolean | undefined;
}

/** One caller: statements come in, and results go to a sink. */
export class Session implements Caller {
  /** Set while a pool lends it for one statement, which may then leave no state behind. */
  isOnPool = false;
  readonly client: Client;
  readonly isReadOnly: boolean;
  readonly isConfined: boolean;
  sql: string | undefined;
  sinceMs = performance.now();
  readonly #runtime: Runtime;
  readonly #view: RuntimeView;
  readonly #borrower: Borrower;
  #first: FirstState;
  #state: SessionState;
  #streams = 0;

  constructor(
    runtime: Runtime,
    { capabilities, collation, database, client, readOnly, listedTablesOnly }: SessionOptions,
  ) {
    const { facts } = runtime.sources.first;
    invariant(facts, 'the first source has answered');
    this.client = client ?? { id: runtime.sessions.nextId() };
    this.isReadOnly = readOnly ?? false;
    this.isConfined = listedTablesOnly ?? false;
    this.#runtime = runtime;
    this.#borrower = new Borrower(new SessionSettings(capabilities), { listsWarnings: true });
    this.#view = runtime.viewFor(this.#borrower);
    this.#first = {
      variables: Variables.atLogin(facts, capabilities, collation),
      transactions: {},
      usesInformationSchema: isInformationSchema(database),
    };
    this.#state = new SessionState(this.#view, this.#first);
    if (client) runtime.sessions.add(this);
  }

  /** The protocol's status flags. */
  get status(): number {
    const { transactions, variables } = this.#state;
    return transactions.status | (variables.dialect?.noBackslashEscapes ? statuses.noBackslashEscapes : 0);
  }

  /** Those of the client. The session itself takes and gives utf8mb4. */
  get characterSets(): CharacterSets {
    return this.#state.variables.characterSets;
  }

  get hasAnsiQuotes(): boolean {
    return this.#state.variables.dialect?.ansiQuotes ?? false;
  }

  get database(): string {
    return this.#state.usesInformationSchema ? informationSchema : this.#runtime.catalog.layout.database;
  }

  /** The `wait_timeout` that the caller has set, if any. */
  get idleLimitSeconds(): number | undefined {
    return Number(this.#state.variables.values.get('wait_timeout')?.text) || undefined;
  }

  /** The same for `net_write_timeout`, which dumps and streaming drivers raise. */
  get writeLimitSeconds(): number | undefined {
    return Number(this.#state.variables.values.get('net_write_timeout')?.text) || undefined;
  }

  get lockThreadId(): number | undefined {
    return this.#state.namedLocks?.threadId;
  }

  /** The statements of one call. Run each before taking the next, since it may change how the rest is read. */
  *statementsOf(text: string): Generator<{ sql: string; isLast: boolean }> {
    for (let rest = text, sql; ;) {
      const { flavor, dialect } = this.#state.variables;
      [sql, rest] = rest.includes(';') ? firstStatement(rest, flavor, dialect) : [rest, ''];
      yield { sql, isLast: !rest };
      if (!rest) return;
    }
  }

  async run(request: Request, sink: ResultSink): Promise<void> {
    const context = this.#contextOf(sink);
    const { state, observed } = context;
    const { variables } = state;
    observed.begin((this.sinceMs = performance.now()));
    this.#borrower.beginStatement();
    this.sql = request.sql;
    let answer: Answer | undefined;
    try {
      answer = await perform(this.#bind(request, observed), context);
    } catch (caught) {
      const error = this.#causeOf(await observed.fail(caught));
      noteFailure(error, context);
      throw error;
    } finally {
      this.sql = this.#borrower.interruption = undefined;
      if (this.isOnPool) [state.variables, state.diagnostics.lastInsertId.value] = [variables, '0'];
      observed.end();
    }
    const warnings = noteOutcome(answer, context);
    if (!answer) return;
    const [result, columns] = answer;
    if (!Array.isArray(result)) return sink.ok(result as WriteHeader);
    // With the last batch there is nothing to hold back.
    void give(result, columns, context);
    sink.end(warnings);
  }

  perform(sql: string, context: Context): Promise<Answer | undefined> {
    const bound = this.#runtime.binder.bind({ sql });
    context.state.transactions.beginUnlessAutocommit(bound.statement);
    return perform(bound, context);
  }

  readonly admit = admit;

  /** Stops the statement under way, on every source. A commit or DDL that has begun goes on to its end. */
  cancel(): void {
    if (this.sql !== undefined || this.#streams > 0) this.#view.sources.interrupt(interrupted());
  }

  /** For a stream's reader who has left. It stops nothing if that would stop the session's other work too. */
  leaveStream(): void {
    if (this.sql === undefined && this.#streams === 1) this.cancel();
  }

  /** A SELECT's rows in bounded memory. The session's other statements may run meanwhile. */
  async stream(request: Request, sink: ResultSink): Promise<void> {
    const context = this.#contextOf(sink);
    let timer: NodeJS.Timeout | undefined;
    const begin = async (): Promise<() => Promise<void>> => {
      const bound = await admitSelect(this.#bind(request, context.observed), context, 'stream');
      timer = startTimer(bound, context);
      return beginStream(bound, context);
    };
    if (this.sql === undefined) this.#borrower.interruption = undefined;
    this.#streams++;
    try {
      const sendAll = await context.observed.around(begin);
      await sendAll();
    } catch (error) {
      throw this.#causeOf(error);
    } finally {
      clearTimeout(timer);
      this.#streams--;
      if (this.sql === undefined) this.#borrower.interruption = undefined;
    }
  }

  /** Answers a PREPARE. */
  describe(sql: string): Promise<Description> {
    return this.describePlain(this.#state.variables.plain(sql));
  }

  async describePlain(sql: string): Promise<Description> {
    const { binder, logical, catalog, planners } = this.#view;
    const values = binder.statements.parse(sql).params.map(() => null);
    const given = binder.bind({ sql, values, prepared: true });
    const context = this.#contextOf(undefined);
    try {
      const bound = given.isDml() && (await admit(given, context));
      if (!bound || !bound.isDml() || usesOnlyLocks(bound.statement)) return vagueDescription(given);
      const amend = context.state.temporary?.amend ?? ((layout) => layout);
      const found = await execute(bound, context, ({ shards }) =>
        planners.describe(bound, amend(catalog.layout), shards),
      );
      return { ...found, columns: logical.names.inColumns(found.columns) };
    } catch (error) {
      throw logical.names.inError(error);
    }
  }

  async explain(request: Request): Promise<Explanation> {
    const context = this.#contextOf(undefined);
    const bound = await admit(this.#bind(request, context.observed), context);
    if (!bound.isDml()) refuse('explaining anything but SELECT, INSERT, UPDATE and DELETE');
    return execute(bound, context, async (executor) => executor.explain(await executor.plan(bound, shown)));
  }

  /** Its rows are text packets. */
  page({ sql, values = [] }: Request, wanted: PageOptions, onGathered?: Limits['onGathered']): Promise<Page<Buffer>> {
    const context = this.#contextOf(undefined);
    const read = async (): Promise<Page<Buffer>> => {
      // A cursor is tied to the statement's own text, so its literals stay in it.
      const bound = await admitSelect(this.#bind({ sql, values }, context.observed), context, 'page');
      return execute(bound, context, (executor) => readPage(bound, counting(executor, onGathered), shown, wanted));
    };
    return context.observed.around(read);
  }

  /** Begins or commits as the statement would, keeping the router open until that is done. */
  async steer(control: Control): Promise<void> {
    this.#runtime.enter();
    try {
      await this.#state.checkHeld();
      await this.#state.steer(control);
    } finally {
      this.#runtime.leave();
    }
  }

  /** Makes its present settings the ones that `reset` goes back to. Autocommit is not among them: a pool needs it on. */
  keepSettings(): void {
    const { variables, transactions } = this.#state;
    this.#first = { variables, transactions: transactions.defaults };
    transactions.autocommit = true;
  }

  /** Rolls back what is open, frees what is held, and forgets the rest. Never fails. */
  reset(): Promise<void> {
    const state = this.#state;
    this.#state = new SessionState(this.#view, this.#first);
    return state.end();
  }

  /** Never fails. */
  close(): Promise<void> {
    this.#runtime.sessions.delete(this);
    return this.reset();
  }

  #causeOf(error: unknown): unknown {
    return isMysqlError(error, 'ER_QUERY_INTERRUPTED') ? (this.#borrower.interruption ?? error) : error;
  }

  #contextOf<Sink>(sink: Sink): Omit<Context, 'sink'> & { sink: Sink } {
    const observed = new Observed(this.#runtime, this.isConfined);
    return { view: this.#view, state: this.#state, session: this, observed, sink };
  }

  #bind(request: Request, observed: Observed): Bound {
    const sql = this.#state.variables.plain(request.sql);
    const bound = (observed.bound = this.#runtime.binder.bind(sql === request.sql ? request : { ...request, sql }));
    this.#state.transactions.beginUnlessAutocommit(bound.statement);
    return bound;
  }
}

async function admitSelect(given: Bound, context: Omit<Context, 'sink'>, method: string): Promise<Bound<Query>> {
  const bound = await admit(given, context);
  return bound.is('query') ? bound : refuse(`${method}() of anything but a SELECT`);
}
