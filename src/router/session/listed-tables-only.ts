import { SegmintError } from '../../errors.js';
import type { Sources } from '../backend/sources.js';
import type { Layout } from '../catalog/layout.js';
import { Analysis } from '../plan/analysis.js';
import { refuse } from '../refuse.js';
import { tablesOf } from '../route/planners.js';
import type { Dml, TableRef } from '../sql/ast.js';
import { words } from '../sql/cursor.js';
import { parseDdl } from '../sql/parse-ddl.js';
import type { Admin, Statement } from '../sql/parse.js';
import { tokenize } from '../sql/tokenize.js';

/** These reach files, sequences and other sessions, or exist to hold a connection. */
const barredFunctions = words(`LOAD_FILE NEXTVAL SETVAL LASTVAL SLEEP BENCHMARK GET_LOCK IS_USED_LOCK IS_FREE_LOCK
  MASTER_POS_WAIT SOURCE_POS_WAIT MASTER_GTID_WAIT WAIT_FOR_EXECUTED_GTID_SET BINLOG_GTID_POS`);
const namesMaxAgeMs = 1000;

/** Keeps statements to the shard file's tables, for callers who have no database account of their own. */
export class ListedTablesOnly {
  /** The names in each statement, which its text alone decides. */
  readonly #names = new WeakMap<Statement, { calls: string[]; tables: TableRef[]; ctes: TableRef[] }>();
  /** A stored function runs with its author's rights, on any table. */
  readonly #routines = new KnownNames(
    `SELECT routine_name AS name FROM information_schema.routines WHERE routine_schema = DATABASE() AND routine_type = 'FUNCTION'`,
  );
  readonly #tables = new KnownNames(
    'SELECT table_name AS name FROM information_schema.tables WHERE table_schema = DATABASE()',
  );

  readonly #sources: Sources;

  constructor(sources: Sources) {
    this.#sources = sources;
  }

  async check(statement: Statement, layout: Layout, inTransaction: boolean): Promise<void> {
    if (statement.root.kind === 'control' && statement.root.action.startsWith('show')) forbid('this SHOW');
    if (statement.root.kind === 'control') refuse('transaction statements and SET here');
    if (statement.root.kind === 'admin' && inTransaction) refuse('DDL in a transaction, which it would commit');
    const names = this.#names.get(statement) ?? {
      calls: calledNames(statement),
      ...(await namesOf(statement, layout)),
    };
    this.#names.set(statement, names);
    const { calls, tables, ctes } = names;
    const routines = calls.length > 0 ? await this.#routines.read(this.#sources) : undefined;
    const barred = calls.find((name) => barredFunctions.has(name) || routines?.has(name));
    if (barred) forbid(`${barred}()`);
    // MariaDB sometimes takes a CTE's name for the table's, such as inside a nested WITH.
    for (const { name } of ctes) {
      if (!layout.tables.has(name.value) && (await this.#tables.read(this.#sources)).has(name.value.toUpperCase()))
        forbid(`the table ${name.value}; give the CTE another name`);
    }
    for (const { schema, name } of tables) {
      if (schema || !layout.tables.has(name.value))
        forbid(`the table ${schema ? `${schema.value}.` : ''}${name.value}`);
    }
  }
}

/** The names that a query finds on any source, in upper case. None is ever forgotten. */
class KnownNames {
  readonly #sql: string;
  #readAtMs = -Infinity;
  #names = Promise.resolve(new Set<string>());

  constructor(sql: string) {
    this.#sql = sql;
  }

  read(sources: Sources): Promise<Set<string>> {
    if (performance.now() - this.#readAtMs < namesMaxAgeMs) return this.#names;
    this.#readAtMs = performance.now();
    // A source that is down runs nothing, and must not stop statements for the others.
    const lists = sources.all.map((source) => source.control<{ name: string }[]>(this.#sql).catch(() => []));
    return (this.#names = Promise.all([this.#names, ...lists]).then(
      ([before, ...rows]) => new Set([...before, ...rows.flat().map(({ name }) => name.toUpperCase())]),
    ));
  }
}

function forbid(what: string): never {
  throw new SegmintError('SEGMINT_FORBIDDEN', `Only the shard file's tables may be used here, not ${what}`);
}

/** Goes by tokens, so that nothing depends on what the parser passes over. */
function calledNames({ sql, root }: Statement): string[] {
  const tokens = tokenize(sql);
  const isDdl = root.kind === 'admin';
  // A hint can change a setting for its statement, which SET may not do here.
  for (const [at, { start }] of tokens.entries()) {
    const hint = /\/\*\+[^]*?\b(SET_VAR|RESOURCE_GROUP)\b/i.exec(sql.slice(tokens[at - 1]?.end ?? 0, start))?.[1];
    if (hint) forbid(`the hint ${hint}`);
  }
  return tokens.flatMap(({ kind, key, value }, at) => {
    const [next, afterNext] = [tokens[at + 1], tokens[at + 2]];
    if (kind === 'variable') forbid(value);
    if (key === 'VALUE' && next?.key === 'FOR') forbid('sequences');
    if (isDdl && (key === 'DIRECTORY' || key === 'TABLESPACE' || key === 'UNION' || key === 'CONNECTION')) forbid(key);
    const engine = key === 'ENGINE' && isDdl ? (next?.key === '=' ? afterNext : next)?.value : undefined;
    if (engine !== undefined && engine.toLowerCase() !== 'innodb') forbid(`the engine ${engine}`);
    if (next?.key !== '(' || (kind !== 'word' && kind !== 'quoted') || key === 'VALUES' || key === 'IN') return [];
    if (tokens[at - 1]?.key === '.' || /[^ -~]/.test(value)) forbid(`${value}()`);
    return value.toUpperCase();
  });
}

async function namesOf(statement: Statement, layout: Layout): Promise<{ tables: TableRef[]; ctes: TableRef[] }> {
  if (statement.root.kind !== 'admin') {
    const root = statement.root as Dml;
    const analysis = new Analysis({ ...statement, root }, await tablesOf(root, layout));
    return { tables: analysis.refs.map(({ node }) => node), ctes: [...analysis.ctes.keys()] };
  }
  const { tokens } = statement.root;
  const ddl = parseDdl(statement as Statement<Admin>);
  if (!ddl || ddl.obstacle)
    forbid(
      ddl?.obstacle ??
        tokens
          .slice(0, 2)
          .map(({ value }) => value)
          .join(' '),
    );
  if (
    statement.params.length > 0 ||
    ddl.query ||
    ddl.newNames.length > 0 ||
    tokens.slice(2).some(({ key, start }) => key === 'TABLE' && start > ddl.tables[0].start)
  )
    forbid('this DDL');
  if (ddl.action === 'describe' && ddl.tables[0].end < statement.root.end) forbid('a filter on SHOW');
  return { tables: [...ddl.tables, ...ddl.parents, ...(ddl.like ? [ddl.like] : [])], ctes: [] };
}
