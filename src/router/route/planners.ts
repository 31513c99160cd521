import { invariant } from '../../errors.js';
import type { Description } from '../../mysql/client/exchanges.js';
import type { ParameterType } from '../../mysql/parameter-type.js';
import type { ColumnSchema } from '../../mysql/schema.js';
import type { Layout } from '../catalog/layout.js';
import type { Table } from '../catalog/table.js';
import { type CopiedText, copiedText } from '../plan/copied-text.js';
import { type FoundShards, type LookupPlanner, lookupPlanner, narrowed } from '../plan/lookups.js';
import { isReadPlan, type Plan, type StatementPlanner, statementPlanner } from '../plan/plan.js';
import { routesFor } from '../plan/routes.js';
import type { ReadOptions, ReadPlan, TableSize } from '../plan/select/read-plan.js';
import { blankValues } from '../plan/select/template.js';
import { thresholds } from '../plan/select/thresholds.js';
import type { Surroundings } from '../plan/surroundings.js';
import type { Dml, TableRef } from '../sql/ast.js';
import type { Bound } from '../sql/bound.js';
import { boundForExecute, computedParameters, needsItsType } from '../sql/parameters-as-text.js';
import type { Statement } from '../sql/parse.js';
import { findAll } from '../sql/walk.js';
import { describeStatement } from './describe-statement.js';
import type { Describer } from './describer.js';
import { findRoutes } from './find-routes.js';
import { readParameterTypes, storedParameters } from './parameter-types.js';
import { ReadTrial } from './read-trial.js';
import { type Planned, RecentPlans } from './recent-plans.js';
import { type Estimator, sizesLastMs, TableSizes } from './table-sizes.js';

/** Told of the text that a plan is about to copy for its shards. It throws to prevent that. */
export type Admit = (text: CopiedText) => void;

/** Gives pure planning what it must know of the databases, and keeps what it works out. */
export class Planners {
  readonly #session: Pick<Surroundings, 'ignoresSpace' | 'clocksGoBack'>;
  /** An entry lives as long as its layout is in use and its statement is in the cache of statements. */
  readonly #known = new WeakMap<Layout, WeakMap<Statement, Entry>>();
  readonly #recent = new RecentPlans();
  readonly #sizes = new TableSizes();
  #entries = 0;

  /** For the sessions that have these settings. */
  constructor(session: Pick<Surroundings, 'ignoresSpace' | 'clocksGoBack'>) {
    this.#session = session;
  }

  /** What `plan` would give, for the usual call that needs no question to a server. Otherwise undefined. */
  planAtOnce(bound: Bound<Dml>, layout: Layout, options: ReadOptions, admit?: Admit): Plan | undefined {
    const entry = this.#known.get(layout)?.get(bound.statement);
    if (!entry || entry.weighs || entry.lookUp || entry.trial || bound.parameters) return undefined;
    const routes = routesFor(entry.planner.routing, bound.values);
    const copied = admit && copiedText(bound, entry.planner.prepared, routes);
    if (copied) admit(copied);
    const plan = entry.planner.plan(bound, routes, options);
    return readsAcrossShards(plan) ? undefined : plan;
  }

  /** `found` has what the statement's lookups gave. Without it, a caller's own statement may get a plan that makes them. */
  async plan(
    bound: Bound<Dml>,
    layout: Layout,
    options: ReadOptions,
    server: Describer & Estimator,
    found?: FoundShards,
    admit?: Admit,
  ): Promise<Plan> {
    const { statement, parameters } = bound;
    const entry = this.#known.get(layout)?.get(statement) ?? (await this.#add(statement, layout));
    const { planner } = entry;
    const { routing } = planner;
    let routes = entry.weighs ? await findRoutes(routing, bound.values) : routesFor(routing, bound.values);
    if (found) routes = narrowed(routing, routes, found);
    else if (entry.lookUp && options.showsFields) {
      const lookup = entry.lookUp(bound, routes, options);
      if (lookup) return lookup;
    }
    let call = bound;
    if (parameters) {
      const { root } = statement;
      const computed = (entry.computed ??= computedParameters(root));
      // An INSERT's rows are compared with nothing, and may be too many to prepare.
      const compares = root.kind !== 'insert' || root.query;
      if (!entry.types && (computed.size > 0 || (compares && parameters.some(needsItsType))))
        entry.types = await readParameterTypes(server, bound, planner.prepared, routes);
      const columns = (entry.columns ??= storedParameters(planner.prepared));
      call = boundForExecute(statement, parameters, {
        flavor: planner.prepared.flavor,
        computed,
        columns,
        types: entry.types,
      });
    }
    const copied = admit && copiedText(call, planner.prepared, routes);
    if (copied) admit(copied);
    // Values that choose the shards seldom come twice.
    const mayBeKept = !entry.lookUp && !found && !routing.some(({ constraint }) => constraint);
    const kept = mayBeKept && entry.trial && this.#recent.get(entry, call, options);
    if (kept) return kept;
    let sized =
      entry.small && entry.small.until > performance.now() ? { ...options, sizes: entry.small.sizes } : options;
    let plan = planner.plan(call, routes, sized);
    if (!readsAcrossShards(plan)) return plan;
    const { probes } = plan;
    const sizes = probes && (await this.#sizes.of(probes, server));
    if (sizes) {
      plan = planner.plan(call, routes, (sized = { ...options, sizes }));
      entry.small = movesFew(plan) ? { sizes, until: performance.now() + sizesLastMs } : undefined;
    }

    const trial = (entry.trial ??= new ReadTrial(planner.prepared, layout.database));
    const fields = options.showsFields || trial.groups ? await trial.fields(server, call, routes) : undefined;
    if (!options.showsFields && !options.recurs) return plan;
    const last = options.recurs || fields?.complete ? sized : { ...sized, keepsTypes: true };
    const whole = (made: Plan): ReadPlan => {
      invariant(isReadPlan(made), 'a read is planned as one, whatever its options');
      return { ...made, fields };
    };
    const planFor = (each: Bound<Dml>): ReadPlan => whole(planner.plan(each, routes, last));
    const described = last === sized ? whole(plan) : planFor(call);
    if ((fields || options.recurs) && mayBeKept)
      this.#recent.keep(entry, call, options, described, {
        planFor: probes && !entry.small ? undefined : planFor,
        shards: [...routes.values()].reduce((sum, route) => sum + route.length, 0),
        lastsMs: probes || sized.sizes ? sizesLastMs : 0,
      });
    return described;
  }

  /** What a server says of the statement when it prepares it over one shard of each table. */
  async describe(bound: Bound<Dml>, layout: Layout, server: Describer): Promise<Description> {
    const { statement } = bound;
    const entry = this.#known.get(layout)?.get(statement) ?? (await this.#add(statement, layout));
    return (entry.description ??= await describeStatement(server, bound, entry.planner));
  }

  async plannerOf(statement: Statement<Dml>, layout: Layout): Promise<StatementPlanner> {
    return (this.#known.get(layout)?.get(statement) ?? (await this.#add(statement, layout))).planner;
  }

  async #add(statement: Statement<Dml>, layout: Layout): Promise<Entry> {
    const { name: firstSource, flavor } = layout.firstSource;
    const surroundings = { firstSource, flavor, listed: layout.tables, ...this.#session };
    const planner = statementPlanner(statement, await tablesOf(statement.root, layout), surroundings);
    const entry = {
      number: this.#entries++,
      blank: blankValues(statement.root),
      planner,
      weighs: planner.routing.some(({ key }) => key?.isWeighed),
      lookUp: lookupPlanner(planner.prepared),
    };
    this.#known.set(layout, (this.#known.get(layout) ?? new WeakMap()).set(statement, entry));
    return entry;
  }
}

function readsAcrossShards(plan: Plan): plan is Plan & ReadPlan {
  return isReadPlan(plan) && plan.way.kind !== 'single';
}

function movesFew(plan: Plan): boolean {
  const inputs = isReadPlan(plan) && plan.way.kind === 'finish' ? plan.way.inputs : [];
  return inputs.every(({ sent, expectedRows = 0 }) => !sent && expectedRows <= thresholds.fewRows);
}

interface Entry extends Planned {
  readonly planner: StatementPlanner;
  /** Whether finding its routes may take a question to the server. */
  readonly weighs: boolean;
  readonly lookUp: LookupPlanner | undefined;
  computed?: ReadonlySet<number>;
  columns?: ReadonlyMap<number, ColumnSchema>;
  types?: ParameterType[];
  trial?: ReadTrial;
  /** While a statement moves few rows, its calls go by the sizes that one of them found, and are spared the question. */
  small?: { readonly sizes: readonly TableSize[]; readonly until: number } | undefined;
  description?: Description;
}

export async function tablesOf(root: Dml, layout: Layout): Promise<Map<TableRef, Table>> {
  const tables = new Map<TableRef, Table>();
  for (const node of findAll(root, 'table')) tables.set(node, await layout.table(node.name.value, node.schema?.value));
  return tables;
}
