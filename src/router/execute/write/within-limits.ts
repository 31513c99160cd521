import type { RowOptions } from '../../backend/link.js';
import { refuse } from '../../refuse.js';
import type { Limits } from '../execution.js';
import { ByteBudget } from '../read/byte-budget.js';

/** Reads rows as bytes for a write, and refuses more than it may gather. */
export async function withinLimits<Rows extends readonly unknown[]>(
  { maxGatheredRows, maxGatheredBytes, onGathered }: Limits,
  read: (options: RowOptions, maxRows: number) => Promise<Rows>,
): Promise<Rows> {
  const budget = new ByteBudget(maxGatheredBytes, onGathered);
  const rows = await read(budget.options, maxGatheredRows + 1);
  if (budget.exceeded)
    refuse(`a write that must first gather over ${maxGatheredBytes} bytes; do it in parts, or raise maxGatheredBytes`);
  if (rows.length > maxGatheredRows)
    refuse(`a write that must first gather over ${maxGatheredRows} rows; do it in parts, or raise maxGatheredRows`);
  return rows;
}
