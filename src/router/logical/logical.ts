import { LRUCache } from 'lru-cache';
import type { Answer } from '../backend/link.js';
import { Borrower, SessionSettings } from '../backend/session-settings.js';
import type { Layout } from '../catalog/layout.js';
import type { DdlHook, ProposedChange } from '../execute/ddl/hooks.js';
import type { Dml } from '../sql/ast.js';
import type { Bound } from '../sql/bound.js';
import type { Admin, Statement } from '../sql/parse.js';
import { type Call, planCall, type RoutedCall } from './code/call.js';
import { type Causes, tablesReached } from './code/tables-reached.js';
import { checkTriggersAfter, listTriggers, type Trigger } from './code/triggers.js';
import type { Caller, Context, Viewer } from './context.js';
import { databaseEdits, dmlNameEdits, needsNoEdits, schemaRefs } from './dml-names.js';
import { edited } from './edit-statement.js';
import { Names } from './names.js';
import { nullSafeEdits } from './null-safe-joins.js';
import { ownStatement } from './own-statements.js';
import { InformationSchema } from './reports/information-schema.js';
import type { Report } from './reports/report.js';
import { isAboutServer, resolveAdmin } from './resolve-admin.js';
import { checkedViewOf } from './views/checked-view.js';
import { expandViews } from './views/expand-views.js';
import { ownTables } from './views/view-query.js';

/** What is worked out for one layout. */
interface Presented {
  readonly names: Names;
  /** What each read or write becomes, which is mostly itself. Those that read `information_schema` are not kept. */
  readonly statements: WeakMap<Statement, Statement<Dml>>;
}

/** Stands between callers and the rest of the router, so that they see one database that holds only their own tables. */
export class Logical implements DdlHook {
  readonly #parts: Omit<Context, 'names' | 'viewReports'>;
  readonly #isConfined: boolean;
  readonly #informationSchema = new InformationSchema();
  readonly #viewReports = new LRUCache<string, Report>({ max: 2000 });
  readonly #triggers = new LRUCache<Layout, Trigger[], Context>({
    max: 2,
    ttl: 1000,
    ignoreFetchAbort: true,
    fetchMethod: (_layout, _stale, { context }) => listTriggers(context),
  });
  #presented: Presented | undefined;

  constructor(
    { sources, catalog, planners }: Omit<Context, 'names' | 'viewReports'>,
    { isConfined }: { isConfined: boolean },
  ) {
    this.#parts = { sources, catalog, planners };
    this.#isConfined = isConfined;
  }

  get names(): Names {
    return this.#under(this.#parts.catalog.layout).names;
  }

  /** What `resolve` would give, if that is known without waiting. */
  known(bound: Bound): Bound | undefined {
    const { layout } = this.#parts.catalog;
    const { statements } = this.#under(layout);
    const statement = statements.get(bound.statement);
    if (statement) return statement === bound.statement ? bound : bound.with(statement);
    if (!bound.isDml()) return bound.is('admin') ? undefined : bound;
    if (!needsNoEdits(bound.statement.root, layout)) return undefined;
    statements.set(bound.statement, bound.statement);
    return bound;
  }

  /**
   * A caller's statement as the rest of the router is to run it: views and `information_schema` are written out, SHOW,
   * DESCRIBE and EXPLAIN become a SELECT of their answer, and what is hidden gets a name that nothing has.
   */
  resolve(bound: Bound<Dml>, viewer?: Viewer): Promise<Bound<Dml>>;
  resolve(bound: Bound, viewer?: Viewer): Promise<Bound>;
  async resolve(bound: Bound, viewer?: Viewer): Promise<Bound> {
    const { catalog } = this.#parts;
    if (bound.isDml()) return this.#resolveDml(bound, viewer);
    if (!bound.is('admin')) return bound;
    const layout = isAboutServer(bound.statement.root) ? catalog.layout : await catalog.refresh();
    return resolveAdmin(bound, this.#context(layout, viewer), (inner) => this.#resolveDml(inner, viewer));
  }

  /** Runs a statement about views, stored code, the database or the upkeep of tables. Undefined for any other. */
  async run(bound: Bound<Admin>, caller: Caller): Promise<Answer | undefined> {
    const { catalog } = this.#parts;
    const work = ownStatement(bound.statement, catalog.layout);
    if (!work) return undefined;
    await caller.commit();
    const about = bound.statement.root.tokens.map(({ value }) => value);
    const context = this.#context(await catalog.refresh({ thorough: true, about }));
    // A listed table's record tells of its new trigger, and none of these statements changes it otherwise.
    const changed = about.filter((name) => !context.names.layout.tables.has(name));
    return work(context, caller).finally(() => {
      this.#triggers.clear();
      return catalog.refresh({ thorough: true, about: changed }).catch(() => {});
    });
  }

  async planCall({ statement }: Bound<Admin>): Promise<Call | RoutedCall> {
    return planCall(statement, this.#context(this.#parts.catalog.layout));
  }

  async tablesReached(causes: Causes): Promise<string[]> {
    const context = this.#context(this.#parts.catalog.layout);
    const triggers =
      causes.calls.length + causes.written.length > 0
        ? await this.#triggers.fetch(context.names.layout, { context })
        : [];
    return tablesReached(causes, triggers ?? [], context);
  }

  /** Refuses DDL that would make a trigger unsafe. */
  async prepare({ after, newName }: ProposedChange): Promise<void> {
    if (!after) return;
    const context = this.#context(this.#parts.catalog.layout);
    const changed = { ...after, name: newName };
    await checkTriggersAfter(changed, context, {
      ...context,
      names: this.#namesOf(context.names.layout.with(changed)),
    });
  }

  async #resolveDml(bound: Bound<Dml>, viewer: Viewer | undefined): Promise<Bound<Dml>> {
    const { catalog } = this.#parts;
    const isCurrent =
      schemaRefs(bound.statement.root).length === 0 && (await knowsTables(bound.statement, catalog.layout));
    // Another router may just have made the table or view.
    const layout = isCurrent ? catalog.layout : await catalog.refresh();
    const { names, statements } = this.#under(layout);
    const expanded = await expandViews(bound.statement, layout);
    const edits = [
      ...dmlNameEdits(expanded, names),
      ...databaseEdits(expanded.root, layout.database),
      ...nullSafeEdits(expanded.root),
    ];
    const statement = edited(expanded, edits, layout.firstSource.flavor);
    if (schemaRefs(statement.root).length > 0)
      return this.#informationSchema.writeOut(bound.with(statement), this.#context(layout, viewer));
    // A known statement is run with no further check.
    if (!checkedViewOf(bound.statement.root, layout)) statements.set(bound.statement, statement);
    return statement === bound.statement ? bound : bound.with(statement);
  }

  /** Of a session's settings, only its time zone matters: a dump prints a TIMESTAMP's default in it. */
  #context(layout: Layout, viewer?: Viewer): Context {
    const context = {
      ...this.#parts,
      names: this.#under(layout).names,
      viewReports: this.#viewReports,
      processList: viewer?.processList,
    };
    const zone = viewer?.settings.variables.get('time_zone');
    if (zone === undefined) return context;
    const inZone = new SessionSettings(SessionSettings.initial.capabilities, new Map([['time_zone', zone]]));
    return { ...context, sources: context.sources.lentTo(new Borrower(inZone)) };
  }

  #under(layout: Layout): Presented {
    if (this.#presented?.names.layout === layout) return this.#presented;
    return (this.#presented = { names: this.#namesOf(layout), statements: new WeakMap() });
  }

  #namesOf(layout: Layout): Names {
    const databases = this.#parts.sources.all.map(({ database }) => database);
    return new Names(layout, databases, this.#isConfined);
  }
}

async function knowsTables({ root }: Statement<Dml>, layout: Layout): Promise<boolean> {
  for (const { name } of ownTables(root, layout))
    if (!layout.views.has(name.value) && !(await layout.table(name.value)).schema) return false;
  return true;
}
