import { mysqlError, refuse } from '../errors.js';
import type { Call } from '../execute/call.js';
import type { Key } from '../layout/placement.js';
import type { Table } from '../layout/table.js';
import { constantOf } from '../plan/pruning.js';
import type { Expr, Value } from '../sql/ast.js';
import { quoteValue } from '../sql/quote.js';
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
  const expressions = pending.map((index) => keySql(call, table, rows[index]!.written[at]));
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

function keySql(call: Call, table: Table, expr: Expr | undefined): string {
  const { column, type } = table.key!;
  const named = keyName(table);
  if (!expr || isDefault(expr)) {
    if (column.default === null || column.default === 'NULL' || column.default.includes('?'))
      refuse(`an INSERT without ${named}`);
    return call.layout.firstSource.facts?.flavor.product === 'mariadb' || column.default.endsWith(')')
      ? column.default
      : quoteValue(column.default);
  }
  if (findAll(expr, 'column').length > 0 && findAll(expr, 'query').length === 0)
    refuse(`${named} computed from other columns`);
  const sql = call.text(expr);
  // A hexadecimal or bit literal is a number only where it is used as one.
  return type.family === 'integer' && /^[( ]*(0x|0b|b')/i.test(sql) ? `${sql} + 0` : sql;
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
    const quotients = expressions.filter(
      (sql) => mayDivide(sql) && divides(call.runtime.binder.parse(`SELECT ${sql}`).root),
    );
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
