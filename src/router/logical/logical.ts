import { LRUCache } from 'lru-cache';
import { mysqlError } from '../../mysql/errors.js';
import type { Answer } from '../backend/link.js';
import type { Layout } from '../catalog/layout.js';
import type { DdlHook, ProposedChange } from '../execute/ddl/hooks.js';
import { refuse } from '../refuse.js';
import type { Dml } from '../sql/ast.js';
import { Bound } from '../sql/bound.js';
import { words } from '../sql/cursor.js';
import { describeVerbs, parseShow } from '../sql/parse-show.js';
import { type Admin, parse, type Statement } from '../sql/parse.js';
import { spliceText } from '../sql/splice.js';
import { headOf } from '../sql/stored-code.js';
import { tableNames } from '../sql/table-names.js';
import { type Call, planCall } from './code/call.js';
import { checkTriggersAfter } from './code/triggers.js';
import type { Caller, Context } from './context.js';
import { ddlNameEdits } from './ddl-names.js';
import { databaseEdits, dmlNameEdits, needsNoEdits, schemaRefs } from './dml-names.js';
import { edited } from './edit-statement.js';
import { absentName, Names } from './names.js';
import { beyondDatabase } from './other-databases.js';
import { ownStatement } from './own-statements.js';
import { explainOnShard } from './reports/explain.js';
import { InformationSchema } from './reports/information-schema.js';
import { type Report, selectAll } from './reports/report.js';
import { showAsSelect } from './reports/show.js';
import { expandViews } from './views/expand-views.js';
import { needsRouter } from './views/view-ddl.js';
import { ownTables } from './views/view-query.js';

const statementStarts = words('SELECT INSERT UPDATE DELETE REPLACE WITH TABLE VALUES (');
/** Any other SHOW, such as of the binary log's events or of InnoDB's status, would print our tables and their rows. */
const aboutTheServer =
  /^SHOW ((GLOBAL|SESSION|LOCAL) )?(VARIABLES|STATUS)|^SHOW (COLLATION|CHAR(ACTER|SET)?|(STORAGE )?ENGINES|PLUGINS|PRIVILEGES|GRANTS|WARNINGS|ERRORS|COUNT|(MASTER|BINLOG|BINARY LOG|(ALL )?(SLAVE|REPLICA)S?) STATUS|(BINARY|MASTER) LOGS)\b/;
const tableNouns = words('TABLE TABLES TEMPORARY INDEX UNIQUE FULLTEXT SPATIAL ONLINE OFFLINE IGNORE');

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
  resolve(bound: Bound<Dml>): Promise<Bound<Dml>>;
  resolve(bound: Bound): Promise<Bound>;
  async resolve(bound: Bound): Promise<Bound> {
    if (bound.isDml()) return this.#resolveDml(bound);
    return bound.is('admin') ? this.#resolveAdmin(bound) : bound;
  }

  /** Runs a statement about views, stored code, the database or the upkeep of tables. Undefined for any other. */
  async run(bound: Bound<Admin>, caller: Caller): Promise<Answer | undefined> {
    const { catalog } = this.#parts;
    const work = ownStatement(bound.statement, catalog.layout);
    if (!work) return undefined;
    await caller.commit();
    const context = this.#context(await catalog.refresh({ thorough: true }));
    return work(context, caller).finally(() => catalog.refresh({ thorough: true }).catch(() => {}));
  }

  async planCall({ statement }: Bound<Admin>): Promise<Call> {
    return planCall(statement, this.#context(this.#parts.catalog.layout));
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

  async #resolveDml(bound: Bound<Dml>): Promise<Bound<Dml>> {
    const { catalog } = this.#parts;
    const isCurrent =
      schemaRefs(bound.statement.root).length === 0 && (await knowsTables(bound.statement, catalog.layout));
    // Another router may just have made the table or view.
    const layout = isCurrent ? catalog.layout : await catalog.refresh();
    const { names, statements } = this.#under(layout);
    const expanded = await expandViews(bound.statement, layout);
    const edits = [...dmlNameEdits(expanded, names), ...databaseEdits(expanded.root, layout.database)];
    const statement = edited(expanded, edits, layout.firstSource.flavor);
    if (schemaRefs(statement.root).length > 0)
      return this.#informationSchema.writeOut(bound.with(statement), this.#context(layout));
    statements.set(bound.statement, statement);
    return statement === bound.statement ? bound : bound.with(statement);
  }

  async #resolveAdmin(given: Bound<Admin>): Promise<Bound> {
    const bound =
      given.statement.params.length > 0 ? (Bound.of(parse(given.text(given.statement.root))) as Bound<Admin>) : given;
    const { sql, root } = bound.statement;
    const { tokens } = root;
    const { verb, noun } = headOf(tokens);
    if (verb === 'CALL') return bound;
    const show = parseShow(bound.statement);
    const opening = tokens
      .slice(0, 5)
      .map(({ key }) => key)
      .join(' ');
    if (verb === 'SHOW' && !show && !aboutTheServer.test(opening))
      refuse(`${opening.split(' ', 2).join(' ')}, which would show the sources' own workings`);
    const context = this.#context(
      await (verb === 'SHOW' && !show ? this.#parts.catalog.layout : this.#parts.catalog.refresh()),
    );
    const { names } = context;
    if (show) return this.#resolveDml(dmlOf(await showAsSelect(bound, show, context)));
    const query = tokens.find(({ key }, at) => statementStarts.has(key) && tokens[at - 1]?.key !== '=');
    if (describeVerbs.has(verb) || (verb === 'ANALYZE' && query?.key !== 'TABLE' && noun !== 'TABLES')) {
      const options = tokens.filter(({ end }) => end <= (query?.start ?? 0));
      if (!query || options.some(({ key }) => key === 'FOR' || key === 'INTO')) refuse('this form of EXPLAIN');
      const explained = await this.#resolveDml(dmlOf(sql.slice(query.start, root.end)));
      return dmlOf(selectAll(await explainOnShard(sql.slice(root.start, query.start), explained, context)));
    }
    if (ownStatement(bound.statement, names.layout)) return bound;
    if (names.isConfined && /^(CREATE|ALTER|DROP|RENAME)$/.test(verb) && !tableNouns.has(noun))
      throw beyondDatabase(`${verb} ${noun}`);
    return this.#resolveTableDdl(bound, names);
  }

  async #resolveTableDdl(bound: Bound<Admin>, names: Names): Promise<Bound> {
    const { sql, root } = bound.statement;
    const { tokens } = root;
    const { layout } = names;
    const taken = tableNames(tokens).find(
      ({ isNew, schema, name }) => isNew && layout.isOwnSchema(schema?.value) && layout.views.has(name.value),
    );
    // MySQL only notes that the name is taken.
    if (taken && tokens[2]?.key === 'IF') return Bound.of(parse(`DROP TABLE IF EXISTS ${absentName('view')}`));
    if (taken) throw mysqlError('ER_TABLE_EXISTS_ERROR', `Table '${taken.name.value}' already exists`);
    // The SELECT of a CREATE TABLE is a query like any other.
    let at =
      tokens[0]?.key === 'CREATE'
        ? tokens.findIndex(
            ({ key }, place) => key === 'SELECT' || (key === 'WITH' && /^(AS|\()$/.test(tokens[place + 3]?.key ?? '')),
          )
        : -1;
    while (tokens[at - 1]?.key === '(') at--;
    const start = tokens[at]?.start;
    if (start === undefined || !needsRouter(tokens.slice(at), names)) {
      const edits = ddlNameEdits(tokens, names);
      return edits.length > 0 ? Bound.of(parse(spliceText(sql, edits))) : bound;
    }
    const { statement } = await this.#resolveDml(dmlOf(sql.slice(start, root.end)));
    const head = spliceText(sql, ddlNameEdits(tokens.slice(0, at), names), { start: 0, end: start });
    return Bound.of(parse(head + statement.sql));
  }

  #context(layout: Layout): Context {
    return { ...this.#parts, names: this.#under(layout).names, viewReports: this.#viewReports };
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

function dmlOf(sql: string): Bound<Dml> {
  const bound = Bound.of(parse(sql));
  return bound.isDml() ? bound : refuse('this statement here');
}

async function knowsTables({ root }: Statement<Dml>, layout: Layout): Promise<boolean> {
  for (const { name } of ownTables(root, layout))
    if (!layout.views.has(name.value) && !(await layout.table(name.value)).schema) return false;
  return true;
}
