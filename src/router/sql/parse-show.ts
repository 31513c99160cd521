import type { Expr, Span } from './ast.js';
import { Cursor, words } from './cursor.js';
import { type Admin, grammar, type Statement } from './parse.js';

/** A SHOW or DESCRIBE about the database or something in it. */
export interface Show {
  readonly kind: (typeof kinds)[number][0];
  /** The statement up to where a name would follow, such as `SHOW FULL COLUMNS FROM`. */
  readonly words: string;
  readonly schema?: string | undefined;
  readonly name?: string | undefined;
  /** DESCRIBE takes a bare name for its pattern. */
  readonly like?: Expr | string | undefined;
  readonly where?: Span | undefined;
}

const kinds = [
  ['DATABASES', /^(DATABASES|SCHEMAS)\b/],
  ['TABLES', /^(EXTENDED )?(FULL )?TABLES\b/],
  ['OPEN TABLES', /^OPEN TABLES\b/],
  ['TABLE STATUS', /^TABLE STATUS\b/],
  ['TRIGGERS', /^(FULL )?TRIGGERS\b/],
  ['EVENTS', /^EVENTS\b/],
  ['ROUTINES', /^(PROCEDURE|FUNCTION|PACKAGE( BODY)?|LIBRARY) STATUS\b/],
  ['COLUMNS', /^(EXTENDED )?(FULL )?(COLUMNS|FIELDS) (FROM|IN)\b/],
  ['INDEX', /^(EXTENDED )?(INDEX|INDEXES|KEYS) (FROM|IN)\b/],
  ['CREATE DATABASE', /^CREATE (DATABASE|SCHEMA)( IF NOT EXISTS)?\b/],
  ['CREATE TABLE', /^CREATE TABLE\b/],
  ['CREATE VIEW', /^CREATE VIEW\b/],
  ['CREATE TRIGGER', /^CREATE TRIGGER\b/],
  ['CREATE ROUTINE', /^CREATE (PROCEDURE|FUNCTION|EVENT)\b/],
] as const;
export const describeVerbs = words('DESCRIBE DESC EXPLAIN');
const statementStarts = words('SELECT INSERT UPDATE DELETE REPLACE WITH TABLE VALUES ANALYZE FOR (');
const explainOptions = words('EXTENDED PARTITIONS');
const prepositions = words('FROM IN');

/** Undefined for a SHOW about the server, and for EXPLAIN of a statement. */
export function parseShow({ sql, root }: Statement<Admin>): Show | undefined {
  const cursor = new Cursor(sql, root.tokens, grammar);
  const finished = (show: Show): Show => (cursor.start >= root.end ? show : cursor.fail());
  const qualified = (): Pick<Show, 'schema' | 'name'> => {
    const first = cursor.name().value;
    return cursor.take('.') ? { schema: first, name: cursor.name().value } : { name: first };
  };
  if (cursor.takeAny(describeVerbs)) {
    const [{ key }, after] = [cursor.peek(), cursor.peek(1).key];
    if (statementStarts.has(key) || after === '=' || (explainOptions.has(key) && statementStarts.has(after)))
      return undefined;
    const table = qualified();
    const like = cursor.start < root.end ? cursor.next().value : undefined;
    return finished({ kind: 'COLUMNS', words: 'SHOW COLUMNS FROM', ...table, like });
  }
  if (!cursor.take('SHOW')) return undefined;
  const opening = root.tokens
    .slice(1, 7)
    .map(({ key }) => key || '?')
    .join(' ');
  const [kind, pattern] = kinds.find(([, each]) => each.test(opening)) ?? [];
  const phrase = pattern?.exec(opening)?.[0];
  if (!kind || !phrase) return undefined;
  cursor.expect(...phrase.split(' '));
  const head = { kind, words: `SHOW ${phrase}` };
  if (kind === 'CREATE DATABASE') return finished({ ...head, schema: cursor.name().value });
  const table = /^(COLUMNS|INDEX|CREATE .*)$/.test(kind) ? qualified() : {};
  const schema = cursor.takeAny(prepositions) ? cursor.name().value : table.schema;
  const like = cursor.take('LIKE') ? cursor.operand() : undefined;
  const where = !like && cursor.take('WHERE') ? cursor.expression() : undefined;
  return finished({ ...head, ...table, schema, like, where });
}
