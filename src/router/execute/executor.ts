import { invariant } from '../../errors.js';
import type { Answer, RowOptions } from '../backend/link.js';
import type { Catalog } from '../catalog/catalog.js';
import type { Layout } from '../catalog/layout.js';
import type { Explanation } from '../plan/explanation.js';
import type { FoundShards } from '../plan/lookups.js';
import { isReadPlan, type Plan } from '../plan/plan.js';
import { describeRead } from '../plan/select/describe-read.js';
import type { ReadOptions } from '../plan/select/read-plan.js';
import type { Admit, Planners } from '../route/planners.js';
import type { Dml } from '../sql/ast.js';
import type { Binder } from '../sql/binder.js';
import { Bound } from '../sql/bound.js';
import { admitCopies } from './admit-copies.js';
import type { Execution, Limits } from './execution.js';
import { explainLookup, runLookup } from './keys/run-lookup.js';
import { runRead } from './read/run-read.js';
import type { RowIds } from './row-ids.js';
import { runQueue } from './run-queue.js';
import type { Shards } from './shards.js';
import { explainWrite } from './write/explain-write.js';
import { runWrite } from './write/run-write.js';

/** What all of a router's executors share. */
export interface ExecutorSetting {
  readonly limits: Limits;
  readonly ids: RowIds;
  readonly passedTrials: WeakSet<object>;
  readonly unevenReads: WeakMap<object, number>;
  readonly planners: Planners;
  readonly catalog: Catalog;
  readonly binder: Binder;
}

/** Runs plans, for one try at one statement. */
export class Executor implements Execution {
  readonly shards: Shards;
  limits: Limits;
  readonly ids: RowIds;
  readonly passedTrials: WeakSet<object>;
  generatedId = false;
  foundShards: FoundShards | undefined;
  readonly #setting: ExecutorSetting;
  readonly #layout: Layout;
  /** Set while the statement runs with a queue's rows named in it. */
  #isAtQueue = false;

  /** During a reshard, a read's `layout` may be another than the one that its try began under. */
  constructor(setting: ExecutorSetting, shards: Shards, layout: Layout) {
    this.shards = shards;
    this.limits = setting.limits;
    this.ids = setting.ids;
    this.passedTrials = setting.passedTrials;
    this.#setting = setting;
    this.#layout = layout;
  }

  get unevenReads(): WeakMap<object, number> {
    return this.#setting.unevenReads;
  }

  get catalog(): Catalog {
    return this.#setting.catalog;
  }

  /** Whether it reads a reshard's new layout, and so its answer may be thrown away. */
  get isTentative(): boolean {
    return !this.shards.transaction && this.#layout !== this.shards.layout;
  }

  plan(sql: string | Bound<Dml>, options: ReadOptions = {}): Promise<Plan> {
    const { statements } = this.#setting.binder;
    const bound =
      typeof sql !== 'string' ? sql : options.recurs ? statements.bindLiterals(sql) : Bound.of(statements.parse(sql));
    invariant(bound.isDml(), 'a step asks only for reads and writes');
    const wanted = this.#optionsFor(bound, options);
    return this.#setting.planners.plan(
      bound,
      this.#layout,
      wanted,
      this.shards,
      this.foundShards,
      this.#admit(bound, options),
    );
  }

  /** For the statement itself. Undefined if that takes a wait. */
  planAtOnce(bound: Bound<Dml>, options: ReadOptions): Plan | undefined {
    return this.#setting.planners.planAtOnce(
      bound,
      this.#layout,
      this.#optionsFor(bound, options),
      this.#admit(bound, options),
    );
  }

  run<Rows = unknown>(plan: Plan, options?: RowOptions): Promise<Answer<Rows>> {
    if (plan.queue && !this.#isAtQueue) {
      this.#isAtQueue = true;
      const running = runQueue(plan, plan.queue, this, (next) => this.run(next, options));
      return running.finally(() => (this.#isAtQueue = false)) as Promise<Answer<Rows>>;
    }
    if (plan.kind === 'lookup') return runLookup(plan, this, options) as Promise<Answer<Rows>>;
    return (isReadPlan(plan) ? runRead(plan, this, options) : runWrite(plan, this, options)) as Promise<Answer<Rows>>;
  }

  explain(plan: Plan): Promise<Explanation> {
    if (plan.kind === 'lookup') return explainLookup(plan, this);
    return isReadPlan(plan) ? Promise.resolve(describeRead(plan)) : explainWrite(plan, this);
  }

  /** Only the caller's own text is limited. A step's statements have parts of that, and values in batches. */
  #admit(bound: Bound<Dml>, { showsFields }: ReadOptions): Admit | undefined {
    const { limits, shards } = this;
    if (limits.maxCopiedBytes === undefined || !(showsFields || bound === shards.bound)) return undefined;
    return (text) => admitCopies(shards.bound, text, limits);
  }

  #optionsFor(bound: Bound<Dml>, options: ReadOptions): ReadOptions {
    const { transaction } = this.shards;
    if (!transaction || !bound.is('query')) return options;
    return { inTransaction: true, noSnapshot: transaction.lacksSnapshot, ...options };
  }
}
