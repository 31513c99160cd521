import type { Answer, RowOptions } from '../backend/link.js';
import { runDdl } from '../execute/ddl/run-ddl.js';
import type { Executor } from '../execute/executor.js';
import { header, type WriteHeader } from '../execute/header.js';
import type { Batch } from '../execute/read/batches.js';
import { type Page, type PageOptions, readPage } from '../execute/read/page.js';
import { planRead } from '../execute/read/plan-read.js';
import { streamRead } from '../execute/read/stream.js';
import { Shards } from '../execute/shards.js';
import type { Explanation } from '../plan/explanation.js';
import type { ReadOptions } from '../plan/select/read-plan.js';
import { refuse } from '../refuse.js';
import type { Dml, Query } from '../sql/ast.js';
import type { Bound } from '../sql/bound.js';
import { setsLastInsertId } from '../sql/functions.js';
import type { Control } from '../sql/parse-control.js';
import { withLastInsertId } from './last-insert-id.js';
import { NamedLocks, usesOnlyLocks } from './named-locks.js';
import { observe, type Observed } from './observe.js';
import type { ResultSink } from './result-sink.js';
import { runStatement } from './run-statement.js';
import type { Runtime } from './runtime.js';
import { TransactionState } from './transaction-state.js';

export interface Request {
  readonly sql: string;
  readonly params: unknown;
  readonly method: 'query' | 'execute';
  readonly namedPlaceholders?: boolean | undefined;
}

const mentionsLastInsertId = /last_insert_id/i;

/** One caller's state: statements come in, and results go to a sink. */
export class Session {
  readonly #runtime: Runtime;
  readonly #shared: boolean;
  readonly #state: TransactionState;
  readonly #lastInsertId = { value: '0' };
  #locks: NamedLocks | undefined;

  /** The pool's own session is `shared`. It keeps no state, and so runs statements side by side. */
  constructor(runtime: Runtime, { shared }: { shared: boolean }) {
    this.#runtime = runtime;
    this.#shared = shared;
    this.#state = new TransactionState(runtime);
  }

  async run(request: Request, sink: ResultSink): Promise<void> {
    if (sink.takesBatches) return this.#stream(request, sink);
    const [result, fields] = await observe(this.#runtime, async (observed) => {
      const given = (observed.bound = this.#bind(request));
      const { listedTablesOnly, logical } = this.#runtime;
      const bound = (!listedTablesOnly && !this.#locks && logical.known(given)) || (await this.#admit(given));
      if (bound.isDml() && !usesOnlyLocks(bound.statement)) return this.#runDml(bound, observed, sink.options);
      return this.#runOther(bound, sink.options);
    });
    // With one batch there is nothing to hold back.
    if (Array.isArray(result)) void sink.rows(result, fields);
    else sink.ok(result as WriteHeader);
  }

  async explain(request: Request): Promise<Explanation> {
    const bound = await this.#admit(this.#bind(request));
    if (!bound.isDml()) refuse('explaining anything but SELECT, INSERT, UPDATE and DELETE');
    return this.#execute(bound, {}, async (executor) =>
      executor.explain(await executor.plan(bound, readOptions(executor, undefined))),
    );
  }

  page(request: Request, options: RowOptions | undefined, wanted: PageOptions): Promise<Page<unknown>> {
    return observe(this.#runtime, async (observed) => {
      // A cursor is tied to the statement's own text, so its literals stay in it.
      const bound = await this.#admitSelect(this.#bind(request, 'bind'), observed, 'page');
      return this.#execute(bound, observed, async (executor) =>
        readPage(bound, executor, { reading: readOptions(executor, options), options }, wanted),
      );
    });
  }

  /** Begins or commits as the statement would, keeping the router open until that is done. */
  async steer(control: Control): Promise<void> {
    this.#runtime.enter();
    try {
      await this.#checkLocks();
      await this.#state.apply(control);
    } finally {
      this.#runtime.leave();
    }
  }

  rollback(): Promise<void> {
    return this.#state.end('rollback');
  }

  /** Rolls back what is open, and frees the named locks. Never fails. */
  async close(): Promise<void> {
    await this.rollback();
    await this.#locks?.release();
  }

  #runDml(bound: Bound<Dml>, observed: Observed, options: RowOptions | undefined): Promise<Answer> {
    return this.#execute(bound, observed, async (executor) => {
      const answer = await executor.run(await executor.plan(bound, readOptions(executor, options)), options);
      const { insertId } = answer[0] as WriteHeader;
      if (executor.generatedId && insertId) this.#lastInsertId.value = String(insertId);
      return answer;
    });
  }

  async #runOther(bound: Bound, options: RowOptions | undefined): Promise<Answer> {
    if (bound.is('admin')) {
      const { logical, sources } = this.#runtime;
      const commit = (): Promise<void> => this.#state.end('commit');
      return (await logical.run(bound, { sources, options, commit })) ?? runDdl(this.#runtime, bound, options, commit);
    }
    if (bound.is('control')) {
      const { root } = bound.statement;
      if (this.#shared && root.action !== 'nothing')
        refuse('transaction statements on the pool; use transaction() or getConnection()');
      await this.#state.apply(root);
      return header();
    }
    if (this.#shared) refuse('named locks on the pool; use getConnection()');
    return (this.#locks ??= await NamedLocks.open(this.#runtime.sources.first)).run(bound, options);
  }

  async #stream(request: Request, sink: ResultSink): Promise<void> {
    let batches: AsyncGenerator<Batch<unknown>> | undefined;
    try {
      // Until the first batch has gone to the sink, a stale layout can still be put right.
      const [shards, rest, first] = await observe(this.#runtime, async (observed) => {
        const bound = await this.#admitSelect(this.#bind(request), observed, 'stream');
        const begin = async (
          executor: Executor,
        ): Promise<[Shards, AsyncGenerator<Batch<unknown>>, IteratorResult<Batch<unknown>>]> => {
          await batches?.return(undefined);
          batches = streamRead(
            await planRead(executor, bound, { ...readOptions(executor, sink.options), use: 'stream' }),
            executor,
            sink.options,
          );
          return [executor.shards, batches, await batches.next()];
        };
        return this.#execute(bound, observed, begin, { repeatable: false });
      });
      for (let next = first; !next.done; next = await rest.next())
        if ((await sink.rows(next.value.rows, next.value.fields)) === false) return;
      await this.#runtime.fencing.checkRead(shards);
    } finally {
      await batches?.return(undefined);
    }
  }

  #execute<T>(bound: Bound<Dml>, observed: Observed, work: (executor: Executor) => Promise<T>, how = {}): Promise<T> {
    const runtime = this.#runtime;
    const sets = mentionsLastInsertId.test(bound.statement.sql) && setsLastInsertId(bound.statement.root);
    const state = {
      transaction: this.#state.current,
      lastInsertId: sets ? (this.#shared ? { value: '0' } : this.#lastInsertId) : undefined,
      onPool: this.#shared,
    };
    return runStatement(
      runtime,
      () => (observed.shards = new Shards(runtime, runtime.fencing, bound, state)),
      work,
      how,
    );
  }

  #bind({ sql, params, method, namedPlaceholders }: Request, how: 'bind' | 'bindSharing' = 'bindSharing'): Bound {
    const { binder } = this.#runtime;
    const bound = binder[how](sql, params, method, namedPlaceholders);
    const { statement } = bound;
    if (statement.root.kind !== 'control' || statement.root.action === 'savepoint') this.#state.beginUnlessAutocommit();
    if (this.#shared || !mentionsLastInsertId.test(sql) || setsLastInsertId(statement.root)) return bound;
    return bound.with(binder.statements.parse(withLastInsertId(statement, this.#lastInsertId.value)));
  }

  /** Gives the statement as it is to be run. */
  async #admit(bound: Bound): Promise<Bound> {
    const { listedTablesOnly, catalog, logical } = this.#runtime;
    await listedTablesOnly?.check(bound.statement, catalog.layout, this.#state.current !== undefined);
    await this.#checkLocks();
    return logical.known(bound) ?? logical.resolve(bound);
  }

  async #admitSelect(given: Bound, observed: Observed, method: string): Promise<Bound<Query>> {
    const bound = await this.#admit((observed.bound = given));
    return bound.is('query') ? bound : refuse(`${method}() of anything but a SELECT`);
  }

  /** Once its locks are lost, a logical connection is as dead as the real one that held them. */
  async #checkLocks(): Promise<void> {
    try {
      await this.#locks?.ping();
    } catch (error) {
      await this.rollback();
      throw error;
    }
  }
}

function readOptions({ driver }: Executor, options: RowOptions | undefined): ReadOptions {
  return { nestTables: Boolean(options?.nestTables ?? driver.nestTables), showsFields: true };
}
