import mysql from 'mysql2';
import type { Answer } from '../backend/link.js';
import type { Call } from '../execute/call.js';
import { ByteBudget } from '../read/run/byte-budget.js';
import { sqlModeOf } from '../read/run/send.js';
import { refuse } from '../refuse.js';
import type { Dml } from '../sql/ast.js';
import { type Cell, cellOf } from './cell.js';
import { refuseRepeatedHour } from './repeated-hour.js';

/** Wraps the SQL of a query's column, when that column must be read another way. */
export type Widen = (sql: string, column: number) => string;

const { Types } = mysql;
const maxDigits = 65;

/** Whether SQL may divide. A quotient is stored with more decimals than it is printed with. */
export function mayDivide(sql: string): boolean {
  return /\/|\b(AVG|STD\w*|VAR(IANCE|_POP|_SAMP))\b/i.test(sql);
}

/**
 * Runs a query over the logical tables, to write its values somewhere else. Pass `quotients` when its items divide, and
 * `borrowed` too when one takes its quotient from a derived table, so that its text does not show it. Rows that are
 * only `keys` are not stored, so their warnings don't matter.
 */
export async function selectCells(
  call: Call,
  queryOf: (widen?: Widen) => string,
  { quotients, borrowed = false, keys = false }: { quotients: boolean; borrowed?: boolean; keys?: boolean },
): Promise<{ rows: Cell[][]; width: number; hidesDigits: (column: number) => boolean }> {
  let [rows, fields] = await selectBytes(call, queryOf(), !keys);
  // A FLOAT is printed with six digits, and a DOUBLE with all that it has.
  const floats = fields.map(({ columnType }) => columnType === Types.FLOAT);
  // A BIT comes as bytes from a column, but may come as digits from an expression.
  const bits = fields.map(({ columnType }) => columnType === Types.BIT);
  const scales = fields.map(({ columnType, decimals }) =>
    quotients && columnType === Types.NEWDECIMAL ? decimals : undefined,
  );
  const doubles = fields.map(({ columnType, decimals }) => quotients && columnType === Types.DOUBLE && decimals <= 30);
  if (rows.length > 0 && [...floats, ...bits, ...doubles, ...scales].some(Boolean)) {
    const widen: Widen = (sql, column) => {
      const divides = borrowed || mayDivide(sql);
      if (bits[column]) return `CAST(${sql} AS UNSIGNED)`;
      if (floats[column] || (doubles[column] && divides)) return `(${sql}) + 0e0`;
      if (!scales[column] || !divides) return sql;
      return withAllDecimals(
        sql,
        scales[column],
        rows.map((row) => row[column]),
      );
    };
    [rows, fields] = await selectBytes(call, queryOf(widen), false);
  }
  const limit = call.execution.limits.maxGatheredRows;
  if (rows.length > limit)
    refuse(`a write that must first gather over ${limit} rows; do it in parts, or raise maxGatheredRows`);
  await refuseRepeatedHour(call, [rows, fields]);
  return {
    rows: rows.map((row) => row.map((bytes, column) => cellOf(withoutPadding(bytes, scales[column]), fields[column]!))),
    width: fields.length,
    hidesDigits: (column) =>
      rows.some((row) => {
        const bytes = scales[column] && withoutPadding(row[column]!, scales[column]);
        return bytes ? bytes.length - bytes.indexOf('.') - 1 > scales[column]! : false;
      }),
  };
}

async function selectBytes(call: Call, sql: string, stored: boolean): Promise<Answer<(Buffer | null)[][]>> {
  const limit = call.execution.limits.maxGatheredBytes;
  const budget = new ByteBudget(limit);
  const root = call.statement.root as Dml;
  const warnings: string[] | undefined = stored && root.kind !== 'query' && !root.ignore ? [] : undefined;
  const answer = await call.run<(Buffer | null)[][]>(sql, { ...budget.options, warnings });
  // What only warns in a SELECT, such as a division by zero or a GROUP_CONCAT cut short, fails a strict write.
  if (warnings?.[0] && (await sqlModeOf(call, call.shards.sources.first.name)).includes('STRICT'))
    refuse(`a write across shards, in strict mode and without IGNORE, whose values give a warning: ${warnings[0]}`);
  if (budget.exceeded)
    refuse(`a write that must first gather over ${limit} bytes; do it in parts, or raise maxGatheredBytes`);
  return answer;
}

/** The values of expressions that use no row. */
export async function evaluate(call: Call, expressions: readonly string[]): Promise<Cell[]> {
  const cells: Cell[] = [];
  for (let at = 0; at < expressions.length; at += 500) {
    const batch = expressions.slice(at, at + 500);
    const { rows } = await selectCells(call, (widen) => `SELECT ${selectList(batch, widen)}`, {
      quotients: batch.some(mayDivide),
    });
    cells.push(...rows[0]!);
  }
  return cells;
}

export function selectList(items: readonly string[], widen: Widen = (sql) => sql): string {
  return items.map((sql, column) => `${widen(sql, column)} AS segmint_${column}`).join(', ');
}

/** SQL for a DECIMAL with as many decimals as a column can have, given how it was `printed`. */
function withAllDecimals(sql: string, scale: number, printed: readonly (Buffer | null | undefined)[]): string {
  // Only MariaDB has more than 30.
  const decimals = scale > 30 ? 38 : 30;
  const room = maxDigits - decimals;
  if (printed.some((bytes) => bytes && bytes.indexOf('.') - Number(bytes.includes('-')) > room))
    refuse(`a quotient with over ${room} digits before the point, in a write across shards`);
  return `CAST(${sql} AS DECIMAL(${maxDigits}, ${decimals}))`;
}

/** Drops the zeros that widening put after a decimal's own `scale`. */
function withoutPadding(bytes: Buffer | null, scale: number | undefined): Buffer | null {
  if (!bytes || !scale) return bytes;
  const last = bytes.findLastIndex((byte) => byte !== 0x30);
  return bytes.subarray(0, Math.max(last, bytes.indexOf('.') + scale) + 1);
}
