import type { Answer, Description, Overflow, RowOptions } from '../backend/link.js';
import { Borrower, SessionSettings } from '../backend/session-settings.js';
import { runDdl } from '../execute/ddl/run-ddl.js';
import type { Limits } from '../execute/execution.js';
import type { Executor } from '../execute/executor.js';
import { header, type WriteHeader } from '../execute/header.js';
import type { Batch } from '../execute/read/batches.js';
import { heldRows, TooMuchToHold } from '../execute/read/byte-budget.js';
import { type Page, type PageOptions, readPage } from '../execute/read/page.js';
import { planRead } from '../execute/read/plan-read.js';
import { streamRead } from '../execute/read/stream.js';
import { Shards } from '../execute/shards.js';
import type { Explanation } from '../plan/explanation.js';
import type { ReadOptions } from '../plan/select/read-plan.js';
import { refuse } from '../refuse.js';
import { vagueDescription } from '../route/describe-statement.js';
import type { Dml, Query } from '../sql/ast.js';
import type { Request } from '../sql/binder.js';
import type { Bound } from '../sql/bound.js';
import { setsLastInsertId } from '../sql/functions.js';
import type { Control } from '../sql/parse-control.js';
import { unknownCalls } from '../sql/portable.js';
import { isCall, runCall } from './call.js';
import { withLastInsertId } from './last-insert-id.js';
import { NamedLocks, usesOnlyLocks } from './named-locks.js';
import { observe, type Observed } from './observe.js';
import type { ResultSink } from './result-sink.js';
import { runStatement } from './run-statement.js';
import type { Runtime, RuntimeView } from './runtime.js';
import { setVariables } from './set-variables.js';
import { TransactionState } from './transaction-state.js';

export type { Request };

export interface SessionOptions {
  /** The client's, as the protocol numbers them. */
  readonly capabilities: number;
  /** Refuses whatever reaches beyond the shard file's tables. */
  readonly listedTablesOnly?: boolean | undefined;
}

const mentionsLastInsertId = /last_insert_id/i;
const shown: ReadOptions = { showsFields: true };

/** One caller's state: statements come in, and results go to a sink. */
export class Session {
  /** Set while a pool lends it for one statement, which may then leave no state behind. */
  isOnPool = false;
  readonly #runtime: Runtime;
  readonly #view: RuntimeView;
  readonly #isConfined: boolean;
  readonly #borrower: Borrower;
  /** What `reset` goes back to. */
  #firstSettings: SessionSettings;
  #state: TransactionState;
  readonly #lastInsertId = { value: '0' };
  #locks: NamedLocks | undefined;

  constructor(runtime: Runtime, { capabilities, listedTablesOnly = false }: SessionOptions) {
    this.#runtime = runtime;
    this.#isConfined = listedTablesOnly;
    this.#firstSettings = new SessionSettings(capabilities);
    this.#borrower = new Borrower(this.#firstSettings);
    this.#view = runtime.viewFor(this.#borrower);
    this.#state = new TransactionState(this.#view);
  }

  /** The protocol's status flags. */
  get status(): number {
    return this.#state.status;
  }

  async run(request: Request, sink: ResultSink): Promise<void> {
    this.#borrower.warningCount = 0;
    const answer = await observe(this.#runtime, async (observed) => {
      const given = this.#bind(request, observed);
      const bound =
        (!this.#isConfined && !this.#locks && this.#runtime.logical.known(given)) || (await this.#admit(given));
      if (isCall(bound)) return runCall(bound, this.#view, this.#state.current, sink);
      if (!bound.isDml() || usesOnlyLocks(bound.statement)) return this.#runOther(bound, { format: sink.format });
      try {
        return await this.#runDml(bound, observed, sink);
      } catch (error) {
        if (sink.holdsAll || observed.gaveRows || !(error instanceof TooMuchToHold) || !isRepeatable(bound))
          throw error;
        return this.#stream(bound, observed, sink);
      }
    });
    if (!answer) return;
    const [result, columns] = answer;
    if (!Array.isArray(result)) return sink.ok(result as WriteHeader);
    // With the last batch there is nothing to hold back.
    void sink.rows(result as Buffer[], this.#runtime.logical.names.inColumns(columns));
    sink.end(this.#borrower.warningCount);
  }

  /** A SELECT's rows in bounded memory. The session's other statements may run meanwhile. */
  async stream(request: Request, sink: ResultSink): Promise<void> {
    const given = await observe(this.#runtime, async (observed) =>
      this.#beginStream(await this.#admitSelect(this.#bind(request, observed), 'stream'), observed, sink),
    );
    await given();
  }

  /** Answers a PREPARE. */
  async describe(sql: string): Promise<Description> {
    const { binder, logical, catalog, planners } = this.#view;
    const values = binder.statements.parse(sql).params.map(() => null);
    const given = this.#withSessionValues(binder.bind({ sql, values, prepared: true }));
    try {
      const bound = given.isDml() && (await this.#admit(given));
      if (!bound || !bound.isDml() || usesOnlyLocks(bound.statement)) return vagueDescription(given);
      const found = await this.#execute(bound, {}, ({ shards }) => planners.describe(bound, catalog.layout, shards));
      return { ...found, columns: logical.names.inColumns(found.columns) };
    } catch (error) {
      throw logical.names.inError(error);
    }
  }

  async explain(request: Request): Promise<Explanation> {
    const bound = await this.#admit(this.#bind(request, {}));
    if (!bound.isDml()) refuse('explaining anything but SELECT, INSERT, UPDATE and DELETE');
    return this.#execute(bound, {}, async (executor) => executor.explain(await executor.plan(bound, shown)));
  }

  /** Its rows are text packets. */
  page({ sql, values = [] }: Request, wanted: PageOptions, onGathered?: Limits['onGathered']): Promise<Page<Buffer>> {
    return observe(this.#runtime, async (observed) => {
      // A cursor is tied to the statement's own text, so its literals stay in it.
      const bound = await this.#admitSelect(this.#bind({ sql, values }, observed), 'page');
      return this.#execute(bound, observed, (executor) =>
        readPage(bound, counting(executor, onGathered), shown, wanted),
      );
    });
  }

  /** Begins or commits as the statement would, keeping the router open until that is done. */
  async steer(control: Exclude<Control, { action: 'set' }>): Promise<void> {
    this.#runtime.enter();
    try {
      await this.#checkLocks();
      await this.#state.apply(control);
    } finally {
      this.#runtime.leave();
    }
  }

  /** Makes its present settings the ones that `reset` goes back to. */
  keepSettings(): void {
    this.#firstSettings = this.#borrower.settings;
  }

  /** Rolls back what is open, frees the named locks, and forgets the rest. Never fails. */
  async reset(): Promise<void> {
    const [state, locks] = [this.#state, this.#locks];
    this.#state = new TransactionState(this.#view);
    this.#locks = undefined;
    this.#lastInsertId.value = '0';
    await state.end('rollback');
    await locks?.release();
    this.#borrower.settings = this.#firstSettings;
  }

  /** Never fails. */
  close(): Promise<void> {
    return this.reset();
  }

  #runDml(bound: Bound<Dml>, observed: Observed, sink: ResultSink): Promise<Answer> {
    const work = async (executor: Executor): Promise<Answer> => {
      const options = rowOptions(counting(executor, sink.onGathered), observed, sink, this.#runtime.logical);
      const answer = await executor.run(await executor.plan(bound, shown), options);
      const { insertId } = answer[0] as WriteHeader;
      if (executor.generatedId && insertId) this.#lastInsertId.value = String(insertId);
      return answer;
    };
    return this.#execute(bound, observed, work, { progress: observed });
  }

  async #runOther(bound: Bound, options: RowOptions | undefined): Promise<Answer> {
    if (bound.is('admin')) {
      const { logical, sources } = this.#view;
      const commit = (): Promise<void> => this.#state.end('commit');
      return (await logical.run(bound, { sources, options, commit })) ?? runDdl(this.#view, bound, options, commit);
    }
    if (bound.is('control')) {
      const { root } = bound.statement;
      if (this.isOnPool && /^SET NAMES utf8mb4$/i.test(bound.statement.sql)) return header();
      if (this.isOnPool) refuse('transaction statements and SET on the pool; use transaction() or getConnection()');
      if (root.action !== 'set') await this.#state.apply(root);
      else
        await setVariables(this.#view.sources, bound.text({ start: 0, end: bound.statement.sql.length }), root.names);
      return header();
    }
    if (this.isOnPool) refuse('named locks on the pool; use getConnection()');
    return (this.#locks ??= await NamedLocks.open(this.#view.sources.first)).run(bound, options);
  }

  async #stream(bound: Bound<Query>, observed: Observed, sink: ResultSink): Promise<undefined> {
    await (
      await this.#beginStream(bound, observed, sink)
    )();
  }

  /** Reads the first batch, until when a stale layout can still be put right. Gives the function that sends them all. */
  async #beginStream(bound: Bound<Query>, observed: Observed, sink: ResultSink): Promise<() => Promise<void>> {
    let batches: AsyncGenerator<Batch<unknown>> | undefined;
    const begin = async (executor: Executor): Promise<() => Promise<void>> => {
      await batches?.return(undefined);
      const plan = await planRead(executor, bound, { ...shown, use: 'stream' });
      const rest = (batches = streamRead(plan, executor, { format: sink.format }));
      const first = await rest.next();
      return async () => {
        try {
          for (let next = first; !next.done; next = await rest.next())
            if (
              (await sink.rows(
                next.value.rows as Buffer[],
                this.#runtime.logical.names.inColumns(next.value.fields),
              )) === false
            )
              return;
          await this.#runtime.fencing.checkRead(executor.shards);
          sink.end(this.#borrower.warningCount);
        } finally {
          await rest.return(undefined);
        }
      };
    };
    return this.#execute(bound, observed, begin, { repeatable: false }).catch(async (error) => {
      await batches?.return(undefined);
      throw error;
    });
  }

  #execute<T>(bound: Bound<Dml>, observed: Observed, work: (executor: Executor) => Promise<T>, how = {}): Promise<T> {
    const runtime = this.#view;
    const sets = mentionsLastInsertId.test(bound.statement.sql) && setsLastInsertId(bound.statement.root);
    const state = {
      transaction: this.#state.current,
      lastInsertId: sets ? (this.isOnPool ? { value: '0' } : this.#lastInsertId) : undefined,
      onPool: this.isOnPool,
    };
    return runStatement(
      runtime,
      () => (observed.shards = new Shards(runtime, runtime.fencing, bound, state)),
      work,
      how,
    );
  }

  #bind(request: Request, observed: Observed): Bound {
    observed.isConfined = this.#isConfined;
    const bound = (observed.bound = this.#runtime.binder.bind(request));
    const { root } = bound.statement;
    if (root.kind !== 'control' || root.action === 'savepoint') this.#state.beginUnlessAutocommit();
    return this.#withSessionValues(bound);
  }

  #withSessionValues(bound: Bound): Bound {
    const { statement } = bound;
    if (this.isOnPool || !mentionsLastInsertId.test(statement.sql) || setsLastInsertId(statement.root)) return bound;
    return bound.with(this.#runtime.binder.statements.parse(withLastInsertId(statement, this.#lastInsertId.value)));
  }

  /** Gives the statement as it is to be run. */
  async #admit(bound: Bound): Promise<Bound> {
    const { listedTablesOnly, catalog, logical } = this.#runtime;
    if (this.#isConfined)
      await listedTablesOnly.check(bound.statement, catalog.layout, this.#state.current !== undefined);
    await this.#checkLocks();
    return logical.known(bound) ?? logical.resolve(bound);
  }

  async #admitSelect(given: Bound, method: string): Promise<Bound<Query>> {
    const bound = await this.#admit(given);
    return bound.is('query') ? bound : refuse(`${method}() of anything but a SELECT`);
  }

  /** Once its locks are lost, a logical connection is as dead as the real one that held them. */
  async #checkLocks(): Promise<void> {
    try {
      await this.#locks?.ping();
    } catch (error) {
      await this.#state.end('rollback');
      throw error;
    }
  }
}

function counting(executor: Executor, onGathered: Limits['onGathered']): Executor {
  if (onGathered) executor.limits = { ...executor.limits, onGathered };
  return executor;
}

/** A write that gives rows has been done by the time that they come, so they are neither counted nor held back. */
function rowOptions(executor: Executor, observed: Observed, sink: ResultSink, logical: Runtime['logical']): RowOptions {
  const { format } = sink;
  if (!executor.shards.bound.is('query')) return { format };
  if (sink.holdsAll) return heldRows(executor.limits, format);
  const overflow: Overflow = (rows, columns) => {
    if (executor.isTentative) refuse('a long result from the new layout');
    observed.gaveRows = true;
    return sink.rows(rows as Buffer[], logical.names.inColumns(columns));
  };
  return { format, overflow };
}

/** A stored function may write, and so must not run twice. */
function isRepeatable(bound: Bound): bound is Bound<Query> {
  return bound.is('query') && unknownCalls(bound.statement.root).length === 0;
}
