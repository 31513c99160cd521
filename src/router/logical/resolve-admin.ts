import { mysqlError } from '../../mysql/errors.js';
import { refuse } from '../refuse.js';
import type { Dml } from '../sql/ast.js';
import { Bound } from '../sql/bound.js';
import { words } from '../sql/cursor.js';
import { describeVerbs, parseShow } from '../sql/parse-show.js';
import { type Admin, parse } from '../sql/parse.js';
import { spliceText } from '../sql/splice.js';
import { headOf } from '../sql/stored-code.js';
import { tableNames } from '../sql/table-names.js';
import type { Token } from '../sql/tokenize.js';
import type { Context } from './context.js';
import { ddlNameEdits } from './ddl-names.js';
import { absentName, type Names } from './names.js';
import { beyondDatabase } from './other-databases.js';
import { ownStatement } from './own-statements.js';
import { explainOnShard } from './reports/explain.js';
import { selectAll } from './reports/report.js';
import { showAsSelect } from './reports/show.js';
import { needsRouter } from './views/view-ddl.js';

type ResolveDml = (bound: Bound<Dml>) => Promise<Bound<Dml>>;

const statementStarts = words('SELECT INSERT UPDATE DELETE REPLACE WITH TABLE VALUES (');
const tableNouns = words('TABLE TABLES TEMPORARY INDEX UNIQUE FULLTEXT SPATIAL ONLINE OFFLINE IGNORE');
/** Any other SHOW, such as of the binary log's events or of InnoDB's status, would print our tables and their rows. */
const aboutTheServer = [
  /^SHOW ((GLOBAL|SESSION|LOCAL) )?(VARIABLES|STATUS)\b/,
  /^SHOW (COLLATION|CHAR(ACTER|SET)?|(STORAGE )?ENGINES|PLUGINS|PRIVILEGES|GRANTS|WARNINGS|ERRORS|COUNT)\b/,
  /^SHOW ((MASTER|BINLOG|BINARY LOG|(ALL )?(SLAVE|REPLICA)S?) STATUS|(BINARY|MASTER) LOGS)\b/,
];

/** Whether it is a SHOW that the first source may answer as it is. */
export function isAboutServer({ tokens }: Admin): boolean {
  const opening = tokens.slice(0, 5).map(({ key }) => key);
  return aboutTheServer.some((pattern) => pattern.test(opening.join(' ')));
}

/** `Logical.resolve` for anything but a read or a write. */
export async function resolveAdmin(given: Bound<Admin>, context: Context, resolveDml: ResolveDml): Promise<Bound> {
  const { names } = context;
  const bound = given.statement.params[0] ? (Bound.of(parse(given.text(given.statement.root))) as Bound<Admin>) : given;
  const { sql, root } = bound.statement;
  const { verb, noun } = headOf(root.tokens);
  const show = parseShow(bound.statement);
  if (show) return resolveDml(dmlOf(await showAsSelect(bound, show, context)));
  if (verb === 'SHOW' && !isAboutServer(root)) refuse(`SHOW ${noun}, which would show the sources' own workings`);

  const inner = root.tokens.find(({ key }) => statementStarts.has(key));
  // MariaDB writes EXPLAIN ANALYZE as ANALYZE.
  if (describeVerbs.has(verb) || (verb === 'ANALYZE' && inner?.key !== 'TABLE' && noun !== 'TABLES')) {
    const options = root.tokens.filter(({ end }) => end <= (inner?.start ?? 0));
    if (!inner || options.some(({ key }) => key === 'FOR' || key === 'INTO')) refuse('this form of EXPLAIN');
    const explained = await resolveDml(dmlOf(sql.slice(inner.start, root.end)));
    return dmlOf(selectAll(await explainOnShard(sql.slice(root.start, inner.start), explained, context)));
  }
  if (verb === 'CALL' || ownStatement(bound.statement, names.layout)) return bound;
  if (names.isConfined && /^(CREATE|ALTER|DROP|RENAME)$/.test(verb) && !tableNouns.has(noun))
    throw beyondDatabase(`${verb} ${noun}`);
  return resolveTableDdl(bound, names, resolveDml);
}

async function resolveTableDdl(bound: Bound<Admin>, names: Names, resolveDml: ResolveDml): Promise<Bound> {
  const { sql, root } = bound.statement;
  const { tokens } = root;
  const { layout } = names;
  const taken = tableNames(tokens).find(
    ({ isNew, schema, name }) => isNew && layout.isOwnSchema(schema?.value) && layout.views.has(name.value),
  );
  // Like this statement, CREATE TABLE IF NOT EXISTS would do nothing but leave a note.
  if (taken && tokens[2]?.key === 'IF') return Bound.of(parse(`DROP TABLE IF EXISTS ${absentName('view')}`));
  if (taken) throw mysqlError('ER_TABLE_EXISTS_ERROR', `Table '${taken.name.value}' already exists`);
  const at = queryPlace(tokens);
  const start = tokens[at]?.start;
  if (start === undefined || !needsRouter(tokens.slice(at), names)) {
    const edits = ddlNameEdits(tokens, names);
    return edits.length > 0 ? Bound.of(parse(spliceText(sql, edits))) : bound;
  }
  const { statement } = await resolveDml(dmlOf(sql.slice(start, root.end)));
  const head = spliceText(sql, ddlNameEdits(tokens.slice(0, at), names), { start: 0, end: start });
  return Bound.of(parse(head + statement.sql));
}

/** Where the query of a CREATE TABLE ... SELECT begins, or -1. */
function queryPlace(tokens: readonly Token[]): number {
  if (tokens[0]?.key !== 'CREATE') return -1;
  // WITH also starts options, such as WITH PARSER.
  let at = tokens.findIndex(
    ({ key }, place) => key === 'SELECT' || (key === 'WITH' && !/^(PARSER|SYSTEM)$/.test(tokens[place + 1]?.key ?? '')),
  );
  while (tokens[at - 1]?.key === '(') at--;
  return at;
}

function dmlOf(sql: string): Bound<Dml> {
  const bound = Bound.of(parse(sql));
  return bound.isDml() ? bound : refuse('this statement here');
}
