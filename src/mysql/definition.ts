import { createHash } from 'node:crypto';
import type { Database } from './database.js';
import { withPlainCollations } from './definitions.js';
import { isMysqlError } from './errors.js';
import { quoteName } from './quote.js';
import { queryOnce, type ReshardSource } from './reshard-connection.js';
import { type ColumnSchema, readSchema } from './schema.js';
import { withoutShardColumn } from './shard-column.js';
import { exactDefaults, exactFloatDefault, printedString } from './unprintable.js';

/** A physical table's CREATE TABLE from its first parenthesis on. Undefined if it does not exist. */
export async function readDefinition(
  source: Database,
  table: string,
  { counter = false } = {},
): Promise<string | undefined> {
  try {
    const [row] = await source.control<[Record<string, string>]>(`SHOW CREATE TABLE ${quoteName(table)}`);
    const text = row['Create Table'] ?? '';
    const definition = text.slice(text.indexOf('(\n'));
    return counter ? definition : definition.replace(/^(\).*? ENGINE=\w+) AUTO_INCREMENT=\d+/m, '$1');
  } catch (error) {
    if (isMysqlError(error, 'ER_NO_SUCH_TABLE')) return undefined;
    throw error;
  }
}

const string = printedString.source;
const memberList = new RegExp(`^(enum|set)\\((${string},?)+\\)`);
const textDefault = new RegExp(`^([^']*? DEFAULT )(${string})`);
/** FLOAT(M,D) is printed with all its digits. */
const floatDefault = /^(float(?!\()[^']*? DEFAULT )'?-?\d[\d.e+-]*'?/;

/** A table's printed definition, made fit to create from: with the characters and digits that the server can't print. */
export async function exactDefinition(source: ReshardSource, table: string, printed: string): Promise<string> {
  if (!mayHaveLost(printed) && !/` float\b.* DEFAULT '?[-\d]/.test(printed)) return printed;
  const lines = await withWholeExpressions(source, table, printed.split('\n'));
  for (const column of (await readSchema(source, table))?.columns ?? []) {
    const name = `  ${quoteName(column.name)} `;
    const line = lines.find((each) => each.startsWith(name));
    if (line) lines[lines.indexOf(line)] = name + (await exactColumn(source, table, column, line.slice(name.length)));
  }
  return lines.join('\n');
}

/** In an expression, MySQL prints each byte of an emoji as "?", unless it is asked for bytes. */
async function withWholeExpressions(source: ReshardSource, table: string, lines: string[]): Promise<string[]> {
  if (!lines.some((line) => line.includes('????'))) return lines;
  const [, [[, bytes]]] = await queryOnce<[unknown, [[Buffer, Buffer]]]>(
    source,
    `SET character_set_results = binary; SHOW CREATE TABLE ${quoteName(table)}; SET character_set_results = utf8mb4`,
    'bytes',
  );
  const whole = bytes.toString().split('\n');
  return lines.map((line) => whole.find((each) => each.replace(/[^\0-\uffff]/gu, '????') === line) ?? line);
}

/** `printed` is what follows the column's name. */
async function exactColumn(source: Database, table: string, column: ColumnSchema, printed: string): Promise<string> {
  if (floatDefault.test(printed)) {
    const exact = await exactFloatDefault(source, table, column.name);
    return exact === undefined ? printed : printed.replace(floatDefault, `$1${exact}`);
  }
  const members = memberList.exec(printed)?.[0] ?? '';
  const exactMembers = mayHaveLost(members) ? column.columnType : members;
  const rest = printed.slice(members.length);
  const [whole = '', before = '', value = ''] = textDefault.exec(rest) ?? [];
  // A TEXT's default is kept as an expression, and those are printed whole.
  if (!mayHaveLost(value) || /text|blob/.test(column.dataType)) return exactMembers + rest;
  const [exact] = await exactDefaults(source, table, column);
  return `${exactMembers}${before}${exact}${rest.slice(whole.length)}`;
}

function mayHaveLost(printed: string): boolean {
  return /[?\ufffd]/.test(printed);
}

/** A definition without the names that differ from shard to shard. */
export function shapeOf(definition: string): string {
  const lines = withPlainCollations(withoutShardColumn(definition))
    .replace(/CONSTRAINT `[^`]*`|REFERENCES `[^`]*`/g, '')
    .split('\n');
  const isKey = (line: string): boolean => /^\s+(FOREIGN KEY|KEY|CHECK)/.test(line);
  const keys = lines
    .filter(isKey)
    .map((line) => line.replace(/(__p?\d+)?`|,$/g, ''))
    .sort();
  return [...lines.filter((line) => !isKey(line)), ...keys].join('\n');
}

/** The name of a table's constraint on one shard. Some constraint names must be unique in a whole database. */
export function constraintName(name: string, suffix: string | number): string {
  return `${constraintStem(name)}__${suffix}`;
}

/** A name that leaves room for a suffix within MySQL's 64 characters. */
export function constraintStem(name: string): string {
  if (name.length <= 57) return name;
  return `${name.slice(0, 48)}_${createHash('sha256').update(name.toLowerCase()).digest('hex').slice(0, 8)}`;
}

/** A definition whose constraints are named for another table. */
export function withConstraintsFor(definition: string, suffix: string | number): string {
  return definition.replace(
    /CONSTRAINT `([^`]*?)(__\d+)?`/g,
    (_, name: string) => `CONSTRAINT \`${constraintName(name, suffix)}\``,
  );
}
