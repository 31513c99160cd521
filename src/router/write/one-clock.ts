import type { Table } from '../catalog/table.js';
import { hasClockDefault } from '../plan/column-defaults.js';
import type { Dml } from '../sql/ast.js';
import { callsAny, clockFunctions } from '../sql/functions.js';

/** Whether a write reads the time, by itself or through its table's defaults. */
export function usesClock(root: Dml, tables: readonly Table[]): boolean {
  const columns = root.kind === 'delete' ? [] : tables.flatMap(({ schema }) => schema?.columns ?? []);
  return callsAny(root, clockFunctions) || columns.some((column) => column.stampedOnUpdate || hasClockDefault(column));
}
