import type { ColumnSchema } from '../../mysql/schema.js';
import { asText } from '../backend/link.js';
import type { Table } from '../catalog/table.js';
import type { Call } from '../execute/call.js';
import { atomically } from '../execute/write.js';
import type { Dml } from '../sql/ast.js';
import { callsAny, clockFunctions } from '../sql/functions.js';

const clockDefault = /\b(current_timestamp|now|curdate|curtime|utc_\w+|unix_timestamp)\b/i;

export function hasClockDefault(column: ColumnSchema): boolean {
  return !column.default?.startsWith("'") && clockDefault.test(column.default ?? '');
}

/** Whether a write reads the time, by itself or through its table's defaults. */
export function usesClock(root: Dml, tables: readonly Table[]): boolean {
  const columns = root.kind === 'delete' ? [] : tables.flatMap(({ schema }) => schema?.columns ?? []);
  return callsAny(root, clockFunctions) || columns.some((column) => column.stampedOnUpdate || hasClockDefault(column));
}

/** Runs steps atomically with every clock stopped at the time of `source`, since NOW() has one value in a statement. */
export function withOneClock<T>(call: Call, source: string, steps: (call: Call) => Promise<T>): Promise<T> {
  return atomically(call, async (inner) => {
    const transaction = inner.transaction!;
    if (transaction.clockIsStopped) return steps(inner);
    // NOW() is local time, which names two instants when clocks go back.
    const sql = 'SELECT CAST(@@timestamp AS DECIMAL(20, 6))';
    const [[row]] = await inner.read<string[][]>({ source, nodes: [], sql }, asText);
    transaction.setClock(row![0]);
    try {
      return await steps(inner);
    } finally {
      if (!transaction.oneStatement) transaction.setClock(undefined);
    }
  });
}
