import { SegmintError } from '../../errors.js';
import { refuse } from '../../mysql/errors.js';
import type { Call } from '../execute/call.js';
import { Analysis } from '../plan/analysis.js';
import { cachedPlan } from '../route/planner.js';
import type { Dml, TableRef } from '../sql/ast.js';
import { words } from '../sql/cursor.js';
import { parseDdl } from '../sql/parse-ddl.js';
import type { Admin, Statement } from '../sql/parse.js';
import { type Token, tokenize } from '../sql/tokenize.js';

/** These reach files, sequences and other sessions, or exist to hold a connection. */
const barredFunctions = words(`LOAD_FILE NEXTVAL SETVAL LASTVAL SLEEP BENCHMARK GET_LOCK IS_USED_LOCK IS_FREE_LOCK
  MASTER_POS_WAIT SOURCE_POS_WAIT MASTER_GTID_WAIT WAIT_FOR_EXECUTED_GTID_SET BINLOG_GTID_POS`);
const namesMaxAgeMs = 1000;

/** Keeps statements to the shard file's tables, for callers who have no database account of their own. */
export class Confinement {
  /** The names that each allowed statement calls. */
  readonly #calls = new WeakMap<Statement, string[]>();
  /** A stored function runs with its author's rights, on any table. */
  readonly #routines = new KnownNames(
    `SELECT routine_name AS name FROM information_schema.routines WHERE routine_schema = DATABASE() AND routine_type = 'FUNCTION'`,
  );
  readonly #tables = new KnownNames(
    'SELECT table_name AS name FROM information_schema.tables WHERE table_schema = DATABASE()',
  );

  async check(call: Call): Promise<void> {
    const { statement, layout } = call;
    if (statement.root.kind === 'control') refuse('transaction statements and SET here');
    if (statement.root.kind === 'admin' && call.transaction) refuse('DDL in a transaction, which it would commit');
    const calls = this.#calls.get(statement) ?? calledNames(tokenize(statement.sql), statement.root.kind === 'admin');
    this.#calls.set(statement, calls);
    const routines = calls.length > 0 ? await this.#routines.read(call) : undefined;
    const barred = calls.find((name) => barredFunctions.has(name) || routines!.has(name));
    if (barred) forbid(`${barred}()`);
    const { tables, ctes } = await namesOf(call);
    // MariaDB sometimes takes a CTE's name for the table's, such as inside a nested WITH.
    for (const { name } of ctes) {
      if (!layout.tables.has(name.value) && (await this.#tables.read(call)).has(name.value.toUpperCase()))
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

  read({ runtime }: Call): Promise<Set<string>> {
    if (performance.now() - this.#readAtMs < namesMaxAgeMs) return this.#names;
    this.#readAtMs = performance.now();
    // A source that is down runs nothing, and must not stop statements for the others.
    const lists = runtime.sources.all.map((source) => source.control<{ name: string }[]>(this.#sql).catch(() => []));
    return (this.#names = Promise.all([this.#names, ...lists]).then(
      ([before, ...rows]) => new Set([...before, ...rows.flat().map(({ name }) => name.toUpperCase())]),
    ));
  }
}

function forbid(what: string): never {
  throw new SegmintError('SEGMINT_FORBIDDEN', `Only the shard file's tables may be used here, not ${what}`);
}

/** Goes by tokens, so that nothing depends on what the parser passes over. */
function calledNames(tokens: readonly Token[], isDdl: boolean): string[] {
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

async function namesOf({ statement, layout }: Call): Promise<{ tables: TableRef[]; ctes: TableRef[] }> {
  if (statement.root.kind !== 'admin') {
    const analysis =
      cachedPlan(statement, layout)?.prepared.analysis ?? (await Analysis.of(statement.root as Dml, layout));
    return { tables: analysis.refs.map(({ node }) => node), ctes: [...analysis.ctes.keys()] };
  }
  const { tokens } = statement.root;
  const ddl = parseDdl(statement as Statement<Admin>);
  if (!ddl || ddl.obstacle) forbid(ddl?.obstacle ?? `${tokens[0]!.value} ${tokens[1]!.value}`);
  if (
    statement.params.length > 0 ||
    tokens.slice(2).some(({ key, start }) => key === 'TABLE' && start > ddl.tables[0]!.start)
  )
    forbid('this DDL');
  if (ddl.action === 'describe' && ddl.tables[0]!.end < statement.root.end) forbid('a filter on SHOW');
  return { tables: [...ddl.tables, ...ddl.parents, ...(ddl.like ? [ddl.like] : [])], ctes: [] };
}
