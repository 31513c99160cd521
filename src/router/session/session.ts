import { refuse } from '../../mysql/errors.js';
import type { RowOptions } from '../backend/link.js';
import type { Node } from '../catalog/table.js';
import { Call, type Result } from '../execute/call.js';
import { runAdmin } from '../execute/ddl/run-admin.js';
import { header, type WriteHeader } from '../execute/header.js';
import type { Explanation, Prepared } from '../plan/plan.js';
import { type Page, page, type PageOptions } from '../read/page.js';
import { stream } from '../read/stream.js';
import type { Planned } from '../route/planner.js';
import type { Query } from '../sql/ast.js';
import type { Control } from '../sql/parse-control.js';
import { withLastInsertId } from './last-insert-id.js';
import { NamedLocks, usesOnlyLocks } from './named-locks.js';
import { observe } from './observe.js';
import { runStatement } from './run-statement.js';
import type { Runtime } from './runtime.js';
import { TransactionState } from './transaction-state.js';

export interface Request {
  readonly sql: string;
  readonly params: unknown;
  readonly options: RowOptions | undefined;
  readonly method: 'query' | 'execute';
}

const mentionsLastInsertId = /last_insert_id/i;

/** The state of one logical connection. The pool's own session has none, and so runs statements side by side. */
export class Session {
  readonly #runtime: Runtime;
  readonly #shared: boolean;
  readonly #state: TransactionState;
  #locks: NamedLocks | undefined;
  #lastInsertId: number | string = 0;
  #generatedId = false;

  constructor(runtime: Runtime, { shared }: { shared: boolean }) {
    this.#runtime = runtime;
    this.#shared = shared;
    this.#state = new TransactionState(runtime);
  }

  run(request: Request): Promise<Result> {
    return this.#observe(request, async (call) => {
      const { root } = call.statement;
      if (root.kind === 'control') return this.#control(root);
      if (root.kind === 'admin') return runAdmin(call, root, () => this.#state.end('commit'));
      if (usesOnlyLocks(call.statement)) {
        if (this.#shared) refuse('named locks on the pool; use getConnection()');
        return (this.#locks ??= await NamedLocks.open(this.#runtime.sources.first)).run(call);
      }
      this.#generatedId = false;
      const result = await runStatement(call, runPlan);
      const { insertId } = result[0] as WriteHeader;
      const isOwn = insertId && !this.#shared && (this.#generatedId || mentionsLastInsertId.test(request.sql));
      if (isOwn) this.#lastInsertId = insertId;
      return result;
    });
  }

  async explain(request: Request): Promise<Explanation> {
    const call = this.#call(request).with({ binary: false });
    await this.#runtime.confinement?.check(call);
    const { kind } = call.statement.root;
    if (kind === 'control' || kind === 'admin') refuse('explaining anything but SELECT, INSERT, UPDATE and DELETE');
    return runStatement(call, (current, { plan }) => plan.explain(current));
  }

  page(request: Request, options: PageOptions): Promise<Page<unknown>> {
    return this.#observe(request, (call) =>
      runStatement(selectOnly(call, 'page'), (current, { prepared }) =>
        page(current, prepared as Prepared<Query>, options),
      ),
    );
  }

  async *stream(request: Request): AsyncGenerator<unknown> {
    let rows: AsyncIterator<unknown> | undefined;
    try {
      // Until the first row has gone to the caller, a stale layout can still be put right.
      const [call, first] = await this.#observe(request, (bound) =>
        runStatement(
          selectOnly(bound, 'stream'),
          async (current, { prepared }) => {
            await rows?.return?.();
            rows = stream(current, prepared as Prepared<Query>)[Symbol.asyncIterator]();
            return [current, await rows.next()] as const;
          },
          { repeatable: false },
        ),
      );
      for (let next = first; !next.done; next = await rows!.next()) yield next.value;
      await this.#runtime.phases.checkRead?.(call);
    } finally {
      await rows?.return?.();
    }
  }

  /** Begins or commits as the statement would, keeping the router open until that is done. */
  async steer(control: Control): Promise<void> {
    this.#runtime.enter();
    try {
      if (this.#locks) await this.#checkLocks();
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

  async #control(control: Control): Promise<Result> {
    if (this.#shared && control.action !== 'nothing')
      refuse('transaction statements on the pool; use transaction() or getConnection()');
    await this.#state.apply(control);
    return header();
  }

  #call({ sql, params, options, method }: Request): Call {
    const runtime = this.#runtime;
    const bound = runtime.binder.bind(sql, params, method, options?.namedPlaceholders);
    const { values } = bound;
    const statement =
      !this.#shared && mentionsLastInsertId.test(sql)
        ? runtime.binder.parse(withLastInsertId(bound.statement, this.#lastInsertId))
        : bound.statement;
    const { root } = statement;
    if (root.kind !== 'control' || root.action === 'savepoint') this.#state.beginUnlessAutocommit();
    if (options?.namedPlaceholders) options = { ...options, namedPlaceholders: false };
    const { layout } = runtime.catalog;
    return new Call({
      runtime,
      layout,
      statement,
      values,
      options,
      binary: method === 'execute',
      transaction: this.#state.current,
      touched: new Set<Node>(),
      onGeneratedId: this.#shared ? undefined : () => (this.#generatedId = true),
    });
  }

  #observe<T>(request: Request, run: (call: Call) => Promise<T>): Promise<T> {
    const checked = this.#locks ? (call: Call) => this.#checkLocks().then(() => run(call)) : run;
    return observe(this.#runtime, () => this.#call(request), checked);
  }

  /** Once its locks are lost, a logical connection is as dead as the real one that held them. */
  async #checkLocks(): Promise<void> {
    try {
      await this.#locks!.ping();
    } catch (error) {
      await this.rollback();
      throw error;
    }
  }
}

function runPlan(call: Call, { plan }: Planned): Promise<Result> {
  return plan.run(call);
}

function selectOnly(call: Call, method: string): Call {
  return call.statement.root.kind === 'query' ? call : refuse(`${method}() of anything but a SELECT`);
}
