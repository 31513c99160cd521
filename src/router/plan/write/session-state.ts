import type { Table } from '../../catalog/table.js';
import type { Dml } from '../../sql/ast.js';
import { words } from '../../sql/cursor.js';
import { callsAny, clockFunctions } from '../../sql/functions.js';
import { hasClockDefault } from '../column-defaults.js';

/** Whether a write reads the time, by itself or through its table's defaults. So may a trigger on each copy. */
export function usesClock(root: Dml, tables: readonly Table[]): boolean {
  if (tables.some(({ kind, schema }) => kind === 'broadcast' && schema?.hasTriggers)) return true;
  const columns = root.kind === 'delete' ? [] : tables.flatMap(({ schema }) => schema?.columns ?? []);
  return callsAny(root, clockFunctions) || columns.some((column) => column.stampedOnUpdate || hasClockDefault(column));
}

const lastInsertId = words('LAST_INSERT_ID');

/** Such a value may depend on the rows before it, as in `LAST_INSERT_ID(LAST_INSERT_ID() + 1)`. */
export function usesLastInsertId(root: object | undefined): boolean {
  return callsAny(root, lastInsertId);
}
