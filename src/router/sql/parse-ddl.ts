import { sameName } from '../../mysql/quote.js';
import type { Name, Span, TableRef } from './ast.js';
import { Cursor, words } from './cursor.js';
import { parseTableName } from './parse-from.js';
import { type Admin, grammar, type Statement } from './parse.js';

/** A part of a statement between commas that no parentheses enclose. */
export interface Clause extends Span {
  /** `method` is ALGORITHM or LOCK, and `keys` is DISABLE KEYS or ENABLE KEYS. */
  readonly kind: 'method' | 'keys' | 'rename' | 'other';
}

/** The parts of a statement about tables that the router must rewrite, or know of. */
export interface Ddl {
  readonly action: 'create' | 'alter' | 'drop' | 'truncate' | 'rename' | 'maintain' | 'describe';
  readonly tables: readonly [TableRef, ...TableRef[]];
  /** IF EXISTS or IF NOT EXISTS. */
  readonly lenient: boolean;
  /** The new name of each table, in RENAME TABLE or an ALTER that renames. */
  readonly newNames: readonly TableRef[];
  /** Those of an ALTER TABLE. */
  readonly clauses: readonly Clause[];
  /** The tables after REFERENCES. */
  readonly parents: readonly TableRef[];
  /** Each ON DELETE or ON UPDATE that changes a child's rows. */
  readonly cascades: readonly Span[];
  /** New names that must differ between the shards in one database. */
  readonly constraints: readonly Name[];
  /** The constraints and indexes that it drops or changes. */
  readonly usedConstraints: readonly Name[];
  readonly usedIndexes: readonly Name[];
  readonly renamedColumns: readonly (readonly [string, string])[];
  readonly droppedColumns: readonly string[];
  /** The word before PARTITION in a clause such as DROP PARTITION. */
  readonly partitionVerb: string | undefined;
  readonly autoIncrement: string | undefined;
  readonly like: TableRef | undefined;
  /** What fills a new table. Its `lead` starts with any IGNORE, REPLACE or AS. */
  readonly query: (Span & { readonly lead: number; readonly onDuplicate: string | undefined }) | undefined;
  /** A construct that can't be applied shard by shard. */
  readonly obstacle: string | undefined;
}

type Draft = { -readonly [Field in keyof Ddl]: Ddl[Field] extends readonly (infer Item)[] ? Item[] : Ddl[Field] };
type Body = Omit<Draft, 'action' | 'tables' | 'lenient'>;

const indexKinds = words('UNIQUE FULLTEXT SPATIAL ONLINE OFFLINE');
const constraintKinds = words('PRIMARY UNIQUE FOREIGN CHECK');
const indexNouns = words('INDEX KEY');
const listings = words('COLUMNS FIELDS INDEX INDEXES KEYS');
const explained = words('SELECT INSERT UPDATE DELETE REPLACE WITH FORMAT ANALYZE EXTENDED (');
const duplicateRules = words('IGNORE REPLACE');
const queryStarts = words('SELECT WITH TABLE VALUES');
const notColumns = words('PRIMARY FOREIGN CHECK CONSTRAINT INDEX KEY PARTITION');

/** Undefined for a statement that is not about tables. */
export function parseDdl({ sql, root }: Statement<Admin>): Ddl | undefined {
  const tokens = root.tokens.filter(({ start }) => start < root.end);
  const cursor = new Cursor(sql, tokens, grammar);
  const body: Body = {
    ...{ newNames: [], clauses: [], parents: [], cascades: [], constraints: [], usedConstraints: [], usedIndexes: [] },
    ...{ renamedColumns: [], droppedColumns: [], partitionVerb: undefined, autoIncrement: undefined },
    ...{ like: undefined, query: undefined, obstacle: undefined },
  };
  const action = takeAction(cursor, body);
  if (!action) return undefined;
  const lenient = skipCondition(cursor);
  const takeTable = (): TableRef => {
    const table = parseTableName(cursor);
    if (!cursor.take('NOWAIT') && cursor.take('WAIT')) cursor.next();
    if (action === 'rename') body.newNames.push((cursor.expect('TO'), parseTableName(cursor)));
    return table;
  };
  const tables: Ddl['tables'] = /drop|rename|maintain/.test(action) ? cursor.list(takeTable) : [takeTable()];
  if (action === 'create' && (cursor.take('LIKE') || cursor.take('(', 'LIKE'))) body.like = parseTableName(cursor);
  if (action === 'drop') cursor.takeAny(words('RESTRICT CASCADE'));
  // MySQL is never shown the text of these.
  if (/drop|rename|truncate/.test(action) && cursor.peek().kind !== 'end') cursor.fail();

  const hasClauses = tokens[0]?.key === 'ALTER';
  while (cursor.peek().kind !== 'end') {
    const { start } = cursor;
    const kind = hasClauses ? takeClauseStart(cursor, body) : 'other';
    takeRestOfClause(cursor, body, action === 'create' ? root.end : undefined);
    if (hasClauses) body.clauses.push({ kind, ...cursor.from(start) });
    if (cursor.take(',') && (cursor.at(',') || cursor.peek().kind === 'end')) cursor.fail();
  }
  return { action, tables, lenient, ...body };
}

/** Takes everything before the first table's name. */
function takeAction(cursor: Cursor, body: Body): Ddl['action'] | undefined {
  const { key: verb } = cursor.next();
  if (verb === 'TRUNCATE') return (cursor.take('TABLE'), 'truncate');
  if (verb === 'SHOW') {
    cursor.take('FULL');
    const describes =
      cursor.take('CREATE', 'TABLE') || (cursor.takeAny(listings) && (cursor.take('FROM') || cursor.take('IN')));
    return describes ? 'describe' : undefined;
  }
  if (['DESCRIBE', 'DESC', 'EXPLAIN'].includes(verb)) return explained.has(cursor.peek().key) ? undefined : 'describe';
  while (cursor.takeAny(indexKinds));
  if (cursor.take('INDEX')) {
    skipCondition(cursor);
    if (verb === 'DROP') body.usedIndexes.push(cursor.name());
    while (!cursor.take('ON')) cursor.next();
    return 'alter';
  }
  if (!cursor.take('TABLE') && !cursor.take('TABLES')) return undefined;
  return ({ CREATE: 'create', ALTER: 'alter', DROP: 'drop', RENAME: 'rename' } as const)[verb] ?? 'maintain';
}

function skipCondition(cursor: Cursor): boolean {
  return cursor.take('IF', 'EXISTS') || cursor.take('IF', 'NOT', 'EXISTS');
}

function takeClauseStart(cursor: Cursor, body: Body): Clause['kind'] {
  const [{ key: verb }, { key: noun }] = [cursor.peek(), cursor.peek(1)];
  const takeName = (): Name => (skipCondition(cursor), cursor.nextAsName());
  if (noun === 'KEYS' && /^(DIS|EN)ABLE$/.test(verb)) return 'keys';
  if (verb === 'ALGORITHM' || verb === 'LOCK') {
    const following = cursor.peek(noun === '=' ? 3 : 2);
    return following.key === ',' || following.kind === 'end' ? 'method' : 'other';
  }
  if (/^(EXCHANGE|CONVERT|DISCARD|IMPORT)$/.test(verb) && /^(PARTITION|TABLE|TABLESPACE)$/.test(noun))
    body.obstacle = `${verb} ${noun}`;
  if (noun === 'PARTITION') body.partitionVerb ??= verb;
  if (!/^(DROP|ALTER|RENAME|CHANGE)$/.test(verb)) return 'other';

  cursor.next();
  if (cursor.takeAny(indexNouns)) body.usedIndexes.push(takeName());
  else if (cursor.take('FOREIGN', 'KEY') || cursor.take('CHECK') || cursor.take('CONSTRAINT'))
    body.usedConstraints.push(takeName());
  else if (verb === 'CHANGE' || (verb === 'RENAME' && noun === 'COLUMN')) {
    cursor.take('COLUMN');
    const [from, to] = [takeName().value, (cursor.take('TO'), cursor.next().value)];
    if (!sameName(from, to)) body.renamedColumns.push([from, to]);
  } else if (verb === 'RENAME') {
    if (!cursor.take('TO') && !cursor.take('AS')) cursor.take('=');
    body.newNames = [parseTableName(cursor)];
    if (!cursor.at(',') && cursor.peek().kind !== 'end') cursor.fail();
    return 'rename';
  } else if (verb === 'DROP' && !notColumns.has(noun)) {
    cursor.take('COLUMN');
    body.droppedColumns.push(takeName().value);
  }
  return 'other';
}

/** `queryEnd` is given where a query may follow. */
function takeRestOfClause(cursor: Cursor, body: Body, queryEnd: number | undefined): void {
  for (let depth = 0; cursor.peek().kind !== 'end' && (depth > 0 || !cursor.at(','));) {
    const { start } = cursor;
    if (depth === 0 && queryEnd && takeQuery(cursor, body, queryEnd)) return;
    if (cursor.take('REFERENCES')) body.parents.push(parseTableName(cursor));
    else if (cursor.take('CONSTRAINT') || cursor.take('FOREIGN', 'KEY')) {
      skipCondition(cursor);
      const name = cursor.atName() && !constraintKinds.has(cursor.peek().key) ? cursor.name() : undefined;
      if (name && !cursor.at('UNIQUE') && !cursor.at('PRIMARY')) body.constraints.push(name);
    } else if (cursor.take('ON', 'DELETE') || cursor.take('ON', 'UPDATE')) {
      if (cursor.take('CASCADE') || cursor.take('SET', 'NULL')) body.cascades.push(cursor.from(start));
    } else if (depth === 0 && cursor.take('AUTO_INCREMENT')) {
      cursor.take('=');
      if (/^\d+$/.test(cursor.peek().value)) body.autoIncrement = cursor.next().value;
    } else {
      const { key } = cursor.next();
      depth += key === '(' ? 1 : key === ')' ? -1 : 0;
    }
  }
}

function takeQuery(cursor: Cursor, body: Body, end: number): boolean {
  let ahead = 0;
  while (cursor.peek(ahead).key === '(') ahead++;
  const startsQuery = queryStarts.has(cursor.peek(ahead).key) && !cursor.at('WITH', 'SYSTEM');
  if (!startsQuery && !cursor.at('AS') && !duplicateRules.has(cursor.peek().key)) return false;
  const lead = cursor.start;
  const onDuplicate = cursor.takeAny(duplicateRules);
  cursor.take('AS');
  body.query = { lead, onDuplicate, start: cursor.start, end };
  while (cursor.peek().kind !== 'end') cursor.next();
  return true;
}
