import { mayBeMisprinted } from '../../mysql/definitions.js';
import { mysqlError } from '../../mysql/errors.js';
import { quoteValue, type Value } from '../../mysql/quote.js';
import type { ColumnSchema } from '../../mysql/schema.js';
import { exactDefaults } from '../../mysql/unprintable.js';
import type { Key } from '../catalog/placement.js';
import type { Table } from '../catalog/table.js';
import type { Call } from '../execute/call.js';
import { hasClockDefault } from '../plan/column-defaults.js';
import { refuse } from '../refuse.js';
import type { Expr } from '../sql/ast.js';
import { constantOf } from '../sql/constant-of.js';
import { parse } from '../sql/parse.js';
import { findAll, isDefault } from '../sql/walk.js';
import { evaluate, mayDivide } from './literals.js';
import { type NewRow, setCell } from './new-row.js';
import { divides, holdsText, refuseQuotientAsText } from './quotients.js';

/**
 * Gives each row its shard, by the key in the column `at`, which `isId` when it is the generated ID too. A key that
 * MySQL had to work out takes the place of its expression.
 */
export async function placeRows(
  call: Call,
  table: Table,
  rows: readonly NewRow[],
  at: number,
  isId: boolean,
): Promise<void> {
  const pending: number[] = [];
  const keys = rows.map((row, index) => {
    const expr = row.written[at];
    const value = row.generated && isId ? BigInt(row.id!) : expr && constantOf(expr, call.values);
    const key = value === undefined ? undefined : storedKey(table, value);
    if (key === undefined) pending.push(index);
    return key;
  });
  const written = pending.map((index) => rows[index]!.written[at]);
  const blanks = written.filter(isDefault).length;
  const defaults = blanks > 0 ? await defaultsSql(call, table, table.key!.column, blanks) : [];
  const expressions = written.map((expr) => (isDefault(expr) ? defaults.pop()! : keySql(call, table, expr!)));
  for (const [position, [sql, key]] of pending.length > 0
    ? (await evaluateKeys(call, table, expressions)).entries()
    : []) {
    const index = pending[position]!;
    if (table.key!.column.autoIncrement && Number(key) === 0)
      refuse(`an expression that gives 0 as the AUTO_INCREMENT key of ${table.name}`);
    keys[index] = key;
    setCell(rows[index]!, at, sql);
    if (isId) rows[index]!.id = String(key);
  }
  const shards = await table.key!.shardsOf(keys as Key[]);
  rows.forEach((row, index) => (row.shard = shards[index]!));
}

function keyName(table: Table): string {
  return `the shard key ${table.name}.${table.shardKey}`;
}

/** SQL for a column's default in each of `count` rows, where the router must know the value before a shard does. */
export async function defaultsSql(call: Call, table: Table, column: ColumnSchema, count: number): Promise<string[]> {
  const sql = column.default ?? refuse(`an INSERT without ${keyName(table)}`);
  const named = `the default of ${table.name}.${column.name}`;
  if (!sql.startsWith("'") && sql.includes('`')) refuse(`${named}, which uses other columns; give the column a value`);
  if (!mayBeMisprinted(sql, column.dataType)) return Array<string>(count).fill(sql);
  // The copy is on another connection, which has its own clock.
  if (hasClockDefault(column)) refuse(`${named}, which the server may not print exactly; give the column a value`);
  const { source, table: physical } = table.nodes[0]!;
  return exactDefaults(call.shards.sources.get(source), physical, column, count);
}

function keySql(call: Call, table: Table, expr: Expr): string {
  if (findAll(expr, 'column').length > 0 && findAll(expr, 'query').length === 0)
    refuse(`${keyName(table)} computed from other columns`);
  const sql = call.text(expr);
  // A hexadecimal or bit literal is a number only where it is used as one.
  return table.key!.type.family === 'integer' && /^[( ]*(0x|0b|b')/i.test(sql) ? `${sql} + 0` : sql;
}

/** The key that a column would store for a value, or undefined when only MySQL can tell. */
export function storedKey(table: Table, value: Value): Key | undefined {
  const { type, column, algorithm } = table.key!;
  if (value === null) refuse(`NULL as ${keyName(table)}`);
  const integer = type.family === 'integer';
  if (!integer && (typeof value === 'bigint' || Number.isSafeInteger(value))) value = String(value);
  const key = type.read(value);
  if (key === undefined) return undefined;
  if (algorithm === 'java-string' && !integer && key !== value)
    refuse(`trailing spaces in ${keyName(table)}, which java-string would place apart`);
  if (type.fits(key)) return key;
  // Under IGNORE or a lax SQL mode MySQL would store another key, whose place is elsewhere.
  throw integer
    ? mysqlError('ER_WARN_DATA_OUT_OF_RANGE', `Out of range value for column '${column.name}'`)
    : mysqlError('ER_DATA_TOO_LONG', `Data too long for column '${column.name}'`);
}

/** Has MySQL work out shard keys written as expressions. Each gives the SQL to store in its place, and its key. */
async function evaluateKeys(call: Call, table: Table, expressions: readonly string[]): Promise<[string, Key][]> {
  const { type, column } = table.key!;
  const cast = { binary: 'BINARY', date: column.columnType }[type.family] ?? 'CHAR';
  if (holdsText(column)) {
    const quotients = expressions.filter((sql) => mayDivide(sql) && divides(parse(`SELECT ${sql}`).root));
    refuseQuotientAsText(column, await evaluate(call, quotients));
  }
  const cells = await evaluate(
    call,
    expressions.map((sql) => `CAST(${sql} AS ${cast})`),
  );
  return cells.map((cell) => {
    const value = type.family === 'integer' ? rounded(cell.value) : cell.value;
    return [quoteValue(value), storedKey(table, value) ?? refuse(`${cell.sql} as ${keyName(table)}`)];
  });
}

/** Halves are left alone, since MySQL rounds them by the expression's type. */
function rounded(value: Value): Value {
  const [, sign, whole, fraction] = /^(-?)(\d+)\.(\d+)$/.exec(String(value)) ?? [];
  if (whole === undefined || /^50*$/.test(fraction!)) return value;
  return sign + String(BigInt(whole) + (fraction! > '5' ? 1n : 0n));
}
