import type { Span } from './ast.js';
import { words } from './cursor.js';
import { headOf } from './stored-code.js';
import type { Token } from './tokenize.js';

/** A name that may have a database before it. */
export interface QualifiedName extends Span {
  readonly schema: Token | undefined;
  readonly name: Token;
  /** The place of the token after it. */
  readonly next: number;
}

export interface TableName extends QualifiedName {
  /** Whether the statement gives a table this name. */
  readonly isNew: boolean;
}

const modifiers = words('IF NOT EXISTS LOW_PRIORITY HIGH_PRIORITY DELAYED IGNORE INTO TABLE LATERAL { =');
const notTables = words('SELECT WITH VALUES DUAL JSON_TABLE PARTITION COLUMN INDEX KEY LIKE');
const listEnds = words('SELECT WHERE SET GROUP HAVING ORDER LIMIT UNION EXCEPT INTERSECT INTO UPDATE');
/** Before INSERT, UPDATE or REPLACE, these show that it starts no statement. */
const inClause = words('FOR KEY ON BEFORE AFTER OR');

export function isName(token: Token | undefined): token is Token {
  return token?.kind === 'word' || token?.kind === 'quoted';
}

export function nameAt(tokens: readonly Token[], at: number): QualifiedName | undefined {
  const [first, dot, second] = [tokens[at], tokens[at + 1], tokens[at + 2]];
  // `.t` is an old way to name a table of the current database.
  if (first?.key === '.' && isName(dot))
    return { schema: undefined, name: dot, start: first.start, end: dot.end, next: at + 2 };
  if (!isName(first)) return undefined;
  if (dot?.key !== '.' || !isName(second))
    return { schema: undefined, name: first, start: first.start, end: first.end, next: at + 1 };
  return { schema: first, name: second, start: first.start, end: second.end, next: at + 3 };
}

/** The tables of one statement that the parser does not read, such as DDL. It goes by the words before them. */
export function tableNames(tokens: readonly Token[]): TableName[] {
  const found: TableName[] = [];
  const { verb, noun, next } = headOf(tokens);
  const outer: { inQuery: boolean; inList: boolean }[] = [];
  let level = { inQuery: false, inList: false };
  let expected: 'old' | 'new' | undefined;
  for (let at = 0; at < tokens.length; at++) {
    const [before = '', key = '', after = ''] = [at - 1, at, at + 1].map((place) => tokens[place]?.key);
    if (expected && (modifiers.has(key) || before === '{')) continue;
    const name = expected && !notTables.has(key) ? nameAt(tokens, at) : undefined;
    if (name) {
      found.push({ ...name, isNew: expected === 'new' });
      expected = undefined;
      at = name.next - 1;
    } else if (key === '(') {
      outer.push(level);
      level = { inQuery: false, inList: expected !== undefined };
    } else if (key === ')') level = outer.pop() ?? level;
    else {
      const starts = !inClause.has(before);
      const opensList =
        (key === 'FROM' && level.inQuery) ||
        (key === 'UPDATE' && starts) ||
        (key === 'UNION' && !level.inQuery && found.length > 0 && outer.length === 0) ||
        (/^TABLES?$/.test(key) && verb !== 'CREATE' && verb !== 'ALTER');
      if (key === 'SELECT' || (key === 'DELETE' && starts)) level.inQuery = true;
      level.inList = opensList || (level.inList && (before === 'FOR' || !listEnds.has(key)));
      const names =
        opensList ||
        (level.inList && (key === ',' || (/^(STRAIGHT_)?JOIN$/.test(key) && before !== 'FOR'))) ||
        (key === 'USING' && verb === 'DELETE' && found.length === 1) ||
        (/^(INSERT|REPLACE|TRUNCATE)$/.test(key) && starts && after !== '(') ||
        /^(TABLE|REFERENCES)$/.test(key) ||
        (key === 'ON' && found.length === 0) ||
        (key === 'LIKE' && verb === 'CREATE' && at - (found[0]?.next ?? 0) <= 1);
      const isNew =
        (verb === 'CREATE' && key === 'TABLE' && found.length === 0) ||
        (verb === 'CREATE' && noun === 'SEQUENCE' && at === next - 1) ||
        (key === 'TO' && verb === 'RENAME') ||
        (verb === 'ALTER' &&
          (/^(TO|AS)$/.test(key) ? before === 'RENAME' : key === 'RENAME' && !/^(TO|AS)$/.test(after)));
      expected = isNew ? 'new' : names ? 'old' : undefined;
    }
  }
  return found;
}

/** Each name whose first part is a database: of a table, a column in three parts, or a routine that is called. */
export function qualifiedNames(tokens: readonly Token[]): (QualifiedName & { schema: Token })[] {
  const tables = new Set(tableNames(tokens).map(({ start }) => start));
  return tokens.flatMap((schema, at) => {
    const name = tokens[at + 1]?.key === '.' && tokens[at - 1]?.key !== '.' ? nameAt(tokens, at) : undefined;
    const follows = name && tokens[name.next]?.key;
    const isQualified =
      tables.has(schema.start) || follows === '.' || follows === '(' || tokens[at - 1]?.key === 'CALL';
    return name?.schema && isQualified ? { ...name, schema } : [];
  });
}
