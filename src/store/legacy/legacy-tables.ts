import { autoIncrementIn, isOwnAutoIncrement } from '../../mysql/auto-increment.js';
import type { Row, Session } from '../dialects/dialect.js';
import { type LegacyCounter, type LegacyNames, unadoptable } from './legacy-counter.js';

const INTEGER_BITS: Record<string, bigint> = { tinyint: 8n, smallint: 16n, mediumint: 24n, int: 32n, bigint: 64n };

/** Reads the MySQL tables that `table` names. In it, `*` and `%` stand for any text. */
export async function readTables(sql: Session, { table, column, sequence }: LegacyNames): Promise<LegacyCounter[]> {
  if (table === undefined || sequence !== undefined) throw unadoptable('MySQL takes --table, and no --sequence');
  const tables = await sql.rows(
    `SELECT table_name AS name FROM information_schema.tables
      WHERE table_schema = DATABASE() AND table_type <> 'VIEW' AND table_name LIKE ? ESCAPE '|' ORDER BY 1`,
    [table.replace(/[|_]/g, '|$&').replaceAll('*', '%')],
  );
  if (tables.length === 0) throw unadoptable(`There is no table like "${table}"`);
  const counters: LegacyCounter[] = [];
  for (const { name } of tables) counters.push(await readTable(sql, String(name), column));
  return counters;
}

async function readTable(sql: Session, table: string, wanted: string | undefined): Promise<LegacyCounter> {
  const columns = await sql.rows(`SHOW COLUMNS FROM ${quote(table)}`);
  const named = (name: string): Row | undefined =>
    columns.find(({ Field }) => String(Field).toLowerCase() === name.toLowerCase());
  const automatic = columns.find(({ Field, Extra }) => isOwnAutoIncrement(String(Field), String(Extra)));
  const column = wanted === undefined ? (automatic ?? named('id')) : named(wanted);
  if (!column) {
    const lacking = wanted === undefined ? 'AUTO_INCREMENT or "id" column' : `column "${wanted}"`;
    throw unadoptable(`${table} has no ${lacking}. Name one with --column`);
  }
  const [field, type] = [String(column.Field), String(column.Type)];
  const bits = INTEGER_BITS[/^[a-z]+/.exec(type)?.[0] ?? ''];
  if (!bits) throw unadoptable(`${table}.${field} is ${type}, not an integer`);

  const [top] = await sql.rows(`SELECT MAX(${quote(field)}) AS id FROM ${quote(table)}`);
  const [definition] = await sql.rows(`SHOW CREATE TABLE ${quote(table)}`);
  const aboveRows = BigInt(top!.id ?? 0) + 1n;
  const counter = column === automatic ? autoIncrementIn(String(definition!['Create Table'])) : 1n;
  return {
    name: `${table}.${field}`,
    next: aboveRows > counter ? aboveRows : counter,
    max: 2n ** (type.includes('unsigned') ? bits : bits - 1n) - 1n,
  };
}

function quote(name: string): string {
  return `\`${name.replaceAll('`', '``')}\``;
}
